"""Logs go to stderr and to a bounded file. They hold ids, phases and error kinds, never anyone's text."""

import logging
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from codex_workflow.system.paths import private_dir, state_dir
from codex_workflow.system.streams import silence

_MAX_BYTES = 1_000_000  # and one older file of the same size


class _Formatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """Log the frames and the type, but not the message, which can quote a prompt or a diff."""
        return "".join(traceback.format_tb(ei[2])) + str(ei[0].__name__)


class _Console(logging.StreamHandler[TextIO]):
    def handleError(self, record: logging.LogRecord) -> None:
        if isinstance(sys.exception(), OSError):
            silence(self.stream)


class _File(logging.Handler):
    """Opens the file for each record. `RotatingFileHandler` loses records when processes share a file."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._has_folder = path, False

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{self.format(record)}\n".encode(errors="backslashreplace")
        # Windows cannot rename a file that another process has open. A later record then tries again.
        with suppress(OSError):
            if self._path.stat().st_size + len(line) > _MAX_BYTES:
                self._path.replace(f"{self._path}.1")
        with suppress(OSError):
            if not self._has_folder:
                private_dir(self._path.parent)
                self._has_folder = True
            with self._path.open("ab") as file:
                file.write(line)


def log_file() -> Path:
    return state_dir() / "codex-workflow.log"


def start_logging(level: str) -> None:
    """Only warnings reach stderr, unless `level` is debug."""
    logging.raiseExceptions = False  # a full disk is reported by the store, once
    logger = logging.getLogger("codex_workflow")
    logger.setLevel(level.upper())
    logger.propagate = False
    console = _Console()
    console.setLevel(logging.DEBUG if level == "debug" else logging.WARNING)
    logger.handlers = [console, _File(log_file())]
    for handler in logger.handlers:
        handler.setFormatter(_Formatter("%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s"))
