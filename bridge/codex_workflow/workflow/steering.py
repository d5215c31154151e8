"""What the agent is told to do next."""

from collections.abc import Sequence

from codex_workflow.workflow import jobs, parts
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
            return _after_a_stale_pass(record, standing, moved)
        case "switch_back":
            branch = record.site.branch
            return (
                f"This workflow's work is on branch {branch}. To review the files that are here, call "
                "codex_workflow_review_only."
            )
        case "answer":
            return "Put the questions to the user, then call codex_workflow_continue with the answers."
        case "implement":
            return _implementing(record)
        case "next_part":
            return _next_part(record, moved)
        case "report":
            return (
                f"Give the user this report{reservations(record)}.{_checks(record)} "
                f"{f'{_moved_text(moved)}. ' if moved else ''}Change nothing unless they ask you to."
            )
        case "fix":
            return _fixing(record, moved)
        case "decide":
            advice = "accept" if record.allowance.used >= record.allowance.limit else "accept, or fix"
            return (
                f"Nothing blocks; {_are_optional(ledger.open)}.{_checks(record)} "
                f"Call codex_workflow_decide with decision {advice}."
            )
        case "settle":
            return (
                f"Stop: {record.allowance.blocked_because}. Show the user the open findings and both "
                "sides of each dispute. Only they can settle it. Once they say how, call "
                "codex_workflow_decide, which asks them to confirm; "
                f"or they run `codex-workflow decide {record.id} accept` or `… fix`."
            )
        case "none":
            return _ended(record, standing)
        case "review" if record.verdict.unread:
            return f"No model has read the change yet. Call {review}."
    return f"Finish your changes, then call {review}."


def _after_a_stale_pass(record: Workflow, standing: Standing, moved: Moved | None) -> str:
    review, files = _review_tool(record), moved.files if moved else ()
    if files and all(record.allowance.restless.get(file, 0) >= RESTLESS_ROUNDS for file in files):
        return (
            f"{listed(files, 5)} keeps changing during reviews, so the pass is stale. "
            f"Have git ignore it, or stop what writes it; then call {review} again."
        )
    if standing.action == "review":
        return f"{_moved_text(moved)}, so it no longer holds. Call {review} again."
    return "That pass is about earlier work. For these files, call codex_workflow_review_only."


def _fixing(record: Workflow, moved: Moved | None) -> str:
    review, ledger = _review_tool(record), record.ledger
    if ledger.blockers and len(record.awaiting_person) == len(ledger.blockers):
        return _confirming(record)
    if _only_trust_is_lacking(record):
        return (
            f"Only {_ids(ledger.blockers)} blocks, and the change may not be at fault. Run its command "
            f"yourself. If it fails, fix that, or {_ASK_TO_WAIVE} it. If it passes, call "
            "codex_workflow_decide with decision trust, which asks the user to let it run outside the "
            f"sandbox. Then call {review} again."
        )
    sentences: list[str | None] = []
    if moved:
        sentences.append(f"{_moved_text(moved)}; the next round reads that difference.")
    left = counted(record.allowance.limit - record.allowance.used, "review")
    sentences.append(f"Fix {_ids(ledger.blockers or ledger.open)}, then call {review} again ({left} left).")
    sentences.append(record.work.selection.reminder)
    if failed := ledger.open_checks:
        sentences.append(f"That runs the checks again. If one cannot pass, {_ASK_TO_WAIVE} {failed[0].id}.")
    else:
        sentences.append("If one is wrong, give your evidence in `disputes` instead of changing the code.")
    if unread := [entry for entry in ledger.open if entry.kind == "unread"]:
        sentences.append(
            f"No model can read the files of {_ids(unread)}: if they belong in the change, "
            f"{_ASK_TO_WAIVE} them."
        )
    sentences += [_confirming(record), _offering_parts(record)]
    return " ".join(sentence for sentence in sentences if sentence)


def _ended(record: Workflow, standing: Standing) -> str:
    if is_declined(record):
        return (
            "Stop: the service declined this on policy. Show the user the error, and say that the work "
            "is unreviewed. Do not send it again, or reword it to get it through."
        )
    if standing.outcome == "cancelled":
        return "This workflow was cancelled. Work that it had not passed still needs a review."
    if standing.outcome != "passed":
        return "Tell the user why there is no plan. Start again once that is dealt with."
    details = f"{reservations(record)}.{_checks(record)}"
    if all(each.by == "code" for each in record.rounds):
        return f"No model was asked, and nothing blocks{details} Tell the user so."
    if record.task.parent:
        return (
            f"Your part passed{details} Say so in your report, with this folder. "
            f"Plan {record.task.parent} is reviewed as a whole once its parts are merged."
        )
    return f"The review passed{details} Tell the user; nothing more is needed."


def _only_trust_is_lacking(record: Workflow) -> bool:
    """Whether every blocker is a check that might pass outside the sandbox."""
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
    if (count := parts.count_of(record.ledger.criteria)) > 1:
        work += (
            f" The plan has {count} parts. To commit them one by one, review each but the last with "
            "`partial`, and commit it once it passes."
        )
    return f"{_confirming(record)} {work}".strip()


def _next_part(record: Workflow, moved: Moved | None) -> str:
    review, later = _review_tool(record), record.ledger.later
    how = f"call {review}: with `partial` if more parts follow, and without it for the last."
    if moved:
        return f"{_moved_text(moved)}, and that is unreviewed. When this part is finished, {how}"
    notes = f" {_are_optional(record.ledger.open)}." if record.ledger.open else ""
    passed = f"This part passed{reservations(record)}, and can be committed.{_checks(record)}{notes}"
    if not later:
        return (
            f"{passed} The plan has not passed yet. Once all of it is done, call {review} without `partial`."
        )
    return f"{passed} The plan still needs {_ids(later)}. Implement the next part, then {how}"


def _offering_parts(record: Workflow) -> str | None:
    is_unfinished = any(criterion.status == "unmet" for criterion in record.ledger.criteria)
    if record.verdict.partial or not is_unfinished or len(record.ledger.in_force) < 2:
        return None
    return "If the plan is to land in several commits and this is one of them, pass `partial`."


def _confirming(record: Workflow) -> str:
    if not (waiting := record.awaiting_person):
        return ""
    return f"An agent's amendment cannot remove {_ids(waiting)}: {_ASK_TO_WAIVE} that."


def _waiting(record: Workflow, standing: Standing) -> str:
    if standing.outcome != "running":
        return "Call codex_workflow_status with waitSeconds until the error has cleared."
    wait = f"codex_workflow_status with workflowId {record.id} and waitSeconds 50"
    if record.job and record.job.background:
        return f"The review is running in the background. An edit now needs another round. Call {wait}."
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


def _ids(items: Sequence[Entry | Criterion]) -> str:
    return listed([item.id for item in items], 10)


def _are_optional(notes: Sequence[Entry]) -> str:
    return f"{_ids(notes)} {'is' if len(notes) == 1 else 'are'} optional"


def reservations(record: Workflow) -> str:
    """What qualifies a pass, as the end of a sentence: ", with F2 waived by a person"."""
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
