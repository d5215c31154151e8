"""The same job at its usual size and at ten times that, each in a bridge of its own."""

import threading
import time
from collections import Counter

from codex_workflow.testing.answers import finding, plan_answer, review_answer
from codex_workflow.testing.model import Commentary, Message
from tests.bench.lab import HELLO, Lab, call_tool, reached
from tests.bench.measuring import expect, metered
from tests.bench.projects import Project
from tests.bench.rows import figure, verdict

_NOISE_MB = 2  # the allocator's steps
_BOUNDED_MB = 10


def many_files(lab, runs):
    def job(lab, scale):
        project, bridge = Project(lab, files=8000 * scale), _warm_bridge(lab)
        project.edit(200 * scale)
        return _review(lab, bridge, project.repo, files=200 * scale)

    yield _grown("First review of 8,000 files, 200 changed", job)


def large_diff(lab, runs):
    def job(lab, scale):
        lab.env["CODEX_WORKFLOW_MAX_PARTS"] = "100"
        bridge, repo = _warm_bridge(lab), lab.new_repo()
        for file in range(50 * scale):
            lines = (f"value_{file:03}_{line:03} = scale({line:03}, base=1000)\n" for line in range(512))
            repo.write(f"src/module{file}.py", "".join(lines))
        used = _review(lab, bridge, repo, files=50 * scale)
        shown = sum(request.prompt.count(" +value_") for request in lab.model.requests)
        expect(shown == 512 * 50 * scale, f"the model was shown {shown} lines")
        return used

    yield _grown("Review of a 1 MB diff", job)


def many_findings(lab, runs):
    def review(lab, scale):
        bridge, repo, answer = _warm_bridge(lab), *_faulty(lab, scale)
        with metered(bridge) as used:
            view = lab.review(bridge, "+value_0_0", answer, "fixing", repo=repo, session="agent")
        expect(view["counts"]["open"] == 200 * scale, view["counts"])
        return used, repo

    def pages(lab, scale):
        review(lab, scale)
        client, seen, cursor = lab.bridge(), set(), {}
        client.call("initialize", **HELLO)
        with metered(client) as used:
            while cursor is not None:
                view = call_tool(client, "codex_workflow_status", sessionId="agent", **cursor)
                seen |= {entry["id"] for entry in view.get("findings", ())}
                cursor = view.get("cursor") and {"cursor": view["cursor"]}
        expect(len(seen) == 200 * scale, len(seen))
        return used

    def diagnostics(lab, scale):
        (_, repo), editor = review(lab, scale), lab.editor()
        editor.call("workflow/list")
        with metered(editor) as used:
            editor.start(repo.path).until(lambda: sum(map(len, editor.shown.values())) == 200 * scale)
        return used

    yield _grown("Review with 200 findings", lambda lab, scale: review(lab, scale)[0])
    yield _grown("Reading all 200 over MCP, page by page", pages)
    yield _grown("Publishing all 200 over LSP", diagnostics)


def long_turn(lab, runs):
    def job(lab, scale):
        bridge = _warm_bridge(lab)
        bridge.call("session/attach", sessionId="agent", cwd=str(lab.repo.path))
        remarks = [
            Message(f"Step {n}. " + "Reading on. " * 32, "commentary", chunk=8) for n in range(50 * scale)
        ]
        line = lab.change()
        with metered(bridge) as used:
            lab.review(bridge, line, [*remarks, review_answer()], session="agent")
        return used

    yield _grown("A turn that streams 50 messages in 2,500 pieces", job)


def stalled_client(lab, runs):
    def job(lab, scale):
        bridge, observer, session = _warm_bridge(lab), lab.bridge(), {"sessionId": "agent"}
        bridge.call("session/attach", **session, cwd=str(lab.repo.path))
        # A plan, because each view of a verdict waits for git, and so 2,000 would be too many in flight.
        lab.model.enqueue(plan_answer(planMarkdown="Make the change. " * 1400))
        bridge.call("workflow/start", cwd=str(lab.repo.path), task="Raise the limit.", sessionId="planned")
        remarks = [Commentary(f"Step {n}. " + "Reading on. " * 32) for n in range(100 * scale)]
        lab.change()
        lab.model.enqueue([*remarks, review_answer(findings=[finding()])])
        with metered(bridge) as used:
            call = bridge.begin("workflow/reviewOnly", **lab.request(session="agent"))
            reached("fixing", observer.call("workflow/status", **session, waitSeconds=120))
            calls = []
            asker = threading.Thread(  # its writes block once the bridge stops reading
                target=lambda: calls.extend(
                    bridge.begin("workflow/status", sessionId="planned") for _ in range(200 * scale)
                )
            )
            asker.start()
            time.sleep(2)
            replies = [message for _ in range(200 * scale + 1) if (message := _next_reply(bridge))]
            asker.join()
        phases = {reply["id"]: reply.get("result", {}).get("phase") for reply in replies}
        expect(phases == {call: "fixing", **dict.fromkeys(calls, "executing")}, Counter(phases.values()))
        return used

    yield _grown(
        "A client that stops reading for a turn and 2 s, and asks for 200 views of 25 kB", job, bounded=True
    )


def _next_reply(bridge):
    while "id" not in (message := bridge.read()):
        pass
    return message


def _grown(measure, job, bounded=False):
    def run(scale):
        with Lab() as lab:
            return job(lab, scale)

    one, ten = run(1), run(10)
    added = [used.peak_mb - used.before_mb for used in (one, ten)]
    allowed = added[0] + _BOUNDED_MB if bounded else 10 * max(added[0], _NOISE_MB)
    return (
        measure,
        f"{figure(one.ms, '')} → {figure(ten.ms, 'ms')} ({ten.ms / one.ms:.1f}x)",
        f"{one.cpu_ms:,.0f} → {ten.cpu_ms:,.0f} ms",
        f"+{added[0]:.0f} → +{added[1]:.0f} MB",
        verdict(ten.ms <= 10 * one.ms and added[1] <= allowed),
    )


def _warm_bridge(lab):
    bridge = lab.bridge()
    lab.review(bridge, lab.change())
    return bridge


def _review(lab, bridge, repo, files):
    lab.model.script = lambda request: review_answer()
    with metered(bridge) as used:
        view = reached("passed", bridge.call("workflow/reviewOnly", **lab.request(repo)))
    expect(len(view["coverage"]["reviewed"]) == files, view["coverage"])
    return used


def _faulty(lab, scale):
    """A repository, and an answer with ten findings in each of its new files."""
    repo, findings = lab.new_repo(), []
    for file in range(20 * scale):
        path = f"src/module{file}.py"
        repo.write(path, "".join(f"value_{file}_{line} = scale({line})\n" for line in range(10)))
        findings += [
            finding(
                title=f"value_{file}_{line} overflows",
                body="It exceeds the limit. " * 10,
                file=path,
                line=line + 1,
            )
            for line in range(10)
        ]
    return repo, review_answer(findings=findings)
