"""A repository as the user's own git sees it. The engine's git cannot say, since it turns hooks off."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.hosts.install.files import read_text, replace_text
from codex_workflow.hosts.install.formats import with_block, without_lines
from codex_workflow.hosts.install.installer import editing
from codex_workflow.system.executables import CREATION_FLAGS, GIT, find_program

_EXCLUDED = "# codex-workflow keeps this out of git. To share it: git add --force"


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

    def tracks(self, path: Path) -> bool:
        return bool(self.ask("--literal-pathspecs", "ls-files", "--", str(path)))

    def is_changed(self, path: Path) -> bool:
        return bool(self.ask("--literal-pathspecs", "status", "--porcelain", "--", str(path)))

    def commit(self, path: Path, message: str) -> str | None:
        """Commits this file alone. Returns git's words if it refuses."""
        done = _run(self.root, "commit", "--quiet", "--only", "-m", message, "--", str(path))
        return (done.stdout + done.stderr).decode(errors="replace").strip() if done.returncode else None

    @property
    def exclude_file(self) -> Path:
        return self.git_folder / "info" / "exclude"

    def exclude(self, path: Path) -> None:
        """Has git ignore a file in this clone only."""
        with editing(self.exclude_file):
            mark, text = read_text(self.exclude_file)
            replace_text(self.exclude_file, mark + with_block(text, f"{_EXCLUDED}\n{self._pattern(path)}\n"))

    def excludes(self, path: Path) -> bool:
        source = self.ask("check-ignore", "--verbose", "--", str(path))
        return "info/exclude:" in source and not path.is_relative_to(self.git_folder)

    def stop_excluding(self, path: Path) -> None:
        with editing(self.exclude_file):
            mark, text = read_text(self.exclude_file)
            lines = text.splitlines(keepends=True)
            for index in range(len(lines)):
                ours = lines[index : index + 2]
                if [each.rstrip("\r\n") for each in ours] == [_EXCLUDED, self._pattern(path)]:
                    start = len("".join(lines[:index]))
                    if rest := mark + without_lines(text, start, start + len("".join(ours))):
                        replace_text(self.exclude_file, rest)
                    else:
                        self.exclude_file.unlink()
                    return

    def _pattern(self, path: Path) -> str:
        name = path.relative_to(self.root).as_posix()
        return "/" + "".join(f"\\{each}" if each in "\\*?[" else each for each in name)


def _run(folder: Path, *args: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run(
        [find_program(GIT) or GIT, *args],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        creationflags=CREATION_FLAGS,
    )


def _answer(folder: Path, *args: str) -> str:
    done = _run(folder, *args)
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")
