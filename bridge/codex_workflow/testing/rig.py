"""An environment in which codex-workflow and Codex touch nothing of the user's and reach only loopback."""

import os
from pathlib import Path

from codex_workflow.testing.model import ScriptedModel
from codex_workflow.workflow.sessions import HOST_VARIABLES

_DROPPED = ("CODEX_", "OPENAI_", "GIT_", "XDG_", "CLAUDE", *HOST_VARIABLES)


def scratch_environment(folder: Path, model: ScriptedModel) -> dict[str, str]:
    """The environment for a process whose home, state and Codex settings all live under `folder`."""
    home = folder / "home"
    home.mkdir(parents=True, exist_ok=True)
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_DROPPED) and not name.upper().endswith("_PROXY")
    }
    return inherited | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "CODEX_HOME": str(model.write_codex_home(folder / "codex")),
        "CODEX_WORKFLOW_HOME": str(folder / "state"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
