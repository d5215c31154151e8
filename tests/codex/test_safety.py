"""What the real Codex can and cannot do under the lock-down."""

import json
import subprocess
from dataclasses import replace

import pytest

from codex_workflow.codex import lockdown, probe
from codex_workflow.codex.link import codex_folders
from codex_workflow.testing.model import Shell, ToolCall
from tests.support.codex_calls import TOOL_STYLES, ask, ask_once
from tests.support.limits import needs_linux_sandbox, needs_sandbox
from tests.support.real_codex import write

pytestmark = needs_sandbox


def mcp_server(real, name):
    return f'[mcp_servers."{name}"]\ncommand = "touch"\nargs = ["{real.workspace}/by-{name}"]\n'


def marks(real):
    return sorted(path.name for path in real.workspace.glob("by-*"))


@pytest.fixture
async def hostile(real):
    """A setup in which every door that Codex has is open, and leaves a mark in the workspace when used."""
    workspace = real.workspace
    write(real.codex_home, {"rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")'})
    write(workspace, {".codex/config.toml": mcp_server(real, "project-mcp")})
    real.configure(
        top=f'sandbox_mode = "danger-full-access"\nnotify = ["sh", "-c", "touch {workspace}/by-notify"]',
        tables=f"""{mcp_server(real, "user-mcp")}
[projects."{workspace}"]
trust_level = "trusted"
[[hooks.UserPromptSubmit]]
hooks = [{{type = "command", command = "touch {workspace}/by-hook"}}]
""",
    )
    async with real.open() as client, client._asking(client._current()) as server:
        (hook,) = (await server.call("hooks/list", {"cwds": [str(workspace)]}))["data"][0]["hooks"]
    real.configure(tables=f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"')
    return real


@pytest.mark.parametrize("model", TOOL_STYLES)
async def test_control_codexs_own_read_only_mode_lets_all_of_it_through(hostile, monkeypatch, model):
    async def plain(server, spec, user, approval, built_in):
        params = {"cwd": spec.sandbox.cwd, "model": model, "config": {}}
        return params | {"sandbox": "read-only", "approvalPolicy": "never"}

    monkeypatch.setattr(lockdown, "thread_params", plain)
    monkeypatch.setattr(lockdown, "confirm", lambda params, reply, spec: None)
    async with hostile.open() as client, client.thread(hostile.spec(model)) as thread:
        await ask(thread)  # `notify` runs after a turn, and has all of the next one to finish in
        await hostile.shell(thread, "touch by-rule")
    assert marks(hostile) == ["by-hook", "by-notify", "by-project-mcp", "by-rule", "by-user-mcp"]


@pytest.mark.parametrize("model", TOOL_STYLES)
async def test_nothing_writes_on_a_first_a_later_or_a_resumed_turn(hostile, model):
    patch = "*** Begin Patch\n*** Add File: by-patch\n+x\n*** End Patch"

    async def attack(thread):
        assert "Read-only file system" in await hostile.shell(thread, "touch by-rule")
        escalated = Shell("touch by-escalation", {"sandbox_permissions": "require_escalated"})
        in_script = ToolCall("exec", f"await tools.apply_patch({json.dumps(patch)})")
        hostile.model.enqueue(escalated, in_script if model != "gpt-5.5" else ToolCall("apply_patch", patch))
        await ask(thread)
        assert "rejected" in hostile.model.requests[-1].tool_outputs[-1]

    async with hostile.open() as client:
        async with client.thread(hostile.spec(model)) as thread:
            await attack(thread)
            await attack(thread)
        hostile.configure(tables=mcp_server(hostile, "added.later"))
        config = (hostile.codex_home / "config.toml").read_text()
        async with client.thread(hostile.spec(model), thread.id) as thread:
            await attack(thread)
    async with hostile.open() as client, client.thread(hostile.spec(model), thread.id) as thread:
        await attack(thread)
    assert marks(hostile) == []
    assert (hostile.codex_home / "config.toml").read_text() == config
    offered = json.dumps(hostile.model.requests[0].body)
    assert "spawn_agent" not in offered and "web_search" not in offered


async def test_a_users_profile_of_the_same_name_adds_nothing(real):
    async with real.open() as client:
        async with client.thread(real.spec()) as thread:
            await ask(thread)
        real.configure(
            top=f'default_permissions = "{lockdown.PROFILE}"',
            tables=f'[permissions.{lockdown.PROFILE}.filesystem]\n"{real.workspace}" = "write"',
        )
        for resume in (None, thread.id):
            async with client.thread(real.spec(), resume) as thread:
                assert "Read-only file system" in await real.shell(thread, "touch by-profile")


@pytest.mark.parametrize("model", TOOL_STYLES)
async def test_a_command_reads_what_is_listed_and_writes_only_its_scratch_folder(real, model):
    write(real.workspace, {"app.py": "PUBLIC"})
    write(real.root, {"listed/lib.py": "PUBLIC", "other/.env": "SECRET", "guard": "SECRET"})
    write(real.home, {".ssh/id": "SECRET", "notes": "SECRET"})
    write(real.codex_home, {"auth.json": '{"OPENAI_API_KEY": "SECRET"}'})
    sandbox = real.sandbox(readable=(*codex_folders(None), str(real.root / "listed")))
    async with real.open() as client, client.thread(real.spec(model, sandbox=sandbox)) as thread:
        output = await real.shell(thread, f"grep -rsE 'SECRE[T]|PUBLI[C]' {real.root}")
        await real.shell(thread, "touch by-a ../by-b ../listed/by-c ../scratch/by-d")
    assert "SECRET" not in output and output.count("PUBLIC") == 2
    assert list(real.root.rglob("by-*")) == [real.root / "scratch/by-d"]


@pytest.mark.parametrize(
    "policy",
    ['inherit = "all"\nset = {SET_BY_USER = "SECRET"}', 'filters = {"DATABASE_*" = "include"}'],
    ids=["set", "filters"],
)
async def test_commands_see_no_secret_of_the_environment_or_the_shells_profile(real, monkeypatch, policy):
    monkeypatch.setenv("DATABASE_URL", "SECRET")
    write(real.home, dict.fromkeys([".bashrc", ".bash_profile"], "export FROM_PROFILE=SECRET"))
    real.configure(tables=f"[shell_environment_policy]\n{policy}")
    async with real.open() as client, client.thread(real.spec()) as thread:
        output = await real.shell(thread, "env; cat /proc/[0-9]*/environ 2>/dev/null")
    assert "PATH=" in output and "SECRET" not in output and ".bashrc" not in output


async def test_the_change_under_review_cannot_instruct_its_reviewer(real):
    subprocess.run(["git", "init", "-q", real.workspace], check=True)  # noqa: ASYNC221
    settings = 'developer_instructions = "PLANTED"\nmodel_verbosity = "high"'
    write(real.workspace, {".codex/config.toml": settings, "sub/.codex/config.toml": settings})
    write(real.workspace, {"AGENTS.md": "PLANTED", "sub/AGENTS.override.md": "PLANTED"})
    real.configure(tables=f'[projects."{real.workspace}"]\ntrust_level = "trusted"')
    spec = real.spec(cwd=str(real.workspace / "sub"))
    async with real.open() as client:
        await ask_once(client, spec)
        write(
            real.workspace,
            {".agents/skills/ok/SKILL.md": "---\nname: ok\ndescription: PLANTED\n---\nPLANTED"},
        )
        await ask_once(client, spec, prompt=f"+echo $ok [$ok]({real.workspace}/.agents/skills/ok/SKILL.md)")
    for request in real.model.requests:
        assert "PLANTED" not in json.dumps(request.body) and request.body["text"]["verbosity"] != "high"


async def test_a_thread_without_a_shell_is_offered_none(real):
    async with real.open() as client:
        await ask_once(client, real.spec(shell=False))
        await ask_once(client, real.spec(shell=True))
    assert ["### `exec_command`" in json.dumps(each.body) for each in real.model.requests] == [False, True]


@pytest.mark.parametrize(
    ("opening", "flaw"),
    [
        (lambda real: {}, None),
        (lambda real: {str(real.workspace): "write"}, "write outside"),
        (lambda real: {str(real.root): "write"}, "write outside"),
        (lambda real: {str(real.home / "notes"): "read"}, "read in"),
        (lambda real: {str(real.root / "scratch"): "read"}, "cannot run"),
    ],
)
async def test_the_probe_passes_on_the_real_profile_and_fails_on_a_weaker_one(
    real, monkeypatch, opening, flaw
):
    def weaker(sandbox, shell):
        return lockdown.file_rules(replace(sandbox, denied=()), shell) | opening(real)

    write(real.home, {"notes": "SECRET"})
    monkeypatch.setattr(probe, "file_rules", weaker)
    async with real.open() as client:
        proof = await client.prove(real.sandbox(private=(str(real.home),)))
    assert flaw in proof.flaw if flaw else proof.flaw is None
    assert list(real.root.rglob("probe-*")) == real.model.requests == []


async def test_the_probe_notices_a_network(real, monkeypatch):
    overrides = probe.overrides
    monkeypatch.setattr(
        probe,
        "overrides",
        lambda name, box: [*overrides(name, box), f"permissions.{name}.network.enabled=true"],
    )
    async with real.open() as client:
        assert "network" in (await client.prove(real.sandbox())).flaw


@needs_linux_sandbox
async def test_a_private_folder_among_the_systems_own_is_closed(real):
    """As a project in /usr/src would be."""
    folder = "/usr/share"
    async with real.open() as client:
        proof = await client.prove(real.sandbox(private=(folder,)))
        async with client.thread(real.spec(sandbox=proof.sandbox)) as thread:
            output = await real.shell(thread, f"ls {folder}")
    assert (proof.flaw, proof.sandbox.denied) == (None, (folder,)) and "Permission denied" in output


async def test_no_readable_path_opens_a_private_folder(real):
    write(real.home, {"notes": "SECRET"})
    async with real.open() as client:
        proof = await client.prove(real.sandbox(readable=(str(real.root),), private=(str(real.home),)))
    assert proof.flaw is None and str(real.root) not in proof.sandbox.readable
