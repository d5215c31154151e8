"""The Codex-led flow: `dispatch`, `sessions`, `queue` and `retry`."""

import json
import os
import sys
import tempfile
from typing import Any, BinaryIO

import click
from pydantic.alias_generators import to_snake

from codex_workflow.cli import options
from codex_workflow.cli.calls import Person, call
from codex_workflow.cli.outcome import Outcome, conclude, obtain
from codex_workflow.cli.render.output import remark, report
from codex_workflow.cli.render.page import labelled, line, paragraphs, table
from codex_workflow.cli.render.tables import subject
from codex_workflow.cli.titles import title_of
from codex_workflow.system.paths import private_dir, state_dir
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Excerpts, View

_SET_BY_CODEX = ("CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID")
# A plan that opens with "```json" or "//" is meant as JSON but is not valid. It is refused, so that it is not
# sent as if it were Markdown.
_JSON_OPENINGS = ("{", "```json", "//")


@click.command(short_help="Hand a plan to a live agent session.")
@click.argument("plan", type=click.File("rb"), default="-")
@click.option("--task", metavar="TEXT", help="The request in the user's words. Default: the plan's title.")
@click.option(
    "--criterion",
    "criteria",
    multiple=True,
    metavar="TEXT",
    help="Something that the finished work must do. Repeatable.",
)
@click.option(
    "--assumption",
    "assumptions",
    multiple=True,
    metavar="TEXT",
    help="Something that the plan assumes. Repeatable.",
)
@click.option(
    "--session", "session_id", metavar="ID", help="The session to send it to, if this folder has several."
)
@click.option(
    "--request-id",
    metavar="ID",
    help="Your id for this request, so that a retry does not send the plan twice.",
)
@click.option(
    "--thread",
    "codex_thread_id",
    metavar="ID",
    help="The Codex thread that sends it. Default: $CODEX_THREAD_ID.",
)
@click.option("--wait", is_flag=True, help="Wait for the outcome, and exit as `review` does.")
@options.json_option
def dispatch(plan: BinaryIO, wait: bool, as_json: bool, **given: Any) -> None:
    """Hand a plan to the agent session that is live in this folder.

    PLAN is a file, or stdin. It holds Markdown, or the parameters of `workflow/dispatch` as a JSON object.
    """
    _refuse_in_sandbox()
    if plan.isatty():
        raise click.UsageError("Name the plan's file, or pipe the plan in.")

    view = call("workflow/dispatch", **_payload(options.read_text(plan), given))
    if wait:
        remark(f"Waiting for workflow {view.id}. Ctrl-C stops only the wait.")
        ended = call("workflow/outcome", workflow_id=view.id)
        sys.exit(conclude(Outcome(ended, Excerpts(findings={})), as_json))
    page = [
        line(f"to session {view.session_id}", lead=[("Sent      ", "bold green")]),
        labelled("Workflow", view.id),
    ]
    report(view, page, as_json)


def _payload(text: str, given: dict[str, Any]) -> dict[str, Any]:
    """The parameters to send. Options override the file's values, which override the defaults."""
    try:
        sent = json.loads(text) if text.lstrip().startswith(_JSON_OPENINGS) else {"planMarkdown": text}
    except (ValueError, RecursionError) as error:
        raise WorkflowError(
            "invalid_params",
            f"The plan looks like JSON but is not JSON alone: {error}. Send one JSON object, or Markdown.",
        ) from None
    return {
        "cwd": options.here(),
        "task": title_of(str(sent.get("planMarkdown"))),
        "codex_thread_id": os.environ.get("CODEX_THREAD_ID") or None,
        **{to_snake(name): value for name, value in sent.items()},
        **{name: list(v) if isinstance(v, tuple) else v for name, v in given.items() if v not in (None, ())},
    }


def _refuse_in_sandbox() -> None:
    """Refuses to go on inside a Codex sandbox that cannot write to the state folder.

    Codex's variables alone do not tell, since its sandbox may be off or may allow that folder.
    """
    if not any(name in os.environ for name in _SET_BY_CODEX):
        return

    try:
        tempfile.TemporaryFile(dir=private_dir(state_dir())).close()
    except OSError:
        raise WorkflowError(
            "store_unavailable",
            f"This command is inside Codex's sandbox, which cannot write to {state_dir()}. Use the tools of "
            "`codex-workflow serve --dispatcher` instead; `codex-workflow install codex` sets them up.",
        ) from None


@click.command(short_help="List the live agent sessions.")
@options.here_option
@options.json_option
def sessions(here: bool, as_json: bool) -> None:
    """List the live agent sessions, which can take a plan."""
    _refuse_in_sandbox()

    result = call("session/list", cwd=options.here() if here else None)
    rows = [(s.workflow_id or "-", one_line(f"{s.session_id} in {s.cwd}")) for s in result.sessions]
    report(
        result,
        table(("WORKFLOW", "SESSION"), rows, clip=False) if rows else [line("No live sessions.")],
        as_json,
    )


@click.command(short_help="List unfinished submissions and undelivered messages.")
@options.here_option
@options.json_option
def queue(here: bool, as_json: bool) -> None:
    """List background reviews that have no verdict yet, and messages that no session has taken."""
    result = call("workflow/queue", cwd=options.here() if here else None)
    submissions = [(s.id, s.submission_state or "-", subject(s)) for s in result.submissions]
    messages = [(m.workflow_id, m.kind, one_line(m.session_id)) for m in result.messages]
    page = paragraphs(
        table(("WORKFLOW", "SUBMISSION", "TASK"), submissions) if submissions else [],
        table(("WORKFLOW", "MESSAGE", "FOR SESSION"), messages, clip=False) if messages else [],
    )
    report(result, page or [line("Nothing is queued.")], as_json)


@click.command(short_help="Run a failed submission again.")
@options.id_argument
@options.json_option
def retry(workflow_id: str, as_json: bool) -> None:
    """Run a failed or stranded submission here. Its session gets the verdict. Exits as `review` does."""

    async def send_again(person: Person) -> View:
        view = await person.view("workflow/status", workflow_id=workflow_id)
        if not (view.continuation.available and view.submission_state in ("failed", "queued")):
            message = f"Workflow {view.id} has no submission to retry. `codex-workflow queue` lists them."
            raise WorkflowError("wrong_phase", message)
        return await person.view("workflow/resume", workflow_id=view.id)

    sys.exit(conclude(obtain(send_again, as_json), as_json))
