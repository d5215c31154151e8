"""Tells a file that the user has edited from one that an earlier version wrote, and keeps a copy of it.

A record beside the host's files holds the digest of each as we last wrote it. The copies go in our state
folder, where no host loads them.
"""

import shutil
import tempfile
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from codex_workflow.hosts.install.launch import NAME
from codex_workflow.hosts.install.manifest import json_file
from codex_workflow.hosts.peeking import text_of
from codex_workflow.system.paths import private_dir, state_dir

RECORD = f".{NAME}-written"


def record_of(files: Mapping[Path, str]) -> str:
    return json_file({path.name: _digest(text) for path, text in files.items()})


def is_as_written(path: Path, record: Path) -> bool:
    return _digest(text_of(path)) in text_of(record)


def keep_copies(paths: list[Path]) -> Path:
    """Returns the new folder that holds them. Each has its own name, since no host has two of one name."""
    folder = Path(tempfile.mkdtemp(prefix="", dir=private_dir(private_dir(state_dir()) / "edited")))
    for path in paths:
        shutil.copyfile(path, folder / path.name)
    return folder


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
