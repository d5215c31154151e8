"""`Codex`, through which the engine does everything with Codex. Every failure is a `WorkflowError`."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from codex_workflow.codex import (
    checking,
    denials,
    lockdown,
    login,
    managed,
    models,
    policy,
    probe,
    profiles,
    routes,
    threads,
)
from codex_workflow.codex.app_server import AppServer, KeepAlive
from codex_workflow.codex.failures import as_setup_failure
from codex_workflow.codex.link import Launcher
from codex_workflow.codex.threads import Thread
from codex_workflow.codex.values import (
    CodexInfo,
    Ending,
    FileRules,
    Json,
    Limits,
    Login,
    ModelChoice,
    Preference,
    Proof,
    Sandbox,
    ThreadSpec,
)
from codex_workflow.system.paths import GLOB
from codex_workflow_protocol.errors import WorkflowError

_NO_PREFERENCE = Preference()
_PROBES_AT_ONCE = 2  # each is a Codex process of its own
_OWN_TOOLS = (
    "The service rejected the shortened tools that we give Codex, so Codex's own were used. "
    "That makes each request larger, and changes nothing else."
)
_UNNAMEABLE = (
    "Codex's sandbox cannot use our state folder, because its path has one of * ? [ ] in it. "
    "Set CODEX_WORKFLOW_HOME to another folder."
)


@asynccontextmanager
async def open_codex(
    launcher: Launcher,
    limits: Limits,
    own_folders: tuple[str, ...] = (),
    catalogs: Path | None = None,
    key: login.ApiKey | None = None,
    role_profiles: tuple[str, ...] = (),
) -> AsyncIterator["Codex"]:
    """Starts no process until one is needed, and leaves none behind."""
    error = None
    async with trio.open_nursery() as nursery:
        codex = Codex(nursery, launcher, limits, own_folders, catalogs, key, role_profiles)
        try:
            yield codex
        except BaseException as raised:  # raised again outside, where the nursery cannot wrap it
            error = raised
        codex.stopping()
        nursery.cancel_scope.shield = True
    if error:
        raise error


class Codex:
    def __init__(
        self,
        nursery: trio.Nursery,
        launcher: Launcher,
        limits: Limits,
        own_folders: tuple[str, ...],
        catalogs: Path | None,
        key: login.ApiKey | None,
        role_profiles: tuple[str, ...],
    ) -> None:
        self._nursery, self._launcher, self._limits = nursery, launcher, limits
        self._own_folders, self._catalogs, self._key = own_folders, catalogs, key
        self._role_profiles = role_profiles
        self._probes = trio.Semaphore(_PROBES_AT_ONCE)
        self._servers: list[AppServer] = []  # at most one is usable for each value of `Route.apart`
        self._managed = managed.Rules(self._own_process)  # those that `file_rules` last read
        self._stopping = False
        self._notices: tuple[str, ...] = ()  # for every thread

    def warm(self) -> None:
        """Begin starting the process. A failure is left for the call that needs it."""
        if not self._stopping:
            self._current()

    def stopping(self) -> None:
        """Start nothing more, and end every process within `stop_seconds`.

        A process that may be renewing the login gets up to `renewal_seconds`.
        """
        self._stopping = True
        for server in self._servers:
            server.stop(trio.current_time() + self._limits.stop_seconds)

    def use_own_tools(self) -> None:
        """From now on Codex offers its tools as they are, and not as catalog.py has edited them."""
        if self._catalogs:
            self._catalogs, self._notices = None, (_OWN_TOOLS,)
            for server in self._servers:
                server.retire()

    async def choose_model(
        self, model: str | None, effort: str | None, preferred_effort: str, role: Preference = _NO_PREFERENCE
    ) -> ModelChoice:
        """Check the login and settle the provider, model and effort. None is the user's default model."""
        running = self._running()
        async with self._asking(self._current()) as server:
            # Read first, because rejected settings look like no login.
            user = await lockdown.user_config(server)
        config, route = routes.resolve(user, role, server.hello["codexHome"])
        found = await self._log_in(route.apart, running) if route.needs_login else None
        async with self._asking(self._current(route.apart)) as server:
            choice = await models.choose(server, config, model, effort, preferred_effort)
        return replace(choice, route=route, login=found)

    @asynccontextmanager
    async def thread(self, spec: ThreadSpec, resume: str | None = None) -> AsyncIterator[Thread]:
        await trio.lowlevel.checkpoint_if_cancelled()
        route = spec.choice.route
        if route.needs_login:  # the process that was logged in may have gone
            await self._log_in(route.apart, self._running())
        server = self._current(route.apart)
        async with _kept_alive(server) as keep_alive:
            # The caller had the sandbox probed, but perhaps in a process that has since exited.
            if spec.shell and (await self._prove(server, spec.sandbox)).flaw:
                message = "Codex started again, and its sandbox no longer works. Resume to go on without it."
                raise WorkflowError("codex_exited", message)
            async with threads.open_thread(server, keep_alive, spec, resume) as thread:
                thread.notices += (*self._notices, *spec.choice.notices)
                yield thread

    async def delete_thread(self, thread_id: str) -> None:
        """A thread that is already gone is no error."""
        async with self._asking(self._current()) as server:
            await threads.delete_thread(server, thread_id)

    async def describe(self) -> CodexInfo:
        async with self._asking(self._current()) as server:
            await lockdown.user_config(server)  # a Codex that rejects its settings is of no use
            agent = server.hello["userAgent"]  # "our name/its version (platform) ..."
            return CodexInfo(agent.partition("/")[2].partition(" ")[0], server.hello["codexHome"])

    async def rate_limits(self, role: Preference = _NO_PREFERENCE) -> Json | None:
        """What the service says of a ChatGPT plan's allowance. None with any other login or provider."""
        async with self._asking(self._current()) as server:
            _, route = routes.resolve(await lockdown.user_config(server), role, server.hello["codexHome"])
        if not route.needs_login:
            return None
        async with self._asking(self._current(route.apart)) as server:
            return await login.rate_limits(server)

    async def file_rules(self, root: str, other_worktrees: Sequence[str] = ()) -> FileRules:
        """The rules for this project as they are now. A policy's rules are read afresh too.

        A policy comes with the login, so a process that has an earlier login must not work under these rules.
        """
        for server in self._servers:
            server.retire_if_login_changed()
        self._managed = fresh = managed.Rules(self._own_process)
        async with self._asking(self._current()) as server:
            config, own_config = await lockdown.project_and_user_config(server, root)
            under_policy = await self._is_managed(server)
            configs = profiles.configs(server, config, self._role_profiles)
            sets = await profiles.rule_sets(configs, root, fresh if under_policy else None)
        denied = {
            pattern for rules in sets for pattern in denials.ignore_patterns(rules, root, other_worktrees)
        }
        names = own_config.get("project_doc_fallback_filenames") or ()
        return FileRules(tuple(sorted(denied)), tuple(names), under_policy)

    async def prove(self, sandbox: Sandbox) -> Proof:
        """Deny in the sandbox whatever the user's own Codex may not read, and then run the probe in it."""
        async with self._asking(self._current()) as server:
            return await self._prove(server, await self._narrowed(server, sandbox))

    async def run(
        self, sandbox: Sandbox, command: str, seconds: float, on_output: Callable[[bytes], None]
    ) -> Ending:
        """Run a check in a Codex process of its own, once the probe has passed in that same process.

        Nothing that it starts outlasts the call.
        """
        async with self._asking(self._current()) as server:
            sandbox = await self._narrowed(server, sandbox)
            user, rules = await policy.read(server)
        if flaw := _path_flaw(sandbox) or rules.check_flaw or checking.network_flaw(user):
            return Ending(flaw=flaw, unproven=True)
        names = checking.profile_names(user)
        for_command, for_probe = names
        sandbox = probe.completed(sandbox, self._own_folders, server.hello["codexHome"])
        async with self._probed(sandbox, for_probe, partial(checking.overrides, names)) as (server, proof):
            if proof.flaw:
                return Ending(flaw=proof.flaw, unproven=True)
            ending = await checking.execute(server, for_command, proof.sandbox, command, seconds, on_output)
            return replace(ending, can_listen=proof.can_listen)

    async def _narrowed(self, server: AppServer, sandbox: Sandbox) -> Sandbox:
        project = next(iter(sandbox.private), sandbox.cwd)
        rules = self._managed if await self._is_managed(server) else None
        configs = profiles.configs(server, await lockdown.user_config(server, project), self._role_profiles)
        return denials.narrowed(sandbox, await profiles.rule_sets(configs, project, rules))

    async def _is_managed(self, server: AppServer) -> bool:
        """Whether an administrator's policy is in force.

        Every process is asked, because a ChatGPT workspace's policy comes with the login, and only one of the
        processes may be logged in.
        """
        for each in [each for each in self._running() if each.usable or each is server]:
            async with self._asking(each):
                if await policy.requirements(each):
                    return True
        return False

    def _own_process(self) -> AbstractAsyncContextManager[AppServer]:
        return self._asking(self._launch([], serves_threads=False))

    async def _log_in(self, apart: bool, running: list[AppServer]) -> Login:
        """Find the login, or else use the API key.

        A process in `running` may have started before the user logged in, so if it has no login, a new one is
        asked.
        """
        with_key = False
        while True:
            async with self._asking(self._current(apart, with_key)) as server:
                if found := await login.find(server, self._key):
                    return found
                if server not in running:
                    if not self._key:
                        raise login.missing()
                    if await login.has_lapsed(server):  # the key would quietly bill another account
                        raise login.lapsed()
                    with_key = True

    async def _prove(self, server: AppServer, sandbox: Sandbox) -> Proof:
        async with self._asking(server):
            if sandbox not in server.proofs:
                user, rules = await policy.read(server)
                name = lockdown.unused_profile_name(user)
                whole = probe.completed(sandbox, self._own_folders, server.hello["codexHome"])
                if flaw := _path_flaw(sandbox) or rules.shell_flaw:
                    return Proof(whole, flaw)
                async with (
                    self._probes,
                    self._probed(whole, name, partial(probe.overrides, name)) as (_, proof),
                ):
                    server.proofs[sandbox] = server.proofs[proof.sandbox] = proof
            return server.proofs[sandbox]

    @asynccontextmanager
    async def _probed(
        self, sandbox: Sandbox, name: str, overrides: Callable[[Sandbox], list[str]]
    ) -> AsyncIterator[tuple[AppServer, Proof]]:
        """Start a Codex process for this sandbox alone, and yield it with what the probe found in it.

        Codex lets every command read the system's folders. If private ones lie among them, they are closed,
        and the probe runs again.
        """
        for is_last in (False, True):
            server = self._launch([*overrides(sandbox), lockdown.FEW_VARIABLES], serves_threads=False)
            try:
                async with self._asking(server):
                    found = await probe.attempt(server, name, sandbox, server.hello["codexHome"])
                    if is_last or not found.open_folders:
                        yield server, Proof(sandbox, found.flaw, found.can_listen)
                        return
            finally:
                # Nothing keeps the process alive now, so it is being killed. Wait until all that the check
                # started has ended with it.
                if sandbox.for_check and server.hello:
                    with trio.CancelScope(shield=True):
                        await server.gone.wait()
            sandbox = replace(sandbox, denied=(*sandbox.denied, *found.open_folders))

    def _running(self) -> list[AppServer]:
        return [server for server in self._servers if server.hello]

    def _current(self, apart: bool = False, with_key: bool = False) -> AppServer:
        """The process that serves threads, which is started if there is none. See `Route.apart`."""
        for server in self._servers:
            if server.usable and (routes.APART in server.overrides) == apart:
                return server
        overrides = []
        if apart:
            overrides.append(routes.APART)
        if with_key:
            overrides.append(login.IN_MEMORY)
        return self._launch(overrides, serves_threads=True)

    def _launch(self, overrides: list[str], serves_threads: bool) -> AppServer:
        if self._stopping:
            raise WorkflowError("interrupted", "The bridge is shutting down. Resume once it is back.")
        server = AppServer(self._launcher, self._limits, overrides)
        if not serves_threads:
            server.retire()  # it serves one caller
        self._servers = [*(other for other in self._servers if not other.exited), server]
        self._nursery.start_soon(server.run, serves_threads, self._catalogs, name="codex app-server")
        return server

    @asynccontextmanager
    async def _asking(self, server: AppServer) -> AsyncIterator[AppServer]:
        async with _kept_alive(server):
            with as_setup_failure():
                yield server


def _path_flaw(sandbox: Sandbox) -> str | None:
    """Codex would take such a path in a permission profile for a glob."""
    return _UNNAMEABLE if GLOB.search(sandbox.cwd) else None


@asynccontextmanager
async def _kept_alive(server: AppServer) -> AsyncIterator[KeepAlive]:
    with server.keep_alive() as keep_alive:
        await server.wait_ready()
        yield keep_alive
