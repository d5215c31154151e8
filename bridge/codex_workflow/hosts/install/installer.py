"""Adding us to one host, and taking us out again."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from codex_workflow.hosts.install.files import check_writable, read_text, replace_text
from codex_workflow.hosts.install.formats import Format, ServerEntry, Unsafe, updated
from codex_workflow.hosts.install.launch import NAME
from codex_workflow.hosts.install.manifest import Manifest
from codex_workflow.hosts.install.written import RECORD, is_as_written, keep_copies, record_of
from codex_workflow.hosts.peeking import text_of
from codex_workflow.workflow.text import printable

# Uninstalling deletes a file that holds only our entry. If the user had that file before we wrote to it, we
# end it with a blank line, as a sign that it must stay.
_WAS_THERE = "\n\n"
# A file of ours that lies among the user's, under a name that they might choose too, holds this line.
SIGNATURE = f"Written by {NAME}, which may replace or delete this file unless you remove this line."


class CannotEdit(Exception):
    """A file cannot be edited. The message names the file and the cause."""


class InTheWay(CannotEdit):
    """A file that may hold the user's work has the place of one that we must write or remove."""


@contextmanager
def editing(path: Path) -> Iterator[None]:
    try:
        yield
    except (Unsafe, OSError) as error:
        raise CannotEdit(f"{path} cannot be edited: {getattr(error, 'strerror', None) or error}") from None


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


@dataclass(frozen=True)
class SharedFile:
    """A file in which one entry is ours, and the rest is the user's."""

    path: Path
    format: Format
    entry: ServerEntry

    def pending_write(self) -> dict[Path, str]:
        """The file's text with our entry up to date. Empty if it already is."""
        with editing(self.path):
            mark, before = read_text(self.path)
            old = self.format.read(before)
            after = self.format.put(before, updated(old, self.entry))
            if old is None and self.path.exists() and not self.format.remove(after):
                after = after.removesuffix("\n") + _WAS_THERE
        return {self.path: mark + after} if after != before else {}

    def remove_entry(self) -> bool:
        """Returns whether it was there."""
        with editing(self.path):
            mark, before = read_text(self.path)
            if self.format.read(before) is None:
                return False
            after = self.format.remove(before)
            if before.endswith(_WAS_THERE) and not self.format.remove(before[:-1]):
                replace_text(self.path, mark + after[:-1])
            elif after or mark or self.path.is_symlink():
                replace_text(self.path, mark + (after or self.format.empty))
            else:
                self.path.unlink()
        return True


@dataclass(frozen=True)
class Host:
    title: str
    settings: Path
    format: Format
    entry: ServerEntry
    # Files that are wholly ours, such as a plugin's, with their text.
    files: Mapping[Path, str] = field(default_factory=dict)
    folder: Path | None = None  # a folder of our own, which `uninstall` removes if it is empty
    more_settings: tuple[SharedFile, ...] = ()
    steps_left: Callable[[], list[str]] = list  # what only the user can do once we are installed
    steps_after_removal: Callable[[], list[str]] = list  # the same for `uninstall`; call it beforehand
    caveat: str | None = None  # a limit of this host that whoever installs us should know

    @property
    def location(self) -> Path:
        return self.folder or self.settings

    def remarks(self) -> list[str]:
        """What to tell the user after `install`."""
        kept = [
            f"{path} is not ours, so it was left as it is. To get ours, rename it and install again."
            for path in self._foreign_files()
        ]
        return [*kept, *self.steps_left(), *filter(None, [self.caveat])]

    @property
    def snippet(self) -> str:
        return self.format.put("", self.entry)

    @property
    def shared_files(self) -> tuple[SharedFile, ...]:
        """The one with our server comes first."""
        return SharedFile(self.settings, self.format, self.entry), *self.more_settings

    def installed_entry(self) -> ServerEntry | None:
        with editing(self.settings):
            return self.format.read(read_text(self.settings)[1])

    def outdated_files(self) -> list[Path]:
        """Those other than `settings` that `install` would write."""
        return list(self._pending_writes())

    def _is_named_for_us(self, path: Path) -> bool:
        return path.stem == NAME or self.folder in path.parents

    def _foreign_files(self) -> list[Path]:
        """The places in `files` that hold something that we did not write. We never change or delete it."""
        return [path for path in self.files if os.path.lexists(path) and not self._did_write(path)]

    def _did_write(self, path: Path) -> bool:
        """While our entry is installed, a file that is named for us is ours, from whichever version."""
        text = text_of(path)
        if text == self.files[path] or SIGNATURE in text:
            return True
        return self._is_named_for_us(path) and self.installed_entry() is not None

    def _pending_writes(self) -> dict[Path, str]:
        foreign = self._foreign_files()
        writes = {
            path: text for path, text in self.files.items() if path not in foreign and text_of(path) != text
        }
        for shared in self.more_settings:
            writes |= shared.pending_write()
        return writes

    @property
    def _record(self) -> Path:
        return (self.folder or self.settings.parent) / RECORD

    def _edited_files(self) -> list[Path]:
        """Those of ours that are neither as we would write them now, nor as we last wrote them."""
        foreign = self._foreign_files()
        ours = [path for path in self.files if path.exists() and path not in foreign]
        return [
            path
            for path in ours
            if text_of(path) != self.files[path] and not is_as_written(path, self._record)
        ]

    def _keep_copies(self, edited: list[Path]) -> None:
        """Copies these files, and says so at once, since a later step may fail."""
        if not edited:
            return
        try:
            folder = keep_copies(edited)
        except OSError as error:
            raise InTheWay(f"{edited[0]} may hold your edits, and no copy can be kept: {error}") from None
        if self._record.exists():
            for path in edited:
                tell(f"{path} had been edited. Your version is kept as {folder / path.name}")
        else:  # 0.3.0 and earlier kept no record
            tell(f"The earlier files are kept in {folder}. If you never edited them, you can delete it.")

    def install(self) -> list[Path]:
        """Returns the files that changed. The settings go last, so they never name a missing file."""
        if in_the_way := next(filter(self._is_named_for_us, self._foreign_files()), None):
            raise InTheWay(f"{in_the_way} is in the way, and may be yours. Move it, and install again")
        with editing(self.settings):
            writes = self._pending_writes()
            if self.files and text_of(self._record) != record_of(self.files):
                writes[self._record] = record_of(self.files)
            writes |= self.shared_files[0].pending_write()
        for path in writes:
            with editing(path):
                check_writable(path)
        self._keep_copies(self._edited_files())
        for path, text in writes.items():
            with editing(path):
                replace_text(path, text)
        return list(writes)

    def uninstall(self) -> list[Path]:
        """Returns the files that were changed or removed."""
        foreign = self._foreign_files()  # first, since it depends on our entry
        edited = self._edited_files()
        with editing(self.settings):
            if isinstance(self.format, Manifest) and self.format.has_additions(read_text(self.settings)[1]):
                edited.append(self.settings)
        self._keep_copies(edited)
        ours = [*self.files, self._record] if self.files else []
        changed = [each.path for each in self.shared_files if each.remove_entry()]
        for path in (each for each in ours if each.exists() and each not in foreign):
            with editing(path):
                path.unlink()
            changed.append(path)
        if self.folder:
            for folder in (*{path.parent for path in self.files}, self.folder):
                with suppress(OSError):  # it holds something of the user's, or is gone
                    folder.rmdir()
        return changed
