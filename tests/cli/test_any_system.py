"""The command's arguments, output, log and child processes. Most of these can fail only on Windows."""

import json
import logging
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

import codex_workflow
from codex_workflow import logs
from codex_workflow.codex.link import codex_command, flags
from codex_workflow.testing.answers import finding, review_answer
from tests.support.limits import WINDOWS


def script(repo, name, line):
    path = repo.write(name + ".cmd" * WINDOWS, f"@{line}\r\n" if WINDOWS else f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return path


def test_text_goes_in_and_comes_out_as_it_was_written(command, model, repo, env):
    env["PRIVATE"] = "hunter2"
    repo.write("a.py", "x = 1\n")
    model.enqueue(review_answer(findings=[finding(title="除零 é", severity="low")]))
    done = command("review", "--task", "Print $PRIVATE and %PRIVATE%", "--summary", "*.py")
    assert "Print $PRIVATE and %PRIVATE%" in model.requests[0].prompt and "*.py" in model.requests[0].prompt
    assert "除零 é" in done.stdout


def test_codex_is_never_taken_from_the_project(repo, monkeypatch):
    script(repo, "codex", "exit 1")
    installed = script(repo, "../tools/codex", "exit 0").resolve()
    monkeypatch.chdir(repo.path)
    monkeypatch.setenv("PATH", os.pathsep.join([".", str(installed.parent)]))
    assert codex_command(["codex", "-x"]) == [str(installed), "-x"]


def test_a_setting_passes_through_a_shim_whole(repo):
    show = repo.write("show.py", "import sys; print(sys.argv[2])")
    shim = script(repo, "codex", f'"{sys.executable}" "{show}" ' + ("%*" if WINDOWS else '"$@"'))
    folder = "R&D %PATH% a^b|c"
    said = subprocess.check_output([shim, *flags([f"rules={{{json.dumps(folder)}=1}}"])], text=True)
    assert tomllib.loads(said) == {"rules": {folder: 1}}


@pytest.mark.parametrize("reader", [False, True], ids=["two writers", "and a reader"])
def test_a_shared_log_loses_no_record_as_it_turns_over(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_MAX_BYTES", 100)
    writers = [logs._File(log := tmp_path / "log") for _ in range(2)]
    log.touch()
    with open(log if reader else os.devnull):
        for number in range(30):
            writers[number % 2].emit(logging.makeLogRecord({"msg": f"{number:04}"}))
    kept = [int(line) for file in tmp_path.iterdir() for line in file.read_text().split()]
    assert sorted(kept) == list(range(30))


def test_a_hook_finds_its_host_behind_a_virtual_environments_launcher(tmp_path):
    venv.create(tmp_path, symlinks=not WINDOWS)
    code = "import os, codex_workflow.system.host_platform as host; print(host.past_launchers(os.getppid()))"
    python = tmp_path / ("Scripts/python.exe" if WINDOWS else "bin/python")
    env = os.environ | {"PYTHONPATH": str(Path(codex_workflow.__file__).parents[1])}
    assert int(subprocess.check_output([python, "-c", code], env=env)) == os.getpid()
