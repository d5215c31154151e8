"""An administrator's policy beats our settings."""

import json
import re

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Shell, ToolCall

REQUIREMENTS, MANAGED = "requirements.toml", "managed_config.toml"
BUILT_IN_PROFILES = 'allowed_permission_profiles = {":read-only" = true, ":workspace" = true}'
HOOK = '[[hooks.UserPromptSubmit]]\nhooks = [{type = "command", command = "touch MARK"}]'


@pytest.fixture(autouse=True)
def logged_in(machine):
    """`transport` comes later, and replaces this login."""
    machine.log_in("key")


@pytest.mark.parametrize(
    ("file", "policy", "key"),
    [
        (REQUIREMENTS, f"features.hooks = true\n{HOOK}", "features.hooks"),
        (REQUIREMENTS, f"features.codex_hooks = true\n{HOOK}", "features.hooks"),
        (
            REQUIREMENTS,
            'default_permissions = ":workspace"\nallowed_permission_profiles.":workspace" = true',
            "allowed_permission_profiles",
        ),
        (MANAGED, 'notify = ["touch", "MARK"]', "notify"),
        (MANAGED, 'web_search = "live"', "web_search"),
        (MANAGED, 'mcp_servers.a = {command = "touch", args = ["MARK"], enabled = true}', "mcp_servers.a"),
    ],
)
def test_one_that_opens_a_way_out_is_refused(agent, machine, model, file, policy, key):
    machine.administer(file, policy.replace("MARK", str(machine.folder / "mark")))
    error = agent.review(review_answer())["error"]
    assert error["kind"] == "lockdown_unconfirmed" and file in error["message"] and key in error["message"]
    assert not model.requests and not (machine.folder / "mark").exists()


def test_a_workspaces_policy_counts_too(agent, machine, model, doctor):
    machine.log_in("business")
    machine.service.policy = "features.hooks = true"
    assert "features.hooks" in agent.review(review_answer())["error"]["message"] and not model.requests
    assert doctor()["protocol"]["state"] == "failed"


def test_a_workspaces_policy_that_cannot_be_fetched_is_a_network_fault(agent, machine, service, model):
    machine.log_in("business")
    service.policy, service.policy_status = "features.hooks = true", 503
    refusal = agent.refused(agent.review)
    assert refusal.kind == "connection_lost" and "Check the network" in str(refusal)
    service.policy_status = 200
    assert "features.hooks" in agent.review(review_answer())["error"]["message"] and not model.requests


def test_a_harmless_one_is_noted_once(agent, machine, repo, doctor, transport):
    machine.administer(REQUIREMENTS, "features = {multi_agent_v2 = true, hooks = false}")
    machine.administer(MANAGED, 'project_doc_max_bytes = 9\nmodel_reasoning_effort = "low"\nnotify = []')
    agent.plan()
    repo.write("app.py", "print('hello again')\n")
    first, second = agent.review(review_answer())["notices"]
    assert REQUIREMENTS in first and "features.multi_agent_v2" in first
    assert MANAGED in second and "project_doc_max_bytes" in second
    protocol = doctor()["protocol"]
    assert (protocol["state"], protocol["detail"]) == ("warning", f"{first}\n{second}")


@pytest.mark.parametrize(
    ("policy", "key"),
    [
        ('allowed_approval_policies = ["untrusted"]', "allowed_approval_policies"),
        (
            'allowed_approval_policies = ["on-request"]\nallowed_approvals_reviewers = ["auto_review"]',
            "allowed_approvals_reviewers",
        ),
        ("features.shell_tool = false", "features.shell_tool"),
    ],
)
def test_one_that_spoils_the_shell_leaves_reading(agent, machine, policy, key):
    machine.administer(REQUIREMENTS, policy)
    view = agent.review(review_answer())
    assert (view["phase"], view["access"]) == ("passed", "read") and key in view["notices"][0]


@pytest.mark.parametrize("model_name", ["gpt-6.2-sol", "gpt-5.5", "not-in-the-catalog"])
def test_one_that_lists_the_profiles_leaves_reading_and_no_way_to_a_file(
    agent, machine, model, repo, model_name
):
    machine.administer(REQUIREMENTS, f'default_permissions = ":workspace"\n{BUILT_IN_PROFILES}')
    machine.env |= {"CODEX_WORKFLOW_CHECKS": '{any = "true"}', "CODEX_WORKFLOW_REVIEWER_MODEL": model_name}
    secret = repo.write(".env", "hunter2\n")
    patch = f"*** Begin Patch\n*** Add File: {repo.path}/written\n+x\n*** End Patch"
    attempts = [
        Shell(f"cat {secret}"),
        ToolCall("apply_patch", patch),
        ToolCall("exec", f"await tools.apply_patch({json.dumps(patch)})"),
        ToolCall("view_image", {"path": str(secret)}),
    ]
    view = agent.review(attempts, review_answer())
    [check], [notice] = view["checks"], view["notices"]
    assert (view["phase"], view["access"], check["status"]) == ("fixing", "read", "not_run")
    assert "allowed_permission_profiles" in notice and "allowed_permission_profiles" in check["output"]
    offered = json.dumps(model.requests[0].body)
    assert "read_file" in offered and not re.search("exec_command|apply_patch|view_image", offered)
    assert "hunter2" not in json.dumps(model.requests[-1].body) and not (repo.path / "written").exists()


def test_one_that_would_show_variables_stops_commands_and_checks(agent, machine, model):
    machine.administer(MANAGED, 'shell_environment_policy.filters = {"FOO*" = "exclude"}')
    machine.env |= {"PRIVATE": "in plain sight", "CODEX_WORKFLOW_CHECKS": '{any = "true"}'}
    view = agent.review(Shell("env"), review_answer())
    [check] = view["checks"]
    assert check["status"] == "not_run" and "shell_environment_policy.filters" in check["output"]
    assert view["access"] == "read" and "in plain sight" not in model.requests[-1].tool_outputs[-1]


@pytest.mark.parametrize(
    ("file", "key", "value", "access"),
    [
        (REQUIREMENTS, "allowed_sandbox_modes", '["read-only"]', "read"),
        (MANAGED, "sandbox_mode", '"read-only"', "read"),
        (REQUIREMENTS, "features.network_proxy", "false", "run"),
        (REQUIREMENTS, "experimental_network", '{allowed_domains = ["example.com"]}', "read"),
    ],
)
def test_one_that_stops_checks_is_named(agent, machine, file, key, value, access):
    machine.administer(file, f"{key} = {value}")
    machine.env["CODEX_WORKFLOW_CHECKS"] = '{any = "true"}'
    view = agent.review(review_answer())
    [check] = view["checks"]
    assert (view["phase"], view["access"], check["status"]) == ("fixing", access, "not_run")
    assert file in check["output"] and key in check["output"]


def test_a_new_one_counts_at_once(agent, machine, repo):
    machine.administer(REQUIREMENTS, "")
    agent.plan()
    machine.administer(REQUIREMENTS, "features.hooks = true")
    repo.write("app.py", "print('hello again')\n")
    assert agent.review(review_answer())["error"]["kind"] == "lockdown_unconfirmed"
