"""What goes into the Codex client and what comes out."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from codex_workflow_protocol.errors import Fence

Json = dict[str, Any]
# An entry of a permission profile: a place and a path in it, then the access.
FileEntry = tuple[tuple[str, str], str]
# We always force these two settings. With the other value of either, every command and every tool fails.
NEEDED: Json = {"features.use_legacy_landlock": False, "features.code_mode_host": True}


@dataclass(frozen=True)
class Limits:
    rpc_seconds: float = 30
    idle_turn_seconds: float = 300
    interrupt_seconds: float = 5  # from an interrupt until the fence is raised
    settle_seconds: float = 30  # from the fence until the process is retired
    idle_exit_seconds: float = 120
    stop_seconds: float = 2
    renewal_seconds: float = 10  # from the beginning of anything that may renew the login; see app_server.py
    requests_in_flight: int = 32  # Codex answers a burst of 100 and drops part of a burst of 300


@dataclass(frozen=True)
class Login:
    description: str
    fault: str | None = None  # why the service could not confirm it
    has_plan: bool = False  # a ChatGPT login, whose plan decides the models and the allowance


@dataclass(frozen=True)
class Preference:
    """What our settings say of a role, besides its model and effort."""

    profile: str | None = None
    provider: str | None = None
    reviews: bool = False  # then Codex's `review_model` is its default


@dataclass(frozen=True)
class Route:
    provider: str | None = None
    settings: Json = field(default_factory=dict, repr=False)  # for each thread; they may hold a credential
    service_tier: str = "default"
    needs_login: bool = False
    # True if the route needs a login and the user's default provider does not. A process with that default
    # reports nothing about logins, so the route gets a process of its own.
    apart: bool = False


@dataclass(frozen=True)
class ModelChoice:
    model: str
    effort: str | None
    window: int | None = None  # tokens that a thread can hold before Codex summarises it
    route: Route = field(default_factory=Route, compare=False)
    login: Login | None = field(default=None, compare=False)  # None if the provider needs none
    notices: tuple[str, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Sandbox:
    """All that a command may touch besides the system's own folders and Codex's, by real paths."""

    cwd: str  # read-only, unless it is a check's
    scratch: str  # the one place to write
    guard: str  # an existing file beside those two, which is always denied; see `lockdown.file_rules`
    readable: tuple[str, ...] = ()
    environment: tuple[tuple[str, str], ...] = ()
    private: tuple[str, ...] = ()  # the project first, then other folders that a command must not read
    denied: tuple[str, ...] = ()  # paths and globs that are closed though they lie in something readable
    for_check: bool = False  # then `cwd` lies in `scratch`, and a command has a loopback of its own
    unix_sockets: bool = False  # whether a check may use Unix sockets in its own folders


@dataclass(frozen=True)
class Proof:
    """The result of the probe. A shell is safe in `sandbox` only if there is no `flaw`."""

    sandbox: Sandbox
    flaw: str | None
    can_listen: bool = False


@dataclass(frozen=True)
class Ending:
    """How a check's command ended. With neither a status nor a flaw, it ran out of time."""

    status: int | None = None
    flaw: str | None = None  # what was wrong with the sandbox
    unproven: bool = False  # the flaw was found first, so the command was never started
    can_listen: bool = True  # whether it could have started a server on loopback


class Toolbox(Protocol):
    """Tools that we serve ourselves."""

    @property
    def declarations(self) -> list[Json]:
        """The name, description and `inputSchema` of each."""

    async def call(self, name: str, arguments: object) -> tuple[bool, str]:
        """Whether it worked, and the text for the model. An exception stops the turn, then propagates."""


class FileRules(NamedTuple):
    """What the user's own Codex settings, and any policy, say about a project's files."""

    denied: tuple[str, ...]  # what Codex would refuse to read, as .gitignore patterns
    guidance_names: tuple[str, ...]  # the files that Codex reads where a folder has no AGENTS.md
    under_policy: bool  # whether an administrator's policy was in force when these were read


@dataclass(frozen=True)
class ThreadSpec:
    sandbox: Sandbox
    choice: ModelChoice
    instructions: str
    durable: bool
    shell: bool
    tools: Toolbox | None = None  # a resumed thread has them only if it was started with them
    # From the run's `FileRules`. If False, a thread under a policy is refused: its denials were not read.
    under_policy: bool = False


@dataclass
class Budget:
    """What is left for some turns to share. A turn that overdraws it is stopped with `over_budget`."""

    commands: float = math.inf  # calls of any tool
    seconds: float = math.inf


@dataclass(frozen=True)
class Tokens:
    """A thread's token counts since it began."""

    input: int
    cached_input: int
    output: int
    reasoning: int


@dataclass(frozen=True)
class CodexInfo:
    version: str
    home: str


class Listener(Protocol):
    """Called in the turn's own task. An exception stops the turn as a cancel does, then propagates."""

    def received(self) -> None:
        """The thread now holds this turn's prompt, and a durable one can be resumed."""

    def activity(self, text: str) -> None:
        """One readable line; never private reasoning, tool output or the answer."""

    def usage(self, total: Tokens) -> None: ...

    def fence(self, state: Fence) -> None:
        """Called when a turn that should stop has not provably ended in time.

        That state lasts until `Thread.turn` returns or raises.
        """
