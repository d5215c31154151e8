"""`doctor`."""

import sys

import click

from codex_workflow.cli.calls import act
from codex_workflow.cli.options import here, json_option
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import line
from codex_workflow.hosts.git.clone import Clone
from codex_workflow.hosts.git.health import health_of
from codex_workflow.hosts.git.hooks import GitHook
from codex_workflow.hosts.git.scripts import OPTIONS
from codex_workflow.hosts.install.old_servers import old_server_warnings
from codex_workflow.hosts.install.registry import installed_hosts
from codex_workflow.settings import Settings, load_settings
from codex_workflow.system.paths import settings_file
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Checkup, Diagnosis

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


@click.command(short_help="Diagnose the installation.")
@click.option("--offline", is_flag=True, help="Skip the diagnoses for which Codex may contact its service.")
@click.option("--no-checks", is_flag=True, help="Do not run the project's own checks.")
@json_option
def doctor(offline: bool, no_checks: bool, as_json: bool) -> None:
    """Diagnose the settings, git, the store, Codex, its login, its sandbox, the git hooks and the hosts.

    Runs the project's checks once, and calls no model. Exits 1 if any line says `failed`.
    """
    result = _examine(offline, not no_checks)
    width = max(len(each.name) for each in result.checks) + 2
    page = [
        line(each.detail, lead=[(each.state.ljust(9), _STYLES[each.state]), each.name.ljust(width)])
        for each in result.checks
    ]
    report(result, page, as_json)
    sys.exit(0 if result.ok else 1)


def _examine(offline: bool, with_checks: bool) -> Checkup:
    try:
        settings, path = load_settings(), settings_file()
        first = Diagnosis(
            name="settings", state="ok", detail=str(path) if path.exists() else f"defaults; no {path}"
        )
    except WorkflowError as error:
        settings = Settings()
        first = Diagnosis(
            name="settings", state="failed", detail=f"{error.message} The other diagnoses use the defaults."
        )
    bridge = act(
        lambda person: person.call("bridge/examine", cwd=here(), offline=offline, checks=with_checks),
        progress=True,
        settings=settings,
    )
    diagnoses = (first, *bridge.checks, *_hooks(), *_hosts())
    return Checkup(ok=all(each.state != "failed" for each in diagnoses), checks=diagnoses)


def _hooks() -> list[Diagnosis]:
    if not (clone := Clone.at(here())):
        return []
    states = {name: health_of(GitHook(clone, name)) for name in OPTIONS}
    diagnoses = [Diagnosis(name=name, state=each[0], detail=each[1]) for name, each in states.items() if each]
    return diagnoses or [
        Diagnosis(name="git hooks", state="ok", detail="none; `codex-workflow install pre-push` adds one")
    ]


def _hosts() -> list[Diagnosis]:
    hosts = installed_hosts()
    diagnoses = []
    for host in hosts:
        state = "failed" if host.problem else "ok"
        diagnoses.append(Diagnosis(name=host.name, state=state, detail=str(host.problem or host.path)))
    for host in hosts:
        diagnoses += [Diagnosis(name=host.name, state="warning", detail=step) for step in host.steps_left]
    diagnoses += [Diagnosis(name="hosts", state="warning", detail=text) for text in old_server_warnings()]
    return diagnoses or [
        Diagnosis(name="hosts", state="ok", detail="none; `codex-workflow install HOST` adds one")
    ]
