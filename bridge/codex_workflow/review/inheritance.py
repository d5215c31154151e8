"""Open blockers outlive their workflow. Those whose code is still there are open in the next review."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby

from codex_workflow.review.signs import added_lines, holds_work
from codex_workflow.workflow.passes import basis_of, left_open
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.record import Entry, Workflow
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

_MAX_NEW = 200  # files in which a renamed one is looked for


def inherited(
    workspaces: Workspaces, record: Workflow, content: str, others: Sequence[Workflow], secrets: Sequence[str]
) -> tuple[Entry, ...]:
    pairs = sorted(left_open(record, others), key=lambda pair: (-(pair[0].judged_at or 0), pair[0].id))
    found, older = dict[str | None, Entry](), set[str | None]()
    for source, held in groupby(pairs, key=lambda pair: pair[0]):
        with suppress(WorkflowError):  # without its snapshot, nothing says what its code was
            entries = [entry for _, entry in held]
            if record.lane:  # a commit answers for what it brings, not for what was there before it
                older |= {
                    e.origin
                    for e in _standing(workspaces, record.root, source, entries, record.baseline, secrets)
                }
            for entry in _standing(workspaces, record.root, source, entries, content, secrets):
                found.setdefault(entry.origin, entry)
    return tuple(entry for origin, entry in found.items() if origin not in older)


def _standing(
    workspaces: Workspaces,
    root: str,
    source: Workflow,
    entries: Sequence[Entry],
    content: str,
    secrets: Sequence[str],
) -> Iterator[Entry]:
    """Those of `source`'s blockers that still apply to `content`.

    One on a line that `source` added applies while its file has that line. Any other also needs `source`'s
    work to be there, unless its file was renamed.
    """
    baseline, then = basis_of(source).baseline, source.rounds[-1].fingerprint
    files = {entry.file for entry in entries if entry.file}
    before, after, now = (workspaces.read(root, tree, files, secrets) for tree in (baseline, then, content))
    renamed = _renamed(workspaces, root, then, content, {f: after[f] for f in after.keys() - now.keys()})
    here = Places((), now | workspaces.read(root, content, renamed.values(), secrets))
    added = Places((), {file: b"\n".join(added_lines(before.get(file), after[file])) for file in after})
    work_is_here = cache(lambda: holds_work(workspaces, root, baseline, then, content))
    for entry in entries:
        file = renamed.get(entry.file or "", entry.file)
        if entry.anchor and not here.has(file, entry.anchor):
            continue
        if file != entry.file or added.has(entry.file, entry.anchor) or work_is_here():
            yield entry.but(file=file)


def _renamed(
    workspaces: Workspaces, root: str, then: str, content: str, gone: Mapping[str, bytes]
) -> dict[str, str]:
    """For each file that is gone, a new one that has most of its lines."""
    paths = workspaces.changed_paths(root, then, content) if gone else []
    new = (
        workspaces.read(root, content, workspaces.absent_from(root, [then], paths)[:_MAX_NEW])
        if paths
        else {}
    )
    return {
        file: path
        for file, text in gone.items()
        for path, other in new.items()
        if 2 * len(added_lines(other, text)) < len(added_lines(None, text))
    }
