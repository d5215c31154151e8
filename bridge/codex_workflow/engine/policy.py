"""The text that tells a host's agent when to use the workflow."""

from functools import cache
from pathlib import Path

from codex_workflow.settings import AutoTrigger

_NEVER = "Never use it for questions, explanations or trivial edits."
_ON_REQUEST = "When the user asks for a review of existing work, call codex_workflow_review_only."
_WHEN: dict[AutoTrigger, str] = {
    "off": f"Call codex_workflow_start only when the user asks for a Codex plan. {_ON_REQUEST}",
    "complex": (
        "Call codex_workflow_start before you edit when a change is wide or risky: several modules, a public "
        f"interface, stored data, security or concurrency. {_NEVER} {_ON_REQUEST}"
    ),
    "always": f"Call codex_workflow_start before any change to behaviour. {_NEVER} {_ON_REQUEST}",
}


@cache
def prompt_file(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()


def policy_text(trigger: AutoTrigger) -> str:
    return prompt_file("policy").format(when=_WHEN[trigger])
