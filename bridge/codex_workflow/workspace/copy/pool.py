"""Bounded pools of numbered folders: one of copies for the models, and one of folders for checks."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from filelock import Timeout

from codex_workflow.system.paths import plain_folder, private_dir
from codex_workflow.workspace.copy.check_folder import CheckFolder, Order
from codex_workflow.workspace.copy.numbered import FolderInUse, NumberedFolder, Use
from codex_workflow.workspace.copy.slot import Copy, Slot
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

# Limits on the folders that no run is using. The latest stays whatever its size, since it is the likeliest to
# be wanted.
MAX_IDLE, MAX_IDLE_BYTES = 8, 2 << 30
MAX_IDLE_CHECKS, MAX_IDLE_CHECK_BYTES = 40, 10 << 30  # a compiler's cache can take gigabytes
MAX_IDLE_SECONDS = 14 * 86_400

F = TypeVar("F", bound=NumberedFolder)


class CopyFailed(WorkflowError):
    """The copy could not be written.

    Unlike other `store_unavailable` errors, the store itself may still work.
    """


class Bounds(NamedTuple):
    folders: int
    size: int


class Pool(Generic[F]):
    """Every method does blocking I/O, and any number of threads and processes may call them at once."""

    def __init__(self, folder: Path, kind: type[F], bounds: Bounds) -> None:
        self.folder, self._kind, self.bounds = folder, kind, bounds

    def free(self, purpose: str) -> Iterator[F]:
        """Yields the free folders that were last used for `purpose`, then an empty one. Each comes locked."""
        private_dir(self.folder.parent)
        self.folder.mkdir(exist_ok=True)
        uses = self._uses()
        yield from self._locked(number for number, use in uses.items() if use.purpose == purpose)
        yield next(self._locked(number for number in count() if number not in uses))

    def trim(self, keep: int | None = None) -> None:
        """Removes idle folders that are not whole, or are past the bounds. The longest unused go first."""
        uses = self._uses()
        most = self.bounds.folders if keep is None else keep
        size = 0
        for rank, number in enumerate(sorted(uses, key=lambda number: -uses[number].at)):
            size += uses[number].size
            is_old = time.time() - uses[number].at > MAX_IDLE_SECONDS
            is_too_large = rank > 0 and size > self.bounds.size
            is_over = rank >= most or is_old or is_too_large
            if is_over or not self._kind(self.folder, number).is_whole():
                self._remove_if_idle(number, even_if_whole=is_over)

    def _remove_if_idle(self, number: int, even_if_whole: bool) -> None:
        for slot in self._locked(iter([number])):
            try:
                # Ask again under the lock: a run may have made the folder whole a moment ago.
                if even_if_whole or not slot.is_whole():
                    with suppress(PermissionError):  # a program has it open, so it is left for the next time
                        slot.remove()
            finally:
                slot.unlock()

    def _uses(self) -> dict[int, Use]:
        names = os.listdir(self.folder) if self.folder.exists() else []
        numbers = sorted(int(name) for name in names if name.isdecimal())
        return {number: self._kind(self.folder, number).last_use() for number in numbers}

    def _locked(self, numbers: Iterator[int]) -> Iterator[F]:
        for number in numbers:
            slot = self._kind(self.folder, number)
            try:
                slot.lock()
            except Timeout:
                continue
            yield slot


class Copies:
    def __init__(self, state_dir: Path, workspaces: Workspaces) -> None:
        self.state_dir, self.workspaces = Path(os.path.realpath(state_dir)), workspaces
        folder = plain_folder(self.state_dir)
        self.for_models = Pool(folder / "copies", Slot, Bounds(MAX_IDLE, MAX_IDLE_BYTES))
        self.for_checks = Pool(folder / "checks", CheckFolder, Bounds(MAX_IDLE_CHECKS, MAX_IDLE_CHECK_BYTES))

    def loan(self) -> "CopyLoan":
        return CopyLoan(self, self.for_models)

    def check_loan(self) -> "CheckLoan":
        return CheckLoan(self, self.for_checks)

    def trim(self, keep: int | None = None) -> None:
        self.for_models.trim(keep)
        self.for_checks.trim(keep)


class Loan(Generic[F]):
    """One run's use of a folder. Call `give_back` even if `fill` raised or its caller was cancelled."""

    def __init__(self, copies: Copies, pool: Pool[F]) -> None:
        self._copies, self._pool = copies, pool
        self._slot: F | None = None

    def give_back(self) -> None:
        """Cannot fail. What could not be cleaned now is cleaned before the folder's next use."""
        if slot := self._slot:
            self._slot = None
            with suppress(OSError):
                try:
                    slot.put_away()
                finally:
                    slot.unlock()
                    self._copies.trim()

    def _filled(self, purpose: str, fill: Callable[[F], Copy]) -> Copy:
        try:
            return self._in_a_free_slot(purpose, fill)
        except (OSError, WorkflowError) as error:
            if isinstance(error, WorkflowError) and error.kind != "git_failed":
                raise
            raise CopyFailed(
                "store_unavailable",
                f"The copy for Codex to work in could not be made in {self._pool.folder}. "
                f"Check that disk's free space and permissions, then resume. {error}",
            ) from error

    def _in_a_free_slot(self, purpose: str, fill: Callable[[F], Copy]) -> Copy:
        self.give_back()  # a loan has one folder at a time
        for slot in self._pool.free(purpose):
            self._slot = slot
            try:
                return fill(slot)
            except FolderInUse as error:
                self._slot, last_error = None, error
                slot.unlock()
        raise last_error


class CopyLoan(Loan[Slot]):
    def fill(
        self, root: str, baseline: str, content: str, secrets: Sequence[str], readable: Sequence[str]
    ) -> Copy:
        workspaces, state_dir = self._copies.workspaces, self._copies.state_dir

        def fill_slot(slot: Slot) -> Copy:
            try:
                return slot.fill(workspaces, root, baseline, content, secrets, readable, state_dir)
            except WorkflowError as error:
                if error.kind != "snapshot_lost":
                    raise
            # This stores again what is damaged, if the working files still hold it.
            workspaces.snapshot(root, secrets, baseline)
            return slot.fill(workspaces, root, baseline, content, secrets, readable, state_dir)

        return self._filled(root, fill_slot)


class CheckLoan(Loan[CheckFolder]):
    def fill(self, order: Order) -> Copy:
        return self._filled(order.purpose, lambda folder: folder.fill(self._copies.workspaces, order))

    def edited(self) -> list[str]:
        """The files of the content that the check has changed or removed."""
        assert self._slot
        return self._slot.edited()
