"""A full store, and a busy bridge."""

import time
from contextlib import closing
from functools import partial
from statistics import quantiles

from codex_workflow.store.store import Store
from codex_workflow.testing.answers import plan_answer, review_answer
from codex_workflow.testing.model import Hold
from tests.bench.lab import Lab, reached
from tests.bench.measuring import expect, interleaved, metered, time_and_result
from tests.bench.rows import row

_AT_ONCE = 50
_SAME = 1.2  # as near to 1 as two processes get


def status(lab, runs):
    few, many = _bridge_with(lab, 10), _bridge_with(lab.enter_context(Lab()), 10_000)
    for phase, which in (("executing", "a plan"), ("passed", "a verdict, which checks the files")):
        small, large = interleaved(
            40 * runs, partial(_status, few, phase), partial(_status, many, phase), pause=0
        )
        measure = f"`status` among 10,000 workflows, of {which}"
        yield row(measure, large, "ms", at_most=2, peer=small, of="among 10", times=_SAME)


def fifty(lab, runs):
    bridge, repos = _bridge_with(lab, 2), [lab.new_repo() for _ in range(_AT_ONCE)]
    lines, before = [lab.change(repo) for repo in repos], len(lab.model.requests)
    hold = Hold(review_answer())  # no answer comes until all are in flight
    lab.model.script = lambda request: hold
    latencies = []
    with metered(bridge) as used:
        calls = [bridge.begin("workflow/reviewOnly", **lab.request(repo)) for repo in repos]
        while len(bridge.unread) < _AT_ONCE:
            latencies.append(_status(bridge, "executing"))
            if bridge.unread or len(lab.model.requests) == before + _AT_ONCE:
                hold.release()
            time.sleep(0.005)
    passed = [reached("passed", bridge.result(call)) for call in calls]
    prompts = "".join(request.prompt for request in lab.model.requests[before:])
    expect(all(line + "\n" in prompts for line in lines), "a diff did not reach the model")
    yield row(f"{_AT_ONCE} reviews at once: until all {len(passed)} have passed", used.ms / 1000, "s")
    yield row(
        "Meanwhile: `status`, p99", quantiles(latencies, n=100, method="inclusive")[98], "ms", at_most=20
    )
    yield row("Meanwhile: the bridge's peak memory", used.peak_mb, "MB", at_most=120)


def _bridge_with(lab, workflows):
    """Each of two real workflows has a session named after its phase. The rest are copies of the pass."""
    bridge = lab.bridge()
    lab.model.enqueue(plan_answer())
    bridge.call("workflow/start", cwd=str(lab.repo.path), task="Raise the limit.", sessionId="executing")
    view = lab.review(bridge, lab.change(), session="passed")
    with closing(Store(lab.state_dir)) as store, store.db.transaction():
        record = store.records.get(view["id"])
        for number in range(workflows - 2):
            store.records.save(
                record.but(id=f"copy{number}", session_id="executing" if number % 2 else "passed")
            )
    expect(len(bridge.call("workflow/list", limit=10_000)["workflows"]) == workflows, "the store is not full")
    return bridge


def _status(bridge, phase):
    took, view = time_and_result(bridge.call, "workflow/status", sessionId=phase)
    reached(phase, view)
    return took
