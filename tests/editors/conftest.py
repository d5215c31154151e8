from contextlib import ExitStack

import pytest

from tests.editors.kit import BUGGY, Editor


@pytest.fixture
def launch(env, tmp_path):
    """Starts one more `lsp` process on the test's store."""
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(Editor(env, *flags, cwd=tmp_path))


@pytest.fixture
def editor(launch, repo):
    return launch().start(repo.path)


@pytest.fixture
def stats(repo):
    """An uncommitted file with a defect on its second line."""
    return repo.write("stats.py", BUGGY)
