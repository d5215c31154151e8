"""The checks of `doctor`. Each takes the path that a review takes, and a failure's message names its fix."""

import os
import re
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version
from typing import Literal

from codex_workflow.cli.calls import Person, act
from codex_workflow.codex.codex import ModelChoice, ThreadSpec
from codex_workflow.hosts.install.registry import installed_hosts
from codex_workflow.logs import log_file
from codex_workflow.review.evidence import project_settings
from codex_workflow.settings import PROJECT_FILE, Settings, load_settings
from codex_workflow.system.paths import settings_file
from codex_workflow.workspace.git.process import Git
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Role

State = Literal["ok", "warning", "failed", "skipped"]
_OLDEST_GIT = (2, 31)  # for `rev-parse --path-format` and GIT_CONFIG_COUNT


class Check(Model):
    name: str
    state: State
    detail: str


class Checkup(Model):
    ok: bool
    checks: tuple[Check, ...]


def examine(offline: bool) -> Checkup:
    try:
        settings, path = load_settings(), settings_file()
        first = Check(
            name="settings", state="ok", detail=str(path) if path.exists() else f"defaults; no {path}"
        )
    except WorkflowError as error:
        settings = Settings()
        first = Check(
            name="settings", state="failed", detail=f"{error.message} The other checks use the defaults."
        )
    checks = (first, *act(lambda person: _Examination(person).run(offline), settings=settings), *_hosts())
    return Checkup(ok=all(check.state != "failed" for check in checks), checks=checks)


def _hosts() -> list[Check]:
    checks = [
        Check(name=host.name, state="failed" if host.problem else "ok", detail=str(host.problem or host.path))
        for host in installed_hosts()
    ]
    return checks or [Check(name="hosts", state="ok", detail="none; `codex-workflow install HOST` adds one")]


class _Examination:
    def __init__(self, person: Person) -> None:
        self._person, self._services = person, person.services
        self._settings = person.services.settings
        self._checks: list[Check] = []
        self._choice: ModelChoice | None = None

    async def run(self, offline: bool) -> list[Check]:
        no_git = await self._check("git", self._git)
        await self._check("project", self._project, unless=no_git)
        no_store = await self._check("store", self._store)
        no_codex = await self._check("codex", self._codex)
        no_login = await self._check(
            "login", self._login, unless=no_codex or ("--offline" if offline else None)
        )
        await self._check("planner", partial(self._model, "planner"), unless=no_login)
        no_model = await self._check("reviewer", partial(self._model, "reviewer"), unless=no_login)
        with tempfile.TemporaryDirectory(
            prefix="codex-workflow-doctor-", ignore_cleanup_errors=True
        ) as scratch:
            # This user can write there, so a refusal is the sandbox's.
            folder = await self._services.offload(os.path.realpath, scratch)
            await self._check("protocol", partial(self._protocol, folder), unless=no_model or no_store)
            await self._check("sandbox", partial(self._sandbox, folder), unless=no_codex or no_store)
        return self._checks

    async def _check(
        self, name: str, test: Callable[[], Awaitable[tuple[State, str]]], unless: str | None = None
    ) -> str | None:
        """Returns why a check that depends on this one cannot run, if it cannot."""
        try:
            state, detail = ("skipped", unless) if unless else await test()
        except WorkflowError as error:
            state, detail = "failed", error.message.replace(", or run `codex-workflow doctor`", "")
        self._checks.append(Check(name=name, state=state, detail=detail))
        return f"needs {name}" if state == "failed" else unless

    async def _git(self) -> tuple[State, str]:
        said = (await self._services.offload(Git(os.sep, lambda: None, {}).run, "version")).decode().strip()
        if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_GIT:
            return "failed", f"{said} is too old. Install git {'.'.join(map(str, _OLDEST_GIT))} or later."
        return "ok", said

    async def _project(self) -> tuple[State, str]:
        root = await self._person.root()
        project = await self._services.offload(project_settings, self._services.workspaces, root, None)
        self._settings = self._settings.under(project)
        return "ok", f"{root}, with {PROJECT_FILE}" if project else root

    async def _store(self) -> tuple[State, str]:
        database = self._services.store.db
        database.check_integrity()
        with database.transaction():  # taking the write lock shows that it can be written
            return "ok", f"{database.path}; the log is {log_file().name} beside it"

    async def _codex(self) -> tuple[State, str]:
        info, tested = await self._services.codex.describe(), version("openai-codex-cli-bin")
        if info.version != tested:
            advice = "Unset `codex_command` if reviews misbehave."
            return "warning", f"{info.version}, but codex-workflow is tested with {tested}. {advice}"
        return "ok", f"{info.version}, with its home in {info.home}"

    async def _login(self) -> tuple[State, str]:
        try:
            await self._services.codex.check(None, None, "high")
        except WorkflowError as error:
            if error.kind != "invalid_model":  # that is for the next checks to report
                raise
        return "ok", "logged in, or the provider needs no login"

    async def _model(self, role: Role) -> tuple[State, str]:
        names = (f"{role}_model", f"{role}_effort")
        model, effort = (getattr(self._settings, name) for name in names)
        try:
            self._choice = await self._services.codex.check(model, effort, "high")
        except WorkflowError as error:
            return "failed", f"{error.message} The settings are {' and '.join(names)}."
        return "ok", f"{self._choice.model}, effort {self._choice.effort or 'as the provider sets it'}"

    async def _protocol(self, folder: str) -> tuple[State, str]:
        assert self._choice
        spec = ThreadSpec(
            folder, self._choice, "No turn runs.", self._settings.secrets, durable=False, shell=True
        )
        async with self._services.codex.thread(spec):
            return "ok", "Codex opened a thread and confirmed the read-only profile"

    async def _sandbox(self, folder: str) -> tuple[State, str]:
        await self._services.codex.prove_read_only(folder)
        return "ok", "it refused a write, and a read of a denied file"
