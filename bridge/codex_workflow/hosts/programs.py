"""Runs git and `gh` as the person would: with their settings, their logins and their password prompts."""

import os
import subprocess
from collections.abc import Mapping
from typing import NamedTuple

from codex_workflow.system.executables import GIT, find_program
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.errors import WorkflowError

# These would choose another repository than the folder's, or mix colour and traces into the output.
_DROPPED = ("GIT_DIR", "GIT_WORK_TREE", "GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_FORCED = {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
# Time limits, since neither program gives up on a server that has gone silent. A fetch can be large.
_MINUTES = {"gh": 5, "git": 30}


class Ran(NamedTuple):
    status: int
    output: str
    complaint: str  # its standard error, as one printable line


def run(name: str, folder: str, *args: str, stdin: str = "", more_env: Mapping[str, str] = {}) -> Ran:
    if not (program := find_program(name)):
        raise WorkflowError("git_unavailable", f"`{name}` was not found. Install it and put it on PATH.")
    env = {key: value for key, value in os.environ.items() if key not in _DROPPED} | _FORCED
    try:
        done = subprocess.run(
            [program, *args],
            cwd=folder,
            env={**env, **more_env},
            input=stdin.encode(),
            capture_output=True,
            timeout=_MINUTES[name] * 60,
        )
    except subprocess.TimeoutExpired:
        message = (
            f"`{name}` did not finish within {_MINUTES[name]} minutes. Check the network, and try again."
        )
        raise WorkflowError("git_failed", message) from None
    except OSError as error:
        raise WorkflowError("git_unavailable", f"`{name}` could not be started: {error}") from error
    complaint = one_line(done.stderr.decode(errors="replace"), 600)
    return Ran(done.returncode, done.stdout.decode(errors="surrogateescape"), complaint)


def ask_git(folder: str, *args: str, more_env: Mapping[str, str] = {}) -> str:
    """What git prints, or nothing if it fails, which is how it says no."""
    ran = run(GIT, folder, *args, more_env=more_env)
    return "" if ran.status else ran.output.removesuffix("\n")
