"""Reads a working folder's secret files, to mask their values elsewhere. This does blocking I/O.

Git does not look into a folder that it ignores, and neither do we, unless that folder is itself secret.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import islice

from codex_workflow.workspace.git.blobs import read_blobs
from codex_workflow.workspace.git.patterns import Ignored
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

# A pattern may name a folder of records, or a dump. Settings are few and small, and lie near the root.
_MAX_FILES, MAX_BYTES = 200, 1 << 18
_MASKERS = Recent[Masker](8)


def masker_for(
    surveys: Mapping[bytes, Survey],
    is_secret: Ignored,
    variables: Mapping[str, str],
    stored: Iterable[tuple[bytes, bytes]] = (),
) -> Masker:
    """`surveys` are a scan's, whose files are read as they are now. `stored` are more, each with its text.

    A new worktree has no ignored files, so those of the repository's first folder count too.
    """
    folders = [*surveys.items(), *((b"", each) for each in [surveys[b""].first_worktree] if each)]
    places = {place for prefix, survey in folders for place in _secret_in(survey, prefix, is_secret)}
    nearest = sorted(places, key=lambda place: (os.path.normpath(place).count(os.fsencode(os.sep)), place))
    texts = {place: text for place in nearest[:_MAX_FILES] if (text := _text_at(place))} | dict(stored)
    sources = tuple(sha256(place + b"\0" + text).digest() for place, text in texts.items())

    def make() -> Masker:
        settings: list[Setting] = [each for file in texts.items() for each in settings_in(*file)]
        return Masker(known_from([*settings, *variables_as_settings(variables)]), sources)

    return make() if variables else _MASKERS.get(sources, make)


def secrets_only_in(
    archive: Archive, tree: bytes, survey: Survey, is_secret: Ignored
) -> list[tuple[bytes, bytes]]:
    """The secret files that git has for `tree` and not for the index, as when another branch is reviewed."""
    archive.trees.objects.update(survey.index.objects)
    with suppress(WorkflowError), archive.store.reading():  # whoever needs a lost tree meets the same fault
        differing = archive.trees.compare(survey.index.tree, tree)
        paths = dict(
            islice(
                ((entry[1], path) for path, _, entry in differing if entry and is_secret(path)), _MAX_FILES
            )
        )
        blobs = (
            blob for blob in read_blobs(archive.repos, archive.object_dirs(), paths) if blob.size <= MAX_BYTES
        )
        return sorted((paths[b.oid], text[0]) for b in blobs if (text := text_of(b.data, paths[b.oid])))
    return []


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
