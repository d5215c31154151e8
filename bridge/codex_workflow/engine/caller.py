"""Who is calling, as the face that took the call knows it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import ChildEvent


class Peer(Protocol):
    """Where notifications go."""

    async def notify(self, method: str, params: Model) -> None:
        """Waits while the peer is behind with its reading."""

    def notify_nowait(self, method: str, params: Model, *, droppable: bool) -> None: ...


@dataclass(frozen=True)
class Caller:
    session_id: str | None = None  # the host's id for the session; a call's `sessionId` overrides it
    person: bool = False  # at the CLI or in an editor: sees every workflow and may overrule the Reviewer
    consent: str | None = None  # the `terms` of a `NeedsPerson` to which the user has just said yes
    # A hook has made its session live itself, and must not revive one that has since ended.
    is_hook: bool = False
    polls: bool = False  # on plain MCP, where reading a view is the only way that a message arrives
    wait_seconds: float = float("inf")  # how long a call waits if it has no `waitSeconds`
    on_event: Callable[[ChildEvent], None] | None = None  # gets the events of the run that the call waits for
    peer: Peer | None = None
