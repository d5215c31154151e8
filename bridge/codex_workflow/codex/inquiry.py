"""Gets one valid answer from a thread, and sends only what the thread has not already received.

- Each turn is sent with a key that says what it is for: `KEY` for the prompt, `KEY.repair` for a request to
  correct the answer, `KEY.again` for the second attempt. Codex stores the keys with the thread, so after a
  crash we can read how far we got, and go on from there.
- An attempt is the prompt and perhaps one repair. If Codex summarises the thread during an attempt, the model
  may have lost what it was asked about. We then discard the answer and make a second attempt, but no third.
- All turns share one budget. Once it is spent, the model is told to answer at once, with a small last budget.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from codex_workflow.codex.threads import Thread
from codex_workflow.codex.values import Budget, Json, Listener
from codex_workflow.workflow.text import counted
from codex_workflow_protocol.answers import Answer
from codex_workflow_protocol.errors import WorkflowError

A = TypeVar("A", bound=Answer)

_ANSWER_NOW = (
    "The budget for this task is spent. Use no more tools. Give the complete answer now, from what you have "
    "seen, and say in it what you could not check. If you have seen too little to answer, say that instead{}."
)
_CUT = ".cut:"  # in a key, before the name of the budget that ran out
_LAST_COMMANDS, _LAST_SECONDS = 2, 600
_KEPT_BYTES = 64_000  # a summary keeps the latest 80 kB of prompts word for word


@dataclass(frozen=True)
class Question(Generic[A]):
    key: str  # the same for every try at this question, in any process
    schema: Json
    # Makes the prompt. Its argument says whether the thread still has its earlier prompts word for word.
    prompt: Callable[[bool], str]
    read: Callable[[str], A | str]  # gives the answer in the model's text, or says what is wrong with it
    repair: Callable[[str], str]  # gives the prompt that asks the model to put that right
    go_on: str  # the prompt after a turn that was cut off
    postscript: str  # ends every prompt
    how_to_decline: str  # completes the words "say that instead"
    needs_reading: bool  # the answer rests on what the model has read, which a summary loses
    budget: Budget


class Asker(Listener, Protocol):
    async def before_turn(self, why: str) -> None:
        """Raise to prevent the turn. `why` is for a person who is watching, and may be empty."""

    def turn_done(self) -> None:
        """A turn has completed, or the answer of one has been read back after a crash."""


class Inquiry(Generic[A]):
    """It outlives a failed turn, and a thread whose Codex has died: call `answer` again to go on."""

    def __init__(self, question: Question[A], asker: Asker) -> None:
        self.cut_short: str | None = None  # which budget ran out, if the model was made to answer
        self._question, self._asker = question, asker
        self._budget = replace(question.budget)
        self._answers: dict[str, str] = {}  # by key, for the turns that this process ran, even if empty
        # Whether the prompt was written to be understood without the earlier ones. After a crash we cannot
        # know, and False is the safe guess.
        self._sent_whole = False

    async def answer(self, thread: Thread, last_key: str | None) -> A:
        """`last_key` is that of the latest question that the thread is known to have received."""
        key, again = self._question.key, f"{self._question.key}.again"
        transcript = await thread.recall(key, self._asker)
        sent_keys = transcript.keys_from(key)
        if not sent_keys:
            self._sent_whole = not (last_key and transcript.holds(last_key))
        elif last_key != key:
            self._asker.received()  # a crash came between Codex taking the prompt and our noting that
        cut_keys = [each for each in sent_keys if _CUT in each]
        if cut_keys and not self.cut_short:  # the budget ran out in an earlier process
            self._cut(cut_keys[0].partition(_CUT)[2])
        answer = None
        if not transcript.keys_from(again):
            answer = await self._attempt(thread, key, self._sent_whole)
        if not answer:
            why = "Codex summarised the thread, so the whole request is sent again."
            answer = await self._attempt(thread, again, True, why)
        if not answer:
            raise WorkflowError(
                "context_exceeded",
                "The thread twice outgrew the model's context, so the model no longer had the request when "
                "it answered. Ask for less at once, or choose a model with a larger context.",
            )
        if not self._answers:  # no turn completed in this process, so the answer was read back
            self._asker.turn_done()
        return answer

    async def _attempt(self, thread: Thread, first: str, whole: bool, why: str = "") -> A | None:
        """Send the prompt under the key `first`, and a repair if one is needed, and return the answer.

        Returns None if Codex has summarised a prompt that the answer depends on, or is about to.
        """
        question, transcript = self._question, thread.transcript
        at_risk = question.needs_reading or len(question.prompt(False).encode(errors="replace")) > _KEPT_BYTES
        repair, request, flaw = f"{first}.repair", "", ""
        # Once the repair has been asked for, only its answer counts.
        for key in (repair,) if transcript.keys_from(repair) else (first, repair):
            while (text := self._answer_to(thread, key)) is None:
                if not transcript.keys_from(first):  # the prompt has not arrived
                    await self._send(thread, key, why, question.prompt(not whole), request)
                elif at_risk and not transcript.holds(first, with_earlier=not whole):
                    return None
                elif not transcript.keys_from(key):  # the request for a repair has not arrived
                    await self._send(thread, key, why, request)
                else:  # it arrived, but its turn was cut off
                    await self._send(thread, key, "", "" if self.cut_short else question.go_on)
            if at_risk and transcript.summarised_before_answer(first, with_earlier=not whole):
                return None
            if not isinstance(result := question.read(text), str):
                return result
            request, flaw = question.repair(result), result
            why = "The model's answer was not in the required format; asking once more."
        raise WorkflowError(
            "invalid_answer",
            f"The model twice gave an answer that cannot be used ({flaw}). Resume to ask again, "
            "or choose a model that supports structured output.",
        )

    async def _send(self, thread: Thread, key: str, why: str, *sections: str) -> None:
        question, key = self._question, self._marked(key)
        if self.cut_short:
            sections += (_ANSWER_NOW.format(question.how_to_decline),)
            why = why or f"The budget of {self.cut_short} is spent; asking for the answer now."
        text = "\n\n".join(filter(None, (*sections, question.postscript)))
        await self._asker.before_turn(why)
        try:
            self._answers[key] = await thread.turn(text, question.schema, key, self._asker, self._budget)
            self._asker.turn_done()
        except WorkflowError as error:
            if error.kind != "over_budget":
                raise
            self._ran_out()
        await thread.recall(question.key, self._asker)

    def _ran_out(self) -> None:
        if self.cut_short:
            raise WorkflowError(
                "over_budget",
                f"The model used its {self.cut_short}, and went on working when it was told to answer. "
                "Resume to ask it again, or start over with a higher `turn_commands` or `turn_seconds`.",
            )
        allowed = self._question.budget
        if self._budget.commands < 0:
            self._cut(counted(int(allowed.commands), "command"))
        elif allowed.seconds % 60 == 0:
            self._cut(counted(int(allowed.seconds // 60), "minute"))
        else:
            self._cut(f"{allowed.seconds:g} s")

    def _cut(self, name: str) -> None:
        self.cut_short, self._budget = name, Budget(_LAST_COMMANDS, _LAST_SECONDS)

    def _answer_to(self, thread: Thread, key: str) -> str | None:
        answers = (self._answers.get(k, thread.transcript.answer_to(k)) for k in (key, self._marked(key)))
        return next((answer for answer in answers if answer is not None), None)

    def _marked(self, key: str) -> str:
        return f"{key}{_CUT}{self.cut_short}" if self.cut_short else key
