"""The file rules under which the user's own Codex would work in a project."""

import html
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.denials import Rule
from codex_workflow.codex.link import flags
from codex_workflow.codex.lockdown import user_config
from codex_workflow.codex.routes import read_profile
from codex_workflow.codex.values import FileEntry, Json
from codex_workflow_protocol.errors import WorkflowError

_PROJECT = (":workspace_roots", ":project_roots")
_ENTRY = re.compile(r'<entry access="(\w+)"[^>]*><(?:path|glob|special)>(.*?)</')


async def rule_sets(server: AppServer, root: str, role_profiles: Iterable[str]) -> list[list[Rule]]:
    """The rules of the user's settings, and of each role's profile. What any set denies stays closed."""
    config = await user_config(server, root)
    layers = (read_profile(server.hello["codexHome"], name) for name in role_profiles)
    configs = (config, *(_merged(config, layer) for layer in layers))
    return [await _rules_under(server, each, root) for each in configs]


def _merged(below: Json, above: Json) -> Json:
    """Merge two files of settings as Codex does: tables are merged, and otherwise `above` wins."""
    tables = (
        key for key, value in above.items() if isinstance(value, dict) and isinstance(below.get(key), dict)
    )
    return below | above | {key: _merged(below[key], above[key]) for key in tables}


async def _rules_under(server: AppServer, config: Json, root: str) -> list[Rule]:
    profiles, name = dict(config.get("permissions") or {}), config.get("default_permissions")
    access, roots = dict[tuple[str, str], str](), dict[str, bool]()
    while profile := profiles.pop(name, None):  # each overrides the one that it extends
        access = dict(_entries(profile.get("filesystem") or {})) | access
        roots = (profile.get("workspace_roots") or {}) | roots
        name = profile.get("extends")
    if name == ":workspace":
        access.setdefault((":workspace_roots", "."), "write")
    entries = [*access.items(), *await _managed(server, name)]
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
            if isinstance(mode, str):  # the table holds a number too
                yield (key, below), mode


def _located(key: str, below: str, projects: list[str]) -> list[tuple[str, str]]:
    """Each folder that an entry starts from, which is never a glob, with the path from there."""
    if key.startswith(":"):
        drives = [Path(project).anchor for project in projects]
        special = {":root": drives, ":slash_tmp": ["/tmp"], ":tmpdir": [tempfile.gettempdir()]}
        return [(folder, below) for folder in (projects if key in _PROJECT else special.get(key, ()))]
    return [(str(Path.home()), os.path.join(re.sub(r"^~(?:[/\\]|$)", "", key), below))]


async def _managed(server: AppServer, name: str | None) -> list[FileEntry]:
    """No request shows what an administrator denies, or a profile of theirs. Codex's own prompt does.

    It is made for an empty folder, because Codex would start the servers that a project's settings name.
    """
    if not (await server.call("configRequirements/read", {})).get("requirements"):
        return []
    if name not in server.managed:
        servers = (await user_config(server)).get("mcp_servers") or ()
        off = ",".join(f"{json.dumps(each, ensure_ascii=False)}={{enabled=false}}" for each in servers)
        settings = [f"mcp_servers={{{off}}}", "include_environment_context=true"]
        settings += ["features.hooks=false", "features.shell_snapshot=false"]  # both run the user's scripts
        settings += [f"default_permissions={json.dumps(name, ensure_ascii=False)}"] if name else []
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            empty = os.path.realpath(folder)  # noqa: ASYNC240
            prompt = await server.output_of("-C", empty, "debug", "prompt-input", *flags(settings))
        server.managed[name] = list(_shown_in(prompt, empty))
    return server.managed[name]


def _shown_in(prompt: bytes, project: str) -> Iterator[FileEntry]:
    shown = re.findall(r"<permission_profile .*</permission_profile>", prompt.decode(errors="replace"))
    if not shown:
        raise WorkflowError(
            "lockdown_unconfirmed",
            "Codex has a managed policy, and did not say which files it denies, so nothing was sent. "
            "Unset `codex_command` to use the bundled Codex, or check that `codex debug prompt-input` works.",
        )
    for mode, text in _ENTRY.findall(json.loads(f'"{shown[-1]}"')):
        path = Path(html.unescape(text))
        inside = path.is_relative_to(project)
        yield (_PROJECT[0], str(path.relative_to(project))) if inside else (str(path), "."), mode
