"""The branch that each folder's loop was last run on.

A record names content only, and content cannot tell a commit from a switch of branch. The note is a hint:
without one, a loop simply goes on.
"""

from contextlib import suppress
from pathlib import Path

from codex_workflow.engine.context import digest
from codex_workflow.system.paths import private_dir, state_dir
from codex_workflow.workspace.git import Git, GitRefused


def remember_branch(root: str) -> None:
    note = _note(root)
    with suppress(OSError):
        private_dir(note.parent.parent)
        private_dir(note.parent)
        note.write_text(_head(root), encoding="utf-8")


def left_branch(root: str) -> str | None:
    """The branch that the folder has left. A new name for the same commit is no move."""
    with suppress(OSError, ValueError):  # no note, or no commit then or now
        commit, branch = _note(root).read_text(encoding="utf-8").split()
        commit_now, branch_now = _head(root).split()
        if branch != branch_now and commit != commit_now:
            return commit[:12] if branch == "HEAD" else branch
    return None


def _note(root: str) -> Path:
    return state_dir() / "branches" / digest(root)[:32]


def _head(root: str) -> str:
    try:
        words = Git(root, lambda: None, {}).run("rev-parse", "HEAD", "--abbrev-ref", "HEAD")
    except GitRefused:
        return ""
    return words.decode(errors="backslashreplace")
