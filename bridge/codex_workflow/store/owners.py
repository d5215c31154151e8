"""Which processes are alive. Each locks a file of its own, and the OS frees the lock when it dies."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from uuid import uuid4

from codex_workflow.system.paths import private_dir
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_SWEEP_AFTER_SECONDS = 60  # a younger file may belong to a process that is about to lock it


class Owners(Protocol):
    me: str

    def announce(self) -> None:
        """Let other processes see that this one is alive. Call this before writing `me` anywhere."""

    def is_alive(self, owner: str) -> bool: ...

    def close(self) -> None: ...


class LockFileOwners:
    def __init__(self, state_dir: Path) -> None:
        self.me = uuid4().hex
        self._folder = state_dir / "owners"
        self._own_lock: BaseFileLock | None = None

    def announce(self) -> None:
        if self._own_lock is None:
            try:
                private_dir(self._folder)
                lock = self._lock(self.me)
                lock.acquire()
            except OSError as error:
                raise WorkflowError(
                    "store_unavailable",
                    f"Cannot lock a file in {self._folder}: {error}. Check that this user can write there, "
                    "or set CODEX_WORKFLOW_HOME to another folder.",
                ) from error
            self._own_lock = lock
            self._sweep()

    def _sweep(self) -> None:
        """Remove the files that killed processes have left. `is_alive` removes a dead owner's file."""
        for path in self._folder.iterdir():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _SWEEP_AFTER_SECONDS:
                    self.is_alive(path.name)

    def is_alive(self, owner: str) -> bool:
        if owner == self.me:
            return True
        if not (self._folder / owner).exists():
            return False
        # If it is locked or unreadable, the lease's expiry decides.
        with suppress(OSError), self._lock(owner):
            self._forget(owner)
            return False
        return True

    def close(self) -> None:
        if self._own_lock:
            self._own_lock.release()
            self._forget(self.me)
            self._own_lock = None

    def _lock(self, owner: str) -> "BaseFileLock":
        from filelock import FileLock  # not needed by a process that only reads finished work

        return FileLock(self._folder / owner, timeout=0, thread_local=False, mode=0o600)

    def _forget(self, owner: str) -> None:
        with suppress(OSError):  # Windows cannot remove an open file, but there releasing the lock removes it
            (self._folder / owner).unlink()
