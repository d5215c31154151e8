"""Adding us to one host, and taking us out again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from codex_workflow.hosts.install.files import check_writable, read_text, replace_text
from codex_workflow.hosts.install.formats import Format, ServerEntry, Unsafe, updated

# Uninstalling deletes a file that holds only our entry. If the user had that file before we wrote to it, we
# end it with a blank line, as a sign that it must stay.
_WAS_THERE = "\n\n"


class CannotEdit(Exception):
    """A file cannot be edited. The message names the file and the cause."""


@contextmanager
def editing(path: Path) -> Iterator[None]:
    try:
        yield
    except (Unsafe, OSError) as error:
        raise CannotEdit(f"{path} cannot be edited: {getattr(error, 'strerror', None) or error}") from None


@dataclass(frozen=True)
class Host:
    title: str
    settings: Path
    format: Format
    entry: ServerEntry
    files: Mapping[Path, str] = field(default_factory=dict)  # an adapter, in a folder that is all ours
    folder: Path | None = None

    @property
    def snippet(self) -> str:
        return self.format.put("", self.entry)

    def installed_entry(self) -> ServerEntry | None:
        with editing(self.settings):
            return self.format.read(read_text(self.settings)[1])

    def outdated_files(self) -> list[Path]:
        return [
            path
            for path, text in self.files.items()
            if not (path.is_file() and path.read_bytes() == text.encode())
        ]

    def install(self) -> list[Path]:
        """Returns the files that changed. The settings go last, so they never name a missing adapter."""
        with editing(self.settings):
            mark, before = read_text(self.settings)
            old = self.format.read(before)
            after = self.format.put(before, updated(old, self.entry))
            if old is None and self.settings.exists() and not self.format.remove(after):
                after = after.removesuffix("\n") + _WAS_THERE
            writes = {path: self.files[path] for path in self.outdated_files()}
        if after != before:
            writes[self.settings] = mark + after
        for path in writes:
            with editing(path):
                check_writable(path)
        for path, text in writes.items():
            with editing(path):
                replace_text(path, text)
        return list(writes)

    def uninstall(self) -> list[Path]:
        """Returns the files that were changed or removed."""
        changed = []
        with editing(self.settings):
            mark, before = read_text(self.settings)
            if self.format.read(before) is not None:
                after = self.format.remove(before)
                if before.endswith(_WAS_THERE) and not self.format.remove(before[:-1]):
                    replace_text(self.settings, mark + after[:-1])
                elif after or mark or self.settings.is_symlink():
                    replace_text(self.settings, mark + (after or self.format.empty))
                else:
                    self.settings.unlink()
                changed.append(self.settings)
        for path in filter(Path.exists, self.files):
            with editing(path):
                path.unlink()
            changed.append(path)
        if self.folder:
            for folder in (*{path.parent for path in self.files}, self.folder):
                with suppress(OSError):  # it holds something of the user's, or is gone
                    folder.rmdir()
        return changed
