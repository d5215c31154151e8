"""Writes pages and JSON. Only a real terminal pays for importing rich."""

import errno
import json
import os
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TextIO

from codex_workflow.cli.render.page import Line, line
from codex_workflow.system.streams import silence
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow_protocol.base import Model

_READER_GONE = (errno.EPIPE, errno.EINVAL)  # Windows reports a closed pipe as EINVAL


def is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def write(text: str, stream: TextIO | None = None) -> bool:
    """Returns False if the reader has gone.

    That is no error, since the exit code must still carry the verdict.
    """
    stream = stream or sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        silence(stream)
        if stream is sys.stdout and error.errno not in _READER_GONE:
            raise WorkflowError("internal", f"The output could not be written: {error.strerror}.") from None
        return False
    return True


def print_page(page: Iterable[Line], stream: TextIO | None = None) -> bool:
    stream = stream or sys.stdout
    if not is_screen(stream):
        return write("".join(entry.plain + "\n" for entry in page), stream)
    from codex_workflow.cli.render.screen import Sheet, console_on

    console_on(stream).print(Sheet(page))
    return True


def remark(text: str) -> None:
    """Prints on stderr, which is for everything but the result."""
    print_page([line(text)], sys.stderr)


def print_json(value: "Model | dict[str, Any]") -> bool:
    """One line of ASCII, which is right in any encoding and holds no terminal escape."""
    return write(json.dumps(value if isinstance(value, dict) else value.model_dump(mode="json")) + "\n")


def report(result: "Model", page: Iterable[Line], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print_page(page)
