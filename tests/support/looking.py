"""A scripted model's look at files, in whichever way this system gives it."""

import json
import shlex

from codex_workflow.testing.model import Shell, ToolCall
from tests.support.limits import ACCESS


def cat(*paths, baseline=()):
    """One call, whose output has each of `paths` as it is, and then each of `baseline` as it was."""
    if ACCESS == "run":
        commands = [["cat", *paths], *(["git", "show", f"HEAD:{path}"] for path in baseline)]
        return Shell("; ".join(map(shlex.join, commands)))
    reads = [*({"path": path} for path in paths), *({"path": path, "baseline": True} for path in baseline)]
    calls = (f"text(await tools.read_file({json.dumps(read)}).catch(String))" for read in reads)
    return ToolCall("exec", "\n".join(calls))
