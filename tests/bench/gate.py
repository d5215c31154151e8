"""How long `verify` takes when it has to replay many passes, or to find a few among many."""

import os
from contextlib import closing
from functools import partial
from unittest.mock import patch

import trio

from codex_workflow.engine.caller import Caller
from codex_workflow.engine.engine import open_engine
from codex_workflow.store.store import Store
from codex_workflow.testing.answers import review_answer
from codex_workflow.workflow import changes
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.operations import OPERATIONS
from tests.bench.lab import reached
from tests.bench.measuring import expect, interleaved, time_and_result
from tests.bench.projects import Project
from tests.bench.rows import row
from tests.support.memory_codex import MemoryCodex
from tests.support.memory_workspaces import MemoryCopies

_FILES, _COMMITS, _STORED = 8000, 200, 10_000
_TABLE = "src/table.py"
_TOUCHED = 5  # files in the measured change
_ON_THOSE_FILES = 20  # One stored pass in so many edits one of them.


def rebased(lab, runs):
    for measure, place in (
        ("`verify --commit` of 200 rebased commits, each with its own pass, on 8,000 files", _spread),
        ("The same, all in one file of 1,000 lines that the teammate edited too", _in_one_file),
    ):
        project = Project(lab, _FILES)
        repo = project.repo
        repo.write(_TABLE, "".join(f"row_{line} = scale({line}, base=10)\n" for line in range(1000)))
        repo.commit()
        repo.git("switch", "-qc", "feature")
        _pass_each(lab, repo, _commits(lab, repo, (place(project, number) for number in range(_COMMITS))))
        repo.git("switch", "-q", "main")
        for line in (992, 502, 2):
            _edit(repo, _TABLE, line, "teammate = 1\nmoves_the_rest = True")
        repo.commit()
        repo.git("rebase", "-q", "main", "feature")
        expect(repo.git("rev-list", "--count", "main..feature") == str(_COMMITS), "the rebase lost commits")
        [took] = interleaved(runs, partial(_verify, lab, repo, lab.state_dir, 0, "--commit", "main..feature"))
        yield row(measure, took, "ms", at_most=1000)


def _spread(project, number):
    return project.paths[number * (_FILES // _COMMITS)], 15


def _in_one_file(project, number):
    """Every fifth line, in no order of place."""
    return _TABLE, number * 37 % _COMMITS * 5


def stored_passes(lab, runs):
    """Two stores have the same real passes, and one also has a pass for each commit of a long history."""
    project, few, many = Project(lab, _FILES), lab.folder / "few", lab.folder / "many"
    repo, touched = project.repo, project.paths[:: _FILES // _TOUCHED]

    def review():
        for state in (few, many):
            _pass_each(lab, repo, [line], state)

    def measure(what, code):
        took, peer = interleaved(
            3 * runs, *(partial(_verify, lab, repo, state, code) for state in (many, few))
        )
        return row(
            f"`verify` with 10,000 stored passes: {what}", took, "ms", peer=peer, of="with 2", times=1.2
        )

    _edit(repo, project.paths[1], 0, line := "first = 1")
    review()
    _store_as_passes(repo, many, _long_history(project, repo.commit(), touched))
    for path in touched:
        _edit(repo, path, 15, line := lab.unique("LIMIT = "))
    review()
    yield measure("a change as it passed", 0)
    _edit(repo, project.paths[2], 0, "teammate = 1")
    repo.git("commit", "-qm", "A teammate's work", project.paths[2])
    yield measure("that change on a base that has moved", 0)
    _edit(repo, touched[0], 25, "unread = 1")
    yield measure("a refusal, for one unread line", 1)


def _long_history(project, start, touched):
    """Add commits of three files each to `main`. Gives for each its two trees and its edits."""
    repo, texts, stream = project.repo, {}, []
    others = [path for path in project.paths if path not in touched]
    for number in range(_STORED):
        paths = [others[(3 * number + n) * 7 % len(others)] for n in range(3)]
        if number % _ON_THOSE_FILES == 0:
            paths[0] = touched[number // _ON_THOSE_FILES % _TOUCHED]
        stream.append(f"commit refs/heads/main\ncommitter T <t@example.com> {number} +0000\ndata 0\n")
        stream.append("" if number else f"from {start}\n")
        for path in paths:
            lines = texts[path] = texts.get(path) or (repo.path / path).read_text().splitlines()
            lines[number // 100 % len(lines)] = f"earlier_{number} = scale({number}, base=2)"
            text = "\n".join(lines) + "\n"
            stream.append(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n")
    repo.git("fast-import", "--quiet", stdin="".join(stream).encode())
    project.check_out()
    log = repo.git(
        "log", "--reverse", "--raw", "--no-abbrev", "--no-renames", "--format=@%T", f"{start}..main"
    )
    old, history = repo.git("rev-parse", f"{start}^{{tree}}"), []
    for entry in log.split("@")[1:]:
        new, *rows = filter(None, entry.splitlines())
        edits = [(path, f"100644 {was}", f"100644 {now}") for _, _, was, now, _, path in map(str.split, rows)]
        history.append((old, new, edits))
        old = new
    expect(len(history) == _STORED, len(history))
    return history


def _store_as_passes(repo, state, history):
    """Each is a copy of the store's one real pass, about another change."""
    repository = Workspaces(state).place(str(repo.path)).repository
    with closing(Store(state)) as store:
        real = store.passes.latest(repository, 1)[0]
        with store.db.transaction():
            for old, new, edits in history:
                edits = tuple(changes.Edit(*edit) for edit in sorted(edits))
                store.passes.add(repository, real.but(old=old, new=new, edits=edits))


def _commits(lab, repo, places):
    """Edit each place and give its new line, and commit that when the next is asked for."""
    for path, number in places:
        _edit(repo, path, number, line := lab.unique("LIMIT = "))
        yield line
        repo.git("commit", "-qm", line, path)


def _pass_each(lab, repo, lines, state=None):
    """One passing review for each of `lines`, which it must show. Codex is in memory, and git is real."""
    codex, method, state = (
        MemoryCodex(lambda turn: review_answer()),
        "workflow/reviewOnly",
        state or lab.state_dir,
    )
    params = OPERATIONS[method].params.model_validate(lab.request(repo))

    async def run():
        async with open_engine(launcher=codex.launch, copies=MemoryCopies()) as engine:
            for line in lines:
                reached("passed", (await engine.call(method, params, Caller())).model_dump(mode="json"))
                expect(f"+{line}\n" in codex.turns[-1].prompt, "the diff did not reach the model")

    with patch.dict(os.environ, lab.env | {"CODEX_WORKFLOW_HOME": str(state)}, clear=True):
        trio.run(run)


def _edit(repo, path, number, line):
    lines = (repo.path / path).read_text().splitlines()
    lines[number] = line
    repo.write(path, "\n".join(lines) + "\n")


def _verify(lab, repo, state, code, *subject):
    with patch.dict(lab.env, CODEX_WORKFLOW_HOME=str(state)):
        took, result = time_and_result(lab.cli, "verify", *subject, repo=repo, codes=(code,))
    expect((result["state"] == "passed") == (code == 0), result)
    return took
