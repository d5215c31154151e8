"""From a task to a plan."""

from collections.abc import Iterable, Mapping

from codex_workflow.workflow.amendments import with_revised_criteria
from codex_workflow.workflow.phases import Event
from codex_workflow.workflow.record import Clarification, Ledger, PlanJob, Workflow
from codex_workflow_protocol.answers import PlanAnswer
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Criterion, Failure, Question

_UNANSWERED = "(not answered: choose sensibly, and list the choice as an assumption)"


def flaw_in(answer: PlanAnswer) -> str | None:
    """Why the answer is unusable although it fits the schema, or None."""
    if answer.status == "ready" and not answer.plan_markdown.strip():
        return "status is ready but planMarkdown is empty"
    ids = {question.id for question in answer.questions if question.id}
    if answer.status == "needs_input" and not 0 < len(ids) == len(answer.questions):
        return "status is needs_input, which takes at least one question, each with an id of its own"
    return None


def apply_plan(record: Workflow, answer: PlanAnswer, cut_short: str | None = None) -> Workflow:
    notice = f"The Planner had to answer early: it reached its budget of {cut_short}."
    record = record.but(job=None).with_task(concerns=answer.concerns or record.task.concerns)
    record = record.with_notices(notice) if cut_short else record
    planned: Event = "plan_revised" if record.rounds else "plan_ready"
    match answer.status:
        case "needs_input":
            questions = (Question(id=q.id, question=q.question, options=q.options) for q in answer.questions)
            return record.with_task(questions=tuple(questions)).on("questions")
        case "failed" if record.task.plan_markdown:
            notice = f"The Planner could not revise the plan, so only the task is amended: {answer.message}"
            return record.with_notices(notice).on(planned)
        case "failed":
            message = f"The Planner could not plan this task: {answer.message}"
            return record.on("plan_failed", error=Failure(kind="plan_failed", message=message))
        case "ready":
            record = record.on(planned).with_task(
                plan_markdown=answer.plan_markdown, assumptions=answer.assumptions
            )
            if record.task.amendments:
                return with_revised_criteria(record, answer.criteria)
            numbered = enumerate(answer.criteria, 1)
            criteria = (Criterion(id=f"C{n}", text=each.text, part=each.part) for n, each in numbered)
            return record.but(ledger=Ledger(criteria=tuple(criteria)))


def ledger_of(criteria: Iterable[str]) -> Ledger:
    return Ledger(criteria=tuple(Criterion(id=f"C{n}", text=text) for n, text in enumerate(criteria, 1)))


def answer_questions(record: Workflow, answers: Mapping[str, str | list[str]], job: PlanJob) -> Workflow:
    planning = record.on("answers", job=job, error=None)
    asked = [question.id for question in record.task.questions]
    if not answers or not answers.keys() <= set(asked):
        raise WorkflowError("invalid_params", f"`answers` takes these question ids: {', '.join(asked)}.")
    number = record.task.clarifications[-1].round + 1 if record.task.clarifications else 1
    given = {key: value if isinstance(value, str) else "; ".join(value) for key, value in answers.items()}
    new = (
        Clarification(question=q.question, answer=given.get(q.id) or _UNANSWERED, round=number)
        for q in record.task.questions
    )
    return planning.with_task(questions=(), clarifications=(*record.task.clarifications, *new))
