"""What must hold after every step of a simulation. It reads SQLite and Codex, not the engine's opinion."""

import json
from collections import defaultdict
from contextvars import ContextVar

import trio

from tests.simulation.faults import is_faulty
from tests.simulation.hearing import Hearing
from tests.simulation.parts import Parts
from tests.simulation.steering import Steering, blockers

CURRENT_LEASE = ContextVar("the lease of the run that this task belongs to", default=None)
_JOB_ID_LENGTH = 12  # a turn's key starts with the id that its job was first given
_MAX_STEPS_AT_ONCE = 10_000  # with no time passing


class Broken(AssertionError):
    pass


class Invariants(trio.abc.Instrument):
    def __init__(self, world, show, seen):
        self.world, self._show, self.seen = world, show, seen
        self.records, self.leases = {}, {}  # as last committed
        self.robbed = set()  # (workflow, owner): its lease was taken while it lived
        self.breach = None
        self.on_breach = lambda: None
        self._workflow_of_job = {}
        self._content_of = {}  # by turn: what its copy held when it started
        self._read = set()  # the contents on which a Reviewer has given a verdict
        self._last_seen, self._dirty = None, False
        self._instant, self._steps = 0, 0
        self.steering, self.parts, self.hearing = Steering(self), Parts(self), Hearing(self)

    def note(self, *event):
        self._show(f"{trio.current_time():.2f}", *event)

    def demand(self, condition, rule, detail=""):
        """Never raises: the engine would take that for a bug of its own, and carry on."""
        if not condition and not self.breach:
            self.breach = Broken(f"{rule}: {detail}")
            self.on_breach()

    def saved(self, bridge, record, nudge):
        """A record has been committed. Call it before `leased`, for the same transaction."""
        record = json.loads(record)
        key, job, rounds = record["id"], record["job"], record["rounds"]
        old = self.records.get(key, {"revision": 0, "phase": None, "job": None, "rounds": []})
        self.note(bridge.me, "saved", key, record["revision"], record["phase"], record["error"])
        self.demand(record["revision"] == old["revision"] + 1, "no write is lost", key)
        self.demand(old["phase"] != "cancelled" or record["phase"] == "cancelled", "cancelled stays", key)
        if lease := CURRENT_LEASE.get():
            self.demand(old["job"] and old["job"]["id"] == lease.job_id, "no write by a former owner", key)
            self.demand(old["sessionId"] == lease.session_id, "one session holds a workflow", key)
            self.wrote(bridge)
        adopted = any("that verdict" in notice for notice in record["notices"])
        free = [each for each in rounds[adopted:] if each["by"] == "code"]
        self.demand(
            record["allowance"]["used"] == len(rounds) - adopted - len(free), "cycles equal verdicts", key
        )
        self.demand(rounds[: len(old["rounds"])] == old["rounds"], "no verdict is lost", key)
        if old["revision"] and len(rounds) > len(old["rounds"]):
            if rounds[-1]["by"] != "person":
                self._check_checks(record)
            if rounds[-1]["by"] == "reviewer":
                self._check_verdict(record)
            if rounds[-1]["by"] != "code":
                self._read.add(rounds[-1]["fingerprint"])
        if record["phase"] in ("passed", "part_passed", "waiting_review_decision"):
            self.demand(rounds[-1]["fingerprint"] in self._read, "a pass was read", key)
        if job:
            self._workflow_of_job[job["turnKey"][:_JOB_ID_LENGTH]] = key
        self.steering.saved(self.records.get(key), record, bool(lease), nudge)
        self.parts.saved(self.records.get(key), record, bool(lease))
        self.hearing.saved(key)
        self.records[key] = record

    def passed(self, given):
        """A pass has been committed, after its workflow's record."""
        record = self.records[given["workflowId"]]
        self.demand(not blockers(record), "no blocker stands in a pass", record["id"])
        self.demand(given["new"] in self._read, "a pass was read", record["id"])
        waived = any((e["kind"], e["status"]) == ("check", "waived") for e in record["ledger"]["entries"])
        statuses = {check["status"] for check in given["checks"]}
        self.demand(waived or statuses <= {"passed"}, "a pass has passed its checks", record["id"])
        self.steering.passed(record["id"])

    def _check_checks(self, record):
        verdict, files_in = record["rounds"][-1], self.world.workspaces.files_in
        faulty = is_faulty(files_in(verdict["fingerprint"]))
        failed = "failed_before" if is_faulty(files_in(record["work"]["baseline"])) else "failed"
        # If the sandbox breaks down under the baseline's run, the failure stands.
        true = {"not_run", *(("failed", failed) if faulty else ("passed",))}
        statuses = [check["status"] for check in record["verdict"]["checks"]]
        self.demand(len(statuses) == len(self.world.settings.checks), "a verdict has its checks", statuses)
        self.demand(true.issuperset(statuses), "a check tells the truth", statuses)
        found = {entry["status"] for entry in record["ledger"]["entries"] if entry["kind"] == "check"}
        blocks = {*statuses} <= {"passed"} or found & {"open", "waived"}
        self.demand(blocks, "a failed check blocks", found)
        # A report has no next round to be read in.
        stops = "failed" in statuses and "open" in found and not record["work"]["reportOnly"]
        self.demand(stops == record["verdict"]["unread"], "a failed check costs no turn", found)
        self.demand(not stops or verdict["by"] == "code", "a failed check costs no turn", found)

    def _check_verdict(self, record):
        """The scripted Reviewer signs each answer with the id of its turn."""
        *earlier, latest = (set(entry["summary"].split()) for entry in record["rounds"])
        completed = {turn.id for turn in self.world.codex.turns if turn.status == "completed"}
        self.demand(latest <= completed, "a verdict comes from a completed turn", latest)
        self.demand(not any(latest & turns for turns in earlier), "a verdict is applied once", latest)
        read = {self._content_of.get(turn) for turn in latest}
        self.demand(
            read == {record["rounds"][-1]["fingerprint"]}, "a verdict is about the copy that was read", read
        )

    def wrote(self, bridge):
        """A run has committed something other than its lease."""
        if lease := CURRENT_LEASE.get():
            held = self.leases.get(lease.workflow_id) == (bridge.me, lease.epoch)
            self.demand(held, "no write by a former owner", lease)

    def leased(self, bridge, rows):
        for key, owner, epoch in rows:
            old_owner, old_epoch = self.leases.get(key, (None, 0))
            self.demand(epoch >= old_epoch, "an epoch only grows", key)
            if epoch > old_epoch and old_owner and bridge.is_alive(old_owner):
                self.robbed.add((key, old_owner))
            if (owner, epoch) != (old_owner, old_epoch):
                self.note("lease", key, owner, epoch)
            self.leases[key] = owner, epoch
        self._dirty = True

    def after_task_step(self, task):
        now = trio.current_time()
        self._instant, self._steps = now, self._steps + 1 if now == self._instant else 0
        self.demand(self._steps < _MAX_STEPS_AT_ONCE, "no call spins", task.name)
        turns, violations = self.world.codex.turns, self.world.codex.violations
        self.demand(not violations, "Codex is used as it must be", violations)
        if self._dirty or (len(turns), len(self.world.copies.lent)) != self._last_seen:
            self._dirty, self._last_seen = False, (len(turns), len(self.world.copies.lent))
            self._check_live_turns()
            for check in self.world.codex.checks:
                self.demand(
                    not check.live or check.cwd in self.world.copies.lent, "a live check has its copy"
                )

    def _check_live_turns(self):
        by_workflow = defaultdict(list)
        for turn in self.world.codex.live_turns:
            key = self._workflow_of_job[turn.key[:_JOB_ID_LENGTH]]
            self._check_copy(turn)
            owner = next(bridge.me for bridge in self.world.bridges if turn.process in bridge.processes)
            if self.leases[key][0] == owner:
                by_workflow[key].append(turn)
            else:  # a robbed owner needs a moment to stop its turn
                self.demand((key, owner) in self.robbed, "a live turn has a lease", turn)
        for turns in by_workflow.values():
            parts = {(turn.kind, turn.key.partition(".")[0]) for turn in turns}  # less `.repair`, `.again`
            of_one_review = len(parts) == 1 and turns[0].kind == "review"
            seats = sum(turn.thread.durable for turn in turns)
            self.demand(len(turns) == 1 or (of_one_review and seats <= 1), "one live turn", (parts, turns))

    def _check_copy(self, turn):
        content = self.world.copies.lent.get(turn.thread.params["cwd"])
        unchanged = content and content == self._content_of.setdefault(turn.id, content)
        self.demand(unchanged, "a live turn has its copy", turn)
        shell, started_with = turn.thread.params["config"]["features.shell_tool"], turn.thread.first_params
        can_look = (shell and self.world.codex.sandbox_works) or (
            not shell and "dynamicTools" in started_with
        )
        self.demand(can_look or turn.kind == "alignment", "a model can look", turn)

    def ended(self, bridge, process):
        """A bridge is ending a Codex process."""
        codex = self.world.codex
        given_up = {params["turnId"] for method, params in codex.requests if method == "turn/interrupt"}
        for turn in codex.live_turns:
            if turn.process is process and turn.started and not bridge.stopping:
                excused = turn.id in given_up or turn.thread.id in codex.slow_starts
                self.demand(excused, "Codex is not ended under a wanted turn", turn)

    def at_rest(self):
        for thread in self.world.codex.threads.values():
            self.demand(thread.releases <= thread.loads, "a thread is released once", thread)
            answered = [
                turn.key
                for turn in thread.turns
                if turn.status == "completed" and any(item["type"] == "agentMessage" for item in turn.items)
            ]
            self.demand(len(answered) == len(set(answered)), "no answer is paid for twice", thread)
        for call in self.world.calls:
            if revision := getattr(call.outcome, "revision", 0):
                stored = self.world.row(call.outcome.id)[0]["revision"]
                self.demand(stored >= revision, "nothing acknowledged is lost", call.outcome.id)
