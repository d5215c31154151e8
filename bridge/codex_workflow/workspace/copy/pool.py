"""A bounded set of numbered slots in the state folder, each with one copy and its scratch folder.

A slot is used, changed or removed only under its file lock, which dies with its process.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from filelock import Timeout

from codex_workflow.system.paths import private_dir
from codex_workflow.workspace.copy.slot import Copy, HeldOpen, Side, Slot, Use
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

# Limits on the copies that no run is using. The latest stays whatever its size, since it is the likeliest to
# be wanted.
MAX_IDLE = 8
MAX_IDLE_BYTES = 2 << 30
MAX_IDLE_SECONDS = 14 * 86_400


class CopyFailed(WorkflowError):
    """The copy could not be written to the state folder. The store may still be able to record that."""


class Copies:
    """Every method does blocking I/O, and any number of threads and processes may call them at once."""

    def __init__(self, state_dir: Path, workspaces: Workspaces) -> None:
        self.folder = Path(os.path.realpath(state_dir)) / "copies"
        self.workspaces = workspaces

    def loan(self) -> "Loan":
        return Loan(self)

    def free_slots(self, root: str) -> Iterator[Slot]:
        """Those that were last used for `root`, then an empty one. Each is locked as it is yielded."""
        private_dir(self.folder.parent)
        self.folder.mkdir(exist_ok=True)
        uses = self._uses()
        yield from self._locked(number for number, use in uses.items() if use.root == root)
        yield next(self._locked(number for number in count() if number not in uses))

    def trim(self, keep: int | None = None) -> None:
        """Remove the idle copies that are past the bounds, the longest unused first."""
        uses, most = self._uses(), MAX_IDLE if keep is None else keep
        newest_first = sorted(uses, key=lambda number: -uses[number].at)
        due, size = [], 0
        for rank, number in enumerate(newest_first):
            size += uses[number].size
            old = time.time() - uses[number].at > MAX_IDLE_SECONDS
            if rank >= most or old or (rank and size > MAX_IDLE_BYTES):
                due.append(number)
        for slot in self._locked(iter(due)):
            try:
                with suppress(PermissionError):  # held open, so it is left for the next time
                    slot.remove()
            finally:
                slot.unlock()

    def _uses(self) -> dict[int, Use]:
        names = os.listdir(self.folder) if self.folder.exists() else []
        numbers = sorted(int(name) for name in names if name.isdecimal())
        return {number: Slot(self.folder, number).last_use() for number in numbers}

    def _locked(self, numbers: Iterator[int]) -> Iterator[Slot]:
        for number in numbers:
            slot = Slot(self.folder, number)
            try:
                slot.lock()
            except Timeout:
                continue
            yield slot


class Loan:
    """One run's hold on a slot. Call `give_back` even if `fill` raised or its caller was cancelled."""

    def __init__(self, copies: Copies) -> None:
        self._copies = copies
        self._slot: Slot | None = None

    def fill(
        self,
        root: str,
        baseline: str,
        content: str,
        secrets: Sequence[str],
        readable: Sequence[str],
        writable: Side | None = None,
    ) -> Copy:
        """With `writable`, the copy is of that side alone, lies in its scratch folder, and is not kept."""
        workspaces = self._copies.workspaces

        def fill_slot(slot: Slot) -> Copy:
            try:
                return slot.fill(workspaces, root, baseline, content, secrets, readable, writable)
            except WorkflowError as error:
                if error.kind != "snapshot_lost":
                    raise
            # This stores again what is damaged, if the working files still hold it.
            workspaces.snapshot(root, secrets)
            return slot.fill(workspaces, root, baseline, content, secrets, readable, writable)

        try:
            return self._in_a_free_slot(root, fill_slot)
        except (OSError, WorkflowError) as error:
            if isinstance(error, WorkflowError) and error.kind != "git_failed":
                raise
            raise CopyFailed(
                "store_unavailable",
                f"The copy for Codex to work in could not be made in {self._copies.folder}. "
                f"Check that disk's free space and permissions, then resume. {error}",
            ) from error

    def _in_a_free_slot(self, root: str, fill: Callable[[Slot], Copy]) -> Copy:
        self.give_back()  # a loan holds one slot at a time
        for slot in self._copies.free_slots(root):
            self._slot = slot
            try:
                return fill(slot)
            except HeldOpen as error:
                self._slot, held = None, error
                slot.unlock()
        raise held

    def give_back(self) -> None:
        """Cannot fail. What could not be cleaned now is cleaned before the slot's next use."""
        if slot := self._slot:
            self._slot = None
            with suppress(OSError):
                try:
                    slot.tidy()
                finally:
                    slot.unlock()
                    self._copies.trim()
