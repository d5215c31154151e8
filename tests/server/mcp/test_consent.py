"""A person's decision inside the host, with the official MCP client in both eras."""

from contextlib import asynccontextmanager

import mcp
import pytest
from mcp.types import ElicitResult

from codex_workflow.testing.client import SERVE
from tests.support.planned_task import FIXED, standing

pytestmark = pytest.mark.memory_codex

YES = ElicitResult(action="accept", content={"confirm": True})
MODERN = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
ERAS = pytest.mark.parametrize("era", ["2026-07-28", "legacy"])


@pytest.fixture
def blocked(fixing):
    fixing.review()
    assert fixing.review()["phase"] == "blocked"
    return fixing


@pytest.fixture
def host(env, fixing):
    """Gives `decide`, which returns the tool's result, and the questions that the user was shown."""

    @asynccontextmanager
    async def connect(era, user):
        shown = []

        async def ask(context, params):
            shown.append(params.message)
            return user() if callable(user) else user

        async def decide(decision, **more):
            arguments = {"workflowId": fixing.workflow_id, "decision": decision, **more}
            return (await client.call_tool("codex_workflow_decide", arguments)).structured_content

        server = mcp.StdioServerParameters(command=SERVE[0], args=list(SERVE[1:]), env=env)
        async with mcp.Client(server, mode=era, elicitation_callback=user and ask) as client:
            yield decide, shown

    return connect


@pytest.mark.real_codex
@ERAS
async def test_one_more_round_a_waiver_and_acceptance(host, blocked, era):
    async with host(era, YES) as (decide, shown):
        assert "(2 reviews left)" in (await decide("fix"))["next"]
        assert (await decide("waive", ids=["c2"], note="Not\nneeded"))["phase"] == "fixing"
        assert (await decide("accept"))["outcome"] == "passed"
    assert standing(blocked.do("status")) == {"F1": "waived", "C1": "met", "C2": "waived"}
    assert shown[1].splitlines()[1:] == ["C2 (criterion): median() exists.", "The agent's reason: Not needed"]
    assert shown[2].splitlines()[1:] == ["F1 (high) stats.py:2: Empty input crashes"]


@ERAS
async def test_nothing_but_a_ticked_yes_counts(host, blocked, era):
    answers = [
        ElicitResult(action="decline", content={"confirm": True}),
        ElicitResult(action="cancel"),
        ElicitResult(action="accept", content={}),
        ElicitResult(action="accept", content={"confirm": False}),
    ]
    async with host(era, answers.pop) as (decide, _):
        while answers:
            message = (await decide("accept", note="The user agreed."))["error"]["message"]
            assert "did not confirm" in message and "run `codex-workflow decide" in message
    assert blocked.do("status")["phase"] == "blocked"


@ERAS
async def test_a_host_that_cannot_ask_gets_the_command(host, blocked, command, era):
    async with host(era, None) as (decide, _):
        message = (await decide("waive", ids=["F1", "C2"]))["error"]["message"]
    assert command(*message.split("`")[1].split()[1:]).returncode == 0
    assert blocked.do("status")["outcome"] == "passed"


@ERAS
async def test_a_yes_does_not_cover_files_that_changed_meanwhile(host, blocked, repo, era):
    async with host(era, lambda: (repo.write("stats.py", FIXED), YES)[1]) as (decide, _):
        assert (await decide("accept"))["error"]["kind"] == "stale"


def test_an_answer_counts_only_for_the_question_that_was_asked(blocked):
    def call(decision, **more):
        arguments = {"workflowId": blocked.workflow_id, "decision": decision}
        return blocked.bridge.call(
            "tools/call", name="codex_workflow_decide", arguments=arguments, _meta=MODERN, **more
        )

    yes = {"inputResponses": {"decision": YES.model_dump(exclude_none=True)}}
    state = call("fix")["requestState"]
    for attempt in (
        call("accept", **yes),
        call("accept", requestState=state, **yes),
        call("fix", requestState=state, **yes),
    ):
        assert attempt["resultType"] == "input_required"
    assert blocked.refused(blocked.do, "decide", decision="accept").kind == "wrong_phase"
    assert blocked.do("status")["phase"] == "blocked"
