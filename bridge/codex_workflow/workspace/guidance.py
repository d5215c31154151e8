"""Finds the guidance files that Codex or the implementer would follow. This does blocking I/O.

They are read from the baseline, so that a change cannot rewrite the rules that it is reviewed by. A file that
git ignores, such as CLAUDE.local.md, is in no baseline, so it is read from the disk. That is not done if the
change itself made git ignore the file.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from codex_workflow.workflow.changes import Guide
from codex_workflow.workflow.omissions import THE_REST
from codex_workflow.workflow.spelling import named_path, path_name, visible
from codex_workflow.workspace.diff.differ import newly_ignored
from codex_workflow.workspace.forms.encodings import as_utf8
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.trees import FOLDER, folders_above
from codex_workflow.workspace.snapshot.archive import Archive, all_folders_above

_CODEX = (b"AGENTS.override.md", b"AGENTS.md")  # Codex takes the first of these that a folder has
_BESIDES = (b"CLAUDE.md", b".claude/CLAUDE.md", b"CLAUDE.local.md", b"REVIEW.md")
# Other agents' files mostly repeat those above, so they count only if the root has no AGENTS.md or CLAUDE.md.
_OTHERS = (b".github/copilot-instructions.md", b".cursorrules", b"GEMINI.md")
# Claude Code's `@path` imports, which do not count inside code.
_IMPORT = re.compile(rb"(?s)```.*?```|`[^`\n]*`|(?<!\S)@([\w./-]*\w)")
_MAX_IMPORT_DEPTH = 5


def guides(
    archive: Archive,
    baseline: bytes,
    content: bytes,
    paths: Sequence[bytes],
    is_secret: Ignored,
    fallbacks: Sequence[str],
    on_disk: Callable[[bytes], bytes | None],
) -> list[Guide]:
    """The guidance files that apply to `paths`, outermost first.

    `fallbacks` are the names that the user's Codex takes in place of AGENTS.md.
    """
    source = _Source(archive, baseline, content, is_secret, on_disk)
    folders = all_folders_above(paths)
    codex_names = (*_CODEX, *filter(None, map(named_path, fallbacks)))
    texts = source.texts(folder + name for folder in folders for name in (*codex_names, *_BESIDES))
    chosen: dict[bytes, bytes] = {}  # each file, with the folder that it governs
    for folder in folders:
        for_codex = [folder + name for name in codex_names if folder + name in texts]
        besides = [folder + name for name in _BESIDES if folder + name in texts]
        chosen |= dict.fromkeys([*for_codex[:1], *besides], folder)

    at_root = source.within(b".claude/rules")
    has_root_guide = any(folder == b"" and path != b"REVIEW.md" for path, folder in chosen.items())
    if not has_root_guide:
        at_root += [*_OTHERS, *source.within(b".cursor/rules")]
    root_texts = source.texts(at_root)
    texts |= root_texts
    chosen |= dict.fromkeys(root_texts, b"")

    importing = [path for path in chosen if b"CLAUDE" in path]
    for _ in range(_MAX_IMPORT_DEPTH):
        wanted = {
            new: chosen[path]
            for path in importing
            for new in _imports(path, texts[path])
            if new not in chosen
        }
        imported = source.texts(wanted)
        texts |= imported
        chosen |= {path: wanted[path] for path in imported}
        importing = list(imported)

    found: dict[tuple[bytes, bytes], Guide] = {}  # CLAUDE.md is often a link to AGENTS.md
    for path, folder in sorted(chosen.items(), key=lambda item: item[1].count(b"/")):
        found.setdefault(
            (folder, texts[path]), Guide(path_name(path), path_name(folder), visible(texts[path]))
        )
    return list(found.values())


def _imports(path: bytes, text: bytes) -> Iterator[bytes]:
    for name in filter(None, _IMPORT.findall(text)):
        if inside := named_path(path_name(posixpath.normpath(posixpath.join(posixpath.dirname(path), name)))):
            yield inside


class _Source:
    def __init__(
        self,
        archive: Archive,
        baseline: bytes,
        content: bytes,
        is_secret: Ignored,
        on_disk: Callable[[bytes], bytes | None],
    ) -> None:
        self._archive, self._baseline, self._is_secret, self._on_disk = archive, baseline, is_secret, on_disk
        self._ignored = set(archive.store.ignored(content)[0])
        changed = (path for path, _, _ in archive.trees.compare(baseline, content))
        if self._ignored and any(path.endswith(b".gitignore") for path in changed):
            hidden = {change.path for change in newly_ignored(archive, content, baseline)}
            self._ignored = (
                set() if THE_REST in hidden else {p for p in self._ignored if path_name(p) not in hidden}
            )

    def texts(self, paths: Iterable[bytes]) -> dict[bytes, bytes]:
        """The text of each of `paths` that exists, is not blank and may be shown."""
        archive, tree, is_secret = self._archive, self._baseline, self._is_secret
        targets = archive.follow_links(tree, paths)
        files = archive.files(
            tree, [p for p in targets.values() if not archive.is_secret(tree, p, is_secret)]
        )
        found = {path: files.get(target) or self._own(target) for path, target in targets.items()}
        prose = {path: _plain(data) for path, data in found.items() if data and data.strip()}
        return {path: archive.masker().file(text, path) for path, text in prose.items()}

    def within(self, folder: bytes) -> list[bytes]:
        trees = self._archive.trees
        if not ((entry := trees.find(self._baseline, folder)) and entry[0] == FOLDER):
            return []
        paths = (path for path, _, _ in trees.compare(trees.empty, entry[1], folder + b"/"))
        return sorted(path for path in paths if path.endswith((b".md", b".mdc")))

    def _own(self, path: bytes) -> bytes | None:
        """Reads an ignored file from the disk.

        An import can name any file, and an ignored one may well be private, so only Markdown counts.
        """
        is_ignored = not self._ignored.isdisjoint((path, *folders_above(path)))
        is_prose = path.endswith((b".md", b".cursorrules")) and named_path(path_name(path))
        return self._on_disk(path) if is_ignored and is_prose and not self._is_secret(path) else None


def _plain(data: bytes) -> bytes:
    return as_utf8(data).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
