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
