"""Which workflow `review` goes on with, and when it lets one go.

Open blockers are never dropped on a guess. Commits do not end a loop, since a fix is often committed. A loop
is left only if nothing in it blocks, or on `--new`; if it looks like other work, the person is asked.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from codex_workflow.cli.branches import Branch
from codex_workflow.cli.calls import Person
from codex_workflow.cli.render.output import remark
from codex_workflow.engine.presenting import has_moved
from codex_workflow.engine.sessions.nudge import anonymous_session
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.errors import WorkflowError


class Loop:
    """The workflows of one folder's anonymous session."""

    def __init__(self, person: Person, root: str, branch: Branch) -> None:
        self._person, self._services, self._branch = person, person.services, branch
        self.root = root
        self.latest = self._current()

    @classmethod
    async def here(cls, person: Person) -> "Loop":
        root = await person.root()
        return cls(person, root, await person.services.offload(Branch, root))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Notes the branch if the block, however it ends, has moved the loop on or begun one."""
        try:
            yield
        finally:
            if (record := self._current()) and record != self.latest:
                self._branch.remember(record.id)

    async def continued(self, asked: Mapping[str, str | None]) -> Workflow | None:
        """The workflow that this review belongs to. `asked` is the options that define a review."""
        record = self.latest
        if record is None or record.phase in ("failed", "cancelled"):
            return None
        branch = self._branch.left(record.id)
        other = f"was on {branch}" if branch else record.differs_from(**asked)
        if not record.active:
            done = record.phase == "passed" and record.mode == "planned"
            moved = await self._services.offload(self._is_behind_us if done else self._base_moved, record)
            return None if other or moved else record
        if record.cleared and (other or await self._services.offload(self._is_behind_us, record)):
            await self.close()
            return None
        if other:
            raise WorkflowError(
                "busy",
                f"Workflow {record.id} is unfinished, and {other}. Add --new to cancel it and start afresh, "
                f"or go on with it: codex-workflow review --id {record.id}",
            )
        return record

    async def close(self) -> None:
        """Make room for a new workflow. A pass with notes that still holds stays a pass."""
        record = self.latest
        if record is None or not (record.active or record.phase == "blocked"):
            return
        if record.cleared and not await has_moved(self._services, self.root, record.fingerprint):
            await self._person.call("workflow/decide", workflow_id=record.id, decision="accept")
        else:
            await self._person.call("workflow/cancel", workflow_id=record.id)
        remark(f"Closed workflow {record.id}.")

    def _current(self) -> Workflow | None:
        return self._services.store.records.current(anonymous_session(self.root))

    def _base_moved(self, record: Workflow) -> bool:
        if record.mode == "planned":
            return False
        try:
            return self._services.workspaces.base(self.root, record.base_ref) != record.baseline
        except WorkflowError:  # its base branch was deleted
            return True

    def _is_behind_us(self, record: Workflow) -> bool:
        """The reviewed change has been committed as it was, and the files have gone on from there."""
        assert record.fingerprint and record.coverage
        workspaces = self._services.workspaces
        if record.base_ref or workspaces.fingerprint(self.root) == record.fingerprint:
            return False
        uncommitted = workspaces.changed_paths(
            self.root, workspaces.base(self.root, None), record.fingerprint
        )
        return set(uncommitted).isdisjoint(record.coverage.reviewed)
