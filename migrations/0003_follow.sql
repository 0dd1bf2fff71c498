-- The head of a run's own pull request, while that is open.
ALTER TABLE runs ADD COLUMN watched TEXT;
CREATE INDEX runs_watched ON runs (forge, repo) WHERE watched IS NOT NULL;
