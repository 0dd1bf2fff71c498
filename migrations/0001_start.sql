-- Written once for both databases: {bytes} and {serial} stand for each one's own type.
-- Times are milliseconds since 1970.

-- The head of each log, so that a lost tail is noticed. Appending locks this row.
CREATE TABLE logs (
    log  TEXT PRIMARY KEY,
    seq  BIGINT NOT NULL,
    hash TEXT NOT NULL
);

-- `hash` is the SHA-256 of `body`, which holds the hash of the event before.
CREATE TABLE events (
    log  TEXT NOT NULL,
    seq  BIGINT NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (log, seq)
);

-- The free text of events. `name` is the SHA-256 of salt and content as first written.
CREATE TABLE blobs (
    log     TEXT NOT NULL,
    seq     BIGINT NOT NULL,
    name    TEXT NOT NULL,
    salt    {bytes} NOT NULL,
    content {bytes} NOT NULL,
    PRIMARY KEY (log, seq, name)
);

-- Git packs that, on top of a run's base commit, hold all its checkpoints and commits.
CREATE TABLE packs (
    id   {serial},
    run  TEXT NOT NULL,
    pack {bytes} NOT NULL
);
CREATE INDEX packs_by_run ON packs (run, id);

-- A projection of each run's log, and its lease. `due` is when a worker may next take the run:
-- while there is a holder, that is when the lease expires; NULL means that there is nothing to do.
CREATE TABLE runs (
    id      {serial},
    run     TEXT NOT NULL UNIQUE,
    kind    TEXT NOT NULL,
    forge   TEXT NOT NULL,
    repo    TEXT NOT NULL,
    thread  TEXT NOT NULL,
    pull    BIGINT,
    status  TEXT NOT NULL,
    cost    BIGINT NOT NULL,
    branch  TEXT,
    due     BIGINT,
    holder  TEXT,
    epoch   BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_thread ON runs (forge, repo, thread);
CREATE INDEX runs_by_due ON runs (due) WHERE due IS NOT NULL;

CREATE TABLE inbox (
    id      {serial},
    run     TEXT NOT NULL,
    payload {bytes} NOT NULL
);
CREATE INDEX inbox_by_run ON inbox (run, id);

-- Deliveries and the outbox: two queues, each leased and ordered per thread. A finished job is
-- deleted; one that was given up stays, with its error and no `due`.
CREATE TABLE jobs (
    id       {serial},
    queue    TEXT NOT NULL,
    forge    TEXT NOT NULL,
    repo     TEXT NOT NULL,
    thread   TEXT NOT NULL,
    key      TEXT NOT NULL,
    payload  {bytes} NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    due      BIGINT,
    holder   TEXT,
    error    TEXT
);
CREATE INDEX jobs_by_thread ON jobs (queue, forge, repo, thread, id) WHERE due IS NOT NULL;

-- The forge events that have been taken, so that none counts twice.
CREATE TABLE seen (
    forge TEXT NOT NULL,
    key   TEXT NOT NULL,
    PRIMARY KEY (forge, key)
);

-- The comments that the bot has posted, by their marker.
CREATE TABLE posts (
    forge    TEXT NOT NULL,
    key      TEXT NOT NULL,
    comment  TEXT NOT NULL,
    second   BIGINT NOT NULL,
    position BIGINT NOT NULL,
    url      TEXT NOT NULL,
    edits    BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (forge, key)
);

-- The repositories that are polled, and how far each has been read, in seconds. An empty `repo` is the forge itself.
CREATE TABLE cursors (
    forge   TEXT NOT NULL,
    repo    TEXT NOT NULL,
    began   BIGINT NOT NULL,
    read_to BIGINT,
    PRIMARY KEY (forge, repo)
);

-- Encrypted: each forge's as `forge/NAME`, and the key that signs receipts.
CREATE TABLE credentials (
    name   TEXT PRIMARY KEY,
    sealed {bytes} NOT NULL
);
