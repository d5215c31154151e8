"""The steps of a week that need only git. A step may name its file or commit, as in `edit:x.txt`."""

from contextlib import suppress
from itertools import count

from tests.simulation.week.history import WORD
from tests.support.git import Repo


class NotNow(Exception):
    """The step makes no sense in this state, or git refuses it as it would refuse a person."""


class People:
    def __init__(self, team, history, random):
        self._team, self._history, self._random, self._numbers = team, history, random, count()
        self.conflicts_met = 0
        for repo in (team.author, team.mate):
            repo.git("config", "maintenance.auto", "false")
        for name, length in (("shared.txt", 12), ("theirs.txt", 6)):
            self._write(name, [self._word("t") for _ in range(length)])
        team.author.commit()
        team.author.git("push", "-q")

    def _word(self, whose="a"):
        return f"{whose}{next(self._numbers)}"

    def _git(self, *arguments):
        try:
            return self._history.here.git(*arguments)
        except AssertionError:
            raise NotNow from None

    def _choose(self, choices):
        if not choices:
            raise NotNow
        return self._random.choice(choices)

    def _write(self, name, lines):
        if lines:
            self._history.here.write(name, "".join(f"{line}\n" for line in lines))
        else:
            (self._history.here.path / name).unlink(missing_ok=True)

    def _with(self, text, word):
        lines = text.split()
        lines.insert(self._random.randint(0, len(lines)), word)
        return lines

    def _without_one(self, text):
        lines = text.split()
        lines.remove(self._choose(lines))
        return lines

    def _need(self, condition):
        if not condition:
            raise NotNow

    # The author's files

    def edit(self, name=None):
        files = self._history.working()
        name = name or self._choose([*sorted({"x.txt", "y.txt", *files}), "shared.txt"])
        self._write(name, self._with(files.get(name, ""), self._word()))

    def delete(self, name=None):
        """Deletes a line, and with the last line its file."""
        files = self._history.working()
        name = name or self._choose(list(files))
        self._write(name, self._without_one(files.get(name, "")))

    def replace(self, faulty):
        for name, text in self._history.working().items():
            if faulty.intersection(lines := text.split()):
                self._write(name, [self._word() if line in faulty else line for line in lines])

    def _movable(self):
        names = self._history.index().keys() & self._history.working().keys()
        return self._choose(sorted(names - {"shared.txt"}))

    def move(self, name=None):
        """Renames a file and does not tell git."""
        folder = self._history.here.path
        (folder / (name or self._movable())).rename(folder / f"moved-{next(self._numbers)}.txt")

    def rename(self, name=None):
        self._git("mv", name or self._movable(), f"moved-{next(self._numbers)}.txt")

    # The author's commits

    def stage(self, name=None):
        working, index = self._history.working(), self._history.index()
        self._git("add", name or self._choose([n for n, text in working.items() if index.get(n) != text]))

    def commit(self, *options):
        """Commits what is staged, or else everything. It also concludes a merge."""
        if self._history.index() == self._history.at("HEAD"):
            self._git("add", "--", "*.txt")
        self._git("commit", "-qm", f"Work {next(self._numbers)}", *options)

    def amend(self):
        self._need(self._history.line("HEAD", "origin/main"))
        self.commit("--amend")

    def uncommit(self, onto=None):
        """A soft reset to the fork. To a base that has moved on, it stages the undoing of the news."""
        history = self._history
        self._need(history.line("HEAD", "origin/main"))
        self._git("reset", "-q", "--soft", onto or history.commits("origin/main..HEAD").starts[0])

    def squash(self):
        self._need(self._history.is_clean)
        self.uncommit()
        self.commit()

    def revert(self, commit=None):
        self._apply(
            "revert", "--no-edit", commit or self._choose(self._plain(self._history.line("HEAD"))[:3])
        )

    def pick(self, commit=None):
        self._apply("cherry-pick", commit or self.pickable())

    def pickable(self):
        lines = (self._history.line(branch, "HEAD") for branch in self._branches())
        return self._choose(self._plain(commit for line in lines for commit in line))

    def _plain(self, commits):
        """Those that are no merges, and leave the project's first files alone."""
        history = self._history
        return [c for c in commits if len(history.parents(c)) == 1 and len(history.ancestors(c)) > 2]

    def stash(self):
        self._need(not self._history.merging)
        if self._history.commit("refs/stash") and self._history.is_clean:
            with suppress(NotNow):
                self._git("stash", "pop")
            if self.resolve():
                self._git("reset", "-q")
            self._git("stash", "clear")
        else:
            self._git("stash", "-u")

    # Branches

    def _branches(self):
        return self._git("branch", "--format=%(refname:short)").split()

    def branch(self, start="HEAD"):
        self._git("switch", "-q", "-c", f"branch-{next(self._numbers)}", start)

    def switch(self, name=None):
        if name or self._random.random() < 0.5:
            self._git("switch", "-q", name or self._choose(self._branches()))
        else:
            self.branch(self._choose(["HEAD", "origin/main"]))

    def worktree(self):
        if self._history.here is self._team.author:
            name, start = f"tree-{next(self._numbers)}", self._choose(["HEAD", "origin/main"])
            self._git("worktree", "add", "-q", "-b", name, f".trees/{name}", start)
            self._history.here = Repo(self._team.author.path / ".trees" / name)
        else:
            self._history.here = self._team.author

    def push(self, to=None):
        """To `main`, or to the branch's `own` name."""
        to = to or self._choose(["own", "main"])
        self._git("push", "-q", "origin", "HEAD" if to == "own" else f"HEAD:{to}")

    # The teammate's work, and the ways to take it in

    def teammate(self, name=None):
        self._mate_changes(name, lambda text: self._with(text, self._word("t")))

    def teammate_deletes(self, name=None):
        self._mate_changes(name, self._without_one)

    def _mate_changes(self, name, edit):
        files, mate = self._history.at("origin/main"), self._team.mate
        name = name or self._choose([*sorted(files), "shared.txt"])
        self._need(lines := edit(files.get(name, "")))
        if self._history.commit("origin/main") != mate.git("rev-parse", "HEAD"):
            mate.git("pull", "-q", "--ff-only")
        mate.write(name, "".join(f"{line}\n" for line in lines))
        mate.commit(f"News {next(self._numbers)}")
        mate.git("push", "-q")
        self._team.author.git("fetch", "-q")

    def _need_news(self):
        self._need(self._history.is_clean and self._history.line("origin/main", "HEAD"))

    def rebase(self):
        self._need_news()
        self._apply("rebase", "origin/main")

    def merge(self):
        self._need_news()
        self._apply("merge", "--no-edit", "origin/main")

    def merge_in(self, commit):
        self._apply("merge", "--no-edit", commit)

    def merge_ours(self):
        self._need_news()
        self._git("merge", "-q", "--no-edit", "-s", "ours", "origin/main")

    def merging(self):
        """Leaves the merge unfinished, with any conflicts still in the files."""
        self._need_news()
        with suppress(NotNow):
            self._git("merge", "-q", "--no-commit", "--no-ff", "origin/main")

    def checkout_ours(self):
        """Leaves a merge unfinished in which the author kept their own version of some files."""
        self.merging()
        history = self._history
        if names := history.conflicts():
            for name in names:
                with suppress(NotNow):  # the author's side has no such file
                    self._git("checkout", "--ours", "--", name)
            self._git("add", "--", *names)
        else:
            merged = history.working()
            name = self._choose(
                [name for name, text in history.at("HEAD").items() if merged.get(name) != text]
            )
            self._git("checkout", "HEAD", "--", name)

    def _apply(self, how, *arguments):
        self._need(self._history.is_clean)
        attempt = (how, *arguments)
        while True:
            with suppress(NotNow):
                self._git("-c", "core.editor=true", *attempt)
                return
            if not self.resolve():
                break
            attempt = (how, "--continue")
        with suppress(NotNow):  # the commit came out empty, or git never began
            self._git(how, "--abort")
        raise NotNow

    def resolve(self):
        """Resolves each conflict by keeping both sides and adding a word. Says whether there was any."""
        if names := self._history.conflicts():
            self.conflicts_met += 1
            files = self._history.working()
            for name in names:
                self._write(name, [self._word(), *dict.fromkeys(WORD.findall(files.get(name, "")))])
            self._git("add", "--", *names)
        return bool(names)
