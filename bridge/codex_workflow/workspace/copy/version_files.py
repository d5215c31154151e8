"""The one kind of ignored file that goes into a copy: a version module that the project's build wrote.

setuptools-scm, hatch-vcs and their like put it among the sources, and the package imports it first of all.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.workspaces import Workspaces

_NAMES = (b"_version.py", b"__version__.py", b"version.py", b"_scm_version.py")
_SETS_A_VERSION = re.compile(rb"(?im)^_*version_*\b.*=")
_MAX_BYTES = 4096  # the generators write under 1 kB


def add_version_files(
    workspaces: Workspaces, root: str, ignored: Iterable[bytes], secrets: Sequence[str], copy: Path
) -> Iterator[str]:
    """Adds the files and yields their names. Like any file, each is masked, and left out if it is secret."""
    for name in (name for name in ignored if name.rpartition(b"/")[2] in _NAMES):
        path = copy / os.fsdecode(name)
        has_room = path.parent.is_dir() and path.parent.resolve() == path.parent and not os.path.lexists(path)
        if not has_room:
            continue
        for data in workspaces.read(root, None, [path_name(name)], secrets).values():
            if len(data) <= _MAX_BYTES and _SETS_A_VERSION.search(data) and os.fsdecode(name).isprintable():
                path.write_bytes(data)
                yield os.fsdecode(name)
