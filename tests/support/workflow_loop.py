"""Real review rounds with no store and no Codex: the answers are given."""

from functools import partial
from types import SimpleNamespace

import trio

from codex_workflow.review import round as rounds
from codex_workflow.review.evidence import Evidence
from codex_workflow.review.steps import Answered
from codex_workflow.workflow import jobs, verdicts
from codex_workflow.workflow.changes import DiffPart, FileChange
from codex_workflow.workflow.places import Places
from codex_workflow.workflow.plans import ledger_of
from codex_workflow.workflow.record import (
    Allowance,
    Basis,
    ReviewJob,
    Rules,
    Site,
    Start,
    Task,
    Work,
    Workflow,
)

CYCLES = 3


def new_workflow(*criteria, cycle_limit=CYCLES, root="/p"):
    return Workflow(
        id="w",
        session_id="s",
        phase="executing",
        site=Site(cwd=root, root=root, repository=root, branch=""),
        work=Work(start=Start(baseline="baseline", commit=None, at=0), baseline="baseline"),
        rules=Rules(nudge_limit=3),
        task=Task(text="task", planned=True),
        allowance=Allowance(limit=cycle_limit),
        ledger=ledger_of(criteria),
    )


def play_round(record, *answers, **details):
    return trio.run(partial(after_round, record, *answers, **details))


async def after_round(
    record, *answers, content="content", sources=None, disputes=None, conflicts=(), rulings=()
):
    """One answer for each part of the review."""
    job = ReviewJob(
        id="j",
        request="",
        turn_key="",
        fingerprint=content,
        summary="",
        part_bytes=1,
        disputes=disputes or {},
    )
    if record.cleared:
        record = verdicts.reopen(record, CYCLES if record.phase == "passed" else None)
    record = jobs.begin(verdicts.queue(record, job))
    changes = [FileChange(f"part{n}", "added", "patch") for n in range(len(answers))]
    evidence = Evidence(
        content, Basis(baseline="baseline"), changes, changes, start=None, guidance=(), commit_messages={}
    )
    parts = [DiffPart(((change.path, change.patch),)) for change in changes]
    places = Places([FileChange(path, "added") for path in sources or ()], sources or {})
    steps = _Given(answers, [{"id": key, "reason": "why"} for key in conflicts], rulings)
    copy = SimpleNamespace(absent=(), masked=())  # the changes have no hunks, so no file is read
    played = await rounds.play_round(steps, record, evidence, parts, lambda files: places, copy, 1)
    return played.enter(record, now=0)


class _Given:
    def __init__(self, answers, conflicts, rulings):
        self.under_way = trio.Event()
        self._answers = {
            "reviewer": list(answers),
            "alignment": [{"conflicts": conflicts}],
            "reconciliation": [{"rulings": rulings}],
        }

    async def step(self, key, kind, work):
        return await work()

    async def ask(self, ask):
        self.under_way.set()
        return Answered(ask.answer.model_validate(self._answers[ask.stage].pop(0)), "t")

    async def offload(self, function, *args):
        return function(*args)

    def report(self, activity):
        pass
