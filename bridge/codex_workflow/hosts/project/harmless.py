"""Whether a project's script, by its text, only looks: it edits no file, installs nothing, and ends.

Text cannot prove that. The trial in the sandbox fails a command that does edit a file. This is for the one
that happens to have nothing to fix today, and for the watcher that would keep a person waiting.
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


def is_harmless(name: str, scripts: Mapping[str, str], parts_of: Callable[[str], Iterable[str]]) -> bool:
    """`parts_of` gives words that may name the other scripts that one runs."""
    reached = [name]
    for each in reached:
        reached += [part for part in {*parts_of(each)} if part in scripts and part not in reached]
    commands = (command for each in reached for command in re.split(r"[&|;\n]", scripts[each]))
    return not any(map(_edits_or_watches, commands))


def _edits_or_watches(command: str) -> bool:
    found = _BY_DEFAULT.search(command)
    return bool(_ALWAYS.search(command) or (found and not _TOLD_NOT_TO.search(found["arguments"])))
