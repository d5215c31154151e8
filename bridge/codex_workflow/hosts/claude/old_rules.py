"""Finds permission rules that name our server as an earlier version did. They no longer match anything."""

from contextlib import suppress
from pathlib import Path

from codex_workflow.hosts.claude.plugin import SERVER_KEY
from codex_workflow.hosts.install.launch import NAME

_FORMERLY, _NOW = (f"mcp__plugin_{NAME}_{key}" for key in (NAME, SERVER_KEY))


def rules_to_rename(claude_home: Path) -> list[str]:
    """What to change, in the user's settings and in those of the project that we are in."""
    steps = []
    for path in _settings_files(claude_home):
        with suppress(OSError):
            if _FORMERLY.encode() in path.read_bytes():
                steps.append(
                    f"Our server was renamed, so the rules in {path} that name {_FORMERLY} match nothing, "
                    f"even those that deny. Change the name to {_NOW}, there and in your other projects."
                )
    return steps


def _settings_files(claude_home: Path) -> list[Path]:
    here = Path.cwd()
    folders = dict.fromkeys((claude_home, *(folder / ".claude" for folder in (here, *here.parents))))
    return [folder / name for folder in folders for name in ("settings.json", "settings.local.json")]
