"""A plan that lands in parts."""

import json

import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import quota_spent
from tests.support.editor import Editor
from tests.support.faces import numbered
from tests.support.plan_in_parts import CRITERIA, Plan, verdict

pytestmark = pytest.mark.memory_codex


@pytest.fixture
def plan(gate, bridge, model, repo):
    return Plan(bridge, model, repo)


@pytest.fixture
def one_landed(plan, repo):
    repo.write("one.py", numbered("one"))
    assert plan.review(verdict("met", "later", "later"), partial=True)["outcome"] == "part_passed"
    repo.commit()
    return plan


def test_each_part_passes_the_gate_and_only_the_last_passes_the_plan(plan, gate, repo, command):
    assert "3 parts" in plan.first["next"] and "`partial`" in plan.first["next"]
    for number, words in enumerate([("met", "later", "later"), ("met", "met", "later")], 1):
        repo.write("steps.py", numbered("step", 10 * number - 1) + f"last_of_{number}\n")
        view = plan.review(verdict(*words), partial=True)
        assert (view["phase"], view["action"], view["round"]) == ("part_passed", "next_part", 1)
        assert "can be committed" in view["next"] and "C3. Implement" in view["next"]
        repo.git("add", "-A")
        said = command("verify", "--staged")
        assert said.returncode == 0 and "as one part of a plan" in said.stdout and "Step 3" in said.stdout
        repo.commit()
    repo.write("three.py", "three\n")
    assert gate.verify() == 1
    assert plan.review(verdict("met", "met", "met"))["phase"] == "passed"
    assert "three" in plan.prompt and "step 3" not in plan.prompt and "about the whole plan" in plan.prompt
    repo.commit()
    assert [gate.verify("--commit", rev) for rev in ("HEAD~2", "HEAD~1", "HEAD", "HEAD~3..HEAD")] == [0] * 4


def test_the_same_work_can_be_sent_again_as_a_part(plan, gate, repo):
    repo.write("one.py", numbered("one"))
    view = plan.review(verdict("met", "unmet", "unmet"))
    assert "pass `partial`" in view["next"] and gate.verify() == 1
    assert plan.review(verdict("met", "later", "later"), partial=True)["outcome"] == "part_passed"
    assert gate.verify() == 0
    assert plan.review(partial=True)["outcome"] == "part_passed"  # the stored verdict


def test_later_is_unmet_in_a_review_of_the_whole(one_landed):
    view = one_landed.review(verdict("met", "later", "met"))
    assert (view["phase"], [c["status"] for c in view["criteria"]]) == ("fixing", ["met", "unmet", "met"])


@pytest.mark.parametrize("criteria", [CRITERIA, []], ids=["all met", "no criteria"])
def test_a_partial_review_never_passes_the_plan(gate, bridge, model, repo, criteria):
    plan, answer = Plan(bridge, model, repo, criteria), verdict(*["met"] * len(criteria))
    repo.write("one.py", "one\n")
    assert plan.review(answer, partial=True)["phase"] == "part_passed"
    before = len(model.requests)
    assert (plan.review(answer)["phase"], len(model.requests)) == ("passed", before + 1)


@pytest.mark.real_codex
def test_a_review_of_the_whole_that_gives_no_verdict_leaves_only_the_part_passed(one_landed, repo):
    view = one_landed.review(review_answer(verdict="cannot_review"))
    assert (view["phase"], view["error"]["kind"]) == ("part_passed", "cannot_review")
    repo.write("two.py", "two\n")
    assert one_landed.review(quota_spent(4_102_444_800))["outcome"] == "stopped"


def test_a_fault_in_a_later_part_does_not_hold_up_an_earlier_commit(one_landed, gate, repo):
    repo.write("two.py", "two\n")
    assert (
        one_landed.review(verdict("met", "unmet", "later", findings=[finding()]), partial=True)["phase"]
        == "fixing"
    )
    assert (gate.verify(), gate.verify("--commit", "HEAD")) == (1, 0)
    repo.write("two.py", "two, mended\n")
    one_landed.review(verdict("met", "met", "later", earlierFindings=resolved("F1")), partial=True)
    repo.commit()
    assert [gate.verify("--commit", rev) for rev in ("HEAD~1", "HEAD")] == [0, 0]


@pytest.mark.parametrize("then", ["nothing", "no verdict", "no model"])
def test_a_part_that_meets_nothing_new_brings_no_fresh_rounds(one_landed, repo, then):
    phases = []
    for attempt in range(3):
        repo.write("two.py", f"attempt {attempt}\n")
        phases.append(one_landed.review(verdict("met", "unmet", "unmet"))["phase"])
        if attempt < 2:
            one_landed.review(verdict("met", "later", "later"), partial=True)
            repo.commit()
            if then == "no verdict":
                assert one_landed.review(review_answer(verdict="cannot_review"))["phase"] == "part_passed"
            elif then == "no model":
                repo.write(f"{attempt}.png", b"\x89PNG\0")
                repo.commit()
                assert one_landed.review(partial=True)["phase"] == "part_passed"
    assert phases == ["fixing", "fixing", "blocked"]


def test_an_agent_cannot_amend_away_an_unmet_criterion_by_putting_it_off(plan, repo):
    repo.write("one.py", "one\n")
    plan.review(verdict("met", "unmet", "met"))
    plan.review(verdict("met", "later", "later"), partial=True)
    view = plan.call("amend", plan_answer(criteria=CRITERIA[:1]), instruction="Only step 1.")
    assert [c["status"] for c in view["criteria"]] == ["met", "later", "dropped"]
    view = plan.review(verdict("met", "met"))
    assert view["phase"] == "fixing" and "cannot remove C2" in view["next"]


def test_only_a_person_ends_the_plan_without_its_later_parts(one_landed, bridge, command, repo):
    with pytest.raises(Refused, match="decide"):
        one_landed.call("decide", decision="accept")
    with pytest.raises(Refused, match="Three steps"):
        bridge.call("workflow/start", sessionId="agent", cwd=str(repo.path), task="Other work.")
    view = json.loads(command("decide", one_landed.id, "accept", "--json").stdout)
    assert (view["phase"], [c["status"] for c in view["criteria"]]) == ("passed", ["met", "waived", "waived"])
    assert "Remains" not in command("verify").stdout


def test_the_plan_goes_on_after_its_part_is_squashed_into_main(team, gate, bridge, model, repo):
    repo.git("switch", "-qc", "first")
    plan = Plan(bridge, model, repo)
    repo.write("one.py", numbered("one"))
    plan.review(verdict("met", "later", "later"), partial=True)
    repo.commit()
    team.mate_pushes({"one.py": numbered("one"), "theirs.py": "theirs\n"})
    repo.git("switch", "-qc", "second", "origin/main")
    repo.write("two.py", "two\n")
    assert plan.review(verdict("met", "met", "met"))["phase"] == "passed"
    assert "one 3" not in plan.prompt and "+theirs" not in plan.prompt and gate.verify() == 0


def test_the_plan_waits_on_its_branch_if_only_an_earlier_part_is_here(gate, bridge, model, repo):
    repo.git("switch", "-qc", "topic")
    plan = Plan(bridge, model, repo)
    for name, words in (("one", ("met", "later", "later")), ("two", ("met", "met", "later"))):
        repo.write(f"{name}.py", numbered(name, 60 if name == "one" else 5))
        plan.review(verdict(*words), partial=True)
        repo.commit()
    repo.git("switch", "-qC", "main", "topic~")
    repo.write("typo.py", "typo\n")
    model.enqueue(review_answer())
    view = gate.agent_asks(bridge)
    assert view["phase"] == "passed" and view["id"] != plan.id


def test_a_later_blocker_keeps_a_pushed_part_out_of_main(team, gate, bridge, command, model, repo):
    def push_to_main():
        old, new = repo.git("rev-parse", "origin/main", "HEAD").split()
        return command("verify", "--push", stdin=f"refs/heads/topic {new} refs/heads/main {old}\n")

    repo.git("switch", "-qc", "topic")
    plan = Plan(bridge, model, repo)
    repo.write("one.py", numbered("one"))
    plan.review(verdict("met", "later", "later"), partial=True)
    repo.commit()
    repo.git("push", "-qu", "origin", "topic")
    assert push_to_main().returncode == 0
    repo.write("two.py", "two\n")
    objection = verdict("met", "met", "later", findings=[finding(file="one.py", line=3)])
    plan.review(objection, {"conflicts": []}, partial=True)
    assert (refusal := push_to_main()).returncode == 1 and "Empty input crashes" in refusal.stdout
    command("waive", plan.id, "F1")
    assert push_to_main().returncode == 0


def test_a_blocker_beside_an_earlier_parts_deletion_holds_up_that_part(gate, bridge, model, repo):
    repo.write("old.py", numbered("old"))
    repo.commit()
    plan = Plan(bridge, model, repo)
    repo.write("old.py", numbered("old").replace("old 9\n", ""))
    plan.review(verdict("met", "later", "later"), partial=True)
    repo.commit()
    repo.write("two.py", "two\n")
    objection = verdict("met", "met", "later", findings=[finding(file="old.py", line=10)])
    plan.review(objection, {"conflicts": []}, partial=True)
    assert gate.verify("--commit", "HEAD") == 1


def test_an_agent_may_stop_between_parts_but_not_within_one(one_landed, bridge, repo):
    assert bridge.call("session/turnStopping", sessionId="agent", turnId=1)["text"] is None
    repo.write("two.py", "two\n")
    assert (
        "with `partial` if more" in bridge.call("session/turnStopping", sessionId="agent", turnId=2)["text"]
    )
    assert one_landed.call("status")["outcome"] == "stale"


def test_the_recap_names_the_blockers_whose_texts_it_has_no_room_for(plan, bridge, repo):
    repo.write("one.py", "one\n")
    faults = [finding(title=title, body="Why. " * 1000) for title in ("First", "Second", "Third")]
    plan.review(verdict("met", "unmet", "later", findings=faults), partial=True)
    text = bridge.call("session/recap", sessionId="agent")["text"]
    assert "What blocks it: F1, F2, F3" in text and "C2." in text and "Third" not in text


def test_at_the_terminal(gate, command, model, repo):
    repo.write("one.py", "one\n")
    refused = command("review", "--partial")
    assert refused.returncode == 2 and "Leave --partial out" in refused.stderr
    model.enqueue(plan_answer(criteria=CRITERIA), verdict("met", "later", "later"))
    assert "review --partial" in command("plan", "Three steps.").stdout
    repo.write("one.py", "one, as planned\n")
    done = command("review", "--partial")
    assert done.returncode == 0 and "Left for later: C2, C3" in done.stdout
    repo.commit()
    assert "next part" in command("status").stdout
    repo.write("two.py", "two\n")
    gate.answer = review_answer(criteria=met("C1", "C2", "C3"))
    assert gate.passes()["mode"] == "planned"


def test_an_agent_cannot_cancel_away_an_unmet_criterion_by_putting_it_off(plan, gate, bridge, command, repo):
    repo.write("one.py", numbered("one"))
    plan.review(verdict("met", "unmet", "met"))
    plan.review(verdict("met", "later", "later"), partial=True)
    repo.commit()
    plan.call("cancel")
    assert gate.verify("--commit", "HEAD") == 1
    repo.write("two.py", "two\n")
    assert gate.agent_asks(bridge)["outcome"] == "blocked"


def test_nor_by_asking_about_the_same_files_again(plan, gate, bridge, command, model, repo):
    repo.write("one.py", numbered("one"))
    plan.review(verdict("met", "unmet", "met"))
    plan.review(verdict("met", "later", "later"), partial=True)
    plan.call("cancel")
    assert gate.agent_asks(bridge)["outcome"] == "blocked"
    assert "a person must run the review" in " ".join(command("verify").stdout.split())

    repo.write("two.py", "two\n")
    model.enqueue(review_answer(earlierFindings=resolved("F1")))
    assert (command("review").returncode, gate.verify()) == (0, 0)


@pytest.mark.parametrize("line", [3, None])
def test_a_blocker_in_an_earlier_part_holds_up_that_part_until_it_is_fixed(one_landed, gate, repo, line):
    repo.write("two.py", "two\n")
    objection = verdict("met", "met", "later", findings=[finding(file="one.py", line=line)])
    assert one_landed.review(objection, {"conflicts": []}, partial=True)["phase"] == "fixing"
    assert gate.verify("--commit", "HEAD") == 1
    repo.write("one.py", numbered("one").replace("one 2\n", "mended\n"))
    one_landed.review(verdict("met", "met", "later", earlierFindings=resolved("F1")), partial=True)
    repo.commit()
    assert [gate.verify("--commit", rev) for rev in ("HEAD~1", "HEAD", "HEAD~2..HEAD")] == [1, 0, 0]


def test_a_persons_cancel_drops_the_criteria_of_a_plan_that_an_agent_has_cancelled(one_landed, gate, command):
    one_landed.review(verdict("met", "unmet", "unmet"))
    one_landed.call("cancel")
    assert gate.verify("--commit", "HEAD") == 1
    assert (command("cancel", one_landed.id).returncode, gate.verify("--commit", "HEAD")) == (0, 0)


def test_status_keeps_an_unfinished_plan_in_view(one_landed, command, repo):
    repo.git("switch", "-qc", "second")
    assert one_landed.id in (said := command("status").stdout) and "next part" in said
    repo.git("switch", "-q", "main")
    one_landed.review(verdict("met", "unmet", "unmet"))
    assert f"Fix what codex-workflow show {one_landed.id}" in command("status").stdout


def test_in_an_editor(gate, command, env, model, repo):
    model.enqueue(plan_answer(criteria=CRITERIA), verdict("met", "later", "later"))
    command("plan", "Three steps.")
    repo.write("one.py", "one\n")
    with Editor(env) as editor:
        editor.start(repo.path)
        assert editor.command("reviewPart")["outcome"] == "part_passed"
