"""Following the workflows of some folders, whichever process runs them. It writes nothing."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from codex_workflow.engine.services import Services
from codex_workflow.engine.sessions import access
from codex_workflow.review.signs import whereabouts
from codex_workflow.store import heads
from codex_workflow.store.loops import loop_named
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.errors import WorkflowError

# An editor is open all day and its reader is a person, so it looks less often than a waiting call does.
_POLL_SECONDS = 0.3
_RECHECK_SECONDS = 1  # a process that dies commits nothing
_FINISHED = 20  # a blocked workflow is no longer shown once its repository has this many later ones


@dataclass(frozen=True)
class Activity:
    workflow_id: str
    text: str


@dataclass(frozen=True)
class Scene:
    standing: tuple[Workflow, ...]  # workflows with open findings or unmet criteria that still count
    elsewhere: tuple[Activity, ...]  # the runs of other processes


class Follower:
    """Tells an editor which findings are open in its folders, and what is running there."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.store.db
        self._records: dict[tuple[str, int], Workflow] = {}
        self._tops: dict[Path, Path] = {}
        self._mark = services.wakeups.mark()
        self._version: int | None = None
        self._watch_owners = False

    async def look(self, folders: Collection[Path]) -> Scene:
        """The open findings and the runs for `folders`, which are real paths and may be files.

        Each counts for the repository that it is in, and for any repositories below it.
        """
        self._tops = {folder: self._tops.get(folder) or await self._top(folder) for folder in folders}
        self._mark, self._version = self._services.wakeups.mark(), self._db.version()
        known, self._records = self._records, {}
        standing: list[Workflow] = []
        for root in heads.roots(self._db):
            whole = self._includes(root)
            if whole or any(folder.is_relative_to(root) for folder in folders):
                records = self._read(root, known)
                records = [_without_superseded_findings(record, records) for record in records]
                # A repository around the folders counts only if its change touches them, as when the editor
                # has a submodule open.
                standing += (r for r in records if stands(r, records) and (whole or _reaches(r, folders)))
        standing = [record for record in standing if await self._is_here(record)]
        elsewhere = self._runs_elsewhere()
        self._watch_owners = bool(elsewhere)
        return Scene(tuple(sorted(standing, key=lambda record: record.id)), elsewhere)

    async def wait(self, hurry: trio.Event) -> None:
        """Wait until the last look may be out of date, or `hurry` is set."""
        with trio.move_on_after(_RECHECK_SECONDS if self._watch_owners else float("inf")):
            while not hurry.is_set():
                with trio.move_on_after(_POLL_SECONDS):
                    await hurry.wait()
                if self._mark.is_set() or self._db.version() != self._version:
                    return

    async def _is_here(self, record: Workflow) -> bool:
        """The findings of a loop that waits on another branch are not about these files."""
        if record.lane or (loop := loop_named(self._db, record.id)) is None:
            return True
        with suppress(WorkflowError):
            return (
                await self._services.offload(whereabouts, self._services.workspaces, record.root, loop)
                != "elsewhere"
            )
        return True

    async def _top(self, folder: Path) -> Path:
        for candidate in (folder, folder.parent):
            with suppress(WorkflowError):  # it is a file, or it is gone
                return Path(await access.root_of(self._services, str(candidate)))
        return folder

    def _includes(self, root: str) -> bool:
        path = Path(root)
        return any(path == top or path.is_relative_to(folder) for folder, top in self._tops.items())

    def _read(self, root: str, known: dict[tuple[str, int], Workflow]) -> list[Workflow]:
        found = {
            head: record
            for head in heads.judged(self._db, root, _FINISHED)
            if (record := known.get(head) or self._services.store.records.get(head[0]))
        }
        self._records |= found
        return list(found.values())

    def _runs_elsewhere(self) -> tuple[Activity, ...]:
        store = self._services.store
        return tuple(
            Activity(key, live.activity or "Working.")
            for key, root in heads.leased_to_others(self._db, store.owners.me)
            if self._includes(root) and (live := store.leases.liveness(key)).running
        )


def stands(record: Workflow, neighbours: Iterable[Workflow]) -> bool:
    """Whether the workflow has findings to show.

    Those of a blocked workflow or a report are shown until there is a later verdict in the same session, or
    on any of the same files.
    """
    if not (record.ledger.open or record.ledger.blockers):
        return False
    if record.phase != "blocked" and not (record.work.report_only and record.phase != "cancelled"):
        return record.active
    files = set(_reviewed(record))
    return not any(
        (other.verdict.at, other.updated_at) > (record.verdict.at, record.updated_at)
        and (other.session_id == record.session_id or not files.isdisjoint(_reviewed(other)))
        for other in neighbours
    )


def _without_superseded_findings(record: Workflow, neighbours: Iterable[Workflow]) -> Workflow:
    """Leave out the findings that a later workflow also has, so that each is shown once, as it is now."""
    taken = {
        other.key_of(entry)
        for other in neighbours
        if (other.verdict.at or 0) > (record.verdict.at or 0)
        for entry in other.ledger.entries
        if other.phase != "cancelled" or entry.status != "open"
    }
    entries = tuple(entry for entry in record.ledger.entries if record.key_of(entry) not in taken)
    return record.but(ledger=record.ledger.but(entries=entries))


def _reviewed(record: Workflow) -> tuple[str, ...]:
    return record.verdict.coverage.reviewed if record.verdict.coverage else ()


def _reaches(record: Workflow, folders: Collection[Path]) -> bool:
    inside = (folder.relative_to(record.root) for folder in folders if folder.is_relative_to(record.root))
    prefixes = tuple(f"{folder.as_posix()}/" for folder in inside)
    return any(path.startswith(prefixes) for path in _reviewed(record))
