"""The scripted Reviewer of a week, and the account of what it read and ruled.

The account comes from git and from the model's requests. Of the product it takes only how each review ended,
and in which workflow. Where the product has a choice, the account allows every choice.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer, statuses
from tests.simulation.week.history import Change, placed, words

_ROUNDS = 3  # with blockers, before a loop is blocked
IN_PARTS = "in two parts"  # a task with these words gets a plan with a criterion for each
_CRITERIA = [{"id": f"C{n}", "text": f"Part {n} is done.", "part": n} for n in (1, 2)]


class Broken(AssertionError):
    """Its first line is the rule, a colon, and what broke it."""


def demand(condition, rule, detail):
    if not condition:
        raise Broken(f"{rule}: {sorted(detail) if isinstance(detail, set) else detail}")


def word_of(found):
    return found.title.removeprefix("Bug ")


def blockers_of(view):
    return [found for found in view.findings if found.status == "open" and found.blocking]


@dataclass
class Review:
    """One call of `review`. `shown` has the lines of its diffs, such as `+a7` and `-t8`."""

    mood: str  # pass, block, fail, or short: it finds the second criterion unmet
    subject: dict
    change: Change
    suspects: list  # the words that the Reviewer may object to
    shown: set = field(default_factory=set)
    requests: int = 0
    is_of_a_part: bool = False  # as the Reviewer was told
    workflow: str = ""
    blockers: set = field(default_factory=set)

    @property
    def in_loop(self):
        return not self.subject.keys() & {"commit", "report_only"}


class Oracle:
    def __init__(self, history, random, failure):
        self._history, self._random, self._failure = history, random, failure
        self._review = None  # the one that is under way
        self._verdicts, self._passes = [], []
        self._read = defaultdict(set)  # by workflow: the lines that it was shown
        self._passed = set()  # the lines shown to workflows that went on to a pass
        self.raised, self._open, self._waived = set(), set(), set()
        self._raised_in_loops = set()
        self._before_plans = set()  # words that were uncommitted when some plan began
        self._exempt = {}  # by workflow: the words that were there before it began
        self._committed_on = {}  # each word, by the branch that first had it in a commit
        self._homes = defaultdict(set)  # each word, by the files that it has been in
        self._handled = set()  # words that the author has deleted, moved or merged by hand

    # The Reviewer

    def answer(self, request):
        """It objects to a word only once, so a blocker that the product forgets stays forgotten."""
        if request.kind != "review":
            criteria = _CRITERIA if IN_PARTS in request.prompt else []
            return plan_answer(criteria=criteria) if request.kind == "plan" else {"conflicts": []}
        review = self._review
        review.requests += 1
        if review.mood == "fail":
            return self._failure
        review.is_of_a_part = "This round is about one part of the plan" in request.prompt
        review.shown.update(re.findall(r"(?m)^(?:\d+ )?([+-][at]\d+)$", request.prompt))
        listed = dict(re.findall(r"(?m)^(F\d+) \(high\).*: Bug (a\d+)$", request.prompt))
        held = {key: word for key, word in listed.items() if word in review.change.words}
        gone = set(listed.values()) - review.change.words
        self._open = (self._open | set(held.values())) - gone - self._waived
        self._raised_in_loops -= gone
        found = [self._object(review)] if review.mood == "block" and review.suspects else []
        second = "unmet" if review.mood == "short" else "later" if review.is_of_a_part else "met"
        return review_answer(
            verdict="changes_requested" if found or held else "pass",
            findings=found,
            criteria=met("C1") + statuses(second, "C2"),
            earlierFindings=resolved(*(key for key in listed if key not in held)) + statuses("open", *held),
        )

    def _object(self, review):
        word, review.suspects = self._random.choice(review.suspects), []
        self.raised.add(word)
        self._open.add(word)
        if review.in_loop:
            self._raised_in_loops.add(word)
        name = min(name for name, each in placed(review.change.files) if each == word)
        return finding(
            title=f"Bug {word}", file=name, line=review.change.files[name].split("\n").index(word) + 1
        )

    # What happened

    def note_step(self, by_hand):
        """`by_hand` says that the step may have made any line the author's to answer for."""
        history = self._history
        for word in words(history.at("HEAD")):
            self._committed_on.setdefault(word, history.branch)
        change = history.uncommitted()
        for name, word in placed(change.files) | placed(history.at("origin/main")):
            self._homes[word].add(name)
        self._handled |= set(self._homes) if by_hand else change.added | change.removed

    def note_plan(self, view):
        change = self._history.uncommitted()
        self._before_plans |= change.touched
        self._exempt[view.id] = change.words | set(self._committed_on)

    def begin_review(self, mood, subject):
        history = self._history
        if "commit" in subject:
            change = history.commits(subject["commit"])
            own = change.added
        else:
            change = history.uncommitted(subject.get("staged", False))
            own = change.added - self._before_plans
        suspects = sorted(word for word in own - self.raised if word[0] == "a")
        self._review = Review(mood, subject, change, suspects)
        return self._review

    def end_review(self, view):
        review = self._review
        self._exempt.setdefault(view.id, set(self._committed_on))
        self._check_what_was_sent(review)
        if view.outcome not in ("passed", "part_passed", "changes_requested", "blocked"):
            return
        review.workflow, review.blockers = view.id, set(map(word_of, blockers_of(view)))
        self._read[view.id] |= review.shown
        if view.outcome == "blocked" and not review.requests:
            return  # a blocked loop was shown again, and nothing was reviewed
        if not review.requests:  # it may have taken over another workflow's verdict on this content
            for earlier in self._verdicts:
                if earlier.change.files == review.change.files:
                    self._read[view.id] |= self._read[earlier.workflow]
        self._verdicts.append(review)
        if view.outcome in ("passed", "part_passed"):
            self._credit(review)
            due = review.change.added if "commit" in review.subject else set()
            if review.in_loop:
                due = self._raised_in_loops & review.change.words & words(self._history.working())
            demand(not due & self._open, "no blocker vanishes from a review", due & self._open)

    def note_waiver(self, word, view):
        """A verdict whose blockers have all been waived may count as a pass."""
        self._waived.add(word)
        self._open.discard(word)
        for review in {review.workflow: review for review in self._verdicts}.values():
            concluded = review.workflow == view.id and view.phase in ("passed", "part_passed")
            if concluded or (word in review.blockers and review.blockers <= self._waived):
                self._credit(review)

    def _credit(self, review):
        self._passed |= self._read[review.workflow]
        self._passes.append(review)

    def _reach(self, review):
        """The words that a pass may be about."""
        return review.change.touched | {line[1:] for line in self._read[review.workflow]}

    # What may be accepted

    def check_accepted(self, change):
        unread = {f"+{word}" for word in change.added} - self._passed
        demand(not unread, "verify passes no unread addition", unread)
        unread = {f"-{word}" for word in change.removed} - self._passed
        demand(not unread, "verify passes no unread removal", unread)
        demand(not change.added & self._open, "no blocker vanishes from verify", change.added & self._open)
        for review in self._passes if len(change.starts) == 1 and change.edits else ():
            whole = review.change
            is_part = whole.starts == change.starts and change.edits < whole.edits and self._is_alone(review)
            demand(not is_part, "verify passes no part", whole.edits - change.edits)

    def _is_alone(self, review):
        """Whether no other pass, and no plan, can have divided the change that this pass is for."""
        whole = review.change
        new = whole.edits & placed(whole.files)
        others = (other for other in self._passes if other.change != whole)
        return not whole.touched & self._before_plans and not any(
            whole.touched & self._reach(other) or new & placed(other.change.files) for other in others
        )

    def check_accepted_with_nothing_uncommitted(self):
        if self._some_pass_ends_at(self._history.at("HEAD")):
            return
        readings, faults = self._history.last_changes(), []
        for change in readings:
            try:
                self.check_accepted(change)
            except Broken as fault:
                faults.append(str(fault))
        demand(len(faults) < len(readings), "a clean folder passes only by a pass or its last commit", faults)

    def _some_pass_ends_at(self, files):
        return any(review.change.files == files for review in self._passes)

    def check_view(self, view):
        history = self._history
        is_fresh = view.phase in ("passed", "part_passed") and not view.stale
        if not is_fresh or view.branch != history.branch or history.conflicts():
            return
        arrived = {w for w in words(history.at("origin/main")) if self._committed_on.get(w) != view.branch}
        own = {
            word for word in words(history.index() if view.subject else history.working()) if word[0] == "a"
        }
        unread = {f"+{word}" for word in own - self._exempt[view.id] - arrived} - self._passed
        demand(not unread, "no pass is fresh for an unread line", unread)

    def _check_what_was_sent(self, review):
        """Only shared.txt is never renamed, and a base that is a commit takes in everybody's work."""
        if "commit" not in review.subject and review.subject.get("base", "main") == "main":
            theirs = {
                word for word, homes in self._homes.items() if word[0] == "t" and homes == {"shared.txt"}
            }
            sent = {f"+{word}" for word in theirs - self._handled} & review.shown
            demand(not sent, "no teammate's line is sent", sent)

    # What may be refused

    def standing(self, among):
        """A blocker that was resolved where its line is gone may still stand where its line is not."""
        return (self.raised - self._waived) & among

    def may_be_blocked(self):
        """A blocker takes its count of rounds to other workflows, so the rounds of them all are counted."""
        return sum(bool(review.blockers) or review.mood == "short" for review in self._verdicts) >= _ROUNDS

    def replays_cleanly(self, change, files):
        """Whether the passes behind an accepted change must apply to a base on which `files` have changed.

        A pass is applied whole. So it may conflict there over a line that is no part of the change, such as
        one that a later pass took out again, although the change itself merges cleanly.
        """
        if any("commit" in review.subject and review.change == change for review in self._passes):
            return True
        reaches = (self._reach(review) for review in self._passes if self._is_behind(review, change))
        return not any(self._homes[word] & files for reach in reaches for word in reach - change.touched)

    def _is_behind(self, review, change):
        """Whether the pass may have made some of the change."""
        made = review.change
        return change.lines & (
            made.lines | self._read[review.workflow]
        ) or change.edits & made.edits & placed(change.files) & placed(made.files)
