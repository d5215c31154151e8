"""Code actions and commands."""

import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import Commentary, Hold, HttpError
from tests.support.commands import BUGGY, FIXED
from tests.support.editor import review
from tests.support.git import Repo

pytestmark = pytest.mark.memory_codex

AT_STATS = finding(file="stats.py", line=2)


@pytest.mark.real_codex
def test_reviewing_again_after_a_fix_continues_the_loop(editor, model, repo, stats):
    model.enqueue(
        [Commentary("See [this](command:workbench.action.quit)."), review_answer(findings=[AT_STATS])],
        review_answer(earlierFindings=resolved("F1")),
    )
    first = editor.command("review")
    assert editor.message() == "1 blocker to fix. Then review again."
    token = editor.notification("window/workDoneProgress/create")["token"]
    assert editor.progress(kind="begin", cancellable=True)["token"] == token
    editor.progress(message="See [this] (command:workbench.action.quit).")
    assert editor.progress(kind="end")["token"] == token
    editor.sees({stats: {"F1": 1}})

    repo.write("stats.py", FIXED)
    second = editor.choose(editor.actions(stats, 1)["Review again"])
    assert (second["id"], second["phase"], second["reviewCycles"]) == (first["id"], "passed", 2)
    assert editor.message() == "The review passed."
    editor.sees({})


def test_waive_then_accept(editor, bridge, model, repo, stats):
    view = review(
        bridge, model, repo, AT_STATS, finding(file="stats.py", line=1, severity="low", title="Name")
    )
    editor.sees({stats: {"F1": 1, "F2": 0}})
    assert editor.actions(stats, 2) == editor.actions(stats, 1, only=["source"]) == {}
    assert editor.actions(stats, 1, only=["quickfix"], triggerKind=2) == {}  # to be applied on saving
    actions = editor.actions(stats, 1)
    assert editor.actions(stats, 1, only=["quickfix"], triggerKind=1) == actions
    assert editor.actions(stats, 1, triggerKind=2) == actions
    responses = [f"{verb} F1: Empty input crashes" for verb in ("Ask about", "Dispute", "Waive")]
    assert list(actions) == [*responses, f"Cancel workflow {view['id']}"]
    editor.choose(actions["Waive F1: Empty input crashes"])
    assert editor.message() == "Nothing blocks. Accept or fix 1 note. 1 item waived."
    editor.sees({stats: {"F2": 0}})

    accept = editor.actions(stats, 0)["Accept the work with 1 note"]
    repo.write("stats.py", FIXED)
    with pytest.raises(Refused) as refusal:
        editor.choose(accept)
    assert (refusal.value.kind, editor.message()) == ("stale", str(refusal.value))
    repo.write("stats.py", BUGGY)
    editor.choose(accept)
    editor.sees({})
    assert bridge.call("workflow/status", sessionId="agent")["phase"] == "passed"


def test_reopen_a_blocked_workflow_from_a_client_without_capabilities(env, launch_editor, model, repo, stats):
    env["CODEX_WORKFLOW_MAX_REVIEW_CYCLES"] = "1"
    editor = launch_editor().start(repo.path, capabilities={})
    model.enqueue(review_answer(findings=[AT_STATS]))
    view = editor.command("review")
    assert editor.message() == "Blocked, with 1 blocker. Waive, or reopen it."
    editor.sees({stats: {"F1": 1}})
    assert [*editor.actions(stats, 1).values()] == [f"codex-workflow.{n}" for n in ("ask", "waive", "reopen")]
    assert editor.command("reopen", workflowId=view["id"][:6])["phase"] == "fixing"
    assert not [message for message in editor.unread if "rogress" in message.get("method", "")]


def test_cancelling_the_progress_stops_the_model_and_keeps_the_workflow(editor, model, stats):
    model.enqueue(hold := Hold(), review_answer())
    running = editor.begin_command("review")
    token = editor.progress(kind="begin")["token"]
    hold.arrived.wait()
    editor.notify("window/workDoneProgress/cancel", token=token)
    assert editor.result(running) is None
    assert editor.message() == "The review was stopped. Run it again to go on."
    editor.progress(kind="end")
    hold.closed.wait()
    assert editor.command("review")["phase"] == "passed"
    assert len(editor.call("workflow/list")["workflows"]) == 1


def test_the_cancel_command_ends_the_workflow(editor, model, stats):
    editor.consent = {"error": {"code": -32603, "message": "No progress bars."}}
    model.enqueue(hold := Hold())
    running = editor.begin_command("review")
    editor.notification("window/workDoneProgress/create")
    hold.arrived.wait()
    view = editor.command("cancel")
    assert view["phase"] == editor.result(running)["phase"] == "cancelled"
    hold.closed.wait()
    assert editor.message() == f"Workflow {view['id']} is cancelled."
    assert not [m for m in editor.unread if m.get("method") in ("$/progress", "window/showMessage")]


def test_review_goes_on_with_a_plan_made_in_the_terminal(editor, model, repo):
    model.enqueue(plan_answer(), review_answer(criteria=met("C1")))
    planned = editor.call("workflow/start", cwd=str(repo.path), task="Add mean")
    repo.write("stats.py", FIXED)
    view = editor.command("review")
    assert (view["id"], view["phase"]) == (planned["id"], "passed")


@pytest.mark.real_codex
def test_refusals_and_failures_reach_the_person(launch_editor, model, tmp_path):
    repo = Repo.create(tmp_path / "all/one")
    editor = launch_editor().start(tmp_path / "all")
    readme = (repo.path / "README.md").as_uri()
    for name, arguments, kind, words in [
        ("review", {}, "invalid_params", "which project"),
        ("review", {"uri": "untitled:1"}, "invalid_params", "saved file"),
        ("review", {"uri": readme}, "nothing_to_review", "give --base"),
        ("review", {"bse": "main"}, "invalid_params", "bse"),
        ("review", {"workflowId": "a", "base": "main"}, "invalid_params", "Leave them out"),
        ("cancel", {"uri": readme}, "not_found", "No review of yours"),
        ("waive", {"workflowId": "nope", "ids": ["F1"]}, "not_found", "no such workflow"),
        ("ask", {"uri": readme}, "not_found", "no workflow"),
        ("amend", {"uri": readme}, "invalid_params", "instruction"),
        ("plan", {"uri": readme}, "invalid_params", "task"),
        ("reviewSince", {"uri": readme}, "invalid_params", "base"),
        ("dispute", {"uri": readme}, "invalid_params", "`id`"),
        ("other", {}, "invalid_params", "codex-workflow.review"),
    ]:
        with pytest.raises(Refused) as refusal:
            editor.command(name, **arguments)
        assert refusal.value.kind == kind
        assert words in editor.message()

    repo.write("stats.py", BUGGY)
    repo.commit()
    model.enqueue(HttpError(400, "The model is unwell."))
    assert editor.command("review", uri=readme, base="HEAD~1")["processState"] == "failed"
    message = editor.message()
    assert message.startswith("No verdict.") and "The model is unwell." in message


def test_the_review_command_takes_a_subject(editor, model, repo):
    repo.write("committed.py", "x\n")
    repo.commit()
    repo.write("staged.py", "y\n")
    repo.git("add", "-A")
    repo.write("saved.py", "z\n")
    model.script = lambda request: review_answer()
    subjects = ({"commit": "HEAD"}, {"staged": True}, {"paths": ["saved.py"]})
    reviewed = [editor.command("review", **subject)["coverage"]["reviewed"] for subject in subjects]
    assert reviewed == [["committed.py"], ["staged.py"], ["saved.py"]]
