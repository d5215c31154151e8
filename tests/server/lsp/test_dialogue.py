"""Planning, the prompts for missing words, and unsaved files."""

import pytest

from codex_workflow.server.lsp.editor import Document
from codex_workflow.testing.answers import finding, plan_answer, question, review_answer
from codex_workflow.testing.client import Refused
from tests.support.commands import BUGGY, FIXED
from tests.support.editor import offering
from tests.support.git import Repo

pytestmark = pytest.mark.memory_codex


def test_an_editor_without_prompts_plans_by_arguments(editor, model):
    model.enqueue(plan_answer(questions=[question()]), plan_answer())
    assert editor.command("plan", task="Store it")["action"] == "answer"
    assert "The Planner has questions" in editor.message()
    assert editor.command("resume", answers={"Q1": "DuckDB"})["outcome"] == "planned"
    assert editor.message() == "The plan is ready. Do it, then review."
    assert "DuckDB" in model.requests[-1].prompt
    with pytest.raises(Refused, match="unfinished"):
        editor.command("plan", task="Something else")


def test_dismissed_questions_wait_and_a_new_plan_needs_consent(launch_editor, model, repo):
    editor = launch_editor().start(repo.path, capabilities=offering("input"))
    editor.types("  ")
    assert (editor.command("plan"), model.requests) == (None, [])

    model.enqueue(plan_answer(questions=[question(question="[Which](command:quit)?")]), plan_answer())
    asked = editor.types("Store it", None, "Leave it to Codex")
    assert editor.command("plan") is None
    assert asked[1] == {
        "prompt": "[Which] (command:quit)?",
        "options": ["SQLite", "PostgreSQL", "Leave it to Codex"],
    }
    first = editor.command("resume")
    assert first["outcome"] == "planned" and "Leave it to Codex" not in model.requests[-1].prompt

    assert editor.command("plan", task="Something else") is None  # dismissed
    assert editor.command("show")["id"] == first["id"]
    editor.replies["window/showMessageRequest"] = lambda params: params["actions"][0]
    model.enqueue(plan_answer())
    assert editor.command("plan", task="Something else")["title"] == "Something else"
    assert editor.command("show", workflowId=first["id"])["phase"] == "cancelled"


def test_a_folder_of_repositories_asks_which_and_since_when(launch_editor, model, tmp_path):
    one, _ = (Repo.create(tmp_path / "all" / name) for name in ("one", "two"))
    one.write("stats.py", BUGGY)
    one.commit()
    editor = launch_editor().start(tmp_path / "all", capabilities=offering("input"))
    asked = editor.types("three", "HEAD~1", "one")
    with pytest.raises(Refused, match="No project here is called three"):
        editor.command("review")
    assert asked[0]["options"] == ["one", "two"]
    model.enqueue(review_answer())
    assert editor.command("reviewSince")["coverage"]["reviewed"] == ["stats.py"]
    with pytest.raises(Refused, match="nothing that can be disputed"):
        editor.command("dispute", uri=one.path.as_uri())


def test_a_review_names_the_unsaved_files_of_its_own_project(editor, model, stats, tmp_path):
    model.enqueue(review_answer(findings=[finding(file="stats.py", line=2)]))
    for uri in (stats.as_uri(), (tmp_path / "elsewhere.py").as_uri()):
        editor.open(uri, BUGGY)
        editor.edit(uri, FIXED)
    editor.command("review")
    warning = "stats.py is unsaved, and Codex reads only the files on disk."
    assert [editor.message(), editor.message()] == [
        warning,
        f"{warning} 1 blocker to fix. Then review again.",
    ]


@pytest.mark.parametrize(
    ("on_disk", "saved", "text", "unsaved"),
    [
        (b"a\n", "a\n", "b\n", True),
        (None, "", "b\n", True),  # a new file
        (b"\xe9\n", "é\n", "éé\n", True),
        (b"\xe9\n", "é\n", "é\n", False),
        (b"b\n", "a\n", "a\n", False),  # an agent has changed the file
        (b"\xef\xbb\xbfb\r\n", "a\n", "b\n", False),  # and the editor has reloaded it
    ],
)
def test_what_counts_as_unsaved(tmp_path, on_disk, saved, text, unsaved):
    path = tmp_path / "file"
    if on_disk:
        path.write_bytes(on_disk)
    assert Document(path.as_uri(), path, text, saved).is_unsaved() == unsaved
