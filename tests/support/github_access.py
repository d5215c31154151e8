"""Points `gh` and git at the imitation of GitHub."""

import shutil
import subprocess
from contextlib import closing, contextmanager

from tests.support.github import GitHub
from tests.support.hosts import missing


@contextmanager
def serving(folder, env):
    """An imitation that `gh` and git reach from `env`. The machine's own login is taken out of it."""
    if not shutil.which("gh"):
        missing("gh is not installed: run .ci/gh")
    for name in [name for name in env if name.startswith(("GH_", "GITHUB_"))]:
        del env[name]
    with closing(GitHub(folder / "github")) as github:
        env |= github.variables | {"GH_CONFIG_DIR": str(folder / "gh")}
        yield github


def git_online(repo, env, *args):
    subprocess.run(["git", *args], cwd=repo.path, env=env, check=True, capture_output=True)
