"""One SQLite connection, opened on first use.

Invariants:
- A transaction is synchronous code. With no `await` inside, cancellation cannot split it and tasks cannot
  share it.
- A file that we cannot read, or that is not ours, or that is newer than us, is reported and left as it is.
- If the files are deleted or replaced while they are open, we refuse to go on. SQLite would keep writing to
  the old ones, where no other process could see it.
- Opening a store of the present format imports neither trio nor pydantic, because hooks use it.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import apsw

from codex_workflow.store.schema import APPLICATION_ID, MIGRATIONS
from codex_workflow.system.paths import private_dir
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow_protocol.base import Model

M = TypeVar("M", bound="Model")

BUSY_SECONDS = 5  # writers hold the lock for milliseconds, so give up on it before a host gives up on us
_MOMENT_MS = 100  # long enough for another process's commit, short enough to spend in an event loop

_REMEDIES: dict[type[Exception], str] = {
    apsw.FullError: "Free some disk space and try again.",
    apsw.BusyError: "Another process is holding it locked; try again.",
    apsw.CorruptError: "It is damaged and was left as it is. Restore it, or move it away to start afresh.",
    apsw.NotADBError: "It is not a database and was left as it is. Restore it, or move it away.",
}
_DEFAULT_REMEDY = "Check that this user can write to it (a sandbox may not), or set CODEX_WORKFLOW_HOME."


class Locked(Exception):
    """Another process holds the write lock, and nothing was begun. Raise `refusal` if waiting fails."""

    def __init__(self, database: "Database", refusal: WorkflowError) -> None:
        super().__init__(refusal.message)
        self.database, self.refusal = database, refusal


class Database:
    def __init__(self, state_dir: Path, read_only: bool = False) -> None:
        self._read_only = read_only
        self.path = state_dir / "store.sqlite3"
        self._log = state_dir / "store.sqlite3-wal"
        self.on_commit: Callable[[str | None], None] = lambda about: None
        self.waits_for_lock = True  # if False, a transaction raises `Locked` after a moment
        self._locked_out = False
        self._connection: apsw.Connection | None = None
        self._files: dict[Path, os.stat_result] = {}  # those that the connection has open

    def close(self) -> None:
        if self._connection:
            self._connection.close(force=True)
            self._connection, self._files = None, {}

    @property
    def in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    def rows(self, sql: str, *values: Any) -> list[Any]:
        try:
            if not self.in_transaction:
                self._check_files()
            return self._open().execute(sql, values).fetchall()
        except (apsw.Error, OSError) as error:
            raise self._unavailable(error) from error

    def row(self, sql: str, *values: Any) -> Any:
        return next(iter(self.rows(sql, *values)), None)

    def parsed(self, kind: type[M], text: str) -> M:
        from pydantic import ValidationError

        from codex_workflow_protocol.base import explain

        try:
            return kind.model_validate_json(text)
        except ValidationError as error:
            message = f"A record in {self.path} is damaged ({explain(error)}). Restore the file."
            raise WorkflowError("store_unavailable", message) from None

    @contextmanager
    def transaction(self, about: str | None = None) -> Iterator[None]:
        """Take the write lock.

        A nested use joins the outer one. `about` is the id of the workflow that it changes, if there is only
        one.
        """
        if self.in_transaction:
            yield
            return
        self._begin()
        try:
            yield
            self.rows("COMMIT")
        except BaseException:
            if self.in_transaction:  # SQLite has already rolled back after some errors
                self.rows("ROLLBACK")
            raise
        self.on_commit(about)

    def write(self, sql: str, *values: Any, about: str | None = None) -> list[Any]:
        with self.transaction(about):
            return self.rows(sql, *values)

    def try_lock(self) -> None:
        """Take the write lock, and let it go."""
        self._begin()
        self.rows("ROLLBACK")

    def version(self) -> int:
        """A number that changes whenever another connection commits."""
        return int(self.row("PRAGMA data_version")[0])

    def check_integrity(self) -> None:
        if (result := self.row("PRAGMA integrity_check")[0]) != "ok":
            raise self._unavailable(apsw.CorruptError(result))

    def _begin(self) -> None:
        if not self.waits_for_lock:  # only the first writer to meet the lock waits `_MOMENT_MS` for it
            self.rows(f"PRAGMA busy_timeout = {0 if self._locked_out else _MOMENT_MS}")
        try:
            self.rows("BEGIN IMMEDIATE")
            self._locked_out = False
        except WorkflowError as error:
            if self.waits_for_lock or not isinstance(error.__cause__, apsw.BusyError):
                raise
            self._locked_out = True
            raise Locked(self, error) from None
        finally:
            if self._connection:
                self._connection.set_busy_timeout(BUSY_SECONDS * 1000)

    def _check_files(self) -> None:
        with suppress(FileNotFoundError):
            if all(os.path.samestat(path.stat(), opened) for path, opened in self._files.items()):
                return
        raise WorkflowError(
            "store_unavailable",
            f"The store {self.path} was deleted or replaced while this process had it open. "
            "Restart the host or editor, or run the command again.",
        )

    def _open(self) -> apsw.Connection:
        if self._connection is None and self._read_only:
            self._connection = self._open_to_read()
        if self._connection is None:
            private_dir(self.path.parent)
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)  # SQLite gives its other files the same mode
            connection = apsw.Connection(str(self.path))
            try:
                self._prepare(connection)
                self._files = {path: path.stat() for path in (self.path, self._log) if path.exists()}
            except BaseException:
                connection.close(force=True)
                raise
            self._connection = connection
        return self._connection

    def _open_to_read(self) -> apsw.Connection:
        """Open the store without writing any file. A missing or older one is migrated in memory."""
        memory = apsw.Connection(":memory:")
        if self.path.exists():
            # If there is no write-ahead log, no process has the file open. SQLite would then create a log
            # unless it is told that the file is immutable.
            mode = "mode=ro" if self._log.exists() else "immutable=1"
            file = apsw.Connection(
                f"{self.path.as_uri()}?{mode}", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
            )
            file.set_busy_timeout(BUSY_SECONDS * 1000)
            if self._format(file) == len(MIGRATIONS):
                return file
            with closing(file), memory.backup("main", file, "main") as backup:
                backup.step()
        self._prepare(memory)
        return memory

    def _prepare(self, connection: apsw.Connection) -> None:
        connection.set_busy_timeout(BUSY_SECONDS * 1000)
        connection.transaction_mode = "IMMEDIATE"
        connection.execute("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON").fetchall()
        if self._format(connection) == len(MIGRATIONS):
            return
        _enter_wal(connection)
        with connection:
            for migration in MIGRATIONS[self._format(connection) :]:  # another process may have been first
                migration(connection, self.path.parent, self._read_only)
            connection.execute(
                f"PRAGMA user_version = {len(MIGRATIONS)}; PRAGMA application_id = {APPLICATION_ID}"
            )

    def _format(self, connection: apsw.Connection) -> int:
        version, application, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version, pragma_application_id"
        ).fetchall()[0]
        assert isinstance(version, int)
        if version > len(MIGRATIONS):
            raise WorkflowError(
                "store_unavailable",
                f"{self.path} was written by a newer codex-workflow (format {version}; this one reads up to "
                f"{len(MIGRATIONS)}) and was left as it is. Upgrade codex-workflow.",
            )
        if tables and application != APPLICATION_ID:
            raise apsw.NotADBError("it belongs to another program")
        return version

    def _unavailable(self, error: Exception) -> WorkflowError:
        remedy = _REMEDIES.get(type(error), _DEFAULT_REMEDY)
        return WorkflowError("store_unavailable", f"The store {self.path} cannot be used: {error}. {remedy}")


def _enter_wal(connection: apsw.Connection) -> None:
    """Retry the switch, which ignores the busy timeout: several processes may be creating the file."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            return
        except apsw.BusyError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.005)
