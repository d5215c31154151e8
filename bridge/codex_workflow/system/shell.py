"""Runs a line of shell: how it is started, what it inherits, and how it runs with no sandbox."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase

import trio

from codex_workflow.system.processes import open_contained

# An allow list, because a secret's variable can have any name.
INHERITED = (
    *("USER", "LOGNAME", "LANG", "LC_*", "TZ"),
    *("PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "USERPROFILE", "USERNAME", "TEMP", "TMP"),
    *("PROGRAMFILES*", "PROGRAMDATA", "APPDATA", "LOCALAPPDATA"),
)
# The wait for output after the exit, since a process left behind may hold the pipes open.
_DRAIN_SECONDS = 0.5
_KEEPER = (
    (sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "keeper.py"))
    if sys.platform == "linux"
    else ()
)
_KEEPER_SECONDS = 3  # how long keeper.py gets to kill the processes that the command left behind
# Git sets these for its hooks. If a check inherited them, a test that makes a repository of its own would
# write to the user's repository instead.
_OF_A_GIT_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")

# An outer shell runs the command and writes these two lines to stderr. The command cannot forge them, since
# its own stderr goes to stdout. The outer shell survives a signal that the command sends to its whole group.
STARTED, ENDED = b"command started\n", b"command ended\n"
_WATCH = 'trap : HUP INT TERM; echo command started >&2; "$@" 2>&1; s=$?; echo command ended >&2; exit $s'


def watched(command: str, variables: Mapping[str, str]) -> list[str]:
    """Arguments that run `command` with only these variables, and say on stderr that it started and ended."""
    settings = (f"{name}={value}" for name, value in _with_inherited(variables).items())
    return ["/bin/sh", "-c", _WATCH, "sh", "/usr/bin/env", "-i", *settings, "/bin/sh", "-c", command]


async def run_unconfined(
    command: str, cwd: str, variables: Mapping[str, str], on_output: Callable[[bytes], None]
) -> int:
    """Runs `command` with these variables and no sandbox, and returns its exit status."""
    env = dict(variables)
    if sys.platform == "win32":  # through a variable, because cmd does not undo the quoting of arguments
        env["CHECK_COMMAND"] = command
        arguments = [env.get("COMSPEC", "cmd.exe"), "/d", "/c", "%CHECK_COMMAND%"]
    else:
        arguments = [*_KEEPER, "/bin/sh", "-c", f"exec 2>&1; {command}"]

    async def pass_on(pipe: trio.abc.ReceiveStream) -> None:
        async for chunk in pipe:
            on_output(bytes(chunk))

    async with open_contained(arguments, env, cwd) as process, trio.open_nursery() as nursery:
        assert process.stdin and process.stdout and process.stderr
        if not _KEEPER:
            await process.stdin.aclose()
        nursery.start_soon(pass_on, process.stdout)
        nursery.start_soon(pass_on, process.stderr)
        try:
            status = await process.wait()
        finally:
            with trio.move_on_after(_KEEPER_SECONDS if _KEEPER else 0, shield=True):
                await process.stdin.aclose()
                await process.wait()
        nursery.cancel_scope.relative_deadline = _DRAIN_SECONDS
    return status


def few_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables that a sandboxed command would get, with the user's whole PATH appended."""
    env = _with_inherited(variables)
    return env | {"PATH": os.pathsep.join(filter(None, (env.get("PATH"), os.environ.get("PATH"))))}


def users_variables(programs: Sequence[str], modules: Mapping[str, str]) -> dict[str, str]:
    """The user's own variables, with `programs` put first on PATH.

    `modules` maps other search paths, such as PYTHONPATH, to the folder to put first on each.
    """
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_GIT_HOOK}
    for name, first in {"PATH": os.pathsep.join(programs), **modules}.items():
        env[name] = os.pathsep.join(filter(None, (first, env.get(name))))
    return {"CI": "true"} | env  # or `npm test` can mean a watcher that never ends


def _with_inherited(variables: Mapping[str, str]) -> dict[str, str]:
    names = (name for name in os.environ if any(fnmatchcase(name, pattern) for pattern in INHERITED))
    return {**{name: os.environ[name] for name in names}, **variables}


def system_and_shell() -> str:
    """Names the system and the shell that Codex will use, such as "Linux, bash".

    Codex takes the account's own shell if it supports that one, and otherwise the system's usual one.
    """
    if sys.platform == "win32":
        return "Windows, PowerShell"
    import pwd

    system, usual = ("macOS", "zsh") if sys.platform == "darwin" else ("Linux", "bash")
    try:
        shell = os.path.basename(pwd.getpwuid(os.getuid()).pw_shell)
    except KeyError:  # a container's user may have no account
        shell = usual
    return f"{system}, {shell if shell in ('bash', 'zsh', 'sh') else usual}"
