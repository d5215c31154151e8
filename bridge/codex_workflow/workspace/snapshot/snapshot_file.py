"""What we keep for one workspace: every tree, and the content that the user's repository may not have.

A tree is stored with all the trees under it, in one transaction, so `retain` never sees half a snapshot.
A baseline cannot be taken again, so writes are flushed to the disk. Content is checked against its id when
read, so damage cannot falsify a snapshot, and loses only those that need the damaged object.
"""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from codex_workflow.system.paths import private_dir
from codex_workflow.workflow.omissions import SECRET
from codex_workflow.workspace.git.process import DEADLINE_SECONDS
from codex_workflow.workspace.git.trees import FOLDER, Trees, algorithm_of, object_id
from codex_workflow_protocol.errors import WorkflowError

# How long a new snapshot is kept although no workflow names it. This covers the time until its workflow is
# stored, even if every step on the way runs to its time limit.
_GRACE_SECONDS = 600
# Rows to try one by one; without a limit, a damaged row number could mean endless tries.
_MAX_SALVAGE_GAP = 1_000_000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS objects (oid BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS withheld (oid BLOB PRIMARY KEY, reason TEXT NOT NULL, size INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS object_dirs (path BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS roots (
    tree BLOB PRIMARY KEY, saved_at REAL NOT NULL, saved_by BLOB NOT NULL,
    ignored BLOB NOT NULL DEFAULT x'', user_ignore_rules BLOB NOT NULL DEFAULT x''
);
CREATE TABLE IF NOT EXISTS stand_ins (oid BLOB PRIMARY KEY, shown BLOB NOT NULL);
PRAGMA user_version = 2;
"""


def snapshot_lost(what: str) -> WorkflowError:
    return WorkflowError(
        "snapshot_lost",
        f"{what} is no longer stored: it was pruned or damaged. "
        "Cancel this workflow, and start a new review with a commit or a branch as its base.",
    )


def snapshot_path(home: Path, root: str) -> Path:
    return home / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:32]}.db"


def clean_texts_path(file: Path) -> Path:
    """Where the repository's `CleanTexts` are kept."""
    return file.with_suffix(".clean")


def damage_note(file: Path) -> Path:
    """A marker file.

    It exists from when damage is met until the next snapshot has been checked and stored.
    """
    return file.with_suffix(".check")


@contextmanager
def open_snapshot_file(file: Path, checkpoint: Callable[[], None]) -> Iterator["SnapshotFile"]:
    deadline = time.monotonic() + DEADLINE_SECONDS

    def wait(attempts: int) -> bool:
        checkpoint()
        time.sleep(min(0.001 * (attempts + 1), 0.02))
        return time.monotonic() < deadline

    try:
        private_dir(file.parent.parent)
        file.parent.mkdir(exist_ok=True)
        with closing(apsw.Connection(str(file))) as db:
            db.set_busy_handler(wait)
            db.execute("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
            store = SnapshotFile(db, file)
            if (version := db.pragma("user_version")) > 2:
                raise WorkflowError("store_unavailable", f"{file} is from a newer codex-workflow. Upgrade.")
            if not version:
                db.execute("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL")
            if version < 2:  # version 1 lacks only a table
                with store.writing():
                    db.execute(_SCHEMA)
            try:
                yield store
            finally:
                if store.met_damage:
                    damage_note(file).touch()
    except (apsw.CorruptError, apsw.NotADBError) as error:
        with suppress(OSError, apsw.Error):
            _salvage(file, checkpoint)
        raise snapshot_lost("A damaged snapshot") from error
    except apsw.Error as error:
        message = f"Snapshots cannot be kept in {file.parent}: {error}. Check its space and permissions."
        raise WorkflowError("store_unavailable", message) from error


@contextmanager
def read_snapshot_file(file: Path) -> Iterator["SnapshotFile"]:
    """Opens the file without writing anything. A missing file reads as an empty one."""
    try:
        flags = apsw.SQLITE_OPEN_READONLY if file.exists() else apsw.SQLITE_OPEN_READWRITE
        with closing(apsw.Connection(str(file) if file.exists() else ":memory:", flags)) as db:
            db.set_busy_timeout(int(DEADLINE_SECONDS * 1000))
            if not file.exists():
                db.execute(_SCHEMA)
            elif db.pragma("user_version") < 2:
                db.execute("PRAGMA temp_store = MEMORY; CREATE TEMP TABLE stand_ins (oid, shown)")
            yield SnapshotFile(db, file)
    except apsw.Error as error:
        message = f"The snapshots in {file} cannot be read: {error}. Check that file's permissions."
        raise WorkflowError("store_unavailable", message) from error


def absorb(file: Path, other: Path, checkpoint: Callable[[], None]) -> None:
    """Copy every row that can be read from `other` into `file`."""
    with (
        closing(apsw.Connection(str(other))) as old,
        open_snapshot_file(file, checkpoint) as new,
        new.writing(),
    ):
        for table in ("objects", "withheld", "object_dirs", "roots", "stand_ins"):
            new.restore(table, _readable_rows(old, table))


def _salvage(file: Path, checkpoint: Callable[[], None]) -> None:
    """Start a new file with every row that can still be read. The old one is kept beside it."""
    damage_note(file).touch()
    absorb(file, file.replace(file.with_suffix(".damaged")), checkpoint)


def _readable_rows(db: apsw.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Reads from each end of the table up to the damage, and then tries the rows between one by one."""
    low, high = 0, 0
    for order in ("ASC", "DESC"):
        with suppress(apsw.Error):
            for number, *row in db.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid {order}"):
                low, high = (number, high) if order == "ASC" else (low, number)
                yield tuple(row)
            return
    for number in range(low + 1, min(high, low + _MAX_SALVAGE_GAP)):
        with suppress(apsw.Error):
            yield from db.execute(f"SELECT * FROM {table} WHERE rowid = ?", (number,))


class SnapshotFile:
    def __init__(self, db: apsw.Connection, path: Path) -> None:
        self.path = path
        self.met_damage = False
        # After damage, objects that are already stored are checked, and written again if they are bad.
        self._wary = damage_note(path).exists()
        self._db = db

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A write transaction. A nested one is undone if the outer one fails."""
        self._db.transaction_mode = "IMMEDIATE"
        with self._db:
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Many reads under one file lock."""
        self._db.transaction_mode = "DEFERRED"
        with self._db:
            yield

    def trees(self, algorithm: str) -> Trees:
        def load(oid: bytes) -> bytes:
            if (data := self.get(oid, b"tree")) is None:
                raise snapshot_lost("An earlier snapshot of this workspace")
            return data

        return Trees(algorithm, load)

    def missing(self, oids: Iterable[bytes], kind: bytes) -> set[bytes]:
        if self._wary:
            return {oid for oid in oids if self._intact(oid, kind) is None}
        query = "SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM objects WHERE oid = ?1)"
        return {oid for (oid,) in self._db.executemany(query, zip(oids))}

    def sizes(self, oids: Iterable[bytes]) -> dict[bytes, int]:
        """The sizes of those objects that are stored."""
        query = "SELECT oid, length(data) FROM objects WHERE oid = ?"
        return {oid: size for oid, size in self._db.executemany(query, zip(oids))}  # noqa: C416

    def get(self, oid: bytes, kind: bytes = b"blob") -> bytes | None:
        data = self._intact(oid, kind)
        self.met_damage |= data is None and bool(self.sizes([oid]))
        return data

    def _intact(self, oid: bytes, kind: bytes) -> bytes | None:
        for (data,) in self._rows("SELECT CAST(data AS BLOB) FROM objects WHERE oid = ?", oid):
            if data is not None and object_id(algorithm_of(oid), kind, data) == oid:
                return bytes(data)
        return None

    def put(self, objects: Iterable[tuple[bytes, bytes]]) -> None:
        self._db.executemany("INSERT OR REPLACE INTO objects VALUES (?, ?)", objects)

    def put_stand_in(self, oid: bytes, data: bytes) -> None:
        """Keep `data` in place of a file's content: the file with its credentials masked, or a sample."""
        shown = object_id(algorithm_of(oid), b"blob", data)
        self.put((key, data) for key in self.missing([shown], b"blob"))
        self._db.execute("INSERT OR REPLACE INTO stand_ins VALUES (?, ?)", (oid, shown))

    def stand_ins(self) -> dict[bytes, bytes]:
        return {oid: shown for oid, shown in self._rows("SELECT * FROM stand_ins")}  # noqa: C416

    def conceal(self, oids: Iterable[bytes]) -> None:
        """Note that this content is secret, and erase what was kept of it before that was known."""
        for oid in oids:
            self.withhold(oid, SECRET, 0)
            self._db.execute(
                "DELETE FROM objects WHERE oid = ?1 OR oid IN (SELECT shown FROM stand_ins WHERE oid = ?1)",
                (oid,),
            )

    def restore(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        for row in rows:
            self._db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def withhold(self, oid: bytes, reason: str, size: int) -> None:
        self._db.execute("INSERT OR REPLACE INTO withheld VALUES (?, ?, ?)", (oid, reason, size))

    def withheld(self) -> dict[bytes, tuple[str, int]]:
        """The reason and size of each blob that was left out on purpose."""
        return {oid: (reason, size) for oid, reason, size in self._rows("SELECT * FROM withheld")}

    def object_dirs(self) -> list[str]:
        return [os.fsdecode(path) for (path,) in self._rows("SELECT path FROM object_dirs")]

    def save(self, trees: Trees, tree: bytes, object_dirs: Iterable[str]) -> None:
        level = {tree}
        while level:
            missing = self.missing(level, b"tree")
            self.put((oid, trees.objects[oid]) for oid in missing)
            # A stored tree has all of its subtrees, unless the file has been damaged.
            level = {inner for oid in (level if self._wary else missing) for inner in trees.subtrees(oid)}
        paths = [(os.fsencode(path),) for path in object_dirs]
        self._db.executemany("INSERT OR IGNORE INTO object_dirs VALUES (?)", paths)
        self._db.execute(
            "INSERT INTO roots (tree, saved_at, saved_by) VALUES (?1, ?2, x'') "
            "ON CONFLICT DO UPDATE SET saved_at = ?2",
            (tree, time.time()),
        )

    def set_ignored(self, tree: bytes, paths: Iterable[bytes], user_rules: bytes) -> None:
        values = (b"\0".join(paths), user_rules, tree)
        self._db.execute("UPDATE roots SET ignored = ?, user_ignore_rules = ? WHERE tree = ?", values)

    def ignored(self, tree: bytes) -> tuple[list[bytes], bytes]:
        """What git ignored at the latest snapshot that gave `tree`, and the user's global rules then."""
        for paths, rules in self._rows("SELECT ignored, user_ignore_rules FROM roots WHERE tree = ?", tree):
            return paths.split(b"\0") if paths else [], rules
        return [], b""

    def unswept(self) -> int:
        """How many snapshots have been added since the last `retain`, which marks them in `saved_by`."""
        return int(self._rows("SELECT count(*) FROM roots WHERE saved_by != x'01'")[0][0])

    def retain(
        self, roots: Collection[bytes], finished: Mapping[bytes, float], outlines: Collection[bytes] = ()
    ) -> None:
        """Deletes everything except `roots`, `outlines` and snapshots whose workflow may not be stored yet.

        A snapshot is normally kept for _GRACE_SECONDS after it was saved. `finished` maps snapshots to the
        time at which their finished workflows last changed. A snapshot saved before that time is not waiting
        for a workflow, so it gets no grace.

        For `outlines`, the trees are kept but not the files' content. That is enough for a commit's tree,
        whose content git has, and to tell which versions a pass has read.
        """
        with self.writing():
            recent = self._rows(
                "SELECT tree, saved_at FROM roots WHERE saved_at > ?", time.time() - _GRACE_SECONDS
            )
            needed = {*roots, *(tree for tree, saved_at in recent if saved_at > finished.get(tree, 0))}
            trees = set[bytes]()
            content, outlined = self._reach(needed, trees), self._reach(outlines, trees)
            needed = trees | content | {shown for oid, shown in self.stand_ins().items() if oid in content}
            kept = (
                ("objects", "oid", needed),
                ("withheld", "oid", needed | outlined),
                ("stand_ins", "oid", content),
                ("roots", "tree", needed),
            )
            for table, key, ids in kept:
                unneeded = [row for row in self._rows(f"SELECT {key} FROM {table}") if row[0] not in ids]
                self._db.executemany(f"DELETE FROM {table} WHERE {key} = ?", unneeded)
            self._db.execute("UPDATE roots SET saved_by = x'01'")
            if not needed:
                self._db.execute("DELETE FROM object_dirs")

    def _reach(self, roots: Collection[bytes], trees: set[bytes]) -> set[bytes]:
        """Adds `roots` and their subtrees to `trees`, and returns the files of those that were not in it."""
        files, pending = set(), list({*roots} - self.missing(roots, b"tree") - trees)
        trees.update(pending)
        while pending:
            tree = pending.pop()
            with suppress(WorkflowError):  # what only a damaged tree leads to cannot be used any more
                for mode, oid in self.trees(algorithm_of(tree)).entries(tree).values():
                    if mode != FOLDER:
                        files.add(oid)
                    elif oid not in trees:
                        trees.add(oid)
                        pending.append(oid)
        return files

    def _rows(self, query: str, *values: bytes | float) -> list[tuple[Any, ...]]:
        return self._db.execute(query, values).fetchall()
