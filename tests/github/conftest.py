import pytest

from tests.github.imitation import URL
from tests.github.kit import git_online, serving
from tests.support.git import Repo


@pytest.fixture
def github(tmp_path, env):
    with serving(tmp_path, env) as imitation:
        env["GH_TOKEN"] = "token-of-ann"
        yield imitation


@pytest.fixture
def repo(tmp_path):
    """Empty, until `clone` fills it."""
    (folder := tmp_path.resolve() / "project").mkdir()
    return Repo(folder)


@pytest.fixture
def clone(github, repo, env):
    return lambda *options: git_online(repo, env, "clone", "-q", *options, f"{URL}.git", ".")
