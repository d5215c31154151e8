"""Where settings are written, and their values as typed. Hooks use this, so it imports no pydantic."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from codex_workflow.system.paths import settings_file
from codex_workflow_protocol.errors import WorkflowError

PROJECT_FILE = ".codex-workflow.toml"
# In git's own folder, where no checkout or pull can write, and where every worktree finds it.
CLONE_FILE = "codex-workflow/checks.toml"
ENV_PREFIX = "CODEX_WORKFLOW_"

DEFAULT_NUDGES = 3
BACKSLASH = "Put a Windows path in single quotes, where a backslash is an ordinary character"


def typed_values(name: str, cwd: Path | None = None) -> list[Any]:
    """The unvalidated values of one setting, strongest first.

    They come from the environment, the project around `cwd`, and the user's file. Give no `cwd` for a setting
    that a project may not set. The project's file is read as it is now, so an agent may have written it:
    never use this for a setting that governs a review. If it is broken, what can be read of it counts.
    """
    project: dict[str, Any] = {}
    if cwd:
        with suppress(OSError):
            project = readable_toml(project_file_around(cwd).read_bytes())
    sources = (from_environment(), project, from_file(settings_file()))
    return [source[name] for source in sources if name in source]


def project_file_around(cwd: Path) -> Path:
    """Find the project's file without running git, which is too slow for a hook or a handshake."""
    return next((folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists()), cwd) / PROJECT_FILE


def from_environment() -> dict[str, Any]:
    """A list or a table is written as in TOML. Any other value is taken as typed."""
    values: dict[str, Any] = {}
    for variable, text in os.environ.items():
        name = variable.removeprefix(ENV_PREFIX).lower()
        if not variable.startswith(ENV_PREFIX) or not text:
            continue
        if name == "home":  # CODEX_WORKFLOW_HOME names our folder, and is not a setting
            continue
        if text[0] in "[{":
            values |= from_toml(f"{name} = {text}".encode(), variable)
        else:
            values[name] = text
    return values


def from_file(path: Path) -> dict[str, Any]:
    try:
        return from_toml(path.read_bytes(), str(path))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise bad_settings(str(path), error.strerror or "cannot be read") from None


def from_toml(source: bytes, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(source.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise bad_settings(origin, "it is not UTF-8. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = f". {BACKSLASH}" if b"\\" in source else ""
        raise bad_settings(origin, f"it is not valid TOML: {error}{hint}") from None


def readable_toml(source: bytes) -> dict[str, Any]:
    """The value of each statement that is TOML by itself. Of two that set one key, the first counts."""
    with suppress(WorkflowError):
        return from_toml(source, PROJECT_FILE)
    values: dict[str, Any] = {}
    for statement in _statements(readable_text(source)):
        values = _joined(values, statement)
    return values


def readable_text(source: bytes) -> str:
    is_wide = source.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell's `>` writes it
    return source.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _statements(text: str) -> Iterator[dict[str, Any]]:
    """Reads each statement under its table's header, so that none under a broken header can be read."""
    header, lines, start = "", text.split("\n"), 0
    while start < len(lines):
        if lines[start].lstrip().startswith("["):
            header, start = lines[start], start + 1
        else:
            values, start = _statement(header, lines, start)
            yield values


def _statement(header: str, lines: list[str], start: int) -> tuple[dict[str, Any], int]:
    """What the statement at line `start` sets, and the line to go on from. A broken one costs one line."""
    for end in range(start + 1, len(lines) + 1):
        try:
            return tomllib.loads("\n".join([header, *lines[start:end], ""])), end
        except tomllib.TOMLDecodeError as error:
            if "end of document" not in str(error):  # only then can further lines complete it
                break
    return {}, start + 1


def _joined(first: Any, second: Any) -> Any:
    if not (isinstance(first, dict) and isinstance(second, dict)):
        return first
    return first | {key: _joined(first.get(key, value), value) for key, value in second.items()}


def bad_settings(origin: str, problem: str) -> WorkflowError:
    return WorkflowError("invalid_settings", f"Bad settings in {origin}: {problem}.")
