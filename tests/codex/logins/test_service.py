"""A logged-in Codex and its service, with each kind of login and on each transport."""

import json
import sys

import pytest

from codex_workflow.codex.link import codex_command
from codex_workflow.system.shell import system_and_shell
from codex_workflow.testing.answers import reply_answer, review_answer
from codex_workflow.testing.model import Compaction, Dropped, HttpError, Shell, StreamError, ToolCall
from tests.support.limits import needs_sandbox
from tests.support.openai_service import HANG_UP, over, token

TOO_LARGE = "Request too large for gpt-6.2-sol on tokens per min (TPM): Limit 30000, Requested 50000."
# The bridge, without its minute of waiting, which tests/engine/runtime tests in virtual time.
IMPATIENT = """
from codex_workflow.__main__ import main
from codex_workflow.engine.runtime import retries
retries._REFILL_SECONDS = 0
main()
"""
WAITING = """
let result = await tools.exec_command({cmd: "sleep 1; echo $((6 * 7))", yield_time_ms: 250});
text(result.output);
while (result.session_id) {
  result = await tools.write_stdin({session_id: result.session_id, yield_time_ms: 240000});
  text(result.output);
}
"""


@over("plus-websocket", "plus-http", "key-websocket", "key-http")
def test_a_review_outlasts_a_dropped_stream_at_the_ordinary_price(agent, machine, model, transport):
    machine.configure('service_tier = "fast"\nreview_model = "gpt-6.1-sol"\nmodel = "gpt-5.5"')
    assert agent.review(Dropped(), review_answer())["phase"] == "passed"
    assert [via for via, _ in machine.service.served] == [transport] * 2
    assert {(each.body["model"], each.body.get("service_tier")) for each in model.requests} == {
        ("gpt-6.1-sol", None)
    }


@over("plus-websocket", "key-http")
def test_a_request_too_large_for_the_rate_limit_is_an_overflow(agent, machine, model, transport):
    model.script = lambda request: StreamError("rate_limit_exceeded", TOO_LARGE)
    error = agent.review()["error"]
    assert error["kind"] == "context_exceeded" and "Limit 30000" in error["message"]


@over("plus-websocket", "key-http")
def test_a_bare_429_that_only_large_requests_get_makes_the_parts_smaller(
    agent, machine, model, repo, transport
):
    machine.serve = (sys.executable, "-c", IMPATIENT, "serve")
    for name in ("a.py", "b.py"):
        repo.write(name, "".join(f"{name[0]}{n} = {n}\n" for n in range(2000)))

    def limited(request):
        if "a1999" in request.prompt and "b1999" in request.prompt:
            return HttpError(429, {"error": {"message": TOO_LARGE, "code": "rate_limit_exceeded"}})
        return review_answer() if request.kind == "review" else reply_answer("OK")

    model.script = limited
    view = agent.review()
    refused, tiny, *parts = model.requests
    assert view["phase"] == "passed" and len(parts) >= 2 and tiny.size < refused.size / 10
    assert view["usage"]["turns"] == len(model.requests)


@over("plus-websocket", "key-http")
def test_a_rejected_config_sends_nothing_to_the_default_provider(agent, machine, service, transport):
    machine.configure('model_provider = "mine"\napproval_policy = "sometimes"')
    refusal = agent.refused(agent.review)
    assert "approval_policy" in str(refusal) and str(machine.codex_home / "config.toml") in str(refusal)
    assert "codex_command" in str(refusal)  # a newer Codex may know the value
    assert not service.served


def test_a_profile_in_the_command_is_pointed_to_the_settings(agent, machine, transport):
    machine.env["CODEX_WORKFLOW_CODEX_COMMAND"] = json.dumps([*codex_command(None), "--profile", "own"])
    assert "`reviewer_profile`" in str(agent.refused(agent.review))


@needs_sandbox
def test_the_model_is_told_to_batch_and_how_to_wait_and_it_works(agent, model, transport):
    agent.review(ToolCall("exec", WAITING), review_answer())
    first, second = model.requests
    advice = ("in one call", "any number of them", "tools.write_stdin", system_and_shell())
    assert [words for words in advice if words not in json.dumps(first.body)] == []
    assert "42" in second.tool_outputs[0].partition("Output:")[2]


@over("plus-websocket", "key-http")
def test_an_answer_after_the_services_summary_is_discarded(agent, machine, model, transport):
    machine.configure("model_auto_compact_token_limit = 20000")
    long_call = Shell("true # " + "x" * 120_000)
    from_summary = review_answer(summary="From a summary.")
    view = agent.review(long_call, Compaction(), from_summary, review_answer())
    assert view["phase"] == "passed" and "From a summary." not in json.dumps(view)
    assert "print('hello')" in model.requests[-1].prompt and len(model.requests) == 4


def test_an_escalation_is_declined_where_approvals_must_be_on_request(agent, machine, model, transport):
    machine.administer("requirements.toml", 'allowed_approval_policies = ["untrusted", "on-request"]')
    escape = {"sandbox_permissions": "require_escalated", "justification": "To test."}
    view = agent.review(Shell("cat app.py"), Shell(f"touch {machine.folder}/out", escape), review_answer())
    read, escalated = model.requests[-1].tool_outputs
    assert (view["phase"], view["access"]) == ("passed", "run") and not view.get("notices")
    assert "hello" in read and "rejected" in escalated and not (machine.folder / "out").exists()


@pytest.mark.parametrize("kind", ["key", "plus"])
def test_a_401_in_a_turn_is_a_login_problem(agent, machine, service, model, kind):
    machine.log_in(kind)
    model.script = lambda request: HttpError(401, "Who are you?")
    error = agent.review()["error"]
    assert error["kind"] == "not_logged_in" and "codex-workflow login" in error["message"]
    assert {via for via, _ in service.served} == {"websocket", "http"}  # Codex falls back before it gives up


def test_an_old_token_is_renewed(agent, machine, service):
    machine.log_in("plus")
    service.accepted = {token("renewed")}
    assert agent.review(review_answer())["phase"] == "passed"
    assert token("renewed") in (machine.codex_home / "auth.json").read_text()


@pytest.mark.parametrize("renewable", [True, False])
def test_a_rejected_chatgpt_login_is_a_login_problem(agent, machine, service, renewable):
    machine.log_in("plus")
    service.account_status = 401
    service.accepted = service.accepted if renewable else set()
    refusal = agent.refused(agent.review)
    assert refusal.kind == "not_logged_in" and "codex-workflow login" in str(refusal)


@pytest.mark.parametrize("status", [503, HANG_UP])
def test_doctor_names_a_network_fault(machine, service, doctor, status):
    machine.log_in("plus")
    service.account_status = status
    login = doctor()["login"]
    assert login["state"] == "failed" and "Check the network" in login["detail"]


@pytest.mark.parametrize("websockets", [True, False])
def test_a_review_outlasts_a_fault_in_looking_up_the_account(agent, machine, service, model, websockets):
    machine.log_in("plus")
    service.account_status, service.websockets = 503, websockets
    model.enqueue(review_answer())
    with machine.bridge() as bridge:
        bridge.call("session/attach", sessionId="s", cwd=agent.cwd)
        call = bridge.begin("workflow/reviewOnly", sessionId="s", cwd=agent.cwd, implementationSummary="Done")
        while "Trying again" not in (said := json.dumps(message := bridge.read())):
            assert message.get("id") != call, said
        assert "Check the network" in said
        service.account_status = 200
        assert bridge.result(call)["phase"] == "passed"


def test_a_fault_in_looking_up_the_account_does_not_let_an_unknown_plan_through(
    agent, machine, service, model
):
    machine.log_in("finserv")
    service.account_status = 503
    model.enqueue(review_answer())
    with machine.bridge() as bridge:
        bridge.call("session/attach", sessionId="s", cwd=agent.cwd)
        call = bridge.begin("workflow/reviewOnly", sessionId="s", cwd=agent.cwd, implementationSummary="Done")
        while "Trying again" not in (said := json.dumps(message := bridge.read())):
            assert message.get("id") != call, said
        service.account_status = 200
        assert bridge.result(call)["error"]["kind"] == "lockdown_unconfirmed" and not model.requests
