"""`ask`: a question for the Reviewer or the Planner, on its own thread."""

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.runtime.supervisor import Supervisor, deadline_of, until_settled
from codex_workflow.engine.runtime.work import make_answer
from codex_workflow.engine.services import digest
from codex_workflow.engine.sessions import access
from codex_workflow.workflow import jobs
from codex_workflow.workflow.record import QuestionJob, Workflow
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import AskParams
from codex_workflow_protocol.views import Failure, Role, View


async def ask(supervisor: Supervisor, caller: Caller, params: AskParams) -> View:
    services, deadline = supervisor.services, deadline_of(caller, params)
    request = digest("ask", params.question, params.role)

    async def attempt() -> Workflow:
        record = access.find(services, caller, params, params.workflow_id)
        if await supervisor.admit(record, request):
            return record
        if record.job and record.job.request == request:  # its run died, perhaps after the model answered
            return supervisor.launch(record, record, make_answer)
        key, role = services.new_id(), _who_answers(record, params.role)
        job = QuestionJob(id=key, request=request, turn_key=key, asked=role, question=params.question)
        return supervisor.launch(record, record.but(job=job, last_question=request), make_answer)

    view = await supervisor.follow(caller, await until_settled(attempt), deadline)
    if not (record := services.store.records.get(view.id)) or record.last_question != request:
        raise WorkflowError("superseded", "Another question has replaced yours. Ask yours again.")
    if isinstance(record.answer, Failure):
        raise WorkflowError(record.answer.kind, f"The question got no answer. {record.answer.message}")
    # A command waits without a time limit, so no answer is coming.
    if view.answer is None and caller.at_console:
        raise WorkflowError(
            "superseded", f"Workflow {view.id} moved on before there was an answer. Ask again."
        )
    return view if view.answer is None else view.but(answer=record.answer)  # the view may be older


def _who_answers(record: Workflow, wanted: Role | None) -> Role:
    if jobs.without_question(record).job:
        cause = f"Workflow {record.id} has an unfinished run, which a question would disturb."
        to_person = f"{cause} First run `codex-workflow resume {record.id}`."
        raise WorkflowError("wrong_phase", f"{cause} Resume it first.", to_person=to_person)
    role = wanted or ("reviewer" if record.rounds or not record.task.planned else "planner")
    if not (record.rounds if role == "reviewer" else record.task.planned):
        lacking = "verdict" if role == "reviewer" else "plan"
        raise WorkflowError("wrong_phase", f"Workflow {record.id} has no {lacking} to ask about.")
    return role
