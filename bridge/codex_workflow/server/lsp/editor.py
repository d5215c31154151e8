"""The editor's folders and open documents. Workflows name real paths; an editor may spell them otherwise."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from codex_workflow.engine import instant
from codex_workflow.system.disk import MAX_FILE_BYTES
from codex_workflow.system.uris import local_path, uri_below
from codex_workflow_protocol.errors import WorkflowError


def real_path(uri: str) -> Path | None:
    return Path(os.path.realpath(path)) if (path := local_path(uri)) else None


@dataclass(frozen=True)
class Document:
    uri: str
    path: Path
    text: str
    saved: str  # its text when it was opened, or last saved

    def is_unsaved(self) -> bool:
        """Whether the person has made edits that are not on disk.

        The text must differ both from `saved` and from the file. If it equals `saved`, another program
        changed the file. If it equals the file, the editor has reloaded that change.
        """
        if self.text == self.saved:
            return False
        with suppress(OSError, UnicodeDecodeError):
            if self.path.stat().st_size <= MAX_FILE_BYTES:
                return self.path.read_bytes().decode("utf-8-sig").splitlines() != self.text.splitlines()
        return True


@dataclass
class Editor:
    folders: dict[Path, str] = field(default_factory=dict)  # each real path, with the editor's URI for it
    documents: dict[str, Document] = field(default_factory=dict)  # by URI

    def add_folder(self, uri: str) -> None:
        if path := real_path(uri):
            self.folders[path] = uri

    def remove_folder(self, uri: str) -> None:
        self.folders = {p: known for p, known in self.folders.items() if known != uri and p != real_path(uri)}

    def folder_of(self, path: Path) -> Path | None:
        return next((folder for folder in (path, *path.parents) if folder in self.folders), None)

    def followed(self) -> set[Path]:
        """The paths whose workflows are shown: the folders, and any open file outside them.

        Such a file may have been reached through a link, or the editor may have no folder open.
        """
        return {*self.folders, *(doc.path for doc in self.documents.values() if not self.folder_of(doc.path))}

    def uri_of(self, path: Path) -> str:
        if folder := self.folder_of(path):
            return uri_below(self.folders[folder], path.relative_to(folder))
        return path.as_uri()

    def unsaved_in(self, root: str) -> list[str]:
        """The files below `root` that have unsaved edits, relative to it."""
        inside = (document for document in self.documents.values() if document.path.is_relative_to(root))
        return sorted({each.path.relative_to(root).as_posix() for each in inside if each.is_unsaved()})

    def projects(self) -> list[Path]:
        """For each folder: its repository, or else the repositories in it, or else the folder itself."""
        found: list[Path] = []
        for folder in self.folders:
            if repository := _repository_of(folder):
                found.append(repository)
            else:
                found += _repositories_in(folder) or [folder]
        return [*dict.fromkeys(found)]

    def cwd_for(self, uri: str | None) -> str:
        """The folder that a command is about."""
        if uri is None:
            choices = self.folders.keys() or set(map(_repository_of, self.followed()))
            path = next(iter(choices)) if len(choices) == 1 else None
        elif (path := real_path(uri)) is None:
            raise WorkflowError("invalid_params", "`uri` must be the file: URI of a saved file or a folder.")
        if path and (repository := _repository_of(path)):
            return str(repository)
        # A folder without git is reviewed as one project. That would be wrong for a folder such as ~/src,
        # which holds several repositories.
        folder = path and (self.folder_of(path) or (path if path.is_dir() else None))
        if folder is None or _repositories_in(folder):
            raise WorkflowError(
                "invalid_params", "It is not clear which project is meant. Give the `uri` of a file in it."
            )
        return str(folder)


def _repositories_in(folder: Path) -> list[Path]:
    return sorted(marker.parent for marker in folder.glob("*/.git") if _repository_of(marker.parent))


def _repository_of(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if instant.is_repository(str(folder))), None)
