"""The status line and the tree."""

import pytest

from codex_workflow.server.lsp.outline import text_of, tree_of
from codex_workflow.testing.answers import finding, met, plan_answer, review_answer
from codex_workflow_protocol.views import View
from tests.support.commands import BUGGY, FIXED
from tests.support.editor import offering, review
from tests.support.git import Repo

pytestmark = pytest.mark.memory_codex


def section(row, heading):
    [found] = (child["children"] for child in row["children"] if child["label"] == heading)
    return [(leaf["label"], leaf["detail"], leaf["mark"]) for leaf in found]


def test_it_follows_other_processes_the_files_and_the_folders(
    launch_editor, bridge, model, repo, stats, tmp_path
):
    editor = launch_editor().start(repo.path, capabilities=offering("overview"))
    assert editor.overview("Codex") == []
    review(bridge, model, repo)
    editor.overview("Codex: passed")
    for text, status in [(FIXED, "Codex: changed since the verdict"), (BUGGY, "Codex: passed")]:
        stats.write_text(text)
        editor.notify("textDocument/didSave", textDocument={"uri": stats.as_uri()})
        editor.overview(status)

    other = Repo.create(tmp_path / "other")
    other.write("stats.py", BUGGY)
    review(
        bridge, model, other, finding(title="Crash\x1b"), finding(severity="low", title="Name"), session="b"
    )
    event = {"added": [{"uri": other.path.as_uri()}], "removed": [{"uri": repo.path.as_uri()}]}
    editor.notify("workspace/didChangeWorkspaceFolders", event=event)
    [row] = editor.overview("Codex: 1 blocker")
    assert row["label"] == "other"
    assert section(row, "Findings") == [("F1 open", r"Crash\x1b", "bad"), ("F2 open", "Name", "note")]


def test_a_switch_of_branch_is_noticed(launch_editor, bridge, model, repo, stats):
    editor = launch_editor().start(repo.path, capabilities=offering("overview"))
    repo.git("switch", "-c", "work")
    review(bridge, model, repo, finding(file="stats.py", line=2))
    repo.commit()
    editor.overview("Codex: 1 blocker")
    editor.sees({stats: {"F1": 1}})
    editor.unread.clear()
    repo.git("switch", "-")
    head = {"uri": (repo.path / ".git/HEAD").as_uri(), "type": 2}
    editor.notify("workspace/didChangeWatchedFiles", changes=[head])
    editor.sees({})
    assert editor.overview("Codex") == []


def test_a_status_that_the_outline_does_not_know_is_shown_by_its_name(editor, model):
    model.enqueue(plan_answer(criteria=[{"id": "C1", "text": "It pages."}]))
    view = View.model_validate(editor.command("plan", task="Add paging"))
    view = view.model_copy(update={"criteria": [view.criteria[0].model_copy(update={"status": "later"})]})
    assert section(tree_of(view, "project", "planned"), "Criteria") == [("C1 later", "It pages.", "pending")]
    assert "C1 (later): It pages." in text_of(view)


@pytest.mark.parametrize("subject", [{"paths": ["stats.py"]}, {"staged": True}, {"commit": "HEAD"}])
def test_a_pass_of_a_selection_is_not_a_bare_pass(launch_editor, bridge, model, repo, stats, subject):
    repo.commit()
    stats.write_text(FIXED)
    repo.git("add", "stats.py")
    repo.write("other.py", "unread = True\n")
    model.enqueue(review_answer())
    bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done", **subject)
    editor = launch_editor().start(repo.path, capabilities=offering("overview"))
    [row] = editor.overview("Codex: only a selection passed")
    assert row["detail"] == "only a selection passed"


def test_a_pass_of_the_whole_branch_is_a_bare_pass(launch_editor, bridge, model, repo, stats):
    repo.commit()
    model.enqueue(review_answer())
    bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done", base="HEAD~")
    launch_editor().start(repo.path, capabilities=offering("overview")).overview("Codex: passed")


def test_a_pass_does_not_cover_an_edit_from_before_its_plan(launch_editor, agent, repo, stats):
    agent.plan(criteria=[{"id": "C1", "text": "It pages."}])
    repo.write("paging.py", "pages = True\n")
    assert agent.review(review_answer(criteria=met("C1")))["outcome"] == "passed"
    editor = launch_editor().start(repo.path, capabilities=offering("overview"))
    editor.overview("Codex: passed, but other changes are not reviewed")


def test_a_pass_covers_neither_unsaved_edits_nor_another_project(
    launch_editor, bridge, model, repo, stats, tmp_path
):
    review(bridge, model, repo)
    editor = launch_editor().start(repo.path, capabilities=offering("overview"))
    editor.open(stats.as_uri(), BUGGY)
    editor.overview("Codex: passed")
    editor.edit(stats.as_uri(), FIXED)
    editor.overview("Codex: unsaved edits are not reviewed")
    editor.notify("textDocument/didClose", textDocument={"uri": stats.as_uri()})
    editor.overview("Codex: passed")
    event = {"added": [{"uri": Repo.create(tmp_path / "other").path.as_uri()}], "removed": []}
    editor.notify("workspace/didChangeWorkspaceFolders", event=event)
    editor.overview("Codex: passed in 1 of 2 projects")
