"""One workflow as a page: its plan, findings, verdict and history."""

from collections.abc import Sequence

from codex_workflow.cli.render.page import Line, Span, dim, labelled, line, paragraphs
from codex_workflow.cli.render.wording import (
    coverage_text,
    judge,
    remarks,
    round_changes,
    usage_text,
    verdict,
    weight,
)
from codex_workflow.workflow.checks import checks_text
from codex_workflow.workflow.steering import location
from codex_workflow.workflow.text import counted, listed, one_line
from codex_workflow_protocol.views import (
    Coverage,
    Criterion,
    Excerpts,
    Finding,
    History,
    Preview,
    Question,
    SourceLine,
    View,
)

_SEVERITY_STYLES = {"critical": "bold red", "high": "red", "medium": "yellow", "low": "blue"}
_STATUS_STYLES = {"met": "green", "unmet": "red", "resolved": "green", "waived": "yellow"}
_MAX_PATHS, _MAX_FILES = 10, 40
_READ_ONLY = "Codex could read but not run the code; `codex-workflow doctor` says why."


def outcome_page(view: View, excerpts: Excerpts) -> list[Line]:
    """What a run has just produced. The verdict comes last, where the eye is after a long list."""
    if view.error:
        return _footer(view)
    body = _review(view, excerpts) if view.latest_review else _plan(view)
    return paragraphs(body, _footer(view))


def history_page(history: History, excerpts: Excerpts) -> list[Line]:
    view = history.workflow
    head = [labelled("Folder", view.root), labelled("Session", one_line(view.session_id))]
    head += [labelled("Task", history.task.strip())] if history.task else []
    rounds = []
    for number, entry in enumerate(history.rounds, 1):
        outcome = ("pass", "green") if entry.verdict == "pass" else ("changes requested", "red")
        by = judge(entry)
        block = [line((f"Round {number}: ", "bold"), outcome, dim(f"{by}  {entry.at}"))]
        block += [line(text, indent=4) for text in (entry.summary, round_changes(entry)) if text]
        rounds.append(block)
    findings = _findings(view, excerpts, in_full=True)
    return paragraphs(head, _plan(view), *rounds, findings, _footer(view))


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


def _plan(view: View) -> list[Line]:
    return paragraphs(
        [line(view.plan_markdown.strip())] if view.plan_markdown else [],
        _criteria(view.criteria),
        [labelled("Assumed", assumption) for assumption in view.assumptions],
        *map(question_lines, view.questions),
    )


def _review(view: View, excerpts: Excerpts) -> list[Line]:
    assert view.latest_review
    summary = view.latest_review.summary.strip()
    return paragraphs(
        [labelled("Summary", summary)] if summary else [],
        _findings(view, excerpts, in_full=False),
        _criteria(view.criteria),
    )


def _findings(view: View, excerpts: Excerpts, in_full: bool) -> list[Line]:
    order = list(_SEVERITY_STYLES)
    ranked = sorted(view.findings, key=lambda f: (not f.blocking, order.index(f.severity)))
    settled = []
    for finding in view.findings:
        if finding.status != "open":
            settled.append(line(one_line(finding.title), lead=[_id(finding), _status(finding.status)]))
            if in_full:
                settled += [line(dim(text), indent=4) for text in (location(finding), finding.body) if text]
            if in_full or finding.status in ("waived", "withdrawn"):
                settled += _remarks(finding)
    return paragraphs(
        *(_open_finding(f, excerpts.findings.get(f.id, ())) for f in ranked if f.status == "open"), settled
    )


def _open_finding(finding: Finding, excerpt: Sequence[SourceLine]) -> list[Line]:
    style = _SEVERITY_STYLES[finding.severity]
    where = {"outside_change": " (outside the change)", "not_found": " (no such place)"}.get(
        finding.place or "", ""
    )
    lines = [
        line((one_line(finding.title), "bold"), lead=[_id(finding)]),
        line((weight(finding), style), "  ", (location(finding), "cyan"), dim(where), indent=4),
    ]
    digits = len(str(excerpt[-1].number)) if excerpt else 0
    for number, text in ((row.number, row.text) for row in excerpt):
        marked = number == finding.line
        gutter = [("> " if marked else "  ", style), dim(f"{number:>{digits}} | ")]
        lines.append(line(text if marked else dim(text), lead=gutter, indent=4, clip=True))
    lines += [line(finding.body.strip(), indent=4)] if finding.body.strip() else []
    return lines + _remarks(finding)


def _criteria(criteria: Sequence[Criterion]) -> list[Line]:
    lines = []
    for criterion in criteria:
        status = [] if criterion.status == "unchecked" else [_status(criterion.status)]
        lines.append(line(criterion.text, lead=[_id(criterion), *status]))
        lines += _remarks(criterion) if criterion.status != "met" else []
    return lines


def _remarks(item: Finding | Criterion) -> list[Line]:
    return [line(text, lead=[dim(f"{label}: ")], indent=4) for label, text in remarks(item)]


def _id(item: Finding | Criterion) -> Span:
    return item.id.ljust(3) + " ", "bold"


def _status(status: str) -> Span:
    return status.ljust(5) + "  ", _STATUS_STYLES.get(status, "dim")


def _checks(view: View) -> list[Line]:
    reasons = dict.fromkeys(check.output for check in view.checks if check.status == "not_run")
    lines = [labelled("Checks", checks_text(view.checks))] if view.checks else []
    return lines + [line(dim(reason), indent=12) for reason in reasons]


def _footer(view: View) -> list[Line]:
    word, style, detail = verdict(view)
    lines = [labelled("Result", (f"{word}. ", f"bold {style}"), detail)]
    lines += (
        [labelled("Changed", f"{path_list(view.moved_files)}, since the verdict")] if view.moved_files else []
    )
    lines += [labelled("Subject", view.subject)] if view.subject else []
    lines += [labelled("Access", _READ_ONLY)] if view.access == "read" and not view.error else []
    lines += [labelled("Note", notice) for notice in view.notices]
    lines += [] if view.error else _checks(view)
    lines += coverage_lines(view.coverage) if view.coverage and not view.error else []
    lines += [labelled("Guidance", path_list(view.guidance))] if view.guidance and not view.error else []
    lines += [labelled("Tokens", usage_text(view.usage))] if view.usage.turns else []
    rounds = f", round {view.review_cycles} of {view.cycle_limit}" if view.review_cycles else ""
    return [*lines, labelled("Workflow", view.id + rounds)]
