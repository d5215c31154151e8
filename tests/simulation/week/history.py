"""What git and the disk hold during a week, read with none of the product's code and few git processes."""

import re
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import permutations

WORD = re.compile(r"(?m)^[at]\d+$")


def words(files):
    return {word for text in files.values() for word in WORD.findall(text)}


def placed(files):
    """Each word with the name of its file, so that a rename is a difference too."""
    return {(name, word) for name, text in files.items() for word in WORD.findall(text)}


@dataclass(frozen=True)
class Change:
    """From some commits to some files. A merge starts from several commits, and a root commit from none."""

    history: "History"
    starts: tuple
    files: dict

    @cached_property
    def _before(self):
        return {start: words(self.history.files(start)) for start in self.starts}

    @cached_property
    def words(self):
        return words(self.files)

    @cached_property
    def added(self):
        return self.words.difference(*self._before.values())

    @cached_property
    def removed(self):
        """What is missing of the words that a clean merge of the starts would have."""
        merged = set().union(*self._before.values())
        for one, other in permutations(self.starts, 2):
            for base in self.history.merge_bases(one, other):
                merged -= words(self.history.files(base)) - self._before[one]
        return merged - self.words

    @property
    def lines(self):
        """As a diff shows them."""
        return {f"+{word}" for word in self.added} | {f"-{word}" for word in self.removed}

    @cached_property
    def edits(self):
        """The placed words in which the files differ from any start."""
        now = placed(self.files)
        before = [placed(self.history.files(start)) for start in self.starts] or [set()]
        return set().union(*(now ^ each for each in before))

    @property
    def touched(self):
        return {word for _, word in self.edits}

    @property
    def is_empty(self):
        return [self.history.files(start) for start in self.starts] == [self.files]


class History(ExitStack):
    """Reads through one `git cat-file` for each worktree, and keeps whatever has an id."""

    def __init__(self, repo):
        super().__init__()
        self.here = repo
        self._readers, self._indexes = {}, {}
        self.files, self.parents, self.ancestors = map(cache, (self._files, self._parents, self._ancestors))
        self._text = cache(lambda blob: self._read(blob)[1].decode())

    def _read(self, name):
        if self.here not in self._readers:
            command, pipe = ["git", "cat-file", "--batch"], subprocess.PIPE
            process = subprocess.Popen(command, cwd=self.here.path, stdin=pipe, stdout=pipe)
            self._readers[self.here] = self.enter_context(process)
        reader = self._readers[self.here]
        reader.stdin.write(f"{name}\n".encode())
        reader.stdin.flush()
        key, *_, size = reader.stdout.readline().decode().split()
        return (key, reader.stdout.read(int(size) + 1)[:-1]) if size.isdigit() else (None, b"")

    def commit(self, name):
        """Its id, or None if there is no such commit."""
        key, body = self._read(name)
        return key if body.startswith(b"tree ") else None

    def _files(self, commit):
        entries = re.findall(rb"(?s)\d+ ([^\0]+)\0(.{20})", self._read(f"{commit}^{{tree}}")[1])
        return {name.decode(): self._text(blob.hex()) for name, blob in entries if name.endswith(b".txt")}

    def _parents(self, commit):
        return tuple(re.findall(r"(?m)^parent (\w+)$", self._read(commit)[1].decode()))

    def _ancestors(self, commit):
        return frozenset([commit]).union(*map(self.ancestors, self.parents(commit)))

    def _latest(self, commits):
        return tuple(sorted(commits - {parent for commit in commits for parent in self.parents(commit)}))

    def merge_bases(self, one, other):
        return self._latest(self.ancestors(one) & self.ancestors(other))

    def line(self, tip, without=None):
        """The first parents from `tip` back, as far as the history of `without`."""
        commit, known, line = self.commit(tip), self.ancestors(self.commit(without)) if without else (), []
        while commit and commit not in known:
            line.append(commit)
            commit = next(iter(self.parents(commit)), None)
        return line

    @property
    def _git_dir(self):
        link = self.here.path / ".git"
        return link if link.is_dir() else self.here.path / link.read_text().removeprefix("gitdir:").strip()

    @property
    def branch(self):
        return (self._git_dir / "HEAD").read_text().strip().removeprefix("ref: refs/heads/")

    @property
    def is_detached(self):
        return not (self._git_dir / "HEAD").read_text().startswith("ref:")

    @property
    def merging(self):
        return self.commit("MERGE_HEAD")

    def at(self, name):
        return self.files(self.commit(name))

    def working(self):
        return {file.name: file.read_text() for file in sorted(self.here.path.glob("*.txt"))}

    def _index_rows(self):
        if (raw := (self._git_dir / "index").read_bytes()) not in self._indexes:
            rows = self.here.git("ls-files", "--stage", "--", "*.txt").splitlines()
            self._indexes[raw] = [row.split()[1:] for row in rows]
        return self._indexes[raw]

    def index(self):
        return {name: self._text(blob) for blob, _, name in self._index_rows()}

    def conflicts(self):
        return sorted({name for _, stage, name in self._index_rows() if stage != "0"})

    @property
    def is_clean(self):
        return not self.merging and self.working() == self.at("HEAD") == self.index()

    def uncommitted(self, staged=False):
        starts = tuple(filter(None, (self.commit("HEAD"), self.merging)))
        return Change(self, starts, self.index() if staged else self.working())

    def commits(self, named):
        """One commit against its first parent, or a range, which may have several left ends."""
        lefts, dots, right = named.rpartition("..")
        tip = self.commit(right)
        if not dots:
            return Change(self, self.parents(tip)[:1], self.files(tip))
        return self._beyond(filter(None, map(self.commit, lefts.split())), tip)

    def unpushed(self):
        remote = self.here.git("for-each-ref", "--format=%(objectname)", "refs/remotes").split()
        return self._beyond(remote, self.commit("HEAD"))

    def _beyond(self, others, tip):
        shared = self.ancestors(tip) & set().union(*map(self.ancestors, others))
        return Change(self, self._latest(shared), self.files(tip))

    def last_changes(self):
        """The last commit that changed anything. If it is a merge, it can be read in two ways."""
        last = next(commit for commit in self.line("HEAD") if not self.commits(commit).is_empty)
        return self.commits(last), Change(self, self.parents(last), self.files(last))
