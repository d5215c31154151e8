"""Which changes wait for a person."""

import pytest

from codex_workflow.workflow.changes import Edit, FileChange
from codex_workflow.workflow.omissions import EXCLUDED, OUTSIDE_PATHS, SECRET, THE_REST
from codex_workflow.workspace import kinds
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.holding import Holding

HOLDING = Holding(secret_paths(["private/"]), is_tracked=lambda path: path == b"private/tracked")
HARMLESS = [kinds.BINARY, kinds.IN_LFS, kinds.DATA, kinds.OUTPUTS, kinds.TOOL_LEFTOVER, kinds.NEWLY_IGNORED]


@pytest.mark.parametrize(
    ("omitted", "is_held"),
    [
        *((reason, False) for reason in (None, EXCLUDED, OUTSIDE_PATHS, *HARMLESS)),
        *((reason, True) for reason in (kinds.PROGRAM, "data, and it can run", "a reason that is new")),
    ],
)
def test_what_is_not_shown_is_held_unless_it_is_known_to_be_harmless(omitted, is_held):
    assert HOLDING.is_held(FileChange("a", "added", omitted=omitted)) is is_held


def test_the_entry_that_counts_further_files_is_not_held():
    assert not HOLDING.is_held(FileChange(THE_REST, "added", omitted="9 more files"))


@pytest.mark.parametrize(
    ("path", "after", "is_held"),
    [
        ("private/token", "100644 ab", False),
        ("private/token", None, False),
        ("private/token", "100755 ab", True),
        ("private/token.py", "100644 ab", True),
        ("private/tracked", "100644 ab", True),
        ("public/token", "100644 ab", True),
    ],
    ids=["own", "deleted", "executable", "code", "tracked", "not secret in the baseline"],
)
def test_a_secret_passes_unread_only_if_it_stays_here_and_cannot_run(path, after, is_held):
    change = FileChange(path, "modified", omitted=SECRET, edit=Edit(path, "100644 cd", after))
    assert HOLDING.is_held(change) is is_held
