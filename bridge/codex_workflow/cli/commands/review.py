"""`review`."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from codex_workflow.cli import options
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow.cli.calls import Person
    from codex_workflow.workflow.record import Workflow
    from codex_workflow_protocol.views import View

_NO_SUMMARY = "None given."
_WEEK = 604_800  # the longest wait that an operation takes


@click.command(short_help="Review the changes in this folder.")
@click.option("--base", metavar="REF", help="Review since the merge base with REF, not since HEAD.")
@click.option("--task", metavar="TEXT", help="What the change is meant to do.")
@click.option("--plan", type=click.File("rb"), metavar="FILE", help="The task, from a file; - is stdin.")
@click.option("--summary", default=_NO_SUMMARY, metavar="TEXT", help="What you changed and why.")
@click.option("--test-results", metavar="TEXT", help="The tests you ran and what they printed.")
@click.option(
    "--dispute",
    "disputes",
    multiple=True,
    metavar="F1=WHY",
    callback=options.pairs,
    help="Contest a finding.",
)
@click.option("--again", is_flag=True, help="Ask the model although nothing has changed.")
@click.option("--new", is_flag=True, help="Cancel this folder's unfinished loop and start afresh.")
@click.option(
    "--id", "workflow_id", metavar="ID", shell_complete=options.complete_id, help="Continue this one."
)
@options.model_option
@options.effort_option
@options.json_option
def review(
    plan: BinaryIO | None,
    summary: str,
    test_results: str | None,
    disputes: list[tuple[str, str]],
    again: bool,
    new: bool,
    workflow_id: str | None,
    as_json: bool,
    **asked: str | None,
) -> None:
    """Review the changes in this folder. Run it again after a fix to continue the same loop.

    Exits 0 for a pass, 1 if something blocks, and 2 if there is no verdict.
    """
    if plan and asked["task"] is not None:
        raise click.UsageError("Give --task or --plan, not both.")
    if new and (workflow_id or disputes):
        raise click.UsageError("--new cannot go with --id or --dispute.")
    asked["task"] = options.read_text(plan) if plan else asked["task"]
    claims = {
        "implementation_summary": summary,
        "test_results": test_results,
        "new_review_round": again or new,
    }
    request = _Request(asked, claims, [{"id": key, "reason": why} for key, why in disputes], new, workflow_id)
    from codex_workflow.cli.outcome import conclude, obtain

    sys.exit(conclude(obtain(request.send, as_json), as_json))


@dataclass(frozen=True)
class _Request:
    asked: dict[str, str | None]  # base, task, model and effort
    claims: dict[str, Any]
    disputes: list[dict[str, str]]
    new: bool
    workflow_id: str | None

    async def send(self, person: "Person") -> "View":
        from codex_workflow.cli.loop import Loop
        from codex_workflow.engine.sessions.access import find_any
        from codex_workflow_protocol.params import ReviewOnlyParams, WorkflowParams

        services, loop = person.services, await Loop.here(person)
        first_round = self.claims | {
            "cwd": options.here(),
            "task": self.asked["task"],
            "base": self.asked["base"],
            "reviewer_model": self.asked["model"],
            "reviewer_effort": self.asked["effort"],
        }
        if loop.latest and loop.latest.active:  # a slip of the keyboard must not close it
            options.checked(ReviewOnlyParams, **first_round)
            if self.asked["base"]:
                await services.offload(services.workspaces.base, loop.root, self.asked["base"])
        record = None
        if self.workflow_id is not None:
            record = find_any(
                services, options.checked(WorkflowParams, workflow_id=self.workflow_id).workflow_id
            )
            if other := record.differs_from(**self.asked):
                raise WorkflowError("invalid_params", f"Workflow {record.id} {other}. Leave that option out.")
        elif self.new:
            await loop.close()
        else:
            record = await loop.continued(self.asked)
        if self.disputes and not record:
            raise WorkflowError(
                "invalid_params", "This folder has no unfinished loop, so nothing to dispute."
            )
        with loop.running():
            if record:
                return await self._next_round(person, record)
            return await person.view("workflow/reviewOnly", **first_round)

    async def _next_round(self, person: "Person", record: "Workflow") -> "View":
        from codex_workflow.engine.presenting import has_moved

        if record.phase == "blocked":
            view = await person.view("workflow/status", workflow_id=record.id)
            return view.but(stale=await has_moved(person.services, record.root, record.fingerprint))
        if record.phase in ("planning", "waiting_input"):
            raise WorkflowError(
                "wrong_phase",
                f"Workflow {record.id} has no plan yet. Add --new to review without one, "
                f"or finish it: codex-workflow resume {record.id}",
            )
        method = "workflow/submit" if record.origin == "codex_bridge" else "workflow/review"
        return await person.view(
            method, workflow_id=record.id, disputes=self.disputes, wait_seconds=_WEEK, **self.claims
        )
