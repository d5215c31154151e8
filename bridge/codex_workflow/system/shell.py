"""The system and shell that a model's commands run in."""

import os
import sys


def system_and_shell() -> str:
    """Codex takes the account's own shell if it knows it, and otherwise the system's usual one."""
    if sys.platform == "win32":
        return "Windows, PowerShell"
    import pwd

    system, usual = ("macOS", "zsh") if sys.platform == "darwin" else ("Linux", "bash")
    try:
        shell = os.path.basename(pwd.getpwuid(os.getuid()).pw_shell)
    except KeyError:  # a container's user may have no account
        shell = usual
    return f"{system}, {shell if shell in ('bash', 'zsh', 'sh') else usual}"
