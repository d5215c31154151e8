"""The engine's one door to Codex. Every failure comes out as a bare `WorkflowError`."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

import trio

from codex_workflow.codex import checking, denials, lockdown, models, probe, profiles, threads
from codex_workflow.codex.app_server import AppServer, Pin
from codex_workflow.codex.failures import setup_failure
from codex_workflow.codex.link import Launcher
from codex_workflow.codex.rpc import Refused
from codex_workflow.codex.threads import Thread
from codex_workflow.codex.values import CodexInfo, Ending, Limits, ModelChoice, Proof, Sandbox, ThreadSpec
from codex_workflow.system.paths import GLOB
from codex_workflow_protocol.errors import WorkflowError

_PROBES_AT_ONCE = 2  # each is a Codex process of its own
_UNNAMEABLE = "Codex cannot open a state folder with one of * ? [ ] in its path."


@asynccontextmanager
async def open_codex(
    launcher: Launcher, limits: Limits, own_folders: tuple[str, ...] = ()
) -> AsyncIterator["Codex"]:
    """Starts no process until one is needed, and leaves none behind."""
    error = None
    async with trio.open_nursery() as nursery:
        codex = Codex(nursery, launcher, limits, own_folders)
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
        self, nursery: trio.Nursery, launcher: Launcher, limits: Limits, own_folders: tuple[str, ...]
    ) -> None:
        self._nursery, self._launcher, self._limits = nursery, launcher, limits
        self._own_folders = own_folders
        self._probes = trio.Semaphore(_PROBES_AT_ONCE)
        self._servers: list[AppServer] = []  # at most one is usable; the others are on their way out
        self._stopping = False

    def warm(self) -> None:
        """Begin starting the process. A failure is left for the call that needs it."""
        if not self._stopping:
            self._current()

    def stopping(self) -> None:
        """Start nothing more, and end every process within `stop_seconds`."""
        self._stopping = True
        for server in self._servers:
            server.stop(trio.current_time() + self._limits.stop_seconds)

    async def check(self, model: str | None, effort: str | None, preferred_effort: str) -> ModelChoice:
        """Check the login and settle the model and effort. None is the user's default model."""
        # A process that was already running may have started before the user logged in.
        for _ in range(2 if any(server.usable and server.hello for server in self._servers) else 1):
            async with self._asking(self._current()) as server:
                config = await lockdown.user_config(server)  # first: a rejected one looks like no login
                if await models.check_login(server):
                    return models.choose(server, config, model, effort, preferred_effort)
        raise WorkflowError("not_logged_in", "Codex is not logged in. Run `codex-workflow login`.")

    @asynccontextmanager
    async def thread(self, spec: ThreadSpec, resume: str | None = None) -> AsyncIterator[Thread]:
        await trio.lowlevel.checkpoint_if_cancelled()
        server = self._current()
        async with _pinned(server) as pin:
            # The caller's proof may have died with another process.
            if spec.shell and (await self._prove(server, spec.sandbox)).flaw:
                message = "Codex started again, and its sandbox no longer works. Resume to go on without it."
                raise WorkflowError("codex_exited", message)
            async with threads.open_thread(server, pin, spec, resume) as thread:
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

    async def denied(self, root: str) -> tuple[str, ...]:
        """What the user's own Codex would refuse to read in this project, as .gitignore patterns."""
        async with self._asking(self._current()) as server:
            return denials.ignore_patterns(await profiles.rules_in(server, root), root)

    async def guidance_names(self) -> tuple[str, ...]:
        """The names of the files that the user's own Codex reads where a folder has no AGENTS.md."""
        async with self._asking(self._current()) as server:
            return tuple((await lockdown.user_config(server)).get("project_doc_fallback_filenames") or ())

    async def prove(self, sandbox: Sandbox) -> Proof:
        """Close what the user's own Codex may not read. Then try, with no model, to get out."""
        async with self._asking(self._current()) as server:
            return await self._prove(server, await _narrowed(server, sandbox))

    async def run(
        self, sandbox: Sandbox, command: str, seconds: float, on_output: Callable[[bytes], None]
    ) -> Ending:
        """Run a check, if its own process proves the sandbox just before. Nothing of it outlasts the call."""
        async with self._asking(self._current()) as server:
            sandbox, user = await _narrowed(server, sandbox), await lockdown.user_config(server)
            names, home = checking.profile_names(user), server.hello["codexHome"]
            found = probe.Outcome(
                _UNNAMEABLE if GLOB.search(sandbox.cwd) else await checking.network_flaw(server, user)
            )
        sandbox = probe.completed(sandbox, self._own_folders, home)
        for _ in range(0 if found.flaw else 2):  # as in `_prove`, the first probe may find folders to close
            sandbox = replace(sandbox, denied=(*sandbox.denied, *found.open_folders))
            server = self._launch(*checking.overrides(names, sandbox))
            try:
                async with self._asking(server):
                    if not (found := await probe.attempt(server, names[1], sandbox, home)).flaw:
                        return await checking.execute(server, names[0], sandbox, command, seconds, on_output)
            finally:
                if server.hello:  # with no pin left, it is being killed with all that it started
                    with trio.CancelScope(shield=True):
                        await server.gone.wait()
            if not found.open_folders:
                break
        return Ending(flaw=found.flaw, unproven=True)

    async def _prove(self, server: AppServer, sandbox: Sandbox) -> Proof:
        async with self._asking(server):
            if sandbox not in server.proofs:
                name = lockdown.unused_profile_name(await lockdown.user_config(server))
                whole = probe.completed(sandbox, self._own_folders, server.hello["codexHome"])
                found = await self._probe(name, whole, server.hello["codexHome"])
                if found.open_folders:  # Codex lets every command read the system's folders
                    whole = replace(whole, denied=(*whole.denied, *found.open_folders))
                    found = await self._probe(name, whole, server.hello["codexHome"])
                server.proofs[sandbox] = server.proofs[whole] = Proof(whole, found.flaw)
            return server.proofs[sandbox]

    async def _probe(self, name: str, sandbox: Sandbox, codex_home: str) -> probe.Outcome:
        if GLOB.search(sandbox.cwd):
            return probe.Outcome(_UNNAMEABLE)
        async with self._probes, self._asking(self._launch(*probe.overrides(name, sandbox))) as server:
            return await probe.attempt(server, name, sandbox, codex_home)

    def _current(self) -> AppServer:
        return next((server for server in self._servers if server.usable), None) or self._launch()

    def _launch(self, *overrides: str) -> AppServer:
        if self._stopping:
            raise WorkflowError("interrupted", "The bridge is shutting down. Resume once it is back.")
        server = AppServer(self._launcher, self._limits)
        if overrides:
            server.retire()  # it serves one caller
        self._servers = [*(other for other in self._servers if not other.exited), server]
        self._nursery.start_soon(server.run, *overrides, name="codex app-server")
        return server

    @asynccontextmanager
    async def _asking(self, server: AppServer) -> AsyncIterator[AppServer]:
        async with _pinned(server):
            try:
                yield server
            except Refused as refusal:
                raise setup_failure(refusal) from None


async def _narrowed(server: AppServer, sandbox: Sandbox) -> Sandbox:
    return denials.narrowed(
        sandbox, await profiles.rules_in(server, next(iter(sandbox.private), sandbox.cwd))
    )


@asynccontextmanager
async def _pinned(server: AppServer) -> AsyncIterator[Pin]:
    with server.pin() as pin:
        await server.wait_ready()
        yield pin
