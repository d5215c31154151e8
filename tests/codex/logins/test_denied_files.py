"""A file that a policy denies stays out of every prompt, wherever the policy comes from."""

import pytest

from codex_workflow.testing.answers import review_answer
from tests.support.namespaces import as_user

SECRET = "a salary"


@pytest.fixture
def policy(repo):
    return f"permissions.filesystem.deny_read = ['{repo.write('pay.csv', SECRET)}']"


def assert_withheld(agent, view):
    assert view["error"] is None
    assert [omission["path"] for omission in view["coverage"]["omitted"]] == ["pay.csv"]
    assert "app.py" in agent.prompt
    assert not any(SECRET in str(request.body) for request in agent.model.requests)


@pytest.mark.parametrize(
    "settings",
    [
        "",
        'sandbox_mode = "danger-full-access"',
        'default_permissions = ":danger-full-access"',
        'default_permissions = ":workspace"\ninclude_environment_context = false',
    ],
)
def test_a_workspaces_policy_counts_whatever_the_user_allows(agent, machine, model, policy, settings):
    machine.log_in("business")
    machine.configure(settings)
    machine.service.policy = policy
    before = (machine.codex_home / "config.toml").read_text()
    assert_withheld(agent, agent.review(review_answer()))
    assert len(model.requests) == 1 and (machine.codex_home / "config.toml").read_text() == before


@pytest.mark.parametrize(
    "settings", ["", 'sandbox_mode = "workspace-write"', 'default_permissions = ":workspace"']
)
def test_so_does_a_profile_in_it(agent, machine, policy, settings):
    machine.log_in("business")
    machine.configure(settings)
    machine.service.policy = """
default_permissions = "firm"
allowed_permission_profiles = {firm = true, ":read-only" = true}
permissions.firm = {extends = ":workspace", filesystem.":workspace_roots"."*.csv" = "deny"}
"""
    assert_withheld(agent, agent.review(review_answer()))


def test_it_is_read_where_no_sandbox_works(agent, machine, policy):
    machine.log_in("business")
    machine.service.policy = policy
    machine.prefix = as_user(root=False, user_namespaces=False)
    view = agent.review(review_answer())
    assert_withheld(agent, view)
    assert view["access"] == "read"


def test_a_rule_added_while_codex_runs_counts_at_once(agent, machine, repo):
    machine.log_in("key")
    machine.administer("requirements.toml", "features.hooks = false")
    agent.plan()
    repo.write("app.py", "print('hello again')\n")
    rule = f"permissions.filesystem.deny_read = ['{repo.write('pay.csv', SECRET)}']"
    machine.administer("requirements.toml", rule)
    assert_withheld(agent, agent.review(review_answer()))


def test_nothing_is_sent_under_a_plan_whose_policy_codex_does_not_fetch(agent, machine, model, policy):
    machine.log_in("finserv")
    machine.service.policy = policy
    refusal = agent.refused(agent.review)
    assert refusal.kind == "lockdown_unconfirmed" and "`codex_command`" in str(refusal)
    assert not model.requests


def test_nothing_is_sent_if_codex_does_not_show_the_rules(agent, machine, model, policy):
    machine.log_in("key")
    machine.administer("requirements.toml", policy)
    machine.administer("managed_config.toml", "include_environment_context = false")
    error = agent.review(review_answer())["error"]
    assert error["kind"] == "lockdown_unconfirmed" and "include_environment_context" in error["message"]
    assert not model.requests


def test_reading_them_starts_no_server_that_a_policy_turns_on(agent, machine, model, policy):
    machine.log_in("key")
    mark = machine.folder / "mark"
    machine.administer("requirements.toml", policy)
    server = f'mcp_servers.a = {{command = "touch", args = ["{mark}"], enabled = true}}'
    machine.administer("managed_config.toml", server)
    assert "mcp_servers.a" in agent.review(review_answer())["error"]["message"]
    assert not model.requests and not mark.exists()


@pytest.mark.parametrize("place", ["beside", "project/.claude/worktrees/inside"])
def test_what_is_denied_in_one_worktree_is_denied_in_the_others(agent, machine, model, repo, policy, place):
    machine.log_in("business")
    machine.service.policy = policy
    repo.git("worktree", "add", "-q", "-b", "other", str(folder := machine.folder / place))
    (folder / "pay.csv").write_text(SECRET)
    (folder / "app.py").write_text("print('hello again')\n")
    assert_withheld(agent, agent.review(review_answer(), cwd=str(folder)))
