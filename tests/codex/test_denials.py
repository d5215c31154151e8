from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from codex_workflow.codex.denials import workspace_globs

words = st.text("ab.-", max_size=3)


def denied(name, patterns):
    return any(fnmatchcase(name, glob.removeprefix("**/")) for glob in workspace_globs(patterns))


@settings(derandomize=True, deadline=None, database=None)
@given(before=words, after=words, spared=st.lists(words, max_size=3), middle=words)
def test_an_exception_frees_its_own_name_and_no_other(before, after, spared, middle):
    patterns = [f"{before}*{after}", *(f"!{before}{each}{after}" for each in spared)]
    assert denied(before + middle + after, patterns) == (middle not in spared)


def test_the_last_match_wins():
    assert not denied("a.key", ["a.key", "*.key", "!a.key"])
    assert denied("a.key", ["*.key", "!a.key", "a.key"])


def test_an_exception_that_cannot_be_expressed_stays_denied():
    assert denied("test.pem", ["*.pem", "!fixtures/test.pem", "!t*.pem"])
