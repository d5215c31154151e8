"""Whether git would really run a hook's `verify`. No hook is run to find out, since it could do anything."""

import os
import re
from pathlib import Path
from typing import Literal

from codex_workflow.hosts.git import scripts
from codex_workflow.hosts.git.hooks import GitHook, text_of
from codex_workflow.hosts.install.launch import NAME, folder_in

_HUSKY_OFF = re.compile(r"^(?:export +)?HUSKY=[\"']?0", re.MULTILINE)
_PRE_COMMIT_IDS = {"pre-commit": f"{NAME}-verify", "pre-push": f"{NAME}-verify-push"}

Health = tuple[Literal["ok", "warning", "failed"], str]


def health_of(hook: GitHook) -> Health | None:
    """None if nobody has asked for this hook."""
    install = f"Run `{NAME} install {hook.name}`."
    by_hand = re.search(rf"^[^#\n]*{NAME} verify", text_of(hook.file), re.MULTILINE)
    if not hook.gate.exists():
        if not by_hand:
            return _as_pre_commit_lists_it(hook)
        if obstacle := _obstacle(hook):
            return "failed", obstacle
        return "warning", f"{hook.file} looks for {NAME} on PATH, which a desktop program may lack. {install}"
    if not (hook.has_line or hook.is_turned_off):
        return "failed", f"Git would not run it: {hook.file} does not begin with our line. {install}"
    if obstacle := _obstacle(hook):
        return "failed", obstacle
    if text_of(hook.gate) != hook.gate_text:
        return (
            "failed",
            f"It runs another copy of {NAME}, or with other variables than this shell's. {install}",
        )
    if by_hand:
        return "warning", f"{hook.file} also has a `{NAME} verify` of its own. Remove that command."
    if (hook.clone.root / ".husky").is_dir() and hook.folder.is_relative_to(hook.clone.git_folder):
        return "warning", f"It runs now, but setting up husky will turn it off. After that: {install}"
    return "ok", f"git runs `verify {scripts.OPTIONS[hook.name]}` from {hook.file}"


def _obstacle(hook: GitHook) -> str | None:
    """What keeps git from reaching the hook's file."""
    if hook.is_turned_off:
        return f"Git runs no hooks, since core.hooksPath is {hook.folder}. Unset it."
    if hook.under_husky and not hook.entry.exists():
        return "Git would not run it: husky is not set up in this worktree. Run `npx husky`."
    for path in (hook.entry,) if hook.under_husky else (hook.entry, hook.file):
        if not os.access(path, os.X_OK):
            return f"Git would not run it: {path} is not executable."
    if (hook.under_husky or "husky.sh" in text_of(hook.file)) and (where := _what_turns_husky_off()):
        return f"Husky would skip it, since {where} sets HUSKY=0."
    return None


def _what_turns_husky_off() -> str | None:
    if os.environ.get("HUSKY") == "0":
        return "this shell"
    config = folder_in("XDG_CONFIG_HOME") or Path.home() / ".config"
    files = (config / "husky" / "init.sh", Path.home() / ".huskyrc")
    return next((str(file) for file in files if _HUSKY_OFF.search(text_of(file))), None)


def _as_pre_commit_lists_it(hook: GitHook) -> Health | None:
    config = hook.clone.root / ".pre-commit-config.yaml"
    if not re.search(rf"^[^#\n]*id: *[\"']?{_PRE_COMMIT_IDS[hook.name]}(?![\w-])", text_of(config), re.M):
        return None
    if hook.under_pre_commit and os.access(hook.entry, os.X_OK):
        return "ok", f"pre-commit runs it, as {config.name} says"
    remedy = f"Run `pre-commit install --hook-type {hook.name}`."
    return "warning", f"{config.name} lists it, but git would not run it. {remedy}"
