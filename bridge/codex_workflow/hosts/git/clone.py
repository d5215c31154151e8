"""A repository as the user's own git sees it. The engine's git cannot say, since it turns hooks off."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.system.executables import CREATION_FLAGS, GIT, find_program


@dataclass(frozen=True)
class Clone:
    root: Path  # of this worktree
    git_folder: Path  # which all worktrees share

    @classmethod
    def at(cls, folder: str) -> "Clone | None":
        if not find_program(GIT):
            return None
        root, git_folder = (
            _answer(Path(folder), "rev-parse", "--path-format=absolute", option)
            for option in ("--show-toplevel", "--git-common-dir")
        )
        return cls(Path(root).resolve(), Path(git_folder).resolve()) if root and git_folder else None

    def ask(self, *args: str) -> str:
        """What git prints, or nothing if it fails."""
        return _answer(self.root, *args)

    def shows(self, path: Path) -> bool:
        """Whether a change to this file would appear in `git status`."""
        is_in_worktree = path.is_relative_to(self.root) and not path.is_relative_to(self.git_folder)
        return is_in_worktree and not self.ask("check-ignore", "--", str(path))

    def is_changed(self, path: Path) -> bool:
        return bool(self.ask("--literal-pathspecs", "status", "--porcelain", "--", str(path)))


def _answer(folder: Path, *args: str) -> str:
    done = subprocess.run(
        [find_program(GIT) or GIT, *args],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        creationflags=CREATION_FLAGS,
    )
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
