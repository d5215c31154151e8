"""Which processes are alive. Each holds an OS lock on a file of its own, which dies with it."""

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
        self._held: BaseFileLock | None = None

    def announce(self) -> None:
        if self._held is None:
            try:
                private_dir(self._folder)
                lock = self._lock(self.me)
                lock.acquire()
            except OSError as error:
                raise WorkflowError(
                    "store_unavailable", f"Cannot lock a file in {self._folder}: {error}"
                ) from error
            self._held = lock
            self._sweep()

    def _sweep(self) -> None:
        """Remove the files that killed processes have left, which `is_alive` does when it finds one dead."""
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
        if self._held:
            self._held.release()
            self._forget(self.me)
            self._held = None

    def _lock(self, owner: str) -> "BaseFileLock":
        from filelock import FileLock  # not needed by a process that only reads finished work

        return FileLock(self._folder / owner, timeout=0, thread_local=False, mode=0o600)

    def _forget(self, owner: str) -> None:
        with suppress(OSError):  # Windows cannot remove an open file; there, releasing it does
            (self._folder / owner).unlink()
