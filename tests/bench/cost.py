"""What the model is asked for. These are counts, so one run is enough."""

import json
from itertools import takewhile
from operator import eq

from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer
from tests.bench.lab import reached
from tests.bench.measuring import expect
from tests.bench.rows import row

PEER = "`codex review`"


def turns(lab, runs):
    bridge = lab.bridge()
    lab.model.enqueue(
        plan_answer(),
        review_answer(findings=[finding(file="app.py", line=1)], criteria=met("C1")),
        {"conflicts": []},
        review_answer(earlierFindings=resolved("F1"), criteria=met("C1")),
    )
    view = reached(
        "executing", bridge.call("workflow/start", cwd=str(lab.repo.path), task="Raise the limit.")
    )
    for phase in ("fixing", "passed"):
        lab.change()
        reached(phase, bridge.call("workflow/review", workflowId=view["id"], implementationSummary="Done."))
    source = "the tool this replaces (read from its source, not measured)"
    yield row(
        "Model turns: plan, failing review, pass", len(lab.model.requests), "", at_most=4, peer=8, of=source
    )


def request_bytes(lab, runs):
    bridge, line = lab.bridge(), lab.change()
    ours = lab.requests_of(lambda: lab.review(bridge, line))
    theirs = lab.requests_of(lambda: lab.codex_review(line))
    yield row("Request bytes, one-line review", _kb(ours), "kB", peer=_kb(theirs), of=PEER, times=0.5)


def second_round(lab, runs):
    bridge = lab.bridge()
    lines = [f"LIMIT_{number:04} = scale({number:04}, base=10)" for number in range(940)]  # 32 kB as a diff
    lab.repo.write("app.py", "\n".join(lines) + "\n")
    objection = review_answer(findings=[finding(file="app.py", line=471)])
    ours = lab.requests_of(lambda: lab.review(bridge, lines[470], objection, "fixing", session="agent"))
    theirs = lab.requests_of(lambda: lab.codex_review(lines[470]))
    lines[470] = fix = "LIMIT_0470 = scale(0, base=10)"
    lab.repo.write("app.py", "\n".join(lines) + "\n")
    consent = review_answer(earlierFindings=resolved("F1"))
    ours_again = lab.requests_of(lambda: lab.review(bridge, fix, consent, session="agent"))
    theirs_again = lab.requests_of(lambda: lab.codex_review(fix))
    expect(_as_read(ours_again[0]).startswith(_as_read(ours[-1])), "round 1 is not a prefix of round 2")
    yield row(
        "New bytes in round 2, after a one-line fix to a 32 kB diff",
        _new_kb(ours, ours_again),
        "kB",
        at_most=4,
        peer=_new_kb(theirs, theirs_again),
        of=PEER,
    )


def repeat(lab, runs):
    bridge, line = lab.bridge(), lab.change()
    lab.review(bridge, line)
    lab.codex_review(line)
    ours = lab.requests_of(lambda: reached("passed", bridge.call("workflow/reviewOnly", **lab.request())))
    theirs = lab.requests_of(lambda: lab.codex_review(line))
    yield row(
        "Model requests in a repeat with nothing changed", len(ours), "", at_most=0, peer=len(theirs), of=PEER
    )


def _kb(requests):
    return sum(request.size for request in requests) / 1000


def _as_read(request):
    """What a prompt cache compares, in the order that the model reads it. Item ids are not part of that."""
    body = request.body
    items = [{key: value for key, value in item.items() if key != "id"} for item in body["input"]]
    parts = [body.get("instructions"), body.get("tools"), request.schema, *items]
    return "".join(json.dumps(part, separators=(",", ":"), ensure_ascii=False) for part in parts).encode()


def _shared(one, other):
    return sum(takewhile(bool, map(eq, one, other)))


def _new_kb(earlier, later):
    """What follows the longest prefix that each of `later` shares with any earlier request."""
    texts = [_as_read(request) for request in (*earlier, *later)]
    new = [
        len(texts[index]) - max(_shared(texts[index], other) for other in texts[:index])
        for index in range(len(earlier), len(texts))
    ]
    return sum(new) / 1000
