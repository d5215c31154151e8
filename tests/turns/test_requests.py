"""Each request is paid for, so the model must be able to do much in one."""

import json

from codex_workflow.system.shell import system_and_shell
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import ToolCall
from tests.codex.kit import ask_once

WAITING = """
let result = await tools.exec_command({cmd: "sleep 1; echo $((6 * 7))", yield_time_ms: 250});
text(result.output);
while (result.session_id) {
  result = await tools.write_stdin({session_id: result.session_id, yield_time_ms: 240000});
  text(result.output);
}
"""


def test_the_model_is_told_to_batch_and_how_to_wait_and_it_works(agent, model):
    agent.review(ToolCall("exec", WAITING), review_answer())
    first, second = model.requests
    advice = ("into one call", "any number of them", "in the same script", system_and_shell())
    assert [words for words in advice if words not in json.dumps(first.body)] == []
    assert "42" in second.tool_outputs[0].partition("Output:")[2]


async def test_a_script_may_run_for_half_the_limit_on_silence(real):
    async with real.open(idle_turn_seconds=500) as client:
        await ask_once(client, real.spec())
    assert "Defaults to 250000 ms" in json.dumps(real.model.requests[0].body)
