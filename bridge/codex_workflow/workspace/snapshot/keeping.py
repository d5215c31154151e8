"""Decides which content of a scan enters the store."""

from collections.abc import Iterable, Iterator, Sequence

from codex_workflow.workflow.changes import SECRET
from codex_workflow.workspace.git.blobs import read_blobs
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.trees import object_id
from codex_workflow.workspace.snapshot.hashing import TOO_LARGE, WorkingFile
from codex_workflow.workspace.snapshot.recorded import RecordedTrees
from codex_workflow.workspace.snapshot.scan import Scan
from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

MAX_KEPT_BYTES = 256 << 20  # smallest first, so a data set lying around cannot crowd out the source


class FileMoved(Exception):
    """A file changed between being hashed and being stored."""


def _secret_ids(scan: Scan, is_secret: Ignored) -> set[bytes]:
    """The content of every secret file, tracked, untracked, ignored or just removed, and of near copies."""
    found = set[bytes]()
    texts = {file.oid: file.data for path, file in scan.files.items() if is_secret(path)}
    for prefix, survey in scan.surveys.items():
        repo = survey.repo
        found |= survey.index.secret_ids(prefix, is_secret)
        hidden = [path for path in survey.status.ignored if is_secret(prefix + path)]
        hidden += filter(survey.hasher.is_encrypted, survey.suspects)
        texts |= {file.oid: file.data for path in hidden if (file := survey.hash(path))}
        removed = {path for path in survey.status.removed if is_secret(prefix + path)}
        if removed and (head := repo.resolve("HEAD")):
            oids = {entry[1] for path, entry in repo.commit_listing(head).files() if path in removed}
            texts |= {blob.oid: blob.data for blob in read_blobs(repo.owner, [repo.objects_dir], oids)}
    return found | {*texts, *_near_copies(scan.files.values(), list(filter(None, texts.values())))}


def _near_copies(files: Iterable[WorkingFile], secrets: Sequence[bytes]) -> Iterator[bytes]:
    """Files that consist mostly of lines from secret files, as after a rename and an edit."""
    lines = {line for text in secrets for line in text.splitlines()}
    largest = 2 * max(map(len, secrets), default=0)
    for file in files:
        if file.data and file.size <= largest:
            shared = sum(len(line) + 1 for line in file.data.splitlines() if line in lines)
            if 2 * shared >= file.size:
                yield file.oid


def keep(store: SnapshotFile, scan: Scan, is_secret: Ignored) -> None:
    """Store the working files."""
    repos = (survey.repo for survey in scan.surveys.values())
    with store.writing():
        _keep_content(store, scan, scan.files, is_secret, _secret_ids(scan, is_secret))
        store.save(scan.trees, scan.tree, [repo.objects_dir for repo in repos if repo.versioned])
        _note_ignored(store, scan, scan.tree)


def keep_recorded(
    store: SnapshotFile, recorded: RecordedTrees, tree: bytes, scan: Scan, is_secret: Ignored
) -> None:
    """Store a commit or the index. The working files say what else is secret, and what filters hid."""
    secrets = _secret_ids(scan, is_secret).union(
        *(listing.secret_ids(prefix, is_secret) for prefix, listing in recorded.listings)
    )
    filtered = {prefix + path for prefix, survey in scan.surveys.items() for path in survey.converted}
    with store.writing():
        _keep_content(store, scan, filtered & scan.files.keys(), is_secret, secrets)
        store.save(recorded.trees, tree, recorded.object_dirs)
        _note_ignored(store, scan, tree)


def _keep_content(
    store: SnapshotFile, scan: Scan, paths: Iterable[bytes], is_secret: Ignored, secrets: set[bytes]
) -> None:
    top, files = scan.surveys[b""].repo, {path: scan.files[path] for path in paths}
    known = {oid for oid, (reason, _) in store.withheld().items() if reason == SECRET}
    secrets = secrets - {object_id(scan.trees.algorithm, b"blob", b"")}
    for oid in secrets - known:
        store.withhold(oid, SECRET, 0)
    secrets |= known
    missing = store.missing((file.oid for file in files.values()), b"blob")
    room = MAX_KEPT_BYTES
    for path, file in sorted(files.items(), key=lambda item: item[1].size):
        top.git.checkpoint()
        # `.env.example` is often the very file that `.env` was copied from.
        if file.oid in secrets and not is_secret.exempts(path):
            continue
        room -= 0 if file.withheld else file.size
        if file.withheld or room < 0:
            store.withhold(file.oid, file.withheld or TOO_LARGE, file.size)
        elif file.oid in missing:
            if (data := file.reread(top.at(path)) if file.data is None else file.data) is None:
                raise FileMoved
            store.put([(file.oid, data)])


def _note_ignored(store: SnapshotFile, scan: Scan, tree: bytes) -> None:
    user_rules = scan.surveys[b""].repo.user_rules("user:core.excludesfile", "ignore")
    store.set_ignored(tree, scan.ignored(), user_rules)
