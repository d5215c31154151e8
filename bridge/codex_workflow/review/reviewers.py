"""Asks each Reviewer of a round about each part of the diff, side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import trio
from pydantic import Field

from codex_workflow.review import briefs
from codex_workflow.review.briefs import Assignment
from codex_workflow.review.evidence import Evidence
from codex_workflow.review.first_look.look import FIRST_LOOK_GROWTH, first_look
from codex_workflow.review.reproductions import reproductions
from codex_workflow.review.steps import Ask, Steps
from codex_workflow.workflow import ledger
from codex_workflow.workflow.changes import DiffPart
from codex_workflow.workflow.parts import as_asked
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.text import counted
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow_protocol.answers import ReviewAnswer
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Reproduction

_END_ALL_PARTS = ("cannot_review", "declined", "superseded")  # no answer would be kept after these


def step_key(reviewer: int, part: int) -> str:
    """The name under which a share's answer is stored."""
    return f"reviewer/{reviewer}/part/{part}" if reviewer else f"part/{part}"


class PartAnswer(Model):
    answer: ReviewAnswer
    thread_id: str
    cut_short: str | None = None
    reproductions: dict[int, Reproduction] = Field(default_factory=dict)  # by the finding's place in `answer`


def shares_of(record: Workflow, parts: Sequence[DiffPart]) -> list[Assignment]:
    reviewers = range(len(record.review_job.reviewers) or 1)
    return [Assignment(parts, index, reviewer) for index in range(len(parts)) for reviewer in reviewers]


def prompt_for(record: Workflow, evidence: Evidence, share: Assignment, copy: Copy) -> Callable[[bool], str]:
    """This reads the copy, so it needs a worker thread. The function that it returns only joins text."""
    room = int(record.review_job.part_bytes * FIRST_LOOK_GROWTH)
    look = first_look(copy, share.parts[share.part], evidence.unseen, room)
    return partial(briefs.review, record, evidence, share, copy, look)


@dataclass
class Reviewers:
    steps: Steps
    record: Workflow
    evidence: Evidence
    parts: Sequence[DiffPart]
    copy: Copy

    async def review(self, at_once: int) -> list[list[PartAnswer]]:
        """Returns the answers by Reviewer, and then by part of the diff.

        After a failure no more turns start. Those under way finish, since their answers are kept for
        `resume`.
        """
        answers, failures = dict[tuple[int, int], PartAnswer](), list[WorkflowError]()
        shares, slots = shares_of(self.record, self.parts), trio.Semaphore(at_once)
        async with trio.open_nursery() as nursery:

            async def review(share: Assignment) -> None:
                key = step_key(share.reviewer, share.part)
                try:
                    answer = await self.steps.step(key, PartAnswer, partial(self._ask, share))
                    answers[share.reviewer, share.part] = answer
                except WorkflowError as error:
                    failures.append(error)
                    if not self.steps.under_way.is_set() or error.kind in _END_ALL_PARTS:
                        nursery.cancel_scope.cancel()
                finally:
                    slots.release()

            for share in shares:
                # Nothing else is paid for until the workflow's own thread is known to work.
                if not share.is_durable:
                    await self.steps.under_way.wait()
                await slots.acquire()
                if failures:
                    break
                nursery.start_soon(review, share)
        if failures:
            # A declined request is reported first. After any other error the agent is told to `resume`, which
            # would send the declined prompt again.
            raise next((error for error in failures if error.kind == "declined"), failures[0])
        parts = range(len(self.parts))
        return [[answers[number, index] for index in parts] for number in range(len(shares) // len(parts))]

    async def _ask(self, share: Assignment) -> PartAnswer:
        record, (parts, index, reviewer), models = self.record, share, self.record.review_job.reviewers
        names = []
        if models:
            names.append(f"Reviewer {reviewer + 1}")
        if len(parts) > 1:
            names.append(f"Part {index + 1} of {len(parts)}")
        label = ", ".join(names)
        activity = f"Reviewing {counted(len(parts[index].paths), 'file')}."
        self.steps.report(f"{label}: {activity}" if label else activity)
        prompt = await self.steps.offload(prompt_for, record, self.evidence, share, self.copy)
        model = models[reviewer] if models else None
        answered = await self.steps.ask(Ask("reviewer", ReviewAnswer, prompt, share.is_durable, label, model))
        answer = ledger.within(answered.answer, ledger.findings_for(record.ledger, parts, index))
        answer = as_asked(answer, record.review_job)
        if answer.verdict == "cannot_review":
            raise WorkflowError("cannot_review", f"The Reviewer could not judge the change: {answer.summary}")
        if ledger.names_nothing(answer, record.ledger):
            raise WorkflowError(
                "cannot_review",
                f"The Reviewer requested changes but named none; review again. {answer.summary}",
            )
        shown = await self.steps.offload(reproductions, answer.findings, answered.commands)
        return PartAnswer(
            answer=answer, thread_id=answered.thread_id, cut_short=answered.cut_short, reproductions=shown
        )
