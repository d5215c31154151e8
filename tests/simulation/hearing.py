"""What must hold of what each agent of a session is told: nudges, messages and the recap."""

import re
from collections import Counter

from tests.simulation.steering import CURRENT_CALL, blockers

MAX_NUDGES = 2
_NAMED = re.compile(r"codex-workflow ?(\w*), in (/[\w.]+)")


def folder_of(agent):
    """The main agent works in `/a`, and each subagent in a worktree of its own."""
    return f"/a.{agent}" if agent else "/a"


class Hearing:
    def __init__(self, invariants):
        self._records, self._demand, self._seen = invariants.records, invariants.demand, invariants.seen
        self._for_edits = Counter()  # by agent: its nudges for edits since some workflow last moved
        self._for_loops = Counter()  # by workflow and number of verdicts
        self._taken_over = set()  # the workflows that the main agent has sent for review
        self._revisions = {}  # by agent: of all workflows together, just before its last turn began

    def saved(self, key):
        method, params, _ = CURRENT_CALL.get()
        if method == "workflow/review" and not params.agent_id:
            self._taken_over.add(key)

    def posted(self, key):
        """Every message goes to the main agent."""
        is_apart = self._records[key]["agent"] and key not in self._taken_over
        self._demand(not is_apart, "no message is about a subagent's worktree", key)

    def turn_began(self, agent, revisions_before):
        """`revisions_before` is what `revisions` gave just before. It is None if the call met a fault."""
        if self._revisions.get(agent) != self.revisions():
            self._for_edits[agent] = 0
        if revisions_before is not None:
            self._revisions[agent] = revisions_before

    def revisions(self):
        return sum(record["revision"] for record in self._records.values())

    def nudged(self, agent, text, has_edited):
        key, root = _NAMED.match(text).groups()
        self._demand(root == folder_of(agent), "a nudge is about its agent's folder", (agent, root))
        self._seen[f"nudge for {'a loop' if key else 'edits'}{' of a subagent' * bool(agent)}"] += 1
        if key:
            counts, name = self._for_loops, (key, len(self._records[key]["rounds"]))
        else:
            self._demand(has_edited, "a turn with no edit gets no nudge", agent)
            counts, name = self._for_edits, agent
        counts[name] += 1
        self._demand(counts[name] <= MAX_NUDGES, "nudges are bounded", name)

    def recapped(self, agent, text):
        """Call it only if no workflow has moved since the recap was asked for."""
        roots = set(re.findall(r", in (/[\w.]+) \(phase", text or ""))
        foreign = roots - {folder_of(agent), folder_of(None)}
        self._demand(not (agent and foreign), "a subagent's recap has no other's worktree", sorted(foreign))
        for key, record in self._records.items():
            if record["agent"] == agent and record["phase"] in ("executing", "fixing", "part_passed"):
                self._demand(key in (text or ""), "the recap names the unfinished work", key)
        if text:
            due = blockers(self._records[_NAMED.match(text)[1]])
            self._seen["recap with blockers"] += bool(due)
            unnamed = sorted(due - set(re.findall(r"\b[FC]\d+\b", text)))
            self._demand(not unnamed, "the recap names every blocker", unnamed)
