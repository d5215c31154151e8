"""One workflow as a page: its plan, findings, verdict and history."""

from collections.abc import Sequence

from codex_workflow.cli.render import items
from codex_workflow.cli.render.page import Line, dim, labelled, line, paragraphs
from codex_workflow.cli.render.wording import (
    QUICK,
    amendment_text,
    awaiting_text,
    coverage_text,
    judge,
    round_changes,
    usage_text,
    verdict,
)
from codex_workflow.workflow.checks import checks_text
from codex_workflow.workflow.text import counted, listed, one_line
from codex_workflow_protocol.views import Coverage, Excerpts, History, Preview, Question, View

_MAX_PATHS, _MAX_FILES = 10, 40
_READ_ONLY = "Codex could read but not run the code; `codex-workflow doctor` says why."


def outcome_page(view: View, excerpts: Excerpts) -> list[Line]:
    """What a run has just produced. What matters most comes last, since the top may have scrolled away."""
    if view.error:
        return [*_result(view), *_facts(view, of_review=False)]
    if view.latest_review is None or view.action in ("implement", "answer"):
        # Concerns are about the first draft, which an amendment has replaced.
        concerns = [] if view.amendments else _concerns(view)
        return paragraphs(concerns, _plan(view), *_ending(view, of_review=False))
    summary = view.latest_review.summary.strip()
    return paragraphs(
        items.details(view, excerpts, in_full=False),
        _test_gaps(view),
        [labelled("Summary", summary)] if summary else [],
        *_ending(view, of_review=True),
    )


def history_page(history: History, excerpts: Excerpts) -> list[Line]:
    view = history.workflow
    head = [labelled("Folder", view.root), labelled("Session", one_line(view.session_id))]
    head += [labelled("Task", history.task.strip())] if history.task else []
    rounds = []
    for number, entry in enumerate(history.rounds, 1):
        outcome = ("pass", "green") if entry.verdict == "pass" else ("changes requested", "red")
        by = judge(entry)
        name = [("Report", "bold")] if view.report_only else [(f"Round {number}: ", "bold"), outcome]
        block = [line(*name, dim(f"{by}  {entry.at}"))]
        block += [line(text, indent=4) for text in (entry.summary, round_changes(entry)) if text]
        rounds.append(block)
    findings = items.details(view, excerpts, in_full=True)
    ending = _ending(view, of_review=not view.error)
    return paragraphs(head, _concerns(view), _plan(view), *rounds, findings, _test_gaps(view), *ending)


def preview_page(preview: Preview) -> list[Line]:
    files = [
        line(one_line(f.path), lead=[dim(f"{f.bytes / 1000:>9,.1f} kB  ")])
        for f in preview.files[:_MAX_FILES]
    ]
    if (more := len(preview.files) - _MAX_FILES) > 0:
        files.append(line(dim(f"and {more} more; --json lists them, with the prompts"), indent=14))
    turns, size = len(preview.prompts), sum(len(prompt.encode()) for prompt in preview.prompts)
    cost = f"{size / 1000:,.1f} kB in {counted(turns, 'model turn')}" if turns else "nothing"
    over = (
        f", which is over the limit of {preview.max_parts} (max_parts)"
        if preview.parts > preview.max_parts
        else ""
    )
    footer = [labelled("Dry run", f"A review would send {cost}{over}.")]
    footer += [labelled("Not read", f"{one_line(o.path)} ({o.reason})") for o in preview.omitted[:_MAX_FILES]]
    footer += [labelled("Guidance", path_list(preview.guidance))] if preview.guidance else []
    return paragraphs(files, footer)


def question_lines(question: Question) -> list[Line]:
    options = (line(text, lead=[dim(f"{n}. ")], indent=4) for n, text in enumerate(question.options, 1))
    return [
        line((question.question, "bold"), lead=[(one_line(question.id, 20).ljust(3) + " ", "cyan")]),
        *options,
    ]


def path_list(paths: Sequence[str]) -> str:
    return listed(paths, _MAX_PATHS)


def coverage_lines(coverage: Coverage) -> list[Line]:
    lines = [labelled("Coverage", coverage_text(coverage))]
    lines += [line(one_line(o.path), dim(f" ({o.reason})"), indent=12) for o in coverage.omitted[:_MAX_PATHS]]
    if len(coverage.omitted) > _MAX_PATHS:
        lines.append(
            line(dim(f"and {len(coverage.omitted) - _MAX_PATHS} more; --json lists them"), indent=12)
        )
    return lines


def _concerns(view: View) -> list[Line]:
    return [line(text, lead=[("Concern".ljust(10), "yellow")]) for text in view.concerns]


def _test_gaps(view: View) -> list[Line]:
    gaps = view.latest_review.test_gaps if view.latest_review else ()
    return [labelled("" if index else "Untested", one_line(gap)) for index, gap in enumerate(gaps)]


def _plan(view: View) -> list[Line]:
    return paragraphs(
        [line(view.plan_markdown.strip())] if view.plan_markdown else [],
        items.criteria(view.criteria),
        [labelled("Assumed", assumption) for assumption in view.assumptions],
        *map(question_lines, view.questions),
    )


def _checks(view: View) -> list[Line]:
    reasons = dict.fromkeys(check.output for check in view.checks if check.skipped)
    lines = [labelled("Checks", checks_text(view.checks))] if view.checks else []
    return lines + [line(dim(reason), indent=12) for reason in reasons]


def _ending(view: View, of_review: bool) -> tuple[list[Line], ...]:
    return _facts(view, of_review), items.shortlist(view), _result(view)


def _facts(view: View, of_review: bool) -> list[Line]:
    lines = []
    if view.subject:
        lines.append(labelled("Subject", view.subject))
    if of_review:
        if view.mode == "planned":
            lines.append(labelled("Plan for", view.title))
        if view.quick:
            lines.append(labelled("Depth", QUICK))
        if view.focus:
            lines.append(labelled("Focus", view.focus))
    lines += [labelled("Amended", amendment_text(amendment)) for amendment in view.amendments]
    if view.access == "read" and not view.error:
        lines.append(labelled("Access", _READ_ONLY))
    lines += [labelled("Note", notice) for notice in view.notices]
    if of_review:
        lines += _checks(view)
        if view.coverage:
            lines += coverage_lines(view.coverage)
    if view.guidance and not view.error:
        lines.append(labelled("Guidance", path_list(view.guidance)))
    if view.model:
        effort = f", {view.effort} effort" if view.effort else ""
        lines.append(labelled("Model", one_line(view.model + effort)))
    if view.usage.turns:
        lines.append(labelled("Tokens", usage_text(view.usage)))
    rounds = f", round {view.round} of {view.round_limit}" if view.round and not view.report_only else ""
    return [*lines, labelled("Workflow", view.id + rounds)]


def _result(view: View) -> list[Line]:
    word, style, detail = verdict(view)
    lines = [labelled("Result", (f"{word}. ", f"bold {style}"), detail)]
    lines += [labelled("Awaiting", text)] if (text := awaiting_text(view)) else []
    if view.moved_files:
        lines.append(labelled("Changed", f"{path_list(view.moved_files)}, since the verdict"))
    return lines
