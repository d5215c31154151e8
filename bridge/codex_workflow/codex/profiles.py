"""The file rules under which the user's own Codex would work in a project."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.denials import Rule
from codex_workflow.codex.managed import Rules
from codex_workflow.codex.routes import read_profile
from codex_workflow.codex.values import FileEntry, Json

_PROJECT = (":workspace_roots", ":project_roots")


def configs(server: AppServer, config: Json, role_profiles: Iterable[str]) -> list[Json]:
    """The user's settings alone, and with each role's profile."""
    layers = (read_profile(server.hello["codexHome"], name) for name in role_profiles)
    return [config, *(_merged(config, layer) for layer in layers)]


async def rule_sets(configs: Iterable[Json], root: str, managed: Rules | None) -> list[list[Rule]]:
    """The rules under each of these settings, with a policy's if there is one. Any set can deny a file."""
    return [await _rules_under(config, root, managed) for config in configs]


def _merged(below: Json, above: Json) -> Json:
    """Merge two files of settings as Codex does: tables are merged, and otherwise `above` wins."""
    tables = (
        key for key, value in above.items() if isinstance(value, dict) and isinstance(below.get(key), dict)
    )
    return below | above | {key: _merged(below[key], above[key]) for key in tables}


async def _rules_under(config: Json, root: str, managed: Rules | None) -> list[Rule]:
    profiles, name = dict(config.get("permissions") or {}), config.get("default_permissions")
    access, roots = dict[tuple[str, str], str](), dict[str, bool]()
    while profile := profiles.pop(name, None):  # each overrides the one that it extends
        access = dict(_entries(profile.get("filesystem") or {})) | access
        roots = (profile.get("workspace_roots") or {}) | roots
        name = profile.get("extends")
    if name == ":workspace":
        access.setdefault((":workspace_roots", "."), "write")
    entries = [*access.items(), *(await managed.under(name) if managed else ())]
    return _rules(entries, root, [path for path, enabled in roots.items() if enabled])


def _rules(entries: list[FileEntry], root: str, more_roots: list[str]) -> list[Rule]:
    projects = [root, *(os.path.join(root, os.path.expanduser(path)) for path in more_roots)]
    return [
        Rule.parse(folder, path, mode == "deny")
        for (key, below), mode in entries
        for folder, path in _located(key, below, projects)
    ]


def _entries(filesystem: Json) -> Iterator[FileEntry]:
    for key, value in filesystem.items():
        for below, mode in value.items() if isinstance(value, dict) else [(".", value)]:
            if isinstance(mode, str):  # the table also has a setting that is a number
                yield (key, below), mode


def _located(key: str, below: str, projects: list[str]) -> list[tuple[str, str]]:
    """For one entry of a profile: each folder that it starts from, and the path or glob below that folder."""
    if key.startswith(":"):
        drives = [Path(project).anchor for project in projects]
        special = {":root": drives, ":slash_tmp": ["/tmp"], ":tmpdir": [tempfile.gettempdir()]}
        return [(folder, below) for folder in (projects if key in _PROJECT else special.get(key, ()))]
    return [(str(Path.home()), os.path.join(re.sub(r"^~(?:[/\\]|$)", "", key), below))]
