"""Who is calling, and what they may do. The CLI or the server that took the call fills this in."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from codex_workflow.workflow.sessions import HOST_VARIABLES
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import ChildEvent


class Peer(Protocol):
    """Where notifications go."""

    async def notify(self, method: str, params: Model) -> None:
        """Waits while the peer is behind with its reading."""

    def notify_nowait(self, method: str, params: Model, *, droppable: bool) -> None: ...


@dataclass(frozen=True)
class Caller:
    session_id: str | None = None  # the host's id for the session; a call's `sessionId` overrides it
    person: bool = False  # may loosen a review: waive, allow rounds, give a verdict or choose the model
    # An agent that runs our commands in a shell. It sees what a person sees, but may not loosen a review.
    in_shell: bool = False
    consent: str | None = None  # the `terms` of a `NeedsPerson` to which the user has just said yes
    # A hook has made its session live itself, and must not revive one that has since ended.
    is_hook: bool = False
    polls: bool = False  # on plain MCP, where reading a view is the only way that a message arrives
    wait_seconds: float = float("inf")  # how long a call waits if it has no `waitSeconds`
    on_event: Callable[[ChildEvent], None] | None = None  # gets the events of the run that the call waits for
    peer: Peer | None = None

    @property
    def at_console(self) -> bool:
        """Whether the caller uses our commands.

        Such a caller sees every workflow, and its messages name commands instead of MCP tools.
        """
        return self.person or self.in_shell

    def require_person(self, what: str) -> None:
        if not self.person:
            message = f"Only a person can {what}. Ask the user to run this in a terminal of their own."
            raise WorkflowError("wrong_phase", message)


def at_console() -> Caller:
    """The caller that runs this process from a terminal or an editor.

    It counts as a person, unless a variable shows that this is an agent's shell.
    """
    is_agent = any(map(os.environ.get, HOST_VARIABLES))
    return Caller(person=not is_agent, in_shell=is_agent)
