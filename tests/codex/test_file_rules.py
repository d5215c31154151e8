"""Reading what the user's Codex settings and a policy say about a project's files."""

import json

import pytest

from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.denials import Rule, ignore_patterns
from codex_workflow.codex.values import FileRules
from tests.support.codex_calls import ask_once, fails, spec
from tests.support.memory_codex import Pretend
from tests.support.memory_process import MemoryProcess
from tests.support.real_codex import write

NAMES = "project_doc_fallback_filenames"


@pytest.mark.parametrize(("projects_names", "reads"), [(None, 1), ([], 2), (["THEIRS.md"], 2)])
async def test_only_the_user_names_the_guidance_files(real, monkeypatch, projects_names, reads):
    project = str(real.workspace)
    real.configure(f'{NAMES} = ["MINE.md"]', f'[projects.{json.dumps(project)}]\ntrust_level = "trusted"')
    if projects_names is not None:
        write(real.workspace, {".codex/config.toml": f"{NAMES} = {json.dumps(projects_names)}"})
    methods, call = [], AppServer.call

    async def counted(server, method, params, **options):
        methods.append(method)
        return await call(server, method, params, **options)

    monkeypatch.setattr(AppServer, "call", counted)
    async with real.open() as client:
        assert await client.file_rules(project) == FileRules((), ("MINE.md",), under_policy=False)
    assert methods.count("config/read") == reads


async def test_a_codex_that_never_shows_a_policys_rules_has_timed_out(client, autojump_clock, memory):
    memory.requirements = {"allowLoginShell": False}
    memory.intercept("thread/inject_items", Pretend())
    with fails("codex_timeout", "which files its policy denies"):
        await client.file_rules("/ws")
    assert (await client.file_rules("/ws")).under_policy


async def test_no_thread_starts_under_a_policy_that_is_newer_than_its_rules(client, autojump_clock, memory):
    rules = await client.file_rules("/ws")
    memory.requirements = {"allowLoginShell": False}
    with fails("lockdown_unconfirmed", "just come into force"):
        await ask_once(client, spec(under_policy=rules.under_policy))
    assert not memory.threads


async def test_a_codex_that_dies_before_it_shows_them_has_exited(client, autojump_clock, memory, monkeypatch):
    async def die():
        memory.processes[-1].kill()

    memory.requirements = {"allowLoginShell": False}
    monkeypatch.setattr(MemoryProcess, "_on_thread_inject_items", lambda *_: ({}, die))
    with fails("codex_exited"):
        await client.file_rules("/ws")


@pytest.mark.parametrize(
    ("denied", "patterns"),
    [("other/pay/*.csv", ("/pay/*.csv",)), ("other", ()), ("other/**", ()), ("oth*", ())],
)
def test_a_rule_for_another_worktree_counts_unless_it_denies_all_of_that(tmp_path, denied, patterns):
    rules = [Rule.parse(str(tmp_path), denied, denies=True)]
    assert ignore_patterns(rules, str(tmp_path / "here"), [str(tmp_path / "other")]) == patterns
