"""Gets one valid answer from a Codex thread. It retries transient errors, and restarts Codex once."""

from dataclasses import astuple
from typing import Generic

import trio

from codex_workflow.codex.failures import EditedToolsRejected
from codex_workflow.codex.inquiry import Inquiry, Question
from codex_workflow.codex.values import Budget, ModelChoice, Preference, ThreadSpec, Tokens
from codex_workflow.engine.runtime.retries import Retries
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import Workplace
from codex_workflow.engine.services import Services
from codex_workflow.review import briefs
from codex_workflow.review.answers import answer_in
from codex_workflow.review.instructions import instructions
from codex_workflow.review.steps import A, Answered, Ask
from codex_workflow.settings import Settings
from codex_workflow.workflow.record import RoleThread, Workflow
from codex_workflow_protocol.answers import Answer, PlanAnswer, ReviewAnswer
from codex_workflow_protocol.errors import Fence, WorkflowError
from codex_workflow_protocol.schema import answer_schema
from codex_workflow_protocol.views import Role

# A question uses the schema of its thread's role, because a change of schema would lose the provider's cache
# of the thread.
_ANSWER_OF_ROLE: dict[str, type[Answer]] = {"reviewer": ReviewAnswer, "planner": PlanAnswer}
_HOW_TO_DECLINE = {"reviewer": ", with the verdict `cannot_review`", "planner": ", with the status `failed`"}


async def choose_model(
    services: Services, record: Workflow, role: Role, light: bool = False, model: str | None = None
) -> ModelChoice:
    """Raises if there is no login, or no such model or effort."""
    own, settings = record.thread_of(role), services.settings.under(record.rules.in_force)
    model = model or own.model or getattr(settings, f"{role}_model")
    effort = None if light else own.effort or getattr(settings, f"{role}_effort")
    return await services.codex.choose_model(
        model, effort, "low" if light else "high", preference_of(settings, role)
    )


def preference_of(settings: Settings, role: Role) -> Preference:
    profile, provider = getattr(settings, f"{role}_profile"), getattr(settings, f"{role}_provider")
    return Preference(profile, provider, reviews=role == "reviewer")


async def consult(
    run: Run, workplace: Workplace, children: trio.Nursery, ask: Ask[A], instruction: str | None
) -> Answered[A]:
    """Return as soon as there is an answer. A task in `children` then releases the thread."""
    answered: Answered[A] = await children.start(
        _consult, run, _Conversation(run, workplace, ask, instruction)
    )
    return answered


async def _consult(
    run: Run, conversation: "_Conversation[A]", task_status: trio.TaskStatus[Answered[A]]
) -> None:
    try:
        await conversation.converse(task_status)
    except WorkflowError as error:
        if isinstance(error, EditedToolsRejected):
            run.services.codex.use_own_tools()
            conversation.leave_thread()  # its history names the rejected tools
            why = "The service rejected our tools; starting Codex again with its own."
        elif error.kind == "codex_exited":
            why = "Codex exited; starting it again."
        else:
            raise
        await trio.lowlevel.checkpoint_if_cancelled()
        run.report(why)
        await conversation.converse(task_status)


class _Conversation(Generic[A]):
    """Drives one thread until it has a valid answer. It is also the `Asker` of its `Inquiry`."""

    def __init__(self, run: Run, workplace: Workplace, ask: Ask[A], instruction: str | None) -> None:
        assert run.record.job
        self._run, self._workplace, self._ask = run, workplace, ask
        self._key = run.record.job.turn_key
        question = Question(
            key=self._key,
            schema=answer_schema(_ANSWER_OF_ROLE[ask.stage] if ask.aside else ask.answer),
            prompt=ask.prompt,
            read=self._read,
            repair=briefs.repair,
            go_on=briefs.CONTINUE,
            postscript=briefs.with_instruction("", instruction),
            how_to_decline="" if ask.aside else _HOW_TO_DECLINE.get(ask.stage, ""),
            needs_reading=ask.stage != "planner",
            budget=Budget(run.settings.turn_commands, run.settings.turn_seconds),
        )
        self._inquiry = Inquiry(question, self)
        self._retries = Retries(run, ask.stage)
        self._thread_id = self._model = ""
        self._last_key: str | None = None
        self._total: Tokens | None = None
        self._has_left_thread = False

    def leave_thread(self) -> None:
        """Make the next `converse` start a new thread."""
        self._has_left_thread = True

    async def converse(self, task_status: trio.TaskStatus[Answered[A]]) -> None:
        run, ask, workplace = self._run, self._ask, self._workplace
        # That stage judges findings by the task alone, so it needs no tools and little effort.
        light = ask.stage == "alignment"
        own = run.record.thread_of(run.role) if ask.durable else RoleThread()
        # A change of model starts a new thread, because Codex would spend tokens to summarise the old one.
        if self._has_left_thread or own.stand_in != ask.model:
            own = RoleThread()
        shell = not light and workplace.access == "run"
        spec = ThreadSpec(
            sandbox=workplace.sandbox_apart() if shell and not ask.durable else workplace.proof.sandbox,
            choice=await choose_model(run.services, run.record, run.role, light, ask.model),
            instructions=instructions(ask.stage, workplace.access, workplace.copy.dependencies),
            durable=ask.durable,
            shell=shell,
            tools=None if light else workplace.tools,
            under_policy=run.record.rules.under_policy,
        )
        self._last_key = own.last_key
        try:
            await self._converse_on(spec, own.thread_id, task_status)
        except WorkflowError as error:
            if error.kind != "thread_unavailable" or self._last_key:
                raise
            # The lost thread never had a prompt, so a new one is just as good.
            await self._converse_on(spec, None, task_status)

    async def _converse_on(
        self, spec: ThreadSpec, resume: str | None, task_status: trio.TaskStatus[Answered[A]]
    ) -> None:
        run = self._run
        await self._checkpoint()
        async with run.services.codex.thread(spec, resume) as thread:
            await self._checkpoint()
            self._thread_id, self._model, self._total = thread.id, spec.choice.model, None
            if not set(thread.notices) <= set(run.record.notices):
                run.write(lambda record: record.with_notices(*thread.notices))
            if self._ask.durable:
                save = run.write if run.begun.is_set() else run.begin
                opened = {
                    "thread_id": thread.id,
                    "chosen": (spec.choice.model, spec.choice.effort),
                    "has_tools": run.record.thread_of(run.role).has_tools if resume else not spec.shell,
                    "stand_in": self._ask.model,
                    "last_key": self._last_key,
                }
                save(lambda record: record.with_thread(run.role, **opened).but(access=self._workplace.access))
            while True:
                try:
                    await thread.confirm_login()
                    answer = await self._inquiry.answer(thread, self._last_key)
                    break
                except WorkflowError as error:
                    await self._retries.wait_after(error, spec)
            commands = thread.transcript.commands_from(self._key)
            task_status.started(Answered(answer, thread.id, self._inquiry.cut_short, commands))

    async def _checkpoint(self) -> None:
        """Raise if the run has been stopped or replaced, so that nothing more is started for it."""
        await self._run.backlog.catch_up()
        await trio.lowlevel.checkpoint_if_cancelled()
        self._run.services.store.leases.guard(self._run.lease)

    def _read(self, text: str) -> A | str:
        answer = answer_in(self._workplace.copy.as_project_paths(text), self._ask.answer)
        return answer if isinstance(answer, str) else self._ask.flaw_in(answer) or answer

    def _save_total(self, turn_done: bool) -> None:
        if total := self._total:
            usage, record = self._run.services.store.usage, self._run.record
            self._run.account(lambda: usage.set_total(record.id, self._thread_id, astuple(total), turn_done))

    async def before_turn(self, why: str) -> None:
        if why:
            self._run.report(why)
        await self._checkpoint()
        self._total = None

    def turn_done(self) -> None:
        self._save_total(turn_done=True)

    def received(self) -> None:
        run, ask = self._run, self._ask
        usage = run.services.store.usage
        run.account(
            lambda: usage.add_turn(run.record.id, self._thread_id, ask.stage, ask.durable, self._model)
        )
        if ask.durable and not ask.aside and self._last_key != self._key:
            run.write(lambda record: record.with_thread(run.role, last_key=self._key))
        self._last_key = self._key

    def activity(self, text: str) -> None:
        self._run.report(f"{self._ask.label}: {text}" if self._ask.label else text)

    def usage(self, total: Tokens) -> None:
        self._total = total
        self._save_total(turn_done=False)

    def fence(self, state: Fence) -> None:
        self._run.fence(state)
