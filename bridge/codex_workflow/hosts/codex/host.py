"""What `install codex` and `install codex-implementer` do. Either works with or without the other."""

import os
import tomllib
from functools import partial
from pathlib import Path

from codex_workflow.hosts.codex.config import CodexToml
from codex_workflow.hosts.codex.hooks_file import CodexHooks, events_that_removal_disturbs, our_places
from codex_workflow.hosts.install.files import read_text
from codex_workflow.hosts.install.formats import Unsafe
from codex_workflow.hosts.install.installer import Host, SharedFile
from codex_workflow.hosts.install.launch import CALL_SECONDS, HOOK_SECONDS, NAME, Launch, folder_in
from codex_workflow.system.quoting import shell_line

# Each event, what it must match, and our hook.
_HOOKS = (
    ("SessionStart", "", "session-start"),
    ("SessionStart", "compact", "compacted"),
    ("UserPromptSubmit", "", "turn-start"),
    ("SubagentStart", "", "turn-start"),
    ("Stop", "", "stop"),
    ("SubagentStop", "", "stop"),
    ("SessionEnd", "", "session-end"),
)
_SESSION_END_SECONDS = 3  # Codex allows this hook no more
_TRUST = (
    "Codex runs a hook only once you have trusted it. Start `codex`, type /hooks, and trust those of "
    f"{NAME}. Until then its agent has our tools, but is not reminded to ask for a review before it stops."
)


def _home() -> Path:
    return folder_in("CODEX_HOME") or Path.home() / ".codex"


def dispatcher_host(launch: Launch) -> Host:
    return Host("Codex", _home() / "config.toml", CodexToml(NAME), launch.server("--dispatcher"))


def implementer_host(launch: Launch) -> Host:
    config, hooks_file = _home() / "config.toml", _home() / "hooks.json"
    hooks: dict[str, list[object]] = {}
    for event, matcher, name in _HOOKS:
        hooks.setdefault(event, []).append({"matcher": matcher, "hooks": [_hook(launch, name)]})
    return Host(
        "Codex as the implementer",
        config,
        CodexToml("codex-implementer"),
        launch.patient_server() | {"tool_timeout_sec": CALL_SECONDS},
        more_settings=(SharedFile(hooks_file, CodexHooks(), hooks),),
        steps_left=partial(_trust_step, config, hooks_file),
        steps_after_removal=partial(_trust_again_step, hooks_file),
    )


def _hook(launch: Launch, name: str) -> dict[str, object]:
    seconds = _SESSION_END_SECONDS if name == "session-end" else HOOK_SECONDS
    return {"type": "command", "command": shell_line(launch.hook("codex", name)), "timeout": seconds}


def _trust_step(config: Path, hooks_file: Path) -> list[str]:
    """The advice to trust our hooks, unless the user has done so. We never write that trust ourselves.

    Codex records it under a key such as `FILE:session_start:0:0`, with a hash that only Codex can check. If a
    hook changes later, Codex itself asks again.
    """
    records = tomllib.loads(read_text(config)[1]).get("hooks", {}).get("state", {})
    trusted = {_hook_named(key) for key, record in records.items() if "trusted_hash" in record}
    ours = our_places(read_text(hooks_file)[1])
    needed = {_hook_named(f"{hooks_file}:{event}:{group}:{hook}") for event, group, hook in ours}
    return [] if needed <= trusted else [_TRUST]


def _trust_again_step(hooks_file: Path) -> list[str]:
    try:
        events = events_that_removal_disturbs(read_text(hooks_file)[1])
    except (Unsafe, OSError):  # `uninstall` itself reports that
        return []
    return [
        f"Your own {event} hook shared a group with ours and has moved up, so Codex no longer trusts it. "
        "Start `codex`, type /hooks, and trust it again."
        for event in events
    ]


def _hook_named(key: str) -> tuple[str, ...]:
    """One form for all spellings of a key: the path may hold links, and `SessionStart` is `session_start`."""
    file, *place = key.rsplit(":", 3)
    return os.path.realpath(file), *(part.replace("_", "").lower() for part in place)
