"""The window that we report is where the real Codex begins to summarise."""

import json
import subprocess

import pytest

from codex_workflow.codex.link import codex_command
from codex_workflow.testing import model as scripted
from tests.support.codex_calls import ask, fails
from tests.support.limits import needs_sh
from tests.support.memory_codex import Refuse


@pytest.mark.parametrize(
    ("model", "setting", "window"),
    [
        ("gpt-6.2-sol", "", 450_000),
        ("openai/gpt-6.2-sol-2027", "", 450_000),
        ("gpt-5.5", "model_context_window = 50000", 45_000),
        ("gpt-6.2-sol", "model_context_window = 2000000", 784_800),
        ("gpt-5.5", "model_auto_compact_token_limit = 30000", 30_000),
        ("llama", "model_context_window = 1000000\nmodel_auto_compact_token_limit = 900000", 244_800),
        ("llama", "model_catalog_json = 'catalog.json'", 36_000),
    ],
)
async def test_codex_summarises_a_thread_at_its_window(real, monkeypatch, model, setting, window):
    if "catalog" in setting:
        bundled = subprocess.check_output([*codex_command(None), "debug", "models", "--bundled"])  # noqa: ASYNC221
        entry = json.loads(bundled)["models"][0] | {"slug": model, "context_window": 40_000}
        (real.codex_home / "catalog.json").write_text(json.dumps({"models": [entry]}))
    real.configure(top=setting)
    sizes, usage = iter((window - 1000, window, 1, 1)), scripted._usage
    monkeypatch.setattr(scripted, "_usage", lambda *_: usage(4 * next(sizes), 0, 0))
    async with real.open() as client:
        choice = await client.choose_model(model, None, "low")
        async with client.thread(real.spec(choice=choice, shell=False)) as thread:
            for _ in range(3):
                await ask(thread)
    assert choice.window == window
    assert [request.schema is None for request in real.model.requests] == [False, False, True, False]


@needs_sh
async def test_a_codex_that_cannot_print_its_catalog_still_has_a_window(real):
    script = f'[ "$1" = debug ] || exec "{codex_command(None)[0]}" "$@"'
    async with real.open(["sh", "-c", script, "sh"]) as client:
        assert (await client.choose_model(None, None, "low")).window == 244_800


async def test_a_refused_list_of_models_comes_out_bare(client, memory):
    memory.intercept("model/list", Refuse())
    with fails("codex_unavailable"):
        await client.choose_model(None, None, "low")
