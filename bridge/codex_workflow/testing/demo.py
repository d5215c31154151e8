"""The whole loop through the real server and the real Codex, in a scratch folder, on a scripted model."""

import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codex_workflow.review.excerpts import excerpts_of
from codex_workflow.testing.answers import (
    finding,
    met,
    plan_answer,
    question,
    resolved,
    review_answer,
    statuses,
)
from codex_workflow.testing.client import Client, Refused
from codex_workflow.testing.model import Reply, ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from codex_workflow.workspace.git.process import require_git
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Excerpts, Phase, View

_FILE = "stats.py"
_ORIGINAL = "def mean(values):\n    return sum(values) / len(values)\n"
_MEDIAN = "\n\ndef median(values):\n    ordered = sorted(values)\n    middle = len(ordered) // 2\n"
_BUGGY = _ORIGINAL + _MEDIAN + "    return ordered[middle]\n"
_FIXED = _ORIGINAL + _MEDIAN + "    return (ordered[middle] + ordered[~middle]) / 2\n"

SCRIPT: tuple[Reply, ...] = (
    plan_answer(
        questions=[
            question(
                question="What is the median of an even number of values?",
                options=["The mean of the middle two", "The lower of the middle two"],
            )
        ]
    ),
    plan_answer(
        planMarkdown="1. Add median(values) to stats.py.\n2. Sort a copy, and average the middle two.",
        criteria=[
            {"id": "C1", "text": "median([1, 2, 3, 4]) is 2.5."},
            {"id": "C2", "text": "The caller's list keeps its order."},
        ],
    ),
    review_answer(
        summary="Odd lengths are right. Even lengths are not.",
        findings=[
            finding(
                title="The median of an even count is wrong",
                body="median([1, 2, 3, 4]) returns 3, and the plan asks for 2.5.",
                file=_FILE,
                line=8,
            )
        ],
        criteria=statuses("unmet", "C1", note="See F1.") + met("C2"),
    ),
    {"conflicts": []},
    review_answer(
        summary="Both middle values are now averaged.",
        earlierFindings=resolved("F1"),
        criteria=met("C1", "C2"),
    ),
)


@dataclass(frozen=True)
class Scene:
    title: str
    view: View
    excerpts: Excerpts


def play() -> Iterator[Scene]:
    """Raises `WorkflowError` as soon as the loop departs from the script."""
    with (
        tempfile.TemporaryDirectory(prefix="codex-workflow-demo-", ignore_cleanup_errors=True) as scratch,
        ScriptedModel() as model,
    ):
        folder = Path(scratch).resolve()
        env = scratch_environment(folder, model)
        source = _new_project(folder / "project", env)
        model.enqueue(*SCRIPT)
        with Client(env, cwd=folder) as bridge:

            def scene(title: str, phase: Phase, method: str, **params: Any) -> Scene:
                view = _expect(phase, bridge, method, params)
                return Scene(title, view, excerpts_of(view.findings, {_FILE: source.read_bytes()}))

            task = {"cwd": str(source.parent), "task": "Add median() to stats.py"}
            yield (first := scene("The agent asks for a plan", "waiting_input", "start", **task))
            ours = {"workflowId": first.view.id}
            answers = {"Q1": "The mean of the middle two"}
            yield scene("The user picks the first answer", "executing", "continue", **ours, answers=answers)
            source.write_text(_BUGGY, encoding="utf-8")
            work = ours | {"implementationSummary": "Added median()."}
            yield scene("The agent writes the code, with a bug, and is reviewed", "fixing", "review", **work)
            source.write_text(_FIXED, encoding="utf-8")
            work = ours | {"implementationSummary": "Averaged the middle two."}
            yield scene("The agent fixes it and is reviewed again", "passed", "review", **work)
        if len(model.requests) != len(SCRIPT):
            raise _off_script(f"the model got {len(model.requests)} requests, not {len(SCRIPT)}.")


def _new_project(folder: Path, env: Mapping[str, str]) -> Path:
    folder.mkdir()
    (folder / _FILE).write_text(_ORIGINAL, encoding="utf-8")
    git = (require_git(), "-c", "user.name=Demo", "-c", "user.email=demo@example.com")
    for arguments in (("init",), ("add", _FILE), ("commit", "-m", "Add mean()")):
        done = subprocess.run([*git, *arguments], cwd=folder, env=env, capture_output=True)
        if done.returncode:
            raise _off_script(f"`git {arguments[0]}` failed. {done.stderr.decode(errors='replace')}")
    return folder / _FILE


def _expect(phase: Phase, bridge: Client, method: str, params: Mapping[str, Any]) -> View:
    try:
        view = View.model_validate(bridge.call(f"workflow/{method}", **params))
    except (Refused, EOFError, BrokenPipeError) as error:
        raise _off_script(f"`{method}` failed. {error}") from None
    if view.error or view.stale or view.phase != phase:
        cause = f" {view.error.message}" if view.error else ""
        raise _off_script(f"`{method}` led to `{view.phase}`, not `{phase}`.{cause}")
    return view


def _off_script(what: str) -> WorkflowError:
    return WorkflowError("internal", f"The demo did not go as scripted: {what}")
