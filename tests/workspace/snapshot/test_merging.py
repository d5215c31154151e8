"""A change is applied to a tree other than the one that it was made to."""

import pytest

from codex_workflow.workflow.changes import Edit
from codex_workflow.workspace.snapshot.merging import Unmergeable
from tests.support.texts import Trees

TEXT, OURS, THEIRS, BOTH = "a b c d e", "A b c d e", "a b c d E", "A b c d E"
IMAGES = [f"\0{n}" for n in range(3)]


@pytest.fixture
def trees():
    return Trees()


def applied(trees, old, new, base):
    merger, change = trees.merger(base), trees.change(old, new)
    return merger, merger.applied({}, change["edits"], change["old"], list(base))


@pytest.mark.parametrize(
    ("old", "new", "base", "expected"),
    [
        ({"f": TEXT}, {"f": THEIRS}, {"f": OURS}, {"f": BOTH}),
        ({"f": TEXT}, {"f": THEIRS}, {"f": THEIRS}, {"f": THEIRS}),
        ({"f": TEXT}, {"g": THEIRS}, {"f": OURS}, {"g": BOTH}),
        ({"f": TEXT}, {"f": THEIRS}, {"g": OURS}, {"g": BOTH}),
        ({"f": TEXT}, {}, {"f": "a b"}, {}),
        ({"f": TEXT}, {"f/g": "x"}, {"f": TEXT}, {"f/g": "x"}),
        ({"f/g": TEXT}, {"f": TEXT}, {"f/g": OURS}, {"f": OURS}),
        ({"f": TEXT}, {"f": TEXT, "g": "x"}, {}, {"g": "x"}),
    ],
    ids=["edits", "done", "it renames", "base renamed", "deletes", "to a folder", "to a file", "adds"],
)
def test_a_change_merges_cleanly_and_follows_renames(trees, old, new, base, expected):
    assert trees.result(*applied(trees, old, new, base)) == expected


@pytest.mark.parametrize(
    ("old", "new", "base"),
    [
        ({"f": TEXT}, {"f": "X b c d e"}, {"f": OURS}),
        ({"f": TEXT}, {}, {"f": OURS}),
        ({"f": TEXT}, {"f": THEIRS}, {}),
        ({"f": TEXT}, {"f": THEIRS}, {"g": "v w x y z"}),
        ({"f": TEXT, "g": TEXT}, {"f": THEIRS, "g": TEXT}, {"g": TEXT}),
        ({}, {"f": "x"}, {"f": "y"}),
    ],
    ids=["one line", "deletes an edit", "file gone", "an unlike file", "an older twin", "both add"],
)
def test_a_conflict_is_marked_in_the_file(trees, old, new, base):
    merger, files = applied(trees, old, new, base)
    assert [name for name, version in files.items() if merger.has_conflict(version)] == ["f"]


@pytest.mark.parametrize(
    ("old", "new", "base"),
    [
        ({"f": TEXT}, {"g": TEXT}, {}),
        ({"f": TEXT}, {"g": TEXT}, {"f": TEXT, "g": "x"}),
        ({}, {"f": "x"}, {"f/g": "y"}),
        ({}, {"f/g": "x"}, {"f": "y"}),
        ({"f": IMAGES[0]}, {"f": IMAGES[1]}, {"f": IMAGES[2]}),
    ],
    ids=["no source", "name taken", "a folder in the way", "a file in the way", "binary"],
)
def test_a_change_that_no_text_can_merge_is_not_applied(trees, old, new, base):
    with pytest.raises(Unmergeable):
        applied(trees, old, new, base)


def test_a_secret_file_is_never_merged(trees):
    trees.versions.archive.hides = lambda *file: True
    with pytest.raises(Unmergeable):
        applied(trees, {"f": TEXT}, {"f": THEIRS}, {"f": OURS})


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [("100644", "100644", "100644"), ("100755", "100644", "100755"), ("100644", "100755", "100755")],
)
def test_a_change_of_mode_on_either_side_is_kept(trees, ours, theirs, expected):
    made = trees.versions.made_of
    edit = Edit("f", made("100644", b"a\nb\nc"), made(theirs, b"a\nb\nC"))
    files = trees.merger({}).applied({"f": made(ours, b"A\nb\nc")}, [edit], trees.add({}), [])
    assert files == {"f": made(expected, b"A\nb\nC")}


@pytest.mark.parametrize(
    ("new", "base", "expected"),
    [
        ({"g": THEIRS}, {"f": OURS}, {"g": BOTH}),
        ({"f": THEIRS}, {"g": OURS}, {"g": BOTH}),
        ({"f": "X b c d E"}, {"f": OURS}, {"f": BOTH}),
    ],
)
def test_a_change_from_git_finds_renames_and_can_leave_a_conflict_to_the_base(trees, new, base, expected):
    merger, change = trees.merger(base, marks_conflicts=False), trees.change({"f": TEXT}, new, renames=False)
    assert trees.result(merger, merger.with_change({}, change["edits"], change["old"])) == expected
