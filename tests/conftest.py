"""The fixtures that most tests use. The others are in `support/fixtures`, and every test can use them."""

import gc
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

import pytest
import trustme

from codex_workflow.testing.client import SERVE, Client
from codex_workflow.testing.model import ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from codex_workflow.workspace.masking.masker import masked_text
from tests.support import fork_client, templates
from tests.support.forking import CAN_FORK, Forks
from tests.support.git import Repo
from tests.support.memory_host import MemoryHost

pytest_plugins = [
    "tests.support.fixtures.agents",
    "tests.support.fixtures.bridges",
    "tests.support.fixtures.codex",
    "tests.support.fixtures.commands",
    "tests.support.fixtures.editors",
    "tests.support.fixtures.hosts",
    "tests.support.fixtures.logins",
    "tests.support.fixtures.repositories",
    "tests.support.fixtures.workspaces",
]
_SHARED_MEMORY = "/dev/shm"


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="Start every command anew, with the real Codex.")
    parser.addoption("--real-codex", action="store_true", help="Use the real Codex despite `memory_codex`.")
    parser.addoption("--extended", action="store_true", help="Also run the tests marked `extended`.")


def pytest_configure(config):
    """The credential scanner takes seconds to compile its rules, so all tests share one cache."""
    os.environ["KF_RULE_CACHE_DIR"] = str(config.cache.mkdir("scanner") / "rules")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each new process would compile the product again
    masked_text("password")
    if not hasattr(config, "workerinput"):
        _lighten_codex(config.cache.mkdir("codex"))
    gc.disable()  # until the tests are collected


def _lighten_codex(folder):
    """Spares each Codex two things that no test needs. Workers and commands inherit the variables."""
    # It runs this script twice to name the system in its user agent, which is a quarter of its start.
    if shutil.which("lsb_release") and not (folder / "lsb_release").exists():
        (folder / "lsb_release").symlink_to(shutil.which("false"))
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    # It reads all of the system's authorities for each of its many HTTP clients.
    (authorities := folder / "authorities").mkdir(exist_ok=True)
    trustme.CA().cert_pem.write_to_path(file := folder / "authority.pem")
    os.environ.update(SSL_CERT_FILE=str(file), SSL_CERT_DIR=str(authorities))


def pytest_runtest_setup(item):
    if item.get_closest_marker("extended") and not item.config.getoption("extended"):
        pytest.skip("runs with --extended")


def pytest_collection_finish():
    """Spares the collector from walking the collected tests again and again."""
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, because a test often waits for a process or for the disk."""
    return (yield) + 1


@pytest.fixture(scope="session")
def forks():
    with closing(Forks()) as forks:
        yield forks


def is_cold(request):
    return not CAN_FORK or request.config.getoption("cold") or request.node.get_closest_marker("cold_start")


def is_in_memory(request):
    if is_cold(request) or request.config.getoption("real_codex"):
        return False
    marks = {mark.name for mark in request.node.iter_markers()}
    return "memory_codex" in marks and "real_codex" not in marks


@pytest.fixture(scope="session")
def memory_disk(pytestconfig):
    """A folder whose files cost no journal and no flush, or None, as in Docker and with `--real-codex`."""
    wanted = sys.platform == "linux" and not any(map(pytestconfig.getoption, ("cold", "real_codex")))
    disk = wanted and os.access(_SHARED_MEMORY, os.W_OK) and os.statvfs(_SHARED_MEMORY)
    if not disk or disk.f_bavail * disk.f_frsize < 1 << 30 or disk.f_flag & os.ST_NOEXEC:
        yield None
    else:
        with tempfile.TemporaryDirectory(prefix="pytest-", dir=_SHARED_MEMORY) as folder:
            yield folder


@pytest.fixture
def tmp_path(request, tmp_path_factory, memory_disk):
    """In memory where no real Codex runs, since its sandbox has a /dev of its own."""
    name = re.sub(r"\W", "_", request.node.name)[:30]
    fixtures = set(request.fixturenames)
    has_no_codex = fixtures & {"world", "workspaces", "lender"} and not fixtures & {"model", "real"}
    if memory_disk and (has_no_codex or is_in_memory(request)):
        with tempfile.TemporaryDirectory(prefix=name, dir=memory_disk) as folder:
            yield Path(folder).resolve()
    else:
        yield tmp_path_factory.mktemp(name)


@pytest.fixture(autouse=True)
def quick_starts(request, forks):
    """Applies the marks `cold_start`, `memory_codex` and `real_codex`, which pyproject.toml explains."""
    with ExitStack() as stack:
        if not is_cold(request):
            port = None
            if is_in_memory(request) and "env" in request.fixturenames:
                model, env = map(request.getfixturevalue, ("model", "env"))
                port = stack.enter_context(MemoryHost(model, Path(env["CODEX_HOME"], "config.toml"))).port
            stack.enter_context(patch.object(subprocess, "Popen", forks.popen(port)))
        yield


@pytest.fixture
def command_on_path(request, forks, env, tmp_path):
    """Lets a shell script run `codex-workflow`. Gives the options with which to start that shell."""
    folder, options = Path(sysconfig.get_path("scripts")), {}
    if not is_cold(request):
        folder, descriptor = tmp_path / "programs", forks.requests().fileno()
        client = shlex.join([sys.executable, "-I", "-S", fork_client.__file__, str(descriptor)])
        folder.mkdir()
        (folder / "codex-workflow").write_text(f'#!/bin/sh\nexec {client} "$@"\n')
        (folder / "codex-workflow").chmod(0o755)
        options = {"pass_fds": [descriptor]}
    env["PATH"] = f"{folder}{os.pathsep}{env['PATH']}"
    return options


@pytest.fixture
def model():
    with ScriptedModel() as scripted:
        yield scripted


@pytest.fixture(scope="session")
def codex_databases(tmp_path_factory):
    return templates.codex_databases(tmp_path_factory.mktemp("codex"))


@pytest.fixture
def add_databases(request):
    """Spares a real Codex making them in its new home."""

    def add(codex_home):
        if not is_cold(request) and not is_in_memory(request):
            for file in request.getfixturevalue("codex_databases"):
                shutil.copy(file, codex_home)

    return add


@pytest.fixture
def env(tmp_path, model, add_databases):
    """Change it before spawning to give a process settings."""
    env = scratch_environment(tmp_path, model)
    add_databases(env["CODEX_HOME"])
    return env


@pytest.fixture(scope="session")
def first_repo(tmp_path_factory):
    return Repo.create(tmp_path_factory.mktemp("repo"))


@pytest.fixture
def repo(tmp_path, first_repo):
    return templates.copy_of(first_repo, tmp_path / "project")


@pytest.fixture
def spawn(env, tmp_path):
    """Starts one more `serve` process on the test's store."""
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(Client(env, (*SERVE, *flags), cwd=tmp_path))


@pytest.fixture
def bridge(spawn):
    return spawn()


@pytest.fixture
def command(env, repo):
    """Runs `codex-workflow ARGS` in the repository, to its end."""

    def run(*args, stdin="", cwd=repo.path):
        done = subprocess.run(
            [sys.executable, "-m", "codex_workflow", *map(str, args)],
            input=stdin.encode(),  # as text, Windows would change its line ends
            env=env,
            cwd=cwd,
            capture_output=True,
        )
        done.stdout, done.stderr = (
            said.decode().replace("\r\n", "\n") for said in (done.stdout, done.stderr)
        )
        return done

    return run
