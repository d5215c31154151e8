"""The diagram of a workflow's phases, from the table of transitions."""

from codex_workflow.workflow.continuation import FINAL
from codex_workflow.workflow.phases import TRANSITIONS

INTRODUCTION = """# Phases

These are the values of a view's `phase`, and the events that change it. A program that wants to know whether
work has passed should test `outcome` instead, because a workflow stays in `passed` when its files change.
"""


def phases_page() -> str:
    lines = [INTRODUCTION, "```mermaid", "stateDiagram-v2", "    [*] --> planning: start"]
    lines += ["    [*] --> executing: dispatch, review_only"]
    for event, (sources, target) in TRANSITIONS.items():
        lines += [f"    {source} --> {target}: {event}" for source in sources if source != target]
    return "\n".join([*lines, *(f"    {phase} --> [*]" for phase in sorted(FINAL)), "```", ""])
