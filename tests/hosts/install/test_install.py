"""`install` and `uninstall` keep every byte that is the user's."""

import json
import os
import shutil
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_workflow.cli.main import cli
from codex_workflow.hosts.codex.hooks_file import our_places
from codex_workflow.hosts.install.jsonc import Jsonc
from codex_workflow.hosts.install.launch import Launch
from codex_workflow.hosts.install.registry import installed_hosts, known_hosts
from codex_workflow.system.quoting import powershell_line
from tests.support.limits import needs_modes

HOSTS = [
    "dsh",
    "claude-code",
    "opencode",
    "gemini",
    "copilot",
    "codex",
    "codex-implementer",
    "vscode",
    "cursor",
    "zed",
]
SAMPLES = [
    ("zed", '// Zed settings\n{\n  "theme": "Één // dark", /* } */\n  "vim_mode": true,\n}\n'),
    ("zed", '{ // mine\n\t"context_servers": {\n\t\t// "old": {},\n\t\t"a": {"args": [1,],} // a\n\t}\n}\n'),
    ("zed", "// nothing yet\n"),
    ("vscode", '{\n\t"servers": {},\n\t"inputs": []\n}\n'),
    ("vscode", '{\n  "servers": {\n  }\n}\n'),
    ("cursor", '{"mcpServers":{"a":{"command":"a"}}}\n'),
    ("cursor", "{}\n"),
    ("codex", '# mine\nmodel = "m" # why\n\n[mcp_servers.a]\ncommand = "a"\n\n[features]\nx = true\n# end\n'),
    ("copilot", '{\n  "mcpServers": {\n    "a": {"command": "a", "tools": ["*"]}\n  }\n}\n'),
    ("codex-implementer", '# mine\n[mcp_servers.codex-workflow]\ncommand = "a" # the dispatcher\n'),
    ("dsh", "# mine\n- id: a\n  disabled: !!js >-\n    true\n"),
    ("dsh", "---\n  - id: a\n    config: {b: 1}\n"),
    ("dsh", "# no rows\n[]\n"),
]
SAVED_AS = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no final newline": lambda text: text.removesuffix("\n"),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in [
        name
        for name in os.environ
        if name.startswith(("CODEX_", "XDG_", "DSH_", "CLAUDE", "COPILOT_", "GEMINI_"))
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("codex_workflow.hosts.vscode.command_line.find_code", lambda: None)
    return lambda *args: CliRunner().invoke(cli, args, catch_exceptions=False)


def given_file(host, content):
    path = known_hosts()[host].settings
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def files_in(folder):
    return {path: (path.read_bytes(), path.stat().st_ino) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("host", HOSTS)
def test_installing_twice_and_uninstalling_leaves_nothing(run, tmp_path, host):
    printed = run("install", host, "--print").stdout
    assert not files_in(tmp_path)
    assert run("install", host).exit_code == 0
    assert "".join(each.path.read_text("utf-8") for each in known_hosts()[host].shared_files) == printed
    program = known_hosts()[host].installed_entry()["command"]
    assert Path(program).is_absolute() and shutil.which(program)
    assert [(status.name, status.problem) for status in installed_hosts()] == [(host, None)]

    installed = files_in(tmp_path)
    said = run("install", host).stdout.splitlines()[0]
    assert said.startswith("Already installed") and Path(said.partition(": ")[2]).exists()
    assert host != "vscode" or "mcp.json" not in said
    run("uninstall", host, "--print")
    assert files_in(tmp_path) == installed

    assert "Removed from" in run("uninstall", host).stdout
    assert not files_in(tmp_path) and not installed_hosts()
    assert "Not installed" in run("uninstall", host).stdout


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(("host", "text"), SAMPLES, ids=[f"{host}{n}" for n, (host, _) in enumerate(SAMPLES)])
def test_the_users_bytes_survive(run, monkeypatch, tmp_path, host, text, saved_as):
    before = SAVED_AS[saved_as](text).encode()
    path = given_file(host, before)
    for state in ('a "b" \\ c', "状态"):  # the second install updates the entry
        monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(tmp_path / state))
        assert run("install", host).exit_code == 0
        assert known_hosts()[host].installed_entry()["env"] == {"CODEX_WORKFLOW_HOME": str(tmp_path / state)}
    if saved_as == "windows":
        assert b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    assert run("uninstall", host).exit_code == 0
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("host", "content", "cause"),
    [
        ("zed", '{"a": 1 "b": 2}', "line 1 column 9"),
        ("zed", "{} /* open", "not valid JSON"),
        ("vscode", '{"servers": []}', "`servers` is not"),
        ("cursor", "[]", "JSON object"),
        ("cursor", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", "model = ", "not valid TOML"),
        ("codex", 'mcp_servers = {a = {command = "a"}}\n', "not written as"),
        ("dsh", "# mine\r- id: a\r", "carriage return"),
        ("dsh", "[{id: a}]\n", "not one YAML list"),
        ("dsh", "- id: a\n---\n- id: b\n", "not one YAML list"),
        ("dsh", "- insert:\n  - name: /home/.dsh/codex-workflow/index.mjs\n", "by hand"),
    ],
)
def test_a_file_that_cannot_be_edited_safely_is_left_alone(run, tmp_path, host, content, cause):
    given_file(host, content)
    before = files_in(tmp_path)
    result = run("install", host)
    assert result.exit_code == 1 and cause in result.stderr
    assert result.stdout == run("install", host, "--print").stdout
    assert files_in(tmp_path) == before


@needs_modes
def test_a_link_stays_a_link_and_permissions_are_respected(run, tmp_path):
    path, target = given_file("dsh", "[]\n"), tmp_path / "dotfile"
    path.rename(target)
    path.symlink_to(target)
    target.chmod(0o444)
    assert "read-only" in run("install", "dsh").stderr
    assert files_in(tmp_path).keys() == {path, target}
    target.chmod(0o640)
    run("install", "dsh")
    assert path.is_symlink() and "codex-workflow" in target.read_text()
    run("uninstall", "dsh")
    assert (path.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "[]\n", 0o640)


def test_a_failed_write_leaves_the_file_whole(run, tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    given_file("cursor", '{"a": 1}')
    before = files_in(tmp_path)
    monkeypatch.setattr(os, "fsync", disk_full)
    assert "No space left" in run("install", "cursor").stderr
    assert files_in(tmp_path) == before


def test_a_moved_command_is_reported_and_repaired_keeping_the_users_additions(run):
    ours = (
        '[mcp_servers."codex-workflow"]\ncommand = "/gone" # moved\nenabled = false\n\n'
        '[mcp_servers.codex-workflow.env]\nMINE = "1"\nCODEX_HOME = "/old"\n'
    )
    rest = '\n# about b\n[mcp_servers.b]\ncommand = "b"\n'
    path = given_file("codex", ours + rest)
    assert "/gone no longer exists" in installed_hosts()[0].problem
    run("install", "codex")
    entry = tomllib.loads(path.read_text())["mcp_servers"]["codex-workflow"]
    assert (entry["enabled"], entry["env"], entry["args"][-1]) == (False, {"MINE": "1"}, "--dispatcher")
    assert "# moved" in path.read_text() and installed_hosts()[0].problem is None
    run("uninstall", "codex")
    assert path.read_text().strip() == rest.strip()


@pytest.mark.parametrize("action", ["install", "uninstall"])
def test_claude_codes_entry_under_its_former_name_is_replaced(run, action):
    old = known_hosts()["claude-code"].entry | {"env": {"MINE": "1"}}
    path = given_file("claude-code", Jsonc("mcpServers").put("", old))
    assert "install claude-code" in installed_hosts()[0].problem
    run(action, "claude-code")
    left = json.loads(path.read_text()) if path.exists() else None
    assert left == ({"mcpServers": {"codex": old}} if action == "install" else None)


@pytest.mark.parametrize(("host", "is_outdated"), [("copilot", True), ("cursor", False)])
def test_an_entry_may_have_more_options_than_ours_but_not_fewer(run, host, is_outdated):
    entry = known_hosts()[host].entry | Launch.here().server("--no-prompts")
    given_file(host, Jsonc("mcpServers").put("", entry))
    assert ("mcp-config.json is out of date" in (installed_hosts()[0].problem or "")) == is_outdated
    assert bool(installed_hosts()[0].problem) == is_outdated


THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}
CODEX_HOOKS = [
    "{}\n",
    '{"hooks": {}}\n',
    '{"hooks": {"Stop": [], "SessionEnd": [\n]}}\n',
    json.dumps({"hooks": {"Stop": [THEIRS, THEIRS], "PreToolUse": [THEIRS]}}, indent=4) + "\n",
    json.dumps({"description": "Mine", "hooks": {"SessionStart": [THEIRS]}}) + "\n",
]


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("text", CODEX_HOOKS, ids=range(len(CODEX_HOOKS)))
def test_the_users_codex_hooks_keep_their_places_and_bytes(run, monkeypatch, tmp_path, text, saved_as):
    path = given_file("codex-implementer", "").with_name("hooks.json")
    path.write_bytes(before := SAVED_AS[saved_as](text).encode())
    theirs = json.loads(text).get("hooks", {})
    for state in ("first", "second"):
        monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(tmp_path / state))
        assert run("install", "codex-implementer").exit_code == 0
        ours = known_hosts()["codex-implementer"].more_settings[0].entry
        expected = theirs | {event: [*theirs.get(event, ()), *groups] for event, groups in ours.items()}
        assert json.loads(path.read_bytes())["hooks"] == expected
    run("uninstall", "codex-implementer")
    assert path.read_bytes() == before


@pytest.mark.parametrize("text", ['{"hooks": []}', '{"hooks": {"Stop": {}}}', "{"])
def test_nothing_is_installed_beside_codex_hooks_that_cannot_be_edited(run, tmp_path, text):
    given_file("codex-implementer", "").with_name("hooks.json").write_text(text)
    before = files_in(tmp_path)
    result = run("install", "codex-implementer")
    assert result.exit_code == 1 and "hooks.json cannot be edited" in result.stderr
    assert "session-start" in result.stdout and files_in(tmp_path) == before


@pytest.mark.parametrize("is_theirs_first", [True, False])
def test_a_users_hook_in_our_codex_group_and_their_timeout_stay(run, monkeypatch, tmp_path, is_theirs_first):
    run("install", "codex-implementer")
    path = tmp_path / ".codex/hooks.json"
    settings = json.loads(path.read_text())
    [group] = settings["hooks"]["Stop"]
    group["hooks"][0]["timeout"] = 77
    group["hooks"].insert(0 if is_theirs_first else 1, THEIRS["hooks"][0])
    path.write_text(json.dumps(settings))
    monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(tmp_path / "moved"))
    run("install", "codex-implementer")
    [group] = json.loads(path.read_text())["hooks"]["Stop"]
    ours, theirs = group["hooks"][:: -1 if is_theirs_first else 1]
    assert (ours["timeout"], theirs) == (77, THEIRS["hooks"][0]) and "moved" in ours["command"]
    assert ("trust it again" in run("uninstall", "codex-implementer").stdout) != is_theirs_first
    assert json.loads(path.read_text())["hooks"]["Stop"] == [{"matcher": "", **THEIRS}]


@pytest.mark.parametrize("is_installed", [False, True])
def test_a_users_command_with_the_name_of_ours_is_kept(run, tmp_path, is_installed):
    theirs = tmp_path / ".config/opencode/commands/codex-review.md"
    theirs.parent.mkdir(parents=True)
    if is_installed:
        run("install", "opencode")
    theirs.write_text("Run codex-workflow review my way.\n")
    before = files_in(tmp_path)[theirs]
    assert f"{theirs} is not ours" in run("install", "opencode").stdout
    assert [status.problem for status in installed_hosts()] == [None]
    run("uninstall", "opencode")
    assert files_in(tmp_path) == {theirs: before}


def test_the_files_of_an_earlier_version_are_replaced(run):
    run("install", "opencode")
    files = known_hosts()["opencode"].files
    for path, text in files.items():
        path.write_text(text + "As it used to be.\n")
    run("install", "opencode")
    assert {path: path.read_text("utf-8") for path in files} == files


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("copilot", ".copilot/hooks/codex-workflow.json"),
        ("claude-code", ".claude/skills/codex-workflow/hooks/hooks.json"),
        ("gemini", ".gemini/extensions/codex-workflow/gemini-extension.json"),
    ],
)
def test_a_users_file_in_the_place_of_one_that_we_need_stops_the_install(run, tmp_path, host, name):
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text('{"name": "mine"}')
    before = files_in(tmp_path)
    result = run("install", host)
    assert result.exit_code == 1 and str(tmp_path / name) in result.stderr
    run("uninstall", host)
    assert files_in(tmp_path) == before


def test_a_hook_is_quoted_for_powershell_and_still_known_as_ours():
    launch = Launch((r"C:\Ann's $tools\codex-workflow.EXE",), {"CODEX_HOME": "C:\\Ann’s"})
    line = powershell_line(launch.hook("codex", "stop"))
    assert line == r"& 'C:\Ann''s $tools\codex-workflow.EXE' 'hook' 'codex' 'stop' 'CODEX_HOME=C:\Ann’’s'"
    assert our_places(json.dumps({"hooks": {"Stop": [THEIRS, {"hooks": [{"command": line}]}]}})) == {
        ("Stop", 1, 0): "stop"
    }


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"s": {"a": 1, // a\n "codex-workflow": {}}}', '{"s": {"a": 1 // a\n }}'),
        ('{"s": {"a": 1,\n "codex-workflow": {} /* b */,\n}}', '{"s": {"a": 1, /* b */\n}}'),
    ],
)
def test_an_entry_pasted_anywhere_can_be_removed(before, after):
    assert Jsonc("s").remove(before) == after


KEYS = st.sampled_from(["s", "a", "//", '"', "/*"])
VALUES = st.recursive(
    KEYS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=5
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.dictionaries(KEYS, st.dictionaries(KEYS, VALUES)), st.sampled_from([None, 0, 2, "\t"]))
def test_an_edit_agrees_with_a_strict_parser_and_can_be_undone(document, indent):
    before = json.dumps(document, indent=indent)
    after = Jsonc("s").put(before, {"command": "c"})
    assert json.loads(after) == document | {"s": document.get("s", {}) | {"codex-workflow": {"command": "c"}}}
    assert Jsonc("s").remove(after) == before
