"""The real OpenCode, Gemini CLI, Copilot CLI and Codex, as `install` leaves them."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from codex_cli_bin import bundled_codex_path

from codex_workflow.hosts.hooks.logic import HOOKS
from codex_workflow.hosts.install.launch import Launch
from codex_workflow.testing.answers import finding, met, plan_answer, review_answer, statuses
from codex_workflow.workflow.sessions import ANONYMOUS
from tests.support.host_flows import (
    NUDGE,
    assert_has_recap,
    edit_and_be_nudged,
    fail_a_review,
    loop_with_an_early_stop,
)
from tests.support.implementers import IMPLEMENTERS, Codex, Rig

OURS = shlex.join([sys.executable, "-m", "codex_workflow"])
NAMES = [
    pytest.param(name, marks=[pytest.mark.extended] * (IMPLEMENTERS[name] is Codex)) for name in IMPLEMENTERS
]


@pytest.mark.parametrize("name", NAMES)
def test_the_loop_passes_after_a_nudge(installed, agent_model, model, repo, name):
    host = installed(name)
    host.begin("Add a mean function")
    step = agent_model.next()
    assert step.everything.count("their word wins over all of this") == 1
    view = loop_with_an_early_stop(step, agent_model, model, repo, cwd=str(repo.path))
    assert not view["sessionId"].startswith(ANONYMOUS)
    host.finish()


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_cannot_waive_and_is_nudged_once_a_turn(
    installed, agent_model, model, repo, env, bridge, name
):
    host = installed(name)
    repo.write("stats.py", "broken\n")
    model.enqueue(review_answer(findings=[finding(file="stats.py", line=1)]))
    host.begin("Review it")
    agent_model.next().call("review_only", cwd=str(repo.path), implementationSummary="Added mean")
    step = agent_model.next()
    ours = step.result["id"]
    step.call("decide", workflowId=ours, decision="waive", ids=["F1"])
    step = agent_model.next()
    assert "codex-workflow waive" in step.news
    step.run(f"CODEX_WORKFLOW_HOME={shlex.quote(env['CODEX_WORKFLOW_HOME'])} {OURS} waive F1")
    step = agent_model.next()
    assert "Only a person can" in step.news
    repo.write("stats.py", "still unreviewed\n")
    step.say()
    step = agent_model.next()
    assert NUDGE in step.news
    step.say()
    host.finish()
    assert bridge.call("workflow/list")["workflows"][0]["phase"] == "fixing"


@pytest.mark.parametrize("name", NAMES)
def test_an_edit_is_nudged_and_a_plan_reaches_a_later_turn_and_a_subagent(
    installed, agent_model, model, repo, name
):
    repo.write(".codex-workflow.toml", "review_before_stop = true\n")
    repo.commit()
    host = installed(name)
    host.begin("Edit it")
    edit_and_be_nudged(agent_model, repo)
    host.finish()

    host.go_on("Plan it")
    step, ours = fail_a_review(agent_model.next(), agent_model, model, repo, cwd=str(repo.path))
    step.say()
    agent_model.next().say("I was told to stop.")
    host.finish()
    host.compact()
    step = agent_model.next()
    assert_has_recap(step, ours)
    assert "their word wins over all of this" in step.everything

    step = host.delegate(step, "Help me")
    briefings = 0 if name == "gemini" else 1  # Gemini has no event for a subagent's start
    assert step.everything.count("this session works under a plan") == briefings
    repo.write("stats.py", "still broken\n")
    still_open = {"earlierFindings": statuses("open", "F1"), "criteria": met("C1")}
    model.enqueue(review_answer(verdict="changes_requested", **still_open))
    step.call("review", workflowId=ours, implementationSummary="Tried again")
    step = agent_model.next()
    assert (step.result["id"], step.result["phase"]) == (ours, "fixing")
    if name == "codex-implementer":  # only Codex can keep a subagent from stopping
        step.say("The helper's last word.")
        step = agent_model.next()
        assert NUDGE in step.news and "Plan it" not in step.history


def test_our_own_codex_runs_neither_our_hooks_nor_our_server(
    install, command, launch, agent_model, env, model, repo
):
    """Each of our commands is replaced by one that leaves a mark. The user's Codex shows that they do."""
    install("codex")
    assert "/hooks" in command("install", "codex-implementer").stdout
    marks = Path(env["HOME"], "marks")
    marker = Path(env["HOME"], "codex-workflow")
    marker.write_text(f'#!/bin/sh\necho "$1" >>{shlex.quote(str(marks))}\nexec {OURS} "$@"\n')
    marker.chmod(0o700)
    for file in (Path(env["CODEX_HOME"], name) for name in ("config.toml", "hooks.json")):
        file.write_text(file.read_text().replace(Launch.here().command[0], str(marker)))
    host = Codex(Rig(launch, agent_model, env))
    host.trust_hooks()

    model.enqueue(plan_answer(), review_answer(criteria=met("C1")))
    assert command("plan", "Add a mean function").returncode == 0
    repo.write("stats.py", "done\n")
    assert command("review").returncode == 0
    assert [request.kind for request in model.requests] == ["plan", "review"] and not marks.exists()

    host.begin("Hello")
    agent_model.next().say()
    host.finish()
    assert set(marks.read_text().split()) == {"hook", "serve"}


def test_codex_asks_for_trust_until_the_user_has_given_it(command, launch, agent_model, env):
    assert "/hooks" in command("install", "codex-implementer").stdout
    assert "trusted_hash" not in Path(env["CODEX_HOME"], "config.toml").read_text()
    Codex(Rig(launch, agent_model, env)).trust_hooks()
    assert "/hooks" not in command("install", "codex-implementer").stdout


@pytest.mark.parametrize("host", ["gemini", "copilot", "codex"])
def test_no_hook_loads_anything_slow(env, repo, host):
    event = json.dumps({"session_id": "s", "sessionId": "s", "cwd": str(repo.path)})
    for name in HOOKS.keys() - {"listen"}:
        argv = (sys.executable, "-X", "importtime", "-m", "codex_workflow", "hook", host, name)
        done = subprocess.run(argv, input=event, env=env, capture_output=True, text=True, check=True)
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "codex-workflow hook:" not in done.stderr and not loaded & {"trio", "pydantic", "click"}


def test_the_turn_after_a_compaction_gets_the_policy_and_the_plan_once(command, bridge, model, repo):
    def hook(name, session="s"):
        event = json.dumps({"sessionId": session, "cwd": str(repo.path)})
        return command("hook", "copilot", name, stdin=event).stdout

    model.enqueue(plan_answer(planMarkdown="The plan."))
    bridge.call("workflow/start", sessionId="s", cwd=str(repo.path), task="Add mean")
    assert not (hook("compacting") or hook("turn-start", "another"))
    told = json.loads(hook("turn-start"))["additionalContext"]
    assert "their word wins" in told and "> The plan." in told
    assert not hook("turn-start")


def test_gemini_has_our_commands_and_works_on_when_our_program_has_gone(installed, agent_model, home):
    host = installed("gemini")
    hooks = home / ".gemini/extensions/codex-workflow/hooks/hooks.json"
    hooks.write_text(hooks.read_text().replace(Launch.here().command[0], str(home / "gone")))
    host.begin("/codex-plan Add a mean function")
    step = agent_model.next()
    assert (
        "Call codex_workflow_start for this project" in step.news and "\n\nAdd a mean function" in step.news
    )
    step.say()
    host.finish()


def test_the_gate_holds_in_geminis_shell_and_no_hook_of_the_repository_runs(
    installed, command, agent_model, model, repo, tmp_path
):
    host, remote, mark = installed("gemini"), tmp_path / "remote.git", tmp_path / "hook ran"
    assert "turns git's hooks off" in command("install", "gemini").stdout
    repo.git("init", "--bare", str(remote))
    repo.git("remote", "add", "origin", str(remote))
    repo.git("push", "-u", "origin", "HEAD")
    repo.write("stats.py", "unreviewed\n")
    repo.commit()
    repo.write(".git/hooks/pre-push", f"#!/bin/sh\ntouch {shlex.quote(str(mark))}\n").chmod(0o755)
    assert command("install", "pre-push").returncode == 0

    host.begin("Push it")
    agent_model.next().run("git commit --allow-empty -m More && git push")
    step = agent_model.next()
    assert "Nothing was run" in step.news and "alone" in step.news
    step.run('OUT="$(git push 2>&1)"; echo "$OUT"')
    step = agent_model.next()
    assert "cannot follow" in step.news
    step.run("git push")
    step = agent_model.next()
    assert "no passing review" in step.news and repo.git("rev-parse", "@{u}") != repo.git("rev-parse", "@")
    model.enqueue(review_answer())
    assert command("review", "--commit", "HEAD").returncode == 0
    step.run("git push")
    agent_model.next().say()
    host.finish()
    assert repo.git("rev-parse", "@{u}") == repo.git("rev-parse", "@") and not mark.exists()


def test_the_users_later_codex_hook_still_runs_after_an_uninstall(installed, command, agent_model, env, home):
    host, file = installed("codex-implementer"), Path(env["CODEX_HOME"], "hooks.json")
    settings = json.loads(file.read_text())
    theirs = {"type": "command", "command": f"touch {shlex.quote(str(home / 'ran'))}"}
    settings["hooks"]["UserPromptSubmit"].append({"hooks": [theirs]})
    file.write_text(json.dumps(settings))
    host.trust_hooks()
    assert "trust it again" not in command("uninstall", "codex-implementer").stdout
    provider = f'-cmodel_providers.scripted.base_url="{agent_model.url}"'
    host.process = host.rig.launch(bundled_codex_path(), "exec", provider, "Hello", more_env=host.variables)
    agent_model.next().say()
    host.finish()
    assert (home / "ran").exists()
