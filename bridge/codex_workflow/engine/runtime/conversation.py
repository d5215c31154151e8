"""Gets one valid answer from a Codex thread: through backoff and one restart of Codex.

Before every turn the thread is asked what it already has, so an answer is never paid for twice and a prompt
is never sent twice. The `Inquiry` decides from that what to send.
"""

from dataclasses import astuple
from typing import Generic

import trio

from codex_workflow.codex.threads import Thread
from codex_workflow.codex.values import ModelChoice, Preference, ThreadSpec, Tokens
from codex_workflow.engine.runtime.inquiry import Inquiry, Prompt
from codex_workflow.engine.runtime.retries import Retries
from codex_workflow.engine.runtime.run import Run
from codex_workflow.engine.runtime.workplace import Workplace
from codex_workflow.engine.services import Services
from codex_workflow.review import briefs
from codex_workflow.review.steps import A, Answered, Ask
from codex_workflow.settings import Settings
from codex_workflow.workflow import jobs
from codex_workflow.workflow.record import RoleThread, Workflow
from codex_workflow_protocol.errors import Fence, WorkflowError
from codex_workflow_protocol.schema import answer_schema
from codex_workflow_protocol.views import Role, SubmissionState


async def choose_model(
    services: Services, record: Workflow, role: Role, light: bool = False, model: str | None = None
) -> ModelChoice:
    """Raises if there is no login, or no such model or effort."""
    own, settings = record.thread_of(role), services.settings.under(record.rules)
    model = model or own.model or getattr(settings, f"{role}_model")
    effort = None if light else own.effort or getattr(settings, f"{role}_effort")
    return await services.codex.check(
        model, effort, "low" if light else "high", preference_of(settings, role)
    )


def preference_of(settings: Settings, role: Role) -> Preference:
    profile, provider = getattr(settings, f"{role}_profile"), getattr(settings, f"{role}_provider")
    return Preference(profile, provider, reviews=role == "reviewer")


async def consult(
    run: Run, workplace: Workplace, children: trio.Nursery, ask: Ask[A], instruction: str | None
) -> Answered[A]:
    """Returns as soon as there is an answer. `children` sees to the thread's release meanwhile."""
    answered: Answered[A] = await children.start(
        _consult, run, _Conversation(run, workplace, ask, instruction)
    )
    return answered


async def _consult(
    run: Run, conversation: "_Conversation[A]", task_status: trio.TaskStatus[Answered[A]]
) -> None:
    try:
        await conversation.hold(task_status)
    except WorkflowError as error:
        if error.kind != "codex_exited":
            raise
        await trio.lowlevel.checkpoint_if_cancelled()
        run.report("Codex exited; starting it again.")
        await conversation.hold(task_status)


class _Conversation(Generic[A]):
    """Drives one thread until it has a valid answer. It is also the `Listener` of that thread's turns."""

    def __init__(self, run: Run, workplace: Workplace, ask: Ask[A], instruction: str | None) -> None:
        self._run = run
        self._workplace = workplace
        self._instruction = instruction
        self._ask = ask
        self._inquiry = Inquiry(ask, self._key, run.settings, workplace.copy)
        self._retries = Retries(run, ask.stage)
        self._thread_id = ""
        self._last_key: str | None = None
        self._total: Tokens | None = None
        self._answered_here = False  # False if the answer was read back from the thread after a crash

    async def hold(self, task_status: trio.TaskStatus[Answered[A]]) -> None:
        run, ask, workplace = self._run, self._ask, self._workplace
        light = ask.stage == "alignment"  # it judges findings by the task alone, and looks at nothing
        own = run.record.thread_of(run.role) if ask.durable else RoleThread()
        if own.stand_in != ask.model:  # Codex would pay to summarise a thread whose model changes
            own = RoleThread()
        spec = ThreadSpec(
            sandbox=workplace.proof.sandbox,
            choice=await choose_model(run.services, run.record, run.role, light, ask.model),
            instructions=briefs.instructions(ask.stage, workplace.access),
            durable=ask.durable,
            shell=not light and workplace.access == "run",
            tools=workplace.tools if not light and (workplace.access == "read" or own.has_tools) else None,
        )
        self._last_key = own.last_key
        try:
            await self._hold(spec, own.thread_id, task_status)
        except WorkflowError as error:
            if error.kind != "thread_unavailable" or self._last_key:
                raise
            await self._hold(spec, None, task_status)  # it never took a prompt, so nothing is lost with it

    async def _hold(
        self, spec: ThreadSpec, resume: str | None, task_status: trio.TaskStatus[Answered[A]]
    ) -> None:
        run = self._run
        await self._checkpoint()
        async with run.services.codex.thread(spec, resume) as thread:
            await self._checkpoint()
            self._thread_id, self._total = thread.id, None
            if not set(thread.notices) <= set(run.record.notices):
                run.write(
                    lambda record: record.but(notices=tuple(dict.fromkeys(record.notices + thread.notices)))
                )
            if self._ask.durable:
                save = run.write if run.begun.is_set() else run.begin
                opened = {
                    "thread_id": thread.id,
                    "has_tools": spec.tools is not None,
                    "stand_in": self._ask.model,
                    "last_key": self._last_key,
                }
                save(lambda record: record.with_thread(run.role, **opened).but(access=self._workplace.access))
            answer = await self._valid_answer(thread)
            task_status.started(
                Answered(answer, thread.id, self._inquiry.cut_short, thread.transcript.ran_from(self._key))
            )

    async def _checkpoint(self) -> None:
        """Raise if the run has been stopped or replaced, so that nothing more is started for it."""
        await self._run.backlog.catch_up()
        await trio.lowlevel.checkpoint_if_cancelled()
        self._run.services.store.leases.guard(self._run.lease)

    @property
    def _key(self) -> str:
        assert self._run.record.job
        return self._run.record.job.turn_key

    async def _valid_answer(self, thread: Thread) -> A:
        while True:
            remembers = (await thread.recall(self._last_key or self._key, self)).received
            if self._last_key != self._key and thread.transcript.keys_from(self._key):
                self.received()  # a crash came between Codex taking the prompt and our noting that
            step = self._inquiry.next(thread.transcript, remembers)
            if not isinstance(step, Prompt):
                if not self._answered_here:
                    self._save_total(turn_done=True)
                return step
            await self._send(thread, step)

    async def _send(self, thread: Thread, prompt: Prompt) -> None:
        """Run one turn. If it runs out of budget or meets a transient error, return for another try."""
        run, inquiry = self._run, self._inquiry
        if prompt.why:
            run.report(prompt.why)
        text, schema = (
            briefs.with_instruction(prompt.text, self._instruction),
            answer_schema(self._ask.answer),
        )
        await self._checkpoint()
        self._total = None
        try:
            inquiry.answered(prompt, await thread.turn(text, schema, prompt.key, self, inquiry.budget))
        except WorkflowError as error:
            if error.kind == "over_budget":
                inquiry.ran_out()
            else:
                pause = await self._retries.pause_after(error, thread.spec)
                run.report(f"{error.message} Trying again in {pause:.0f} s.")
                self._mark_submission("retrying")
                await trio.sleep(pause)
                self._mark_submission("sending")
        else:
            self._answered_here = True
            self._save_total(turn_done=True)

    def _mark_submission(self, state: SubmissionState) -> None:
        if self._run.record.job and self._run.record.job.background:
            self._run.write(lambda record: jobs.submission(record, state))

    def _save_total(self, turn_done: bool) -> None:
        if total := self._total:
            usage, record = self._run.services.store.usage, self._run.record
            self._run.account(lambda: usage.set_total(record.id, self._thread_id, astuple(total), turn_done))

    def received(self) -> None:
        run, ask = self._run, self._ask
        usage = run.services.store.usage
        run.account(lambda: usage.add_turn(run.record.id, self._thread_id, ask.stage, ask.durable))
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
