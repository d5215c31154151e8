"""The life of one `codex app-server` process.

- `exited` is set only after the process is gone. That and `turn/completed` are the only proofs that a turn
  has ended.
- Each task that needs the process has a `KeepAlive`. With none, the process exits after the idle limit.
- A *retired* process is given no new work, and is killed once no `KeepAlive` needs it. We retire a process
  when only a new one can help, for example because Codex reads the login only as it starts.
- Codex may renew a ChatGPT login as it starts, or when asked about the account. That spends the old token, so
  a kill before the new one is stored logs the user out. We wait up to `renewal_seconds` for a renewal.
- `_reschedule` combines these rules into one deadline, that of `_lifetime`, whenever anything changes.
- Cancelling a caller does not kill the process, because it must still be told to interrupt the caller's turn.
"""

import logging
import math
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import trio

from codex_workflow import __version__
from codex_workflow.codex import catalog
from codex_workflow.codex.link import Exit, Launcher, Link, flags, output_of
from codex_workflow.codex.rpc import Answer, Refused, Reply, Wire
from codex_workflow.codex.values import Json, Limits, Login, Proof, Sandbox
from codex_workflow.system.disk import stamp_of
from codex_workflow_protocol.errors import WorkflowError, sole_cause

log = logging.getLogger(__name__)

_LAST_OUTPUT_SECONDS = 0.25  # between the first sign of death and the kill, to read what is in the pipes
_OVERLOAD_PAUSE_SECONDS = 0.25
# How long a thread that is between turns keeps a retired process alive. This is longer than any pause before
# a retry, so a thread that rests for longer must be waiting for a turn that is stuck.
_LONGEST_REST_SECONDS = 90
_SLOW_CATALOG_SECONDS = 2  # Codex gives up on a failing service after about 3 s, and on a silent one after 5
_ON_DEFAULTS = "Invalid configuration"
_NO_PROFILES = "--profile only applies to"
_START = "the start"
_ABOUT_THE_ACCOUNT = ("account/", "getAuthStatus", "model/list")
_HELLO = {
    "clientInfo": {"name": "codex_workflow", "version": __version__},
    "capabilities": {"experimentalApi": True},  # for our tools, and thread/backgroundTerminals/clean
}


class Subscriber(Protocol):
    def notify(self, method: str, params: Json) -> None: ...

    def take_call(self, params: Json, answer: Answer) -> bool:
        """Take a call of one of our tools, to `answer` later. Returns False if it cannot serve any now."""

    def process_exited(self) -> None: ...


@dataclass(eq=False)
class KeepAlive:
    """One task's need for the process to go on running."""

    owner: trio.lowlevel.Task
    needed_until: float = math.inf  # a retired process is killed once every such time has passed


class AppServer:
    def __init__(self, launcher: Launcher, limits: Limits, overrides: Sequence[str] = ()) -> None:
        self._launcher, self.limits, self.overrides = launcher, limits, overrides
        self.wire = Wire(self._notify, self._take_call)
        self.slots = trio.Semaphore(limits.requests_in_flight)
        self.subscribers: dict[str, Subscriber] = {}
        self.hello: Json = {}  # the reply to `initialize`
        self.rejected_file: str | None = None  # a file of settings that Codex could not load as it started
        self.rate_limits: Json = {}
        self.login: Login | None = None  # set once the login has been checked
        self.models: list[Json] | None = None
        self.sizes: dict[str, Json] = {}  # each model's context limits
        self.has_edited_tools = False  # whether it was started with a catalog from catalog.py
        self.proofs: dict[Sandbox, Proof] = {}  # trusted for as long as this process lives
        # Gets the output of a streamed `command/exec`.
        self.on_output: Callable[[Json], None] = lambda params: None
        self.exited = False
        self.gone = trio.Event()  # set with `exited`
        self._settled = trio.Event()  # set once the process is ready, or has exited
        self._keep_alives: list[KeepAlive] = []
        self._waiting: dict[trio.Event, None] = {}  # a set, in a repeatable order
        self._retired = False
        self._stop_at = math.inf
        self._broken_at = math.inf
        # The start and the requests that may be renewing the login now, each with the time until which we
        # wait for it.
        self._renewals: dict[object, float] = {}
        self._must_see_account = False
        self._login_at_start: object = None  # what `_stored_login` gave then
        self._lifetime = trio.CancelScope(shield=True)
        self._cause = "it was ended"
        self._start_limit = self._renewals[_START] = trio.current_time() + limits.renewal_seconds

    @property
    def usable(self) -> bool:
        return not (self._retired or self._lifetime.cancel_called)

    async def run(self, serves_threads: bool, catalogs: Path | None) -> None:
        """Start the process, and serve it until it has exited. `catalogs` is where catalog.py may write."""
        try:
            with self._lifetime:
                lean = await self._read_catalog(catalogs) if serves_threads else ()
                self.has_edited_tools = bool(lean)
                async with (
                    self._launcher("app-server", *flags((*self.overrides, *lean))) as link,
                    trio.open_nursery() as nursery,
                ):
                    for job in (self.wire.read, self.wire.write, self._watch):
                        nursery.start_soon(self._until_it_ends, job, link)
                    await self._greet()
        except Exception as error:  # raising would cancel the nursery that all Codex processes share
            self._cause = str(sole_cause(error))
            log.warning("Codex failed: %s", type(sole_cause(error)).__name__)
        finally:
            self.exited = self._retired = True
            self.gone.set()
            self._settled.set()
            for event in self._waiting:
                event.set()
            for subscriber in self.subscribers.values():
                subscriber.process_exited()

    async def _read_catalog(self, folder: Path | None) -> tuple[str, ...]:
        command = ("debug", "models", *flags(self.overrides))
        read = partial(output_of, self._launcher, self.limits.rpc_seconds, *command)
        began = trio.current_time()
        printed = await read()
        # If Codex cannot fetch the account's catalog in time, it prints its bundled one and reports no error.
        # The delay is the only sign, so a slow answer is asked for again. If the service was merely slow,
        # Codex has cached the catalog, and the second try is quick.
        if printed and trio.current_time() - began > _SLOW_CATALOG_SECONDS and not self._retired:
            printed = await read() or printed
        self.sizes = catalog.sizes_in(printed)
        return catalog.lean_overrides(printed, folder) if folder else ()

    async def _greet(self) -> None:
        self.hello = await self.call("initialize", _HELLO, urgent=True)
        self._login_at_start = self._stored_login()
        self.wire.send({"method": "initialized"})
        self._settled.set()
        del self._renewals[_START]
        self._see_account()
        self._reschedule()

    async def _until_it_ends(self, job: Callable[[Link], Awaitable[None]], link: Link) -> None:
        await job(link)
        self._broken_at = min(self._broken_at, trio.current_time() + _LAST_OUTPUT_SECONDS)
        self.retire()

    async def _watch(self, link: Link) -> None:
        end: Exit = await link.wait()
        log.warning("Codex exited with status %d", end.code)
        self._cause = f"exit status {end.code}"
        if end.stderr and not self.hello:  # after the handshake, stderr may quote a prompt, so it is left out
            self._cause += f": {end.stderr}"

    def _notify(self, method: str, params: Json) -> None:
        if method == "account/rateLimits/updated":
            self.rate_limits |= {name: value for name, value in params["rateLimits"].items() if value}
        elif method == "configWarning" and params["summary"].startswith(_ON_DEFAULTS):
            self.rejected_file = params.get("path")
            self.retire()  # it keeps the default login and provider even once the file is corrected
        elif method == "command/exec/outputDelta":
            self.on_output(params)
        elif subscriber := self.subscribers.get(params.get("threadId", "")):
            subscriber.notify(method, params)

    def _take_call(self, params: Json, answer: Answer) -> bool:
        subscriber = self.subscribers.get(params.get("threadId", ""))
        return subscriber is not None and subscriber.take_call(params, answer)

    async def wait_ready(self) -> None:
        await self._settled.wait()
        if self.exited:
            raise self.exit_error()

    def exit_error(self) -> WorkflowError:
        if self.hello:
            return WorkflowError("codex_exited", f"Codex stopped ({self._cause}). Resume to go on.")
        if _NO_PROFILES in self._cause:  # only Codex can tell its own option from that of a wrapper
            advice = "Take it out of `codex_command`, and set `planner_profile` and `reviewer_profile`."
            return WorkflowError("invalid_settings", f"`codex app-server` takes no `--profile`. {advice}")
        return WorkflowError(
            "codex_unavailable",
            f"Codex could not start ({self._cause}). "
            "Check the `codex_command` setting, or run `codex-workflow doctor`.",
        )

    async def call(self, method: str, params: Json, *, urgent: bool = False) -> Json:
        """Return the result, or raise `Refused`. An urgent request does not wait for one of the `slots`."""
        with trio.move_on_after(self.limits.rpc_seconds):
            if urgent:
                return await self.call_patiently(method, params)
            async with self.slots:
                return await self.call_patiently(method, params)
        raise self.timed_out(method)

    async def call_pages(self, method: str, params: Json) -> list[Json]:
        page = await self.call(method, params)
        entries: list[Json] = page["data"]
        while cursor := page.get("nextCursor"):
            page = await self.call(method, params | {"cursor": cursor})
            entries += page["data"]
        return entries

    async def call_patiently(self, method: str, params: Json) -> Json:
        """Call with no time limit but the caller's own, and try again while Codex is overloaded."""
        while isinstance(reply := await self._exchange(method, params), Refused):
            if not reply.overloaded:
                raise reply
            await trio.sleep(_OVERLOAD_PAUSE_SECONDS)
        return reply

    async def _exchange(self, method: str, params: Json) -> Reply:
        replies: list[Reply] = []
        done = trio.Event()

        def on_reply(reply: Reply) -> None:
            replies.append(reply)
            done.set()
            self._renewal_over(done)

        if not self.exited:
            if method.startswith(_ABOUT_THE_ACCOUNT):
                self._renewals[done] = trio.current_time() + self.limits.renewal_seconds
                self._reschedule()
            self.wire.request(method, params, on_reply)
            self._waiting[done] = None
            try:
                await done.wait()
            finally:
                del self._waiting[done]
        if not replies:
            raise self.exit_error()
        return replies[0]

    def timed_out(self, method: str) -> WorkflowError:
        """Retire the process, and return the error for a request that Codex did not answer.

        Codex may still carry the request out later, and only ending the process prevents that.
        """
        self.retire()
        seconds = self.limits.rpc_seconds
        return WorkflowError("codex_timeout", f"Codex did not answer {method} in {seconds:g} s. Try again.")

    @contextmanager
    def keep_alive(self) -> Iterator[KeepAlive]:
        """Keep the process alive for the length of the block."""
        keep_alive = KeepAlive(trio.lowlevel.current_task())
        self._keep_alives.append(keep_alive)
        self._reschedule()
        try:
            yield keep_alive
        finally:
            self._keep_alives.remove(keep_alive)
            self._reschedule()

    def set_working(self, keep_alive: KeepAlive, working: bool) -> None:
        """Say whether a thread is at work. One that is not keeps a retired process alive only for a while."""
        keep_alive.needed_until = math.inf if working else trio.current_time() + _LONGEST_REST_SECONDS
        self._reschedule()

    def give_up(self, stuck: KeepAlive) -> None:
        """Retire the process, because only its exit can end the turn that `stuck` belongs to.

        The current task is now waiting for that exit, so none of its `KeepAlive`s may delay it.
        """
        for keep_alive in self._keep_alives:
            if keep_alive is stuck or keep_alive.owner is trio.lowlevel.current_task():
                keep_alive.needed_until = -math.inf
        self.retire()

    def retire(self) -> None:
        self._retired = True
        self._reschedule()

    def retire_if_login_changed(self) -> None:
        if self.hello and self._stored_login() != self._login_at_start:
            self.retire()

    def _stored_login(self) -> object:
        """Changes with each login, logout and renewal, unless Codex is set to use the system's keyring."""
        return stamp_of(Path(self.hello["codexHome"], "auth.json"))

    def stop(self, deadline: float) -> None:
        self._stop_at = min(self._stop_at, deadline)
        self._must_see_account = self._must_see_account or (self.usable and not self.login)
        self._see_account()
        self.retire()

    def _see_account(self) -> None:
        """Before stopping, ask about the account, to learn when it is safe to kill the process.

        Just after it starts, Codex looks the account up by itself, and may renew the login. It does not say
        when that is over, but it answers `account/read` only afterwards.
        """
        if self.hello and self._must_see_account:
            self._must_see_account = False
            self._renewals[_START] = self._start_limit
            self.wire.request("account/read", {}, lambda reply: self._renewal_over(_START))

    def _renewal_over(self, which: object) -> None:
        if self._renewals.pop(which, None) is not None:
            self._reschedule()

    def _reschedule(self) -> None:
        """Work out again when the process is to be killed."""
        if not self.hello:  # Codex is setting up its own state, and `initialize` has a deadline of its own
            needed_until = math.inf
        elif self._retired:
            needed_until = max((each.needed_until for each in self._keep_alives), default=-math.inf)
        elif self._keep_alives:
            needed_until = math.inf
        else:
            needed_until = trio.current_time() + self.limits.idle_exit_seconds
        wanted_until = min(needed_until, self._stop_at)
        safe_to_kill_at = max([wanted_until, *self._renewals.values()])
        self._lifetime.deadline = min(safe_to_kill_at, self._broken_at)
