"""`doctor`."""

import sys

import click

from codex_workflow.cli.calls import act
from codex_workflow.cli.options import here, json_option
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import line
from codex_workflow.hosts.install.registry import installed_hosts
from codex_workflow.settings import Settings, load_settings
from codex_workflow.system.paths import settings_file
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Checkup, Diagnosis

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "skipped": "dim"}


@click.command(short_help="Check the installation.")
@click.option("--offline", is_flag=True, help="Skip the checks for which Codex may contact its service.")
@json_option
def doctor(offline: bool, as_json: bool) -> None:
    """Check the settings, git, the store, Codex, its login, its sandbox and the hosts. Calls no model.

    Exits 1 if a check fails.
    """
    result = _examine(offline)
    width = max(len(check.name) for check in result.checks) + 2
    page = [
        line(check.detail, lead=[(check.state.ljust(9), _STYLES[check.state]), check.name.ljust(width)])
        for check in result.checks
    ]
    report(result, page, as_json)
    sys.exit(0 if result.ok else 1)


def _examine(offline: bool) -> Checkup:
    try:
        settings, path = load_settings(), settings_file()
        first = Diagnosis(
            name="settings", state="ok", detail=str(path) if path.exists() else f"defaults; no {path}"
        )
    except WorkflowError as error:
        settings = Settings()
        first = Diagnosis(
            name="settings", state="failed", detail=f"{error.message} The other checks use the defaults."
        )
    bridge = act(lambda person: person.call("bridge/examine", cwd=here(), offline=offline), settings=settings)
    checks = (first, *bridge.checks, *_hosts())
    return Checkup(ok=all(check.state != "failed" for check in checks), checks=checks)


def _hosts() -> list[Diagnosis]:
    checks = [
        Diagnosis(
            name=host.name, state="failed" if host.problem else "ok", detail=str(host.problem or host.path)
        )
        for host in installed_hosts()
    ]
    return checks or [
        Diagnosis(name="hosts", state="ok", detail="none; `codex-workflow install HOST` adds one")
    ]
