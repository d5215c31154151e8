"""What the user is told when Codex or the service refuses."""

import json

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import HttpError, StreamError
from tests.support.codex_calls import ask, ask_once, fails

pytestmark = pytest.mark.usefixtures("changed_file")

OUTDATED = "The 'gpt-9' model requires a newer version of Codex. Please upgrade to the latest app or CLI."


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('profile = "local"', "profile"),
        ("model = ", "config.toml:1:"),
        ('approval_policy = "sometimes"', "approval_policy"),
    ],
)
def test_a_rejected_config_is_named_until_it_is_corrected(agent, model, command, configure, line, named):
    file = configure(line)
    refusal = agent.refused(agent.review)
    checks = json.loads(command("doctor", "--offline", "--json").stdout)["checks"]
    [failed] = [check["detail"] for check in checks if check["state"] == "failed"]
    assert str(file) in failed and named in failed and failed == str(refusal)
    assert not model.requests
    file.write_text(file.read_text().removeprefix(line))
    assert agent.review(review_answer())["phase"] == "passed"


def test_a_trusted_projects_rejected_config_is_named(agent, model, repo, configure):
    configure(f'projects.{json.dumps(str(repo.path))}.trust_level = "trusted"')
    repo.write(".codex/config.toml", 'approval_policy = "sometimes"')
    try:
        message = agent.review()["error"]["message"]
    except Refused as refusal:
        message = str(refusal)
    assert f"Correct {repo.path / '.codex' / 'config.toml'}" in message and not model.requests


@pytest.mark.parametrize(
    "reply", [HttpError(400, {"detail": OUTDATED}), HttpError(403, OUTDATED), StreamError("other", OUTDATED)]
)
def test_a_model_that_needs_a_newer_codex_gets_our_remedy(agent, reply):
    error = agent.review(reply)["error"]
    assert error["kind"] == "invalid_model" and "Upgrade codex-workflow" in error["message"]
    assert "{" not in error["message"] and "latest app" not in error["message"]


@pytest.mark.parametrize(
    "reply",
    [
        HttpError(400, "No such region."),
        HttpError(403, {"detail": [{"msg": "No such region."}]}),
        HttpError(400, {"error": json.dumps({"error": {"message": "No such region."}})}),
    ],
)
async def test_a_json_body_is_reduced_to_its_message(real, reply):
    real.model.enqueue(reply)
    async with real.open() as client:
        with fails("model_error", r"^[^{]*: No such region\.[^}]*$"):
            await ask_once(client, real.spec(shell=False))


async def test_other_providers_overflows_are_known(real):
    overflows = [
        HttpError(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        HttpError(400, "This model's maximum context length is 8192 tokens. However, you requested 9000."),
        HttpError(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192)."),
        HttpError(400, "the request exceeds the available context size, try increasing it"),
        HttpError(422, {"message": "Input is too long for requested model."}),
        HttpError(413, "Request Entity Too Large"),
        StreamError("invalid_request_error", "Context length exceeded."),
    ]
    async with real.open() as client, client.thread(real.spec(shell=False)) as thread:
        for reply in overflows:
            real.model.enqueue(reply)
            with fails("context_exceeded"):
                await ask(thread)
        real.model.enqueue(
            StreamError("rate_limit_exceeded", "Slow down, or reduce the length of the messages.")
        )
        with fails("rate_limited"):
            await ask(thread)
