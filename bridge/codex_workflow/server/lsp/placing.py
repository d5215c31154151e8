"""Where each open item of a workflow goes in the files as they are now. This does blocking I/O."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from codex_workflow.server.lsp.editor import Editor
from codex_workflow.system.disk import MAX_FILE_BYTES, stamp_of
from codex_workflow.workflow.messages import describe
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.record import Entry, Workflow
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workflow.text import printable
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.views import Criterion

_ERROR, _WARNING, _INFORMATION = 1, 2, 3
_MAX_MESSAGE = 8000


@dataclass(frozen=True)
class Mark:
    """An open finding or an unmet criterion, placed on a line."""

    record: Workflow
    item: Entry | Criterion
    line: int  # from 0
    diagnostic: Json


@dataclass(frozen=True)
class Sheet:
    """The marks of one file."""

    uri: str
    marks: tuple[Mark, ...]
    inputs: object  # what the marks were made from; while it stays equal, they are reused


@dataclass(frozen=True)
class _Item:
    record: Workflow
    item: Entry | Criterion
    in_its_file: bool


def place(standing: Sequence[Workflow], editor: Editor, before: dict[Path, Sheet]) -> dict[Path, Sheet]:
    by_file: dict[Path, list[_Item]] = defaultdict(list)
    for record in standing:
        for path, item in _items(record, editor):
            by_file[path].append(item)
    documents = {document.path: document for document in editor.documents.values()}
    sheets = {}
    for path, items in by_file.items():
        document, old = documents.get(path), before.get(path)
        uri = document.uri if document else editor.uri_of(path)
        identities = [(each.record.id, each.record.revision, each.item.id) for each in items]
        inputs = (uri, identities, document.text if document else stamp_of(path))
        if old and old.inputs == inputs:
            sheets[path] = old
        else:
            source = document.text.encode() if document else _read(path)
            sheets[path] = Sheet(uri, tuple(_marks(items, source, old.marks if old else ())), inputs)
    return sheets


def _items(record: Workflow, editor: Editor) -> Iterator[tuple[Path, _Item]]:
    locate = cache(partial(_locate, Path(record.root)))
    home = None
    unmet = (criterion for criterion in record.ledger.criteria if criterion.status == "unmet")
    items: list[Entry | Criterion] = [*record.ledger.open, *unmet]
    for item in items:
        if isinstance(item, Entry) and item.file and (path := locate(item.file)):
            yield path, _Item(record, item, True)
        else:
            home = home or _home(record, editor)
            yield home, _Item(record, item, False)


def _locate(root: Path, name: str) -> Path | None:
    """The file in `root` that a finding names, or None. A model wrote `name`, so it may lead outside."""
    if (relative := named_path(name)) is None:
        return None
    path = Path(os.path.realpath(root / os.fsdecode(relative)))
    return path if path.is_relative_to(root) and os.path.isfile(path) else None


def _home(record: Workflow, editor: Editor) -> Path:
    """The file on which to show an item that has none.

    It is one of the changed files, since editors offer actions only in a document.
    """
    root, first = Path(record.root), None
    for name in record.verdict.coverage.reviewed if record.verdict.coverage else ():
        if (path := _locate(root, name)) and editor.folder_of(path):
            return path
        first = first or path
    return first or root


def _read(path: Path) -> bytes:
    with suppress(OSError):
        if path.stat().st_size <= MAX_FILE_BYTES:
            return path.read_bytes()
    return b""


def _marks(items: Sequence[_Item], source: bytes, earlier: Sequence[Mark]) -> Iterator[Mark]:
    lines = source.removesuffix(b"\n").split(b"\n")
    places = Places((), {"": source})
    last_seen = {(mark.record.id, mark.record.fingerprint, mark.item.id): mark.line for mark in earlier}
    for each in items:
        record, item, line = each.record, each.item, 0
        if each.in_its_file and isinstance(item, Entry) and item.line and item.place != "not_found":
            moved = places.follow(item.but(file=""))
            line = (moved.line or 1) - 1
            if places.locate(moved).anchor != item.anchor:  # the line itself is being edited
                line = last_seen.get((record.id, record.fingerprint, item.id), line)
            line = max(0, min(line, len(lines) - 1))
        yield Mark(record, item, line, _diagnostic(each, line, lines[line]))


def _diagnostic(each: _Item, line: int, content: bytes) -> Json:
    record, item = each.record, each.item
    text = content.decode("utf-8-sig", errors="replace").rstrip()
    start, end = _utf16_length(text) - _utf16_length(text.lstrip()), _utf16_length(text)
    if isinstance(item, Criterion) or item.blocking:
        severity = _ERROR
    else:
        severity = _INFORMATION if item.severity == "low" else _WARNING
    return {
        "range": {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}},
        "severity": severity,
        "source": "codex-workflow",
        "code": item.id,
        "message": _message(each),
        "data": {"workflowId": record.id, "id": item.id},
    }


def _message(each: _Item) -> str:
    item = each.item
    # The mark itself shows the place, and the line number in the record may be out of date.
    at_its_place = each.in_its_file and isinstance(item, Entry) and item.place != "not_found"
    text = printable(describe(item.but(file=None) if at_its_place else item))
    if len(text) > _MAX_MESSAGE:
        text = f"{text[:_MAX_MESSAGE]}\n[Cut here. `codex-workflow show {each.record.id}` has all of it.]"
    if not at_its_place:
        named = isinstance(item, Entry) and item.file
        text += "\n[That place was not found.]" if named else "\n[About the change as a whole.]"
    if each.record.allowance.blocked_because:
        text += f"\n[Waiting for you: {each.record.allowance.blocked_because}.]"
    return text


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
