"""The checks in a project's settings file. Each edit is parsed again, to prove that nothing else changed."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from codex_workflow.hosts.install.files import read_text, replace_text
from codex_workflow.hosts.install.formats import Unsafe, newline_of, with_block
from codex_workflow.hosts.install.installer import editing
from codex_workflow.settings import parse_clone, parse_project
from codex_workflow_protocol.errors import WorkflowError


def declared_checks(path: Path) -> dict[str, str]:
    with editing(path):
        return _commands(parse_project(read_text(path)[1].encode()))


def clones_checks(path: Path) -> dict[str, str]:
    """Those of the clone's own file, which can set nothing else."""
    return _commands(parse_clone(path))


def _commands(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: check["run"] for name, check in values.get("checks", {}).items()}


def add_checks(path: Path, checks: Mapping[str, str]) -> None:
    with editing(path):
        if path.is_symlink():  # a cloned project could point it at any file of the user's
            raise Unsafe("it is a link")
        mark, before = read_text(path)
        wanted = parse_project(before.encode())
        wanted["checks"] = wanted.get("checks", {}) | {name: {"run": run} for name, run in checks.items()}
        with suppress(WorkflowError):
            if parse_project((after := _with_checks(before, checks)).encode()) == wanted:
                return replace_text(path, mark + after, mode=0o644)
        raise Unsafe("these checks cannot be added. It needs one [checks] table, with at most 20 checks")


def _with_checks(text: str, checks: Mapping[str, str]) -> str:
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    if "checks" not in document:
        return with_block(text, "\n" * bool(text) + tomlkit.dumps({"checks": checks}))
    document["checks"].update(checks)
    return tomlkit.dumps(document).replace("\n", newline_of(text))
