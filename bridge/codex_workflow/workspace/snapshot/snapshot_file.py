"""What we keep for one workspace: every tree, and the content that the user's repository may not have.

A tree is stored with all the trees under it, in one transaction, so `retain` never sees half a snapshot.
A baseline cannot be taken again, so writes are flushed to the disk. Content is checked against its id when
read, so damage can lose a snapshot but cannot falsify one.
"""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import apsw

from codex_workflow.system.paths import private_dir
from codex_workflow.workspace.git.process import DEADLINE_SECONDS
from codex_workflow.workspace.git.trees import FOLDER, Trees, algorithm_of, object_id
from codex_workflow_protocol.errors import WorkflowError

_SCHEMA = """
CREATE TABLE IF NOT EXISTS objects (oid BLOB PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS withheld (oid BLOB PRIMARY KEY, reason TEXT NOT NULL, size INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS object_dirs (path BLOB PRIMARY KEY);
CREATE TABLE IF NOT EXISTS roots (
    tree BLOB PRIMARY KEY, saved_at REAL NOT NULL, saved_by BLOB NOT NULL,
    ignored BLOB NOT NULL DEFAULT x'', user_ignore_rules BLOB NOT NULL DEFAULT x''
);
PRAGMA user_version = 1;
"""


def snapshot_lost(what: str) -> WorkflowError:
    return WorkflowError(
        "snapshot_lost",
        f"{what} is no longer stored: it was pruned or damaged, or a partial clone never fetched it. "
        "Fetch it, or cancel this workflow and review against a commit with `base`.",
    )


def snapshot_path(home: Path, root: str) -> Path:
    return home / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:32]}.db"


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
            db.execute("PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST")
            store = SnapshotFile(db)
            if (version := db.pragma("user_version")) > 1:
                raise WorkflowError("store_unavailable", f"{file} is from a newer codex-workflow. Upgrade.")
            if not version:
                db.execute("PRAGMA page_size = 16384; PRAGMA auto_vacuum = FULL")
                with store.writing():
                    db.execute(_SCHEMA)
            yield store
    except (apsw.CorruptError, apsw.NotADBError) as error:
        with suppress(OSError):
            file.unlink()  # so that the next snapshot starts afresh
        raise snapshot_lost("A damaged snapshot") from error
    except apsw.Error as error:
        message = f"Snapshots cannot be kept in {file.parent}: {error}. Check its space and permissions."
        raise WorkflowError("store_unavailable", message) from error


class SnapshotFile:
    def __init__(self, db: apsw.Connection) -> None:
        self._db = db

    @contextmanager
    def writing(self) -> Iterator[None]:
        """On an error, closing the connection rolls back."""
        self._db.execute("BEGIN IMMEDIATE")
        yield
        self._db.execute("COMMIT")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Many reads under one file lock."""
        with self._db:
            yield

    def trees(self, algorithm: str) -> Trees:
        def load(oid: bytes) -> bytes:
            if (data := self.get(oid, b"tree")) is None:
                raise snapshot_lost("An earlier snapshot of this workspace")
            return data

        return Trees(algorithm, load)

    def missing(self, oids: Iterable[bytes]) -> set[bytes]:
        query = "SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM objects WHERE oid = ?1)"
        return {oid for (oid,) in self._db.executemany(query, zip(oids))}

    def get(self, oid: bytes, kind: bytes = b"blob") -> bytes | None:
        for (data,) in self._rows("SELECT data FROM objects WHERE oid = ?", oid):
            if object_id(algorithm_of(oid), kind, data) != oid:
                raise apsw.CorruptError
            return bytes(data)
        return None

    def put(self, objects: Iterable[tuple[bytes, bytes]]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO objects VALUES (?, ?)", objects)

    def withhold(self, oid: bytes, reason: str, size: int) -> None:
        self._db.execute("INSERT OR REPLACE INTO withheld VALUES (?, ?, ?)", (oid, reason, size))

    def withheld(self) -> dict[bytes, tuple[str, int]]:
        """The reason and size of each blob that was left out on purpose."""
        return {oid: (reason, size) for oid, reason, size in self._rows("SELECT * FROM withheld")}

    def object_dirs(self) -> list[str]:
        return [os.fsdecode(path) for (path,) in self._rows("SELECT path FROM object_dirs")]

    def save(self, trees: Trees, tree: bytes, object_dirs: Iterable[str], saver: bytes) -> None:
        level = {tree}
        while missing := self.missing(level):
            self.put((oid, trees.objects[oid]) for oid in missing)
            level = {inner for oid in missing for inner in trees.subtrees(oid)}
        paths = [(os.fsencode(path),) for path in object_dirs]
        self._db.executemany("INSERT OR IGNORE INTO object_dirs VALUES (?)", paths)
        self._db.execute(
            "INSERT INTO roots (tree, saved_at, saved_by) VALUES (?1, ?2, ?3) "
            "ON CONFLICT DO UPDATE SET saved_at = ?2, saved_by = ?3",
            (tree, time.time(), saver),
        )

    def set_ignored(self, tree: bytes, paths: Iterable[bytes], user_rules: bytes) -> None:
        values = (b"\0".join(paths), user_rules, tree)
        self._db.execute("UPDATE roots SET ignored = ?, user_ignore_rules = ? WHERE tree = ?", values)

    def ignored(self, tree: bytes) -> tuple[list[bytes], bytes]:
        """What git ignored at the latest snapshot that gave `tree`, and the user's global rules then."""
        for paths, rules in self._rows("SELECT ignored, user_ignore_rules FROM roots WHERE tree = ?", tree):
            return paths.split(b"\0") if paths else [], rules
        return [], b""

    def retain(self, roots: Collection[bytes], keeper: bytes, since: float) -> None:
        """Keep `roots`, and whatever others saved after `since`: the caller cannot have known of that."""
        with self.writing():
            recent = self._rows("SELECT tree FROM roots WHERE saved_by != ? AND saved_at >= ?", keeper, since)
            needed = {*roots, *(tree for (tree,) in recent)}
            needed -= self.missing(needed)
            pending = list(needed)
            while pending:
                tree = pending.pop()
                for mode, oid in self.trees(algorithm_of(tree)).entries(tree).values():
                    if mode == FOLDER and oid not in needed:
                        pending.append(oid)
                    needed.add(oid)
            for table, key in (("objects", "oid"), ("withheld", "oid"), ("roots", "tree")):
                unneeded = [row for row in self._rows(f"SELECT {key} FROM {table}") if row[0] not in needed]
                self._db.executemany(f"DELETE FROM {table} WHERE {key} = ?", unneeded)
            if not needed:
                self._db.execute("DELETE FROM object_dirs")

    def _rows(self, query: str, *values: bytes | float) -> list[tuple[Any, ...]]:
        return self._db.execute(query, values).fetchall()
