"""The shell text of a git hook.

It has two parts. The *gate* is a script in the repository's git folder, and holds all that is particular to
this machine. The *line* goes first in the hook that git runs, and reads the gate if there is one. So the line
does nothing in another repository or in a teammate's clone, and it is safe to share or to commit.
"""

import re
import shlex
from pathlib import Path

from codex_workflow.hosts.install.formats import newline_of, with_block, without_lines
from codex_workflow.hosts.install.launch import NAME, Launch

OPTIONS = {"pre-commit": "--staged", "pre-push": "--push"}  # of `verify`, for each hook
ASIDE = f".before-{NAME}"  # ends the name of the folder for hooks that cannot take the line

_SHEBANG = "#!/usr/bin/env sh\n"  # the pre-commit tool cannot start /bin/sh on Windows
_OF_A_SHELL = re.compile(r"#!\s*(?:\S*/env\s+(?:-S\s+)?)?(?:\S*/)?(?:ba|da|k|z)?sh(?:\s|$)")
_STARTS_ITSELF = re.compile(r"""\bexec\b.*\$\{?0\}?["']?(?:\s|$)""")  # as a script of two languages does
_REMARKS = r"(?:[ \t]*(?:#.*|\r)?\n)*"
_HUSKY = r"\. .*/husky\.sh.*"  # husky 8 starts the hook again from this line, unless HUSKY is 0
_HEAD = re.compile(rf"{_REMARKS}{_HUSKY}\n?|#!.*\n?|")
_HARMLESS = re.compile(rf"{_REMARKS}(?:{_HUSKY}\n{_REMARKS})?")
_LINE = re.compile(r"^codex_workflow_gate=.*\n?", re.MULTILINE)

_GATE = """\
# Written by `codex-workflow install {hook}`. A line at the top of the hook reads it.
# It starts that hook again to run the rest of it, and then asks codex-workflow.
# That comes last, because a formatter in the hook can change what is committed.
if [ -n "${{codex_workflow_again-}}" ]; then
    unset codex_workflow_again
    return 0
fi

rest_of_hook() {{
    if [ -f "$(dirname "$0")/_/h" ] || [ -n "${{husky_skip_init-}}" ]; then
        codex_workflow_again=1 sh -e "$0" "$@" # as husky runs it
    else
        codex_workflow_again=1 "$0" "$@"
    fi
}}

verify() {{
    if [ ! -x {program} ]; then
        echo "codex-workflow has moved or gone. Run: codex-workflow install {hook}" >&2
        echo "Or, to do without it, delete $codex_workflow_gate" >&2
        return 1
    fi
    {command} verify {option}
}}

{steps}
exit
"""
_STEPS = {
    "pre-commit": 'rest_of_hook "$@" && verify',
    "pre-push": """\
refs=$(cat)
if [ -z "$refs" ]; then # there is nothing to push
    rest_of_hook "$@" </dev/null
else
    printf '%s\\n' "$refs" | rest_of_hook "$@" && printf '%s\\n' "$refs" | verify
fi""",
}


def gate(hook: str, launch: Launch) -> str:
    """The gate script. It spells out our program's path and our variables.

    A desktop program that runs git does not have the PATH or the variables of the user's shell.
    """
    program = shlex.quote(Path(launch.command[0]).as_posix())
    variables = [f"{name}={shlex.quote(value)}" for name, value in launch.env.items()]
    command = " ".join([*variables, program, *launch.command[1:]])
    return _GATE.format(hook=hook, program=program, command=command, option=OPTIONS[hook], steps=_STEPS[hook])


def line(hook: str) -> str:
    """The line that reads the gate. It ends in a comment, so that a CRLF line end does no harm."""
    return (
        f'codex_workflow_gate="$(git rev-parse --git-common-dir)/{NAME}/{hook}"; '
        '[ ! -f "$codex_workflow_gate" ] || . "$codex_workflow_gate" '
        f"# does nothing until you run: {NAME} install {hook}\n"
    )


def new_hook(hook: str) -> str:
    return f"{_SHEBANG}# Created by {NAME}. Your own commands can follow the next line.\n{line(hook)}"


def wrapper(hook: str) -> str:
    """The hook that takes the place of one that was moved aside. It has our line, and then runs that hook."""
    return (
        f"{_SHEBANG}{line(hook)}"
        f'moved="$(CDPATH= cd -P "$(dirname "$0")" && pwd){ASIDE}/{hook}"\n'
        '[ ! -x "$moved" ] || exec "$moved" "$@"\n'
    )


def is_shell(text: str) -> bool:
    """Whether a hook is a plain shell script. Git runs a script that has no `#!` line with the shell."""
    if _STARTS_ITSELF.search(text):
        return False
    return bool(_OF_A_SHELL.match(text)) if text.startswith("#!") else "\0" not in text


def has_line(text: str) -> bool:
    return bool(_LINE.search(text))


def begins_with_line(text: str) -> bool:
    """Whether our line comes before any command of the user's.

    An earlier command could exit, or use up the refs on stdin. It would also run twice, because the gate
    starts the hook again.
    """
    found = _LINE.search(text)
    return bool(found and _HARMLESS.fullmatch(text, 0, found.start()))


def with_line(text: str, hook: str) -> str:
    text = without_line(text)
    head = _HEAD.match(text)
    assert head
    if head.end() == len(text):
        return with_block(text, line(hook))
    return head[0] + line(hook).replace("\n", newline_of(text)) + text[head.end() :]


def without_line(text: str) -> str:
    found = _LINE.search(text)
    return without_lines(text, *found.span()) if found else text
