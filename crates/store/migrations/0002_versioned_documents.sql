-- From this format on, a `doc` names the format that it was written in. Older ones are upgraded as they are read.

-- The originals of rows that could not be read, and that were replaced so that other work could go on.
CREATE TABLE damaged (
    id {serial},
    what {key} NOT NULL,
    at BIGINT NOT NULL,
    doc {bytes} NOT NULL
);

-- Marks the sessions that expire by default: archived children, and those that nobody named.
ALTER TABLE sessions ADD COLUMN disposable BIGINT NOT NULL DEFAULT 0;
UPDATE sessions SET disposable = 1
WHERE archived = 1 OR key LIKE 'agent:' || agent || ':openai:________-____-____-____-____________';
CREATE INDEX sessions_disposable ON sessions (updated_at) WHERE disposable = 1 AND pinned = 0;

-- A registry of format 1 checks the format only as it starts. Its sweep reads this column, so one that is still
-- running stops being ready, and its callers move to another.
ALTER TABLE runners RENAME COLUMN connection TO stream;

-- A child's row names its parent. While it, or any run below it, has not ended, it also names the parent's session.
-- Cancellation follows this index, so a parent needs no list of its children.
ALTER TABLE runs ADD COLUMN parent {bytes};
ALTER TABLE runs ADD COLUMN busy_for {key};
CREATE INDEX runs_busy ON runs (busy_for, parent) WHERE busy_for IS NOT NULL;

-- Messages that wait to join a transcript. `src/format/v1_links.rs` moves those of the table `letters` here.
CREATE TABLE pending_messages (
    mailbox {bytes} NOT NULL,
    number BIGINT NOT NULL,
    run {bytes} NOT NULL,
    doc {bytes} NOT NULL,
    PRIMARY KEY (mailbox, number)
);

-- Long texts of runs. Each is written once, and removed with its run.
CREATE TABLE blobs (
    id {bytes} PRIMARY KEY,
    run {bytes} NOT NULL,
    bytes {bytes} NOT NULL
);
CREATE INDEX blobs_by_run ON blobs (run);

-- When a registry was last known to be at work, and the times in which none was.
CREATE TABLE pulse (at BIGINT NOT NULL);
INSERT INTO pulse SELECT COALESCE(MAX(updated_at), 0) FROM sessions;
CREATE TABLE outages (
    ended BIGINT PRIMARY KEY,
    began BIGINT NOT NULL
);
