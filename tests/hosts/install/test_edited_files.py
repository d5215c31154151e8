"""Neither `install` nor `uninstall` loses what the user has added to a file of ours."""

import json
from dataclasses import replace

import pytest

from codex_workflow.hosts.install.jsonc import Jsonc
from codex_workflow.hosts.install.registry import known_hosts
from tests.hosts.install.test_install import files_in, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("run")
WITH_FILES = ["dsh", "claude-code", "opencode", "gemini", "copilot"]


def older(host):
    return replace(host, files={path: f"{text}As it used to be.\n" for path, text in host.files.items()})


def holding(folder, content):
    return [path for path, (found, _) in files_in(folder).items() if found == content]


@pytest.mark.parametrize("action", ["install", "uninstall"])
@pytest.mark.parametrize("name", WITH_FILES)
def test_each_edited_file_is_copied_out_of_the_hosts_sight(tmp_path, capsys, name, action):
    host, edits = known_hosts()[name], []
    for edit in (b"first \xff", b"second"):
        host.install()
        for path in host.files:
            edits.append(path.read_bytes() + edit)
            path.write_bytes(edits[-1])
        getattr(host, action)()
    said = capsys.readouterr().err
    for edited in edits:
        [copy] = holding(tmp_path, edited)
        assert str(copy) in said and not copy.is_relative_to(host.settings.parent)


@pytest.mark.parametrize("action", ["install", "uninstall"])
@pytest.mark.parametrize("name", WITH_FILES)
def test_the_unedited_files_of_an_earlier_version_go_quietly(tmp_path, capsys, name, action):
    host = known_hosts()[name]
    older(host).install()
    getattr(host, action)()
    host.uninstall()
    assert not capsys.readouterr().err and not files_in(tmp_path)


def test_files_from_a_version_that_kept_no_record_are_copied_once(tmp_path, capsys):
    host = known_hosts()["claude-code"]
    for path, text in {**older(host).files, host.settings: host.snippet}.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    host.install()
    [said] = capsys.readouterr().err.splitlines()
    assert "If you never edited" in said
    host.uninstall()
    assert not capsys.readouterr().err and not host.folder.exists()
    assert all(holding(tmp_path, text.encode()) for text in older(host).files.values())


def test_nothing_is_replaced_if_no_copy_can_be_kept(run, tmp_path, monkeypatch):  # noqa: F811
    run("install", "copilot")
    [path] = known_hosts()["copilot"].files
    path.write_text("mine")
    monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(path / "no folder"))
    before = files_in(tmp_path)
    assert [run(action, "copilot").exit_code for action in ("install", "uninstall")] == [1, 1]
    assert files_in(tmp_path) == before


def test_additions_to_geminis_manifest_stay_and_are_copied_when_it_goes(tmp_path):
    host = known_hosts()["gemini"]
    host.install()
    manifest = json.loads(host.settings.read_text()) | {"excludeTools": ["a"]}
    manifest["mcpServers"]["mine"] = {"command": "b"}
    host.settings.write_text(json.dumps(manifest | {"version": "0.0.1"}))
    host.install()
    assert json.loads(last := host.settings.read_bytes()) == manifest
    host.uninstall()
    assert holding(tmp_path, last) and not host.folder.exists()


def test_an_entry_on_one_line_is_not_indented_further_with_each_key():
    before = '{"mcpServers":{"codex-workflow":{"command":"my-wrapper","args":[]}}}'
    after = Jsonc("mcpServers").put(before, known_hosts()["copilot"].entry)
    assert max(len(line) - len(line.lstrip()) for line in after.splitlines()) == 8
