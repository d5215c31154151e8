"""No sequence of model answers reaches a pass that it should not, and every sequence ends.

The oracle is kept apart from the ledger: it remembers each serious defect by the unique body that the model
gave it, and forgets one only when the model closes the id that the view showed for it.
"""

from collections import Counter
from random import Random

from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.workflow import decisions, verdicts
from tests.support.workflow_loop import CYCLES, after_round, new_workflow

SOURCES = {"a.py": b"one\ntwo\none\n"}
TITLES = ["Race", "race!", "Race on close", "Leak", "Crash on empty input", "Empty input crash", "?"]
IDS = ["F1", "F2", "F3", "F4", "f1 ", "F99", "C1", ""]


def any_answer(random, serial):
    def some(*counts):
        return range(random.choice(counts))

    findings = [
        finding(
            severity=random.choice(["critical", "high", "medium", "low"]),
            blocking=random.random() < 0.5,
            title=random.choice(TITLES),
            body=f"defect {next(serial)}",
            file=random.choice(["a.py", "gone.py", None]),
            line=random.choice([None, -1, 1, 2, 3, 50]),
        )
        for _ in some(0, 0, 0, 1, 2)
    ]
    return review_answer(
        verdict=random.choice(["pass", "changes_requested"]) if findings else "pass",
        findings=findings,
        testGaps=["gap" for _ in some(0, 0, 0, 0, 1)],
        earlierFindings=[
            {"id": key, "status": random.choice(["open", "resolved", "resolved", "withdrawn"]), "note": ""}
            for key in random.sample(IDS, random.randrange(len(IDS)))
        ],
        criteria=[
            {"id": key, "status": "met" if random.random() < 0.9 else "unmet", "note": ""}
            for key in ("C1", "C2", "C9")
            if random.random() < 0.9
        ],
    )


def said(answers, field, *statuses):
    return {m["id"].strip().upper() for answer in answers for m in answer[field] if m["status"] in statuses}


async def play(seed):
    random, serial = Random(seed), iter(range(10**6))
    record, owed, content = new_workflow("first", "second"), set(), 0
    # Each round takes a cycle, and each cycle allows at most two repeats after it.
    for _ in range(3 * CYCLES + 1):
        if record.phase == "waiting_review_decision":
            record = decisions.accept(record, None, by_person=False, fresh=True)
        if record.phase in ("passed", "blocked"):
            return record.phase
        content += random.random() < 0.7
        disputes = {item.id: random.choice("ab") for item in record.ledger.blockers if random.random() < 0.3}
        if str(content) == record.fingerprint and not verdicts.has_new_dispute(record, disputes):
            record = verdicts.repeat(record, counted=True)
            assert not record.cleared, seed
            continue
        answers = [any_answer(random, serial) for _ in range(random.choice([1, 1, 2]))]
        conflicts = [key for key in IDS if random.random() < 0.15]
        rulings = [
            {"id": key, "ruling": random.choice(["upheld", "withdrawn"]), "evidence": ""} for key in IDS[:4]
        ]
        before = record
        record = await after_round(
            record,
            *answers,
            content=str(content),
            sources=SOURCES,
            disputes=disputes,
            conflicts=conflicts,
            rulings=rulings,
        )
        ids = [entry.id for entry in record.ledger.entries]
        assert ids == [f"F{n}" for n in range(1, len(ids) + 1)] and len(ids) >= len(before.ledger.entries), (
            seed
        )

        closed = said(answers, "earlierFindings", "resolved", "withdrawn") - said(
            answers, "earlierFindings", "open"
        )
        owed -= closed
        shown = {entry.body: entry.id for entry in record.ledger.entries}
        questioned = {key.strip().upper() for key in conflicts}
        withdrawn = questioned & {ruling["id"] for ruling in rulings if ruling["ruling"] == "withdrawn"}
        for found in (found for answer in answers for found in answer["findings"]):
            identity = shown[found["body"]]  # nothing reported is dropped
            if found["severity"] in ("critical", "high") and identity not in withdrawn:
                owed.add(identity)
        if record.cleared:
            assert not owed, seed
            assert {"C1", "C2"} <= said(answers, "criteria", "met") - said(answers, "criteria", "unmet"), seed
            assert not any(entry.status == "open" and entry.blocking for entry in record.ledger.entries), seed
    raise AssertionError(f"seed {seed} does not end")


async def test_no_answers_pass_unfinished_work_and_all_end():
    endings = Counter([await play(seed) for seed in range(3000)])
    assert min(endings["passed"], endings["blocked"]) > 300
