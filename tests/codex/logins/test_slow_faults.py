"""Faults that the real Codex takes long to report, or reports only in a race, in its words."""

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.values import Limits
from tests.support.codex_calls import ask_once, fails
from tests.support.memory_codex import Gate, MemoryCodex, Refuse


async def test_a_workspace_policy_that_cannot_be_fetched_is_a_network_fault():
    memory = MemoryCodex()
    said = "failed to read configuration layers: timed out waiting for cloud config bundle after 20s"
    memory.intercept("config/read", Refuse(said, -32603))
    async with open_codex(memory.launch, Limits()) as client:
        with fails("connection_lost", "Check the network"):
            await client.choose_model(None, None, "high")


async def test_a_policy_that_changes_during_a_request_is_not_blamed_on_the_users_settings():
    memory = MemoryCodex(script=lambda turn: "done")
    said = "failed to resolve feature override precedence: application network permission was revoked"
    memory.intercept("config/read", Refuse(said, -32603))
    async with open_codex(memory.launch, Limits()) as client:
        with fails("codex_unavailable", "^Codex dropped the request.*Try again"):
            await ask_once(client)
        assert memory.turns == []
        assert await ask_once(client) == "done"


async def test_codex_is_stopped_from_retrying_a_request_that_is_too_large(autojump_clock):
    async def retry(turn):
        error = {"message": "Reconnecting... 1/5", "additionalDetails": "Request too large for the model."}
        turn.emit("error", error=error, willRetry=True)
        return Gate()

    memory = MemoryCodex(script=lambda turn: retry)
    async with open_codex(memory.launch, Limits()) as client:
        with fails("context_exceeded", "Request too large"):
            await ask_once(client)
    memory.assert_clean()
