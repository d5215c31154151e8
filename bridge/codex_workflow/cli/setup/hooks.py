"""Installing and removing a git hook, with what a person is told about it."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from codex_workflow.cli.options import here
from codex_workflow.cli.render.output import remark, write
from codex_workflow.hosts.git import scripts
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.health import health_of
from codex_workflow.hosts.git.hooks import GitHook
from codex_workflow.hosts.install.installer import CannotEdit
from codex_workflow_protocol.errors import WorkflowError

Say = Callable[[str], None]


def hook_here(name: str) -> GitHook:
    if clone := Clone.at(here()):
        return GitHook(clone, name)
    message = "Git finds no working tree here. Run this in your project, where `git status` works."
    raise WorkflowError("invalid_params", message)


def print_hook(hook: GitHook) -> None:
    remark(f"The first command of {hook.file}:")
    write(scripts.line(hook.name))
    remark(f"It reads {hook.gate}:")
    write(hook.gate_text, sys.stderr)


def needs_consent(hook: GitHook) -> bool:
    return hook.is_shared and not (hook.has_line or hook.is_turned_off)


def sharing(hook: GitHook) -> str:
    return (
        f"Other repositories may use the hooks in {hook.folder}. The {hook.name} hook there needs one more "
        "line, which does nothing except where you install this gate."
    )


def install_hook(hook: GitHook, may_share: bool, say: Say) -> bool:
    """Install the hook. Returns whether git will run it."""
    if hook.is_turned_off:
        raise CannotEdit(f"Git runs no hooks here, since core.hooksPath is {hook.folder}. Unset it first")
    if needs_consent(hook) and not may_share:
        say(f"{sharing(hook)} Nothing was changed. To add it:\n  codex-workflow install {hook.name} --shared")
        return False
    changed = hook.install()
    _list(hook, changed, say)
    if shown := [_short(hook, path) for path in changed if hook.clone.shows(path)]:
        say(f"Review and commit {' and '.join(shown)} like any change. It does nothing in other clones.")
    state, detail = health_of(hook) or ("ok", "")
    if state != "failed":
        done, act = "Installed" if changed else "Already installed", hook.name.removeprefix("pre-")
        say(f"{done}. Git refuses a {act} that has not passed review.")
    if state != "ok":
        say(detail)
    is_in_worktree = not (hook.is_shared or hook.folder.is_relative_to(hook.clone.git_folder))
    if is_in_worktree and (hook.clone.git_folder / "worktrees").is_dir():
        say("Each worktree has its own copy of these hooks, so run this in the others too.")
    return state != "failed"


def uninstall_hook(hook: GitHook, may_share: bool, say: Say) -> None:
    keep_line = hook.is_shared and not may_share
    changed = hook.uninstall(keep_line)
    _list(hook, changed, say)
    say(f"The {hook.name} gate is off." if changed else f"The {hook.name} gate is not installed here.")
    if keep_line and hook.has_line:
        say(
            f"Our line stays in {hook.file}, since other repositories may use it. "
            f"To remove it for all of them:\n  codex-workflow uninstall {hook.name} --shared"
        )


def _list(hook: GitHook, changed: Sequence[Path], say: Say) -> None:
    for path in changed:
        say(f"{'Wrote' if path.exists() else 'Removed'} {_short(hook, path)}")


def _short(hook: GitHook, path: Path) -> str:
    return str(path.relative_to(hook.clone.root) if path.is_relative_to(hook.clone.root) else path)
