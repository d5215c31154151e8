"""What to do about a sandbox that does not work on this machine.

Each command is short enough to be copied whole from `doctor` on a screen of 80 columns.
"""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_APPARMOR = "kernel.apparmor_restrict_unprivileged_userns"
_PROFILE = "bwrap-userns-restrict"  # it covers the system's bubblewrap, and not the one that comes with Codex
_OF_LINUXS_SANDBOX = re.compile(r"bwrap|bubblewrap|namespace")


def sandbox_advice(flaw: str, platform: str = sys.platform, root: Path = Path(os.sep)) -> str:
    """Says how to mend the `flaw` that the probe of the sandbox found.

    The text is empty if the machine is not the cause, for example if an administrator's policy for Codex is.
    """
    if platform == "win32":
        return (
            "Codex's sandbox for Windows cannot confine commands to a list of folders. "
            "To let Codex run commands, use codex-workflow in WSL 2."
        )
    if platform == "darwin":
        if "sandbox_apply" not in flaw:
            return ""
        return "Codex's sandbox cannot start inside another one. Run codex-workflow outside that sandbox."
    if "bwrap: execvp" in flaw:
        return "If the program that was not found is Codex, give its path as the `codex_command` setting."
    return _for_user_namespaces(root) if _OF_LINUXS_SANDBOX.search(flaw) else ""


def _for_user_namespaces(root: Path) -> str:
    for name, allowing in (("user.max_user_namespaces", 15000), ("kernel.unprivileged_userns_clone", 1)):
        if _kernel_setting(root, name) == "0":
            return f"The kernel has user namespaces off. To allow them until a restart:{_set(name, allowing)}"
    # A container shows its host's AppArmor setting, which is not what stops it.
    if any(os.path.exists(root / mark) for mark in (".dockerenv", "run/.containerenv")):
        return (
            "This container withholds the user namespaces that Codex's sandbox needs. "
            "Run codex-workflow outside it."
        )
    if _kernel_setting(root, _APPARMOR) != "1":
        return (
            "Codex's sandbox needs user namespaces, which a container or another sandbox around it may "
            "withhold. If there is one, run codex-workflow outside it."
        )
    cause = "AppArmor withholds the user namespaces that Codex's sandbox needs."
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return f"{cause} Run this in an earlier step of the job:{_set(_APPARMOR, 0)}"
    commands = ["sudo apt update", "sudo apt install bubblewrap"]
    if not os.path.exists(root / "etc/apparmor.d" / _PROFILE):  # Ubuntu has it in force from 25.04
        commands += [
            "sudo apt install apparmor-profiles",
            "cd /usr/share/apparmor/extra-profiles",
            f"sudo cp {_PROFILE} /etc/apparmor.d/",
            "sudo systemctl reload apparmor",
        ]
    return (
        f"{cause} To allow them to bubblewrap alone:{_indented(*commands)}\n"
        f"If that does not help, allow them to every program until a restart:{_set(_APPARMOR, 0)}"
    )


def _kernel_setting(root: Path, name: str) -> str | None:
    with suppress(OSError):
        return root.joinpath("proc", "sys", *name.split(".")).read_text().strip()
    return None


def _set(name: str, value: int) -> str:
    return _indented("sudo sysctl -w \\", f"  {name}={value}")


def _indented(*lines: str) -> str:
    return "".join(f"\n  {line}" for line in lines)
