"""A login that changes while Codex runs. Codex fetches a workspace's policy only as it starts."""

import os

import pytest
import trio

from codex_workflow.codex.link import process_launcher
from codex_workflow.codex.rpc import Refused, Wire
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Hold
from tests.support.codex_calls import ask_once, running, spec
from tests.support.openai_service import API_KEY, token
from tests.support.real_codex import happened

SECRET = "a salary"


@pytest.fixture
def denying(machine, repo):
    """The business workspace's policy denies a file that `work` will add."""
    machine.service.policy = f"permissions.filesystem.deny_read = ['{repo.path / 'pay.csv'}']"


def work(repo):
    repo.write("app.py", "print('hello again')\n")
    repo.write("pay.csv", SECRET)


@pytest.mark.parametrize(
    ("settings", "variables"),
    [
        (
            'model_provider = "local"\nmodel = "mine"\nreview_model = "gpt-5.5"',
            {"REVIEWER_PROVIDER": "openai"},
        ),
        ("", {"PLANNER_PROVIDER": "local", "PLANNER_MODEL": "mine"}),
    ],
    ids=["local-by-default", "openai-by-default"],
)
def test_a_first_login_brings_its_policy(agent, machine, model, repo, denying, settings, variables):
    machine.configure(f'model_providers.local = {{name = "Local", base_url = "{model.url}"}}\n{settings}')
    machine.env |= {f"CODEX_WORKFLOW_{name}": value for name, value in variables.items()}
    agent.plan()
    work(repo)
    machine.log_in("business")
    view = agent.review(review_answer())
    assert view["error"] is None and "app.py" in agent.prompt
    assert [omission["path"] for omission in view["coverage"]["omitted"]] == ["pay.csv"]
    assert not any(SECRET in str(request.body) for request in model.requests)


def test_another_login_is_used_from_the_next_review_on(agent, machine, service, repo, denying):
    machine.log_in("business")
    agent.plan()
    work(repo)
    machine.log_in("key")
    assert agent.review(review_answer())["error"] is None
    assert [login for _, login in service.served] == [token("first"), API_KEY]


def test_nothing_is_sent_after_a_logout(agent, machine, model, repo, denying):
    machine.log_in("business")
    agent.plan()
    work(repo)
    (machine.codex_home / "auth.json").unlink()
    assert agent.review()["error"]["kind"] == "not_logged_in"
    assert len(model.requests) == 1


async def test_a_turn_that_is_running_is_finished_with_the_old_login(machine, model, repo, open_client):
    machine.log_in("plus")
    model.enqueue(held := Hold("done"))
    async with open_client() as client:
        choice = await client.choose_model(None, None, "high")
        async with running(ask_once, client, spec(choice=choice, shell=False)) as job:
            await happened(held.arrived)
            machine.log_in("key")
            await client.file_rules(str(repo.path))
            held.release()
    assert job.outcome == "done"


async def reply_to(wire, method, **params):
    send, receive = trio.open_memory_channel(1)
    wire.request(method, params, send.send_nowait)
    return await receive.receive()


async def test_a_process_that_started_logged_out_stays_so(machine, monkeypatch):
    """Left to itself, Codex looks for a login at the handshake, and then once a second."""
    monkeypatch.setattr(os, "environ", machine.env)
    wire = Wire(lambda method, params: None, lambda params, answer: False)
    async with process_launcher(None)("app-server") as link, trio.open_nursery() as nursery:
        nursery.start_soon(wire.read, link)
        nursery.start_soon(wire.write, link)
        too_early = await reply_to(wire, "account/read")  # any reply shows that the start is over
        machine.log_in("business")
        await reply_to(wire, "initialize", clientInfo={"name": "test", "version": "1"})
        found = await reply_to(wire, "account/read")
        nursery.cancel_scope.cancel()
    assert isinstance(too_early, Refused)
    assert found["account"] is None
