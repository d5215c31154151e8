"""Secrets among a project's installed packages, which a model's commands could otherwise read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from codex_workflow.system.paths import GLOB
from codex_workflow.workspace.forms.certificates import may_be_public
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.masking.masker import masked_text

# Each is a mount in every command's sandbox, so past this number their folders are denied instead.
_MAX_CLOSED = 200
_MAX_READ = 1 << 20
_SOURCE = (".py", ".pyc", ".pyi", ".js", ".mjs", ".cjs", ".ts", ".map", ".md", ".h", ".so", ".rb", ".php")
# Seconds. An `activate` script written later than this after pyvenv.cfg was edited by a person.
_WRITTEN_WITHIN = 5


def secrets_among(folders: Sequence[str], secrets: Sequence[str]) -> tuple[str, ...]:
    """The paths in these folders that commands must be denied. None of them is inside another."""
    is_secret = secret_paths(secrets)
    found = set()
    for folder in folders:
        for path, name in _files_in(folder):
            within = os.fsencode(path[len(os.path.dirname(folder)) + 1 :].replace(os.sep, "/"))
            is_secret_file = is_secret(within) and not _is_public(path)
            if is_secret_file or ("activate" in name.lower() and _has_exports(path)):
                found.add(path)
    return _few(found, folders)


def _files_in(folder: str) -> Iterator[tuple[str, str]]:
    """The path and name of each file, except source files, which are most of them."""
    for parent, _, names in os.walk(folder):
        yield from ((os.path.join(parent, name), name) for name in names if not name.endswith(_SOURCE))


def _has_exports(script: str) -> bool:
    """Whether a script may export a secret. People add keys to `activate` and `postactivate`."""
    settings = os.path.join(os.path.dirname(os.path.dirname(script)), "pyvenv.cfg")
    with suppress(OSError):
        is_edited = os.stat(script).st_mtime > os.stat(settings).st_mtime + _WRITTEN_WITHIN
        return is_edited or masked_text(text := _text_of(script)) != text
    return False


def _is_public(path: str) -> bool:
    """Whether it is a link or a public certificate. Packages such as certifi cannot work without theirs."""
    with suppress(OSError):
        if os.path.islink(path):
            return True
        text = _text_of(path)
        return may_be_public(os.fsencode(path)) and "-----BEGIN" in text and "PRIVATE KEY" not in text
    return False


def _text_of(path: str) -> str:
    if not os.path.isfile(path):  # opening a pipe would wait
        return ""
    with open(path, "rb") as file:
        return file.read(_MAX_READ).decode(errors="replace")


def _few(paths: set[str], folders: Sequence[str]) -> tuple[str, ...]:
    """Replaces paths by their folders until Codex can deny them all.

    That is done to a path that Codex cannot name, and to the deepest paths while there are too many.
    """
    while True:
        deepest = max((path.count(os.sep) for path in paths - {*folders}), default=0)
        over = {path for path in paths if len(paths) > _MAX_CLOSED and path.count(os.sep) == deepest}
        over |= {path for path in paths if GLOB.search(path) or not path.isprintable()}
        if not (over := over - {*folders}):
            break
        paths = (paths - over) | {*map(os.path.dirname, over)}
    return tuple(sorted(path for path in paths if not any(path.startswith(p + os.sep) for p in paths)))
