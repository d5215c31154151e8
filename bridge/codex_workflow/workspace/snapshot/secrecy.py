"""Secret content under ordinary names: what a secret's path leads to, and copies of it."""

import os
from collections.abc import Iterable, Iterator, Sequence

from codex_workflow.system.disk import is_link, on_disk
from codex_workflow.workspace.git.blobs import Blob, read_blobs
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.trees import FOLDER, LINK, Difference, Trees
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.scan import Scan


def secret_ids(scan: Scan, is_secret: Ignored, trees: Trees, tree: bytes) -> set[bytes]:
    """The content of every secret file, tracked, untracked, ignored or just removed.

    Where a secret's name is a link, that also goes for what `tree` has at the link's end.
    """
    found = {file.oid for path, file in scan.files.items() if is_secret(path)}
    links = [path for path, file in scan.files.items() if file.mode == LINK]
    removed_texts = []
    for prefix, survey in scan.surveys.items():
        repo = survey.repo
        indexed = survey.index.secret_ids(prefix, is_secret)
        ignored = [path for path in survey.status.ignored if is_secret(prefix + path)]
        links += [prefix + path for path in (*survey.index.links, *survey.status.ignored)]
        hidden = [*ignored, *filter(survey.hasher.is_encrypted, survey.suspects)]
        found |= {*indexed.values(), *(file.oid for path in hidden if (file := survey.hash(path)))}
        removed = {path for path in survey.status.removed if is_secret(prefix + path)}
        if removed and (head := repo.resolve("HEAD")):
            oids = {entry[1] for path, entry in repo.commit_listing(head).files() if path in removed}
            removed_texts += [blob.data for blob in read_blobs(repo.owner, [repo.objects_dir], oids)]
            found |= oids
    root = scan.surveys[b""].repo.folder
    for target in _targets(root, (name for name in links if is_secret(name) or is_secret(name + b"/"))):
        found |= {*_content_at(trees, tree, target), *_content_at(scan.trees, scan.tree, target)}
    texts = (Blob(file.oid, file.size, file.data) for file in scan.files.values() if file.data)
    found.update(_renamed(texts, removed_texts))
    return found - {trees.empty_blob}


def touched_by(archive: Archive, differences: Sequence[Difference], is_secret: Ignored) -> set[bytes]:
    """The ids of every version of a change's secret files, and of the files that they were renamed to.

    This is needed because a baseline that is a commit was never scanned for secrets.
    """
    secret = [(before, after) for path, before, after in differences if is_secret(path)]
    found = {entry[1] for sides in secret for entry in sides if entry}
    if removed := [blob.data for blob in archive.blobs({was[1] for was, now in secret if was and not now})]:
        added = {now[1] for path, was, now in differences if now and not was and not is_secret(path)}
        found.update(_renamed(archive.blobs(added), removed))
    return found - {archive.trees.empty_blob}


def _targets(root: str, names: Iterable[bytes]) -> Iterator[bytes]:
    prefix = on_disk(root, b"")
    for location in (on_disk(root, name.removesuffix(b"/")) for name in names):
        if is_link(location) and (real := os.path.realpath(location)).startswith(prefix):
            yield real.removeprefix(prefix).replace(os.fsencode(os.sep), b"/")


def _content_at(trees: Trees, tree: bytes, path: bytes) -> Iterator[bytes]:
    if (entry := trees.find(tree, path)) and entry[0] == FOLDER:
        yield from (file[1] for _, _, file in trees.compare(trees.empty, entry[1]) if file)
    elif entry:
        yield entry[1]


def _renamed(files: Iterable[Blob], removed: Sequence[bytes]) -> Iterator[bytes]:
    """The files that look like a removed secret file, renamed and edited.

    As for git, half of the content must match.
    """
    lines = {line for text in removed for line in text.splitlines()}
    largest = 2 * max(map(len, removed), default=0)
    for file in files:
        if 0 < file.size <= largest:
            shared = sum(len(line) + 1 for line in file.data.splitlines() if line in lines)
            if 2 * shared >= file.size:
                yield file.oid
