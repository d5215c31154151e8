"""The search for the passes that lead from a base to some content."""

from itertools import count, pairwise
from random import Random

import pytest

from codex_workflow.review.replay import Search
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.record import Change
from codex_workflow.workspace.diff.lines import CONFLICT
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow_protocol.views import Coverage
from tests.support.texts import Trees, edited

MARKERS = {*CONFLICT.decode().split(), "=======", ">>>>>>>"}
_DETAILS = {"workflow_id": "w", "at": "", "by": "reviewer", "scope": "", "waivers": {}}


def replayed(trees, base, content, passed, first=None):
    """The files of the best replay, and its passes. `passed` has pairs of trees, numbered from 1."""
    coverage = Coverage(reviewed=(), omitted=())
    passes = [
        Pass(**trees.change(*pair), **_DETAILS, number=number, coverage=coverage)
        for number, pair in enumerate(passed, 1)
    ]
    merger = trees.merger(base)
    wanted = {edit.path: edit.after for edit in trees.versions.edits(merger.base, trees.add(content))}
    replay = Search(merger, wanted, Scope(), passes[::-1]).best(first and Change(**trees.change(*first)))
    return trees.result(merger, replay.files), replay.passes


def tree(spelt):
    """`f:abc g:x` is a file `f` with three lines and a file `g` with one."""
    return {name: " ".join(lines) for name, lines in (file.split(":") for file in spelt.split())}


@pytest.mark.parametrize(
    ("base", "passed", "content", "expected", "used"),
    [
        ("f:abc", ["f:abc > f:Abc"], "f:Abc", "f:Abc", [1]),
        ("f:abC", ["f:abc > f:Abc"], "f:AbC", "f:AbC", [1]),
        ("f:abc", ["f:abc > f:Abc"], "f:AbC", "f:Abc", [1]),
        ("f:a", ["f:a > f:b", "f:b > f:c", "f:c > f:d"], "f:d", "f:d", [1, 2, 3]),
        ("f:a", ["f:a > f:b", "f:b > f:c"], "f:b", "f:b", [1]),
        ("f:a", ["f:a > f:b", "f:a > f:b"], "f:b", "f:b", [2]),
        ("f:a", ["f:a > f:vwxyz", "f:vwxyz > f:b"], "f:b", "f:b", [1, 2]),
        ("f:a", ["f:b > f:c"], "f:c", "f:a", []),
        ("", ["f:abc > g:abc"], "g:abc", "", []),
        ("", [" > f:abc", "f:abc > g:abc"], "g:abc", "g:abc", [1, 2]),
        ("", [" > f:a g:wxyz"], "f:a", "", []),
        ("", [" > f:wxyz g:a"], "f:wxyz", "f:wxyz g:a", [1]),
        ("f:aXc", ["f:abc > f:aYc"], "f:aYc", "f:aXc", []),
    ],
    ids=[
        *("exact", "rebased", "an unread edit", "squashed", "undone", "the latest", "a detour", "a gap"),
        *("an unread file renamed", "a read file renamed", "a small part", "a large part", "a dropped line"),
    ],
)
def test_passes_are_applied_whole_and_only_if_they_help(base, passed, content, expected, used):
    pairs = [[*map(tree, each.split(">"))] for each in passed]
    files, passes = replayed(Trees(), tree(base), tree(content), pairs)
    assert (files, [each.number for each in passes]) == (tree(expected), used)


def test_a_pass_that_conflicts_counts_for_the_rest_and_leaves_the_conflict_to_be_read():
    passed = [(tree("f:abc"), tree("f:aYc g:mnopqrstuvw"))]
    files, _ = replayed(Trees(), tree("f:aXc"), tree("f:aZc g:mnopqrstuvw"), passed)
    assert (files["g"], CONFLICT.decode() in files["f"]) == (tree("g:mnopqrstuvw")["g"], True)


def test_passes_that_merge_cleanly_come_before_a_larger_one_that_conflicts():
    one, other = tree("g:mnopqrstuvw"), tree("h:mnopqrstuvw")
    passed = [({}, one), ({}, other), (tree("f:abc"), tree("f:aYc") | one | other)]
    content = tree("f:aXc") | one | other
    assert replayed(Trees(), tree("f:aXc"), content, passed)[0] == content


def test_what_the_reviewer_has_read_is_applied_although_it_leads_away():
    read = (tree("f:a"), tree("f:wxyz"))
    assert replayed(Trees(), tree("f:a"), tree("f:b"), [], first=read) == (tree("f:wxyz"), ())


def changed(random, files, words):
    files = dict(files)
    for name in random.sample(sorted(files), min(len(files), random.randint(1, 2))) or [next(words)]:
        text = files.pop(name, "")
        step = random.choices(["edit", "rename", "rename and edit", "add", "delete"], [8, 1, 1, 1, 1])[0]
        if step != "delete":
            lines = edited(random, text.split(), words) if "edit" in step else text.split()
            files[next(words) if "rename" in step else name] = " ".join(lines)
        if step == "add":
            files[next(words)] = f"{next(words)} {next(words)}"
    return files


def history(seed, length=7):
    """Trees whose lines are all distinct, each made from the one before it or from an older one."""
    random, words = Random(seed), (f"w{n}" for n in count())
    versions, steps = [{name: " ".join(next(words) for _ in range(9)) for name in "fg"}], []
    for _ in range(length):
        old = versions[-1] if seed % 2 or random.random() < 0.7 else random.choice(versions)
        versions.append(changed(random, old, words))
        steps.append((old, versions[-1]))
    return random, versions, steps


def lines_of(files):
    return {word for text in files.values() for word in text.split()}


def test_a_replay_differs_from_the_base_only_by_lines_that_its_passes_showed():
    used = inexact = 0
    for seed in range(400):
        random, versions, steps = history(seed)
        spans = [random.sample(versions, 2) for _ in range(2)]
        passed = [pair for pair in (*steps, *spans) if random.random() < 0.7]
        trees, base, content = Trees(), random.choice(versions[:4]), versions[-1]
        files, passes = replayed(trees, base, content, passed)
        added, removed = set(), set()
        for edit in (edit for each in passes for edit in each.edits):
            before, after = (set(trees.words(version).split()) for version in (edit.before, edit.after))
            added, removed = added | (after - before), removed | (before - after)
        assert lines_of(files) - lines_of(base) - MARKERS <= added, seed
        assert lines_of(base) - lines_of(files) <= removed, seed
        used, inexact = used + len(passes), inexact + (files != content)
    assert used > 400 and 50 < inexact < 350


def test_a_history_of_edits_that_all_passed_is_replayed_exactly():
    for seed in range(100):
        random, words = Random(seed), (f"w{n}" for n in count())
        versions = [{name: " ".join(next(words) for _ in range(9)) for name in "fg"}]
        for name in random.choices("fg", k=6):
            versions.append(
                versions[-1] | {name: " ".join(edited(random, versions[-1][name].split(), words))}
            )
        assert replayed(Trees(), versions[0], versions[-1], pairwise(versions))[0] == versions[-1], seed
