"""The passes, blockers and waivers of format 3 mean after an upgrade what they meant before it.

Each test has the whole store to itself, and brings back the files of one of its sessions.
"""

from contextlib import suppress

import pytest

from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.client import Refused
from tests.support.limits import needs_sandbox
from tests.support.stored_project import (
    DRAFT,
    add_program,
    create_gate_project,
    own_file,
    rename_and_edit,
    restore,
)

pytestmark = pytest.mark.memory_codex

PASSES = ["chain", "renamed", "reopened", "relapsed", "waived", "unread", "planned", "checked", "heir"]


@pytest.fixture
def repo(tmp_path):
    return create_gate_project(tmp_path / "project")


@pytest.fixture(autouse=True)
def written(repo, tmp_path):
    return restore(tmp_path / "state", "format-3-gate", repo.path)


@pytest.fixture
def upgraded(gate):
    """A command that may write has opened the store."""
    assert gate.view("workflows")["workflows"]


def bring_back(repo, session):
    """Write the files that passed in `session`. Gives the options with which `verify` takes that change."""
    match session:
        case "chain":
            return "--commit", "main..chain"
        case "renamed":
            rename_and_edit(repo)
        case "reopened":
            own_file(repo, "reopened", 2)
        case "unread":
            own_file(repo, "unread")
            add_program(repo)
        case "planned":
            repo.write("draft.txt", DRAFT)
            repo.commit()
            own_file(repo, "planned")
        case "checked":
            repo.git("switch", "-q", "checked")
            own_file(repo, "checked")
        case "heir":
            own_file(repo, "inherited", 2)
        case _:
            own_file(repo, session)
    return ()


def files_in(state):
    """SQLite may leave its shared memory and an empty log beside a file that it has only read."""
    files = (path for path in state.rglob("*") if path.is_file() and not path.name.endswith("-shm"))
    return {path: path.read_bytes() for path in files if path.stat().st_size or path.name[-4:] != "-wal"}


def open_blockers(view):
    return [each["title"] for each in view["findings"] if each["blocking"] and each["status"] == "open"]


def rebase_over_a_teammate(repo, base="main"):
    """Commit the working files on a branch, and rebase it over an edit of the top of `chain.py`."""
    repo.git("switch", "-qc", "feature")
    repo.git("add", "-A", "--", ".", ":!.env")
    repo.git("commit", "-q", "--allow-empty", "-m", "The author's work")
    repo.git("switch", "-q", base)
    repo.write("chain.py", "teammate = 1\n" + (repo.path / "chain.py").read_text())
    repo.git("commit", "-qam", "A teammate's work")
    repo.git("rebase", "-q", base, "feature")
    return "--commit", f"{base}..feature"


@pytest.mark.parametrize("session", PASSES)
def test_a_pass_verifies_before_the_upgrade_with_nothing_written_and_after_it(gate, repo, tmp_path, session):
    subject, files = bring_back(repo, session), files_in(tmp_path / "state")
    assert gate.verify(*subject) == 0
    assert files_in(tmp_path / "state") == files
    assert gate.view("workflows")["workflows"]
    assert gate.verify(*subject) == 0


def test_each_commit_of_a_chain_has_its_own_pass(gate, upgraded):
    assert [gate.verify("--commit", name) for name in ("chain~2", "chain~1", "chain")] == [0, 0, 0]


def test_the_earlier_pass_of_a_reopened_workflow_holds(gate, repo, upgraded):
    own_file(repo, "reopened")
    assert gate.verify() == 0


def test_a_pass_of_a_rename_holds_without_the_untracked_files_beside_it(gate, repo, upgraded):
    rename_and_edit(repo)
    repo.git("add", "before.py", "after.py")
    assert gate.verify("--staged") == 0


def test_what_was_dirty_before_a_plan_has_still_not_been_read(gate, repo, upgraded):
    repo.write("draft.txt", DRAFT)
    own_file(repo, "planned")
    assert f"+{DRAFT}" in gate.cured()


def test_a_pass_still_names_its_waiver_and_its_check(gate, repo, upgraded):
    waived = repo.path / "waived.py"
    bring_back(repo, "waived")
    assert gate.view("verify")["waived"] == ["F1"]
    waived.unlink()
    bring_back(repo, "checked")
    assert [(each["name"], each["status"]) for each in gate.view("verify")["checks"]] == [
        ("present", "passed")
    ]


def test_the_waiver_of_an_unread_file_is_for_that_content_only(gate, repo, upgraded):
    own_file(repo, "unread")
    add_program(repo, 2)
    assert gate.verify() == 1
    assert [each["kind"] for each in gate.view("review")["findings"] if each["status"] == "open"] == [
        "unread"
    ]


@pytest.mark.parametrize("session", ["cancelled", "relapsed", "blocked", "risky"])
def test_a_blocker_blocks_before_the_upgrade_and_after_it(gate, repo, session):
    if session != "risky":
        own_file(repo, session, 3 if session == "blocked" else 1)
    if session == "relapsed":
        own_file(repo, "later")
    subject = ("--commit", "main..risky") if session == "risky" else ()
    assert gate.view("verify", *subject)["state"] == "blocking"
    assert gate.view("workflows")["workflows"]
    assert gate.view("verify", *subject)["state"] == "blocking"


@pytest.mark.parametrize("name", ["cancelled", "later"])
def test_a_blocker_comes_to_a_new_review_of_its_line(gate, bridge, model, repo, name):
    own_file(repo, name, 2)
    view, title = gate.agent_asks(bridge), f"{name} divides by zero"
    assert (view["outcome"], open_blockers(view)) == ("changes_requested", [title])
    assert title in model.requests[0].prompt
    assert gate.verify() == 1


def test_a_blocker_from_a_review_of_commits_comes_to_a_new_review_of_them(gate, bridge, repo):
    repo.git("switch", "-q", "risky")
    own_file(repo, "risky", 2)
    repo.commit()
    view = gate.agent_asks(bridge, commit="main..risky")
    assert (view["outcome"], open_blockers(view)) == ("changes_requested", ["risky divides by zero"])


def test_a_blocker_that_its_heir_waived_comes_to_no_new_review(gate, bridge, repo):
    own_file(repo, "inherited", 3)
    assert (gate.agent_asks(bridge)["outcome"], gate.verify()) == ("passed", 0)


@pytest.mark.parametrize("name", ["waived", "inherited"])
def test_a_waiver_holds_when_a_new_review_reports_the_same_fault(gate, bridge, repo, name):
    own_file(repo, name, 3)
    same = finding(title=f"{name} divides by zero", body="The list may be empty.", file=f"{name}.py", line=2)
    gate.answer = review_answer(findings=[same])
    assert (gate.agent_asks(bridge)["outcome"], gate.verify()) == ("passed", 0)


def test_a_blocked_workflow_stays_blocked_until_a_person_decides(gate, bridge, command, model, repo, written):
    own_file(repo, "blocked", 3)
    with suppress(Refused):  # A refusal leaves it just as blocked.
        assert gate.agent_asks(bridge, session="blocked", newReviewRound=True)["outcome"] == "blocked"
    assert (gate.view("show", written["blocked"]["id"])["workflow"]["outcome"], model.requests) == (
        "blocked",
        [],
    )
    assert command("decide", written["blocked"]["id"], "accept").returncode == 0
    assert gate.verify() == 0


def test_the_line_of_a_blocked_workflow_blocks_another_session(gate, bridge, model, repo):
    own_file(repo, "blocked", 4)
    assert (gate.agent_asks(bridge)["outcome"], model.requests) == ("blocked", [])


def test_the_blocker_of_an_old_report_still_holds_nothing_open(gate, bridge, repo):
    own_file(repo, "reported", 2)
    view = gate.agent_asks(bridge)
    assert (view["outcome"], view["findings"], gate.verify()) == ("passed", [], 0)


def test_a_parked_second_round_pays_only_for_alignment(bridge, gate, model, repo, written):
    own_file(repo, "parked", 2)
    view = bridge.call("workflow/resume", sessionId="parked", workflowId=written["parked"]["id"])
    assert [request.kind for request in model.requests] == ["alignment"]
    assert (view["outcome"], view["reviewCycles"]) == ("changes_requested", 2)
    assert {each["id"]: each["status"] for each in view["findings"]} == {"F1": "resolved", "F2": "open"}
    assert gate.verify() == 1


@pytest.mark.parametrize("session", ["chain", "renamed", "reopened", "waived", "unread", "heir"])
def test_an_old_pass_survives_a_rebase(gate, repo, upgraded, session):
    if session == "chain":
        repo.git("switch", "-q", "chain")
    bring_back(repo, session)
    (repo.path / "logo.png").unlink(missing_ok=True)
    assert gate.verify(*rebase_over_a_teammate(repo)) == 0


@needs_sandbox
def test_an_old_pass_with_a_check_needs_only_that_check_after_a_rebase(gate, model, repo, upgraded):
    bring_back(repo, "checked")
    gate.cured(*rebase_over_a_teammate(repo, "checked"))
    assert model.requests == []
