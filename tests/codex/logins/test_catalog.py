"""Which models an account has, when the service is slow to say or the user's own Codex knows more."""

import json
import subprocess

import pytest

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.link import codex_command
from codex_workflow.codex.values import Limits
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import HttpError
from tests.support.codex_calls import fails, spec
from tests.support.memory_codex import MemoryCodex, Pretend


@pytest.fixture
def only_one(machine):
    """A catalog without the bundled default."""
    command = [*codex_command(None), "debug", "models", "--bundled"]
    bundled = json.loads(subprocess.check_output(command, env=machine.env))["models"]
    return [entry for entry in bundled if entry["slug"] == "gpt-5.5"]


def test_a_catalog_that_is_slow_once_is_read_again(agent, machine, service, model, only_one):
    machine.log_in("plus")
    service.catalogs = [None, only_one]
    assert agent.review(review_answer())["phase"] == "passed"
    assert model.requests[0].body["model"] == "gpt-5.5"


def test_a_model_that_the_plan_lacks_has_the_catalog_read_again(agent, machine, service, model, only_one):
    machine.log_in("plus")
    said = "The 'gpt-6.2-sol' model is not supported when using Codex with a ChatGPT account."
    assert agent.review(HttpError(400, {"detail": said}))["error"]["kind"] == "invalid_model"
    service.catalogs = [only_one]
    assert agent.do("resume", review_answer())["phase"] == "passed"
    assert [request.body["model"] for request in model.requests] == ["gpt-6.2-sol", "gpt-5.5"]


@pytest.mark.parametrize(("login", "used"), [("chatgpt", "gpt-6.2-sol"), ("apiKey", "gpt-9")])
async def test_the_default_model_of_a_newer_codex_works_with_a_notice(login, used):
    memory = MemoryCodex()
    memory.config = {"model": "gpt-9"}
    memory.intercept("account/read", Pretend({"account": {"type": login}, "requiresOpenaiAuth": True}))
    async with open_codex(memory.launch, Limits()) as client:
        choice = await client.choose_model(None, None, "high")
        async with client.thread(spec(choice=choice)) as thread:
            (notice,) = thread.notices
        assert choice.model == used and "gpt-9" in notice and "codex_command" in notice
        assert (
            await client.choose_model("gpt-9", None, "high")
        ).model == "gpt-9"  # asked for, so never replaced
        with fails("invalid_model", "codex_command"):
            await client.choose_model("gpt-10", None, "high")
