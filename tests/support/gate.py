"""The gate as a person at the terminal and an agent meet it."""

import json
import re
import shlex

from tests.support.faces import PASS, numbered


def edited(text, line, new):
    """`text` with one of its lines, counted from 0, replaced."""
    lines = text.splitlines(keepends=True)
    lines[line] = new + "\n"
    return "".join(lines)


SHARED = numbered("shared", 40)
OURS = edited(SHARED, 5, "the author's line")


class Gate:
    """The Reviewer passes whatever it is shown, until `answer` is set to something else."""

    def __init__(self, command, model, repo):
        self._command, self._model, self._repo = command, model, repo
        self.answer = PASS
        model.script = lambda request: {"conflicts": []} if request.kind == "alignment" else self.answer

    def view(self, *words):
        return json.loads(self._command(*words, "--json").stdout)

    def passes(self, *words):
        view = self.view("review", *words)
        assert view.get("outcome") == "passed", view
        return view

    def objects(self, answer, *words):
        self._model.enqueue(answer)
        view = self.view("review", *words)
        assert view.get("outcome") in ("changes_requested", "blocked"), view
        return view

    def agent_asks(self, bridge, session="agent", **params):
        where = {"sessionId": session, "cwd": str(self._repo.path)}
        return bridge.call("workflow/reviewOnly", **where, implementationSummary="Done.", **params)

    def configure(self, settings):
        """Commit the project's settings, so that they are the base's."""
        self._repo.write(".codex-workflow.toml", settings)
        self._repo.commit()

    def verify(self, *subject):
        """The exit code. `--push` is told of a push of the present branch, as git would tell it."""
        return self._verify(*subject).returncode

    def run_cure(self, *subject):
        """`verify` refuses, and the command that it prints is run. Gives that command's exit code."""
        refusal = self._verify(*subject)
        assert refusal.returncode == 1, refusal.stdout + refusal.stderr
        cure = re.search(r"(?m)^Run +codex-workflow (.*)", refusal.stdout)[1]
        return self._command(*shlex.split(cure)).returncode

    def cured(self, *subject):
        """`verify` refuses, and accepts after its cure. Gives the prompts that the cure sent, joined."""
        before = len(self._model.requests)
        assert self.run_cure(*subject) == 0
        assert self.verify(*subject) == 0
        return "\n".join(request.prompt for request in self._model.requests[before:])

    def _verify(self, *subject):
        return self._command("verify", *subject, stdin=self._push() if "--push" in subject else "")

    def _push(self):
        ref, tip = self._repo.git("symbolic-ref", "HEAD"), self._repo.git("rev-parse", "HEAD")
        known = self._repo.git(
            "for-each-ref", "--format=%(objectname)", ref.replace("heads", "remotes/origin")
        )
        return f"{ref} {tip} {ref} {known or '0' * len(tip)}\n"
