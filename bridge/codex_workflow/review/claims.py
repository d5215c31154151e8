"""What callers write, such as a task or test output, is masked before it is stored or sent."""

from typing import Any, TypeVar

from codex_workflow.workflow.text import NO_SUMMARY
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow_protocol.params import Params

P = TypeVar("P", bound=Params)

_PROSE = frozenset(
    {
        *("task", "plan_markdown", "criteria", "assumptions", "answers", "instruction", "note", "question"),
        *("implementation_summary", "test_results", "disputes", "reason", "focus"),
        *("summary", "findings", "title", "body"),
    }
)


def has_prose(params: Params) -> bool:
    values = (getattr(params, name) for name in _PROSE & params.model_fields_set)
    return any(value and value != NO_SUMMARY for value in values)


def with_masks(params: P, masker: Masker) -> P:
    return params.but(
        **{name: _masked(getattr(params, name), masker) for name in _PROSE & params.model_fields_set}
    )


def _masked(value: Any, masker: Masker) -> Any:
    match value:
        case str():
            return masker.text(value)
        case list():
            return [_masked(item, masker) for item in value]
        case dict():
            return {key: _masked(item, masker) for key, item in value.items()}
        case Params():
            return with_masks(value, masker)
    return value
