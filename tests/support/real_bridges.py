"""Real bridges on one store, with the real Codex and the scripted model."""

import json
import time
from contextlib import closing
from pathlib import Path

import psutil

from codex_workflow.store.database import Database
from codex_workflow.testing.model import Hold
from tests.support.memory_work import PASS
from tests.support.real_codex import app_servers

PATIENCE = 120  # seconds; only a hang gets near it


class Real:
    def __init__(self, spawn, env, model, repo):
        self._spawn, self.env, self.model, self.repo = spawn, env, model, repo
        self.state_dir = Path(env["CODEX_WORKFLOW_HOME"])
        self.bridges = []
        self.request = {"cwd": str(repo.path), "implementationSummary": "Done."}
        repo.write("app.py", "print('hello')\n")

    def spawn(self):
        self.bridges.append(self._spawn())
        return self.bridges[-1]

    def mid_review(self, bridge, **params):
        """The id of a `reviewOnly` call, and the hold at which its model is thinking."""
        self.model.enqueue(hold := Hold(PASS))
        call = bridge.begin("workflow/reviewOnly", **self.request, **params)
        happened(hold.arrived)
        return call, hold

    def status(self, bridge, **params):
        return bridge.call("workflow/status", cwd=str(self.repo.path), **params)

    def resume(self, bridge, **params):
        self.model.enqueue(PASS)
        return bridge.call("workflow/resume", cwd=str(self.repo.path), **params)

    def thread_of(self):
        with closing(Database(self.state_dir)) as db:
            [(record,)] = db.rows("SELECT record FROM workflows")
        return json.loads(record)["reviewer"]

    def assert_nothing_is_left(self):
        """No run outlasts its test, and no process outlasts its bridge."""
        for bridge in self.bridges:
            if bridge.process.poll() is None:
                listed = bridge.call("workflow/list")["workflows"]
                assert [summary for summary in listed if summary["processState"] == "running"] == []
                bridge.close()
                assert bridge.process.returncode == 0
        eventually(lambda: not processes_under(self.state_dir))


def processes_under(state_dir):
    """Every living process that was started for this store, whoever its parent is by now."""
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("CODEX_WORKFLOW_HOME") == str(state_dir)
    ]


def codex_of(bridge):
    return app_servers(psutil.Process(bridge.process.pid))


def kill(bridge):
    bridge.process.kill()
    bridge.process.wait()


def happened(event):
    assert event.wait(PATIENCE)


def eventually(condition):
    """For what nothing announces, such as the end of a process that is not our child."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
