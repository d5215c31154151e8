"""The diagnoses of `doctor`.

Each runs the code that a review runs, and a failure's message says how to fix it.
"""

import os
import re
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import Literal, get_args

from codex_workflow.codex.values import ModelChoice, ThreadSpec
from codex_workflow.engine.caller import Caller
from codex_workflow.engine.operations.trying import tried
from codex_workflow.engine.runtime.conversation import preference_of
from codex_workflow.engine.runtime.locked import when_unlocked
from codex_workflow.engine.runtime.supervisor import Supervisor
from codex_workflow.engine.runtime.workplace import Workplace, borrow_copy, workplace_in
from codex_workflow.engine.services import Services
from codex_workflow.engine.sessions import access
from codex_workflow.logs import log_file
from codex_workflow.review.rules import settings_at
from codex_workflow.settings_files import PROJECT_FILE
from codex_workflow.system.sandbox_advice import sandbox_advice
from codex_workflow.workspace.git.process import Git
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.params import ExamineParams
from codex_workflow_protocol.views import Checkup, Diagnosis, Role

State = Literal["ok", "warning", "failed", "skipped"]
_OLDEST_GIT = (2, 31)  # for `rev-parse --path-format` and GIT_CONFIG_COUNT
_ERRORS_OF_A_ROLE = ("invalid_model", "invalid_effort", "invalid_settings")
_LINES_OF_A_FAILURE = 12
_IF_IT_PASSES_OUTSIDE = (
    "If it passes in your shell, it needs something that its sandbox lacks: the network, your variables, "
    "`.env` or a service. `codex-workflow trust` lets it run as in your shell."
)
_UNCOMMITTED = f"No review runs this command until {PROJECT_FILE} is committed."
_WITH_NO_SANDBOX = {
    False: "It blocks every review until you run `codex-workflow trust`.",
    True: "Reviews skip it, as the `checks_without_sandbox` setting says.",
}


async def examine(supervisor: Supervisor, caller: Caller, params: ExamineParams) -> Checkup:
    examination = _Examination(supervisor.services, caller, params.cwd)
    diagnoses = await examination.run(params.offline, params.checks)
    return Checkup(ok=all(each.state != "failed" for each in diagnoses), checks=tuple(diagnoses))


class _Examination:
    def __init__(self, services: Services, caller: Caller, cwd: str) -> None:
        self._caller = caller
        self._services, self._settings = services, services.settings
        self._cwd = self._root = cwd
        self._diagnoses: list[Diagnosis] = []
        self._choice: ModelChoice | None = None

    async def run(self, offline: bool, with_declared: bool) -> list[Diagnosis]:
        no_git = await self._diagnose("git", self._git)
        no_project = await self._diagnose("project", self._project, unless=no_git)
        no_store = await self._diagnose("store", self._store)
        no_codex = await self._diagnose("codex", self._codex)
        no_login = await self._diagnose(
            "login", self._login, unless=no_codex or ("--offline" if offline else None)
        )
        await self._diagnose("planner", partial(self._model, "planner"), unless=no_login)
        no_model = await self._diagnose("reviewer", partial(self._model, "reviewer"), unless=no_login)
        no_copy = no_store or no_git
        await self._diagnose("protocol", partial(self._in_a_copy, self._protocol), unless=no_model or no_copy)
        await self._diagnose("sandbox", partial(self._in_a_copy, self._sandbox), unless=no_codex or no_copy)
        for name, check in self._settings.checks.items() if with_declared else ():
            test = partial(self._declared, name, check.run)
            await self._diagnose(f"check {name}", test, unless=no_codex or no_copy or no_project)
        return self._diagnoses

    async def _diagnose(
        self, name: str, test: Callable[[], Awaitable[tuple[State, str]]], unless: str | None = None
    ) -> str | None:
        """Make one diagnosis, or skip it for the reason in `unless`.

        Returns the reason to skip the diagnoses that depend on this one, or None if they can be made.
        """
        try:
            state, detail = ("skipped", unless) if unless else await test()
        except WorkflowError as error:
            state, detail = "failed", error.message.replace(", or run `codex-workflow doctor`", "")
        self._diagnoses.append(Diagnosis(name=name, state=state, detail=detail))
        return f"needs {name}" if state == "failed" else unless

    async def _git(self) -> tuple[State, str]:
        said = (await self._services.offload(Git(os.sep, lambda: None, {}).run, "version")).decode().strip()
        if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_GIT:
            return "failed", f"{said} is too old. Install git {'.'.join(map(str, _OLDEST_GIT))} or later."
        return "ok", said

    async def _project(self) -> tuple[State, str]:
        root = self._root = await access.root_of(self._services, self._cwd)
        users = self._services.settings
        self._settings = await self._services.offload(
            settings_at, self._services.workspaces, users, root, None
        )
        return "ok", root if self._settings is users else f"{root}, with settings of its own"

    async def _store(self) -> tuple[State, str]:
        database = self._services.store.db
        database.check_integrity()
        await when_unlocked(database.try_lock)  # taking the write lock shows that it can be written
        return "ok", f"{database.path}; the log is {log_file().name} beside it"

    async def _codex(self) -> tuple[State, str]:
        info, tested = await self._services.codex.describe(), version("openai-codex-cli-bin")
        if info.version != tested:
            advice = "Unset `codex_command` if reviews misbehave."
            return "warning", f"{info.version}, but codex-workflow is tested with {tested}. {advice}"
        return "ok", f"{info.version}, with its home in {info.home}"

    async def _login(self) -> tuple[State, str]:
        logins = []
        for role in get_args(Role):
            try:
                logins.append((await self._choose(role, None, None)).login)
            except WorkflowError as error:
                if error.kind not in _ERRORS_OF_A_ROLE:  # the role's own diagnosis reports those
                    raise
        if login := next(filter(None, logins), None):
            return ("failed", login.fault) if login.fault else ("ok", login.description)
        return "ok", "logged in, or the provider needs no login"

    async def _model(self, role: Role) -> tuple[State, str]:
        names = (f"{role}_model", f"{role}_effort")
        model, effort = (getattr(self._settings, name) for name in names)
        try:
            choice = self._choice = await self._choose(role, model, effort)
        except WorkflowError as error:
            *others, last = (*names, f"{role}_provider", f"{role}_profile")
            return "failed", f"{error.message} The settings are {', '.join(others)} and {last}."
        effort = choice.effort or "as the provider sets it"
        return "ok", f"{choice.model}, effort {effort}, from the provider {choice.route.provider}"

    async def _choose(self, role: Role, model: str | None, effort: str | None) -> ModelChoice:
        return await self._services.codex.choose_model(
            model, effort, "high", preference_of(self._settings, role)
        )

    async def _in_a_copy(
        self, test: Callable[[Workplace], Awaitable[tuple[State, str]]]
    ) -> tuple[State, str]:
        """Run `test` in an empty copy, so that it is quick however large the project is."""
        services, root = self._services, self._root
        empty = await services.offload(services.workspaces.commit_tree, root, None)
        async with borrow_copy(services, root, empty, empty, self._settings.secrets) as copy:
            return await test(await workplace_in(services, copy, self._settings.secrets))

    async def _protocol(self, workplace: Workplace) -> tuple[State, str]:
        assert self._choice
        shell = workplace.access == "run"
        spec = ThreadSpec(
            workplace.proof.sandbox,
            self._choice,
            "No turn runs.",
            False,
            shell,
            workplace.tools,
            under_policy=True,
        )
        async with self._services.codex.thread(spec) as thread:
            if thread.notices:
                return "warning", "\n".join(thread.notices)
            return "ok", "Codex opened a thread and confirmed the read-only profile"

    async def _sandbox(self, workplace: Workplace) -> tuple[State, str]:
        if flaw := workplace.proof.flaw:
            result = "access is `read`: Codex can read and search, but run nothing."
            return "warning", f"{result} {flaw}\n{sandbox_advice(flaw)}".rstrip()
        return "ok", "access is `run`: a command ran, and could not write, read or connect outside its limits"

    async def _declared(self, name: str, command: str) -> tuple[State, str]:
        """Run a project's check on the working files, so that it can be tried before it is committed."""
        services, workspaces, root = self._services, self._services.workspaces, self._root
        (result,) = await tried(services, self._caller, self._cwd, {name: command})
        baseline = await services.offload(workspaces.base, root, None)
        committed = await services.offload(settings_at, workspaces, services.settings, root, baseline)
        in_force = committed.checks.get(name)
        if_uncommitted = "" if in_force and in_force.run == command else f" {_UNCOMMITTED}"
        if result.status == "passed":
            where = ", outside the sandbox" if result.where != "sandbox" else ""
            return (
                "warning" if if_uncommitted else "ok",
                f"passed in {result.seconds:.1f} s{where}.{if_uncommitted}",
            )
        if result.status == "not_run" and not result.where:
            return "warning", f"not run. {result.output} {_WITH_NO_SANDBOX[result.skipped]}{if_uncommitted}"
        end = "\n".join(result.output.splitlines()[-_LINES_OF_A_FAILURE:])
        advice = f" {_IF_IT_PASSES_OUTSIDE}" if result.where == "sandbox" else ""
        return "warning", f"failed on the working files.{advice}{if_uncommitted}\n{end}"
