"""The extension, installed by `install vscode`, in a real VS Code. Each test is one long browser session."""

import json

import psutil
import pytest

from codex_workflow.testing.answers import (
    finding,
    met,
    plan_answer,
    question,
    reply_answer,
    resolved,
    review_answer,
    statuses,
)
from codex_workflow.testing.model import Commentary, Hold
from tests.support.commands import BUGGY, FIXED, NO_CONFLICTS
from tests.support.vscode import (
    CHOICE,
    INPUT,
    ROW,
    SQUIGGLE,
    STATUS,
    STOP,
    TOAST,
    put_code_on_path,
    window_on,
)

CRASH = finding(
    file="stats.py", line=2, title="An empty list crashes", body="It raises ZeroDivisionError for []."
)
PLAN = plan_answer(
    planMarkdown="1. Add mean() to stats.py.\n2. Return 0 for an empty list.",
    criteria=[{"id": "C1", "text": "mean([1, 3]) is 2."}, {"id": "C2", "text": "mean([]) is 0."}],
)
MARKUP = "[Go](command:workbench.action.files.newUntitledFile) $(bug) ![](seen.png) <b>名字</b>"


@pytest.fixture
def code(env, tmp_path, command):
    program = put_code_on_path(env, tmp_path)
    installed = command("install", "vscode")
    assert (installed.returncode, installed.stderr) == (0, "")
    return program


def test_from_an_untrusted_folder_to_a_pass(env, code, model, repo, tmp_path):
    stats = repo.write("stats.py", "")
    repo.commit()
    with window_on(repo.path, env, code, tmp_path) as window:
        window.sees(".statusbar-item", "Restricted Mode")
        window.open("stats.py")
        window.command("Extensions: Show Extensions Unsupported By Workspace")
        window.sees(".pane:has-text('Disabled in Restricted Mode') .extension-list-item", "Codex Workflow")
        assert (window.processes("lsp"), window.texts(STATUS)) == ([], [])
        window.trust()
        window.click(STATUS)
        window.sees(".part.sidebar", "appear here")
        [server] = window.processes("lsp")
        assert server.cwd() == env["HOME"]

        model.enqueue(
            plan_answer(questions=[question(question="And for []?", options=["Fail", "Zero"])]), PLAN
        )
        window.command("Codex Workflow: Plan a Task")
        window.answer("What should Codex plan?", "Add a mean function")
        window.sees(INPUT, "And for []?")
        window.click(CHOICE, "Zero")
        window.sees(ROW, "C2 unchecked")
        assert "Zero" in model.requests[-1].prompt.partition("And for []?")[2]

        stats.write_text(BUGGY)
        window.sees(".view-line", "return sum")
        criteria = met("C1") + statuses("unmet", "C2")
        verdict = review_answer(findings=[CRASH], criteria=criteria, summary="The empty case is missing.")
        model.enqueue(hold := Hold(verdict, first=Commentary("Reading stats.py")), NO_CONFLICTS)
        window.command("Codex Workflow: Review the Changes")
        window.sees(STATUS, "Reading stats.py")
        window.sees(STOP)
        window.picture("1-reviewing")
        hold.release()
        window.sees(TOAST, "2 blockers to fix")
        window.sees(SQUIGGLE)
        window.sees(STATUS, "Codex: 2 blockers")
        window.sees(f"{ROW}:has(.codicon-pass)", "C1 met")
        window.sees(f"{ROW}:has(.codicon-error)", "C2 unmet")

        model.enqueue(reply_answer("Yes. A day with no orders gives report() an empty list."))
        window.command("Notifications: Clear All Notifications")
        window.click("[id='status.problems']")
        window.sees(".markers-panel", "An empty list crashes")
        window.quick_fix("return sum", "Ask about F1")
        window.picture("2-finding")
        window.choose_action("Ask about F1")
        window.answer("Your question about F1", "Can the list be empty?")
        window.sees(".view-line", "no orders")
        assert "About F1: Can the list be empty?" in model.requests[-1].prompt
        window.picture("3-answer")

        window.click(".view-line", "return sum")
        window.press("End")
        window.type(" if values else 0")
        window.sees(".tab.dirty")
        model.enqueue(review_answer(earlierFindings=resolved("F1"), criteria=met("C1", "C2")))
        window.command("Codex Workflow: Review the Changes")
        window.sees(TOAST, "codex-workflow: The review passed.")
        window.sees_no(SQUIGGLE)
        window.sees(ROW, "F1 resolved")
        assert stats.read_text() == FIXED and "if values else 0" in model.requests[-1].prompt
        window.sees(STATUS, "Codex: passed")
        window.picture("4-passed")
        repo.write("other.py", "print()\n")
        window.sees(STATUS, "changed since the verdict")

        window.command("MCP: List Servers")
        window.click(CHOICE, "codex-workflow")
        window.click(CHOICE, "Start Server")
        window.sees(".part.panel .view-line", "Discovered")
        [agents] = window.processes("serve")
        assert agents.cwd() == str(repo.path)
        assert agents.environ()["CODEX_WORKFLOW_HOME"] == env["CODEX_WORKFLOW_HOME"]

        started = [server, agents, *server.children(recursive=True)]
        window.close()
        psutil.wait_procs(started)


def test_two_folders_markup_a_stop_and_a_crash(env, code, command, model, repo, stats, tmp_path):
    (plain := tmp_path / "no git 名").mkdir()
    (plain / "notes.py").write_text(BUGGY)
    workspace = tmp_path / "two.code-workspace"
    # The first setting applies every quick fix on saving. The second takes VS Code's own fixes away.
    settings = {"editor.codeActionsOnSave": {"quickfix": "explicit"}, "chat.disableAIFeatures": True}
    folders = [{"path": str(repo.path)}, {"path": str(plain)}]
    workspace.write_text(json.dumps({"folders": folders, "settings": settings}))
    with window_on(workspace, env, code, tmp_path) as window:
        window.trust()
        window.click(STATUS)
        model.enqueue(hold := Hold(first=Commentary(MARKUP)))
        window.command("Codex Workflow: Review the Changes")
        window.sees(INPUT, "Which project?")
        window.click(CHOICE, "no git")
        window.sees(STATUS, "[Go] (command:")
        window.click(STOP)
        hold.closed.wait()
        window.sees_no(STOP)
        model.enqueue(review_answer(findings=[finding(file="notes.py", line=2, title=MARKUP)]))
        window.click(ROW, "Go on where it stopped")
        window.sees(ROW, MARKUP)

        # The active file now says which project is meant.
        window.open("notes.py")
        window.sees(SQUIGGLE)
        window.click(".view-line", "def mean")
        window.press("End")
        window.type(" ")
        window.sees(".tab.dirty")
        window.press("Control+s")
        window.sees_no(".tab.dirty")
        [entry] = json.loads(command("show", "--json", cwd=plain).stdout)["workflow"]["findings"]
        assert entry["status"] == "open"
        model.enqueue(reply_answer(MARKUP))
        window.command("Codex Workflow: Ask a Question")
        window.answer("Your question about this work", "Why?")
        window.sees(".tab", "Codex answer")
        window.sees("[data-mode-id=codex-workflow-text] .view-line", "[Go](command:")
        window.picture("5-markup")

        [server] = window.processes("lsp")
        server.kill()
        window.sees(TOAST, "The server is not running (SIGKILL)")
        window.sees_no(SQUIGGLE)
        window.sees(STATUS, "not running")
        assert window.processes("lsp") == []
        window.picture("6-crash")

        window.command("Codex Workflow: Amend the Task")
        window.answer("How has the task changed?", "Allow no empty list")
        window.sees(ROW, "Allow no empty list")
        window.sees(SQUIGGLE)
        model.enqueue(review_answer(earlierFindings=statuses("withdrawn", "F1")))
        window.command("Codex Workflow: Dispute a Finding")
        window.sees(CHOICE, MARKUP[:58])
        window.click(CHOICE, "F1")
        window.answer("Why is F1 wrong?", "This is never empty")
        window.sees(ROW, "F1 withdrawn")
        assert "This is never empty" in model.requests[-1].prompt

        # A window that closes during a review leaves nothing running.
        window.open("stats.py")
        model.enqueue(hold := Hold(first=Commentary("Reading")))
        window.command("Codex Workflow: Review the Changes")
        window.sees(STATUS, "Reading")
        [server] = window.processes("lsp")
        started = [server, *server.children(recursive=True)]
        window.close()
        hold.closed.wait()
        psutil.wait_procs(started)
