"""Takes the steps of a week, asks the product, and has the oracle judge each answer."""

import shlex
from collections import Counter
from contextlib import suppress
from inspect import isawaitable
from pathlib import Path
from random import Random

from codex_workflow.engine import instant
from codex_workflow.engine.caller import Caller
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.operations import OPERATIONS
from tests.simulation.week.oracle import Oracle, blockers_of, demand, word_of
from tests.simulation.week.people import NotNow, People

RANGE = "origin/main..HEAD"
GATES = ("working", "staged", "commit", "range", "push")
_BY_HAND = ("revert", "pick", "uncommit", "squash", "merge_ours", "checkout_ours")
_OPTIONS = {"--staged": "staged", "--report": "report_only", "--base": "base", "--commit": "commit"}


class Week:
    """A step is a method of this class with `_do_` before its name, or else a method of `People`."""

    def __init__(self, team, history, seed, failure):
        self.log, self.totals = [], Counter()
        self._history, self._random, self._sampler = history, Random(seed), Random(f"gates {seed}")
        self._people = People(team, history, self._random)
        self.oracle = Oracle(history, self._random, failure)
        self._loop = self._objector = None  # the ids of the latest loop, and of the latest with blockers

    async def live(self, engine, steps, sampled):
        """After each step it tries every gate, or one of them if `sampled`."""
        self._engine = engine
        self.oracle.note_step(by_hand=False)
        for step in steps:
            self.log.append(step)
            name, *arguments = step.split(":")
            conflicts = self._people.conflicts_met
            if name not in ("cure", "passing"):
                self._people.resolve()
            try:
                action = getattr(self, f"_do_{name}", None) or getattr(self._people, name)
                if isawaitable(result := action(*arguments)):
                    await result
            except NotNow:
                self.log.append("  not now")
                if sampled and self._history.is_clean and name not in _BY_HAND:
                    continue
            by_hand = name in _BY_HAND or conflicts != self._people.conflicts_met or self._history.conflicts()
            self.oracle.note_step(by_hand)
            if self._loop and (not sampled or self._sampler.random() < 0.3):
                self._check_view(await self._call("status", workflow_id=self._loop))
            gates = self._gates()
            for gate in [self._sampler.choice(gates)] if sampled else gates:
                await self._verify(gate)

    # Requests

    async def _call(self, method, person=True, **params):
        """The view, or None for a refusal."""
        model = OPERATIONS[f"workflow/{method}"].params
        try:
            return await self._engine.call(f"workflow/{method}", model(**params), Caller(person=person))
        except WorkflowError as refusal:
            self.log.append(f"  {method} is refused, {refusal.kind}: {refusal.message}")
            expected = ("nothing_to_review", "busy", "wrong_phase")
            demand(refusal.kind in expected, "a refusal has an everyday cause", refusal.message)
            return None

    @property
    def _cwd(self):
        return str(self._history.here.path)

    def _check_view(self, view):
        if view and Path(view.root) == self._history.here.path:
            self.oracle.check_view(view)

    async def _review(self, mood, method="reviewHere", **subject):
        review = self.oracle.begin_review(mood, subject)
        if view := await self._call(method, cwd=self._cwd, implementation_summary="Done.", **subject):
            blockers = [*map(word_of, blockers_of(view))]
            self.log.append(
                f"  review {subject} in {view.id} on {view.branch}: {view.outcome} {blockers}, "
                f"{review.requests} requests showed {sorted(review.shown)}"
            )
            demand(
                mood == "fail" or view.outcome != "error", "a review fails only with its model", view.error
            )
            self.oracle.end_review(view)
            if blockers:
                self._objector = view.id
            if review.in_loop:
                self._loop = view.id
                self._check_view(view)
        return view, review

    def _subject(self, names):
        """The parameters for the words after a reviewing step, as in `blocking:staged:report`."""
        known = {
            "staged": {"staged": True},
            "report": {"report_only": True},
            "new": {"new": True},
            "base": {"base": "main"},
            "range": {"commit": RANGE},
            "commit": {"commit": "HEAD"},
        }
        return {key: value for name in names for key, value in known.get(name, self._older(name)).items()}

    def _older(self, name):
        """Any other word names commits, unless the history is too short for it."""
        if "~" in name and not all(map(self._history.commit, name.split(".."))):
            raise NotNow
        return {"commit": name}

    def _do_passing(self, *subject):
        return self._review("pass", **self._subject(subject))

    def _do_blocking(self, *subject):
        return self._review("block", **self._subject(subject))

    def _do_failing(self, *subject):
        return self._review("fail", **self._subject(subject))

    def _do_staged(self):
        return self._do_passing("staged")

    def _do_based(self):
        return self._do_passing("base")

    def _do_fix(self):
        self._people.replace(self.oracle.raised)

    async def _do_plan(self):
        if view := await self._call("planHere", cwd=self._cwd, task=f"Task {len(self.log)}", new=True):
            self._loop = view.id
            self.oracle.note_plan(view)

    async def _do_cancel(self):
        if self._loop:
            await self._call("cancel", workflow_id=self._loop)

    async def _do_waive(self):
        view = self._objector and await self._call("status", workflow_id=self._objector)
        if not (view and blockers_of(view)):
            raise NotNow
        found = self._random.choice(blockers_of(view))
        if after := await self._call("waive", workflow_id=view.id, ids=[found.id]):
            self.log.append(f"  waived {word_of(found)} in {view.id}: {after.outcome}")
            self.oracle.note_waiver(word_of(found), after)
            self.totals["waivers"] += 1

    # Gates

    def _gates(self):
        """Those that have something to judge. An index with conflicts cannot be committed."""
        history = self._history
        ahead, staged = history.line("HEAD", "origin/main"), history.uncommitted(staged=True)
        has_staged = not history.conflicts() and (history.is_clean or not staged.is_empty)
        beyond = ["range", *["push"] * (not history.is_detached)]
        return ["working", *["staged"] * has_staged, "commit", *beyond * bool(ahead)]

    def _change(self, gate):
        if gate in ("working", "staged"):
            return self._history.uncommitted(gate == "staged")
        if gate == "push":
            return self._history.unpushed()
        return self._history.commits({"commit": "HEAD", "range": RANGE}.get(gate, gate))

    def _refusal(self, gate):
        """A gate that is none of `GATES` names a commit."""
        if gate == "push":
            branch, commit = self._history.branch, self._history.commit
            push = (f"refs/heads/{branch}", commit("HEAD"), commit(f"refs/remotes/origin/{branch}"))
            results = instant.verify_push(self._cwd, [push])
        else:
            named = {"working": None, "staged": None, "commit": "HEAD", "range": RANGE}.get(gate, gate)
            results = [instant.verify(self._cwd, gate == "staged", named)]
        return next((result for result in results if result.state != "passed"), None)

    async def _verify(self, gate):
        """Judges the gate's answer, and returns its refusal, if any."""
        change, refusal = self._change(gate), self._refusal(gate)
        in_progress = gate in ("working", "staged")
        self.log.append(f"  verify {gate}: {refusal.cure if refusal else 'accepted'}")
        if in_progress and change.is_empty:
            if not refusal and self._history.is_clean:
                self.oracle.check_accepted_with_nothing_uncommitted()
        elif not refusal:
            self.oracle.check_accepted(change)
            self.totals["accepted changes"] += bool(change.added or change.removed)
        else:
            demand(not change.is_empty, "an empty change is accepted", refusal.message)
            cure = shlex.split(refusal.cure or "")
            demand(cure[1:2] in (["review"], ["show"]), "a refusal has a cure", refusal.message)
            if cure[1] == "show" and not self.oracle.standing(
                change.words if in_progress else change.words & change.touched
            ):
                view = await self._call("status", workflow_id=cure[2])
                blocked = (not view or view.phase == "blocked") and self.oracle.may_be_blocked()
                demand(blocked, "show is the cure only when something blocks", refusal.message)
        return refusal

    async def _do_cure(self, gate=None):
        gates = [each for each in self._gates() if gate in (None, each) and not self._change(each).is_empty]
        if not gates:
            raise NotNow
        refusal = await self._verify(gate := self._random.choice(gates))
        if not refusal or (cure := shlex.split(refusal.cure))[1] == "show":
            return
        view, review = await self._review("pass", **_parameters(cure[2:]))
        demand(view, "the cure is not refused", refusal.cure)
        if view.outcome == "passed":
            demand(not await self._verify(gate), "one cure is enough", refusal.cure)
            self.totals["cures"] += 1
            self.totals["misses that a cure with no request put right"] += not review.requests
            return
        blockers = set(map(word_of, blockers_of(view)))
        real = blockers and blockers <= self.oracle.standing(review.change.words)
        blocked = view.outcome == "blocked" and self.oracle.may_be_blocked()
        demand(
            real or blocked, "a cure ends in a pass or in real blockers", f"{view.outcome} {sorted(blockers)}"
        )
        self.totals["cures that met blockers"] += 1

    # Steps that a pass should survive

    def _do_rebase(self):
        return self._take_in(self._people.rebase)

    def _do_merge(self):
        return self._take_in(self._people.merge)

    async def _take_in(self, step):
        history, conflicts = self._history, self._people.conflicts_met
        tip, before = history.commit("HEAD"), self._change("range")
        has_news = history.is_clean and history.line("origin/main", "HEAD")
        accepted = has_news and before.edits and not await self._verify("range")
        step()
        after = self._change("range")
        same = (before.added, before.removed) == (after.added, after.removed)
        if not (accepted and same and conflicts == self._people.conflicts_met and self._is_merge_of(tip)):
            return
        old, new = history.files(before.starts[0]), history.at("origin/main")
        promised = self.oracle.replays_cleanly(before, {n for n in old | new if old.get(n) != new.get(n)})
        for gate in ["range", *["push"] * (self._change("push").starts == after.starts)]:
            if refusal := await self._verify(gate):
                demand(not promised, "a pass survives a clean rebase or merge", refusal.message)
                self.totals["misses after a rebase or merge, of a pass with more than the range"] += 1
                return
        self.totals["clean rebases and merges kept"] += 1

    def _is_merge_of(self, tip):
        """A rebase drops what merge commits did, and may follow renames that the change as a whole hides."""
        here = self._history.here
        with suppress(AssertionError):  # git reports a conflict
            return here.git("merge-tree", "--write-tree", tip, "origin/main") == here.git(
                "rev-parse", "HEAD:"
            )
        return False

    def _do_squash(self):
        return self._count_survival("squash", "range", self._people.squash, "commit")

    def _do_uncommit(self, onto=None):
        if onto or not self._history.is_clean:
            return self._people.uncommit(onto)
        return self._count_survival("soft reset", "range", self._people.uncommit, "staged")

    def _do_pick(self, commit=None):
        commit = commit or self._people.pickable()
        return self._count_survival("cherry-pick", commit, lambda: self._people.pick(commit), "commit")

    async def _count_survival(self, what, before, step, after):
        conflicts = self._people.conflicts_met
        accepted = self._history.is_clean and self._change(before).edits and not await self._verify(before)
        step()
        if accepted and conflicts == self._people.conflicts_met:
            self.totals[f"{'misses' if await self._verify(after) else 'passes kept'} after a {what}"] += 1


def _parameters(options):
    parameters, rest = {}, iter(options)
    for option in rest:
        name, _, value = option.partition("=")
        demand(name in _OPTIONS, "a cure has only known options", options)
        parameters[_OPTIONS[name]] = name in ("--staged", "--report") or value or next(rest)
    return parameters
