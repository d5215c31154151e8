"""Makes secrets and unreadable files, and searches for their traces."""

import json
import random
import string
from pathlib import Path

from tests.support.copies import copies_in, git_objects

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4
ELF = b"\x7fELF" + bytes(range(256)) * 4


def noise(seed, length):
    return "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=length))


def token(seed=0):
    """In GitHub's format, and made here so that this repository holds none."""
    return "ghp_" + noise(seed, 36)


def notebook(*source):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "source": list(source)}
    return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5})


def table(rows):
    return "id,name,price\n" + "".join(f"{n},item {n},{n % 97}.50\n" for n in range(rows))


def traces(model, env):
    """Every request, and all that we or Codex have written: stores, copies, logs and threads."""
    folders = [Path(env[name]) for name in ("CODEX_WORKFLOW_HOME", "CODEX_HOME")]
    files = (
        path for folder in folders for path in folder.rglob("*") if path.is_file() and not path.is_symlink()
    )
    found = [json.dumps(request.body).encode() for request in model.requests]
    found += [git_objects(copy) for copy in copies_in(folders[0])]
    return b"\n".join([*found, *(path.read_bytes() for path in files if path.name != "auth.json")])


def omitted(view):
    return {each["path"]: each["reason"] for each in view["coverage"]["omitted"]}


def flags(view):
    return [(f["kind"], f["file"]) for f in view["findings"] if f["status"] == "open" and f["blocking"]]
