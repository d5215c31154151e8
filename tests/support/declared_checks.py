"""Declares a project's checks, and reads their results."""

import shlex

import psutil
import tomlkit

from tests.support.real_codex import command_of

SOUND = "if grep -rs 'BU[G]' src; then exit 3; fi; echo all is well"  # it fails where a file says BUG


def declare(repo, **checks):
    """Commits them with all else that is there, and makes a change to review."""
    repo.write(".codex-workflow.toml", tomlkit.dumps({"checks": checks}))
    repo.commit()
    repo.write("src/a.py", "a = 1\n")


def statuses(view):
    return {check["name"]: check["status"] for check in view["checks"]}


def findings(view):
    return [(finding["kind"], finding["status"]) for finding in view["findings"]]


TOKEN = "ghp_" + "1eB7xQp0Lk9ZsW3vYt6RnM2cHd8JfA4uGi5o"


def python(code):
    return f"python3 -c {shlex.quote(code)}"


def outputs(view):
    return {check["name"]: check["output"] for check in view["checks"]}


def marked(mark):
    return [process for process in psutil.process_iter() if command_of(process)[:1] == [mark]]
