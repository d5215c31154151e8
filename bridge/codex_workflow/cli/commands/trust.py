"""`trust`."""

import click

from codex_workflow.cli.calls import call
from codex_workflow.cli.options import here, json_option
from codex_workflow.cli.render.output import report
from codex_workflow.cli.render.page import labelled, line, paragraphs
from codex_workflow.workflow.consent import TRUST_ALLOWS


@click.command(short_help="Let the project's checks run outside the sandbox.")
@click.argument("names", nargs=-1, metavar="[CHECK]...")
@click.option("--revoke", is_flag=True, help="Take trust back, so that the checks run in the sandbox again.")
@json_option
def trust(names: tuple[str, ...], revoke: bool, as_json: bool) -> None:
    """Let this repository's checks, or the named ones, run as they would in your shell.

    They then have your files, variables, .env, services and network. Use it for tests that need a database,
    and where no sandbox works. Trust applies only to the code in your own folder, never to a pull request. If
    a check's command changes, you must trust it again.
    """
    result = call("checks/trust", cwd=here(), names=list(names), revoke=revoke)
    rows = [("Trusted", each) for each in result.trusted] + [("Sandboxed", each) for each in result.sandboxed]
    meaning = (
        f"{TRUST_ALLOWS} A changed command needs trust again. To take it back: codex-workflow trust --revoke"
    )
    page = paragraphs(
        [labelled(label, f"{each.name}: {each.command}") for label, each in rows],
        [line(f"Trusted checks are not confined. {meaning}" if result.trusted else "No check is trusted.")],
    )
    report(result, page, as_json)
