"""The pool of copies stays within its bounds, and never takes a copy from a run."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from codex_workflow.workspace.copy import numbered, pool
from tests.support.copies import copies_in
from tests.support.git import Repo
from tests.support.limits import WINDOWS


@pytest.fixture
def project(tmp_path):
    def create(name, size=0):
        repo = Repo.init(tmp_path / name)
        repo.write("name", name)
        repo.write("filling", "x" * size)
        return repo

    return create


@pytest.fixture
def use(lender):
    """Borrows a copy and gives it back. Each use counts as a second later than the one before."""
    start = time.time() - 1000
    clock = iter(range(1000))

    def borrow(repo):
        with lender.working_copy(repo) as copy:
            os.utime(copy.guard, (at := start + next(clock), at))
        return copy

    return borrow


def bound(lender, **limits):
    copies = lender.copies.for_models
    copies.bounds = copies.bounds._replace(**limits)


def kept(tmp_path):
    return sorted((copy / "name").read_text() for copy in copies_in(tmp_path / "state"))


def test_the_longest_unused_copy_goes_first(lender, use, project, tmp_path):
    bound(lender, folders=2)
    a, b, c = map(project, "abc")
    for repo in (a, b, a, c):
        use(repo)
    assert kept(tmp_path) == ["a", "c"]


def test_copies_go_when_they_take_too_much_room_but_the_latest_stays(lender, use, project, tmp_path):
    bound(lender, size=25_000)
    for name in "abc":
        use(project(name, 10_000))
    assert kept(tmp_path) == ["b", "c"]
    use(project("huge", 50_000))
    assert kept(tmp_path) == ["huge"]


def test_a_copy_that_is_long_unused_goes(use, project, tmp_path):
    long_ago = time.time() - pool.MAX_IDLE_SECONDS - 1
    os.utime(use(project("old")).guard, (long_ago, long_ago))
    use(project("new"))
    assert kept(tmp_path) == ["new"]


def test_a_copy_in_use_outlasts_every_bound(lender, use, project, tmp_path):
    bound(lender, folders=0)
    with lender.working_copy(project("busy")):
        use(project("idle"))
        assert kept(tmp_path) == ["busy"]
    assert kept(tmp_path) == []


@pytest.fixture
def hold_open(monkeypatch):
    """As a terminal or a virus scanner does on Windows. Elsewhere the refusals are imitated."""

    def hold(folder):
        def refusing(action):
            def unless_held(path, *args):
                if Path(folder).is_relative_to(path):
                    raise PermissionError(f"{path} is in use")
                return action(path, *args)

            return unless_held

        monkeypatch.chdir(folder)
        if not WINDOWS:
            monkeypatch.setattr(Path, "rename", refusing(Path.rename))
            monkeypatch.setattr(numbered, "remove_tree", refusing(numbered.remove_tree))

    return hold


def test_a_broken_copy_that_is_held_open_is_passed_over(use, project, hold_open):
    repo = project("a")
    held = Path(use(repo).folder)
    held.with_name("manifest.json").unlink()
    hold_open(held)
    (other,) = {Path(use(repo).folder) for _ in range(2)}
    assert other != held and (other / "name").read_text() == "a"


def test_a_copy_that_is_held_open_keeps_no_other(lender, use, project, hold_open, tmp_path):
    use(project("older"))
    held = Path(use(project("held")).folder)
    hold_open(held)
    lender.copies.trim(0)
    assert copies_in(tmp_path / "state") == [held]


def test_runs_at_once_get_a_slot_each_and_then_the_bound_holds(lender, project, tmp_path):
    runs = pool.MAX_IDLE + 2
    trees, all_inside = lender.working_trees(project("a")), threading.Barrier(runs)

    def run(_):
        try:
            with lender.copy(*trees) as copy:
                all_inside.wait()
                return copy.folder, copy.scratch
        except BaseException:
            all_inside.abort()
            raise

    with ThreadPoolExecutor(runs) as threads:
        assert len({folder for pair in threads.map(run, range(runs)) for folder in pair}) == 2 * runs
    with lender.copy(*trees):
        pass
    assert kept(tmp_path) == ["a"] * pool.MAX_IDLE


def test_the_objects_of_earlier_baselines_do_not_pile_up(use, repo):
    for number in range(20):
        repo.write("README.md", f"version {number}\n")
        repo.commit()
        copy = use(repo)
    assert len(list(Path(copy.folder).glob(".git/objects/pack/*.pack"))) < 16
