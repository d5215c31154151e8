"""The steps of `init`, in order. One that cannot be done says why, and the others still run."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from codex_workflow.cli.calls import call
from codex_workflow.cli.commands.login import run_login
from codex_workflow.cli.render.output import print_page
from codex_workflow.cli.render.page import line
from codex_workflow.cli.setup.checks import set_up_checks
from codex_workflow.cli.setup.dialogue import Dialogue, heading, say
from codex_workflow.cli.setup.hooks import install_hook, needs_consent, sharing
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.health import health_of
from codex_workflow.hosts.git.hooks import GitHook
from codex_workflow.hosts.install.installer import CannotEdit
from codex_workflow.hosts.install.registry import hosts_on_this_machine, installed_hosts
from codex_workflow_protocol.errors import WorkflowError

_LOGIN = "codex-workflow login"


class _Unfinished(Exception):
    """A step has said why it could not be done."""


def set_up(cwd: str, dialogue: Dialogue) -> bool:
    """Returns whether each step was done or declined."""
    clone = Clone.at(cwd)
    root = clone.root if clone else Path(cwd)
    print_page([line(f"Setting up {root}")])
    steps: dict[str, Callable[[], None]] = {
        "Codex": partial(_codex, cwd, dialogue),
        "Checks": partial(set_up_checks, root, clone, dialogue),
        "Push hook": partial(_push_hook, clone, dialogue),
        "Hosts": partial(_hosts, dialogue),
    }
    unfinished = [title for title, step in steps.items() if not _is_done(title, step)]
    if unfinished:
        last = line(f"Not finished: {', '.join(unfinished)}. Mend that, and run init again.")
    else:
        last = line("Next, change something and run: ", ("codex-workflow review", "cyan"))
    print_page([line(), last])
    return not unfinished


def _is_done(title: str, step: Callable[[], None]) -> bool:
    heading(title)
    try:
        step()
    except _Unfinished:
        return False
    except CannotEdit as error:
        say(f"{error}.")
        return False
    except WorkflowError as error:
        if error.kind == "interrupted":
            raise
        say(error.message)
        return False
    return True


def _codex(cwd: str, dialogue: Dialogue) -> None:
    rows = call("bridge/examine", cwd=cwd, checks=False).checks
    problems = [row for row in rows if row.state in ("warning", "failed")]
    for row in problems:
        say(f"{row.name}: {row.detail}")
    if not problems:
        say("It is ready, and its sandbox works.")
    failed = [row for row in problems if row.state == "failed"]
    if any(row.name == "login" and _LOGIN in row.detail for row in failed):
        if not (dialogue.has_person and dialogue.agrees("Log in now?", True)):
            say(f"To do it later: {_LOGIN}")
        elif run_login(()) != 0:
            raise _Unfinished
        failed = [row for row in failed if row.name != "login"]
    if failed:
        raise _Unfinished


def _push_hook(clone: Clone | None, dialogue: Dialogue) -> None:
    if not clone:
        return say("This folder is not in a git repository.")
    hook = GitHook(clone, "pre-push")
    state, detail = health_of(hook) or (None, "")
    if state == "ok":
        return say("Already installed.")
    if state:
        say(detail)
    if is_shared := needs_consent(hook):
        say(sharing(hook))
    if not dialogue.agrees("Have git refuse a push that has not passed review?", not is_shared):
        option = " --shared" if is_shared else ""
        return say(f"To do it later: codex-workflow install pre-push{option}")
    if not install_hook(hook, is_shared, say):
        raise _Unfinished
    return None


def _hosts(dialogue: Dialogue) -> None:
    """Offer to install in each host. The default is no, since a host's settings affect every project."""
    working = {each.name for each in installed_hosts() if not each.problem}
    if not (hosts := hosts_on_this_machine()):
        say("Found no agent or editor to add it to.")
    for name, host in hosts.items():
        if name in working:
            say(f"Already installed in {host.title}.")
        elif dialogue.agrees(f"Add it to {host.title}, for all of your projects?", False):
            host.install()
            say(f"Installed in {host.title}. Restart it to load codex-workflow.")
            for step in host.remarks():
                say(step)
        else:
            say(f"To do it later: codex-workflow install {name}")
