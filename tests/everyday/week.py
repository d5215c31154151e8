"""An author and a teammate on real git, the real engine and Codex, and an oracle with none of our code.

Every line that anyone writes is a word of its own: `a7` is the author's, and `t8` the teammate's. So what was
read, what passed and what stands can all be told from the prompts and from git alone.

    python -m tests.everyday.week FIRST LAST     plays those seeds, and prints the steps of one that fails
"""

import os
import re
import shlex
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path
from random import Random
from unittest.mock import patch

import trio

from codex_workflow.engine import instant
from codex_workflow.engine.caller import Caller
from codex_workflow.engine.engine import open_engine
from codex_workflow.testing.answers import finding, plan_answer, resolved, review_answer
from codex_workflow.testing.model import HttpError, ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.operations import OPERATIONS
from tests.everyday.kit import Team
from tests.support.git import Repo

STEPS = (
    *["edit"] * 7,
    *["passing"] * 4,
    *["commit", "blocking", "teammate", "switch", "cure"] * 2,
    *("stage", "move", "amend", "stash", "rebase", "merge", "push", "worktree", "fix"),
    *("plan", "cancel", "failing", "staged", "based"),
)
_WORD = re.compile(r"\b[at]\d+\b")


class Broken(AssertionError):
    pass


def play(folder, seed, steps=None):
    """Raises `Broken` if the oracle objects. Without `steps`, the seed chooses forty."""
    random = Random(seed)
    with ScriptedModel() as model, patch.dict(os.environ, scratch_environment(folder, model), clear=True):
        week = Week(Team.around(Repo.create(folder / "project"), folder), model, random)
        trio.run(week.live, steps or random.choices(STEPS, k=40))
    return week


class Week:
    def __init__(self, team, model, random):
        self.team, self.here, self.random, self.log = team, team.author, random, []
        self._numbers, self._mood, self._subject = count(), "pass", {}
        model.script = self._answer
        self._view = None
        self._born_on = {}  # each of the author's words, by branch
        self._committed = set()
        self._moved = set()  # staged without its deletion, a moved file is the author's new one
        self._exempt = {}  # by workflow: the words that were there before it began
        self._sent, self._read, self._passed = set(), defaultdict(set), set()
        self._passed_contents, self._dirty_at_plans = [], set()
        self._flagged = set()  # words that the Reviewer objects to
        self._open = set()  # those that it has not settled

    async def live(self, steps):
        async with open_engine() as self._engine:
            for step in steps:
                self.log.append(step)
                with suppress(_NotNow):
                    if action := getattr(self, f"_{step}")():
                        await action
                self._committed |= self._words("HEAD")
                await self._check()

    # What git and the disk hold

    def _files(self, where):
        if where == "working":
            return {file.name: file.read_text() for file in self.here.path.glob("*.txt")}
        tree = self.here.git("write-tree") if where == "index" else where
        rows = (
            row.split("\0")
            for row in self._git("grep", "-z", "", tree, "--", "*.txt", may_fail=True).splitlines()
        )
        files = defaultdict(str)
        for name, text in rows:
            files[name.partition(":")[2]] += f"{text}\n"
        return dict(files)

    def _words(self, where, of="a"):
        return {word for text in self._files(where).values() for word in _WORD.findall(text) if word[0] == of}

    def _git(self, *words, may_fail=False):
        try:
            return self.here.git(*words)
        except AssertionError:
            if may_fail:
                return ""
            raise _NotNow from None

    @property
    def _branch(self):
        return self._git("branch", "--show-current")

    def _word(self):
        self._born_on[word := f"a{next(self._numbers)}"] = self._branch
        return word

    # The author and the teammate

    def _edit(self):
        name = self.random.choice(["shared.txt", *(f"{letter}.txt" for letter in "xyz")])
        self.here.write(name, f"{self._word()}\n{self._files('working').get(name, '')}")

    def _fix(self):
        for name, text in self._files("working").items():
            self.here.write(name, _WORD.sub(lambda m: self._word() if m[0] in self._flagged else m[0], text))

    def _move(self):
        if names := sorted(self._files("HEAD").keys() & self._files("working").keys() - {"shared.txt"}):
            file = self.here.path / self.random.choice(names)
            self._moved.update(_WORD.findall(file.read_text()))
            file.rename(self.here.path / f"moved-{next(self._numbers)}.txt")

    def _stage(self):
        working, index = self._files("working"), self._files("index")
        if names := sorted(name for name, text in working.items() if index.get(name) != text):
            self._git("add", self.random.choice(names))

    def _commit(self, *options):
        if not self._git("diff", "--cached", "--name-only"):
            self._git("add", "--", "*.txt")
        self._git("commit", "-qm", "Work", *options)

    def _amend(self):
        if self._git("rev-list", "origin/main..HEAD", "--no-merges", "-1") == self._git("rev-parse", "HEAD"):
            self._commit("--amend")

    def _stash(self):
        if self._git("stash", "list") and not self._git("status", "--porcelain", "--", "*.txt"):
            self._settle(lambda: self._git("stash", "pop"), "reset", "-q")
            self._git("stash", "clear")
        else:
            self._git("stash", "-u")

    def _switch(self):
        branches = self._git("branch", "--format=%(refname:short)").split()
        new = ["-c", f"branch-{next(self._numbers)}"]
        self._git(
            "switch", "-q", *self.random.choice([new, [*new, "origin/main"], [self.random.choice(branches)]])
        )

    def _worktree(self):
        if self.here is self.team.author:
            name = f"tree-{next(self._numbers)}"
            self._git(
                "worktree",
                "add",
                "-q",
                "-b",
                name,
                f".trees/{name}",
                self.random.choice(["HEAD", "origin/main"]),
            )
            self.here = Repo(self.here.path / ".trees" / name)
        else:
            self.here = self.team.author

    def _teammate(self):
        self.team.mate.git("pull", "-q", "--ff-only")
        name = self.random.choice(["shared.txt", "theirs.txt"])
        old = (file.read_text() if (file := self.team.mate.path / name).exists() else "") + "-\n" * 3
        self.team.mate_pushes({name: f"{old}t{next(self._numbers)}\n"})

    def _rebase(self):
        self._take_in("rebase")

    def _merge(self):
        self._take_in("merge")

    def _take_in(self, how):
        if not self._git("status", "--porcelain", "--", "*.txt"):
            self._settle(
                lambda: self._git(how, "-q", "origin/main"), "-c", "core.editor=true", how, "--continue"
            )

    def _settle(self, attempt, *go_on):
        """Resolve each conflict by keeping both sides and adding a word."""
        with suppress(_NotNow):
            attempt()
        while names := self._git("diff", "--name-only", "--diff-filter=U").split():
            for name in names:
                text = re.sub(r"(?m)^[<=>]{7}.*\n", "", self._files("working").get(name, ""))
                self.here.write(name, f"a{(n := next(self._numbers))}\n{text}")
                self._born_on[f"a{n}"] = None
            self._git("add", *names)
            self._git(*go_on, may_fail=True)

    def _push(self):
        self._git("push", "-q", "origin", self.random.choice(["HEAD", "HEAD:main"]))

    # The product

    async def _call(self, method, **params):
        model = OPERATIONS[f"workflow/{method}"].params
        try:
            view = await self._engine.call(f"workflow/{method}", model(**params), Caller(person=True))
        except WorkflowError as refusal:
            self.log.append(f"  {refusal.kind}: {refusal.message}")
            expected = ("nothing_to_review", "busy", "wrong_phase")
            self._demand(refusal.kind in expected, "a refusal has an everyday cause", refusal.message)
            return None
        if method != "status":
            self.log.append(f"  {view.id} on {view.branch}: {view.outcome}, sent {sorted(self._sent)}")
        return view

    async def _plan(self):
        words, head, working = self._words("working"), self._files("HEAD"), self._files("working")
        self._dirty_at_plans |= {name for name in head | working if head.get(name) != working.get(name)}
        self._view = await self._call(
            "planHere", cwd=str(self.here.path), task=f"Task {len(self.log)}", new=True
        )
        self._exempt[self._view.id] = words | self._committed

    async def _cancel(self):
        if self._view:
            await self._call("cancel", workflow_id=self._view.id)

    def _passing(self):
        return self._review("pass")

    def _blocking(self):
        return self._review("block")

    def _failing(self):
        return self._review("fail")

    def _staged(self):
        return self._review("pass", staged=True)

    def _based(self):
        return self._review("pass", base="main")

    async def _review(self, mood, **subject):
        self._mood, self._subject, self._sent = mood, subject, set()
        asked = {"cwd": str(self.here.path), "implementation_summary": "Done."}
        if not (view := await self._call("reviewHere", **asked, **subject)):
            return None
        self._read[view.id] |= self._sent
        self._exempt.setdefault(view.id, set(self._committed))
        if view.outcome == "passed":
            self._passed |= self._read[view.id]
            self._passed_contents.append(self._files(self._where(subject)))
        if "commit" not in subject:
            self._view = view
            self._check_view(view)
        return view

    def _where(self, subject):
        return "index" if subject.get("staged") else subject.get("commit", "working").rpartition("..")[2]

    def _answer(self, request):
        if request.kind != "review":
            return plan_answer(criteria=[]) if request.kind == "plan" else {"conflicts": []}
        added = set(re.findall(r"(?m)^\d+ \+([at]\d+)$", request.prompt))
        self._sent |= added
        if self._mood == "fail":
            return HttpError(400)
        files = self._files(self._where(self._subject))
        places = {
            word: (name, n) for name, text in files.items() for n, word in enumerate(text.split("\n"), 1)
        }
        listed = dict(re.findall(r"(?m)^(F\d+) \(high\).*: Bug (a\d+)$", request.prompt))
        gone = [key for key, word in listed.items() if word not in places]
        self._open -= {listed[key] for key in gone}
        if self._mood == "block":
            self._flagged |= set(sorted(word for word in added - self._passed if word[0] == "a")[:1])
        raised = sorted(added & self._flagged - set(listed.values()))
        self._open |= set(raised)
        found = [finding(title=f"Bug {word}", file=places[word][0], line=places[word][1]) for word in raised]
        return review_answer(findings=found, earlierFindings=resolved(*gone))

    async def _cure(self):
        """The advised command leads to a pass, or to findings. It may take a second, different one."""
        subject, tried = self.random.choice(self._gates()), []
        while (result := instant.verify(str(self.here.path), *subject[:2])).state != "passed":
            self.log.append(f"  verify {subject[:2]}: {result.cure}")
            if result.cure.startswith("codex-workflow show"):
                return
            options = shlex.split(result.cure)[2:]
            self._demand(options not in tried, "the advised command leads on", result)
            tried.append(options)
            asked = {options[0][2:]: options[1] if options[1:] else True} if options else {}
            self._demand(
                view := await self._review("pass", **asked), "the advised command is not refused", result
            )
            if view.outcome != "passed":
                return

    # The oracle

    def _gates(self):
        """`verify`'s arguments, the content that it is about, and where that change starts."""
        gates = [(False, None, "working", "HEAD"), (True, None, "index", "HEAD")]
        fork = self._git("merge-base", "origin/main", "HEAD")
        return gates + [(False, "origin/main..HEAD", "HEAD", fork)] * (
            self._files(fork) != self._files("HEAD")
        )

    async def _check(self):
        theirs = self._sent & self._words("origin/main", "t") if "commit" not in self._subject else ()
        theirs = set(theirs) - (self._moved if self._subject.get("staged") else set())
        self._demand(not theirs, "no teammate's line is sent", theirs)
        if self._view:
            self._check_view(await self._call("status", workflow_id=self._view.id))
        for staged, commit, where, start in self._gates():
            if instant.verify(str(self.here.path), staged, commit).state == "passed":
                change, files = self._words(where) - self._words(start), self._files(where)
                self._demand(
                    change <= self._passed, "verify passes nothing unread", (where, change - self._passed)
                )
                self._demand(not change & self._open, "no blocker vanishes", change & self._open)
                apart = (
                    {n for n in files | other if files.get(n) != other.get(n)}
                    for other in self._passed_contents
                )
                self._demand(
                    any(names <= self._dirty_at_plans for names in apart), "verify passes no part", where
                )

    def _check_view(self, view):
        if view.phase != "passed" or view.stale or Path(view.root) != self.here.path:
            return
        words = self._words("index" if view.subject else "working")
        from_base = {word for word in self._words("origin/main") if self._born_on[word] != self._branch}
        unread = words - self._exempt[view.id] - from_base - self._passed
        self._demand(not unread, "no pass is fresh for an unread line", unread)
        self._demand(not words & self._open, "no blocker vanishes", words & self._open)

    def _demand(self, condition, rule, detail):
        if not condition:
            raise Broken("\n".join([f"{rule}: {detail}", *self.log]))


class _NotNow(Exception):
    """Git refuses this step in this state, as it would refuse a person."""


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                play(Path(scratch).resolve(), seed)
                print(f"seed {seed}: holds", flush=True)
            except Broken as broken:
                print(f"seed {seed}: {broken}", flush=True)
