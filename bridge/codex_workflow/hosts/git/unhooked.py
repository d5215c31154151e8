"""Holds an agent to the gate in a host that turns git's hooks off, as Gemini CLI does.

The host does that so that a repository's scripts do not run. So we run neither the hook nor the gate script,
but only our own `verify`, before the agent's command starts.

We do not rewrite the command to give git hooks of our own. Gemini applies its policy to the rewritten
command, so that would change which commands it allows and asks about.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.health import is_set_up
from codex_workflow.hosts.git.hooks import GitHook
from codex_workflow.hosts.git.scripts import OPTIONS
from codex_workflow.hosts.git.shell import Unclear, git_call
from codex_workflow.hosts.install.launch import NAME, VERIFY_SECONDS
from codex_workflow.workflow.text import one_line

_ADVICE = {
    "commit": "Stage the files first. Then run `git commit` alone, with no -a and no paths. It may have -m, "
    "--amend and the like.",
    "push": "Run `git push` or `git push REMOTE BRANCH` alone, with the names spelled out.",
}


def objection_to(line: str, verb: str, folder: str, session_folder: str) -> str | None:
    """Why the line must not run in `folder`, in words for the agent. None if `verb` gives no reason."""
    hook = f"pre-{verb}"
    try:
        call = git_call(line, verb, folder)
    except Unclear as unclear:
        folders = [unclear.folder] if unclear.folder else _within_reach(line, folder, session_folder)
        if not (root := _root_with(hook, folders)):
            return None
        return (
            f"Nothing was run. {root} has {NAME}'s {hook} hook, which must know beforehand what git would "
            f"take, and cannot follow this part of the command:\n  {one_line(unclear.piece, 200)}\n"
            f"{_ADVICE[verb]} For another repository, use `git -C FOLDER`. If you meant no {verb}, run the "
            "parts separately, or write the text with a file tool."
        )
    if call and (root := _root_with(hook, [call.folder])):
        refusal = _refusal(root, hook, call.revisions)
        return refusal and f"Nothing was run. {root} has {NAME}'s {hook} hook, which refuses this:\n{refusal}"
    return None


def _within_reach(line: str, folder: str, session_folder: str) -> list[str]:
    """Where git might run: in either folder, in a repository just below one, or in a folder that is named."""
    starts = [folder, session_folder]
    below = [str(git.parent) for start in starts for git in sorted(Path(start).glob("*/.git"))]
    names = [*re.findall(r"[\w~./:\\-]+", line), *re.split("['\"]", line)]  # one in quotes may have spaces
    named = [os.path.join(folder, os.path.expanduser(name)) for name in names]
    return [*starts, *below, *named]


def _root_with(hook: str, folders: list[str]) -> Path | None:
    """The first repository among these in which the hook is set up."""
    for folder in dict.fromkeys(map(os.path.realpath, filter(os.path.isdir, folders))):
        if os.access(folder, os.X_OK) and (clone := Clone.at(folder)) and is_set_up(GitHook(clone, hook)):
            return clone.root
    return None


def _refusal(root: Path, hook: str, revisions: list[str]) -> str | None:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "codex_workflow", "verify", OPTIONS[hook]],
            cwd=root,
            input="".join(f"{each} {each} unknown {'0' * 40}\n" for each in revisions).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=VERIFY_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"`verify` did not finish within {VERIFY_SECONDS} seconds. Ask the user to run the command."
    return (done.stdout.decode(errors="replace") or "`verify` failed.") if done.returncode else None
