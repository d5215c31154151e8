"""What the agent is told to do next."""

from codex_workflow.workflow import jobs
from codex_workflow.workflow.checks import checks_text, could_use_trust
from codex_workflow.workflow.record import RESTLESS_ROUNDS, Entry, Workflow
from codex_workflow.workflow.standing import Moved, Standing, is_declined
from codex_workflow.workflow.text import counted, listed
from codex_workflow_protocol.views import Criterion

_ASK_TO_WAIVE = "call codex_workflow_decide, which asks the user to waive"


def next_step(record: Workflow, standing: Standing, moved: Moved | None = None) -> str:
    """The next action, in words for an agent."""
    record = jobs.without_question(record)
    review, ledger = _review_tool(record), record.ledger
    match standing.action:
        case "wait":
            return _waiting(record, standing)
        case "resume" | "replace_thread" | "review" if record.error or record.job:
            return _recovery(record)
        case "review" | "review_anew" if standing.outcome == "stale":
            if (
                moved
                and moved.files
                and all(record.allowance.restless.get(f, 0) >= RESTLESS_ROUNDS for f in moved.files)
            ):
                return (
                    f"{listed(moved.files, 5)} keeps changing during reviews, so the pass is stale. "
                    f"Have git ignore it, or stop what writes it; then call {review} again."
                )
            if standing.action == "review":
                return f"{_moved_text(moved)}, so it no longer holds. Call {review} again."
            return "That pass is about earlier work. For these files, call codex_workflow_review_only."
        case "switch_back":
            branch = record.site.branch
            return f"This waits on branch {branch}. For what is here, call codex_workflow_review_only."
        case "answer":
            return "Put the questions to the user, then call codex_workflow_continue with the answers."
        case "implement":
            return _implementing(record)
        case "report":
            return (
                f"Give the user this report{reservations(record)}.{_checks(record)} "
                f"{f'{_moved_text(moved)}. ' if moved else ''}Change nothing unless they ask you to."
            )
        case "fix" if len(record.awaiting_person) == len(ledger.blockers) > 0:
            return _confirming(record)
        case "fix" if _only_trust_is_lacking(record):
            return (
                f"Only {_ids(ledger.blockers)} blocks, and the change may not be at fault. Run its command "
                f"yourself. If it fails, fix that, or {_ASK_TO_WAIVE} it. If it passes, call "
                "codex_workflow_decide with decision trust, which asks the user to let it run outside the "
                f"sandbox. Then call {review} again."
            )
        case "fix":
            left = counted(record.allowance.limit - record.allowance.used, "review")
            unread = [entry for entry in ledger.open if entry.kind == "unread"]
            sentences = (
                f"{_moved_text(moved)}; the next round reads that difference." if moved else None,
                f"Fix {_ids(ledger.blockers or ledger.open)}, then call {review} again ({left} left).",
                record.work.selection.reminder,
                f"That runs the checks again. If one cannot pass, {_ASK_TO_WAIVE} {failed[0].id}."
                if (failed := ledger.open_checks)
                else "If one is wrong, give your evidence in `disputes` instead of changing the code.",
                f"No model can read the files of {_ids(unread)}: if they are meant, {_ASK_TO_WAIVE} them."
                if unread
                else None,
                _confirming(record),
            )
            return " ".join(filter(None, sentences))
        case "decide":
            advice = "accept" if record.allowance.used >= record.allowance.limit else "accept, or fix"
            return (
                f"Nothing blocks; {_ids(ledger.open)} are optional.{_checks(record)} "
                f"Call codex_workflow_decide with decision {advice}."
            )
        case "settle":
            return (
                f"Stop: {record.allowance.blocked_because}. Show the user the open findings and both "
                "sides of each dispute. Only they can settle it. Once they say how, call "
                "codex_workflow_decide, which asks them to confirm; "
                f"or they run `codex-workflow decide {record.id} accept` or `… fix`."
            )
        case "none" if is_declined(record):
            return (
                "Stop: the service declined this on policy. Show the user the error, and say that the work "
                "is unreviewed. Do not send it again, or reword it to get it through."
            )
        case "none" if standing.outcome == "passed" and all(r.by == "code" for r in record.rounds):
            result = f"No model was asked, and nothing blocks{reservations(record)}."
            return f"{result}{_checks(record)} Tell the user so."
        case "none":
            return {
                "passed": f"The review passed{reservations(record)}.{_checks(record)} "
                "Tell the user; nothing more is needed.",
                "cancelled": "This workflow was cancelled. It gives the work no pass.",
            }.get(
                standing.outcome, "Tell the user why there is no plan. Start again once that is dealt with."
            )
        case "review" if record.verdict.unread:
            return f"No model has read the change yet. Call {review}."
    return f"Finish your changes, then call {review}."


def _only_trust_is_lacking(record: Workflow) -> bool:
    names, ledger = could_use_trust(record.verdict.checks), record.ledger
    return 0 < len(ledger.blockers) == sum(entry.cause in names for entry in ledger.open_checks)


def _implementing(record: Workflow) -> str:
    what = "the amended task" if record.task.amended else "the task"
    shown = "the plan and the concerns" if record.task.concerns and not record.task.amendments else "the plan"
    if not record.task.plan_markdown or record.dispatch:  # then the user has seen it
        lead = "Implement"
    elif record.rules.plan_approval:
        lead = (
            f"Show the user {shown}, and edit nothing until they approve. Pass any changes that they want "
            "to codex_workflow_amend. Once they approve, implement"
        )
    else:
        lead = f"Show the user {shown}. Implement"
    others = [item for item in record.ledger.blockers if item not in record.awaiting_person]
    work = (
        f"{lead} {what}, {f'deal with {_ids(others)}, ' if others else ''}run the tests, then call "
        f"{_review_tool(record)} with a summary of your work."
    )
    return f"{_confirming(record)} {work}".strip()


def _confirming(record: Workflow) -> str:
    if not (waiting := record.awaiting_person):
        return ""
    return f"An agent's amendment cannot remove {_ids(waiting)}: {_ASK_TO_WAIVE} that."


def _waiting(record: Workflow, standing: Standing) -> str:
    if standing.outcome != "running":
        return "Call codex_workflow_status with waitSeconds until the error has cleared."
    wait = f"codex_workflow_status with workflowId {record.id} and waitSeconds 50"
    if record.job and record.job.background:
        return (
            "The review is running in the background. An edit now needs another round. End your turn if "
            f"your host will wake you with the verdict; otherwise call {wait}."
        )
    return f"Codex is still working. Call {wait}."


def _moved_text(moved: Moved | None) -> str:
    which = f" ({listed(moved.files, 5)})" if moved and moved.files else ""
    return f"The files changed after this verdict{which}"


def _recovery(record: Workflow) -> str:
    again = "codex_workflow_resume" if record.job else _review_tool(record)
    if record.error is None:
        return f"The run was interrupted. Call {again} to go on."
    match record.error.kind:
        case "interrupted" | "idle_timeout" | "codex_exited" | "invalid_answer":
            return f"The run stopped before its answer. Call {again} to go on."
        case "thread_unavailable":
            return f"Close any other Codex client on that thread and call {again}, or pass it replaceThread."
        case "quota_exceeded":
            when = f" until {record.error.retry_at}" if record.error.retry_at else ""
            return f"Codex's quota is spent{when}. Tell the user the work is unreviewed; later, call {again}."
        case _:
            return (
                f"Tell the user about the error: the work is unreviewed. Once it is dealt with, call {again}."
            )


def _review_tool(record: Workflow) -> str:
    return "codex_workflow_submit" if record.dispatch else "codex_workflow_review"


def _ids(items: list[Entry | Criterion] | list[Entry]) -> str:
    return listed([item.id for item in items], 10)


def reservations(record: Workflow) -> str:
    notes = []
    if waivers := record.ledger.waivers:
        notes.append(f"{_ids(waivers)} waived by a person")
    if amendments := record.task.amendments:
        relayed = sum(amendment.by == "agent" for amendment in amendments)
        notes.append(f"{counted(len(amendments), 'amendment')} ({relayed or 'none'} by an agent)")
    if record.verdict.coverage and (omitted := record.verdict.coverage.omitted):
        notes.append(f"{counted(len(omitted), 'file')} not read ({listed([o.path for o in omitted], 2, 40)})")
    return f", with {' and '.join(notes)}" if notes else ""


def _checks(record: Workflow) -> str:
    """A sentence on the checks. It is short, because a pass should cost the agent little context."""
    checks = record.verdict.checks
    if len(text := checks_text(checks)) > 150:
        text = f"{sum(check.status == 'passed' for check in checks)} of {len(checks)} passed"
    return f" Checks: {text}." if text else ""
