"""Real hosts in a scratch home, as `install` leaves them, with both of their models scripted."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.hosts.agent_model import AgentModel
from tests.hosts.flows import kill_tree

KEPT = ("PATH", "HOME", "GIT_CONFIG_NOSYSTEM", "USERPROFILE", "SYSTEMROOT", "PATHEXT")


@pytest.fixture
def home(env):
    for name in ("DSH_HOME", "APPDATA"):
        env.pop(name, None)
    return Path(env["HOME"])


@pytest.fixture
def install(command, home):
    def run(host):
        done = command("install", host)
        assert done.returncode == 0, done.stderr

    return run


@pytest.fixture
def agent():
    with AgentModel() as model:
        yield model


@pytest.fixture
def host_env(agent, env, home, tmp_path):
    """It has no variable of ours, so that only what `install` wrote leads a host to the store."""
    scratch = tmp_path / "temp"
    scratch.mkdir()
    return {
        **{name: env[name] for name in KEPT if name in env},
        **dict.fromkeys(("TMPDIR", "XDG_RUNTIME_DIR", "CLAUDE_CODE_TMPDIR"), str(scratch)),
        **dict.fromkeys(("ANTHROPIC_API_KEY", "DEEPSEEK_API_KEY"), "dummy"),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "DEEPSEEK_BASE_URL"), agent.url),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DSH_HOME": str(home / ".dsh"),
        "DSH_TELEMETRY_MODE": "DISABLED",
        "TERM": "xterm",
    }


@pytest.fixture
def launch(host_env, repo):
    def start(*argv, cwd=repo.path, more_env=(), **streams):
        streams = {"stdin": subprocess.DEVNULL} | streams
        process = stack.enter_context(
            subprocess.Popen(argv, cwd=cwd, env=host_env | dict(more_env), **streams)
        )
        stack.callback(kill_tree, process)
        return process

    with ExitStack() as stack:
        yield start
