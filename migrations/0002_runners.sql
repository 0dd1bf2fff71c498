-- Runners. `key` is the SHA-256 of the device key. One that waits to be paired has a `code`, which works only in
-- the repository named `target`, and no `account`;
-- a CI job has a `run`, and `account` is then the bot's. `seen` is its last sign of life.
CREATE TABLE runners (
    id      TEXT PRIMARY KEY,
    key     TEXT NOT NULL UNIQUE,
    name    TEXT NOT NULL,
    offers  TEXT NOT NULL,
    code    TEXT UNIQUE,
    expires BIGINT,
    target  TEXT NOT NULL,
    forge   TEXT,
    account TEXT,
    login   TEXT,
    run     TEXT,
    session TEXT NOT NULL,
    seen    BIGINT NOT NULL,
    revoked BIGINT NOT NULL DEFAULT 0
);

-- The repositories that each runner serves. `verified` is the environment that it has been seen to start there.
CREATE TABLE grants (
    runner   TEXT NOT NULL,
    forge    TEXT NOT NULL,
    repo     TEXT NOT NULL,
    name     TEXT NOT NULL,
    verified TEXT,
    PRIMARY KEY (forge, repo, runner)
);

-- What workers have asked of runners. A row lasts while its worker waits for the reply.
CREATE TABLE calls (
    id      {serial},
    runner  TEXT NOT NULL,
    session TEXT NOT NULL,
    run     TEXT NOT NULL,
    request {bytes} NOT NULL,
    reply   {bytes}
);
CREATE INDEX calls_by_runner ON calls (runner);
