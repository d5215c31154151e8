"""What a long task costs an agent: the hooks of each turn, and the parts of a plan."""

import json
from functools import partial

from codex_workflow.testing.answers import plan_answer, review_answer, statuses
from tests.bench.lab import COMMAND, HELLO, call_tool
from tests.bench.measuring import expect, interleaved, time_and_result
from tests.bench.projects import Project
from tests.bench.rows import row

_SIZES = {"10 files": (10, 1), "8,000 files with 200 changed": (8000, 200)}
_CRITERIA = [{"id": f"C{n}", "text": f"Step {n} is done.", "part": n} for n in (1, 2)]
_FIRST_PART = review_answer(criteria=[*statuses("met", "C1"), *statuses("later", "C2")])


def turn_hooks(lab, runs):
    lab.env["CODEX_WORKFLOW_REVIEW_BEFORE_STOP"] = "true"
    bridge = lab.bridge()
    for size, (files, edited) in _SIZES.items():
        project = Project(lab, files)
        project.edit(edited)
        [(start, stop)] = interleaved(3 * runs, partial(_turn_with_an_edit, lab, project, edited))
        yield row(f"`hook turn-start`, with `review_before_stop`, on {size}", start, "ms", at_most=100)
        yield row("Then `hook stop`, which asks for a review", stop, "ms", at_most=100)

    _plan(lab, bridge, lab.repo, "planned")
    event = {"session_id": "planned", "cwd": str(lab.repo.path)}
    shell = event | {"tool_input": {"command": "npm test && git status"}}
    recap, other_command = interleaved(
        3 * runs,
        partial(_hook, lab, ["compacted"], event, "Step 2 is done."),
        partial(_hook, lab, ["gemini", "pre-shell"], shell, ""),
    )
    yield row("`hook compacted`, with a plan to recap", recap, "ms", at_most=100)
    yield row(
        "`hook gemini pre-shell`, for a command that is no commit or push", other_command, "ms", at_most=100
    )


def _turn_with_an_edit(lab, project, edited):
    event = {"session_id": lab.unique("session"), "prompt_id": "turn", "cwd": str(project.repo.path)}
    start = _hook(lab, ["turn-start"], event, "")
    project.edit(edited)
    return start, _hook(lab, ["stop"], event | {"hook_event_name": "Stop"}, "codex_workflow_review")


def _hook(lab, names, event, wanted):
    """An empty `wanted` means that the hook must say nothing."""
    took, output = time_and_result(lab.run, COMMAND, "hook", *names, stdin=json.dumps(event))
    expect(wanted in output if wanted else not output, output)
    return took


def parts(lab, runs):
    native, mcp = lab.bridge(), lab.bridge()
    mcp.call("initialize", **HELLO)

    def through_native(repo, params):
        return native.call("workflow/review", **params)

    def through_mcp(repo, params):
        return call_tool(mcp, "codex_workflow_review", **params)

    def through_cli(repo, params):
        return lab.cli("review", "--partial", "--id", params["workflowId"], repo=repo)

    def as_subagent(repo, params):
        return native.call("workflow/review", **params, agentId=lab.unique("agent"), cwd=str(repo.path))

    def part(project, edited, review):
        session = lab.unique("session")
        key = _plan(lab, native, project.repo, session)
        if review is as_subagent:
            folder = lab.folder / lab.unique("worktree")
            project.repo.git("worktree", "add", "-q", folder)
            project = project.in_worktree(folder)
        line = project.edit(edited)
        lab.model.enqueue(_FIRST_PART)
        params = {"sessionId": session, "workflowId": key, "implementationSummary": "Done.", "partial": True}
        took, view = time_and_result(review, project.repo, params)
        expect(view["outcome"] in ("passed", "part_passed") and line in lab.model.requests[-1].prompt, view)
        native.call("workflow/cancel", sessionId=session, workflowId=key)
        project.repo.commit()
        return took

    faces = {
        "JSON-RPC": through_native,
        "MCP": through_mcp,
        "the command": through_cli,
        "a subagent, in a new worktree": as_subagent,
    }
    for size, (files, edited) in _SIZES.items():
        project = Project(lab, files)
        times = interleaved(runs, *(partial(part, project, edited, review) for review in faces.values()))
        for face, took in zip(faces, times, strict=True):
            yield row(f"A part of a plan, on {size}, through {face}", took, "ms")


def _plan(lab, bridge, repo, session):
    lab.model.enqueue(plan_answer(criteria=_CRITERIA))
    return bridge.call("workflow/start", sessionId=session, cwd=str(repo.path), task="Two steps.")["id"]
