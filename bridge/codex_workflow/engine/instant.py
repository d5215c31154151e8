"""Operations that need no running engine, for git hooks, host hooks, shell completion and handshakes.

Those run on every turn or keystroke, so each function imports what it needs at the last moment.
"""

import time
from collections.abc import Callable
from contextlib import closing
from typing import TYPE_CHECKING

from codex_workflow.store.database import Database
from codex_workflow.system.paths import state_dir

if TYPE_CHECKING:
    from codex_workflow.engine.operations.branch import BranchStatus as BranchStatus
    from codex_workflow.engine.operations.verification import Verification as Verification
    from codex_workflow_protocol.views import Message


def verify(cwd: str, staged: bool, commit: str | None) -> "Verification":
    from codex_workflow.engine.operations import verify

    return verify.verify(cwd, staged, commit)


def verify_push(cwd: str, pushes: list[tuple[str, str, str | None]] | None) -> "list[Verification]":
    from codex_workflow.engine.operations import verify

    return verify.verify_push(cwd, pushes)


def branch_status(cwd: str) -> "BranchStatus":
    from codex_workflow.engine.operations import branch

    return branch.branch_status(cwd)


def base_to_review(cwd: str, afresh: bool) -> "tuple[str, int] | None":
    """The branch's base and the count of commits since, if a plain `review` should start from there."""
    from codex_workflow.engine.operations import branch

    ahead = branch.base_to_review(cwd, afresh)
    return ahead and (ahead.base, ahead.commits)


def unread_commits(cwd: str) -> tuple[str, tuple[str, ...]] | None:
    from codex_workflow.engine.operations import branch

    return branch.unread_commits(cwd)


def mask_for(workflow_id: str) -> Callable[[str], str]:
    """A function that masks the secrets in any text about this workflow."""
    from codex_workflow.engine.operations import outgoing

    return outgoing.masker_of(workflow_id).text


def instructions(for_dispatcher: bool) -> str:
    """What an MCP host tells its model about us."""
    from codex_workflow.engine.sessions import policy

    return policy.dispatcher_instructions() if for_dispatcher else policy.instructions()


def turn_starting(session_id: str, agent: str | None, cwd: str) -> str | None:
    """The same as `session/turnStarting`."""
    from codex_workflow.engine.sessions.turns import Starting

    with closing(Database(state_dir())) as db:
        if not (starting := Starting(db, session_id, agent, cwd)).has_work:
            return None
        from codex_workflow.workspace.workspaces import Workspaces

        starting.look(Workspaces(state_dir()), time.time())
        return starting.conclude()


def nudge(session_id: str, agent: str | None, turn: str | None, cwd: str | None) -> str | None:
    """The same as `session/turnStopping`."""
    from codex_workflow.engine.sessions.turns import Stopping

    with closing(Database(state_dir())) as db:
        if not (db.path.exists() and (stopping := Stopping(db, session_id, agent, turn, cwd)).has_work):
            return None
        from codex_workflow.workspace.workspaces import Workspaces

        stopping.look(Workspaces(state_dir()))
        return stopping.conclude()


def recap(session_id: str, agent: str | None) -> str | None:
    """The same as `session/recap`."""
    from codex_workflow.store.recaps import unfinished_work
    from codex_workflow.workflow.recap import recap_text

    with closing(Database(state_dir())) as db:
        return recap_text(unfinished_work(db, session_id, agent)) if db.path.exists() else None


def relay_message(session_id: str, cwd: str, host: int, idle: bool, tell: Callable[[str], None]) -> bool:
    """Wait for the session's next message, and `tell` it. False if there was none."""
    while message := _await_message(session_id, cwd, host, idle):
        from codex_workflow.engine.sessions.listener import hand_over

        if hand_over(message, tell):
            return True
    return False


def _await_message(session_id: str, cwd: str, host: int, idle: bool) -> "Message | None":
    """Keep a session live until it has a message, or until it or its `host` process ends.

    `idle` means that the agent has nothing to do. This then waits for any message, unless another process
    already waits for the session. Without `idle`, it waits only if a message is expected.
    """
    from codex_workflow.store.bequests import has_left
    from codex_workflow.store.nudges import news_is_coming
    from codex_workflow.store.owners import LockFileOwners
    from codex_workflow.store.presence import Presence

    with closing(Database(state_dir())) as db, closing(LockFileOwners(state_dir())) as owners:
        presence = Presence(db, owners)
        if idle:
            should_wait = session_id not in presence.live(None)
        else:
            should_wait = db.path.exists() and news_is_coming(db, session_id)
        if not should_wait:
            return None
        from codex_workflow.workspace.workspaces import Workspaces

        root = Workspaces(state_dir()).root(cwd)
        with db.transaction():
            # The session may have ended meanwhile, as when the user had already typed `/clear`. Making it
            # live again would reclaim the plan that it has just left for the next session.
            if has_left(db, session_id) or (idle and session_id in presence.live(None)):
                return None
            presence.enter(session_id, cwd, root)
        from codex_workflow.engine.sessions.listener import next_message

        return next_message(owners, session_id, cwd, host, idle)


def begin_session(session_id: str) -> None:
    from codex_workflow.store import bequests

    with closing(Database(state_dir())) as db:
        if db.path.exists():
            bequests.reclaim(db, session_id)


def offer(session_id: str, cwd: str) -> str | None:
    """The `offer` that `session/attach` would make."""
    from codex_workflow.store import bequests

    with closing(Database(state_dir())) as db:
        if not (db.path.exists() and (left := bequests.on_offer(db, session_id, time.time()))):
            return None
    from codex_workflow.engine.sessions.offer import offer_at
    from codex_workflow.workspace.workspaces import Workspaces

    return offer_at(Workspaces(state_dir()), left, cwd)


def end_session(session_id: str) -> None:
    from codex_workflow.store import bequests, presence

    with closing(Database(state_dir())) as db:
        if db.path.exists():
            bequests.leave(db, session_id)  # first, so that no listener can begin between the two
            presence.end_session(db, session_id)


def is_approved(session_id: str, workflow_id: str | None) -> bool:
    """Whether the user has already let this workflow send work to Codex."""
    from codex_workflow.store import approvals

    with closing(Database(state_dir())) as db:
        return db.path.exists() and approvals.is_approved(db, session_id, workflow_id)


def workflows_starting(prefix: str) -> list[tuple[str, str]]:
    """The ids of the latest workflows that start with `prefix`, each with a short description."""
    from codex_workflow.store.store import Store
    from codex_workflow.workflow.text import one_line

    with closing(Store(state_dir())) as store:
        ids = [key for key in store.records.recent_ids() if key.startswith(prefix)][:50]
        records = filter(None, map(store.records.get, ids))
        return [(record.id, one_line(f"{record.phase} {record.task.text[:200]}", 60)) for record in records]


def load_scanner() -> None:
    """Begin loading the scanner for credentials, in a thread that the process waits for as it exits."""
    from codex_workflow.workspace.masking import scanner

    scanner.load_in_background()


def is_repository(folder: str) -> bool:
    from codex_workflow.workspace.git.repository import has_git

    return has_git(folder)


def codex_program() -> list[str]:
    """The command of the Codex that reviews use."""
    from codex_workflow.codex.link import codex_command
    from codex_workflow.settings import load_settings

    return codex_command(load_settings().codex_command)
