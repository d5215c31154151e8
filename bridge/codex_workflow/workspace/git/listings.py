"""Reads git's lists of paths. Output of any other shape is an error, never a shorter list."""

import re
from binascii import unhexlify
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.trees import LINK, SUBMODULE, TreeEntry, Trees
from codex_workflow_protocol.errors import WorkflowError

# A record of `ls-files -s -v`, or of `ls-tree -r`, which has no tag.
_RECORD = rb"(?:([A-Za-z]) )?([0-7]{6}) (?:blob |commit )?([0-9a-f]{%d})(?: [0-3])?\t([^\0]+)\0"


def unexpected(what: str) -> WorkflowError:
    return WorkflowError(
        "git_failed",
        f"git printed an unreadable {what}. Check that the `git` on PATH is git 2.31 or later, "
        "and not a wrapper that changes its output.",
    )


class Listing:
    """The files of an index or a commit. Immutable, so it is shared between calls and threads."""

    def __init__(self, algorithm: str, output: bytes) -> None:
        trees = Trees(algorithm)
        self._output = output
        self._record = re.compile(_RECORD % (2 * len(trees.empty)))
        self.submodules: dict[bytes, bytes] = {}
        # Git does not look at these files: assume-unchanged (lower case), skip-worktree (S), unmerged (M).
        self.unwatched: dict[bytes, bytes] = {}
        self.attribute_files: list[bytes] = []
        self.links: list[bytes] = []
        self.tree = trees.edit(trees.empty, self._read())
        self.objects = trees.objects
        self.size = len(output) + sum(map(len, self.objects.values()))
        self._secret_ids: dict[tuple[bytes, Ignored], dict[bytes, bytes]] = {}

    def _read(self) -> Iterator[tuple[bytes, TreeEntry]]:
        unparsed = self._output.count(b"\0")
        for tag, mode, oid, path in map(re.Match.groups, self._record.finditer(self._output)):
            unparsed -= 1
            if mode == SUBMODULE:
                self.submodules[path] = unhexlify(oid)
            elif mode == LINK:
                self.links.append(path)
            if tag and tag != b"H":
                self.unwatched[path] = tag.upper()
            if path.endswith(b".gitattributes"):
                self.attribute_files.append(path)
            yield path, (mode, unhexlify(oid))
        if unparsed or self._output[-1:] not in (b"", b"\0"):
            raise unexpected("list of files")

    def files(self) -> Iterator[tuple[bytes, TreeEntry]]:
        for _, mode, oid, path in map(re.Match.groups, self._record.finditer(self._output)):
            if mode != SUBMODULE:
                yield path, (mode, unhexlify(oid))

    def secret_ids(self, prefix: bytes, is_secret: Ignored) -> Mapping[bytes, bytes]:
        """The blob id of each secret file, by its path."""
        key = (prefix, is_secret)
        if key not in self._secret_ids:
            self._secret_ids[key] = {path: oid for path, (_, oid) in self.files() if is_secret(prefix + path)}
        return self._secret_ids[key]


class Status(NamedTuple):
    """`git status --porcelain -z --no-renames`. A folder's path ends in a slash."""

    edited: set[bytes]  # the working file may differ from the index
    staged: set[bytes]
    removed: set[bytes]  # from the index or from the working files
    intended: set[bytes]  # `add -N`: in the index, but not to be committed
    ignored: set[bytes]
    untracked: set[bytes]

    @classmethod
    def parse(cls, output: bytes) -> "Status":
        *records, rest = output.split(b"\0")
        if rest or not all(map(re.compile(rb"(?s)[ MTADU?!]{2} .").match, records)):
            raise unexpected("status")
        status = cls(*(set() for _ in cls._fields))
        for record in records:
            code, path = record[:2], record[3:]
            if code == b"!!":
                status.ignored.add(path)
            elif code[1:] != b" ":
                status.edited.add(path)
            elif code != b"D ":
                status.staged.add(path)
            if b"D" in code:
                status.removed.add(path)
            if code == b"??":
                status.untracked.add(path)
            if code == b" A":
                status.intended.add(path)
        return status
