"""How a command went, in a sentence for a person. `view.next` speaks to an agent."""

from collections.abc import Sequence

from codex_workflow.server.lsp.window import ERROR, INFO, WARNING
from codex_workflow.workflow.text import counted, listed
from codex_workflow_protocol.views import View


def unsaved_warning(files: Sequence[str]) -> str:
    verb = "is" if len(files) == 1 else "are"
    return f"{listed(files, 3)} {verb} unsaved, and Codex reads only the files on disk."


def outcome(view: View, unsaved: Sequence[str] = ()) -> tuple[int, str]:
    """`unsaved` names the files whose edits a review could not see."""
    level, text = _outcome(view)
    return (min(level, WARNING), f"{unsaved_warning(unsaved)} {text}") if unsaved else (level, text)


def _outcome(view: View) -> tuple[int, str]:
    counts = view.counts
    omitted = len(view.coverage.omitted) if view.coverage else 0
    limits = f" {counted(counts.waived, 'item')} waived." if counts.waived else ""
    limits += f" {counted(omitted, 'file')} not read." if omitted else ""
    match view.outcome:
        case "error" | "stopped" if view.error:
            later = f" Try again after {view.error.retry_at}." if view.error.retry_at else ""
            no_plan = "The plan is not revised" if view.amendments else "No plan"
            lacking = no_plan if view.phase in ("planning", "failed") else "No verdict"
            return ERROR, f"{lacking}. {view.error.message}{later}"
        case "cancelled":
            return INFO, f"Workflow {view.id} is cancelled."
        case _ if view.action == "report":
            found = counted(counts.open, "finding") if counts.open else "no findings"
            moved = " The files have changed since." if view.stale else ""
            return WARNING if counts.blocking else INFO, f"The report has {found}.{limits}{moved}"
        case "questions":
            return WARNING, f"The Planner has questions. Answer them with `codex-workflow resume {view.id}`."
        case "planned" if not view.amendments:
            return INFO, "The plan is ready. Do it, then review."
        case _ if view.action == "implement":
            plan = f" `codex-workflow show {view.id}` has the plan." if view.plan_markdown else ""
            left = f", with {counted(counts.blocking, 'blocker')} still open" if counts.blocking else ""
            return INFO, f"The task is amended{left}.{plan} Review again when the work is done."
        case "part_passed":
            return INFO, f"This part of the plan passed, and can be committed. More remains.{limits}"
        case "stale":
            return WARNING, "The files have changed since the verdict. Review again."
        case "passed" if counts.open:
            return INFO, f"Nothing blocks. Accept or fix {counted(counts.open, 'note')}.{limits}"
        case "passed":
            return INFO, f"The review passed.{limits}"
        case "blocked":
            return WARNING, f"Blocked, with {counted(counts.blocking, 'blocker')}. Waive, or reopen it."
        case "changes_requested":
            return WARNING, f"{counted(counts.blocking, 'blocker')} to fix. Then review again."
        case _:
            return INFO, "Nothing blocks, but the files as they are now have no verdict. Review again."
