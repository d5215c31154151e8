"""Folders that are made once, and copied for each test."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

from codex_workflow.codex.link import codex_command
from codex_workflow.testing.model import ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from tests.support.git import Repo


def copy_of(template, path):
    repo = Repo(shutil.copytree(template.path, path, copy_function=shutil.copy).resolve())
    repo.git("update-index", "--refresh")  # the index still has the times and inodes of the template's files
    return repo


def codex_databases(folder):
    """The empty databases that Codex makes in a new home, which takes a tenth of a review's time."""
    with ScriptedModel() as model:
        hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "tests", "version": "1"}}}
        options = {"env": scratch_environment(folder, model), "cwd": folder, "text": True}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*codex_command(None), "app-server"], **options, **pipes) as codex:
            print(json.dumps(hello), file=codex.stdin, flush=True)
            assert "result" in json.loads(codex.stdout.readline())
            codex.communicate()
    for file in (files := list(folder.glob("codex/*.sqlite"))):
        with closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return files
