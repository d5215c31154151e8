"""`install vscode`, against the real command line of code-server."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from codex_workflow.hosts.install.registry import installed_hosts, known_hosts
from codex_workflow.hosts.vscode.package import IDENTIFIER, programs_in
from tests.support.vscode import put_code_on_path


@pytest.fixture
def code(env, tmp_path, monkeypatch):
    """The `code` command. This process gets the scratch environment, in which it is the only program."""
    program = put_code_on_path(env, tmp_path)
    for name in os.environ.keys() - env.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in (env | {"PATH": str(program.parent)}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("codex_workflow.hosts.vscode.command_line.vscode_program_folders", list)
    return program


def host():
    return known_hosts()["vscode"]


def problems():
    return [status.problem for status in installed_hosts()]


def programs_in_the_editor():
    """The launch.json of the extension that VS Code would load, or None."""
    listed = json.loads(
        Path.home().joinpath(".local/share/code-server/extensions/extensions.json").read_text()
    )
    folders = [each["location"]["path"] for each in listed if each["identifier"]["id"] == IDENTIFIER]
    return json.loads(Path(folders[0], "launch.json").read_text()) if folders else None


def test_install_update_and_uninstall(code, monkeypatch, tmp_path):
    assert host().install() == [host().vsix]
    assert programs_in_the_editor()["mcp"]["command"] == host().entry["command"]
    assert (host().settings.exists(), host().install(), problems()) == (False, [], [None])

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "状态"))
    assert "out of date" in problems()[0]
    host().install()
    assert programs_in_the_editor()["lsp"]["env"]["XDG_STATE_HOME"] == str(tmp_path / "状态")

    subprocess.run([code, "--uninstall-extension", IDENTIFIER], check=True)
    assert (problems(), host().install()) == ([], [host().vsix])

    # The extension offers the server already, so a shell without `code` must not add it to mcp.json.
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert (host().install(), host().settings.exists()) == ([], False)

    assert host().uninstall() == [host().vsix]
    assert (programs_in_the_editor(), host().folder.exists(), host().uninstall()) == (None, False, [])


def test_an_entry_from_an_earlier_release_stays_the_only_server(code):
    entry = host().entry | {"env": host().entry["env"] | {"MINE": "1"}}
    host().settings.parent.mkdir(parents=True)
    host().settings.write_text(json.dumps({"servers": {"codex-workflow": entry}}))
    assert problems() == [None]
    host().install()
    assert (host().installed_entry(), programs_in_the_editor()["mcp"]) == (entry, None)

    host().settings.unlink()
    assert "out of date" in problems()[0]
    host().install()
    assert programs_in_the_editor()["mcp"]["args"][-1] == "serve"


@pytest.mark.parametrize(("script", "cause"), [(None, "not found"), ("echo No way >&2; exit 1", "No way")])
def test_without_a_working_command_the_agent_gets_the_server_and_the_user_a_file(code, capsys, script, cause):
    if script:
        code.write_text(f"#!/bin/sh\n{script}\n")
    else:
        code.unlink()
    assert host().install() == [host().settings, host().vsix]
    said = capsys.readouterr().err
    assert cause in said and "Install from VSIX" in said and str(host().vsix) in said
    assert (programs_in(host().vsix)["mcp"], problems()) == (None, [None])
    host().vsix.write_text("damaged")
    assert "out of date" in problems()[0]
    assert host().uninstall() == [host().settings, host().vsix]
    assert "uninstall it there" in capsys.readouterr().err
