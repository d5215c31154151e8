"""The one table of phase changes. The diagram in the docs is drawn from it."""

from typing import Literal

from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Phase

Event = Literal[
    "questions",
    "answers",
    "plan_ready",
    "plan_failed",
    "amend",
    "plan_revised",
    "review_begun",
    "no_first_verdict",
    "no_verdict",
    "all_clear",
    "notes_only",
    "part_clear",
    "blockers",
    "deadlock",
    "report",
    "reopen",
    "cancel",
    "abandon",
]

# A verdict usually comes in `reviewing`. It can come in the other phases too: when a stored verdict is
# repeated, a waiver removes the last blocker, or a person gives their own.
_JUDGED: tuple[Phase, ...] = ("reviewing", "executing", "fixing", "waiting_review_decision")

TRANSITIONS: dict[Event, tuple[tuple[Phase, ...], Phase]] = {
    "questions": (("planning",), "waiting_input"),
    "answers": (("waiting_input",), "planning"),
    "plan_ready": (("planning",), "executing"),
    "plan_failed": (("planning",), "failed"),
    "amend": (("planning", "waiting_input", "executing", "fixing"), "planning"),
    "plan_revised": (("planning",), "fixing"),
    "review_begun": (("executing", "fixing"), "reviewing"),
    "no_first_verdict": (("reviewing",), "executing"),
    "no_verdict": (("reviewing",), "fixing"),
    "all_clear": (_JUDGED, "passed"),
    "notes_only": (_JUDGED, "waiting_review_decision"),
    "part_clear": ((*_JUDGED, "part_passed"), "part_passed"),
    "blockers": (_JUDGED, "fixing"),
    "deadlock": (_JUDGED, "blocked"),
    "report": (("reviewing", "executing", "fixing"), "reported"),
    "reopen": (("waiting_review_decision", "part_passed", "passed", "blocked", "reported"), "fixing"),
    "cancel": (("planning", "waiting_input", *_JUDGED, "part_passed"), "cancelled"),
    "abandon": (("blocked", "cancelled"), "cancelled"),
}

_REMEDY: dict[Phase, str] = {
    "planning": "Wait for the plan with codex_workflow_status, or call codex_workflow_resume.",
    "waiting_input": "Answer the Planner's questions with codex_workflow_continue.",
    "executing": "Implement the task, then ask for a review.",
    "reviewing": "Wait for the verdict with codex_workflow_status, or call codex_workflow_resume.",
    "fixing": "Fix or dispute the blocking findings, then ask for a review. Only a person can waive them.",
    "waiting_review_decision": "Call codex_workflow_decide with decision accept or fix.",
    "part_passed": "One part of the plan has passed. Implement the next, then ask for a review.",
    "passed": "It has passed. Ask for another review if the files changed since.",
    "blocked": "Only a person can go on from here. Call codex_workflow_decide to ask the user.",
    "reported": "It was only a report. To have fixes reviewed, call codex_workflow_review_only.",
    "failed": "It has ended. Start a new workflow.",
    "cancelled": "It has ended. Start a new workflow.",
}
_TO_PERSON: dict[Phase, str] = {
    "planning": "Follow it with `codex-workflow watch`, or go on with `codex-workflow resume`.",
    "waiting_input": "Answer the Planner's questions with `codex-workflow resume`.",
    "reviewing": "Follow it with `codex-workflow watch`, or go on with `codex-workflow resume`.",
    "waiting_review_decision": "Run `codex-workflow decide` with accept or fix.",
    "blocked": "Only a person can go on from here, in a terminal of their own: `codex-workflow decide fix` "
    "allows more rounds, and `codex-workflow decide accept` waives what blocks.",
    "reported": "It was only a report. To have fixes reviewed, run `codex-workflow review`.",
}


def after(phase: Phase, event: Event) -> Phase:
    sources, target = TRANSITIONS[event]
    if phase not in sources:
        raise wrong_phase(phase)
    return target


def wrong_phase(phase: Phase, lead: str = "") -> WorkflowError:
    cause = f"{lead}That cannot be done in phase `{phase}`."
    to_person = f"{cause} {_TO_PERSON.get(phase, _REMEDY[phase])}"
    return WorkflowError("wrong_phase", f"{cause} {_REMEDY[phase]}", to_person=to_person)
