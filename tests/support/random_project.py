"""A real repository that changes at random, beside a plain record of what each of its versions holds.

A version maps each path to its mode and content. Nothing here uses the code under test.
"""

import os
import shutil
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path

from tests.support.git import Repo

FILE, EXECUTABLE, LINK = "100644", "100755", "120000"
PATTERNS = (".env", "*.pem", "vault/", "*.csv")  # the first is always in force

_NAMES = (
    *("a", "a/b", "a/b/c.py", "a/d.py", "a.py", "src/e.py", "src/e.py/f"),  # files and folders by turns
    *("lines.txt", "run.bat", "stamp.id", "a/raw.dat", "build/kept.o"),  # see _ATTRIBUTES and _IGNORED
    *(".env", "src/.env", "a/key.pem", "vault/token", "vault", "people.csv"),
    *("-rf", "sp ace/ x ", "[id]/*.py", ":(top)x", "汉字/é.py", 'quo"te', "back\\slash", "new\nline"),
)
_NESTED = ("nested/a.py", "nested/deep/b.py", "nested/.env")
_ATTRIBUTES = "*.txt text\n*.bat eol=crlf\n*.id ident\n*.py -diff\n"
_IGNORED = "build/\n"  # what is there is staged by force, and so is tracked although ignored


def is_secret(path, patterns):
    *folders, name = path.split("/")
    return any(
        pattern[:-1] in folders
        if pattern.endswith("/")
        else any(fnmatchcase(step, pattern) for step in (*folders, name))
        for pattern in patterns
    )


def files_in(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *files)):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink():
                found[name] = LINK, os.fsencode(os.readlink(path))
            elif path.is_file():
                found[name] = EXECUTABLE if path.stat().st_mode & 0o100 else FILE, path.read_bytes()
    return found


def make_room(root, name):
    """Removes whatever is at `name`, and any file or link where it needs a folder."""
    path = root / name
    for parent in reversed(Path(name).parents[:-1]):
        if (root / parent).is_symlink() or (root / parent).is_file():
            (root / parent).unlink()
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


class Project:
    def __init__(self, folder, random, algorithm):
        self._format = f"--object-format={algorithm}"
        self.repo = Repo.init(folder / "project", self._format)
        self.root = str(self.repo.path)
        self.outside = self.repo.write("../outside/b", "not of this project\n").parent.resolve()
        self.patterns = PATTERNS[:2]
        self.commits = []  # each with its version
        self.index = {}
        self._random, self._serial, self._nested = random, count(), None
        self.repo.write(".gitattributes", _ATTRIBUTES)
        self.repo.write(".gitignore", _IGNORED)
        for _ in range(12):
            self.write()
        self.commit()

    def working(self):
        """As git would commit it."""
        return {
            name: (mode, data.replace(b"\r\n", b"\n") if name.endswith((".txt", ".bat")) else data)
            for name, (mode, data) in files_in(self.repo.path).items()
            if not name.startswith("build/") or name in self.index
        }

    def change(self):
        changes = [self.write] * 4 + [
            self.link,
            self.empty,
            self.remove,
            self.chmod,
            self.rename,
            self.duplicate,
        ]
        self._random.choice([*changes, self.stage, self.commit, self.commit, self.nest, self.repattern])()

    def write(self):
        end = self._random.choice(["\n", "\r\n", ""])
        self._place().write_bytes(f"<text {next(self._serial)}> $Id${end}".encode())

    def link(self):
        self._place().symlink_to(self._random.choice([self.outside, "src", ".env", "..", "missing"]))

    def empty(self):
        self._place().touch()

    def remove(self):
        self._existing().unlink()

    def chmod(self):
        if not (path := self._existing()).is_symlink():
            path.chmod(path.stat().st_mode ^ 0o111)

    def rename(self):
        self._existing().rename(self.outside / "moving").rename(self._place())

    def duplicate(self):
        shutil.copy(self._existing(), aside := self.outside / "moving", follow_symlinks=False)
        aside.rename(self._place())

    def nest(self):
        if not self._nested:
            self._nested = Repo.create(self.repo.path / "nested", self._format)

    def repattern(self):
        self.patterns = (PATTERNS[0], *self._random.sample(PATTERNS[1:], self._random.randrange(4)))

    def stage(self):
        if self._nested:
            self._nested.commit()
        self.repo.git("add", "--all", "--force")
        self.index = dict.fromkeys(files_in(self.repo.path))
        self.index = self.working()

    def commit(self):
        self.stage()
        self.repo.git("commit", "-q", "--allow-empty", "-m", "c")
        self.commits.append((self.repo.git("rev-parse", "HEAD"), self.index))

    def _place(self):
        return make_room(self.repo.path, self._random.choice(_NAMES + _NESTED * 2 * bool(self._nested)))

    def _existing(self):
        while not (names := sorted(name for name in files_in(self.repo.path) if not name.startswith(".git"))):
            self.write()
        return self.repo.path / self._random.choice(names)
