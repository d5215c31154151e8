"""The real Codex binary with a scratch home and the scripted model."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import trio

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.link import codex_folders, process_launcher
from codex_workflow.codex.values import Limits, ModelChoice, Sandbox
from codex_workflow.testing.model import ScriptedModel, Shell
from tests.support.codex_calls import ask, spec
from tests.support.forking import FORK_SERVER
from tests.support.limits import ACCESS


@dataclass
class RealCodex:
    root: Path
    model: ScriptedModel
    home: Path
    codex_home: Path
    workspace: Path
    state: Path

    @classmethod
    @contextmanager
    def under(cls, root, monkeypatch):
        with ScriptedModel(lambda request: "done") as model:
            real = cls(root, model, *(root / name for name in ("home", "codex", "workspace", "state")))
            for folder in (real.home, real.workspace, real.state):
                folder.mkdir()
            (root / "scratch").mkdir()
            (root / "guard").touch()
            for name in ("HOME", "USERPROFILE"):
                monkeypatch.setenv(name, str(real.home))
            monkeypatch.setenv("CODEX_HOME", str(model.write_codex_home(real.codex_home)))
            yield real

    def open(self, command=None, **limits):
        return open_codex(process_launcher(command), Limits(**limits), codex_folders(command))

    def sandbox(self, cwd=None, **changes):
        places = (cwd or self.workspace, self.root / "scratch", self.root / "guard")
        return Sandbox(*map(str, places), **{"readable": codex_folders(None)} | changes)

    def spec(self, model="gpt-6.2-sol", cwd=None, **changes):
        usual = {"sandbox": self.sandbox(cwd), "choice": ModelChoice(model, "low"), "shell": ACCESS == "run"}
        return spec(**usual | changes)

    def configure(self, top="", tables=""):
        path = self.codex_home / "config.toml"
        path.write_text(f"{top}\n{path.read_text()}\n{tables}\n")

    async def shell(self, thread, command):
        """What the model gets back when it runs `command`."""
        self.model.enqueue(Shell(command))
        await ask(thread)
        return self.model.requests[-1].tool_outputs[-1]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


async def happened(event):
    assert await trio.to_thread.run_sync(event.wait, 120, abandon_on_cancel=True)


def descendants():
    """Those of this process, but for the fork servers that earlier tests have started."""
    family = psutil.Process().children(recursive=True)
    servers = [each for each in psutil.Process().children() if FORK_SERVER in command_of(each)]
    return [each for each in family if each not in servers]


def command_of(process):
    """Empty for one that has just ended."""
    try:
        return process.cmdline()
    except psutil.NoSuchProcess:
        return []


def app_servers(parent):
    """Those that serve threads. A probe's, which has a profile of its own, may still be ending."""
    commands = {child: " ".join(command_of(child)) for child in parent.children()}
    return [
        child for child, words in commands.items() if "app-server" in words and "permissions" not in words
    ]


def app_server():
    (process,) = app_servers(psutil.Process())
    return process


async def all_ended(processes):
    """An orphan that nobody reaps, as in a container with no init, has ended too."""

    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    with trio.fail_after(120):  # there is no portable way to wait on a process that is not our child
        while any(map(running, processes)):  # noqa: ASYNC110
            await trio.sleep(0.01)
