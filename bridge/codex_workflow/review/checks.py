"""What is shown of a check's output, and the round that a failed check ends."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from codex_workflow.review.evidence import Evidence
from codex_workflow.review.round import without_model
from codex_workflow.workflow import verdicts
from codex_workflow.workflow.checks import with_checks
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.text import printable
from codex_workflow.workspace.masking.masker import Masker

_START, _END = 2000, 6000  # characters that are shown of the output's start and of its end
# Kept of each end. It is far more than is shown, so that a credential is still whole when it is masked.
_KEPT_BYTES = 32_000
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")  # a colour can change in the middle of a credential
# A private key is recognised only once it is whole.
_UNFINISHED_KEY = re.compile(r"-----BEGIN(?!.*-----END).*", re.DOTALL)


class Screen(NamedTuple):
    """What is kept out of a check's output."""

    masker: Masker
    places: Mapping[str, str]  # the folders that it ran in, each with what is shown in its place


class Output:
    """The start and the end of what a command writes, however much that is."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._start = self._end = b""

    def add(self, data: bytes) -> None:
        room = _KEPT_BYTES - len(self._start)
        self._start, self._end = self._start + data[:room], (self._end + data[room:])[-_KEPT_BYTES:]

    @property
    def kept(self) -> bytes:
        return self._start + self._end


def shown(output: bytes, screen: Screen) -> str:
    """The start and the end of the output, with credentials masked."""
    text = _readable(output, screen).strip()
    return text if len(text) <= _START + _END else f"{text[:_START]}\n[…]\n{text[-_END:]}"


def latest_line(output: bytes, screen: Screen) -> str:
    """The last finished line. An unfinished one may hold half a credential, which no rule would recognise."""
    finished = output[: max(output.rfind(b"\n"), output.rfind(b"\r"), 0)]
    return _UNFINISHED_KEY.sub("", _readable(finished, screen)).rstrip().rpartition("\n")[2].strip()


def _readable(output: bytes, screen: Screen) -> str:
    """Paths are given from the project's root, since the copy will be gone."""
    text = screen.masker.text(re.sub(r"\r\n?", "\n", _ESCAPE.sub("", output.decode(errors="replace"))))
    for folder, name in screen.places.items():
        text = re.sub(rf"(?<![\w.-]){re.escape(folder)}(?![\w.-])", name, text)
    return printable(text)


def with_checked_ledger(record: Workflow, evidence: Evidence) -> Workflow:
    return record.but(ledger=with_checks(record.ledger, evidence.checks))


def enter_failure(record: Workflow, evidence: Evidence, now: float) -> Workflow:
    """Enters the verdict of a round that a failed check has ended.

    No model has read anything, so the coverage and the decision's note stay as they were, for the next round.
    """
    played = without_model(with_checked_ledger(record, evidence), evidence)
    were_open = {entry.id for entry in record.ledger.open}
    raised = tuple(entry.id for entry in played.draft.ledger.open if entry.id not in were_open)
    summary = "A check blocks, so no model was asked, and the change has yet to be read."
    if record.review_job.disputes:
        summary += " The disputes were not heard: send them again."
    verdict = record.verdict.but(
        selection=record.work.selection,
        basis=evidence.basis,
        at=now,
        checks=tuple(evidence.checks),
        unread=True,
    )
    draft, review = replace(played.draft, raised=raised), played.review.but(summary=summary)
    return verdicts.apply_round(record, draft, review, verdict)
