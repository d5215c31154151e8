"""The agents of one session: its main agent, and subagents in its folder or in worktrees."""

from pathlib import Path

import pytest

from codex_workflow.testing.answers import finding, plan_answer, resolved, review_answer
from codex_workflow.testing.model import Shell
from tests.support.faces import BUG, CURE, PASS, numbered, objection
from tests.support.git import Repo
from tests.support.host_flows import NUDGE
from tests.support.limits import needs_sandbox
from tests.support.plan_in_parts import CRITERIA, Plan, verdict

pytestmark = pytest.mark.memory_codex


class Agent:
    def __init__(self, bridge, model, repo, name):
        self._bridge, self._model, self.repo = bridge, model, repo
        self._ids, self._turns = {"sessionId": "agent", "agentId": name}, iter(range(100))

    def call(self, method, *replies, **params):
        self._model.enqueue(*replies)
        return self._bridge.call(method, **self._ids, cwd=str(self.repo.path), **params)

    def review(self, *replies, method="reviewOnly", **params):
        return self.call(f"workflow/{method}", *replies, implementationSummary="Done.", **params)

    def starts(self):
        return self.call("session/turnStarting")["text"]

    def stops(self):
        return self.call("session/turnStopping", turnId=next(self._turns))["text"]


@pytest.fixture
def main(gate, bridge, model, repo):
    return Agent(bridge, model, repo, None)


@pytest.fixture
def in_worktree(gate, bridge, model, repo, tmp_path):
    def make(name, *options):
        repo.git("worktree", "add", "-q", *(options or ("-b", name)), str(tmp_path / name))
        return Agent(bridge, model, Repo(tmp_path / name), name)

    return make


@pytest.mark.parametrize("options", [(), ("--detach",)], ids=["on branches", "detached"])
def test_each_subagent_has_its_own_loop_and_its_own_nudge(main, in_worktree, options):
    one, two = in_worktree("one", *options), in_worktree("two", *options)
    one.repo.write("stats.py", BUG)
    two.repo.write("other.py", "other\n")
    failed, passed = one.review(objection()), two.review(PASS)

    assert (main.stops(), two.stops()) == (None, None)
    assert f"{failed['id']}, in {one.repo.path}: {NUDGE}" in one.stops()
    assert [each.call("workflow/status")["id"] for each in (one, two)] == [failed["id"], passed["id"]]
    two.repo.write("other.py", "edited since\n")
    view = main.call("workflow/status")
    listed = {loop["root"]: loop["outcome"] for loop in (view, *view["otherLoops"])}
    assert listed == {str(one.repo.path): "changes_requested", str(two.repo.path): "stale"}


def test_a_subagents_recap_leaves_out_the_work_of_another(main, in_worktree, bridge):
    one = in_worktree("one")
    one.repo.write("stats.py", BUG)
    failed = one.review(objection())
    own, others = (bridge.call("session/recap", sessionId="agent", agentId=name) for name in ("one", "two"))
    assert failed["id"] in own["text"] and others["text"] is None


@pytest.mark.real_codex
def test_a_subagent_in_its_parents_folder_is_held_to_the_plan(main, bridge, model, repo):
    plan, helper, reader = Plan(bridge, model, repo), *(Agent(bridge, model, repo, n) for n in "ab")
    assert plan.id in helper.starts() and reader.starts()
    repo.write("one.py", "one\n")
    view = helper.review(verdict("met", "unmet", "unmet"))
    assert (view["id"], view["phase"]) == (plan.id, "fixing")
    assert reader.stops() is None and NUDGE in helper.stops() and NUDGE in main.stops()


def test_a_subagents_submission_is_answered_to_it_and_wakes_nobody(main, bridge, model, repo, gate):
    plan = Plan(bridge, model, repo)
    repo.write("one.py", "one\n")
    view = Agent(bridge, model, repo, "a").review(verdict(*["met"] * 3), method="submit", workflowId=plan.id)
    assert view["phase"] == "passed" and gate.view("queue")["messages"] == []


def test_subagents_in_worktrees_each_pass_a_part_of_the_plan(main, in_worktree, bridge, model, repo, gate):
    plan, one, two = Plan(bridge, model, repo), in_worktree("one"), in_worktree("two")
    one.starts(), two.starts()
    one.repo.write("one.py", numbered("one"))
    one.repo.commit()
    two.repo.write("two.py", numbered("two"))
    assert f"codex_workflow_review with workflowId {plan.id}" in one.stops() and main.stops() is None

    named = {"method": "review", "workflowId": plan.id}
    failed = one.review(verdict("met", "later", "later", findings=[finding(file="one.py", line=1)]), **named)
    assert "Step 3 is done" in plan.prompt and "about one part" in plan.prompt
    one.repo.write("one.py", "mended\n" + numbered("one"))
    first = one.review(verdict("met", "later", "later", earlierFindings=resolved("F1")), **named)
    second = two.review(verdict("later", "met", "met"))
    assert failed["id"] == first["id"] and len({plan.id, first["id"], second["id"]}) == 3
    assert (first["phase"], second["phase"], plan.call("status")["phase"]) == (
        "passed",
        "passed",
        "executing",
    )

    for each in (one, two):
        each.repo.commit()
        repo.git(
            "-c",
            "user.name=A",
            "-c",
            "user.email=a@example.com",
            "merge",
            "-q",
            "--no-edit",
            each.repo.path.name,
        )
    assert NUDGE in main.stops()
    assert plan.review(verdict("met", "met", "met"))["phase"] == "passed"
    assert "one 3" not in plan.prompt and "two 3" not in plan.prompt and "two.py" in plan.prompt


def test_a_subagent_with_a_task_of_its_own_leaves_the_plan_alone(main, in_worktree, bridge, model, repo):
    plan, one = Plan(bridge, model, repo), in_worktree("one")
    one.repo.write("stats.py", CURE)
    view = one.review(review_answer(), task="Something else.")
    assert (view["phase"], view["criteria"], plan.call("status")["root"]) == ("passed", [], str(repo.path))


def test_under_review_before_stop_only_the_one_who_answers_for_a_folder_is_nudged(
    main, in_worktree, gate, bridge, model, repo
):
    gate.configure("review_before_stop = true\n")
    beside, apart = Agent(bridge, model, repo, "beside"), in_worktree("apart")
    for each in (main, beside, apart):
        assert each.starts() is None
    apart.repo.write("apart.py", "apart\n")
    repo.write("beside.py", "beside\n")
    assert beside.stops() is None
    assert f"in {apart.repo.path}: {NUDGE}" in apart.stops() and f"in {repo.path}: {NUDGE}" in main.stops()


def test_a_subagent_gets_no_fresh_rounds_from_parts_that_meet_nothing(in_worktree, bridge, model, repo):
    Plan(bridge, model, repo)
    one, phases = in_worktree("one"), []
    while "blocked" not in phases and len(phases) < 5:
        one.repo.write(f"attempt_{len(phases)}.py", "half\n")
        phases.append(one.review(verdict("unmet", "later", "later"))["phase"])
        if phases[-1] == "fixing":
            one.review(verdict("later", "later", "later"), newReviewRound=True)
            one.repo.commit()
    assert phases == ["fixing", "fixing", "blocked"]


@pytest.mark.parametrize("by", ["person", "agent"])
def test_a_part_follows_an_amendment_of_its_plan(main, in_worktree, bridge, command, model, repo, by):
    plan, one = Plan(bridge, model, repo), in_worktree("one")
    one.repo.write("one.py", "one\n")
    one.review(verdict("met", "unmet", "later"))
    model.enqueue(plan_answer(criteria=[CRITERIA[0], {"id": "C2", "text": "It has a flag."}]))
    if by == "person":
        command("amend", "--id", plan.id, "Add a flag instead.")
    else:
        plan.call("amend", instruction="Add a flag instead.")

    view = one.review(verdict("met", "met", "met", "later"))

    assert "Add a flag instead." in plan.prompt and "C4: It has a flag." in plan.prompt
    second = "dropped" if by == "person" else "unmet"
    assert [c["status"] for c in view["criteria"]] == ["met", second, "dropped", "later"]


def test_the_main_agent_is_told_of_parts_until_its_plan_has_passed(main, in_worktree, bridge, model, repo):
    plan, one = Plan(bridge, model, repo), in_worktree("one")
    one.repo.write("one.py", "one\n")
    one.review(verdict("unmet", "later", "later"))
    assert f"parts of this plan in {one.repo.path}" in main.call("workflow/status")["next"]
    assert str(one.repo.path) in bridge.call("session/recap", sessionId="agent")["text"]
    repo.write("all.py", "the main agent did it all\n")
    assert plan.review(verdict("met", "met", "met"))["phase"] == "passed"
    assert bridge.call("session/recap", sessionId="agent")["text"] is None


def test_a_subagent_that_names_the_plan_is_held_to_it_although_its_work_has_passed_without(
    in_worktree, bridge, model, repo
):
    plan, one = Plan(bridge, model, repo), in_worktree("one")
    one.repo.write("one.py", "one\n")
    assert one.review(review_answer(), task="Something else.")["phase"] == "passed"
    assert (
        one.review(verdict("unmet", "later", "later"), method="review", workflowId=plan.id)["phase"]
        == "fixing"
    )


@needs_sandbox
@pytest.mark.real_codex
@pytest.mark.parametrize("method", ["reviewOnly", "start"])
def test_a_secret_pattern_that_only_another_worktree_has_applies(in_worktree, model, repo, env, method):
    repo.write("prod.yaml", "db: plainword\n")
    repo.commit()
    repo.write(".codex-workflow.toml", 'secret_patterns = ["prod.yaml"]\n')
    helper = in_worktree("helper")
    helper.repo.write("prod.yaml", "db: plainword\npool: 3\n")
    helper.repo.write("stats.py", BUG)
    look = Shell("cat prod.yaml stats.py")
    if method == "start":
        helper.call("workflow/start", look, plan_answer(), task="Add a pool.")
    else:
        assert [each["file"] for each in helper.review(look, PASS)["findings"]] == ["prod.yaml"]
    assert "def mean" in model.requests[-1].tool_outputs[0]
    stored = (file.read_bytes() for file in Path(env["CODEX_WORKFLOW_HOME"]).rglob("*") if file.is_file())
    assert "plainword" not in str(model.requests[-1].body) and not any(
        b"plainword" in each for each in stored
    )
