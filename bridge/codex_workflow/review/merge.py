"""Puts together what several Reviewers have reported of one change."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from codex_workflow.workflow.ledger import canonical, stricter
from codex_workflow.workflow.record import Entry
from codex_workflow_protocol.answers import Verification

_NEAR = 3  # lines


@dataclass
class Report:
    entry: Entry
    by: set[int] = field(default_factory=set)  # the Reviewers who raised it

    @property
    def is_lone_blocker(self) -> bool:
        return self.entry.blocking and len(self.by) == 1

    def absorb(self, other: "Report") -> None:
        """Merges in a duplicate.

        Its text is kept unless it says the same, since it may be another fault after all.
        """
        ours, theirs = self.entry, other.entry
        body = (
            ours.body
            if _likeness(ours, theirs) >= 0.8
            else f"{ours.body}\n\nAlso: {theirs.title}. {theirs.body}"
        )
        shown = ours if ours.reproduction else theirs
        self.entry = stricter(theirs, ours).but(
            body=body.strip(), support=shown.support, reproduction=shown.reproduction
        )
        self.by |= other.by


def merged(reviewers: Sequence[Sequence[Entry]]) -> list[Report]:
    """Combines the Reviewers' located findings. Those that plainly describe one fault become one report."""
    reports = list[Report]()
    for number, entries in enumerate(reviewers):
        earlier = {file: [r for r in reports if r.entry.file == file] for file in {e.file for e in entries}}
        for entry in entries:
            others = (r for r in earlier[entry.file] if number not in r.by and _is_same(r.entry, entry))
            if same := max(others, key=lambda report: _likeness(report.entry, entry), default=None):
                same.absorb(Report(entry, {number}))
            else:
                reports.append(Report(entry, {number}))
    return reports


def labelled(reports: Sequence[Report]) -> dict[str, Report]:
    """Gives the reports temporary labels. They have no id yet, because a duplicate must never get one."""
    return {f"R{number}": report for number, report in enumerate(reports, 1)}


def verified(reports: Sequence[Report], rulings: Iterable[Verification]) -> list[Entry]:
    """Applies the verifying turn's rulings.

    A blocker that only one Reviewer raised stands unless every ruling on it refutes it with evidence.
    """
    by_label, rulings = labelled(reports), list(rulings)
    doubted = {label for label, report in by_label.items() if report.is_lone_blocker}
    doubted -= {canonical(r.id) for r in rulings if r.ruling == "upheld" or not r.evidence.strip()}
    for ruling in rulings:
        label, twin = canonical(ruling.id), canonical(ruling.same_as or "")
        if label in by_label and twin in by_label and twin != label:
            by_label[twin].absorb(by_label.pop(label))
            doubted -= {twin}
    for ruling in rulings:
        if (label := canonical(ruling.id)) in doubted and label in by_label:
            report = by_label[label]
            report.entry = report.entry.but(status="withdrawn", note=f"Refuted: {ruling.evidence}")
    return [report.entry for report in by_label.values()]


def _is_same(first: Entry, second: Entry) -> bool:
    near = first.line and second.line and abs(first.line - second.line) <= _NEAR
    alike = _likeness(first, second) >= (0.3 if near else 0.5) or _overlap(first.title, second.title) >= 0.5
    return first.kind == second.kind and alike


def _likeness(first: Entry, second: Entry) -> float:
    return _overlap(f"{first.title} {first.body}", f"{second.title} {second.body}")


def _overlap(first: str, second: str) -> float:
    """The share of longer words that both have. Chinese is compared by its characters."""
    ours, theirs = (
        {*re.findall(r"\w{4,}|[^\x00-\x7f]", text.casefold(), re.ASCII)} for text in (first, second)
    )
    return len(ours & theirs) / len(ours | theirs) if ours | theirs else first == second
