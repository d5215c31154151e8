"""What happens when an agent's turn starts and when it stops, for hooks and for the bridge alike.

Each is three steps: read the store, look at the files, and write the store. The bridge has a worker thread
take the middle one. A hook runs all three, so this imports neither trio nor pydantic, and nothing that runs
git until there is work to look at.
"""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from codex_workflow.store import nudges, turns
from codex_workflow.store.database import Database
from codex_workflow.store.loops import latest_loops, plans_above
from codex_workflow.workflow.reminders import first_review_step, nudge_text, subagent_briefing
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.engine.sessions.edits import Edits
    from codex_workflow.workspace.workspaces import Workspaces

_TRUE = ("true", "1", "yes", "on", "t", "y")  # the words that the settings' model reads as true


class Starting:
    """Notes the files at the start of a turn, so that `Stopping` can tell whether the agent has edited.

    It does so if `review_before_stop` is set, and for a subagent whose session has a plan.
    """

    def __init__(self, db: Database, session_id: str, agent: str | None, cwd: str) -> None:
        from codex_workflow.settings_files import typed_values

        self._db, self._session_id, self._agent, self._cwd = db, session_id, agent, cwd
        self._plans = plans_above(db, session_id, agent) if agent and db.path.exists() else []
        settings = typed_values("review_before_stop", Path(cwd))
        is_asked_for = bool(settings) and str(settings[0]).lower() in _TRUE
        self.has_work = is_asked_for or bool(self._plans)
        self._turn: turns.Turn | None = None

    def look(self, workspaces: "Workspaces", now: float) -> None:
        from codex_workflow.engine.sessions.edits import turn_at

        with suppress(WorkflowError):  # no review could begin there either, as in a home folder
            self._turn = turn_at(workspaces, self._cwd, now)

    def conclude(self) -> str | None:
        """What a subagent is told of the session's plan."""
        if self._turn:
            turns.begin_turn(self._db, self._session_id, self._agent, self._turn, _max_nudges())
        return next((subagent_briefing(p.workflow_id, p.root, p.task) for p in self._plans), None)


def _max_nudges() -> int:
    from codex_workflow.settings_files import DEFAULT_NUDGES, typed_values

    limit = str(next(iter(typed_values("max_nudges")), ""))
    return int(limit) if limit.isdecimal() else DEFAULT_NUDGES  # a review reports a bad value


class Stopping:
    """Decides whether to nudge an agent that is about to stop with a loop or edits unreviewed."""

    def __init__(
        self, db: Database, session_id: str, agent: str | None, turn_id: str | None, cwd: str | None
    ) -> None:
        self._db, self._session_id, self._agent = db, session_id, agent
        self._turn_id, self._cwd = turn_id, cwd
        self._due = nudges.due_nudges(db, session_id, agent, turn_id)
        self._turn = turns.open_turn(db, session_id, agent)
        self.has_work = bool(self._due or self._turn)
        self._loops = latest_loops(db, session_id, agent) if self.has_work else []
        self._nudge: nudges.DueNudge | None = None
        self._edits: Edits | None = None

    def look(self, workspaces: "Workspaces") -> None:
        if self._due:
            from codex_workflow.engine.sessions.nudge import nudge_to_give

            self._nudge = nudge_to_give(workspaces, self._due, self._loops, self._cwd, self._agent)
        if self._turn and not self._nudge:
            from codex_workflow.engine.sessions.edits import edits_with_no_loop

            cwd = self._cwd or self._turn.root
            with suppress(WorkflowError):  # the agent may have deleted the folder that it is in
                self._edits = edits_with_no_loop(workspaces, self._turn, self._loops, cwd, self._agent)

    def conclude(self) -> str | None:
        """The nudge, if one is still due. It is counted as given."""
        if not (self._turn or self._nudge):
            return None
        with self._db.transaction():
            text = self._for_a_loop(self._nudge) if self._nudge else self._for_edits(self._edits)
            turns.end_turn(self._db, self._session_id, self._agent)
        return text

    def _for_a_loop(self, nudge: nudges.DueNudge) -> str | None:
        is_due = nudges.spend_nudge(self._db, self._session_id, self._agent, self._turn_id, nudge)
        return nudge.text if is_due else None

    def _for_edits(self, edits: "Edits | None") -> str | None:
        if edits is None:
            return None
        db, session_id, agent, place = self._db, self._session_id, self._agent, edits.place
        main_turn = turns.open_turn(db, session_id, None) if agent else None
        if main_turn and main_turn.root == place.root:
            return None  # the subagent shares the main agent's folder, so the main agent is nudged for both
        if not turns.spend_nudge_on_edits(db, session_id, agent, place.root, edits.files):
            return None
        plans = plans_above(db, session_id, agent) if agent else []
        plan_id = next((plan.workflow_id for plan in plans if plan.repository == place.repository), None)
        return nudge_text(None, place.root, first_review_step(plan_id, edits.base))
