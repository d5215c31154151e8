"""How long a user waits for one thing."""

import json
import os
import sys
import time
from functools import partial
from statistics import median
from unittest.mock import patch

from codex_workflow.testing.answers import finding, met, review_answer
from codex_workflow.testing.client import Client
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.workspaces import Workspaces
from tests.bench.lab import COMMAND, HELLO, PEERS, reached
from tests.bench.measuring import cpu_ms, expect, interleaved, resident_mb, time_and_result, timed
from tests.bench.projects import Project
from tests.bench.rows import row

_IDLE_SECONDS = 10  # the kernel counts CPU time in hundredths of a second


def warm(lab, runs):
    bridge = lab.bridge()
    other = lab.new_repo()
    ours, continued, theirs = interleaved(
        3 * runs,
        lambda: timed(lab.review, bridge, lab.change()),
        lambda: timed(partial(lab.review, repo=other, session="agent"), bridge, lab.change(other)),
        lambda: timed(lab.codex_review, lab.change()),
    )
    yield row("Warm review, call to result", ours, "ms", peer=theirs, of="`codex review`", times=0.5)
    yield row("The same, as a later round", continued, "ms", peer=theirs, of="`codex review`", times=0.7)


def cold(lab, runs):
    def command():
        lab.repo.commit()  # or it would be the next round of the last review
        line = lab.change()
        lab.model.enqueue(review_answer())
        took, view = time_and_result(lab.cli, "review")
        expect(reached("passed", view)["reviewCycles"] == 1 and line in lab.model.requests[-1].prompt, view)
        return took

    ours, sdk, codex = interleaved(
        runs,
        command,
        lambda: timed(lab.sdk_review, lab.change()),
        lambda: timed(lab.codex_review, lab.change()),
    )
    yield row("Cold `codex-workflow review`", ours, "ms", peer=sdk, of="`openai-codex` SDK", times=0.5)
    yield row("The same, against Codex's own command", ours, "ms", peer=codex, of="`codex review`")


def spawn(lab, runs):
    def first_reply(*command):
        start = time.perf_counter()
        with Client(lab.env, command, lab.folder) as client:
            hello = client.call("initialize", **HELLO)
            took = (time.perf_counter() - start) * 1000
            client.notify("notifications/initialized")
            expect(hello["serverInfo"] and client.call("tools/list")["tools"], hello)
            return took, resident_mb(client)

    ours, theirs = interleaved(
        runs,
        partial(first_reply, COMMAND, "serve"),
        partial(first_reply, sys.executable, PEERS / "mcp_server.py"),
    )
    yield row("Spawn to first reply", ours[0], "ms", peer=theirs[0], of="`mcp` SDK", times=0.5)
    yield row("Idle memory", ours[1], "MB", at_most=55, peer=theirs[1], of="`mcp` SDK")


def snapshot(lab, runs):
    project = Project(lab, files=8000)
    root, running = str(project.repo.path), Workspaces(lab.state_dir)

    def snapshot_and_diff(workspaces):
        line = project.edit(200)

        def work():
            tree = workspaces.snapshot(root, DEFAULT_SECRET_PATTERNS)
            return workspaces.diff(root, base, tree, DEFAULT_SECRET_PATTERNS, base, Scope())

        took, changes = time_and_result(work)
        expect(len(changes) == 200 and all(line in change.patch for change in changes), changes[:1])
        return took

    def status():
        project.edit(200)
        took, output = time_and_result(
            lab.run, "git", "--no-optional-locks", "status", "--porcelain", repo=project.repo
        )
        expect(output.count("\n") == 200, output)
        return took

    with patch.dict(os.environ, lab.env, clear=True):
        base = running.base(root, None)
        ours, first, theirs = interleaved(
            3 * runs,
            lambda: snapshot_and_diff(running),
            lambda: snapshot_and_diff(Workspaces(lab.state_dir)),
            status,
            pause=0,
        )
    yield row(
        "Snapshot and diff, 8,000 files, 200 changed", ours, "ms", peer=theirs, of="`git status`", times=3
    )
    yield row(
        "The same, with the index and old versions not yet read", first, "ms", peer=theirs, of="`git status`"
    )


def commit_messages(lab, runs):
    project = Project(lab, files=8000)
    project.add_commits(1000, files_each=10)
    root, running = str(project.repo.path), Workspaces(lab.state_dir)

    def messages(workspaces):
        workspaces.fingerprint(root)  # a review has scanned the files by then
        took, found = time_and_result(
            workspaces.commit_messages, root, "HEAD~10", "HEAD", DEFAULT_SECRET_PATTERNS
        )
        expect([*found.values()] == [f"Step {number}" for number in range(990, 1000)], found)
        return took

    with patch.dict(os.environ, lab.env, clear=True):
        again, first = interleaved(
            3 * runs, lambda: messages(running), lambda: messages(Workspaces(lab.state_dir)), pause=0
        )
    yield row("Masking 10 commit messages, after 990 commits of 10 files each among 8,000", first, "ms")
    yield row("The same, again in that process", again, "ms")


def delivery(lab, runs):
    sender, receiver, cwd = lab.bridge(), lab.bridge(), str(lab.repo.path)
    receiver.call("session/attach", sessionId="agent", cwd=cwd)
    before = cpu_ms(receiver)
    time.sleep(_IDLE_SECONDS)
    idle = (cpu_ms(receiver) - before) / _IDLE_SECONDS / 10
    delays = {"plan": [], "verdict": []}

    def deliver(kind, phase, method, **params):
        # Pauses spread evenly by the golden ratio keep the sender out of step with the receiver's polling.
        time.sleep(0.15 * (0.618 * len(delays[kind]) % 1))
        view = reached(phase, sender.call(method, sessionId="agent", **params))
        took, message = time_and_result(
            receiver.notification, "session/message", kind=kind, workflowId=view["id"]
        )
        delays[kind].append(took)
        receiver.call("session/ack", sessionId="agent", messageId=message["messageId"])
        return {"workflowId": view["id"]}

    for _ in range(4 * runs):
        plan = {
            "cwd": cwd,
            "task": "Raise the limit.",
            "planMarkdown": "Edit app.py.",
            "criteria": ["It is higher."],
        }
        workflow = deliver("plan", "executing", "workflow/dispatch", **plan)
        lab.change()
        lab.model.enqueue(review_answer(criteria=met("C1")))
        deliver(
            "verdict", "passed", "workflow/submit", **workflow, implementationSummary="Done.", waitSeconds=60
        )
    yield row("Dispatch to the session, across processes", median(delays["plan"]), "ms", at_most=50)
    yield row("Verdict to the session, across processes", median(delays["verdict"]), "ms", at_most=50)
    yield row("CPU of the waiting session's bridge", idle, "%", at_most=0.5)


def hooks(lab, runs):
    bridge = lab.bridge()
    objection = review_answer(findings=[finding()])
    lab.review(bridge, lab.change(), objection, "fixing", session="fixing")
    lab.review(bridge, lab.change(), session="passed")

    def hook(name, answers, **event):
        event |= {"prompt_id": lab.unique("turn"), "cwd": str(lab.repo.path)}
        took, output = time_and_result(lab.run, COMMAND, "hook", name, stdin=json.dumps(event))
        expect(answers in output, output)
        return took

    def nudge():
        """A session is nudged only a few times, so each sample has its own."""
        view = lab.review(bridge, lab.change(other), objection, "fixing", repo=other)
        time.sleep(0.1)
        return hook("stop", "additionalContext", session_id=view["sessionId"])

    def compared(session):
        """The usual case: the files are as they passed, and the hook must look to know that."""
        took, output = time_and_result(
            lab.run, COMMAND, "hook", "stop", stdin=json.dumps({"session_id": session})
        )
        expect(output == "", output)
        return took

    def verify(repo=None, *options):
        took, result = time_and_result(lab.cli, "verify", *options, repo=repo)
        expect(result["state"] == "passed", result)
        return took

    def status(repo=None):
        took, result = time_and_result(lab.cli, "status", repo=repo)
        expect(result["uncommitted"]["state"] == "passed", result)
        return took

    large = Project(lab, 8000)
    lab.review(bridge, large.edit(200), repo=large.repo, session="large")

    topic = lab.new_repo()
    topic.git("switch", "-qc", "topic")
    for _ in range(3):
        lab.change(topic)
        topic.commit()
    lab.review(bridge, lab.change(topic), repo=topic, session="topic")

    history = lab.new_repo()
    for number in range(200):  # each commit has a pass of its own, so the whole chain has to be followed
        history.write(f"part{number % 50}.py", f"step = {number}\n")
        lab.review(bridge, f"step = {number}", repo=history, session="history")
        history.commit()

    other = lab.new_repo()
    tool = {"session_id": "fixing", "tool_name": "codex_workflow_status", "tool_input": {}}
    jobs = {
        "`hook pre-tool-use`": (partial(hook, "pre-tool-use", "updatedInput", **tool), 100),
        "`hook stop`, with a nudge to give": (nudge, 100),
        "`hook stop`, comparing the files with a pass": (partial(compared, "passed"), 100),
        "The same, on 8,000 files with 200 changed": (partial(compared, "large"), 100),
        "`status`": (status, 300),
        "`status`, on a branch with three unread commits": (partial(status, topic), 300),
        "`status`, on 8,000 files with 200 changed": (partial(status, large.repo), 300),
        "`verify`": (verify, 250),
        "`verify`, on 8,000 files with 200 changed": (partial(verify, large.repo), 250),
        "`verify --commit` of 200 commits, each with its own pass": (
            partial(verify, history, "--commit", "HEAD~200..HEAD"),
            1000,
        ),
    }
    times = interleaved(runs, *(job for job, _ in jobs.values()))
    for (measure, (_, limit)), took in zip(jobs.items(), times, strict=True):
        yield row(measure, took, "ms", at_most=limit)
    lab.change()
    hook("stop", "additionalContext", session_id="passed")  # its silence above was not a failure
