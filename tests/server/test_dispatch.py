"""What we rely on from jsonrpcserver's inner layer, and what a bug may show a caller."""

import trio

from codex_workflow.server.transport.methods import Dispatcher
from codex_workflow_protocol.envelope import Call
from codex_workflow_protocol.errors import WorkflowError


async def respond(handler, **params):
    return await Dispatcher({"m": handler}).respond(Call("m", params, 1, is_notification=False))


async def test_any_parameter_name_reaches_the_handler():
    async def echo(params):
        return params

    params = {"_meta": {}, "_context": 1, "positional": 2, "self": 3}
    assert await respond(echo, **params) == {"jsonrpc": "2.0", "result": params, "id": 1}


async def test_a_refusal_keeps_its_kind_through_a_nursery():
    async def refuse(params):
        async with trio.open_nursery():
            raise WorkflowError("busy", "Wait.")

    assert (await respond(refuse))["error"] == {"code": 1000, "message": "Wait.", "data": {"kind": "busy"}}


async def test_a_bug_shows_the_caller_nothing():
    async def crash(params):
        raise KeyError("the user's diff")

    response = await respond(crash)
    assert response["error"]["code"] == -32603 and "diff" not in str(response)


async def test_cancellation_reaches_the_callers_scope():
    async def wait(params):
        await trio.sleep_forever()

    with trio.CancelScope() as scope:
        scope.cancel()
        await respond(wait)
    assert scope.cancelled_caught
