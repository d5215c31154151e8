"""What must hold for a plan that lands in parts. The Reviewer's word is read from Codex itself."""

import json
from collections import Counter, defaultdict

from tests.simulation.steering import CURRENT_CALL, blockers

ABOUT_A_PART = "This round is about one part of the plan"


def _with_status(record, *statuses):
    return {each["id"] for each in record["ledger"]["criteria"] if each["status"] in statuses}


class Parts:
    def __init__(self, invariants):
        self._world, self._demand, self._seen = invariants.world, invariants.demand, invariants.seen
        self._met = defaultdict(
            set
        )  # by workflow: the criteria that the Reviewer or a person last called met
        self._about_a_part = set()  # the workflows whose Reviewer was last asked about one part
        self._waived = defaultdict(set)  # by workflow: the criteria that a person has waived
        self._most_met = Counter()  # by workflow: the most criteria that one of its parts has met
        self._failures = Counter()  # by workflow: its failing rounds since the last progress

    def saved(self, old, new, in_a_run):
        """`old` is None for a new workflow."""
        if not new["task"]["planned"]:
            return
        key, (_, params, caller) = new["id"], CURRENT_CALL.get()
        ids = [each["id"] for each in new["ledger"]["criteria"]]
        self._demand(len(ids) == len(set(ids)), "a criterion has an id of its own", ids)
        if old is None:
            self._seen["copy of a plan"] += bool(new["task"]["parent"])
            return
        if (caller.person or caller.consent) and not in_a_run:
            self._note_ruling(old, new, getattr(params, "decision", None))
        if len(new["rounds"]) > len(old["rounds"]) and new["rounds"][-1]["by"] == "reviewer":
            self._note_verdict(new)
        if new["phase"] == "part_passed":
            self._seen["part passed"] += old["phase"] != "part_passed"
            self._demand(not blockers(new), "a part leaves nothing blocking", key)
            if len(self._met[key]) > self._most_met[key]:
                self._most_met[key], self._failures[key] = len(self._met[key]), 0
        elif new["phase"] in ("passed", "waiting_review_decision"):
            self._failures[key] = 0
            if not new["task"]["parent"]:  # a subagent's copy stands only for its part
                self._check_pass(new)

    def _note_ruling(self, old, new, decision):
        key = new["id"]
        self._failures[key] = 0
        self._waived[key] |= _with_status(new, "waived")
        self._met[key] |= _with_status(old, "unchecked") & _with_status(new, "met")
        if (old["phase"], decision) == ("part_passed", "accept"):
            self._about_a_part.discard(key)
            self._seen["plan ended by a person"] += 1

    def _note_verdict(self, record):
        """The scripted Reviewer signs each answer with the id of its turn."""
        key, signed = record["id"], record["rounds"][-1]["summary"].split()
        turns = [turn for turn in self._world.codex.turns if turn.id in signed]
        said = [each for turn in turns for each in json.loads(turn.last_message)["criteria"]]
        doubted = {each["id"] for each in said if each["status"] != "met"}
        self._met[key] = {each["id"] for each in said} - doubted & _with_status(record, "met")
        self._about_a_part -= {key}
        self._about_a_part |= {key for turn in turns if is_about_a_part(turn)}
        self._demand(key in self._about_a_part or not record["task"]["parent"], "a copy is only a part", key)
        checks = {entry["id"] for entry in record["ledger"]["entries"] if entry["kind"] == "check"}
        self._failures[key] += bool(blockers(record) - checks)
        self._seen["failing round after a part"] += bool(self._failures[key] and self._most_met[key])
        bounded = self._failures[key] <= self._world.settings.max_review_cycles
        self._demand(bounded, "failing rounds are bounded", key)

    def _check_pass(self, record):
        key = record["id"]
        self._seen["plan passed after a part"] += bool(self._most_met[key])
        self._demand(key not in self._about_a_part, "a part does not pass the plan", key)
        in_force = {each["id"] for each in record["ledger"]["criteria"] if each["status"] != "dropped"}
        owed = in_force - self._met[key] - self._waived[key]
        self._demand(not owed, "a plan passes only with its criteria", sorted(owed))


def is_about_a_part(turn):
    """A turn that repairs an answer has the same key as the one that asked for it, up to a dot."""
    asked = turn.key.partition(".")[0]
    return any(ABOUT_A_PART in each.prompt for each in turn.thread.turns if each.key.startswith(asked))
