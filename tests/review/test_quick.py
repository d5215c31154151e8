"""A quick review passes the gate, and never stands in for an ordinary one."""

import json

import pytest

from codex_workflow.review.instructions import prompt_file
from codex_workflow.testing.answers import finding, resolved, review_answer

pytestmark = pytest.mark.memory_codex


@pytest.mark.real_codex
def test_each_kind_of_round_ends_with_its_method_under_the_same_instructions(agent, repo, model):
    repo.write("a.py", "x = 1\n")
    repo.write("b.py", "first_round = 1\n")
    assert agent.review(review_answer(findings=[finding()]), quick=True)["quick"]
    repo.write("a.py", "x = 2\n")
    assert not agent.review(review_answer())["quick"]
    repo.write("a.py", "x = 3\n")
    agent.review(review_answer(earlierFindings=resolved("F1")))
    quick, ordinary, later = model.requests
    for request, name in ((quick, "method-quick"), (ordinary, "method"), (later, "method-later")):
        assert request.prompt.endswith(prompt_file(name))
    assert "first_round" in ordinary.prompt and "first_round" not in later.prompt
    assert later.body["input"][: len(quick.body["input"])] == quick.body["input"]


def test_an_ordinary_review_reads_again_what_a_quick_one_passed(command, repo, model):
    repo.write("a.py", "only_quickly_read = 1\n")
    model.enqueue(review_answer(), review_answer(), review_answer())
    assert "A quick review" in command("review", "--quick").stdout
    verified = command("verify")
    assert verified.returncode == 0 and "quick" in verified.stdout and "quick" in command("status").stdout
    assert command("review", "--quick").returncode == 0 and len(model.requests) == 1
    repo.commit()
    assert command("review", "--quick", "--commit", "HEAD").returncode == 0 and len(model.requests) == 1
    repo.write("b.py", "y = 1\n")
    assert command("review", "--base", "HEAD~").returncode == 0
    assert "only_quickly_read" in model.requests[1].prompt
    assert not json.loads(command("review", "--quick", "--base", "HEAD~", "--json").stdout)["quick"]
    assert len(model.requests) == 2


def test_a_review_cannot_be_both_quick_and_thorough(command, repo):
    repo.write("a.py", "x = 1\n")
    done = command("review", "--quick", "--thorough")
    assert done.returncode == 2 and "both quick and thorough" in done.stderr
