"""A team around the test's repository, and one way to ask through each face."""

import json
from dataclasses import dataclass

import pytest

from codex_workflow.testing.answers import finding, plan_answer, resolved, review_answer
from codex_workflow.testing.client import Refused
from tests.support.git import Repo

PASS = review_answer()
FIXED = review_answer(earlierFindings=resolved("F1"))
BUG = "def mean(values):\n    return sum(values) / len(values)\n"
CURE = "def mean(values):\n    return sum(values) / len(values) if values else 0\n"


def objection(file="stats.py", line=2):
    return review_answer(findings=[finding(file=file, line=line)])


def reviewed(view):
    return view["coverage"]["reviewed"]


def numbered(name, count=30):
    return "".join(f"{name} {n}\n" for n in range(count))


@dataclass(frozen=True)
class Team:
    author: Repo
    mate: Repo

    @classmethod
    def around(cls, repo, folder):
        repo.git("clone", "-q", "--bare", ".", str(folder / "origin.git"))
        repo.git("remote", "add", "origin", str(folder / "origin.git"))
        repo.git("push", "-qu", "origin", "main")
        repo.git("clone", "-q", str(folder / "origin.git"), str(folder / "mate"))
        return cls(repo, Repo(folder / "mate"))

    def mate_pushes(self, files):
        """To main. The author has fetched it, and nothing more."""
        self.mate.git("pull", "-q", "--ff-only")
        for name, text in files.items():
            self.mate.write(name, text)
        self.mate.commit()
        self.mate.git("push", "-q")
        self.author.git("fetch", "-q")


class _Face:
    """A refusal comes back as a view with only `error`."""

    def __init__(self, model, repo, command, spawn, editor):
        self._model, self._repo, self._command, self._spawn, self._editor = (
            model,
            repo,
            command,
            spawn,
            editor,
        )
        self._bridge = None
        model.script = lambda request: {"conflicts": []}

    def review(self, *replies, at=None, **subject):
        self._model.enqueue(*replies)
        return self._ask("review", (at or self._repo).path, subject)

    def plan(self, at=None, task="Add a mean function."):
        self._model.enqueue(plan_answer(criteria=[]))
        return self._ask("plan", (at or self._repo).path, {"task": task})

    @property
    def prompt(self):
        return next(request for request in reversed(self._model.requests) if request.kind == "review").prompt

    def _call(self, client, method, **params):
        try:
            return client.call(method, **params)
        except Refused as refusal:
            return {"error": {"kind": refusal.kind, "message": str(refusal)}}


class Terminal(_Face):
    def _ask(self, name, cwd, params):
        words = (
            [params["task"]]
            if name == "plan"
            else [f"--{key}" + f"={value}" * (value is not True) for key, value in params.items()]
        )
        return json.loads(self._command(name, *words, "--json", cwd=cwd).stdout)


class Agent(_Face):
    def _ask(self, name, cwd, params):
        self._bridge = self._bridge or self._spawn()
        method, more = ("start", {}) if name == "plan" else ("reviewOnly", {"implementationSummary": "Done."})
        return self._call(
            self._bridge, f"workflow/{method}", cwd=str(cwd), sessionId="agent", **params, **more
        )


class EditorFace(_Face):
    def _ask(self, name, cwd, params):
        if name == "plan":
            return self._call(self._editor(), "workflow/planHere", cwd=str(cwd), **params)
        if self._bridge is None:
            self._bridge = self._editor().start(self._repo.path)
        command = {"command": "codex-workflow.review", "arguments": [{"uri": cwd.as_uri(), **params}]}
        return self._call(self._editor(), "workspace/executeCommand", **command)


FACES = {"terminal": Terminal, "agent": Agent, "editor": EditorFace}


def through(*faces):
    """Runs a test once through each of these faces."""
    return pytest.mark.parametrize("face", faces, indirect=True)
