"""A repository as the user's own git sees it.

The engine's git runs with hooks turned off, so it cannot tell us where the hooks are.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.hosts.programs import ask_git
from codex_workflow.system.executables import GIT, find_program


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

    def ask_about_hooks(self, *args: str) -> str:
        """As `ask`, for a question that runs no hook, and as git would answer outside Gemini CLI's shell.

        That shell empties `core.hooksPath` through variables, and the project's root would then pass for the
        folder of hooks.
        """
        emptied = (
            name
            for name, key in os.environ.items()
            if name.startswith("GIT_CONFIG_KEY_")
            and key.lower() == "core.hookspath"
            and not os.environ.get(name.replace("KEY", "VALUE"))
        )
        return _answer(self.root, *args, more_env=dict.fromkeys(emptied, "codex-workflow.unused"))

    def shows(self, path: Path) -> bool:
        """Whether a change to this file would appear in `git status`."""
        is_in_worktree = path.is_relative_to(self.root) and not path.is_relative_to(self.git_folder)
        return is_in_worktree and not self.ask("check-ignore", "--", str(path))

    def is_changed(self, path: Path) -> bool:
        return bool(self.ask("--literal-pathspecs", "status", "--porcelain", "--", str(path)))


def _answer(folder: Path, *args: str, more_env: Mapping[str, str] = {}) -> str:
    """Decoded as the system decodes file names, since most answers are paths."""
    return os.fsdecode(ask_git(str(folder), *args, more_env=more_env).encode(errors="surrogateescape"))
