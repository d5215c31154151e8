"""Guesses from a script's text whether it is fit to be a check: it edits no file, installs nothing, and ends.

`init` also tries each command in the sandbox, and rejects one that edits a file. But that would miss
`eslint --fix` on a day when there is nothing to fix, and a watcher would keep the person waiting.
"""

import re
from collections.abc import Callable, Iterable, Mapping

_ALWAYS = re.compile(
    r"""(?<!\S)(?:--fix(?:-only)?|--write|--apply(?:-unsafe)?|--in-place|--watch(?:All)?|--ui
        |--update(?:-?[sS]napshots?)?|--snapshot-update)(?!=false)(?![\w-])
    | \b(?:prettier|gofmt|gofumpt|goimports|tsc|mocha|ava|vitest)\b.*\s-w\b
    | \b(?:jest|vitest|ava)\b.*\s-u\b
    | \b(?:watch|watchexec|nodemon|ptw|entr|pre-commit)(?![\w./-])
    | \b(?:go\ (?:fmt|fix|generate|get|mod\ tidy)|cargo\ fix|sed\ -i|cypress\ open)\b
    | \b(?:go|pip3?|p?npm|yarn|poetry|cargo)\ install\b""",
    re.VERBOSE,
)
# These edit or watch unless they are told not to.
_BY_DEFAULT = re.compile(
    r"\b(?:black|isort|ruff format|cargo fmt|rustfmt|dprint fmt|deno fmt"
    r"|vitest|react-scripts test|ng test|karma start)(?![\w./-])(?P<arguments>.*)"
)
_TOLD_NOT_TO = re.compile(r"--check|--diff|\brun\b|--no-watch|--watch(?:All)?=false")


def is_harmless(name: str, scripts: Mapping[str, str], called_by: Callable[[str], Iterable[str]]) -> bool:
    """Whether this script, and every script that it runs, looks harmless.

    `called_by` gives the words of a script that may be the names of other scripts.
    """
    reached = [name]
    for each in reached:  # the list grows as we go
        reached += [other for other in {*called_by(each)} if other in scripts and other not in reached]
    commands = (command for each in reached for command in re.split(r"[&|;\n]", scripts[each]))
    return not any(map(_edits_or_watches, commands))


def _edits_or_watches(command: str) -> bool:
    found = _BY_DEFAULT.search(command)
    return bool(_ALWAYS.search(command) or (found and not _TOLD_NOT_TO.search(found["arguments"])))
