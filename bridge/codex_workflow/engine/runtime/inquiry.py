"""Decides what to send next to get one valid answer, from what the thread already holds.

- Every turn's key says what the turn was for, so after a crash the same decisions lead to the same answer.
- An attempt is the prompt and perhaps one repair. If Codex summarises the thread during it, its answer is
  discarded and a second attempt is made. There is no third.
- All turns share one budget. Once it is spent, they ask for an answer at once and share a small one.
"""

from dataclasses import dataclass
from typing import Generic

from codex_workflow.codex.transcript import Transcript
from codex_workflow.codex.values import Budget
from codex_workflow.review import briefs
from codex_workflow.review.answers import answer_in
from codex_workflow.review.steps import A, Ask
from codex_workflow.settings import Settings
from codex_workflow.workflow.text import counted
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow_protocol.errors import WorkflowError

_ANSWER_NOW = (
    "The budget for this task is spent. Use no more tools. Give the complete answer now, from what you have "
    "seen, and say in it what you could not check. If you have seen too little to answer, say that instead{}."
)
_HOW_TO_DECLINE = {"reviewer": ", with the verdict `cannot_review`", "planner": ", with the status `failed`"}
_CUT = ".cut:"  # in a key, before the name of the budget that ran out
_LAST_COMMANDS, _LAST_SECONDS = 2, 600
_KEPT_BYTES = 64_000  # a summary keeps the latest 80 kB of prompts word for word


@dataclass(frozen=True)
class Prompt:
    key: str
    text: str
    why: str = ""  # for a person who is watching


class Inquiry(Generic[A]):
    def __init__(self, ask: Ask[A], key: str, settings: Settings, copy: Copy) -> None:
        self.budget = Budget(settings.turn_commands, settings.turn_seconds)
        self.cut_short: str | None = None
        self._ask, self._key, self._settings, self._copy = ask, key, settings, copy
        self._answers: dict[str, str] = {}  # by key, for the turns that this process ran, even if empty
        # Whether the prompt needed no earlier ones; after a crash, assume that it did.
        self._sent_whole = False

    def answered(self, prompt: Prompt, text: str) -> None:
        self._answers[prompt.key] = text

    def ran_out(self) -> None:
        if self.cut_short:
            raise WorkflowError(
                "over_budget",
                f"The model used its {self.cut_short}, and went on working when it was told to answer. "
                "Resume to ask it again, or start over with a higher `turn_commands` or `turn_seconds`.",
            )
        commands, seconds = self._settings.turn_commands, self._settings.turn_seconds
        time = counted(int(seconds // 60), "minute") if seconds % 60 == 0 else f"{seconds:g} s"
        self._cut(counted(commands, "command") if self.budget.commands < 0 else time)

    def _cut(self, name: str) -> None:
        self.cut_short, self.budget = name, Budget(_LAST_COMMANDS, _LAST_SECONDS)

    def next(self, transcript: Transcript, remembers: bool) -> A | Prompt:
        """`remembers` says that the thread holds the prompts of earlier questions word for word."""
        ours = transcript.keys_from(self._key)
        if not self.cut_short and (cut := next((key for key in ours if _CUT in key), None)):
            self._cut(cut.partition(_CUT)[2])
        if not transcript.keys_from(again := f"{self._key}.again"):
            if not ours:
                self._sent_whole = not remembers
            if step := self._attempt(transcript, self._key, remembers, self._sent_whole):
                return step
        why = "Codex summarised the thread, so the whole request is sent again."
        if step := self._attempt(transcript, again, False, True, why):
            return step
        raise WorkflowError(
            "context_exceeded",
            "The thread twice outgrew the model's context, so the model no longer had the request when it "
            "answered. Ask for less at once, or choose a model with a larger context.",
        )

    def _attempt(
        self, transcript: Transcript, first: str, remembers: bool, whole: bool, why: str = ""
    ) -> A | Prompt | None:
        """The attempt's answer or next prompt. None if its prompt has been summarised, or is about to be."""
        opening = next(iter(transcript.keys_from(first)), None)
        at_risk = opening is not None and not self._survives_summary()
        repair, request, flaw = f"{first}.repair", "", ""
        # An answer that was refused stays so, though the thread's history may show a remark in its place.
        for key in (repair,) if transcript.keys_from(repair) else (first, repair):
            if (text := self._answer_to(transcript, key)) is None:
                if opening is None:
                    return self._prompt(key, (self._ask.prompt(remembers), request), why)
                if at_risk and not transcript.holds(opening, with_earlier=not whole):
                    return None
                if request:
                    return self._prompt(key, (request,), why)
                return self._prompt(key, () if self.cut_short else (briefs.CONTINUE,))
            if opening and at_risk and not transcript.answered_from(opening, with_earlier=not whole):
                return None
            answer = answer_in(self._copy.as_project_paths(text), self._ask.answer)
            if not isinstance(result := self._checked(answer), str):
                return result
            request, flaw = briefs.repair(result), result
            why = "The answer was not in the agreed form; asking once more."
        raise WorkflowError(
            "invalid_answer",
            f"The model twice gave an answer that cannot be used ({flaw}). Resume to ask again, "
            "or choose a model that supports structured output.",
        )

    def _checked(self, answer: A | str) -> A | str:
        return answer if isinstance(answer, str) else self._ask.flaw_in(answer) or answer

    def _survives_summary(self) -> bool:
        """Whether an answer is still good after Codex has summarised the thread.

        A Planner needs only its task, which a summary keeps if it is short. A verdict also rests on what the
        model read, which is lost.
        """
        return (
            self._ask.stage == "planner"
            and len(self._ask.prompt(False).encode(errors="replace")) <= _KEPT_BYTES
        )

    def _answer_to(self, transcript: Transcript, key: str) -> str | None:
        answers = (self._answers.get(k, transcript.recall(k).answer) for k in (key, self._marked(key)))
        return next((answer for answer in answers if answer is not None), None)

    def _marked(self, key: str) -> str:
        return f"{key}{_CUT}{self.cut_short}" if self.cut_short else key

    def _prompt(self, key: str, sections: tuple[str, ...], why: str = "") -> Prompt:
        if self.cut_short:
            how = "" if self._ask.aside else _HOW_TO_DECLINE.get(self._ask.stage, "")
            sections += (_ANSWER_NOW.format(how),)
            why = why or f"The budget of {self.cut_short} is spent; asking for the answer now."
        return Prompt(self._marked(key), "\n\n".join(filter(None, sections)), why)
