"""Which loop a request goes on with."""

from types import SimpleNamespace

import pytest

from codex_workflow.workflow.continuation import Loop, Place, follows, loop_for, takes_along

HERE = Place("/p", "/p", "here")


def loop(branch, phase="fixing", content="content", root="/p"):
    return Loop(f"{branch} {phase}", phase, root, "/p", branch, None, None, "baseline", content, 0)


def signs(shown):
    """The signs that are named hold for every loop, and the others for none."""
    names = ("present", "touched", "put_away", "in_use", "committed")
    assert set(shown.split()) <= set(names)
    return SimpleNamespace(**{name: lambda loop, name=name: name in shown for name in names})


def chosen(loops, shown):
    found = loop_for([loop(*each.split()) for each in loops], HERE, signs(shown))
    return found and found.id


@pytest.mark.parametrize(
    ("phase", "shown", "goes_on"),
    [
        ("fixing", "", True),
        ("fixing", "committed", True),
        ("blocked", "committed", True),
        ("passed", "", True),
        ("passed", "committed", False),
        ("waiting_review_decision", "committed", False),
        ("cancelled", "present", False),
        ("failed", "present", False),
    ],
)
def test_a_commit_ends_a_loop_only_if_nothing_blocks(phase, shown, goes_on):
    assert chosen([f"here {phase}"], shown) == (f"here {phase}" if goes_on else None)


@pytest.mark.parametrize(
    ("latest_first", "expected"),
    [
        ([], None),
        (["there fixing"], "there fixing"),
        (["there passed"], "there passed"),
        (["there cancelled"], None),
        (["there fixing", "here passed"], "there fixing"),
        (["there fixing", "here fixing"], "here fixing"),
        (["here passed", "here fixing"], "here fixing"),
        (["elsewhere cancelled", "there passed"], None),
        (["elsewhere cancelled", "there fixing"], "there fixing"),
    ],
)
def test_a_loop_arrives_with_its_work_unless_the_branch_has_an_active_one(latest_first, expected):
    assert chosen(latest_first, "present") == expected


@pytest.mark.parametrize(
    ("own", "shown", "expected"),
    [
        ("here passed", "present", "here passed"),
        ("here blocked", "present", "here blocked"),
        ("here cancelled", "present", None),
        ("here passed", "present committed", None),
    ],
)
def test_an_older_loop_does_not_arrive_on_a_branch_that_has_its_own(own, shown, expected):
    assert chosen([own, "there fixing"], shown) == expected


def test_a_loop_whose_work_has_not_come_waits_on_its_branch():
    assert chosen(["there fixing", "here passed"], "") == "here passed"


@pytest.mark.parametrize(
    ("content", "shown", "expected"),
    [
        ("content", "", False),
        ("content", "present", True),
        ("content", "present put_away", True),
        ("content", "present in_use", False),
        ("content", "touched", True),
        ("content", "touched put_away", False),
        (None, "", True),
        (None, "put_away", False),
        (None, "in_use", False),
    ],
)
def test_a_loop_follows_work_that_has_left_its_branch(content, shown, expected):
    assert follows(loop("there", content=content), signs(shown)) is expected


@pytest.mark.parametrize(
    ("named", "shown", "expected"),
    [
        (loop("here"), "in_use", True),
        (loop("there"), "", False),
        (loop("there"), "present in_use", False),
        (loop("there", root="/other"), "present in_use", True),
        (loop("there", root="/other"), "touched in_use", False),
        (loop("there", root="/other", content=None), "touched in_use", True),
    ],
)
def test_a_named_loop_comes_from_another_worktree_on_weaker_signs(named, shown, expected):
    assert takes_along(named, HERE, signs(shown)) is expected
