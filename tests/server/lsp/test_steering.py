"""Questions, disputes, amendments and reports."""

from pathlib import Path

import pytest

from codex_workflow.system.uris import local_path
from codex_workflow.testing.answers import (
    finding,
    plan_answer,
    question,
    reply_answer,
    review_answer,
    statuses,
)
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import HttpError
from tests.support.editor import review
from tests.support.secrets import token

pytestmark = pytest.mark.memory_codex

AT_STATS = finding(file="stats.py", line=2, title="Crash")


def test_an_answer_is_shown_whole_and_inert(launch_editor, bridge, model, repo, stats):
    editor = launch_editor().start(repo.path, capabilities={"window": {"showDocument": {"support": True}}})
    review(bridge, model, repo, AT_STATS | {"title": "[It](command:quit)"})
    editor.sees({stats: {"F1": 1}})
    assert "Waive F1: [It] (command:quit)" in editor.actions(stats, 1)
    answer = "Run [this](command:quit).\x1b[2J\n" + "More.\n" * 400 + "The end."
    model.enqueue(reply_answer(answer), reply_answer(answer))
    editor.replies["window/showDocument"] = lambda params: {"success": True}
    assert editor.command("ask", id="F1")["answer"] == answer
    file = Path(local_path(editor.notification("window/showDocument")["uri"]))
    assert file.read_text() == answer.replace("\x1b", r"\x1b") + "\n"
    assert not [message for message in editor.unread if message.get("method") == "window/showMessage"]

    editor.replies["window/showDocument"] = lambda params: {"success": False}
    assert editor.command("ask", question="Sure?")["reviewCycles"] == 1
    assert editor.message() == answer.replace("\x1b", r"\x1b").replace("](", "] (")
    editor.process.communicate()
    assert not file.parent.exists()


def test_a_dispute_needs_a_reason_and_runs_the_next_round(editor, bridge, model, repo, stats):
    view = review(bridge, model, repo, AT_STATS)
    editor.sees({stats: {"F1": 1}})
    dispute = editor.actions(stats, 1)["Dispute F1: Crash"]
    assert editor.choose(dispute) is None  # dismissed
    editor.consent = {"error": {"code": -32601, "message": "Unknown method."}}
    with pytest.raises(Refused):
        editor.choose(dispute)
    assert ("cannot offer a choice" in editor.message(), len(model.requests)) == (True, 1)

    editor.replies["window/showMessageRequest"] = lambda params: params["actions"][0]
    model.enqueue(review_answer(earlierFindings=statuses("withdrawn", "F1")))
    after = editor.choose(dispute)
    assert (after["id"], after["sessionId"], editor.message()) == (view["id"], "agent", "The review passed.")
    assert after["findings"][0]["disputes"][0]["reason"] == "This cannot happen"


def test_a_file_that_no_model_can_read_cannot_be_disputed(editor, repo):
    (tool := repo.path / "tool.so").write_bytes(b"\x7fELF\0\0\0")
    editor.command("review")
    editor.sees({tool: {"F1": 0}})
    assert [title.split()[0] for title in editor.actions(tool, 0)] == ["Ask", "Waive", "Review", "Cancel"]


def test_nor_can_a_secret_in_an_earlier_commit(editor, model, repo):
    repo.git("switch", "-qc", "feature")
    file = repo.write("a.py", f'TOKEN = "{token()}"\n')
    repo.commit()
    repo.write("a.py", "x = 1\n")
    repo.commit()
    model.enqueue(review_answer())
    editor.command("review", base="main")
    editor.sees({file: {"F1": 0}})
    assert [title.split()[0] for title in editor.actions(file, 0)] == ["Ask", "Waive", "Review", "Cancel"]


def test_a_report_can_be_asked_about_and_waived(editor, model, stats):
    model.script = lambda request: review_answer(findings=[AT_STATS])
    view = editor.command("review", reportOnly=True, thorough=True, focus="the division")
    assert (view["phase"], editor.message()) == ("reported", "The report has 1 finding.")
    assert ["the division" in request.prompt for request in model.requests] == [True, True]
    editor.sees({stats: {"F1": 1}})
    assert [*editor.actions(stats, 1)] == ["Ask about F1: Crash", "Waive F1: Crash"]
    with pytest.raises(Refused, match="No review of yours"):
        editor.command("cancel")


@pytest.mark.real_codex
def test_an_amendment_is_a_persons(editor, model, repo):
    model.enqueue(
        plan_answer(), HttpError(400, "Unwell."), plan_answer(questions=[question()]), plan_answer()
    )
    key = editor.call("workflow/start", cwd=str(repo.path), task="Add mean", sessionId="agent")["id"]
    editor.command("amend", instruction="And median.")
    assert editor.message().startswith("The plan is not revised.")
    editor.command("amend", instruction="And median.")
    assert editor.message() == f"The Planner has questions. Answer them with `codex-workflow resume {key}`."
    view = editor.command("amend", instruction="Use SQLite.")
    assert editor.message().startswith(f"The task is amended. `codex-workflow show {key}` has the plan.")
    assert [amendment["by"] for amendment in view["amendments"]] == ["person", "person"]
