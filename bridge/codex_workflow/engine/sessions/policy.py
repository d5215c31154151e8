"""The text that tells an agent when to use the workflow. Hooks use this, so it imports no pydantic."""

from contextlib import suppress
from functools import cache
from pathlib import Path

from codex_workflow.settings_files import typed_values
from codex_workflow_protocol.errors import WorkflowError

_NEVER = "Never use it for questions, explanations or trivial edits."
_ON_REQUEST = (
    "When the user asks for a review of existing work, call codex_workflow_review_only, with `reportOnly` "
    "unless they want it fixed too."
)
_WHEN: dict[str, str] = {
    "off": f"Call codex_workflow_start only when the user asks for a Codex plan. {_ON_REQUEST}",
    "complex": (
        "Call codex_workflow_start before you edit when a change is wide or risky: several modules, a public "
        f"interface, stored data, security or concurrency. {_NEVER} {_ON_REQUEST}"
    ),
    "always": f"Call codex_workflow_start before any change to behaviour. {_NEVER} {_ON_REQUEST}",
}
_POLLING = (
    "To wait for a plan dispatched from Codex, call codex_workflow_status with `cwd` and `waitSeconds`."
)


@cache
def _text(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8").strip()


def policy_text(trigger: str) -> str:
    return _text("policy").format(when=_WHEN[trigger])


def dispatcher_instructions() -> str:
    return _text("dispatcher")


def instructions() -> str:
    """The policy for an MCP host, which names no project but usually starts its servers inside one."""
    chosen = []
    with suppress(WorkflowError, OSError):  # the first tool call reports bad settings, where the user sees it
        chosen = typed_values("auto_trigger", Path.cwd())
    trigger = next((str(value) for value in chosen if str(value) in _WHEN), "complex")
    return f"{policy_text(trigger)} {_POLLING}"
