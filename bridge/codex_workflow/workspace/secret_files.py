"""Reads a working folder's secret files, to mask their values elsewhere. This does blocking I/O.

Git does not look into a folder that it ignores, and neither do we, unless that folder is itself secret.
"""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import islice

from codex_workflow.workspace.git.blobs import read_blobs
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.repository import Repositories
from codex_workflow.workspace.masking.decoding import text_of
from codex_workflow.workspace.masking.known import (
    Setting,
    known_from,
    settings_in,
    variables_as_settings,
)
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow.workspace.recent import Recent
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.scan import Survey
from codex_workflow_protocol.errors import WorkflowError

# A secret pattern may match a whole folder of records, or a database dump. Files of settings are few, small
# and near the root, so only such files are read.
_MAX_FILES, MAX_BYTES = 200, 1 << 18
_MASKERS = Recent[Masker](8)

SecretFile = tuple[bytes, bytes]  # where it is, and its text


def masker_for(
    surveys: Mapping[bytes, Survey],
    is_secret: Ignored,
    variables: Mapping[str, str],
    stored: Iterable[SecretFile] = (),
) -> Masker:
    """A masker that knows the values in the secret files of `surveys`, in `variables` and in `stored`.

    The files of `surveys` are read from the disk as they are now. `stored` are further versions, from git. A
    new worktree has no ignored files such as `.env`, so those of the repository's first worktree count too.
    """
    folders = list(surveys.items())
    if first_worktree := surveys[b""].first_worktree:
        folders.append((b"", first_worktree))
    places = {place for prefix, survey in folders for place in _secret_in(survey, prefix, is_secret)}
    nearest = sorted(places, key=lambda place: (os.path.normpath(place).count(os.fsencode(os.sep)), place))
    now = [(place, text) for place in nearest[:_MAX_FILES] if (text := _text_at(place))]
    replaced = (file for prefix, survey in surveys.items() for file in _replaced(survey, prefix, is_secret))
    others = sorted({*stored, *replaced})
    sources = tuple(sha256(place + b"\0" + text).digest() for place, text in (*now, *others))

    def make() -> Masker:
        settings = [*_settings_of(now), *variables_as_settings(variables)]
        # An old version may use a value harmlessly, for example as a user's name. That must not unmask the
        # value if it is a password now, so what the present files say is applied last.
        known = known_from([*settings, *_settings_of(others)]) if others else {}
        return Masker({**known, **known_from(settings)}, sources)

    return make() if variables else _MASKERS.get(sources, make)


def secrets_only_in(archive: Archive, tree: bytes, survey: Survey, is_secret: Ignored) -> list[SecretFile]:
    """The secret files that git has for `tree` and not for the index, as when another branch is reviewed."""
    archive.trees.objects.update(survey.index.objects)
    # If the tree is lost, the code that needs its files reports that.
    with suppress(WorkflowError), archive.store.reading():
        differing = archive.trees.compare(survey.index.tree, tree)
        versions = ((entry[1], path) for path, _, entry in differing if entry and is_secret(path))
        return _read(archive.repos, archive.object_dirs(), versions)
    return []


def _replaced(survey: Survey, prefix: bytes, is_secret: Ignored) -> list[SecretFile]:
    """What the index and HEAD have for the secret files that are edited or deleted, but not committed."""
    repo, status = survey.repo, survey.status
    changed = {*(survey.suspects - status.untracked), *status.removed}
    if not (paths := {path for path in changed if is_secret(prefix + path)}):
        return []
    head = repo.resolve("HEAD")
    listings = [survey.index, *([repo.commit_listing(head)] if head else [])]
    ids = (each for listing in listings for each in listing.secret_ids(prefix, is_secret).items())
    return _read(repo.owner, [repo.objects_dir], ((oid, prefix + path) for path, oid in ids if path in paths))


def _read(
    repos: Repositories, object_dirs: Collection[str], versions: Iterable[tuple[bytes, bytes]]
) -> list[SecretFile]:
    """Each of `versions` is a blob's id with a path."""
    paths = dict(islice(versions, _MAX_FILES))
    blobs = (blob for blob in read_blobs(repos, object_dirs, paths) if blob.size <= MAX_BYTES)
    return [(paths[blob.oid], text[0]) for blob in blobs if (text := text_of(blob.data, paths[blob.oid]))]


def _settings_of(files: Iterable[SecretFile]) -> list[Setting]:
    return [each for file in files for each in settings_in(*file)]


def _secret_in(survey: Survey, prefix: bytes, is_secret: Ignored) -> Iterator[bytes]:
    """Where each secret file of one repository is on the disk."""
    loose = (path for path in (*survey.status.untracked, *survey.status.ignored) if is_secret(prefix + path))
    encrypted = filter(survey.hasher.is_encrypted, survey.suspects)
    for path in (*survey.index.secret_ids(prefix, is_secret), *loose, *encrypted):
        place = survey.repo.at(path.removesuffix(b"/"))
        within = (os.path.join(folder, name) for folder, _, names in os.walk(place) for name in sorted(names))
        yield from islice(within, _MAX_FILES) if path.endswith(b"/") else [place]


def _text_at(place: bytes) -> bytes:
    with suppress(OSError):
        if os.path.isfile(place) and os.path.getsize(place) <= MAX_BYTES:
            with open(place, "rb") as file:
                return (text_of(file.read(MAX_BYTES), place) or (b"", ""))[0]
    return b""
