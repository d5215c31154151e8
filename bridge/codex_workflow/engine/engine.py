"""The engine, which owns every task of this process. Callers enter through `Engine.call`."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from random import Random
from typing import Any

import trio

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.link import Launcher, codex_folders, process_launcher
from codex_workflow.codex.login import key_in_environment
from codex_workflow.codex.values import Limits
from codex_workflow.engine.caller import Caller
from codex_workflow.engine.masking import masked_params
from codex_workflow.engine.operations import (
    amend,
    ask,
    decide,
    dispatch,
    examine,
    here,
    plan,
    preview,
    prune,
    query,
    reminding,
    review,
    spending,
    trust,
    trying,
)
from codex_workflow.engine.runtime.locked import again_if_locked, when_unlocked
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.runtime.wakeups import Pause, Wakeups
from codex_workflow.engine.services import Offload, Services
from codex_workflow.engine.sessions import feed
from codex_workflow.engine.sessions.follower import Activity as Activity
from codex_workflow.engine.sessions.follower import Follower
from codex_workflow.review.claims import has_prose
from codex_workflow.settings import Settings, load_settings
from codex_workflow.store.lookout import Lookout
from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workspace.copy.pool import Copies
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError, sole_cause
from codex_workflow_protocol.operations import OPERATIONS
from codex_workflow_protocol.params import Params
from codex_workflow_protocol.views import View

# Threads for git and hashing. More would only fight the event loop for the GIL. They have a limiter of their
# own, because trio's default one serves stdio.
_WORKERS = 4

_HANDLERS: dict[str, Callable[[Supervisor, Caller, Any], Awaitable[Model]]] = {
    "workflow/start": plan.start,
    "workflow/continue": plan.continue_,
    "workflow/resume": plan.resume,
    "workflow/amend": amend.amend,
    "workflow/ask": ask.ask,
    "workflow/review": review.review,
    "workflow/reviewOnly": review.review_only,
    "workflow/reviewHere": here.review_here,
    "workflow/preview": preview.preview,
    "workflow/planHere": here.plan_here,
    "workflow/latest": query.latest,
    "workflow/excerpts": query.excerpts,
    "bridge/examine": examine.examine,
    "checks/trust": trust.trust,
    "checks/try": trying.try_checks,
    "usage/report": spending.report,
    "workflow/submit": review.submit,
    "workflow/decide": decide.decide,
    "workflow/cancel": decide.cancel,
    "workflow/waive": decide.waive,
    "workflow/respond": decide.respond,
    "workflow/reassign": decide.reassign,
    "workflow/status": query.status,
    "workflow/list": query.list_workflows,
    "workflow/history": query.history,
    "workflow/queue": query.queue,
    "workflow/dispatch": dispatch.dispatch,
    "workflow/outcome": dispatch.outcome,
    "workflow/prune": prune.prune,
    "session/list": dispatch.list_sessions,
    "session/ack": feed.ack,
    "session/turnStarting": reminding.turn_starting,
    "session/turnStopping": reminding.turn_stopping,
    "session/recap": reminding.recap,
    "session/policy": query.policy,
}


class Engine:
    def __init__(self, supervisor: Supervisor) -> None:
        self._services = supervisor.services
        self._supervisor = supervisor
        self._attachments = feed.Attachments(supervisor)
        self._handlers: dict[str, Callable[[Caller, Any], Awaitable[Model]]] = {
            **{method: partial(handler, supervisor) for method, handler in _HANDLERS.items()},
            "session/attach": self._attachments.attach,
            "session/detach": self._attachments.detach,
        }

    async def call(self, method: str, params: Params, caller: Caller) -> Any:
        """Return the operation's result, or raise `WorkflowError`.

        Cancelling the call also stops its run, unless another caller waits for that run or it was left to go
        on in the background.
        """
        assert isinstance(params, OPERATIONS[method].params)
        try:
            if has_prose(params):
                params = await masked_params(self._services, params)
            result = await again_if_locked(partial(self._handlers[method], caller, params))
        except WorkflowError as error:
            if caller.at_console:
                raise WorkflowError(error.kind, error.to_person, error.retry_at) from None
            raise error from None
        # A caller that polls gets no messages, so a view that carries the same news takes their place.
        carries_news = OPERATIONS[method].audience == "agent" and method != "workflow/ask"
        if caller.polls and isinstance(result, View) and carries_news:
            with suppress(WorkflowError):  # the call has succeeded; at worst the news is delivered twice
                await when_unlocked(partial(self._count_as_delivered, result))
        return result

    def follower(self) -> Follower:
        return Follower(self._services)

    def next_change(self) -> Callable[[], Awaitable[None]]:
        """A function that waits until any process may have changed a workflow. Get it before reading."""
        wakeups = self._services.wakeups
        return partial(wakeups.wait, wakeups.mark(), recheck=True)

    def stop(self) -> None:
        """Shut down: stop every run so that it can be resumed later, and make every waiting call return."""
        self._supervisor.stop()
        self._attachments.close()

    def _count_as_delivered(self, view: View) -> None:
        store = self._services.store
        if view.session_id in self._attachments or store.records.revision(view.id) != view.revision:
            return
        for item in store.outbox.pending(view.session_id):
            if item.message.workflow_id == view.id:
                feed.acknowledge(store, view.session_id, item.message.message_id)


def limits_of(settings: Settings) -> Limits:
    return Limits(
        rpc_seconds=settings.rpc_seconds,
        idle_turn_seconds=settings.idle_turn_seconds,
        interrupt_seconds=settings.interrupt_seconds,
        idle_exit_seconds=settings.idle_exit_seconds,
    )


async def _unless_cancelled(offload: Offload, function: Callable[..., Any], /, *args: Any) -> Any:
    """Offload `function`, and raise if the caller was cancelled meanwhile.

    Otherwise the thread's result would reach a cancelled caller, which might act on it.
    """
    result = await offload(function, *args)
    await trio.lowlevel.checkpoint_if_cancelled()
    return result


@asynccontextmanager
async def open_engine(
    settings: Settings | None = None,
    *,
    store: Store | None = None,
    launcher: Launcher | None = None,
    workspaces: Workspaces | None = None,
    copies: Copies | None = None,
    offload: Offload | None = None,
    pause: Pause | None = None,
    random: Random | None = None,
) -> AsyncIterator[Engine]:
    """Make an engine, and stop it when the block ends.

    The store and Codex are opened only when a call needs them. The keywords let tests replace what is outside
    the process.
    """
    settings = settings or load_settings()
    store = store or Store(state_dir())
    store.db.waits_for_lock = False
    folder = store.db.path.parent
    catalogs, key = (None, None) if launcher else (folder / "catalog", key_in_environment())
    launcher = launcher or process_launcher(settings.codex_command or None)
    own_folders = codex_folders(settings.codex_command)
    role_profiles = tuple(filter(None, (settings.planner_profile, settings.reviewer_profile)))
    workspaces = workspaces or Workspaces(folder, trio.from_thread.check_cancelled)
    copies = copies or Copies(folder, workspaces)
    wakeups = Wakeups(store.db)
    pause = pause or partial(trio.to_thread.run_sync, Lookout(folder).wait, abandon_on_cancel=True)
    in_thread = partial(trio.to_thread.run_sync, limiter=trio.CapacityLimiter(_WORKERS))
    offload = partial(_unless_cancelled, offload or in_thread)
    try:
        with closing(store):
            async with (
                open_codex(launcher, limits_of(settings), own_folders, catalogs, key, role_profiles) as codex,
                trio.open_nursery() as polling,
            ):
                polling.start_soon(wakeups.poll, pause)
                services = Services(
                    settings, store, wakeups, codex, workspaces, copies, offload, random or Random()
                )
                async with trio.open_nursery() as nursery:
                    engine = Engine(Supervisor(services, nursery))
                    try:
                        yield engine
                    finally:
                        engine.stop()
                polling.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise sole_cause(group) from None
