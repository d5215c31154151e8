"""A provider or a profile for each role."""

import pytest

from codex_workflow.settings import parse_project
from codex_workflow.testing.answers import review_answer
from tests.support.codex_calls import fails
from tests.support.openai_service import API_KEY


@pytest.fixture
def local(model):
    """The scripted model, without the service in front of it."""
    return f'model_providers.local = {{name = "Local", base_url = "{model.url}"}}'


def plan_and_review(agent, repo):
    agent.plan()
    repo.write("app.py", "print('hello again')\n")
    agent.review(review_answer())
    return [(request.kind, request.body["model"]) for request in agent.model.requests]


def test_review_model_is_only_the_reviewers_default(agent, machine, repo):
    machine.log_in("key")
    machine.configure('model = "gpt-5.5"\nreview_model = "gpt-6.1-sol"')
    assert plan_and_review(agent, repo) == [("plan", "gpt-5.5"), ("review", "gpt-6.1-sol")]


def test_a_role_with_a_provider_of_its_own_needs_no_login(agent, machine, service, local):
    machine.configure(f'{local}\nreview_model = "gpt-6.1-sol"')
    machine.env |= {"CODEX_WORKFLOW_REVIEWER_PROVIDER": "local", "CODEX_WORKFLOW_REVIEWER_MODEL": "mine"}
    assert agent.refused(agent.call, "start", cwd=agent.cwd, task="Plan.").kind == "not_logged_in"
    assert agent.review(review_answer())["phase"] == "passed"
    assert agent.model.requests[0].body["model"] == "mine" and not service.served


def test_one_role_can_use_openai_where_the_default_is_local(agent, machine, service, repo, local):
    machine.configure(f'{local}\nmodel_provider = "local"\nmodel = "mine"\nreview_model = "gpt-5.5"')
    machine.env |= {"CODEX_WORKFLOW_REVIEWER_PROVIDER": "openai", "CODEX_API_KEY": API_KEY}
    assert plan_and_review(agent, repo) == [("plan", "mine"), ("review", "gpt-5.5")]
    assert service.served == [("websocket", API_KEY)]


def test_a_profile_gives_its_model_and_provider(agent, machine, service, repo, local):
    machine.log_in("key")
    machine.configure('model = "gpt-5.5"\nreview_model = "gpt-6.1-sol"')
    settings = 'model_provider = "local"\nmodel = "mine"\nmodel_reasoning_effort = "medium"'
    (machine.codex_home / "own.config.toml").write_text(f"{local}\n{settings}")
    (machine.codex_home / "quick.config.toml").write_text('service_tier = "fast"')
    machine.env |= {"CODEX_WORKFLOW_REVIEWER_PROFILE": "own", "CODEX_WORKFLOW_PLANNER_PROFILE": "quick"}
    assert plan_and_review(agent, repo) == [("plan", "gpt-5.5"), ("review", "mine")]
    plan, review = (request.body for request in agent.model.requests)
    assert plan["service_tier"] == "priority" and review["reasoning"]["effort"] == "medium"
    assert len(service.served) == 1 and "service_tier" not in review


def test_what_a_profile_denies_is_not_sent(agent, machine, repo):
    machine.log_in("key")
    rules = '[permissions.mine.filesystem]\n":workspace_roots" = {"records/**" = "deny"}'
    (machine.codex_home / "own.config.toml").write_text(f'default_permissions = "mine"\n{rules}')
    machine.env["CODEX_WORKFLOW_REVIEWER_PROFILE"] = "own"
    repo.write("records/one.txt", "A patient's name.\n")
    repo.write("app.py", "x = 1\n")
    view = agent.review(review_answer())
    assert [omission["path"] for omission in view["coverage"]["omitted"]] == ["records/one.txt"]
    assert "x = 1" in agent.prompt and "patient" not in agent.prompt


@pytest.mark.parametrize("text", [None, "model = 5"])
def test_a_profile_that_is_missing_or_wrong_is_named(agent, machine, text):
    machine.log_in("key")
    machine.env["CODEX_WORKFLOW_REVIEWER_PROFILE"] = "own"
    if text:
        (machine.codex_home / "own.config.toml").write_text(text)
    refusal = agent.refused(agent.review)
    assert refusal.kind == "invalid_settings" and "own.config.toml" in str(refusal)


def test_a_provider_that_a_policy_replaces_gets_nothing(agent, machine, model, local):
    machine.log_in("business")
    machine.service.policy = f'model_provider = "local"\n{local}'
    machine.env["CODEX_WORKFLOW_REVIEWER_PROVIDER"] = "openai"
    assert "model_provider" in agent.review(review_answer())["error"]["message"] and not model.requests


@pytest.mark.parametrize(
    "key", ["planner_provider", "reviewer_provider", "planner_profile", "reviewer_profile"]
)
def test_a_project_cannot_choose_where_code_goes(key):
    with fails("invalid_settings", "only be set by the user"):
        parse_project(f'{key} = "theirs"'.encode())
