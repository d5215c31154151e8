"""The code around each open finding. It comes from the reviewed snapshot, never from the disk."""

from collections.abc import Iterable, Mapping

from codex_workflow.cli.render.layout import Excerpts
from codex_workflow.engine.services import Services
from codex_workflow.workspace.spelling import visible
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Finding, View

_CONTEXT = 2  # lines on each side
_LONGEST = 200  # a minified file is one line


async def read_excerpts(services: Services, view: View) -> Excerpts:
    files = {finding.file for finding in view.findings if finding.file and finding.status == "open"}
    record = services.store.records.get(view.id) if files else None
    if not (record and view.latest_review):
        return {}
    secrets = services.settings.under(record.project).secrets
    tree = view.latest_review.fingerprint
    try:
        return excerpts_of(
            view.findings, await services.offload(services.workspaces.read, view.root, tree, files, secrets)
        )
    except WorkflowError:  # the snapshot is gone; the findings are still worth showing
        return {}


def excerpts_of(findings: Iterable[Finding], sources: Mapping[str, bytes]) -> Excerpts:
    lines = {
        path: data.removesuffix(b"\n").split(b"\n") for path, data in sources.items() if b"\0" not in data
    }
    return {
        finding.id: _around(lines[finding.file], finding.line)
        for finding in findings
        if finding.file in lines and finding.line and 0 < finding.line <= len(lines[finding.file])
    }


def _around(lines: list[bytes], middle: int) -> list[tuple[int, str]]:
    near = range(max(1, middle - _CONTEXT), min(len(lines), middle + _CONTEXT) + 1)
    texts = {n: visible(lines[n - 1].removeprefix(b"\xef\xbb\xbf").rstrip()).expandtabs(4) for n in near}
    filled = [n for n, text in texts.items() if text or n == middle]
    margin = min((len(text) - len(text.lstrip(" ")) for text in texts.values() if text), default=0)
    kept = ((n, texts[n][margin:]) for n in range(filled[0], filled[-1] + 1))
    return [(n, text if len(text) <= _LONGEST else text[:_LONGEST] + "...") for n, text in kept]
