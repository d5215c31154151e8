"""The repository's findings, which belong to its code and not to the workflow that raised them.

A workflow's ledger has some of them, under ids of its own such as F1. When the workflow is saved, what it has
learnt is written back (`news_of`). Before each round it takes up what other workflows have learnt
(`taken_up`). review/blockers.py decides which code a finding is about.

Invariants:
- A waiver or a withdrawal applies in every workflow. Only a person's `--undo` ends a waiver.
- A finding counts as resolved only in content that has the fix: see `Pass.settled`.
- Only a person gives a blocker more rounds.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import TypeVar

from codex_workflow.workflow.changes import FileChange
from codex_workflow.workflow.continuation import SAMPLE
from codex_workflow.workflow.record import EarlierWaiver, Entry, Ledger, Workflow
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import Criterion, FindingStatus

_STATUS_OF_CRITERION: dict[str, FindingStatus] = {"unmet": "open", "waived": "waived", "dropped": "withdrawn"}
_Item = TypeVar("_Item", Entry, Criterion)
_CONTENTS_KEPT = 10
_WAIVERS_TOLD = 5  # at most about 2 kB of a request
_CRITERION_STATUS = {status: word for word, status in _STATUS_OF_CRITERION.items()}


class Sighting(Model):
    """The work, and the place in it, in which a round found the fault."""

    baseline: str
    content: str
    plan_baseline: str | None = None  # where the plan began, if `baseline` has earlier parts of it
    file: str | None
    anchor: str | None
    paths: tuple[str, ...] = ()  # the first files of the work
    in_progress: bool  # the round was about the user's own files or index, and not about commits
    after: int  # the number of the latest pass at the time. Only a later one can have settled it


class KnownFinding(Model):
    key: str
    workflow_id: str  # the workflow that last updated it
    entry: Entry
    path: str  # a file of the change that it is about, by which it is looked up
    rounds_left: int | None = None  # None means a fresh allowance
    sightings: tuple[Sighting, ...] = ()
    open_on: tuple[str, ...] = ()  # the latest contents on which a round has left it open

    @property
    def is_open_blocker(self) -> bool:
        return self.entry.status == "open" and self.entry.blocking

    def was_left_open_on(self, content: str) -> bool:
        """Whether it is an open blocker, and a review of this very content said so."""
        return self.is_open_blocker and content in self.open_on


def news_of(
    before: Workflow | None, after: Workflow, known: Mapping[str, KnownFinding], last_pass: int
) -> Iterator[KnownFinding]:
    """What the repository learns when a workflow that was `before` is saved as `after`."""
    earlier = {item.id: item.status for item in before.ledger.items} if before else {}
    is_judged = len(after.rounds) > (len(before.rounds) if before else 0)
    for item in after.ledger.items:
        entry, stored = _as_entry(after, item), known.get(after.key_of(item))
        was, is_open = earlier.get(item.id), entry.status == "open"
        undoes_waiver = was == "waived" and is_open
        if stored and stored.entry.status == "waived" and not undoes_waiver:
            continue
        has_new_status = was not in (None, item.status)
        is_left_open = is_judged and is_open
        stays_open = was and stored and stored.entry.status == "open" and item.status in ("open", "unmet")
        if has_new_status or is_left_open:
            if stored or (is_open and entry.blocking) or entry.status in ("waived", "withdrawn"):
                is_seen = is_left_open and (after.rounds[-1].by != "code" or entry.is_flag)
                # A criterion that was put off is owed again, although the pass of its part had settled it.
                is_seen = is_seen or (is_open and was == "later")
                yield _as_known(after, item, stored, last_pass if is_seen or not stored else None)
        elif before and stays_open and _rounds_left(before, item) != _rounds_left(after, item):
            yield _as_known(after, item, stored, None)


def _as_known(
    record: Workflow, item: Entry | Criterion, old: KnownFinding | None, last_pass: int | None
) -> KnownFinding:
    """The item as the repository stores it. If `last_pass` is given, the latest round adds a sighting."""
    entry, verdict, sightings = _as_entry(record, item), record.verdict, old.sightings if old else ()
    reviewed = verdict.coverage.reviewed if verdict.coverage else ()
    open_on = old.open_on if old else ()
    if record.fingerprint and last_pass is not None:
        seen = Sighting(
            baseline=verdict.parts_passed or verdict.basis.baseline,  # without earlier parts of the plan
            content=record.fingerprint,
            plan_baseline=verdict.parts_passed and verdict.basis.baseline,
            file=entry.file,
            anchor=entry.anchor,
            paths=reviewed[:SAMPLE],
            in_progress=not verdict.selection.commit,
            after=last_pass,
        )
        open_on = (*open_on, record.fingerprint)[-_CONTENTS_KEPT:]
        if entry.origin and any(each.anchor == seen.anchor for each in sightings):
            # The fault is in another workflow's work, and this one has only met it there. So the existing
            # sightings are renewed, and none is added for this workflow's work.
            again = ((each, each.in_progress or seen.in_progress) for each in sightings)
            sightings = tuple(each.but(after=last_pass, in_progress=own) for each, own in again)
        else:
            sightings = (*(each for each in sightings if each.but(after=last_pass) != seen), seen)
    is_about_its_file = entry.file in reviewed or entry.status in ("waived", "withdrawn")
    return KnownFinding(
        key=record.key_of(item),
        workflow_id=record.id,
        entry=entry,
        path=(is_about_its_file and entry.file) or (old and old.path) or next(iter(reviewed), ""),
        rounds_left=_rounds_left(record, item),
        sightings=sightings,
        open_on=open_on,
    )


def _as_entry(record: Workflow, item: Entry | Criterion) -> Entry:
    """Outside its plan, an unmet criterion is a finding on the work. It is withdrawn if a person cancels."""
    if isinstance(item, Entry):
        return item.but(status="resolved") if item.status == "accepted" else item
    is_dropped = item.status == "unmet" and record.allowance.renewed
    return Entry(
        id=item.id,
        status="withdrawn" if is_dropped else _STATUS_OF_CRITERION.get(item.status, "resolved"),
        severity="high",
        blocking=True,
        title=f"A criterion of plan {record.task.parent or record.id} is unmet: {one_line(item.text, 200)}",
        body=f"{item.text}\n{item.note}".strip(),
        file=None,
        line=None,
        note=item.note,
        disputes=item.disputes,
    )


def _rounds_left(record: Workflow, item: Entry | Criterion) -> int | None:
    """The rounds that another workflow may spend on this blocker. None means a fresh allowance."""
    if record.allowance.renewed:
        return None
    if record.phase == "blocked":
        return 0
    # An agent must not get rid of a criterion, or of a blocker that waits for a person, by cancelling.
    if record.phase == "cancelled" and (isinstance(item, Criterion) or item in record.awaiting_person):
        return 0
    return max(record.allowance.limit - record.allowance.used, 0)


def taken_up(record: Workflow, known: Mapping[str, KnownFinding], due: Sequence[KnownFinding]) -> Workflow:
    """Apply other workflows' rulings to the record's items, and add those of `due` that it lacks.

    `due` are the findings that are about the code under review: unsettled blockers, and waivers.
    """
    known = {**known, **{each.key: each for each in due}}
    unsettled = {each.key for each in due if each.entry.status in ("open", "resolved")}

    def ruling_on(item: Entry | Criterion) -> FindingStatus | None:
        other = known.get(key := record.key_of(item))
        if not other or other.workflow_id == record.id:
            return None
        if other.entry.status in ("waived", "withdrawn") and item.status in ("open", "unmet", "waived"):
            return other.entry.status
        is_undone = item.status == "waived" and other.entry.status != "waived"
        return "open" if is_undone or key in unsettled else None

    def updated(item: _Item) -> _Item:
        status = ruling_on(item)
        if status is None:
            return item
        theirs = known[record.key_of(item)].entry
        if isinstance(item, Criterion):
            return item.but(status=_CRITERION_STATUS[status], note=theirs.note)
        return item.but(status=status, note=theirs.note, severity=theirs.severity, blocking=theirs.blocking)

    entries = [updated(entry) for entry in record.ledger.entries]
    criteria = tuple(updated(criterion) for criterion in record.ledger.criteria)
    in_ledger = set(map(record.key_of, record.ledger.items))
    for each in due:
        if each.key not in in_ledger:
            reopened = {"status": "open", "note": ""} if each.key in unsettled else {}
            entries.append(each.entry.but(id=f"F{len(entries) + 1}", origin=each.key, **reopened))
    return record.but(ledger=Ledger(entries=tuple(entries), criteria=criteria))


def earlier_waivers(
    record: Workflow, known: Mapping[str, KnownFinding], changes: Iterable[FileChange]
) -> tuple[EarlierWaiver, ...]:
    """The latest waivers in the changed files, other than those in the record's own ledger.

    They settle nothing. They show the Reviewer which kinds of finding this project's people have let pass.
    """
    files = {change.path for change in changes if change.patch}
    in_ledger = set(map(record.key_of, record.ledger.items))
    waivers = (
        EarlierWaiver(
            key=key, file=entry.file, title=one_line(entry.title, 150), reason=one_line(entry.note, 250)
        )
        for key, entry in ((each.key, each.entry) for each in reversed([*known.values()]))
        if entry.status == "waived" and not entry.is_flag and entry.file in files and key not in in_ledger
    )
    return tuple(islice(waivers, _WAIVERS_TOLD))


def with_fewest_rounds(record: Workflow, due: Iterable[KnownFinding]) -> Workflow:
    """Lower the record's limit to the fewest rounds that any blocker from another workflow has left."""
    theirs = (each for each in due if each.entry.status == "open" and each.workflow_id != record.id)
    limits = (record.allowance.used + each.rounds_left for each in theirs if each.rounds_left is not None)
    return record.with_allowance(limit=min([record.allowance.limit, *limits]))
