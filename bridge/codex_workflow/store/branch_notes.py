"""Format 1 kept the checkout of each folder's latest loop in a file beside the store, not in its record."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from pydantic_core import to_json

from codex_workflow.workflow.record import Workflow


def checkout_of(state_dir: Path, record: Workflow) -> tuple[str, str] | None:
    if record.checkout:
        return record.checkout
    note = state_dir / "branches" / sha256(to_json([record.root])).hexdigest()[:32]
    with suppress(OSError, ValueError):  # there is none, or there was no commit then
        workflow_id, commit, branch = note.read_text(encoding="utf-8").splitlines()
        return (commit, branch) if workflow_id == record.id else None
    return None
