"""Starting and ending real processes."""

import os
import shutil

import pytest

from codex_workflow.codex.link import codex_command, codex_folders
from tests.support.codex_calls import ask_once, fails
from tests.support.limits import needs_sandbox, needs_sh
from tests.support.real_codex import all_ended, descendants


def shim(real, script):
    path = real.root / "my tools" / "codex shim"
    path.parent.mkdir()
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return [str(path)]


@needs_sh
async def test_a_noisy_shim_with_spaces_in_its_path_works_and_leaves_nothing(real):
    noise = "printf 'Update available!\\r\\n'; head -c 1000000 /dev/zero >&2; sleep 1000 &"
    async with real.open(shim(real, f'{noise}\n"{codex_command(None)[0]}" "$@"')) as client:
        assert await ask_once(client, real.spec()) == "done"
        assert (await client.describe()).home == str(real.codex_home)
        family = descendants()
    await all_ended(family)


@pytest.mark.parametrize(
    ("script", "reason"),
    [("echo no licence >&2; exit 3", "exit status 3: no licence"), ("exec >&-; sleep 1000", "it was ended")],
)
@needs_sh
async def test_a_codex_that_fails_to_start_is_explained(real, script, reason):
    async with real.open(shim(real, script)) as client:
        with fails("codex_unavailable", reason):
            await client.describe()
    assert descendants() == []


async def test_a_missing_program_names_the_setting(real):
    async with real.open(["no-such-codex"]) as client:
        client.warm()
        with fails("codex_unavailable", "no-such-codex.*codex_command"):
            await client.describe()


async def test_a_broken_config_is_quoted(real):
    async with real.open() as client:
        await client.describe()
        real.configure(top="this is not toml")
        with fails("codex_unavailable", "config.toml"):
            await ask_once(client, real.spec())


@needs_sandbox
@pytest.mark.parametrize("found_by", ["layout", "links"])
async def test_a_codex_that_npm_installed_locally_gets_a_sandbox(real, monkeypatch, found_by):
    scope = real.root / "node_modules" / "@openai"
    package = scope / "codex-some-platform" / "vendor" / "some-target"
    shutil.copytree(codex_folders(None)[0], package, copy_function=link_or_copy)
    command = shim(real, f'exec "{package}/bin/codex" "$@"')
    if found_by == "layout":
        (scope / "codex" / "bin").mkdir(parents=True)
        command = [shutil.move(command[0], scope / "codex" / "bin" / "codex.js")]
    # Codex links to itself only from a home that is outside the temporary folder.
    monkeypatch.setenv("TMPDIR", str(real.root if found_by == "layout" else real.state))
    async with real.open([str(command[0])]) as client:
        assert (await client.prove(real.sandbox())).flaw is None


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
