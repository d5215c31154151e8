"""How a host starts us."""

import os
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codex_workflow.system.executables import find_program

NAME = "codex-workflow"

HOOK_SECONDS = 10
VERIFY_SECONDS = 120  # for a hook that runs `verify`, which may have a long history to check
# Where a host lets us set its time limit, a call waits for a whole review. If it returned sooner, the agent
# would have to call again, and each call costs a request to the agent's model.
_WAIT_SECONDS = 3600
CALL_SECONDS = _WAIT_SECONDS + 60

# These decide which store, settings and Codex login a process sees. Some hosts filter the environment, and a
# desktop program never had the shell's, so each is written into the host's settings.
CARRIED = ("CODEX_WORKFLOW_HOME", "CODEX_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME")


@dataclass(frozen=True)
class Launch:
    command: tuple[str, ...]
    env: dict[str, str]

    @classmethod
    def here(cls) -> "Launch":
        script = find_program(os.path.join(sysconfig.get_path("scripts"), NAME))
        # Without -P, Python would import from the project that the host has open.
        command = (script,) if script else (sys.executable, "-P", "-m", "codex_workflow")
        return cls(command, {name: str(path) for name in CARRIED if (path := folder_in(name))})

    def running(self, *args: str) -> dict[str, Any]:
        """The `command` and `args` keys that run us with these arguments. Every host uses those names."""
        return {"command": self.command[0], "args": [*self.command[1:], *args]}

    def server(self, *flags: str) -> dict[str, Any]:
        return self.running("serve", *flags) | {"env": self.env}

    def patient_server(self, *flags: str) -> dict[str, Any]:
        """The server for a host that lets a call last `CALL_SECONDS`."""
        return self.server("--wait", str(_WAIT_SECONDS), *flags)

    def hook(self, *names: str) -> list[str]:
        """The command line of a hook. It carries the variables, since not every host can set them for one."""
        return [*self.command, "hook", *names, *(f"{name}={value}" for name, value in self.env.items())]


def folder_in(variable: str) -> Path | None:
    return Path(value).expanduser().absolute() if (value := os.environ.get(variable)) else None
