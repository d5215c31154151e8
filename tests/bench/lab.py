"""A scratch home with the scripted model, and the processes and repositories that a benchmark runs in it."""

import json
import shutil
import subprocess
import sys
import sysconfig
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from codex_cli_bin import bundled_codex_path

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import Client
from codex_workflow.testing.model import ScriptedModel, Shell
from codex_workflow.testing.rig import scratch_environment
from tests.bench.measuring import expect
from tests.support.editor import Editor
from tests.support.git import Repo

COMMAND = shutil.which("codex-workflow", path=sysconfig.get_path("scripts"))
PEERS = Path(__file__).with_name("peers")
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
_RULES = TemporaryDirectory(prefix="bench-rules-")  # the scanner compiles its rules once on a machine
_PEER_PASS = {
    "findings": [],
    "overall_correctness": "patch is correct",
    "overall_explanation": "No defects found.",
    "overall_confidence_score": 1,
}


class Lab(ExitStack):
    """We and the peers share its Codex configuration, model and repository."""

    def __enter__(self):
        super().__enter__()
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="bench-"))).resolve()
        self.model = self.enter_context(ScriptedModel())
        self.env = scratch_environment(self.folder, self.model)
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        self.env.setdefault("KF_RULE_CACHE_DIR", _RULES.name)
        self.state_dir = Path(self.env["CODEX_WORKFLOW_HOME"])
        self._numbers = count(1)
        self.repo = self.new_repo()
        return self

    def unique(self, prefix):
        return f"{prefix}{next(self._numbers)}"

    def new_repo(self):
        repo = Repo.init(self.folder / self.unique("project"))
        repo.write("app.py", "LIMIT = 0\n")
        repo.commit()
        return repo

    def change(self, repo=None):
        """One line that no review has seen, as a diff shows it."""
        line = self.unique("LIMIT = ")
        (repo or self.repo).write("app.py", line + "\n")
        return "+" + line

    def bridge(self, *flags):
        return self._owned(Client(self.env, (COMMAND, "serve", *flags), self.folder))

    def editor(self):
        return self._owned(Editor(self.env, cwd=self.folder))

    def _owned(self, client):
        self.enter_context(client)
        self.push(lambda failed, *_: failed and client.process.kill())  # it may be what hangs
        return client

    def run(self, *command, stdin="", repo=None, codes=(0,)):
        done = subprocess.run(
            command,
            input=stdin,
            env=self.env,
            cwd=(repo or self.repo).path,
            capture_output=True,
            encoding="utf-8",
        )
        expect(done.returncode in codes, done)
        return done.stdout

    def cli(self, *args, **options):
        return json.loads(self.run(COMMAND, *args, "--json", **options))

    def request(self, repo=None, session=None):
        """The parameters of a review, by default in a session that has none to go on with."""
        return {
            "cwd": str((repo or self.repo).path),
            "implementationSummary": "Changed the limit.",
            "sessionId": session or self.unique("session"),
        }

    def review(self, bridge, shown, answer=None, phase="passed", **where):
        """One review, in which the model must be shown the line `shown`."""
        self.model.enqueue(answer or review_answer())
        view = reached(phase, bridge.call("workflow/reviewOnly", **self.request(**where)))
        expect(shown in self.model.requests[-1].prompt, "the diff did not reach the model")
        return view

    def codex_review(self, shown):
        """At its best: the model asks for the diff once, and then answers."""
        self.model.enqueue(Shell("git diff HEAD"), _PEER_PASS)
        output = self.run(bundled_codex_path(), "review", "--uncommitted")
        expect("No defects found." in output and shown in self.model.requests[-1].tool_outputs[0], output)

    def sdk_review(self, shown):
        self.model.enqueue("No defects found.")
        output = self.run(sys.executable, PEERS / "sdk_review.py")
        expect("No defects found." in output and shown in self.model.requests[-1].prompt, output)

    def requests_of(self, action):
        before = len(self.model.requests)
        action()
        return self.model.requests[before:]


def reached(phase, view):
    expect((view["phase"], view.get("error"), view["stale"]) == (phase, None, False), view)
    return view


def call_tool(client, name, **arguments):
    result = client.call("tools/call", name=name, arguments=arguments)
    expect(not result["isError"], result)
    return result["structuredContent"]
