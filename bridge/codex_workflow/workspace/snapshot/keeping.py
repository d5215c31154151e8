"""Decides which content of a scan enters the store, and in what form."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from codex_workflow.workflow.omissions import SECRET
from codex_workflow.workspace.forms.certificates import is_public, may_be_public
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.kinds import DATA, SMALL_BYTES
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow.workspace.snapshot.hashing import TOO_LARGE, WorkingFile
from codex_workflow.workspace.snapshot.recorded import RecordedTrees
from codex_workflow.workspace.snapshot.scan import Scan
from codex_workflow.workspace.snapshot.secrecy import secret_ids
from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile
from codex_workflow.workspace.snapshot.snapshot_files import SnapshotFiles
from codex_workflow_protocol.errors import WorkflowError

# For one snapshot. The smallest files are stored first, so that a data set cannot crowd out the source.
MAX_KEPT_BYTES = 256 << 20


class FileMoved(Exception):
    """A file changed between being hashed and being stored."""


def retry_if_files_change(files: SnapshotFiles, root: str, take: Callable[[SnapshotFile], bytes]) -> bytes:
    """Calls `take`, which scans and stores the files. It tries three times if a file changes meanwhile."""
    for _ in range(3):
        with suppress(FileMoved), files.open(root) as store:
            return take(store)
    raise WorkflowError(
        "busy",
        "Files keep changing while they are being read. "
        "Stop the program that writes them, or add them to .gitignore, and retry.",
    )


def keep(store: SnapshotFile, scan: Scan, is_secret: Ignored, masker: Masker) -> None:
    """Store the working files."""
    repos = (survey.repo for survey in scan.surveys.values())
    with store.writing():
        secrets = secret_ids(scan, is_secret, scan.trees, scan.tree)
        _keep_content(store, scan, scan.files, is_secret, secrets, masker)
        store.save(scan.trees, scan.tree, [repo.objects_dir for repo in repos if repo.versioned])
        _note_ignored(store, scan, scan.tree)


def keep_recorded(
    store: SnapshotFile, recorded: RecordedTrees, tree: bytes, scan: Scan, is_secret: Ignored, masker: Masker
) -> None:
    """Stores a commit or the index.

    The scan of the working files tells which other content is secret, and has the real bytes of the files
    that a git filter converts.
    """
    secrets = secret_ids(scan, is_secret, recorded.trees, tree).union(
        *(listing.secret_ids(prefix, is_secret).values() for prefix, listing in recorded.listings)
    )
    filtered = {prefix + path for prefix, survey in scan.surveys.items() for path in survey.converted}
    with store.writing():
        _keep_content(store, scan, filtered & scan.files.keys(), is_secret, secrets, masker)
        store.save(recorded.trees, tree, recorded.object_dirs)
        _note_ignored(store, scan, tree)


def _keep_content(
    store: SnapshotFile,
    scan: Scan,
    paths: Iterable[bytes],
    is_secret: Ignored,
    secrets: set[bytes],
    masker: Masker,
) -> None:
    """Stores the content of `paths`, masked. `secrets` are the ids of content that must not be stored."""
    files = {path: scan.files[path] for path in paths}
    known = {oid for oid, (reason, _) in store.withheld().items() if reason == SECRET}
    public = {
        f.oid for path, f in files.items() if may_be_public(path) and is_public(path, scan.head_of(path))
    }
    secrets = secrets - {scan.trees.empty_blob} - public
    store.conceal(secrets - known)
    secrets |= known
    missing = store.missing((file.oid for file in files.values()), b"blob")
    room = MAX_KEPT_BYTES
    for path, file in sorted(files.items(), key=lambda item: item[1].size):
        scan.checkpoint()
        # A copy of a secret file is secret too, unless a `!` pattern exempts it. `.env.example`, for example,
        # is often the very file that `.env` was copied from.
        is_hidden = is_secret(path) or (file.oid in secrets and not is_secret.exempts(path))
        if is_hidden and file.oid not in public:
            continue
        if file.size > SMALL_BYTES and (kind := scan.kind_of(path)).reason == DATA:
            store.withhold(file.oid, DATA, file.size)
            store.put_stand_in(file.oid, masker.file(kind.sample, path))
            continue
        room -= 0 if file.withheld else file.size
        if file.withheld or room < 0:
            store.withhold(file.oid, file.withheld or TOO_LARGE, file.size)
        elif file.oid in missing:
            put_masked(store, masker, path, file.oid, _content(file, scan.location_of(path)))


def _content(file: WorkingFile, location: bytes) -> bytes:
    data = file.data if file.data is not None else file.reread(location)
    if data is None:
        raise FileMoved
    return data


def put_masked(store: SnapshotFile, masker: Masker, path: bytes, oid: bytes, data: bytes) -> None:
    if (shown := masker.file(data, path)) == data:
        store.put([(oid, data)])
    else:
        store.put_stand_in(oid, shown)


def _note_ignored(store: SnapshotFile, scan: Scan, tree: bytes) -> None:
    user_rules = scan.surveys[b""].repo.user_rules("user:core.excludesfile", "ignore")
    store.set_ignored(tree, scan.ignored(), user_rules)
