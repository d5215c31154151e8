"""Spells a command for a host that runs its hooks through a shell: PowerShell on Windows, sh elsewhere."""

import re
import shlex
import sys
from collections.abc import Sequence

_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")  # PowerShell takes the curly ones for quotes too


def shell_line(arguments: Sequence[str]) -> str:
    return powershell_line(arguments) if sys.platform == "win32" else shlex.join(arguments)


def powershell_line(arguments: Sequence[str]) -> str:
    """Without the `&`, PowerShell would take a quoted program for a string to print."""
    doubled = (_SINGLE_QUOTE.sub(r"\g<0>\g<0>", argument) for argument in arguments)
    return " ".join(["&", *(f"'{argument}'" for argument in doubled)])
