"""Making the copy that Codex works in, and reading it through our tools."""

import os
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import trio

from codex_workflow.review.tools import ServedTools
from codex_workflow.system.paths import remove_tree
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow.workspace.copy.pool import Copies
from codex_workflow.workspace.snapshot.snapshot_file import clean_texts_path
from codex_workflow.workspace.workspaces import Workspaces
from tests.bench.lab import Lab
from tests.bench.measuring import expect, interleaved, time_and_result, timed
from tests.bench.projects import Project
from tests.bench.rows import row
from tests.support.git import Repo

_FILES, _CHANGED = 8000, 200
_BETWEEN_ROUNDS_SECONDS = 1.1  # git reads again every file that it wrote in the same second as its index
_FILLS = {
    "First copy of 8,000 files (66 MB), 200 changed": None,
    "A later copy, after new edits": 100,
    "A later copy, after a commit": 100,
}


def first_copy(lab, runs):
    copier, target = _Copier(lab), lab.folder / "checkout"

    def fill(is_new):
        if is_new:
            copier.forget()
        copier.copies.trim(0)
        with copier.changed_copy() as (took, _, _):
            return took

    def check_out():
        remove_tree(target)
        (files := target / "files").mkdir(parents=True)
        with patch.dict(lab.env, GIT_INDEX_FILE=str(target / "index")):
            command = "git", f"--work-tree={files}", "read-tree", "--reset", "-u", "HEAD"
            took = timed(lab.run, *command, repo=copier.project.repo)
        expect(len([*files.glob("src/*/*/*.py")]) == _FILES, "the checkout is not whole")
        return took

    new, known, plain = interleaved(runs, partial(fill, True), partial(fill, False), check_out)
    for measure, took in (
        ("A repository's first copy of 8,000 files (66 MB), 200 changed", new),
        ("Another new copy of it, as for a second worktree or after an edit to `.env`", known),
    ):
        yield row(measure, took, "ms", peer=plain, of="a plain checkout", times=1.5)


def copy(lab, runs):
    usual = _fill_times(lab, runs, scale=1)
    with Lab() as other:
        large = _fill_times(other, min(runs, 3), scale=10)
    for (measure, limit), one, ten in zip(_FILLS.items(), usual, large, strict=True):
        yield row(measure, one, "ms", at_most=limit)
        yield row("The same, at ten times the size", ten, "ms", peer=one, of="at 1x", times=10)


def reading_tools(lab, runs):
    with _Copier(lab).changed_copy() as (_, made, line):
        tools, path = ServedTools(made, trio.to_thread.run_sync), "src/part4/unit0/module0.py"
        old = "value_4000_15 = "  # the line that the edit replaced
        calls = {
            "`read_file`, among 8,000 files": ("read_file", line, {"path": path}),
            "The same, from the baseline": ("read_file", old, {"path": path, "baseline": True}),
            "`search`, through all 66 MB": ("search", path, {"pattern": r"value_4000_1\d = "}),
            "The same, in the baseline": ("search", old, {"pattern": r"value_4000_1\d = ", "baseline": True}),
            "`list_files`, of all 8,000": ("list_files", f"src/ ({_FILES} files)", {}),
        }

        async def call(name, wanted, arguments):
            start = time.perf_counter()
            worked, text = await tools.call(name, arguments)
            took = (time.perf_counter() - start) * 1000
            expect(worked and wanted in text, text)
            return took

        times = interleaved(runs, *(partial(trio.run, call, *each) for each in calls.values()), pause=0)
    for measure, took in zip(calls, times, strict=True):
        yield row(measure, took, "ms")


def _fill_times(lab, runs, scale):
    copier = _Copier(lab, scale)

    def fill():
        with copier.changed_copy() as (took, _, _):
            time.sleep(_BETWEEN_ROUNDS_SECONDS)
            return took

    def sample():
        copier.forget()
        copier.copies.trim(0)
        first, edited = fill(), fill()
        copier.commit()
        return first, edited, fill()

    return interleaved(runs, sample)[0]


class _Copier:
    def __init__(self, lab, scale=1):
        self._lab, self._changed = lab, _CHANGED * scale
        self.project = Project(lab, _FILES * scale, bulky=True)
        self.copies = Copies(lab.state_dir, Workspaces(lab.state_dir))
        self._first = 0

    def forget(self):
        """The next new copy must search every file for credentials."""
        for file in self._lab.state_dir.glob("snapshots/*.db"):
            clean_texts_path(file).unlink(missing_ok=True)

    def commit(self):
        """The next edits go to other files, whose old versions are still in the pack."""
        self.project.repo.commit()
        self._first = (self._first + 1) % (_FILES // _CHANGED)

    @contextmanager
    def changed_copy(self):
        """Edits the project, and gives the time that `fill` took, the copy, and the new line."""
        root, workspaces, loan = str(self.project.repo.path), self.copies.workspaces, self.copies.loan()
        line = self.project.edit(self._changed, self._first).removeprefix("+")
        with patch.dict(os.environ, self._lab.env, clear=True):
            trees = workspaces.base(root, None), workspaces.snapshot(root, DEFAULT_SECRET_PATTERNS)
            try:
                took, made = time_and_result(loan.fill, root, *trees, DEFAULT_SECRET_PATTERNS, ())
                self._check(Repo(Path(made.folder)), line)
                yield took, made, line
            finally:
                loan.give_back()

    def _check(self, copied, line):
        """Its commit is the project's, and its files differ from that by the edits alone."""
        trees = {repo.git("rev-parse", "HEAD^{tree}") for repo in (copied, self.project.repo)}
        # Plain `git diff` may rewrite the index, which the Reviewer cannot do.
        diff = copied.git("-c", "diff.autoRefreshIndex=false", "diff", "HEAD")
        counts = diff.count("\n+++ "), diff.count(f"\n+{line}\n")
        expect(len(trees) == 1 and counts == (self._changed, self._changed), (trees, counts))
