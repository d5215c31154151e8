import pytest

from codex_workflow.testing.answers import finding, resolved, review_answer, statuses
from codex_workflow.workflow import decisions, ledger
from codex_workflow.workflow.places import relative_path
from tests.support.workflow_loop import new_workflow, play_round

SOURCE = {"db.py": b"run(user)\nrun(order)\n"}
INJECTION = finding(title="SQL injection", body="Through the user name.", file="db.py", line=1)


def after(*answers, record=None, **options):
    record = record or new_workflow(cycle_limit=9)
    for answer in answers:
        record = play_round(record, answer, **{"sources": SOURCE} | options)
    return record


def states(record):
    return [(entry.id, entry.status, entry.blocking) for entry in record.ledger.entries]


def waived():
    return decisions.waive(after(review_answer(findings=[INJECTION])), ["f1"], None, fresh=True)


@pytest.mark.parametrize(
    ("severity", "claimed", "phase"),
    [
        ("critical", False, "fixing"),
        ("high", False, "fixing"),
        ("medium", True, "fixing"),
        ("medium", False, "waiting_review_decision"),
        ("low", True, "waiting_review_decision"),
    ],
)
def test_severity_decides_what_blocks_whatever_the_verdict(severity, claimed, phase):
    assert (
        after(review_answer(findings=[finding(severity=severity, blocking=claimed)], verdict="pass")).phase
        == phase
    )


@pytest.mark.parametrize(
    ("verdict", "phase", "kinds"), [("pass", "passed", []), ("changes_requested", "fixing", ["test_gap"])]
)
def test_a_test_gap_is_a_finding_only_if_it_blocks(verdict, phase, kinds):
    record = after(review_answer(testGaps=["No test of the empty list"], verdict=verdict))
    assert (record.phase, [entry.kind for entry in record.ledger.entries]) == (phase, kinds)


def test_silence_and_softer_words_leave_a_blocker_open():
    softer = review_answer(findings=[INJECTION | {"severity": "low"}], earlierFindings=resolved("F1"))
    record = after(review_answer(findings=[INJECTION]), review_answer(), softer)
    assert states(record) == [("F1", "open", True)] and record.ledger.entries[0].severity == "high"


def test_a_regression_gets_its_old_id():
    first = review_answer(findings=[INJECTION])
    assert states(after(first, review_answer(earlierFindings=resolved("F1")), first)) == [
        ("F1", "open", True)
    ]


def test_one_part_keeps_open_what_another_resolves():
    parts = [review_answer(earlierFindings=statuses(status, "F1")) for status in ("open", "resolved")]
    assert play_round(after(review_answer(findings=[INJECTION])), *parts).phase == "fixing"


def test_like_defects_on_two_lines_are_two_findings_in_every_round():
    both = [INJECTION, INJECTION | {"line": 2}]
    record = after(review_answer(findings=[*both, INJECTION]), review_answer(findings=both[::-1]))
    assert [(entry.id, entry.line) for entry in record.ledger.entries] == [("F1", 1), ("F2", 2)]


@pytest.mark.parametrize(
    "other",
    [
        {"line": 2, "body": "Through the order id."},
        {"title": "The connection leaks"},
        {"title": "SQL injection drops tables", "severity": "critical"},
        {"severity": "critical"},
        {"file": "other.py"},
    ],
)
def test_a_waiver_does_not_spread(other):
    record = after(review_answer(findings=[INJECTION | other]), record=waived())
    assert states(record) == [("F1", "waived", True), ("F2", "open", True)]


def test_a_waiver_does_not_spread_to_a_line_that_reads_the_same():
    second = review_answer(findings=[INJECTION | {"line": 3, "body": "In the new function."}])
    record = after(second, record=waived(), sources={"db.py": SOURCE["db.py"] + b"run(user)\n"})
    assert [(entry.status, entry.line) for entry in record.ledger.entries] == [("waived", 1), ("open", 3)]


def test_a_second_instance_does_not_overwrite_an_open_finding():
    second = INJECTION | {"line": 2, "body": "Through the order id."}
    again = review_answer(findings=[second], earlierFindings=statuses("open", "F1"))
    record = after(review_answer(findings=[INJECTION]), again)
    assert [(entry.id, entry.line) for entry in record.ledger.entries] == [("F1", 1), ("F2", 2)]


def test_a_waiver_outlasts_the_reviewer_insisting():
    insists = review_answer(findings=[INJECTION], earlierFindings=statuses("open", "F1"))
    assert after(insists, record=waived()).phase == "passed"


def test_a_waiver_does_not_pass_content_that_has_moved():
    assert (
        decisions.waive(after(review_answer(findings=[INJECTION])), ["F1"], None, fresh=False).phase
        == "fixing"
    )


def test_a_finding_follows_its_line_through_a_rename():
    record = after(review_answer(findings=[INJECTION]))
    record = record.but(ledger=ledger.rename_files(record.ledger, {"db.py": "sql.py"}))
    [entry] = after(
        review_answer(), record=record, sources={"sql.py": b"\n\n" + SOURCE["db.py"]}
    ).ledger.entries
    assert (entry.file, entry.line, entry.place) == ("sql.py", 3, "in_change")


def test_a_demoted_finding_blocks_again_only_as_a_serious_one():
    medium = INJECTION | {"severity": "medium"}
    record = after(
        review_answer(findings=[medium]), record=after(review_answer(findings=[medium]), conflicts=["F1"])
    )
    assert states(record) == [("F1", "open", False)]
    assert states(after(review_answer(findings=[INJECTION]), record=record)) == [("F1", "open", True)]


def test_auxiliary_turns_cannot_reach_an_earlier_finding():
    withdraw = [{"id": "F1", "ruling": "withdrawn", "evidence": ""}]
    record = after(
        review_answer(), record=after(review_answer(findings=[INJECTION])), conflicts=["F1"], rulings=withdraw
    )
    assert states(record) == [("F1", "open", True)]


@pytest.mark.parametrize(
    ("file", "root"),
    [("./src/a.py", "/p"), ("/p/src/a.py", "/p"), ("C:\\p\\src\\a.py", "C:\\p"), ("src\\a.py", "C:\\p")],
)
def test_paths_are_spelled_as_git_spells_them(file, root):
    assert relative_path(file, root) == "src/a.py"
