-- A resume looks for the children of a run that has ended, which the index of busy runs no longer has.
CREATE INDEX runs_by_parent ON runs (parent, id) WHERE parent IS NOT NULL;

-- The name of the API key that a session or run belongs to. The operator's is empty.
ALTER TABLE sessions ADD COLUMN principal {key} NOT NULL DEFAULT '';
CREATE INDEX sessions_of_keys ON sessions (principal, updated_at, key) WHERE principal > '';
ALTER TABLE runs ADD COLUMN principal {key} NOT NULL DEFAULT '';
CREATE INDEX runs_of_keys ON runs (principal, id) WHERE principal > '' AND root IS NULL;
DROP INDEX runs_ready;
CREATE INDEX runs_ready ON runs (principal, queue_rank, id) WHERE queue_rank IS NOT NULL;

-- A request's tree is listed without the many runs that its maps started.
ALTER TABLE runs ADD COLUMN in_map BIGINT NOT NULL DEFAULT 0;
DROP INDEX runs_by_root;
CREATE INDEX runs_by_root ON runs (root, in_map, id) WHERE root IS NOT NULL;

CREATE TABLE items (
    run {bytes} NOT NULL,
    number BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    doc {bytes} NOT NULL,
    PRIMARY KEY (run, number)
);
CREATE INDEX items_failed ON items (run, number) WHERE failed = 1;

-- Only a callback has a time: that of its next try.
ALTER TABLE outbox ADD COLUMN due_at BIGINT;
ALTER TABLE outbox ADD COLUMN tries BIGINT NOT NULL DEFAULT 0;
CREATE INDEX outbox_due ON outbox (due_at) WHERE due_at IS NOT NULL AND failed = 0;

-- The sums of what model calls have consumed, and the calls that are not in those sums yet. Days count from the epoch.
CREATE TABLE spending (
    day BIGINT NOT NULL,
    principal {key} NOT NULL,
    agent {key} NOT NULL,
    model {key} NOT NULL,
    calls BIGINT NOT NULL,
    unpriced BIGINT NOT NULL,
    input BIGINT NOT NULL,
    cached BIGINT NOT NULL,
    output BIGINT NOT NULL,
    nanodollars BIGINT NOT NULL,
    PRIMARY KEY (day, principal, agent, model)
);
CREATE TABLE charges AS SELECT * FROM spending;

CREATE TABLE jobs (
    id {bytes} PRIMARY KEY,
    session {key} NOT NULL,
    principal {key} NOT NULL,
    due_at BIGINT,
    doc {bytes} NOT NULL
);
CREATE INDEX jobs_by_session ON jobs (session, id);
CREATE INDEX jobs_of_keys ON jobs (principal, id) WHERE principal > '';
CREATE INDEX jobs_due ON jobs (due_at) WHERE due_at IS NOT NULL;

-- What a search needs of each run that has ended outside a map. The rows are narrow, so that a million are read quickly.
CREATE TABLE run_index (
    id {bytes} PRIMARY KEY,
    ending {key} NOT NULL,
    agent {key} NOT NULL,
    principal {key} NOT NULL,
    words {key} NOT NULL
) {clustered};
