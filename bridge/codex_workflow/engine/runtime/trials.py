"""Runs a check's command on some content: in the sandbox, or outside it if a person has allowed that."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import trio

from codex_workflow.codex.values import Ending
from codex_workflow.engine.runtime.workplace import borrow_copy, sandbox_of
from codex_workflow.engine.services import Services, digest
from codex_workflow.review.checks import Output, Screen, latest_line, shown
from codex_workflow.settings import Settings
from codex_workflow.system import shell
from codex_workflow.workflow.checks import NOT_FOUND
from codex_workflow.workflow.record import CheckRun
from codex_workflow.workflow.text import listed
from codex_workflow.workspace.copy.check_folder import Order
from codex_workflow.workspace.copy.dependencies import own_programs
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.masking.masker import Masker, masked_text
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import CheckPlace, ForeignCode

_SIDE_BY_SIDE = max(4, os.cpu_count() or 1)
_CANNOT_LISTEN = "[In this sandbox a command cannot start a server on loopback.]"
_WHY_NOT_TRUSTED: dict[ForeignCode, str] = {
    "commits": "[These commits are not your files or your index, so trust does not apply to them.]",
    "pull_request": "[This is a pull request, so its code runs only in the sandbox.]",
}
_EDITED = (
    "[{} changed while it ran, so its result does not count. A check must leave the files as they are: "
    "apply its fixes yourself, and have git ignore what it generates.]"
)


class CheckedChange(NamedTuple):
    root: str
    repository: str
    baseline: str
    content: str
    closed: Sequence[str]  # files that a sandboxed check may not read: `Rules.user_secrets`
    is_commit: bool = False
    is_pull_request: bool = False  # a stranger's code, which never runs outside the sandbox


@dataclass
class Trial:
    """One run of a command, on one side of a change."""

    name: str
    command: str
    tree: str
    trusted: bool
    output: Output = field(default_factory=Output, init=False)
    places: dict[str, str] = field(default_factory=dict, init=False)


class _Ended(NamedTuple):
    ending: Ending
    where: CheckPlace
    seconds: float
    edited: list[str]


@asynccontextmanager
async def open_trials(
    services: Services, settings: Settings, change: CheckedChange
) -> AsyncIterator["Trials"]:
    foreign: ForeignCode | None = None
    if change.is_pull_request:
        foreign = "pull_request"
    elif change.is_commit and not await services.offload(_is_in_the_folder, services, change):
        foreign = "commits"
    async with AsyncExitStack() as stack:
        yield Trials(services, settings, change, foreign, stack)


def _is_in_the_folder(services: Services, change: CheckedChange) -> bool:
    """Whether the commits have the same content as the user's index or files, so that trust applies."""
    workspaces = services.workspaces
    with suppress(WorkflowError):  # the index has conflicts
        if workspaces.staged(change.root) == change.content:
            return True
    return not workspaces.moved_since(change.root, change.content, Scope())


class Trials:
    """Sandboxed trials run side by side. Trusted ones share the user's services, so they take turns."""

    def __init__(
        self,
        services: Services,
        settings: Settings,
        change: CheckedChange,
        foreign: ForeignCode | None,
        stack: AsyncExitStack,
    ) -> None:
        self._services, self._settings, self._change = services, settings, change
        self._foreign, self._stack = foreign, stack
        self._sandboxes, self._shell = trio.CapacityLimiter(_SIDE_BY_SIDE), trio.CapacityLimiter(1)
        self._borrowing = trio.StrictFIFOLock()
        self._source: Copy | None = None
        self._masker = cache(self._make_masker)

    def of(self, name: str, command: str) -> Trial:
        trusted = not self._foreign and self._services.store.trusted.has(self._change.repository, command)
        return Trial(name, command, self._change.content, trusted)

    def key(self, trial: Trial) -> str:
        """The key under which a result is stored. Trials with the same key should give the same result."""
        rules, what = self._settings, (self._change.root, trial.tree, trial.command, trial.trusted)
        return digest(*what, rules.secrets, rules.readable, rules.check_seconds)

    async def latest_line(self, trial: Trial) -> str:
        return await self._services.offload(lambda: latest_line(trial.output.kept, self._screen(trial)))

    async def run(self, trial: Trial) -> CheckRun:
        trial.output.clear()
        async with self._shell if trial.trusted else self._sandboxes:
            if trial.trusted and not await self._moved():
                ended = await self._in_the_users_folder(trial)
            else:
                ended = await self._in_a_copy(trial)
        return await self._services.offload(self._result, trial, ended)

    async def _in_the_users_folder(self, trial: Trial) -> _Ended:
        root, began = self._change.root, trio.current_time()
        trial.places = {root: "."}
        ignored = await self._services.offload(lambda: self._services.workspaces.scan(root).ignored())
        programs = await self._services.offload(own_programs, root, [*map(os.fsdecode, ignored)])
        ending = await self._unconfined(trial, root, shell.users_variables(programs, {}))
        return _Ended(ending, "folder", trio.current_time() - began, await self._moved())

    async def _in_a_copy(self, trial: Trial) -> _Ended:
        services, settings = self._services, self._settings
        order = Order(
            await self._borrowed(),
            self._change.content,
            trial.tree,
            settings.secrets,
            settings.readable,
            check=None if self._foreign else trial.name,
            closed=() if trial.trusted else self._change.closed,
            trusted=trial.trusted,
        )
        loan = services.copies.check_loan()
        try:
            copy = await services.offload(loan.fill, order)
            trial.places = {copy.folder: ".", copy.scratch: "<scratch>", copy.root: "."}
            began = trio.current_time()
            ending, where = await self._execute(trial, copy)
            return _Ended(ending, where, trio.current_time() - began, await services.offload(loan.edited))
        finally:
            with trio.CancelScope(shield=True):
                await services.offload(loan.give_back)

    async def _execute(self, trial: Trial, copy: Copy) -> tuple[Ending, CheckPlace]:
        if copy.absent:
            return Ending(flaw=f"{listed(copy.absent, 5)} changed before the check began."), "sandbox"
        variables = copy.dependencies.environment
        if trial.trusted:
            modules = {name: variables[name] for name in ("PYTHONPATH", "NODE_PATH") if name in variables}
            everything = shell.users_variables(copy.dependencies.programs, modules)
            return await self._unconfined(trial, copy.folder, everything), "copy"
        sandbox = replace(sandbox_of(copy), for_check=True, unix_sockets=copy.dependencies.hides_sockets)
        seconds = self._settings.check_seconds
        ending = await self._services.codex.run(sandbox, trial.command, seconds, trial.output.add)
        if (
            ending.unproven
            and self._settings.checks_without_sandbox == "run"
            and not self._change.is_pull_request
        ):
            return await self._unconfined(trial, copy.folder, shell.few_variables(variables)), "copy"
        return ending, "sandbox"

    async def _unconfined(self, trial: Trial, folder: str, variables: dict[str, str]) -> Ending:
        with trio.move_on_after(self._settings.check_seconds):
            return Ending(await shell.run_unconfined(trial.command, folder, variables, trial.output.add))
        return Ending()

    async def _borrowed(self) -> Copy:
        """The copy that the models read, which tells which files are masked.

        It is made only if some trial needs it.
        """
        async with self._borrowing:
            if self._source is None:
                root, _, baseline, content, *_ = self._change
                copy = borrow_copy(self._services, root, baseline, content, self._settings.secrets)
                self._source = await self._stack.enter_async_context(copy)
            return self._source

    async def _moved(self) -> list[str]:
        moved_since, change = self._services.workspaces.moved_since, self._change
        return await self._services.offload(moved_since, change.root, change.content, Scope())

    def _screen(self, trial: Trial) -> Screen:
        return Screen(self._masker(trial.trusted), trial.places)

    def _make_masker(self, with_variables: bool) -> Masker:
        variables = os.environ if with_variables else {}
        root, baseline = self._change.root, self._change.baseline
        return self._services.workspaces.masker(root, self._settings.secrets, variables, baseline)

    def _result(self, trial: Trial, ended: _Ended) -> CheckRun:
        ending = ended.ending
        remarks = [_WHY_NOT_TRUSTED[self._foreign]] if self._foreign else []
        if ending.flaw:
            skipped = ending.unproven and self._settings.checks_without_sandbox == "skip"
            why = "\n".join([masked_text(ending.flaw), *remarks])
            return CheckRun(status="not_run", seconds=0, output=why, skipped=skipped, foreign=self._foreign)
        passed = ending.status == 0 and not ended.edited
        lines = [shown(trial.output.kept, self._screen(trial))]
        if not passed:
            lines += remarks
            if not ending.can_listen:
                lines.append(_CANNOT_LISTEN)
            if ended.edited:
                lines.append(_EDITED.format(listed(ended.edited, 5)))
            if ending.status != 0:
                lines.append(self._how_it_ended(ending.status))
        output = "\n".join(lines)
        return CheckRun(
            status="passed" if passed else "failed",
            seconds=round(ended.seconds, 2),
            output=output.strip(),
            where=ended.where,
            foreign=None if passed else self._foreign,
            exit_status=ending.status,
        )

    def _how_it_ended(self, status: int | None) -> str:
        if status is None:
            return f"[Stopped after {self._settings.check_seconds:g} s: the setting is check_seconds.]"
        if status == NOT_FOUND:
            return f"[Exit status {status}: a program was not found.]"
        return f"[Exit status {status}.]"
