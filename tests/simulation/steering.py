"""What must hold when people and agents steer: questions, amendments, consent, reports and hand-overs."""

from collections import Counter, defaultdict
from contextvars import ContextVar

from codex_workflow.store.nudges import due_nudges
from codex_workflow.workflow.record import Workflow
from codex_workflow.workflow.view import Liveness, usage_of, view_of

CURRENT_CALL = ContextVar("the method, params and caller that this task serves, or that launched its run")
_UNTOUCHED_BY_A_QUESTION = (
    "phase",
    "ledger",
    "rounds",
    "verdict",
    "allowance",
    "error",
    "submissionState",
    "task",
)


class Consent(str):
    """The terms that a user said yes to, with what they were shown."""

    def __new__(cls, terms, record, decision):
        consent = super().__new__(cls, terms)
        consent.about = (situation(record), decision)
        return consent


def situation(record):
    return record["id"], record["ledger"], record["rounds"], record["task"]["amendments"]


def job_of(record):
    """Apart from a question."""
    return None if (record["job"] or {}).get("role") == "question" else record["job"]


def blockers(record):
    entries, criteria = record["ledger"]["entries"], record["ledger"]["criteria"]
    return {
        *(entry["id"] for entry in entries if entry["blocking"] and entry["status"] == "open"),
        *(criterion["id"] for criterion in criteria if criterion["status"] == "unmet"),
    }


def _items(record):
    return {item["id"]: item for kind in record["ledger"].values() for item in kind}


def _after_a_crash(record):
    """What callers would see if its run, if it has one, died now."""
    view = view_of(Workflow.model_validate(record), Liveness(), usage_of((), False), None)
    return view.outcome, view.action, view.process_state, view.continuation, view.next


class Steering:
    def __init__(self, invariants):
        self._world, self._records, self._demand = invariants.world, invariants.records, invariants.demand
        self._unjudged = {}  # by workflow: the turns that had started before its latest amendment
        self._shielded = defaultdict(dict)  # by workflow and blocker: its content at an agent's amendment
        self._speakers = defaultdict(set)  # by session: the engines that have it attached
        self._ended = set()
        self.detaches = Counter()  # by engine and session

    def detaching(self, engine, session):
        self._speakers[session].discard(engine)
        self._ended.add(session)
        self.detaches[engine, session] += 1

    def attached(self, engine, session):
        self._speakers[session].add(engine)
        self._ended.discard(session)

    def answered(self, question, answer):
        """The scripted model answers with the id of its turn."""
        turn = next(turn for turn in self._world.codex.turns if turn.id == answer)
        opening = next(each for each in turn.thread.turns if each.key[:12] == turn.key[:12])
        self._demand(question in opening.prompt, "an answer is to its question", question)

    def saved(self, old, new, in_a_run, nudge):
        """`old` is None for a new workflow."""
        method, params, caller = CURRENT_CALL.get()
        self._check_report(old, new, nudge)
        if old is None:
            return
        if method == "workflow/ask":
            self._check_question(old, new)
        by_a_person = caller.person and not in_a_run
        if method == "workflow/decide" and caller.consent and not _is_the_agents_choice(old, params):
            agreed = caller.consent.about == (situation(old), params.decision)
            self._demand(agreed, "consent is for one state", new["id"])
            by_a_person = True
        self._check_amendments(old, new, by_a_person and method == "workflow/decide" and params.decision)
        self._check_blockers(old, new, by_a_person)
        if not (caller.person or in_a_run):
            self._check_holder(old, new, method, getattr(params, "session_id", None) or caller.session_id)
        elif method == "workflow/reassign" and params.must_exist:
            self._check_reassignment(new)

    def passed(self, key):
        self._demand(key not in self._unjudged, "an amendment is judged before a pass", key)

    def at_rest(self):
        """Call it when no run is left."""
        db = self._world.db
        sql = "SELECT id, session_id FROM workflows WHERE active AND nudge NOT NULL AND job_id NOT NULL"
        for key, session in db.rows(sql):
            due = key in [nudge.workflow_id for nudge in due_nudges(db, session, None, None)]
            self._demand(due or job_of(self._records[key]), "a dead question stops no nudge", key)

    def _check_question(self, old, new):
        changed = [name for name in _UNTOUCHED_BY_A_QUESTION if old[name] != new[name]]
        self._demand(not (changed or job_of(old) or job_of(new)), "a question changes nothing", changed)
        self._demand(_after_a_crash(old) == _after_a_crash(new), "a question changes no outcome", new["id"])

    def _check_amendments(self, old, new, ruling):
        key, judge = new["id"], len(new["rounds"]) > len(old["rounds"]) and new["rounds"][-1]["by"]
        if len(new["task"]["amendments"]) > len(old["task"]["amendments"]):
            self._unjudged[key] = {turn.id for turn in self._world.codex.turns}
            if new["task"]["amendments"][-1]["by"] == "agent":
                own = (name for name in blockers(old) if _items(old)[name].get("kind") != "check")
                self._shielded[key] |= dict.fromkeys(own, Workflow.model_validate(old).fingerprint)
        elif judge == "reviewer":
            early = self._unjudged.pop(key, set()) & set(new["rounds"][-1]["summary"].split())
            self._demand(not early, "a verdict knows of the amendment", key)
        elif ruling == "accept" or judge == "person":
            self._unjudged.pop(key, None)
        if new["phase"] in ("passed", "waiting_review_decision"):
            due = blockers(new) | {
                name for name, item in _items(new).items() if item["status"] == "unchecked"
            }
            self._demand(not due, "a pass leaves nothing due", due)

    def _check_blockers(self, old, new, by_a_person):
        shielded, judged = self._shielded[new["id"]], len(new["rounds"]) > len(old["rounds"])
        for name in blockers(old) - blockers(new):
            status, content = _items(new)[name]["status"], shielded.pop(name, None)
            if by_a_person or self._is_ruled_elsewhere(new, name):
                continue
            if status == "later" and judged:  # it is put off, and still owed
                shielded |= {name: content} if content else {}
            elif content:
                fixed = judged and status != "withdrawn" and new["rounds"][-1]["fingerprint"] != content
                self._demand(fixed, "an agent's amendment removes no blocker", name)
            elif not judged:
                asked = status == "dropped" and any(
                    each["by"] == "person" for each in new["task"]["amendments"]
                )
                self._demand(asked, "only a person removes a blocker", name)
        reopened = old["phase"] == "blocked" != new["phase"]
        self._demand(by_a_person or not reopened, "only a person unblocks", new["id"])

    def _is_ruled_elsewhere(self, record, name):
        """Whether another workflow that holds this finding has had it waived or withdrawn."""
        item, others = _items(record)[name], (r for r in self._records.values() if r["id"] != record["id"])
        key = item.get("origin") or f"{record['id']}:{name}"
        theirs = (
            i for r in others for i in _items(r).values() if key in (i.get("origin"), f"{r['id']}:{i['id']}")
        )
        return any(each["status"] in ("waived", "withdrawn", "dropped") for each in theirs)

    def _check_report(self, old, new, nudge):
        if new["work"]["reportOnly"]:
            over = new["phase"] in ("reported", "passed")
            # A new report may take another's reading, and have only its checks still to run.
            is_judged = len(new["rounds"]) > len(old["rounds"] if old else ()) and (old or not new["job"])
            self._demand(over or not is_judged, "a report ends with its verdict", new["phase"])
            self._demand(nudge is None, "a report never nudges", new["id"])
        self._demand(
            new["work"]["reportOnly"] or new["phase"] != "reported", "only a report is reported", new["id"]
        )

    def _check_holder(self, old, new, method, session):
        """A run is held to its session by its lease."""
        self._demand(new["sessionId"] == session, "one session holds a workflow", new["id"])
        if (last := old["sessionId"]) != session:
            live = any(
                b.alive and not b.stopping and b.engine in self._speakers[last] for b in self._world.bridges
            )
            left = last in self._ended and not live and old["task"]["planned"]
            self._demand(left and method == "workflow/resume", "one session holds a workflow", new["id"])

    def _check_reassignment(self, new):
        session = new["sessionId"]
        known = session in self._speakers or any(r["sessionId"] == session for r in self._records.values())
        self._demand(known, "a workflow goes to a known session", session)


def _is_the_agents_choice(record, params):
    return record["phase"] == "waiting_review_decision" and params.decision != "waive"
