"""A model that works without end is made to answer."""

import json

import pytest
import trio

from codex_workflow.codex.link import codex_command
from codex_workflow.engine.runtime.journal import Journal
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Hold, Message, Shell, ToolCall
from tests.support.limits import needs_long_polling, needs_sandbox
from tests.support.memory_codex import Fail, Gate
from tests.support.memory_work import PASS, planned, state
from tests.support.namespaces import as_user
from tests.support.world import open_world

pytestmark = pytest.mark.usefixtures("changed_file")

NOW = "Use no more tools"


def until_told(reply):
    return lambda request: review_answer() if NOW in request.prompt else reply


@pytest.mark.parametrize(
    ("style", "reply"),
    [
        ("gpt-6.2-sol", Shell("true")),
        ("gpt-5.5", Shell("true")),
        ("gpt-6.2-sol", ToolCall("exec", "text(1)")),
        ("gpt-6.2-sol", ToolCall("exec", "for (;;) await tools.exec_command({cmd: 'true'})")),
        ("gpt-5.5", ToolCall("write_stdin", {"session_id": 1})),
        ("gpt-5.5", [Message("Still looking.", phase=None), ToolCall("no_such_tool", {})]),
    ],
    ids=["commands", "plain tools", "scripts", "one endless script", "polls", "talk and bad calls"],
)
@needs_sandbox
def test_at_its_budget_of_commands_the_model_answers(agent, model, env, style, reply):
    env.update(CODEX_WORKFLOW_TURN_COMMANDS="3", CODEX_WORKFLOW_REVIEWER_MODEL=style)
    model.script = until_told(reply)
    assert agent.review()["phase"] == "passed"
    assert len({request.thread for request in model.requests}) == 1
    assert "".join(model.requests[-1].prompts).count("+print('hello')") == 1


@pytest.mark.parametrize(
    ("style", "reply"),
    [
        ("gpt-5.5", ToolCall("read_file", {"path": "app.py"})),
        ("gpt-6.2-sol", ToolCall("exec", "for (;;) await tools.read_file({path: 'app.py'})")),
    ],
)
def test_our_reading_tools_count(agent, model, env, style, reply):
    command = [*as_user(root=False, user_namespaces=False), *codex_command(None)]
    env.update(
        CODEX_WORKFLOW_TURN_COMMANDS="3",
        CODEX_WORKFLOW_REVIEWER_MODEL=style,
        CODEX_WORKFLOW_CODEX_COMMAND=json.dumps(command),
    )
    model.script = until_told(reply)
    view = agent.review()
    assert (view["phase"], view["access"]) == ("passed", "read")


def test_at_its_budget_of_time_the_model_answers(agent, model, env):
    env["CODEX_WORKFLOW_TURN_SECONDS"] = "0.5"
    model.script = until_told(Hold())
    assert agent.review()["phase"] == "passed"
    assert "+print('hello')" in "".join(model.requests[-1].prompts)


def test_a_model_that_goes_on_fails_and_can_be_asked_again(agent, model, env):
    env["CODEX_WORKFLOW_TURN_COMMANDS"] = "3"
    model.script = lambda request: Shell("true")
    error = agent.review()["error"]
    assert error["kind"] == "over_budget" and "3 commands" in error["message"]
    model.script = until_told(Shell("true"))
    assert agent.do("resume")["phase"] == "passed"


def working(commands=0, seconds=0, then=PASS):
    async def reply(turn):
        for _ in range(commands):
            turn.item("commandExecution", command="true")
            await trio.sleep(0.01)
        for _ in range(seconds // 100):
            turn.item("reasoning")
            await trio.sleep(100)
        return then

    return reply


@pytest.mark.parametrize(
    ("replies", "cut"),
    [
        ([working(150)], None),
        ([working(151), PASS], "150 commands"),
        ([working(100, then=Fail()), working(51), PASS], "150 commands"),
        ([working(100, then="Fine."), working(51), PASS], "150 commands"),
        ([working(151), "Fine.", PASS], "150 commands"),
        pytest.param(
            [working(seconds=1000, then=Fail()), working(seconds=900), PASS],
            "30 minutes",
            marks=needs_long_polling,
        ),
    ],
    ids=["within", "over", "retry", "repair", "repair afterwards", "time"],
)
async def test_retries_and_repairs_share_the_budget(tmp_path, autojump_clock, cuts, replies, cut):
    async with open_world(tmp_path / "state") as world:
        work = await planned(await world.spawn())
        work.server.poll_rarely()
        world.codex.enqueue(*replies)
        assert state(await work.call("review"))[0] == "passed"
        assert (cuts[-1], len(world.codex.turns) - 1) == (cut, len(replies))


async def test_an_answer_that_is_read_back_still_names_its_budget(tmp_path, autojump_clock, cuts):
    async with open_world(tmp_path / "state") as world:
        work = await planned(await world.spawn())
        world.codex.enqueue(working(151), gate := Gate())
        await work.held_at(gate)
        gate.subject._answer(PASS)
        work.server.crash()
        assert state(await work.call("resume", await world.spawn()))[0] == "passed"
        assert (cuts[-1], world.codex.turns[-1]) == ("150 commands", gate.subject)


@pytest.fixture
def cuts(monkeypatch):
    """The `cut_short` of each answer that an engine in this process gets."""
    heard, ask = [], Journal.ask

    async def listening(journal, question):
        answered = await ask(journal, question)
        heard.append(answered.cut_short)
        return answered

    monkeypatch.setattr(Journal, "ask", listening)
    return heard
