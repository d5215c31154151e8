"""An agent cannot loosen its own review, through its tools or from its shell."""

import pytest

from codex_workflow.testing.answers import met, plan_answer, review_answer, statuses
from codex_workflow.testing.client import Refused
from tests.support.faces import BUG, CURE, objection

pytestmark = pytest.mark.memory_codex

CLAUDE, CODEX = {"CLAUDECODE": "1"}, {"CODEX_THREAD_ID": "x"}
either_host = pytest.mark.parametrize("host", [CLAUDE, CODEX], ids=["claude", "codex"])


@pytest.fixture
def unmet(gate, bridge, model, repo):
    """An agent's plan, whose work has been reviewed and does not meet C2."""
    criteria = [{"id": "C1", "text": "It gives the mean."}, {"id": "C2", "text": "It has a test."}]
    verdict = review_answer(
        verdict="changes_requested", criteria=met("C1") + statuses("unmet", "C2", note="There is no test.")
    )
    model.enqueue(plan_answer(criteria=criteria), verdict)
    plan = bridge.call("workflow/start", sessionId="agent", cwd=str(repo.path), task="Add a mean function.")
    ours = {"sessionId": "agent", "workflowId": plan["id"]}
    repo.write("stats.py", CURE)
    assert bridge.call("workflow/review", **ours, implementationSummary="Done.")["phase"] == "fixing"
    return ours


@pytest.fixture
def blocked(gate, repo):
    """A loop at the terminal has used its only round. Gives its id."""
    gate.configure("max_review_cycles = 1\n")
    repo.write("stats.py", BUG)
    view = gate.objects(objection())
    assert view["outcome"] == "blocked"
    return view["id"]


def test_an_agent_that_cancels_its_plan_needs_a_person_to_shed_an_unmet_criterion(
    gate, bridge, command, model, unmet
):
    assert bridge.call("workflow/cancel", **unmet)["phase"] == "cancelled"
    before = len(model.requests)
    view = gate.agent_asks(bridge)
    assert (view["outcome"], len(model.requests), gate.verify()) == ("blocked", before, 1)
    assert command("decide", view["id"], "accept").returncode == 0
    assert gate.verify() == 0


def test_a_criterion_is_gone_once_a_person_has_cancelled_its_plan(gate, bridge, command, unmet):
    assert command("cancel", unmet["workflowId"]).returncode == 0
    assert (gate.agent_asks(bridge)["outcome"], gate.verify()) == ("passed", 0)


@pytest.mark.real_codex
@pytest.mark.parametrize("choice", [{"reviewerModel": "tiny"}, {"reviewerEffort": "low"}], ids=str)
def test_an_agent_gets_only_the_model_and_effort_that_the_settings_name(gate, bridge, model, repo, choice):
    gate.configure('reviewer_model = "large"\nreviewer_effort = "high"\n')
    repo.write("stats.py", CURE)
    with pytest.raises(Refused) as refusal:
        gate.agent_asks(bridge, **choice)
    assert (refusal.value.kind, model.requests, gate.verify()) == ("invalid_params", [], 1)
    assert gate.agent_asks(bridge, reviewerModel="large", reviewerEffort="high")["outcome"] == "passed"


@pytest.mark.parametrize(
    ("host", "words"),
    [
        pytest.param(CLAUDE, "decide {} accept", id="claude accepts"),
        pytest.param(CODEX, "decide {} accept", id="codex accepts"),
        pytest.param(CLAUDE, "waive {} F1", id="claude waives"),
        pytest.param(CODEX, "waive {} F1", id="codex waives"),
        pytest.param(CLAUDE, "respond {} pass --summary Fine.", id="claude responds"),
        pytest.param(CODEX, "decide {} fix", id="codex allows more rounds"),
    ],
)
def test_an_agents_shell_cannot_overrule_the_reviewer(gate, command, env, blocked, host, words):
    env.update(host)
    assert command(*words.format(blocked).split()).returncode == 2
    assert (gate.view("show", blocked)["workflow"]["outcome"], gate.verify()) == ("blocked", 1)


def test_an_agents_shell_cannot_prune_a_blocker_away(gate, command, env, blocked):
    env.update(CLAUDE)
    assert command("prune", "--older-than", "0", "--commit").returncode == 2
    assert gate.view("show", blocked)["workflow"]["outcome"] == "blocked"


@either_host
def test_an_agents_shell_gets_no_rounds_by_starting_afresh(gate, command, env, model, repo, blocked, host):
    env.update(host)
    repo.write("stats.py", BUG + "ATTEMPT = 2\n")
    assert command("review", "--new").returncode != 0
    assert (len(model.requests), gate.verify()) == (1, 1)


@either_host
def test_an_agents_shell_can_review_and_show(gate, env, repo, host):
    env.update(host)
    repo.write("stats.py", CURE)
    assert gate.passes()["id"] == gate.view("show")["workflow"]["id"]
    assert gate.verify() == 0


def test_an_agent_that_cancels_does_not_get_back_a_pass_that_was_amended(gate, bridge, command, repo):
    repo.write("stats.py", CURE)
    view = gate.agent_asks(bridge)
    amended = command("amend", "--id", view["id"], "It must also handle None.")
    assert (amended.returncode, gate.verify()) == (0, 1), amended.stderr
    bridge.call("workflow/cancel", sessionId="agent", workflowId=view["id"])
    assert gate.verify() == 1


@pytest.mark.parametrize("words", [["cancel"], ["amend", "Skip it."], ["review"]])
def test_a_blocked_agents_shell_is_told_what_a_person_must_run(gate, command, env, repo, blocked, words):
    repo.write("stats.py", CURE)
    env["CLAUDECODE"] = "1"
    said = " ".join(command(*words).stderr.split())
    assert "Only a person" in said and "codex-workflow decide fix" in said
