"""A workflow as a report for a pull request. It names no folder or session of this machine."""

import re
from collections.abc import Iterator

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
from codex_workflow.workflow.text import code_block, one_line, printable
from codex_workflow_protocol.views import Criterion, Excerpts, Finding, History

# Inline markup, GitHub's mentions and references, and what would open a list at the start of a line.
_MARKUP = re.compile(r"(?P<mention>(?<!\w)(?:@[\w/-]+|#\d+))+|[\\`*_\[\]<>#|~&$]|^[-+]|(?<=\d)[.)](?=\s|$)")


def escaped(text: str) -> str:
    """One line of Markdown that reads as `text` does."""
    plain = _MARKUP.sub(lambda m: f"`{m[0]}`" if m["mention"] else "\\" + m[0], printable(text).strip())
    return re.sub(r"\n( *)", lambda match: "<br>" + "&nbsp;" * len(match[1]), plain)


def markdown_report(history: History, excerpts: Excerpts) -> str:
    return "\n\n".join(filter(None, _blocks(history, excerpts))) + "\n"


def _blocks(history: History, excerpts: Excerpts) -> Iterator[str]:
    view = history.workflow
    word, _, detail = verdict(view)
    yield f"## Codex review: {word.lower()}"
    yield f"The last run gave no verdict ({escaped(view.error.kind)})." if view.error else escaped(detail)
    if view.subject:
        yield f"**Subject:** {escaped(view.subject)}"
    if history.task:
        yield f"**Task:** {escaped(one_line(history.task, 500))}"
    if view.checks:
        yield f"**Checks:** {escaped(checks_text(view.checks))}."
    if view.criteria:
        yield "### Criteria"
        for criterion in view.criteria:
            yield f"**{criterion.id}, {criterion.status}:** {escaped(criterion.text)}"
            yield _remarks(criterion)
    if view.findings:
        yield "### Findings"
    for finding in sorted(view.findings, key=lambda f: (f.status != "open", not f.blocking)):
        yield f"#### {finding.id}, {finding.status}: {escaped(one_line(finding.title))}"
        yield ", ".join(filter(None, [weight(finding), escaped(location(finding))]))
        if excerpt := excerpts.findings.get(finding.id):
            yield code_block(
                "\n".join(
                    f"{'>' if r.number == finding.line else ' '} {r.number:>4} | {r.text}" for r in excerpt
                )
            )
        yield code_block(finding.body) if finding.kind == "check" else escaped(finding.body)
        yield _remarks(finding)
    if history.rounds:
        yield "### Rounds"
    for number, entry in enumerate(history.rounds, 1):
        by = judge(entry)
        head = f"**Round {number}, {entry.verdict.replace('_', ' ')}{by}** ({entry.at})."
        yield f"{head} {escaped(entry.summary)} {round_changes(entry)}".rstrip()
    if view.coverage and view.latest_review:
        yield "### Coverage"
        yield coverage_text(view.coverage)
        yield "\n".join(f"- {escaped(one_line(f'{o.path} ({o.reason})'))}" for o in view.coverage.omitted)
        yield f"Content `{view.latest_review.fingerprint}`. Tokens: {usage_text(view.usage)}."


def _remarks(item: Finding | Criterion) -> str:
    return "\n".join(f"- {label}: {escaped(text)}" for label, text in remarks(item))
