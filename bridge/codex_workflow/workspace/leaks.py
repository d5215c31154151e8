"""Finds secrets that one commit of a range adds and a later one removes. A review and `verify` both use it.

A push sends every commit, so such a secret is published all the same. A secret that the final content still
has is left to the review of the change itself. This does blocking I/O, and imports no trio.

The credential scanner is too slow for `verify` to load on every push. So an earlier version of a file is
scanned only if it has a line that neither the base nor the content has, and that line contains a random word
or a secret file's value. Every credential that can block a change contains one of those.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from codex_workflow.workflow.changes import Leak
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.forms.certificates import is_public, may_be_public
from codex_workflow.workspace.git.ancestry import FileEdit
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.trees import FOLDER, SUBMODULE, TreeEntry
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.versions import version_of
from codex_workflow_protocol.errors import WorkflowError


class Range(NamedTuple):
    base: bytes
    content: bytes
    edits: Sequence[FileEdit]  # of every commit, oldest first
    scope: Scope
    is_tracked: Callable[[bytes], bool]  # whether a commit of the content would record the file


class _Version(NamedTuple):
    path: bytes
    entry: TreeEntry


def leaks_in(archive: Archive, commits: Range, is_secret: Ignored) -> list[Leak]:
    made: dict[_Version, str] = {}  # with the first commit that has each
    for edit in commits.edits:
        if edit.new and edit.new[0] != SUBMODULE and edit.path in commits.scope:
            made.setdefault(_Version(edit.path, edit.new), edit.commit)
    paths = {edit.path for edit in commits.edits}
    before = _versions_in(archive, commits.base, paths)
    now = _versions_in(archive, commits.content, (path for path in paths if path in commits.scope))
    already_in_base = {archive.trees.empty_blob, *(each.entry[1] for each in before)}
    past = [
        version
        for version in made
        if version.entry[1] not in already_in_base
        and not (version in now and commits.is_tracked(version.path))
    ]

    def is_hidden(version: _Version) -> bool:
        return archive.hides(version.path, version.entry[1], is_secret)

    files = _without_certificates(archive, [*filter(is_hidden, past)])
    leaks = [Leak(path_name(each.path), made[each], version=version_of(each.entry)) for each in files]
    if texts := [each for each in past if not is_hidden(each)]:
        shown = {each for each in now if not is_hidden(each)}
        for version, mark in _credentials(archive, commits, texts, before | shown):
            leaks.append(Leak(path_name(version.path), made[version], mark=mark))
    return leaks


def _versions_in(archive: Archive, tree: bytes, paths: Iterable[bytes]) -> set[_Version]:
    with archive.store.reading():
        entries = {path: archive.trees.find(tree, path) for path in paths}
    return {
        _Version(p, entry) for p, entry in entries.items() if entry and entry[0] not in (FOLDER, SUBMODULE)
    }


def _without_certificates(archive: Archive, versions: Sequence[_Version]) -> list[_Version]:
    paths = _paths(each for each in versions if may_be_public(each.path))
    public = {blob.oid for blob in archive.blobs(paths) if is_public(paths[blob.oid], blob.data)}
    return [each for each in versions if each.entry[1] not in public]


def _credentials(
    archive: Archive, commits: Range, past: Sequence[_Version], ends: set[_Version]
) -> Iterator[tuple[_Version, str]]:
    """Yields the mark of each leaked credential, with the first version of each file that has it.

    `ends` are the versions in the base and in the content. A credential that they have too is not a leak.
    """
    from codex_workflow.workspace.diff.novelty import marks_of, new_among  # too slow to import in a hook
    from codex_workflow.workspace.masking.marks import marks_in

    if not (suspects := _suspects(archive, past, ends)):
        return
    with closing(archive.shown(suspects)) as blobs:
        marks = {blob.oid: marks_in(blob.data) for blob in blobs}
    gone = {mark for found in marks.values() for mark in found} - marks_of(archive, _paths(ends))
    new, told = new_among(archive, gone, commits.base), set()
    for version in past:
        for mark in marks.get(version.entry[1], ()):
            if mark in new and (version.path, mark) not in told:
                told.add((version.path, mark))
                yield version, mark


def _suspects(archive: Archive, past: Sequence[_Version], ends: set[_Version]) -> dict[bytes, bytes]:
    """The path, by blob id, of each `past` version that has a new line which may contain a credential."""
    from codex_workflow.workspace.masking.decoding import lines_of

    edited = {each.path for each in past}
    paths, last = _paths(past), _paths(each for each in ends if each.path in edited)
    with closing(archive.blobs(last)) as blobs:
        seen = {hash(line) for blob in blobs for line in lines_of(blob.data, last[blob.oid])}
    suspects, not_found = {}, dict(paths)
    with closing(archive.blobs(paths)) as blobs:
        for blob in blobs:
            not_found.pop(blob.oid, None)
            lines = [line for line in lines_of(blob.data, paths[blob.oid]) if hash(line) not in seen]
            if lines and archive.masker().may_block(b"\n".join(lines)):
                suspects[blob.oid] = paths[blob.oid]
            else:
                seen.update(map(hash, lines))
    for path in not_found.values():
        raise WorkflowError(
            "snapshot_lost",
            f"This clone lacks an earlier version of {path_name(path)}, which may hold a secret. "
            "In a partial clone, `git log -p` of these commits fetches it.",
        )
    return suspects


def _paths(versions: Iterable[_Version]) -> Mapping[bytes, bytes]:
    return {each.entry[1]: each.path for each in versions}
