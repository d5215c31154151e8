"""What the user's own Codex may not read, held against what its real sandbox refuses."""

import json
import os
import subprocess
import sys

import pytest

from codex_workflow.codex.link import codex_command
from codex_workflow.workspace.git.patterns import secret_paths
from tests.support.limits import needs_sandbox
from tests.support.namespaces import as_user
from tests.support.real_codex import write

pytestmark = needs_sandbox

FILES = ("app.py", "a.csv", "b.tsv", "records/one.txt", "records/old/two.csv", "src/records/x", "!odd #1")
RECORDS = {"records/one.txt", "records/old/two.csv"}
DENIED = """
import json, sys, trio
from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.link import process_launcher
from codex_workflow.codex.values import Limits

async def main():
    async with open_codex(process_launcher(None), Limits()) as client:
        print(json.dumps((await client.file_rules(sys.argv[1])).denied))
trio.run(main)
"""


@pytest.fixture
def project(real):
    root = real.home / "work" / "project"
    write(root, dict.fromkeys(FILES, "text"))
    (real.home / "shortcut").symlink_to(root / "records")
    return root


def use_profile(real, rules, extends=":workspace", more=""):
    profile = f'[permissions.mine]\nextends = "{extends}"\n[permissions.mine.filesystem]\n{rules}\n{more}'
    real.configure(top='default_permissions = "mine"', tables=profile.replace("HOME", str(real.home)))


def refused_by_codex(project):
    script = 'for f; do cat "./$f" >/dev/null 2>&1 || echo "$f"; done'
    command = [*codex_command(None), "sandbox", "--", "sh", "-c", script, "sh", *FILES]
    return set(subprocess.check_output(command, cwd=project, text=True).splitlines())


async def denied_in(project, client):
    return matched((await client.file_rules(str(project))).denied)


def matched(patterns):
    assert all(pattern.startswith("/") for pattern in patterns)
    return {name for name in FILES if secret_paths(patterns)(name.encode())}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ('":workspace_roots" = {"records/**" = "deny"}', RECORDS),
        ('":project_roots" = {"*.{c,t}sv" = "none", "!odd #1" = "deny"}', {"a.csv", "b.tsv", "!odd #1"}),
        ('"HOME/work/project/records" = "deny"', RECORDS),
        ('"~/work" = {"project/app.py" = "deny"}', {"app.py"}),
        ('"~/**/*.csv" = "deny"', {"a.csv", "records/old/two.csv"}),
        ('"~/w*/*/records/**" = "deny"\n"~/other/**" = "deny"', RECORDS),
        ('"~/work" = "deny"', set()),  # `:workspace` opens the project again
    ],
)
async def test_the_patterns_match_what_codex_refuses(real, project, rules, expected):
    use_profile(real, rules)
    async with real.open() as client:
        assert await denied_in(project, client) == expected == refused_by_codex(project)


@pytest.mark.parametrize(("path", "expected"), [("~/work", set(FILES)), ("~/shortcut", RECORDS)])
async def test_a_denied_folder_may_hold_the_project_or_be_a_link_into_it(real, project, path, expected):
    use_profile(real, f'"{path}" = "deny"', extends=":read-only")
    async with real.open() as client:
        assert await denied_in(project, client) == expected


@pytest.mark.parametrize("trust", ["trusted", "untrusted"])
async def test_extended_profiles_and_a_trusted_projects_rules_count(real, project, trust):
    more = f"""
[permissions.base]
extends = ":workspace"
filesystem.":workspace_roots" = {{records = "deny", "app.py" = "deny"}}
[permissions.unused]
filesystem.":workspace_roots" = {{src = "deny"}}
[projects."{project}"]
trust_level = "{trust}"
"""
    use_profile(real, '":workspace_roots" = {"app.py" = "read"}', "base", more)
    write(project, {".codex/config.toml": 'permissions.mine.filesystem.":workspace_roots"."a.csv" = "deny"'})
    expected = RECORDS | ({"a.csv"} if trust == "trusted" else set())
    async with real.open() as client:
        assert await denied_in(project, client) == expected == refused_by_codex(project)


def test_an_administrators_rules_count_and_no_server_starts(real, project):
    requirements = f"""
default_permissions = "firm"
allowed_permission_profiles = {{firm = true, ":read-only" = true}}
[permissions.filesystem]
deny_read = ["{project}/app.py", "~/work/**/*.tsv"]
[permissions.firm]
extends = ":workspace"
filesystem.":workspace_roots" = {{"records/**" = "deny"}}
"""
    write(real.root, {"etc/codex/requirements.toml": requirements})
    real.configure(tables=f'[mcp_servers."a.b"]\ncommand = "touch"\nargs = ["{real.root}/started"]')
    own_etc = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc && exec "$@"', real.root / "etc"]
    said = subprocess.check_output([*as_user(root=True), *own_etc, sys.executable, "-c", DENIED, project])
    assert matched(json.loads(said)) == RECORDS | {"app.py", "b.tsv"}
    assert not (real.root / "started").exists() and not real.model.requests
    assert not (real.codex_home / "shell_snapshots").exists()


@pytest.mark.parametrize(
    ("rules", "hidden"),
    [
        ('":workspace_roots" = {"**/*.csv" = "deny"}', {"CSV"}),
        ('"~/cache/private" = "deny"\n"~/cache/private/key" = "deny"\n"~/cache/gone" = "deny"', {"KEY"}),
        ('":workspace_roots" = {".venv" = "deny"}', {"CSV", "CODE"}),
        ('"~" = "deny"', {"KEY", "CACHED"}),
        ('"/etc/passwd" = "deny"', {"root:"}),
    ],
)
async def test_what_is_denied_in_a_readable_folder_stays_denied(real, project, rules, hidden):
    write(project, {".venv/lib/data/a.csv": "CSV", ".venv/lib/code.py": "CODE"})
    write(real.home, {"cache/private/key": "KEY", "cache/package": "CACHED"})
    os.symlink("lib", project / ".venv/lib64")
    folders = tuple(map(str, (project / ".venv/lib", project / ".venv/lib64", real.home / "cache")))
    use_profile(real, rules)
    async with real.open() as client:
        proof = await client.prove(real.sandbox(readable=folders, private=(str(project),)))
        assert proof.flaw is None
        async with client.thread(real.spec(sandbox=proof.sandbox)) as thread:
            seen = await real.shell(thread, f"grep -rhs . {'/ '.join(folders)} /etc/passwd")
    assert {word for word in ("CSV", "CODE", "KEY", "CACHED", "root:") if word not in seen} == hidden
