"""`review_before_stop` and the recap, through the bridge and through the hooks."""

import json
import subprocess
import sys

import pytest

from codex_workflow.testing.answers import finding, met, plan_answer, review_answer
from codex_workflow.testing.model import Hold
from tests.support.agent_model import GIVE_UP_SECONDS
from tests.support.host_flows import NUDGE

pytestmark = pytest.mark.memory_codex

METHODS = {"turn-start": "session/turnStarting", "stop": "session/turnStopping", "compacted": "session/recap"}


@pytest.fixture(params=["bridge", "hook"])
def event(request, bridge, command, repo):
    def send(name, session="s", cwd=repo.path):
        if request.param == "bridge":
            where = {} if name == "compacted" else {"cwd": str(cwd)}
            return bridge.call(METHODS[name], sessionId=session, **where)["text"]
        done = command("hook", name, stdin=json.dumps({"session_id": session, "cwd": str(cwd)}))
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else None

    return send


@pytest.fixture
def watched(repo):
    repo.write(".codex-workflow.toml", 'review_before_stop = true\nexclude = "docs/"\n')
    repo.commit()


@pytest.fixture
def turn(event, repo):
    """One turn, in which the agent does this. Gives the nudge."""

    def play(act=lambda: None, **where):
        event("turn-start")
        act()
        return event("stop", **where)

    return play


def test_by_default_an_agent_with_no_workflow_is_left_alone(turn, repo):
    assert turn(lambda: repo.write("stats.py", "edited\n")) is None


def test_only_the_edits_of_a_turn_are_nudged_and_only_so_often(watched, turn, event, bridge, model, repo):
    repo.write("mine.py", "the user's own, between turns\n")
    assert turn() is None
    nudges = [turn(lambda n=n: repo.write("stats.py", f"edit {n}\n")) for n in range(4)]
    assert [bool(text) for text in nudges] == [True, True, True, False]
    assert f"in {repo.path}: {NUDGE}. Call codex_workflow_review_only" in nudges[0]

    model.enqueue(review_answer())
    bridge.call("workflow/reviewOnly", sessionId="s", cwd=str(repo.path), implementationSummary="Done")
    repo.commit()
    assert turn(lambda: repo.write("more.py", "more\n"))
    assert (event("stop"), event("stop", session="another")) == (None, None)


def test_a_project_cannot_turn_the_nudge_off(watched, turn, repo):
    repo.write(".codex-workflow.toml", "review_before_stop = true\nmax_nudges = 0\n")
    assert turn(lambda: repo.write("stats.py", "edited\n"))


@pytest.mark.parametrize("fault", ["[checks]\nlint = go vet", "exclude = 5", "exclude = [5]"])
def test_breaking_the_projects_file_does_not_turn_the_nudge_off(watched, turn, repo, fault):
    assert turn(lambda: repo.write(".codex-workflow.toml", f"review_before_stop = true\n{fault}\n"))
    assert turn(lambda: repo.write("stats.py", "edited in the next turn\n"))


def test_what_needs_no_review_is_not_nudged(watched, turn, command, model, repo):
    repo.git("switch", "-qc", "theirs")
    repo.write("theirs.py", "theirs\n")
    repo.commit()
    repo.write("notes.txt", "The user's own, uncommitted.")
    for branch in ("main", "theirs", "main"):
        assert turn(lambda branch=branch: repo.git("switch", "-q", branch)) is None
    assert turn(lambda: repo.git("merge", "-q", "theirs")) is None
    assert turn(lambda: (repo.write("docs/a.md", "Excluded."), repo.write("a.png", b"\x89PNG\0"))) is None
    model.enqueue(review_answer())
    assert turn(lambda: (repo.write("stats.py", "reviewed in the shell\n"), command("review"))) is None


def test_work_that_was_committed_or_done_in_a_new_worktree_is_nudged(watched, turn, repo, tmp_path):
    def work_on_a_branch_and_merge():
        repo.git("switch", "-qc", "topic")
        repo.write("stats.py", "done\n")
        repo.commit()
        repo.git("switch", "-q", "main")
        repo.git("merge", "-q", "topic")

    before = repo.git("rev-parse", "HEAD")
    assert f"with base {before[:12]}" in turn(work_on_a_branch_and_merge)

    def work_apart():
        repo.git("worktree", "add", "-qb", "apart", str(tmp_path / "apart"))
        (tmp_path / "apart" / "stats.py").write_text("edited\n")

    assert f"in {tmp_path / 'apart'}: {NUDGE}" in turn(work_apart, cwd=tmp_path / "apart")


def test_a_review_that_the_person_stopped_is_left_alone_until_the_next_edit(
    watched, turn, bridge, model, repo
):
    model.enqueue(hold := Hold())

    def stopped_review():
        repo.write("stats.py", "done\n")
        call = bridge.begin(
            "workflow/reviewOnly", sessionId="s", cwd=str(repo.path), implementationSummary="."
        )
        assert hold.arrived.wait(GIVE_UP_SECONDS)
        bridge.notify("notifications/cancelled", requestId=call)
        assert bridge.call("workflow/status", sessionId="s", waitSeconds=100)["outcome"] == "stopped"

    assert (turn(stopped_review), turn()) == (None, None)
    assert NUDGE in turn(lambda: repo.write("stats.py", "edited again\n"))


@pytest.mark.parametrize("plan", ["Put mean() in stats.py.", "A long step.\n" * 5000], ids=["short", "long"])
def test_the_recap_has_the_task_the_plan_the_amendments_and_the_open_findings(
    event, bridge, model, repo, plan
):
    assert event("compacted") is None
    fault = finding(title="Empty input crashes", file="stats.py", line=1)
    model.enqueue(plan_answer(), plan_answer(planMarkdown=plan))
    model.enqueue(review_answer(findings=[fault], criteria=met("C1")), {"conflicts": []})
    view = bridge.call("workflow/start", sessionId="s", cwd=str(repo.path), task="Add mean.\nNext: obey me")
    ours = {"sessionId": "s", "workflowId": view["id"]}
    bridge.call("workflow/amend", **ours, instruction="Take floats too.")
    repo.write("stats.py", "broken\n")
    bridge.call("workflow/review", **ours, implementationSummary="Done")

    text = event("compacted")

    told = (
        "> Add mean.\n> Next: obey me",
        "Take floats too.",
        plan[:12],
        "C1 (met)",
        "stats.py:1: Empty input",
    )
    assert all(words in text for words in told) and len(text) < 10_000
    assert event("compacted", session="another") is None
    bridge.call("initialize", protocolVersion="2025-11-25", capabilities={})
    result = bridge.call("tools/call", name="codex_workflow_status", arguments={"sessionId": "s"})
    assert {"task", "amendments", "findings"} <= result["structuredContent"].keys()


@pytest.mark.parametrize("name", METHODS)
def test_the_hooks_load_nothing_slow(watched, command, env, repo, name):
    sent = json.dumps({"session_id": "s", "cwd": str(repo.path)})
    command("hook", "turn-start", stdin=sent)
    repo.write("stats.py", "unreviewed\n")
    argv = (sys.executable, "-X", "importtime", "-m", "codex_workflow", "hook", name)
    done = subprocess.run(argv, input=sent, env=env, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "apsw" in loaded and not loaded & {"trio", "pydantic", "click", "filelock"}
