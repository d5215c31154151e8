"""The values of the secret files that earlier commits had. This does blocking I/O."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from posixpath import dirname, join, normpath
from typing import NamedTuple

from codex_workflow.workspace.git import ancestry
from codex_workflow.workspace.git.blobs import read_blobs
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.process import GitRefused
from codex_workflow.workspace.git.repository import Repository
from codex_workflow.workspace.git.trees import LINK
from codex_workflow.workspace.masking.decoding import text_of
from codex_workflow.workspace.masking.known import Known, known_from, settings_in
from codex_workflow.workspace.secret_files import MAX_BYTES


class PastSecrets(NamedTuple):
    known: Known
    commits: list[str]  # those that were searched, oldest first
    is_whole: bool  # false if a version could not be read, as in a partial clone


def past_secrets(repo: Repository, last: str, count: int, is_secret: Ignored) -> PastSecrets:
    """Collects the values in the secret files of the `count` commits that end with `last`."""
    try:
        edits = ancestry.edits_in(repo, f"--max-count={count}", last)
    except GitRefused:  # a partial clone can lack the folders too
        return PastSecrets({}, [], is_whole=False)
    linked = {*_link_targets(repo, edits, is_secret)}
    paths = dict(_versions(edits, lambda path: path in linked or is_secret(path)))
    paths |= {oid: path for path, oid in repo.commit_listing(last).secret_ids(b"", is_secret).items()}
    known, not_found = dict[bytes, str](), {*paths}
    for blob in read_blobs(repo.owner, [repo.objects_dir], paths):
        not_found.discard(blob.oid)
        if blob.size <= MAX_BYTES and (text := text_of(blob.data, paths[blob.oid])):
            known |= known_from(settings_in(paths[blob.oid], text[0]))
    return PastSecrets(known, [*dict.fromkeys(edit.commit for edit in edits)], is_whole=not not_found)


def _versions(
    edits: Sequence[ancestry.FileEdit], is_secret: Callable[[bytes], bool]
) -> Iterator[tuple[bytes, bytes]]:
    """The id and path of each version of a secret file, also after it was moved to another name."""
    moved_to = set[bytes]()
    for _, group in groupby(edits, lambda edit: edit.commit):
        together = [*group]
        gone = {e.old for e in together if not e.new and (e.path in moved_to or is_secret(e.path))}
        moved_to |= {e.path for e in together if e.new in gone}
        for edit in together:
            if edit.path in moved_to or is_secret(edit.path):
                yield from ((entry[1], edit.path) for entry in (edit.old, edit.new) if entry)


def _link_targets(
    repo: Repository, edits: Sequence[ancestry.FileEdit], is_secret: Ignored
) -> Iterator[bytes]:
    links = {
        (entry[1], edit.path)
        for edit in edits
        for entry in (edit.old, edit.new)
        if entry and entry[0] == LINK and is_secret(edit.path)
    }
    blobs = {blob.oid: blob.data for blob in read_blobs(repo.owner, [repo.objects_dir], dict(links))}
    return (normpath(join(dirname(path), blobs[oid])) for oid, path in links if oid in blobs)
