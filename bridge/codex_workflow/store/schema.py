"""The store's format. `PRAGMA user_version` is the number of migrations that a file has had.

A released migration is never edited: append another, and add a store written by the old version to
tests/fixtures/stores. That goes for the JSON in `workflows.record` too, unless a new field has a default.
"""

from collections.abc import Callable
from pathlib import Path

import apsw

# Its arguments: the connection, in a transaction; the state folder; and whether that folder is read-only.
Migration = Callable[[apsw.Connection, Path, bool], None]

APPLICATION_ID = 0x43585746  # "CXWF"

_FORMAT_1 = """
-- The columns before `record` are copies of what is in it, for look-ups.
CREATE TABLE workflows (
    id TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    updated_at REAL NOT NULL,
    session_id TEXT NOT NULL,
    root TEXT NOT NULL,
    active INTEGER NOT NULL,
    job_id TEXT,
    fingerprint TEXT,
    judged_at REAL,
    review_key TEXT,
    dispatch_id TEXT UNIQUE,
    review_cycles INTEGER NOT NULL,
    nudge TEXT,
    nudge_limit INTEGER,
    nudge_unless TEXT,
    record TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX one_active_per_session ON workflows (session_id) WHERE active;
CREATE INDEX by_session ON workflows (session_id, active, updated_at);
CREATE INDEX by_root ON workflows (root, updated_at);
CREATE INDEX by_age ON workflows (updated_at);
CREATE INDEX by_content ON workflows (root, fingerprint, judged_at);

-- A row outlives its owner, so that the epoch only grows.
CREATE TABLE leases (
    workflow_id TEXT PRIMARY KEY REFERENCES workflows ON DELETE CASCADE,
    epoch INTEGER NOT NULL,
    owner TEXT,
    job_id TEXT NOT NULL,
    expires_at REAL NOT NULL,
    fence TEXT,
    activity TEXT
) STRICT;

CREATE TABLE messages (
    id TEXT PRIMARY KEY,
    workflow_id TEXT NOT NULL REFERENCES workflows ON DELETE CASCADE,
    session_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    vouches_for TEXT,
    pending INTEGER NOT NULL DEFAULT 1
) STRICT;
CREATE INDEX pending_messages ON messages (session_id) WHERE pending;
CREATE INDEX messages_by_workflow ON messages (workflow_id);

-- Token counts are Codex's running totals for the thread, so writing one twice does no harm.
CREATE TABLE usage (
    workflow_id TEXT NOT NULL REFERENCES workflows ON DELETE CASCADE,
    thread_id TEXT NOT NULL,
    stage TEXT NOT NULL,
    durable INTEGER NOT NULL,
    turns INTEGER NOT NULL DEFAULT 0,
    measured_turns INTEGER NOT NULL DEFAULT 0,
    input INTEGER,
    cached_input INTEGER,
    output INTEGER,
    reasoning INTEGER,
    PRIMARY KEY (workflow_id, thread_id)
) STRICT;

CREATE TABLE sessions (
    id TEXT NOT NULL,
    owner TEXT NOT NULL,
    cwd TEXT NOT NULL,
    root TEXT NOT NULL,
    PRIMARY KEY (id, owner)
) STRICT;

CREATE TABLE nudges (
    workflow_id TEXT PRIMARY KEY REFERENCES workflows ON DELETE CASCADE,
    review_cycles INTEGER NOT NULL,
    count INTEGER NOT NULL,
    turn TEXT
) STRICT;
"""

_FORMAT_2 = """
-- Lanes and branches. A format 1 process that is still running would write records without them.
ALTER TABLE workflows ADD lane TEXT;
ALTER TABLE workflows ADD repository TEXT;
ALTER TABLE workflows ADD branch TEXT;
ALTER TABLE workflows ADD shares_findings INTEGER;
UPDATE workflows SET lane = '', repository = root, shares_findings = json_valid(record) AND EXISTS (
    SELECT 1 FROM json_each(iif(json_valid(record), record, '{}'), '$.ledger.entries')
    WHERE value ->> 'status' = 'open' AND value ->> 'blocking'
);
CREATE TRIGGER from_format_1 BEFORE INSERT ON workflows WHEN NEW.lane IS NULL
BEGIN SELECT RAISE(ABORT, 'codex-workflow has been upgraded, so restart this process'); END;
DROP INDEX one_active_per_session;
CREATE UNIQUE INDEX one_active_per_lane ON workflows (session_id, lane, repository, branch) WHERE active;
DROP INDEX by_session;
CREATE INDEX by_session ON workflows (session_id, updated_at);
CREATE INDEX by_lane ON workflows (session_id, lane, active, updated_at);
CREATE INDEX by_repository ON workflows (repository, updated_at);
CREATE INDEX by_branch ON workflows (repository, branch, updated_at);
CREATE INDEX active_by_repository ON workflows (repository, updated_at) WHERE active;
CREATE INDEX sharing_findings ON workflows (repository, updated_at) WHERE shares_findings;
DROP INDEX by_content;
CREATE INDEX by_content ON workflows (fingerprint, judged_at);

-- A review's answers and conflicts become steps of its journal.
UPDATE workflows SET record = json_remove(
    json_set(record, '$.job.lacksGenerated', json('true'), '$.job.steps', json((
        SELECT json_group_object(name, json(result)) FROM (
            SELECT 'part/' || key AS name, value AS result FROM json_each(record, '$.job.answers')
            UNION ALL
            SELECT 'alignment', json_object('conflicts', record -> '$.job.conflicts')
            WHERE json_type(record, '$.job.conflicts') = 'array'
        )
    ))),
    '$.job.answers', '$.job.conflicts'
) WHERE json_valid(record) AND record ->> '$.job.role' = 'reviewer';

-- A review is no longer thrown away when files move, so that error has nothing more to say.
UPDATE workflows SET record = json_set(record, '$.error', NULL)
WHERE json_valid(record) AND record ->> '$.error.kind' = 'stale';
"""

_FORMAT_3 = """
-- The session that ended while it had this plan. While that is still `session_id`, another may take over.
ALTER TABLE workflows ADD left_by TEXT;
CREATE INDEX left_plans ON workflows (left_by) WHERE left_by NOT NULL;
"""

_FORMAT_4 = """
ALTER TABLE workflows ADD doubted TEXT NOT NULL DEFAULT ''; -- the content whose passes are in question
DROP TRIGGER from_format_1;
DROP INDEX sharing_findings;
-- An older process that is still running names these, so it can save nothing.
ALTER TABLE workflows DROP shares_findings;
ALTER TABLE workflows DROP review_key;

CREATE TABLE passes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    repository TEXT NOT NULL,
    workflow_id TEXT NOT NULL REFERENCES workflows ON DELETE CASCADE,
    digest TEXT NOT NULL,
    new TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (workflow_id, digest)
) STRICT;
CREATE INDEX passes_by_repository ON passes (repository, number);
CREATE INDEX passes_by_content ON passes (new, number);

CREATE TABLE pass_files (
    repository TEXT NOT NULL,
    path TEXT NOT NULL,
    number INTEGER NOT NULL REFERENCES passes ON DELETE CASCADE,
    before TEXT,
    after TEXT,
    PRIMARY KEY (repository, path, number) ON CONFLICT IGNORE
) STRICT, WITHOUT ROWID;
CREATE INDEX files_by_pass ON pass_files (number);

CREATE TABLE findings (
    repository TEXT NOT NULL,
    key TEXT NOT NULL,
    workflow_id TEXT NOT NULL REFERENCES workflows ON DELETE CASCADE,
    status TEXT NOT NULL,
    path TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (repository, key)
) STRICT;
CREATE INDEX findings_by_status ON findings (repository, status);
CREATE INDEX findings_by_path ON findings (repository, path);
CREATE INDEX findings_by_workflow ON findings (workflow_id);

CREATE TABLE trusted (repository TEXT, digest TEXT, PRIMARY KEY (repository, digest)) STRICT, WITHOUT ROWID;
"""

_FORMAT_5 = """
ALTER TABLE usage ADD model TEXT NOT NULL DEFAULT ''; -- of the thread's latest turn

-- What the totals in `usage` have grown by on each local day. It outlives a workflow that is pruned.
CREATE TABLE spending (
    day TEXT NOT NULL,
    repository TEXT NOT NULL,
    model TEXT NOT NULL,
    input INTEGER NOT NULL,
    cached_input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    PRIMARY KEY (day, repository, model)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER spend AFTER UPDATE OF input ON usage WHEN NEW.input > ifnull(OLD.input, 0) BEGIN
    INSERT INTO spending
    SELECT date('now', 'localtime'), repository, NEW.model, NEW.input - ifnull(OLD.input, 0),
        NEW.cached_input - ifnull(OLD.cached_input, 0), NEW.output - ifnull(OLD.output, 0)
    FROM workflows WHERE id = NEW.workflow_id
    ON CONFLICT DO UPDATE SET input = input + excluded.input,
        cached_input = cached_input + excluded.cached_input, output = output + excluded.output;
END;

-- Earlier formats kept no day and no model. The day of the workflow's last change stands in.
INSERT INTO spending
SELECT date(updated_at, 'unixepoch', 'localtime'), repository, '', sum(input), sum(cached_input), sum(output)
FROM usage JOIN workflows ON id = workflow_id WHERE input NOT NULL GROUP BY 1, 2;
"""

_FORMAT_6 = """
ALTER TABLE workflows ADD agent TEXT;

-- The latest turn of each agent whose edits are watched. `agent` is empty for the session's main agent.
CREATE TABLE turns (
    session_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    began_at REAL NOT NULL,
    root TEXT NOT NULL,
    files TEXT, -- their fingerprint as the turn began; null once it has ended
    uncommitted TEXT NOT NULL,
    moves INTEGER NOT NULL,
    nudges_left INTEGER NOT NULL,
    PRIMARY KEY (session_id, agent)
) STRICT, WITHOUT ROWID;
"""


def _script(sql: str) -> Migration:
    def run(connection: apsw.Connection, state_dir: Path, read_only: bool) -> None:
        connection.execute(sql)

    return run


def _to_format_4(connection: apsw.Connection, state_dir: Path, read_only: bool) -> None:
    connection.execute(_FORMAT_4)
    if connection.execute("SELECT 1 FROM workflows LIMIT 1").fetchall():
        from codex_workflow.store.format_4 import convert

        convert(connection, state_dir, read_only)


MIGRATIONS = (
    _script(_FORMAT_1),
    _script(_FORMAT_2),
    _script(_FORMAT_3),
    _to_format_4,
    _script(_FORMAT_5),
    _script(_FORMAT_6),
)
