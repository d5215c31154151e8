import subprocess

import pytest

from tests.support.git import Repo


@pytest.fixture(autouse=True)
def person(env):
    """Who commits, and whose machine has no host but those that a test gives it."""
    for role in ("AUTHOR", "COMMITTER"):
        env.update({f"GIT_{role}_NAME": "Test", f"GIT_{role}_EMAIL": "test@example.com"})
    for name in ("HUSKY", "DSH_HOME", "PRE_COMMIT_HOME"):
        env.pop(name, None)


@pytest.fixture
def run(env, repo):
    """Runs a program as the user. Its two streams are one."""

    def run(*args, cwd=repo.path, env=env):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run([*map(str, args)], cwd=cwd, env=env, text=True, **options)

    return run


@pytest.fixture
def remote(repo, tmp_path):
    origin = Repo.init(tmp_path / "origin", "--bare")
    repo.git("remote", "add", "origin", str(origin.path))
    repo.git("push", "-qu", "origin", "main")
    return origin
