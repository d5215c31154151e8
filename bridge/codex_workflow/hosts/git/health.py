"""Whether git would really run a hook's `verify`. No hook is run to find out, since it could do anything."""

import os
import re
from pathlib import Path
from typing import Literal

from codex_workflow.hosts.git import scripts
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.hooks import GitHook, gate_of
from codex_workflow.hosts.install.launch import NAME, folder_in
from codex_workflow.hosts.peeking import text_of

_HUSKY_OFF = re.compile(r"^(?:export +)?HUSKY=[\"']?0", re.MULTILINE)
_PRE_COMMIT_IDS = {"pre-commit": f"{NAME}-verify", "pre-push": f"{NAME}-verify-push"}

Health = tuple[Literal["ok", "warning", "failed"], str]


def health_of(hook: GitHook) -> Health | None:
    """Whether this hook would run `verify`, in words for `doctor`. None if nobody has set it up to."""
    install = f"Run `{NAME} install {hook.name}`."
    by_hand = _is_written_by_hand(hook)
    if not hook.gate.exists():
        if not by_hand:
            return _as_pre_commit_lists_it(hook)
        if obstacle := _obstacle(hook):
            return "failed", obstacle
        return "warning", f"{hook.file} looks for {NAME} on PATH, which a desktop program may lack. {install}"
    if fault := _why_not_run(hook):
        return "failed", fault
    if text_of(hook.gate) != hook.gate_text:
        return (
            "failed",
            f"It runs another copy of {NAME}, or with other variables than this shell's. {install}",
        )
    if by_hand:
        return "warning", f"{hook.file} also has a `{NAME} verify` of its own. Remove that command."
    if (hook.clone.root / ".husky").is_dir() and hook.folder.is_relative_to(hook.clone.git_folder):
        remedy = f"Once husky is set up, run `{NAME} install {hook.name}` again."
        return "warning", f"It runs now, but setting up husky will turn it off. {remedy}"
    return "ok", f"git runs `verify {scripts.OPTIONS[hook.name]}` from {hook.file}"


def is_set_up(hook: GitHook) -> bool:
    """Whether the user has set this hook up to run `verify`: with `install`, by hand, or with pre-commit."""
    by_pre_commit = hook.under_pre_commit and _as_pre_commit_lists_it(hook) is not None
    return hook.gate.exists() or _is_written_by_hand(hook) or by_pre_commit


def _is_written_by_hand(hook: GitHook) -> bool:
    return bool(re.search(rf"^[^#\n]*{NAME} verify", text_of(hook.file), re.MULTILINE))


def lapsed_hooks(clone: Clone) -> dict[str, str]:
    """The hooks that we installed and that git would no longer run, each with the reason."""
    installed = (GitHook(clone, name) for name in scripts.OPTIONS if gate_of(clone, name).exists())
    return {hook.name: fault for hook in installed if (fault := _why_not_run(hook))}


def _why_not_run(hook: GitHook) -> str | None:
    if hook.has_line or hook.is_turned_off:
        return _obstacle(hook)
    fault = f"does not begin with the line for {NAME}" if os.path.lexists(hook.file) else "is gone"
    return f"Git would not run it: {hook.file} {fault}. Run `{NAME} install {hook.name}`."


def _obstacle(hook: GitHook) -> str | None:
    """What keeps git from reaching the hook's file."""
    if hook.is_turned_off:
        return f"Git runs no hooks, since core.hooksPath is {hook.folder}. Unset that git setting."
    if hook.under_husky and not hook.entry.exists():
        return "Git would not run it: husky is not set up in this worktree. Run `npx husky`."
    for path in (hook.entry,) if hook.under_husky else (hook.entry, hook.file):
        if not os.access(path, os.X_OK):
            return f"Git would not run it: {path} is not executable. Run `chmod +x` on it."
    if (hook.under_husky or "husky.sh" in text_of(hook.file)) and (where := _what_turns_husky_off()):
        return f"Husky would skip it, since {where} sets HUSKY=0. Remove that setting."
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
