"""An agent's unfinished work, for the hook that recaps it after a compaction. This imports no pydantic."""

import json
import os
from typing import Any

from codex_workflow.store.database import Database
from codex_workflow.workflow.recap import Unfinished

_MOST = 8
_IS_STILL_BLOCKED = (
    "record ->> 'phase' = 'blocked' AND NOT EXISTS (SELECT 1 FROM workflows WHERE session_id = ?1 "
    "AND lane = '' AND root = w.root AND branch = w.branch AND updated_at > w.updated_at)"
)
_PLAN_GOES_ON = "EXISTS (SELECT 1 FROM workflows WHERE id = w.record ->> '$.task.parent' AND active)"


def unfinished_work(db: Database, session_id: str, agent: str | None) -> list[Unfinished]:
    """The session's loops that are under way or blocked. The agent's own come first, and the latest first.

    A subagent's part of a plan counts for as long as that plan is under way, since it has to be merged.
    A subagent is not told of another subagent's loop, unless it was the last to send that for review.
    """
    rows = db.rows(
        "SELECT agent IS ?2 OR agent IS NULL, id, root, record ->> 'phase', record -> 'task', "
        "record -> 'ledger' FROM workflows w WHERE session_id = ?1 AND lane = '' "
        "AND (?2 IS NULL OR agent IS NULL OR ?2 IN (agent, record ->> '$.work.sentBy')) "
        f"AND iif(record ->> '$.task.parent' IS NULL OR agent IS ?2, active OR ({_IS_STILL_BLOCKED}), "
        f"{_PLAN_GOES_ON}) ORDER BY agent IS ?2 DESC, agent IS NULL DESC, updated_at DESC LIMIT {_MOST}",
        session_id,
        agent,
    )
    # A subagent's worktree is often removed once its work has been merged.
    return [_unfinished(*row) for is_own, *row in rows if is_own or os.path.isdir(row[1])]


def _unfinished(workflow_id: str, root: str, phase: str, task_json: str, ledger_json: str) -> Unfinished:
    task, ledger = json.loads(task_json), json.loads(ledger_json)
    return Unfinished(
        workflow_id,
        root,
        phase,
        task=task["text"],
        plan=task.get("planMarkdown") or "",
        amendments=[each["instruction"] for each in task.get("amendments", ())],
        criteria=[
            f"{each['id']} ({_part_of(each)}{each['status']}): {each['text']}"
            for each in ledger["criteria"]
            if each["status"] != "dropped"
        ],
        findings=[
            f"{each['id']} ({'blocking' if each['blocking'] else 'optional'}) {each['file'] or ''}"
            f"{':' + str(each['line']) if each['line'] else ''}: {each['title']}\n{each['body']}"
            for each in sorted(ledger["entries"], key=lambda entry: not entry["blocking"])
            if each["status"] == "open"
        ],
        blockers=[
            *(each["id"] for each in ledger["entries"] if each["status"] == "open" and each["blocking"]),
            *(each["id"] for each in ledger["criteria"] if each["status"] == "unmet"),
        ],
    )


def _part_of(criterion: dict[str, Any]) -> str:
    return f"part {criterion['part']}, " if criterion.get("part") else ""
