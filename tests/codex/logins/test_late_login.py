"""Codex fetches a workspace's policy only as it starts, so a process must never take up a later login."""

import os

import trio

from codex_workflow.codex.link import process_launcher
from codex_workflow.codex.rpc import Refused, Wire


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
