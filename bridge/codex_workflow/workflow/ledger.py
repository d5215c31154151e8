"""Folds a round's answers into the ledger of findings and criteria.

Invariants:
- An id is given once and an entry is never removed.
- If the answers do not mention an item, an open finding stays open and a criterion is unmet.
- Where answers disagree, the stricter one counts.
- No model answer undoes a person's waiver, or makes one, or settles a file that no model has read.
"""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from codex_workflow.workflow.changes import DiffPart
from codex_workflow.workflow.places import Places, relative_path
from codex_workflow.workflow.record import Entry, Ledger
from codex_workflow_protocol.answers import CheckedCriterion, Conflict, EarlierFinding, ReviewAnswer, Ruling
from codex_workflow_protocol.views import Argument, Criterion, Reproduction, Severity

_SERIOUS: tuple[Severity, ...] = ("critical", "high")
_Item = TypeVar("_Item", Entry, Criterion)
_Mention = TypeVar("_Mention", EarlierFinding, CheckedCriterion)


@dataclass(frozen=True)
class Draft:
    ledger: Ledger
    raised: tuple[str, ...]  # findings that this round opened, reopened or made blocking

    @property
    def new_blockers(self) -> list[Entry]:
        raised = set(self.raised)
        return [entry for entry in self.ledger.open if entry.blocking and entry.id in raised]


def blocks(severity: Severity, claimed: bool, block_at: Severity) -> bool:
    """Whether a finding blocks.

    A critical or high one always does. A milder one blocks if the Reviewer `claimed` that it should, and it
    is at least as severe as `block_at`.
    """
    return severity in _SERIOUS or (claimed and _rank(severity) <= _rank(block_at))


def _rank(severity: Severity) -> int:
    """The worst is 0."""
    return get_args(Severity).index(severity)


def canonical(identity: str) -> str:
    return identity.strip().upper()


def names_nothing(answer: ReviewAnswer, ledger: Ledger) -> bool:
    """Whether the answer requests changes without saying which."""
    known = {item.id for item in ledger.items}
    mentions: list[EarlierFinding | CheckedCriterion] = [*answer.earlier_findings, *answer.criteria]
    named = any(m.status in ("open", "unmet") and canonical(m.id) in known for m in mentions)
    gaps = any(gap.strip() for gap in answer.test_gaps)
    return answer.verdict == "changes_requested" and not (answer.findings or gaps or named)


def defects(
    answer: ReviewAnswer, reproductions: Mapping[int, Reproduction], root: str, block_at: Severity
) -> Iterator[Entry]:
    """The findings of one answer, not yet numbered. `reproductions` are by their place in the answer."""
    for index, found in enumerate(answer.findings):
        yield Entry(
            id="",
            status="open",
            severity=found.severity,
            blocking=blocks(found.severity, found.blocking, block_at),
            title=found.title,
            body=found.body,
            file=relative_path(found.file, root),
            line=found.line,
            support="reproduced" if index in reproductions else "reasoned",
            reproduction=reproductions.get(index),
        )


def blocking_gaps(answer: ReviewAnswer, has_demands: bool, block_at: Severity) -> list[Entry]:
    """The test gaps of one answer that block, as medium findings. Other gaps never enter the ledger.

    They block only if the Reviewer requests changes for no other reason, and there is a task or guidance
    (`has_demands`) that may have asked for the tests.
    """
    has_other_cause = any(blocks(found.severity, found.blocking, "low") for found in answer.findings) or any(
        mention.status == "open" for mention in answer.earlier_findings
    )
    claimed = answer.verdict == "changes_requested" and has_demands and not has_other_cause
    if not blocks("medium", claimed, block_at):
        return []
    gap = Entry(
        id="", status="open", severity="medium", blocking=True, title="", body="", file=None, line=None
    )
    return [gap.but(kind="test_gap", title=title) for title in answer.test_gaps if title.strip()]


def findings_for(ledger: Ledger, parts: Sequence[DiffPart], index: int) -> list[Entry]:
    """The findings that the Reviewer of one part of the diff is shown, and may settle.

    The first part of the diff also gets the findings whose file is in none of them.
    """
    ours, anyones = set(parts[index].paths), {path for part in parts for path in part.paths}
    shown = (entry for entry in ledger.entries if entry.kind not in ("unread", "check"))
    return [e for e in shown if e.file in ours or (index == 0 and e.file not in anyones)]


def within(answer: ReviewAnswer, entries: Iterable[Entry]) -> ReviewAnswer:
    """The answer without its claims to have settled findings that the Reviewer was not shown."""
    shown = {entry.id for entry in entries}
    heard = (m for m in answer.earlier_findings if m.status == "open" or canonical(m.id) in shown)
    return answer.but(earlier_findings=tuple(heard))


def rename_files(ledger: Ledger, renames: Mapping[str, str]) -> Ledger:
    moved = (e.but(file=renames[e.file]) if e.file and e.file in renames else e for e in ledger.entries)
    return ledger.but(entries=tuple(moved))


def fold(ledger: Ledger, answers: Sequence[ReviewAnswer], new: Iterable[Entry], places: Places) -> Draft:
    """The ledger after a round's answers. The `new` findings have been located already."""
    before = {entry.id: entry for entry in ledger.entries}
    said = _strictest((m for answer in answers for m in answer.earlier_findings), ("open",))
    entries = {entry.id: _update(places.follow(entry), said.get(entry.id)) for entry in ledger.entries}
    index = _Index((e for e in entries.values() if not e.is_flag), answered=said.keys())
    # Two parts of the diff can get the same report, and a model can repeat itself.
    unique: dict[object, Entry] = {}
    for report in new:
        key = (report.file, report.line, report.title, report.body)
        unique[key] = stricter(unique.get(key, report), report)
    for report in unique.values():
        if old := index.claim(report):
            if report.status == "open":  # a report that was refuted says nothing of an earlier finding
                entries[old.id] = _merged(old, report, was_open=before[old.id].status == "open")
        else:
            identity = f"F{len(entries) + 1}"
            entries[identity] = report.but(id=identity)

    def is_raised(entry: Entry) -> bool:
        old = before.get(entry.id)
        return entry.status == "open" and (not old or old.status != "open" or entry.blocking > old.blocking)

    checked = _strictest((m for answer in answers for m in answer.criteria), ("unmet", "later"))
    criteria = tuple(_check(criterion, checked.get(criterion.id)) for criterion in ledger.criteria)
    raised = tuple(entry.id for entry in entries.values() if is_raised(entry))
    return Draft(Ledger(entries=tuple(entries.values()), criteria=criteria), raised)


def record_disputes(ledger: Ledger, disputes: Mapping[str, str]) -> Ledger:
    def argue(item: _Item) -> _Item:
        if item.id not in disputes:
            return item
        argument = Argument(
            reason=disputes[item.id], reply=item.note, upheld=item.status in ("open", "unmet")
        )
        return item.but(disputes=(*item.disputes, argument))

    return Ledger(entries=tuple(map(argue, ledger.entries)), criteria=tuple(map(argue, ledger.criteria)))


def contested(draft: Draft, conflicts: Iterable[Conflict]) -> list[tuple[Entry, str]]:
    """The new critical and high findings that the alignment turn objected to, with its reasons."""
    reasons = {canonical(conflict.id): conflict.reason for conflict in conflicts}
    return [(e, reasons[e.id]) for e in draft.new_blockers if e.id in reasons and e.severity in _SERIOUS]


def align(draft: Draft, conflicts: Sequence[Conflict], rulings: Sequence[Ruling]) -> Draft:
    """Apply the alignment and reconciliation turns, which affect only new blockers in `conflicts`."""
    reasons = {canonical(conflict.id): conflict.reason for conflict in conflicts}
    ruled = {canonical(r.id): r for r in sorted(rulings, key=lambda r: r.ruling == "upheld")}
    eligible = {entry.id for entry in draft.new_blockers} & reasons.keys()

    def settle(entry: Entry) -> Entry:
        if entry.id not in eligible:
            return entry
        if entry.severity not in _SERIOUS:
            return entry.but(blocking=False, demoted=reasons[entry.id] or "It conflicts with the task.")
        if not (ruling := ruled.get(entry.id)):
            return entry
        note = f"Questioned: {reasons[entry.id]}\n{ruling.ruling.capitalize()}: {ruling.evidence}"
        return entry.but(status="withdrawn" if ruling.ruling == "withdrawn" else "open", note=note)

    return Draft(draft.ledger.but(entries=tuple(map(settle, draft.ledger.entries))), draft.raised)


def _strictest(mentions: Iterable[_Mention], strict: Sequence[str]) -> dict[str, _Mention]:
    """One mention for each id. `strict` are the statuses that win over the others, the strictest first."""
    mildest_first = sorted(mentions, key=lambda mention: [mention.status == status for status in strict])
    return {canonical(mention.id): mention for mention in mildest_first}  # the last for an id wins


def _update(entry: Entry, mention: EarlierFinding | None) -> Entry:
    if entry.status == "open":
        return entry.but(status=mention.status, note=mention.note) if mention else entry.but(note="")
    if mention and mention.status == "open" and entry.status in ("resolved", "withdrawn"):
        return entry.but(status="open", note=mention.note)
    return entry


def _check(criterion: Criterion, mention: CheckedCriterion | None) -> Criterion:
    if criterion.status in ("waived", "dropped"):
        return criterion
    if mention is None:
        return criterion.but(status="unmet", note="The Reviewer did not confirm it.")
    return criterion.but(status=mention.status, note=mention.note)


def stricter(first: Entry, second: Entry) -> Entry:
    severity = min(first.severity, second.severity, key=_rank)
    return second.but(severity=severity, blocking=first.blocking or second.blocking)


def _merged(old: Entry, report: Entry, was_open: bool) -> Entry:
    """Merge a known finding with a new report of it."""
    if old.status == "waived" or (old.status == "accepted" and not report.blocking):
        return old.but(line=report.line, anchor=report.anchor, place=report.place)
    entry = stricter(old, report) if was_open else report
    demoted = old.demoted if entry.severity not in _SERIOUS else None
    return entry.but(
        id=old.id,
        origin=old.origin,
        blocking=entry.blocking and not demoted,
        demoted=demoted,
        disputes=old.disputes,
        note=old.note if old.status == "open" else "",
    )


def _words(title: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", title.casefold())) or frozenset({title})


class _Index:
    """Recognises a finding that is reported again. Each known one matches at most one report a round."""

    def __init__(self, entries: Iterable[Entry], answered: Container[str]) -> None:
        """`answered` are the findings that this round mentions by id, and so is unlikely to repeat."""
        self._answered = answered
        self._buckets: dict[object, dict[str, Entry]] = defaultdict(dict)
        for entry in entries:
            for key in self._keys(entry):
                self._buckets[key][entry.id] = entry

    def claim(self, report: Entry) -> Entry | None:
        for key in self._keys(report):
            if found := next((old for old in self._buckets[key].values() if self._same(old, report)), None):
                for its_key in self._keys(found):
                    del self._buckets[its_key][found.id]
                return found
        return None

    @staticmethod
    def _keys(entry: Entry) -> list[object]:
        """The keys under which a finding is looked up, from the most to the least specific."""
        words = _words(entry.title)
        keys: list[object] = [(entry.file, words, entry.line), (entry.file, words)]
        return [keys[0], (entry.file, entry.anchor), keys[1]] if entry.anchor else keys

    def _same(self, old: Entry, report: Entry) -> bool:
        """Whether a report is about a known finding.

        A wrong match would overwrite a finding that the round has kept open, or extend a waiver to another
        defect. So in those two cases an equal title is not enough.
        """
        ours, theirs = _words(old.title), _words(report.title)
        # `old.line` has already moved with its code. So the same text on another line is another place.
        same_code = old.anchor is not None and (old.anchor, old.line) == (report.anchor, report.line)
        kept_open = old.status == "open" and old.id in self._answered
        worse = stricter(old, report).severity != old.severity
        if worse and (ours != theirs or old.status == "waived"):
            return False
        if ours != theirs:
            return same_code and not kept_open and 2 * len(ours & theirs) >= len(ours | theirs)
        if kept_open or old.status == "waived":
            return same_code or old.body == report.body or (old.anchor is None and report.anchor is None)
        return True
