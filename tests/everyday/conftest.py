import pytest

from tests.editors.kit import Editor
from tests.everyday.kit import FACES, Team


@pytest.fixture
def team(repo, tmp_path):
    return Team.around(repo, tmp_path)


@pytest.fixture(params=FACES)
def face(request, command, spawn, env, model, repo):
    """The same requests, from the terminal, from an agent's host, or from an editor."""
    with Editor(env) as editor:
        yield FACES[request.param](model, repo, command, spawn, editor)
