"""The step of `init` that finds the project's checks, tries them, and puts them in force."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from codex_workflow.cli.calls import Person, act, call
from codex_workflow.cli.render.output import print_page
from codex_workflow.cli.render.page import dim, line
from codex_workflow.cli.setup.dialogue import Dialogue, say
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.project.commands import candidates
from codex_workflow.hosts.project.settings_file import add_checks, clones_checks, declared_checks
from codex_workflow.settings_files import CLONE_FILE, PROJECT_FILE
from codex_workflow.workflow.checks import is_confined
from codex_workflow.workflow.consent import TRUST_ALLOWS
from codex_workflow.workflow.text import listed
from codex_workflow_protocol.views import Check

Commands = Mapping[str, Sequence[str]]  # for each check, the commands to try, in order

_CHECKS_PER_CALL = 20  # the most that `checks/try` takes
_LINES_OF_A_FAILURE = 5
_STYLES = {"passed": "green", "not_run": "yellow"}


def set_up_checks(root: Path, clone: Clone | None, dialogue: Dialogue) -> None:
    shared = root / PROJECT_FILE
    path = clone.git_folder / CLONE_FILE if clone else shared
    declared = (clones_checks(path) if clone else {}) | declared_checks(shared)
    found = candidates(root, declared)
    commands = {name: [command] for name, command in declared.items()} | found
    if not commands:
        say(f"Found no test, lint or type command. You can name yours in {PROJECT_FILE}, such as:")
        say(('[checks]\ntests = "./run-tests"', "cyan"))
        return
    if declared:
        say(f"Already declared: {listed([*declared], 20)}.")
    if clone and clone.is_changed(shared):
        say(f"Reviews follow {PROJECT_FILE} as it is committed, so commit your changes to it.")
    for name, (first, *_) in found.items():
        say(f"Found {name}: ", (first, "cyan"))
    if not dialogue.agrees("Try them? Only a check that you trust leaves the sandbox.", True):
        return
    results = _try(root, commands, as_trusted=False)
    trusted = _try_with_trust(root, commands, results, dialogue)
    passed = {name: check for name, check in (results | trusted).items() if check.status == "passed"}
    new = {name: check.command for name, check in passed.items() if name in found}
    if left_out := [name for name in found if name not in new]:
        say(f"Left out: {listed(left_out, 20)}. Run init again when that is mended.")
    if blocking := [name for name in declared if name not in passed and not results[name].skipped]:
        say(f"Reviews will be blocked by {listed(blocking, 20)}, until mended, trusted or waived.")
    if new and dialogue.agrees(f"Run {listed([*new], 3)} before each review?", True):
        add_checks(path, new)
        declared |= new
        say(f"Wrote {path.relative_to(root) if path.is_relative_to(root) else path}")
        if clone:
            say(f"To share them with your team, copy them to {PROJECT_FILE} and commit it.")
    if names := [name for name in trusted if name in declared]:
        call("checks/trust", cwd=str(root), names=names)
        say(f"Trusted {listed(names, 20)}. To take that back: codex-workflow trust --revoke")


def _try(root: Path, commands: Commands, as_trusted: bool) -> dict[str, Check]:
    """Try each check's commands in order, and print the results.

    A check's result is that of its first command that passes, or else the failure of its first command.
    """

    replaced: set[str] = set()

    async def in_turn(person: Person) -> dict[str, Check]:
        results: dict[str, Check] = {}
        left = {name: [*each] for name, each in commands.items()}
        while left:
            batch = {name: each.pop(0) for name, each in [*left.items()][:_CHECKS_PER_CALL]}
            tried = await person.call("checks/try", cwd=str(root), checks=batch, as_trusted=as_trusted)
            for check in tried.checks:
                if check.status == "passed" and check.name in results:
                    replaced.add(check.name)
                if check.status == "passed" or check.name not in results:
                    results[check.name] = check
                if check.status == "passed" or not left[check.name]:
                    del left[check.name]
        return results

    results = act(in_turn, progress=True)
    for check in results.values():
        state = (check.status.replace("_", " ").ljust(9), _STYLES.get(check.status, "red"))
        page = [
            line(f"{check.name}: {check.command} ", dim(f"({check.seconds:.1f} s)"), lead=[state], indent=2)
        ]
        if check.name in replaced:
            page += [line(dim(f"in place of {commands[check.name][0]}, which did not pass"), indent=11)]
        if check.status != "passed":
            end = [row for row in check.output.splitlines() if row.strip()][-_LINES_OF_A_FAILURE:]
            page += [line(dim(row), indent=11, clip=check.status == "failed") for row in end]
        print_page(page)
    return results


def _try_with_trust(
    root: Path, commands: Commands, results: Mapping[str, Check], dialogue: Dialogue
) -> dict[str, Check]:
    """The checks that pass only outside the sandbox, and that a person has agreed to trust."""
    confined = filter(is_confined, results.values())
    if not (names := [check.name for check in confined if check.status != "passed"]):
        return {}
    say("A check that passes in your own shell may need what the sandbox lacks. You can trust such checks.")
    if not dialogue.has_person:
        say("Only a person can do that, by running init in their own terminal without --yes.")
        return {}
    say(TRUST_ALLOWS)
    chosen = {}
    for name in names:
        say(f"{name}: ", (", or else ".join(commands[name]), "cyan"))
        if dialogue.agrees("Run it outside the sandbox now, and trust it if it passes?", False):
            chosen[name] = commands[name]
    outside = _try(root, chosen, as_trusted=True) if chosen else {}
    return {name: check for name, check in outside.items() if check.status == "passed"}
