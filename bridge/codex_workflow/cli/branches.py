"""The branch that each folder's loop was last run on.

A record names content only, and content cannot tell a commit from a switch of branch. The note is a hint:
without one, a loop simply goes on.
"""

from contextlib import suppress

from codex_workflow.engine.services import digest
from codex_workflow.system.paths import private_dir, state_dir
from codex_workflow.workspace.git.process import Git, GitRefused


class Branch:
    """Where the folder is now. Making one runs git."""

    def __init__(self, root: str) -> None:
        self._note = state_dir() / "branches" / digest(root)[:32]
        self._head = ""  # the commit and the branch, if there is a commit
        with suppress(GitRefused):
            words = Git(root, lambda: None, {}).run("rev-parse", "HEAD", "--abbrev-ref", "HEAD")
            self._head = words.decode(errors="backslashreplace")

    def remember(self, workflow_id: str) -> None:
        with suppress(OSError):
            private_dir(self._note.parent)
            self._note.write_text(f"{workflow_id}\n{self._head}", encoding="utf-8")

    def left(self, workflow_id: str) -> str | None:
        """The workflow's branch, if the folder has left it. A new name for the same commit is no move."""
        with suppress(OSError, ValueError):  # no note, or no commit then or now
            noted, commit, branch = self._note.read_text(encoding="utf-8").splitlines()
            commit_now, branch_now = self._head.splitlines()
            if noted == workflow_id and branch != branch_now and commit != commit_now:
                return commit[:12] if branch == "HEAD" else branch
        return None
