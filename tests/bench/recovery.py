"""How soon a cancel or a crash takes effect."""

import time

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Commentary, Hold
from tests.bench.lab import reached
from tests.bench.measuring import expect, interleaved, time_and_result, timed
from tests.bench.rows import row
from tests.support.real_bridges import codex_of, happened, kill


def cancel(lab, runs):
    bridge, other = lab.bridge(), lab.bridge()

    def through(caller):
        call, workflow, hold = _mid_review(lab, bridge)
        request = caller.begin("workflow/cancel", **workflow)
        took = timed(happened, hold.closed)
        views = caller.result(request), bridge.result(call)
        expect(all(view["phase"] == "cancelled" for view in views), views)
        return took

    here, there = interleaved(runs, lambda: through(bridge), lambda: through(other))
    yield row("Cancel to model stream closed", here, "ms", at_most=100)
    yield row("The same, cancelled from another process", there, "ms", at_most=100)


def codex_death(lab, runs):
    lab.env["CODEX_WORKFLOW_LOG_LEVEL"] = "error"  # each kill is a warning on stderr
    bridge = lab.bridge()

    def sample():
        call, _, _ = _mid_review(lab, bridge)
        lab.model.enqueue(again := Hold(review_answer()))
        codex_of(bridge)[0].kill()
        took = timed(happened, again.arrived)
        again.release()
        reached("passed", bridge.result(call))
        return took

    [took] = interleaved(runs, sample)
    yield row("Codex killed, to the model being asked again by a new one", took, "ms", at_most=1000)


def bridge_death(lab, runs):
    def sample():
        doomed = lab.bridge()
        _, workflow, _ = _mid_review(lab, doomed)
        lab.model.enqueue(review_answer())

        def recover():
            kill(doomed)
            heir = lab.bridge()
            return heir, heir.call("workflow/resume", **workflow)

        took, (heir, view) = time_and_result(recover)
        reached("passed", view)
        expect(lab.model.requests[-1].thread == lab.model.requests[-2].thread, "the thread was not resumed")
        heir.close()
        return took

    [took] = interleaved(runs, sample)
    yield row("Bridge killed, to a new one's verdict on the same thread", took, "ms", at_most=2000)


def _mid_review(lab, bridge):
    lab.change()
    lab.model.enqueue(hold := Hold(first=Commentary("Reading the change.")))
    request = lab.request()
    call = bridge.begin("workflow/reviewOnly", **request)
    happened(hold.arrived)
    time.sleep(0.1)  # into the stream
    session = {"sessionId": request["sessionId"]}
    return call, session | {"workflowId": bridge.call("workflow/status", **session)["id"]}, hold
