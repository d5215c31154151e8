"""A numbered folder of a pool. It is used, changed or removed only under a file lock that dies with us."""

import json
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from codex_workflow.system.paths import remove_tree


class FolderInUse(OSError):
    """A folder cannot be cleared. Windows moves and removes nothing that another program has open."""


class Use(NamedTuple):
    purpose: str | None  # a later use with the same purpose can build on what is there
    at: float
    size: int


class NumberedFolder:
    """A folder is *whole* while it has a manifest, which is removed before any change and written after."""

    def __init__(self, pool: Path, number: int) -> None:
        self._path = pool / str(number)
        self._lock = FileLock(pool / f"{number}.lock", timeout=0, thread_local=False, mode=0o600)
        self._scratch = self._path / "scratch"
        self._manifest, self._use = self._path / "manifest.json", self._path / "use.json"

    def lock(self) -> None:
        self._lock.acquire()

    def unlock(self) -> None:
        self._lock.release()

    def last_use(self) -> Use:
        try:
            purpose, size = json.loads(self._use.read_bytes())
            return Use(purpose, self._use.stat().st_mtime, size)
        except (OSError, ValueError):
            return Use(None, 0, 0)

    def is_whole(self) -> bool:
        return self._manifest.exists()

    def put_away(self) -> None:
        """Called at the end of each use."""
        raise NotImplementedError

    def remove(self) -> None:
        self._manifest.unlink(missing_ok=True)
        remove_tree(self._path)

    def _note_use(self, purpose: str, size: int) -> None:
        self._path.mkdir(exist_ok=True)
        self._use.write_text(json.dumps([purpose, size]))

    def _keep_only(self, *kept: Path) -> None:
        """Removes everything else.

        Each entry is renamed first, because a program that a killed bridge started may still be writing in
        it.
        """
        for path in {*self._path.iterdir()} - {self._use, *kept}:
            try:
                with suppress(FileNotFoundError):
                    remove_tree(path.rename(self._path / f"discarded-{uuid.uuid4().hex}"))
            except PermissionError as error:
                raise FolderInUse(error) from error
