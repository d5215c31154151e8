"""Makes a folder equal to a snapshot, without what may not be shown, and with the baseline as its one commit.

Git writes the files, so it is git that keeps a path or a link from leading out of the folder. It borrows the
user's objects only while it runs. The copy's repository keeps the baseline's files, and nothing of the user's
history, settings or remotes. The change is in the working files, where `git diff` finds it.
"""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from codex_workflow.system.disk import MAX_FILE_BYTES, can_check_out, folded, ignores_case
from codex_workflow.workspace.copy.early_checkout import early_checkout, index_info
from codex_workflow.workspace.git.blobs import blob_sizes, borrowing
from codex_workflow.workspace.git.packs import Pack, temporary_pack
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.git.process import Git
from codex_workflow.workspace.git.trees import SUBMODULE, Difference, TreeEdit, TreeEntry, object_id
from codex_workflow.workspace.masking.clean import LATELY_CLEAN, CleanTexts
from codex_workflow.workspace.snapshot.archive import Archive, all_folders_above
from codex_workflow.workspace.snapshot.secrecy import touched_by
from codex_workflow.workspace.snapshot.snapshot_file import clean_texts_path, snapshot_lost

# Names that some file system takes for `.git`. Git refuses to write them.
_RESERVED = re.compile(rb"(?i)(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])")
_COMMIT = "tree {0}\nauthor {1}\ncommitter {1}\n\nThe project before the change\n"
_NOBODY = "codex-workflow <> 946684800 +0000"
_NO_CONVERSIONS = "* -text -ident !eol !filter !working-tree-encoding !diff\n"

_Mask = Callable[[Mapping[bytes, TreeEntry]], dict[bytes, bytes]]  # gives `Shown.masked` for some files


class Shown(NamedTuple):
    """A snapshot as a model may see it."""

    source: bytes  # the snapshot's tree
    tree: bytes  # the same without `secret` and `absent`, and with `masked`
    secret: frozenset[bytes]
    absent: frozenset[bytes]  # too large, never stored or fetched, or with a name that this disk cannot hold
    masked: Mapping[bytes, bytes]  # the id of what is shown in place of each file that has a credential
    size: int  # bytes; an upper bound, since files that were later removed still count


def secret_content(archive: Archive, is_secret: Ignored, baseline: bytes, content: bytes) -> set[bytes]:
    with archive.store.reading():
        return touched_by(archive, list(archive.trees.compare(baseline, content)), is_secret)


class Filler:
    def __init__(self, archive: Archive, is_secret: Ignored, folder: Path) -> None:
        self._archive, self._trees = archive, archive.trees
        self._is_secret = is_secret
        self._folder, self._index = folder, folder / ".git/index"
        self._stored: set[bytes] = set()  # content that is in our snapshots, and maybe not in git
        self._masked: dict[bytes, bytes] = {}  # masked content, which is neither in our snapshots nor in git

    def nothing(self) -> Shown:
        return Shown(self._trees.empty, self._trees.empty, frozenset(), frozenset(), {}, 0)

    def create(self) -> None:
        """Makes an empty repository in the folder, which must itself be empty."""
        config = f"[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat={self._trees.algorithm}\n"
        config += "[core]\nfilemode=false\nsymlinks=false\nlongpaths=true\n" if os.name == "nt" else ""
        for name in ("objects/pack", "refs/heads", "info"):
            (self._folder / ".git" / name).mkdir(parents=True)
        # On a disk that ignores case, a/y lands in the folder of A/x, where `git clean` would remove it.
        config += "[core]\nignorecase=true\n" if ignores_case(str(self._folder)) else ""
        files = {"config": config, "info/attributes": _NO_CONVERSIONS, "HEAD": "ref: refs/heads/baseline\n"}
        for name, text in files.items():
            (self._folder / ".git" / name).write_bytes(text.encode())

    def fill(self, committed: Shown, baseline: bytes, content: bytes) -> tuple[Shown, Shown]:
        """`committed` is what the repository holds now. Returns the baseline and the content as shown."""
        empty = self._trees.empty_blob
        with self._archive.store.reading():
            before = self._tree(committed.source, committed.secret | committed.absent, committed.masked)
            base = self._show(committed, baseline, self._mask if self._index.exists() else self._mask_all)
            files = self._show(base, content, self._mask)
            for_commit = self._trees.added(before, base.tree)
            for_files = self._trees.added(base.tree, files.tree)
            # Git records a file added with --intent-to-add as empty. If the new baseline has that file and it
            # really is empty, git would see no difference and keep the mark, so such entries are removed.
            emptied = [p for p, _, now in self._trees.compare(before, base.tree) if now and now[1] == empty]
            changes = list(self._trees.compare(base.tree, files.tree))
            object_dirs = self._archive.store.object_dirs()
        with temporary_pack(self._trees.algorithm, str(self._folder.parent)) as pack:
            commit = pack.add(_COMMIT.format(base.tree.hex(), _NOBODY).encode(), b"commit")
            self._hand_over(pack, for_commit | for_files)
            git = self._git()
            branch = self._folder / ".git/refs/heads/baseline"
            lender = borrowing(git, [pack.folder, *object_dirs])
            if branch.exists() and emptied:
                git.run("update-index", "--force-remove", "-z", "--stdin", stdin=b"\0".join(emptied) + b"\0")
            if before != base.tree or not branch.exists():
                _keep_objects(lender, [commit, *for_commit])
                branch.write_bytes(commit.hex().encode() + b"\n")
            lender.run("read-tree", "--reset", "-u", files.tree.hex())
        self._settle_index()
        git.run("clean", "-ffdxq")
        self._unstage(git, changes)
        self._settle_index()
        return base, files

    def _unstage(self, git: Git, changes: Collection[Difference]) -> None:
        """Resets the index to the baseline, so that plain `git diff` shows the changes, new files too.

        If files were only edited, just their entries are reset, which spares a look at all the others.
        """
        edited = {path: was for path, was, now in changes if was and now}
        if len(edited) == len(changes):
            git.run("update-index", "-z", "--index-info", stdin=index_info(edited))
        else:
            git.run("read-tree", "--reset", "HEAD")
            self._settle_index()
            git.run("add", "--intent-to-add", "--force", "--ignore-removal", ".")

    def _show(self, known: Shown, source: bytes, mask: _Mask) -> Shown:
        """Works out what may be shown of `source`.

        It looks only at the paths that differ from `known`, and at those that were absent from it.
        """
        entries = {path: self._trees.find(known.source, path) for path in known.absent}
        entries |= {path: after for path, _, after in self._trees.compare(known.source, source)}
        secret, files = set(known.secret.difference(entries)), dict[bytes, TreeEntry]()
        for path, entry in entries.items():
            if entry and self._archive.hides(path, entry[1], self._is_secret):
                secret.add(path)
            elif entry and entry[0] != SUBMODULE:
                files[path] = entry
        sizes = self._sizes({oid for _, oid in files.values()})
        absent = {path for path, (_, oid) in files.items() if oid not in sizes or _RESERVED.search(path)}
        absent |= {*filterfalse(can_check_out, files), *self._clashing(source)} - secret
        files = {path: entry for path, entry in files.items() if path not in absent}
        size = known.size + sum(sizes[oid] for _, oid in files.values())
        masked = {path: known.masked[path] for path in known.masked.keys() - entries.keys() - absent}
        masked |= mask(files)
        tree = self._tree(source, secret | absent, masked)
        return Shown(source, tree, frozenset(secret), frozenset(absent), masked, size)

    def _clashing(self, source: bytes) -> list[bytes]:
        """The files whose names this disk cannot tell apart, such as `a.py` and `A.py`. All are left out."""
        if not ignores_case(str(self._folder)):
            return []
        places = {path: folded(path) for path, _, _ in self._trees.compare(self._trees.empty, source)}
        taken = Counter([*places.values(), *(folder[:-1] for folder in all_folders_above(places.values()))])
        return [path for path, place in places.items() if taken[place] > 1]

    def _mask_all(self, files: Mapping[bytes, TreeEntry]) -> dict[bytes, bytes]:
        """Like `_mask`, for a copy that has no files yet, where searching them is most of the work.

        Texts that had no credential when the repository was last copied are not searched again. Git writes
        each file as soon as it is known to need no masking.
        """
        archive, record = self._archive, clean_texts_path(self._archive.store.path)
        clean = CleanTexts.load(record)
        in_git = {path: entry for path, entry in files.items() if entry[1] not in self._stored}
        with early_checkout(borrowing(self._git(), archive.store.object_dirs()), in_git) as write:
            masked = self._mask(files, clean, write)
        clean.save(record)
        if self._index.exists():
            self._settle_index()
        return masked

    def _mask(
        self,
        files: Mapping[bytes, TreeEntry],
        clean: CleanTexts = LATELY_CLEAN,
        on_unmasked: Callable[[bytes], None] = lambda path: None,
    ) -> dict[bytes, bytes]:
        """Masks unchanged files too, since a credential that was committed long ago is still secret."""
        archive, replaced = self._archive, dict[bytes, bytes]()
        paths = {oid: path for path, (_, oid) in files.items()}
        with closing(archive.blobs([*paths])) as blobs:
            for blob in blobs:
                data = archive.masker().file(blob.data, path := paths.pop(blob.oid), clean)
                if data is not blob.data or blob.oid in archive.stand_ins:
                    replaced[blob.oid] = object_id(self._trees.algorithm, b"blob", data)
                    self._masked[replaced[blob.oid]] = data
                else:
                    on_unmasked(path)
        if paths:
            raise snapshot_lost("A file of this snapshot")
        return {path: replaced[oid] for path, (_, oid) in files.items() if oid in replaced}

    def _sizes(self, oids: set[bytes]) -> dict[bytes, int]:
        """The sizes of those blobs that can go into a copy: they can be found, and are not too large."""
        archive = self._archive
        sizes = archive.store.sizes(oids)
        self._stored.update(sizes)
        stand_ins = {oid: archive.stand_ins[oid] for oid in oids & archive.stand_ins.keys()}
        shown = archive.store.sizes(stand_ins.values())
        sizes |= {oid: shown[stand_in] for oid, stand_in in stand_ins.items() if stand_in in shown}
        sizes |= blob_sizes(archive.repos, archive.store.object_dirs(), oids - sizes.keys())
        return {oid: size for oid, size in sizes.items() if size <= MAX_FILE_BYTES}

    def _tree(self, source: bytes, without: Collection[bytes], masked: Mapping[bytes, bytes]) -> bytes:
        modes = {path: entry[0] for path in masked if (entry := self._trees.find(source, path))}
        edits: list[TreeEdit] = [(path, (mode, masked[path])) for path, mode in modes.items()]
        return self._trees.edit(source, [*edits, *((path, None) for path in without)])

    def _hand_over(self, pack: Pack, objects: dict[bytes, bytes]) -> None:
        """Put what git cannot find in the user's repositories into `pack`."""
        with self._archive.store.reading():
            for oid, kind in objects.items():
                if kind == b"tree":
                    pack.add(self._trees.data(oid), kind, oid)
                elif oid in self._masked and oid not in self._stored:
                    pack.add(self._masked[oid], kind, oid)
        wanted = self._stored.intersection(objects)
        with closing(self._archive.blobs(wanted)) as blobs:
            if wanted - {pack.add(blob.data, known_id=blob.oid) for blob in blobs}:
                raise snapshot_lost("A file of this snapshot")
        pack.add(b"", known_id=self._trees.empty_blob)
        pack.finish()

    def _git(self) -> Git:
        return self._archive.repos.isolated(self._folder)

    def _settle_index(self) -> None:
        """Dates the index a second ahead.

        Otherwise git would read again every file that is as new as the index, in case it is still being
        edited.
        """
        later = time.time() + 1
        os.utime(self._index, (later, later))


def _keep_objects(git: Git, oids: Collection[bytes]) -> None:
    """Copies objects into the repository, spending no time on compressing them."""
    options = ("pack-objects", "-q", "--window=0", "--compression=0", ".git/objects/pack/pack")
    git.run(*options, stdin="".join(oid.hex() + "\n" for oid in oids).encode())
