"""Names, links and clocks that some disks have and others lack. Most of these can fail only on Windows."""

import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from codex_workflow.system.disk import long_form
from codex_workflow.system.paths import remove_tree
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.copy import reading
from codex_workflow.workspace.copy.allow_list import is_inside
from codex_workflow.workspace.git.repository import Repositories
from codex_workflow.workspace.git.trees import FILE, LINK
from codex_workflow.workspace.snapshot import hashing
from tests.support.copies import Lender
from tests.support.limits import (
    WINDOWS,
    make_junction,
    needs_junctions,
    needs_whole_git,
    needs_windows,
)


def write_as_it_stands(folder, name, text):
    path = Path(long_form(str(folder)), name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def read(copy, name):
    return reading.read(copy, name, 1, None, 1, False)


def stage(repo, files, mode=FILE):
    """As a teammate on another system could have committed them. Each file holds its own number."""
    lines = (
        b"%s %s\t%s\0" % (mode, repo.git("hash-object", "-w", "--stdin", stdin=b"file %d" % n).encode(), path)
        for path, n in files.items()
    )
    anything = ("-c", "core.protectNTFS=false", "-c", "core.ignoreCase=false")
    repo.git(*anything, "update-index", "--add", "-z", "--index-info", stdin=b"".join(lines))
    return repo.git("commit-tree", "-m", "c", repo.git(*anything, "write-tree"))


@pytest.mark.parametrize("size", [10, 3 << 20], ids=["small", "large"])
def test_an_edit_that_puts_the_size_and_the_time_back(size, repo, reviewer, monkeypatch):
    """Git is kept from looking again, as it does for a file that is as young as the index."""
    monkeypatch.setattr(hashing, "_SETTLED_NS", -(10**18))
    os.utime(file := repo.write("deep/data", b"\0" * size), (1e9, 1e9))
    if size == 10:
        repo.commit()
    before, second = reviewer.fingerprint(), int(time.time())
    while int(repo.write("../clock", "").stat().st_mtime) <= second:  # git compares whole seconds
        repo.write("../clock", "tick")
    file.write_bytes(b"\0" * (size - 1) + b"\1")
    os.utime(file, (1e9, 1e9))
    assert reviewer.fingerprint() != before


def test_files_that_were_only_touched_are_not_stored(repo, reviewer, stored):
    repo.git("config", "core.autocrlf", "true")
    os.utime(repo.write("a.txt", "left to git\r\n"), (1e9, 1e9))
    repo.commit()
    assert reviewer.changes() == {} and b"left to git" not in stored()


def test_first_use_while_another_process_is_setting_up(state):
    repos = Repositories(state / "snapshots", lambda: None)
    folder = Path(repos.private("sha1").folder)
    (folder / "HEAD").unlink()
    with open(folder / "config"):
        assert repos.private("sha1").run("rev-parse", "--show-object-format") == b"sha1\n"
    assert sorted(os.listdir(folder)) == ["HEAD", "config", "info", "objects", "refs"]


@pytest.mark.parametrize(
    "name", [pytest.param("/".join(["long" * 20] * 4), marks=needs_whole_git, id="long"), "nul", "end."]
)
def test_a_file_that_windows_hides_from_most_programs_is_reviewed(name, repo, reviewer, state):
    write_as_it_stands(repo.path, name, "payload\n")
    assert "+payload" in reviewer.changes()[name].patch
    assert name == "end." or reviewer.workspaces.read(reviewer.root, None, [name]) == {name: b"payload\n"}
    with Lender(state).working_copy(repo) as copy:
        assert (WINDOWS and len(name) < 260 and name in copy.absent) or "payload" in read(copy, name)
    remove_tree(repo.path)
    assert not repo.path.exists()


def test_the_copy_has_each_file_under_its_own_name_or_names_it_as_absent(repo, reviewer, state):
    plain = [b"Dir/x", b"dir/y", b"auxiliary.c", b"was-a-twin"]
    odd = [b"aux.c", b"a/COM1", b"a?b", b"ab:c", b"a\\b", b"end./x", b"tab\t", b"\xff", b"A", b"a/b"]
    twins = [b"twin", b"TWIN", "\u00e9".encode(), "e\u0301".encode()]
    files = {path: n for n, path in enumerate([*plain, *odd, *twins])}
    commits = [stage(repo, files), stage(repo, {b"WAS-A-TWIN": 99})]
    first, second = (reviewer.workspaces.snapshot_commit(reviewer.root, commit, ()) for commit in commits)
    for baseline, content in ((reviewer.base(), first), (first, second), (second, first)):
        with Lender(state).copy(reviewer.root, baseline, content) as copy:
            for path, number in files.items():
                if (name := path_name(path)) in copy.absent:
                    assert path not in plain or (path, content) == (b"was-a-twin", second)
                    with pytest.raises(reading.BadRequest, match="could not be copied"):
                        read(copy, name)
                else:
                    assert read(copy, name) == f"1\tfile {number}"


def test_the_copy_takes_a_link_with_or_without_the_right_to_make_one(repo, reviewer, state):
    content = reviewer.workspaces.snapshot_commit(reviewer.root, stage(repo, {b"link": 1}, LINK), ())
    with Lender(state).copy(reviewer.root, reviewer.base(), content) as copy:
        assert "+file 1" in copy.git.run("diff").decode()


@pytest.mark.parametrize("name", [r"..\x5c..\x5cuse.json", r".git\x5cconfig", "nul", r"\xff", "a.txt::$DATA"])
def test_no_spelling_of_windows_reads_more_than_the_projects_files(name, repo, state):
    repo.write("a.txt", "a\n")
    with Lender(state).working_copy(repo) as copy:
        for baseline in (False, True):
            with pytest.raises(reading.BadRequest):
                reading.read(copy, name, 1, None, 1, baseline)


def pretend_junction(path, target, monkeypatch):
    """Git sees a folder with the target's files, as it does behind a junction. Only `lstat` knows better."""
    target.rename(path)
    lstat, inode = os.lstat, path.stat().st_ino
    tagged = SimpleNamespace(st_mode=path.stat().st_mode, st_reparse_tag=0xA0000003)
    monkeypatch.setattr(os, "lstat", lambda at: tagged if lstat(at).st_ino == inode else lstat(at))
    monkeypatch.setattr(hashing, "link_target", lambda location: bytes(target))


@pytest.mark.parametrize("real", [False, pytest.param(True, marks=needs_junctions)])
def test_a_junction_is_a_link_and_what_lies_behind_it_is_not_read(real, repo, reviewer, stored, monkeypatch):
    outside = repo.write("../outside/deep/notes.txt", "hunter2\n").parents[1]
    if real:
        make_junction(repo.path / "door", outside)
    else:
        pretend_junction(repo.path / "door", outside, monkeypatch)
    changes = reviewer.changes()
    assert list(changes) == ["door"] and "[symbolic link]" in changes["door"].patch
    assert b"hunter2" not in stored()


@needs_windows
def test_the_case_of_a_drive_letter_does_not_matter(repo, workspaces, state):
    root = str(repo.path)
    lower = root[0].lower() + root[1:]
    assert workspaces.project_at(lower).root == root and is_inside(lower, root)
    with Lender(state).working_copy(repo) as copy:
        said = copy.folder[0].lower() + copy.folder[1:].replace("\\", "/")
        assert "Example" in read(copy, f"{said}/README.md")
        assert copy.as_project_paths(said).replace("\\\\", "\\") == root
