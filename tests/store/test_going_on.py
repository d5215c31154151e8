"""Workflows that an earlier version stored go on: on the real server and the real Codex.

The workflows of a fixture share one server, as they shared one store. Each test has one of them to itself.
"""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from codex_workflow.store import format_4
from codex_workflow.store.database import Database
from codex_workflow.store.store import Store
from codex_workflow.testing.answers import met, plan_answer, resolved, review_answer
from codex_workflow.testing.client import Client, Refused
from codex_workflow.testing.model import HttpError, ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from tests.support.git import Repo
from tests.support.limits import ACCESS
from tests.support.looking import cat
from tests.support.stored_project import DRAFT, clean, commit, create_project, fill_tables, restore, work

PLAN_MET = review_answer(criteria=met("C1"))
FIXED = review_answer(earlierFindings=resolved("F1"))
CONFLICT = {"conflicts": [{"id": "F1", "reason": "The task rules it out."}]}
WITHDRAWN = {"rulings": [{"id": "F1", "evidence": "The task says so.", "ruling": "withdrawn"}]}


@dataclass
class Upgraded:
    repo: Repo
    model: ScriptedModel
    env: dict
    bridge: Client
    written: dict

    def reset(self):
        clean(self.repo)
        self.model.requests.clear()
        # Their contents share lines, and each test is about one workflow, not about what it takes over.
        with closing(Database(Path(self.env["CODEX_WORKFLOW_HOME"]))) as db:
            db.write("DELETE FROM findings")
        return self

    def call(self, method, session, *replies, **params):
        """The view, once the call has used up `replies` and asked for no more."""
        if method in ("review", "submit"):
            params["implementationSummary"] = "Went on."
        unused, before = list(replies), len(self.model.requests)
        self.model.script = lambda request: unused.pop(0) if unused else HttpError(400)
        ours = {"sessionId": session, "workflowId": self.written[session]["id"], "waitSeconds": 200}
        view = self.bridge.call(f"workflow/{method}", **ours, **params)
        assert len(self.model.requests) - before == len(replies), view["error"]
        return view

    def on_a_new_thread(self, method, session, *replies, **params):
        """Codex's own files are not in the fixtures, so a call that needs the old thread finds it gone."""
        if ACCESS == "read":  # a thread that has no reading tools is replaced unasked
            return self.call(method, session, *replies, **params)
        assert self.call(method, session, **params)["error"]["kind"] == "thread_unavailable"
        return self.call("resume", session, *replies, replaceThread=True)

    def message(self, session):
        self.bridge.call("session/attach", sessionId=session, cwd=str(self.repo.path))
        return self.bridge.notification("session/message", sessionId=session)

    def command(self, *args):
        program = [sys.executable, "-m", "codex_workflow", *args, "--json"]
        return json.loads(
            subprocess.run(program, env=self.env, cwd=self.repo.path, capture_output=True).stdout
        )


@contextmanager
def upgraded(folder, fixture):
    repo = create_project(folder / "project")
    written = restore(folder / "state", fixture, repo.path)
    with ScriptedModel() as model, Client(env := scratch_environment(folder, model), cwd=folder) as bridge:
        yield Upgraded(repo, model, env, bridge, written)


@pytest.fixture(scope="module")
def format_1(tmp_path_factory):
    with upgraded(tmp_path_factory.mktemp("format-1"), "format-1-phases") as state:
        yield state


@pytest.fixture(scope="module")
def format_2(tmp_path_factory):
    with upgraded(tmp_path_factory.mktemp("format-2"), "format-2") as state:
        yield state


@pytest.fixture
def one(format_1):
    return format_1.reset()


@pytest.fixture
def two(format_2):
    return format_2.reset()


def test_a_parked_planner_reads_a_baseline_that_only_the_old_snapshot_has(one):
    view = one.on_a_new_thread("resume", "planning", cat("draft.txt"), plan_answer())
    assert view["phase"] == "executing"
    assert DRAFT.strip() in one.model.requests[-1].tool_outputs[0]
    work(one.repo, "planning")
    assert one.call("review", "planning", PLAN_MET)["phase"] == "passed"
    assert f"-{DRAFT}" in one.model.requests[-1].prompt


def test_the_planners_questions_can_be_answered(one):
    one.on_a_new_thread("continue", "asking", plan_answer(), answers={"Q1": "SQLite"})
    assert "Q: Which database?\nA: SQLite" in one.model.requests[-1].prompt
    work(one.repo, "asking")
    assert one.call("review", "asking", PLAN_MET)["phase"] == "passed"


@pytest.mark.parametrize("version", ["one", "two"])
def test_what_was_dirty_before_a_plan_is_still_no_part_of_its_change(request, version):
    state = request.getfixturevalue(version)
    state.repo.write("draft.txt", DRAFT)
    work(state.repo, "executing")
    view = state.call("review", "executing", PLAN_MET)
    assert (view["phase"], view["coverage"]["reviewed"]) == ("passed", ["app.py"])


def test_a_dispatched_plan_is_delivered_and_can_be_submitted(one):
    assert one.message("dispatched")["kind"] == "plan"
    work(one.repo, "dispatched")
    assert one.call("submit", "dispatched", PLAN_MET)["phase"] == "passed"


def test_a_queued_submission_runs_when_its_session_is_back(one):
    work(one.repo, "queued")
    one.model.script = lambda request: PLAN_MET
    one.message("queued")
    one.bridge.notification("child/event", sessionId="queued", type="end")
    assert one.call("status", "queued")["phase"] == "passed"
    assert [request.kind for request in one.model.requests] == ["review"]


def test_a_review_with_no_answer_is_asked_again(one):
    work(one.repo, "unanswered")
    assert one.on_a_new_thread("resume", "unanswered", review_answer())["phase"] == "passed"


@pytest.mark.parametrize(
    ("version", "session", "missing"),
    [
        ("one", "answered", {"alignment": CONFLICT, "reconciliation": WITHDRAWN}),
        ("one", "aligned", {"reconciliation": WITHDRAWN}),
        ("two", "parked", {"reconciliation": WITHDRAWN}),
    ],
)
def test_a_parked_review_pays_only_for_its_missing_steps(request, version, session, missing):
    state = request.getfixturevalue(version)
    work(state.repo, session)
    view = state.call("resume", session, *missing.values())
    assert [asked.kind for asked in state.model.requests] == list(missing)
    assert (view["phase"], view["stale"], view["findings"][0]["status"]) == ("passed", False, "withdrawn")


def test_a_second_round_asks_for_its_missing_part_as_a_diff_of_two_old_snapshots(one):
    view = one.call("resume", "parts", review_answer(summary="So is the second."))
    prompt = one.model.requests[0].prompt
    assert "part 2 of 3" in prompt and "-b.txt 1" in prompt and "+b.txt 2" in prompt
    summaries = ["The first part is sound.", "So is the second.", "The third part is sound."]
    assert view["latestReview"]["summary"].split("\n\n") == summaries
    work(one.repo, "parts", 2)
    fill_tables(one.repo, 2)
    view = one.call("status", "parts")
    assert (view["phase"], view["stale"], view["findings"][0]["status"]) == ("passed", False, "resolved")


def test_an_answer_of_format_1_does_not_vouch_for_a_lock_file(tmp_path, monkeypatch):
    """No fixture has such a job, so a changed file is taken for a lock file."""
    restore(tmp_path, "format-1-phases", tmp_path / "project")
    monkeypatch.setattr(format_4, "is_lock_file", lambda path: path == b"a.txt")
    with closing(Store(tmp_path)) as store:
        assert store.records.current("answered").job.steps and not store.records.current("parts").job.steps


def test_a_finding_blocks_until_it_is_fixed(one):
    work(one.repo, "fixing", 2)
    assert one.call("status", "fixing")["movedFiles"] == ["app.py"]
    view = one.on_a_new_thread("review", "fixing", FIXED)
    assert "An empty list raises IndexError." in one.model.requests[0].prompt
    assert (view["phase"], view["reviewCycles"]) == ("passed", 2)


def test_a_review_that_was_thrown_away_as_stale_can_be_asked_for_again(one):
    work(one.repo, "stale", 2)
    view = one.call("status", "stale")
    assert view["error"] is None and "codex_workflow_review" in view["next"]
    assert one.on_a_new_thread("review", "stale", PLAN_MET)["phase"] == "passed"


def test_notes_can_be_accepted(one):
    work(one.repo, "deciding")
    ours = {"sessionId": "deciding", "workflowId": one.written["deciding"]["id"]}
    assert one.bridge.call("workflow/decide", **ours, decision="accept")["phase"] == "passed"


@pytest.mark.parametrize("version", ["one", "two"])
def test_a_pass_holds_with_its_waiver(request, version):
    state = request.getfixturevalue(version)
    work(state.repo, "passed", 2)
    found = state.command("verify")
    assert (found["state"], found["waived"]) == ("passed", ["F1"])
    assert state.call("review", "passed")["phase"] == "passed"


def test_the_terminal_is_given_its_earlier_verdict(one):
    work(one.repo, "terminal")
    view = one.command("review")
    assert (view["id"], view["phase"]) == (one.written[f"workspace:{one.repo.path}"]["id"], "passed")
    assert not one.model.requests


def test_an_undelivered_verdict_is_delivered(one):
    work(one.repo, "undelivered")
    message = one.message("undelivered")
    assert message["kind"] == "verdict" and "phase: passed" in message["text"]
    one.bridge.call("session/ack", sessionId="undelivered", messageId=message["messageId"])
    assert one.call("status", "undelivered")["submissionState"] == "delivered"


@pytest.mark.parametrize("phase", ["blocked", "failed", "cancelled"])
def test_a_workflow_that_has_ended_stays_so(one, phase):
    work(one.repo, phase, 2)
    with pytest.raises(Refused, match=f"in phase `{phase}`"):
        one.call("review", phase)


def test_a_pass_of_the_index_is_still_about_the_index(two):
    work(two.repo, "staged")
    two.repo.git("add", "app.py")
    work(two.repo, "staged", 2)
    view = two.call("review", "staged")
    assert (view["phase"], view["stale"], view["subject"]) == (
        "passed",
        False,
        "the staged changes, in app.py",
    )


def test_a_parked_review_of_commits_goes_on_in_its_lane(two):
    work(two.repo, "commit")
    commit(two.repo, "topic", "main")
    clean(two.repo)
    two.model.script = lambda request: CONFLICT if request.kind == "alignment" else WITHDRAWN
    asked = {"cwd": str(two.repo.path), "commit": "main..topic", "implementationSummary": "Went on."}
    view = two.bridge.call("workflow/reviewOnly", sessionId="commit", **asked)
    assert (view["id"], view["phase"]) == (two.written["commit"]["id"], "passed")
    assert [request.kind for request in two.model.requests] == ["alignment", "reconciliation"]


def test_a_blocker_of_format_1_is_open_in_a_new_review_of_its_work(tmp_path):
    with upgraded(tmp_path, "format-1-phases") as state:
        work(state.repo, "fixing")
        assert state.command("verify")["state"] == "blocking"
        state.model.script = lambda request: review_answer()
        view = state.command("review", "--task", "Another")
    assert view["outcome"] == "changes_requested" and "IndexError" in state.model.requests[0].prompt
