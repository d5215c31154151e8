"""Every released store format still opens, whole."""

import json
from contextlib import closing
from hashlib import sha256

import apsw
import pytest

from codex_workflow.store.schema import MIGRATIONS
from codex_workflow.store.store import Store
from codex_workflow.workspace.workspaces import Workspaces
from tests.support.stored_project import create_project, other_rows, restore

FORMATS = [f"format-{version}" for version in range(1, len(MIGRATIONS) + 1)]


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


# Where format 4 keeps each field of an older record, if that is not at the top under the same name.
MOVED = {
    **{name: f"site.{name}" for name in ["cwd", "root", "repository", "branch", "commit"]},
    **{
        name: f"work.{name}"
        for name in ["start", "baseline", "head", "baseRef", "selection", "submitted", "reportOnly"]
    },
    **{
        name: f"rules.{name}"
        for name in ["project", "addedSecrets", "guidanceNames", "nudgeLimit", "planApproval"]
    },
    **{name: f"task.{name}" for name in ["questions", "clarifications", "draft", "concerns", "planMarkdown"]},
    **{name: f"task.{name}" for name in ["assumptions", "amendments", "amended"]},
    **{name: f"verdict.{name}" for name in ["basis", "checks", "unread", "coverage", "thorough", "focus"]},
    **{name: f"allowance.{name}" for name in ["repeats", "restless", "blockedBecause"]},
    "task": "task.text",
    "judged": "verdict.selection",
    "judgedAt": "verdict.at",
    "decisionNote": "allowance.note",
    "cycleLimit": "allowance.limit",
    "reviewCycles": "allowance.used",
    "cyclesBefore": "allowance.before",
    "reviewAttempt": "allowance.attempts",
    "partLimit": "allowance.partBytes",
    "homeSecrets": "rules.userSecrets",
    "dispatchId": "dispatch.requestId",
    "dispatchDigest": "dispatch.digest",
    "codexThreadId": "dispatch.threadId",
}


def as_format_4(record):
    """The only differences that the migrations may make. Passes and findings are tested by going on."""
    if (job := record["job"]) and "answers" in job:
        job["steps"] = {f"part/{index}": answer for index, answer in job.pop("answers").items()}
        if (conflicts := job.pop("conflicts")) is not None:
            job["steps"]["alignment"] = {"conflicts": conflicts}
    for name in ("lacksGenerated", "checksOnly", "inherited"):
        (job or {}).pop(name, None)
    if record["error"] and record["error"]["kind"] == "stale":
        record["error"] = None
    for role in ("planner", "reviewer"):
        record[role]["hasRead"] = record[role].pop("seen") is not None
    new = {"task": {"planned": record.pop("mode") == "planned"}}
    assert not record.pop("denied", ())
    for name, value in record.items():
        if name not in ("origin", "reviewKey", "earlierPasses") and (value is not None or name not in MOVED):
            group, _, inner = MOVED.get(name, name).rpartition(".")
            (new.setdefault(group, {}) if group else new)[inner] = value
    return new


@pytest.mark.parametrize("fixture", [*FORMATS, "format-1-phases"])
def test_nothing_is_lost(tmp_path, fixture):
    written, rows = restore(tmp_path, fixture, tmp_path / "project"), other_rows(tmp_path)
    with closing(Store(tmp_path)) as store:
        for session, old in written.items():
            new, old = (
                store.records.current(session).model_dump(mode="json"),
                old if fixture >= "format-4" else as_format_4(old),
            )
            assert holds(new, old), session
            assert (new["job"] or {}).get("steps", {}) == (old["job"] or {}).get("steps", {}), session
        passed = store.records.current("passed")
        assert [entry.status for entry in passed.ledger.entries] == ["waived", "resolved"]
        assert store.usage.sources(passed.id)[0].total_tokens
        assert store.records.current("asking").task.questions
        assert [item.message.kind for item in store.outbox.pending("undelivered")] == ["verdict"]
        store.db.check_integrity()
    for row in rows["workflows"]:
        for name in ("review_key", "shares_findings", *["branch"] * (row.get("branch") is None)):
            row.pop(name, None)
    assert holds(other_rows(tmp_path), rows)


def test_a_damaged_record_does_not_stop_the_upgrade(tmp_path):
    restore(tmp_path, "format-1-phases", tmp_path / "project")
    with closing(apsw.Connection(str(tmp_path / "store.sqlite3"))) as db:
        db.execute("UPDATE workflows SET record = substr(record, 1, 500) WHERE session_id = 'answered'")
    with closing(Store(tmp_path)) as store:
        assert "alignment" in store.records.current("aligned").job.steps


def test_a_process_of_format_1_that_is_still_running_cannot_save(tmp_path):
    restore(tmp_path, "format-1-phases", tmp_path / "project")
    with closing(apsw.Connection(str(tmp_path / "store.sqlite3"))) as old, closing(Store(tmp_path)) as store:
        columns = [name for (name,) in old.execute("SELECT name FROM pragma_table_info('workflows')")]
        row = old.execute("SELECT * FROM workflows WHERE session_id = 'aligned'").fetchall()[0]
        save = (
            f"INSERT INTO workflows ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
            "ON CONFLICT (id) DO UPDATE SET record = excluded.record"
        )
        old.execute(save, row)
        upgraded = store.records.current("aligned")
        with pytest.raises(apsw.SQLError, match="review_key"):
            old.execute(save, row)
        assert store.records.current("aligned") == upgraded


def test_the_branch_that_format_1_noted_beside_the_store_is_still_known(tmp_path):
    repo = create_project(tmp_path / "project")
    written = restore(tmp_path / "state", "format-1-phases", repo.path)
    name = sha256(json.dumps([str(repo.path)]).encode()).hexdigest()[:32]
    (tmp_path / "state" / "branches").mkdir()
    (tmp_path / "state" / "branches" / name).write_text(f"{written['fixing']['id']}\nabc123\ntopic\n")
    with closing(Store(tmp_path / "state")) as store:
        noted, other = (store.records.current(session).site for session in ("fixing", "executing"))
    assert (noted.commit, noted.branch, other.branch) == ("abc123", "topic", "main")


def test_a_worktrees_own_snapshots_of_format_1_join_its_repositorys(tmp_path):
    repo = create_project(tmp_path / "project")
    repo.git("worktree", "add", "-q", "-b", "side", str(tmp_path / "tree"))
    restore(tmp_path / "state", "format-1-phases", tmp_path / "tree")
    with closing(Store(tmp_path / "state")) as store:
        record = store.records.current("fixing")
        assert store.passes.latest(str(repo.path), 1)
    assert (record.site.repository, record.site.branch) == (str(repo.path), "side")
    files = Workspaces(tmp_path / "state").read(str(repo.path), record.fingerprint, ["app.py"])
    assert b"fixing" in files["app.py"]


@pytest.mark.parametrize("fixture", FORMATS)
def test_what_was_spent_before_the_upgrade_counts(tmp_path, fixture):
    restore(tmp_path, fixture, tmp_path / "project")
    total = sum(row["input"] or 0 for row in other_rows(tmp_path)["usage"])
    with closing(Store(tmp_path)) as store:
        assert sum(each.input_tokens for each in store.usage.by_day(36_500, None)) == total > 0
