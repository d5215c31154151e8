"""Three-way merges of lines."""

import subprocess
from itertools import count
from random import Random

import pytest

from codex_workflow.workspace.diff.lines import CONFLICT, TooDifferent, merged
from tests.support.texts import edited

MARKERS = {CONFLICT: b"<", b"=======": b"|", b">>>>>>>": b">"}


def letters(text):
    return [letter.encode() for letter in text]


def histories(number):
    """A base and two sides, whose lines are distinct. In some, the sides share part of their work."""
    for seed in range(number):
        random, words = Random(seed), (b"%d" % n for n in count())
        base = [next(words) for _ in range(random.randint(0, 14))]
        fork = edited(random, base, words) if seed % 3 == 0 else base
        yield base, edited(random, fork, words), edited(random, fork, words)


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("Abcde", "abcdE", "AbcdE"),
        ("acde", "abce", "ace"),
        ("aXcde", "aXcde", "aXcde"),
        ("abXcde", "abXYcde", "abXYcde"),
        ("acde", "ade", "ade"),
        ("aXcde", "aYcde", "a<X|Y>cde"),
        ("aXcde", "abYde", "a<X|Y>de"),
        ("aXcde", "acde", "a<|X>cde"),
        ("abXYcde", "abYXcde", "ab<XY|YX>cde"),
    ],
)
def test_sides_conflict_where_they_touch_and_neither_includes_the_other(ours, theirs, expected):
    result = merged(letters("abcde"), letters(ours), letters(theirs))
    assert b"".join(MARKERS.get(line, line) for line in result).decode() == expected


def test_without_markers_our_side_wins_only_the_conflict():
    assert merged(*map(letters, ("abcde", "Xbcde", "YbcdE")), marks_conflicts=False) == letters("XbcdE")


def test_a_merge_neither_invents_nor_drops_a_line_even_in_a_conflict():
    conflicts = 0
    for sides in histories(1500):
        base, ours, theirs = map(set, sides)
        result = merged(*sides)
        assert set(result) - set(MARKERS) == (ours & theirs) | ((ours | theirs) - base), sides
        assert CONFLICT in result or len(result) == len(set(result)), sides
        conflicts += CONFLICT in result
    assert 100 < conflicts < 1400


def test_the_order_of_the_sides_does_not_matter():
    for base, ours, theirs in histories(1500):
        assert merged(base, ours, theirs) == merged(base, theirs, ours), (base, ours, theirs)


def test_a_side_that_changes_nothing_gives_the_other_even_if_lines_repeat():
    for seed in range(300):
        base, side = (Random(2 * seed + n).choices(letters("abc"), k=8) for n in range(2))
        assert merged(base, base, side) == merged(base, side, base) == merged(base, side, side) == side


def test_a_merge_that_is_clean_for_git_is_the_same_for_us(tmp_path):
    clean = 0
    for base, ours, theirs in histories(150):
        for name, lines in {"base": base, "ours": ours, "theirs": theirs}.items():
            (tmp_path / name).write_bytes(b"".join(line + b"\n" for line in lines))
        command = ["git", "merge-file", "-p", "ours", "base", "theirs"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        if done.returncode == 0:
            assert merged(base, ours, theirs) == done.stdout.split(), (base, ours, theirs)
            clean += 1
    assert clean > 50


def test_only_the_part_of_a_long_file_that_differs_counts_towards_the_limit():
    base = [b"%d" % n for n in range(21_000)]
    assert merged(base, [b"first", *base], [*base, b"last"]) == [b"first", *base, b"last"]
    with pytest.raises(TooDifferent):
        merged(base, base[::-1], base)
