"""What a person types or pipes in: shared options, text files, and parameters checked by their model."""

import os
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import click
from click.shell_completion import CompletionItem

from codex_workflow.engine import instant
from codex_workflow_protocol.errors import WorkflowError

if TYPE_CHECKING:
    from codex_workflow_protocol.params import Params

P = TypeVar("P", bound="Params")

_MAX_INPUT_BYTES = 4 << 20  # far more than any parameter takes
_OPTION_OF = {
    "implementationSummary": "--summary",
    "testResults": "--test-results",
    "planMarkdown": "the plan",
    "reviewerModel": "--model",
    "plannerModel": "--model",
    "reviewerEffort": "--effort",
    "plannerEffort": "--effort",
    "workflowId": "the workflow id",
    "olderThanDays": "--older-than",
}
_PLAINLY = {
    "string_pattern_mismatch": "it is blank",
    "string_too_short": "it is blank",
    "string_unicode": "it is not UTF-8",
    "extra_forbidden": "there is no such field",
}


def complete_id(ctx: click.Context, param: click.Parameter, prefix: str) -> list[CompletionItem]:
    try:
        return [CompletionItem(key, help=text) for key, text in instant.workflows_starting(prefix)]
    except WorkflowError:
        return []


json_option = click.option("--json", "as_json", is_flag=True, help="Print the result, or the error, as JSON.")
here_option = click.option("--here", is_flag=True, help="List only what belongs to this folder.")
id_argument = click.argument("workflow_id", metavar="ID", shell_complete=complete_id)
optional_id = click.argument("workflow_id", metavar="[ID]", required=False, shell_complete=complete_id)
id_option = click.option(
    "--id",
    "workflow_id",
    metavar="ID",
    shell_complete=complete_id,
    help="The workflow. Default: this branch's.",
)
model_option = click.option(
    "--model", metavar="NAME", help="Use this model instead of the one in the settings."
)
effort_option = click.option("--effort", metavar="LEVEL", help="Reasoning effort, such as low or high.")


def here() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise WorkflowError("invalid_params", "The current folder is gone. Change to another.") from None


def read_text(file: BinaryIO) -> str:
    name = "Standard input" if file.name in ("<stdin>", 0) else file.name
    data = file.read(_MAX_INPUT_BYTES + 1)
    if len(data) > _MAX_INPUT_BYTES:
        raise WorkflowError("too_large", f"{name} is over {_MAX_INPUT_BYTES >> 20} MiB. Shorten it.")
    not_text = WorkflowError("invalid_params", f"{name} is not UTF-8 text. Save it as UTF-8.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise not_text from None
    if "\0" in text:
        raise not_text
    if not text.strip():
        raise WorkflowError("invalid_params", f"{name} is empty.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def checked(model: type[P], /, **fields: Any) -> P:
    """The operation's parameters, or a refusal in the words of the command line."""
    from pydantic import ValidationError
    from pydantic.alias_generators import to_camel

    try:
        return model.model_validate({to_camel(name): value for name, value in fields.items()})
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(_OPTION_OF.get(str(step), str(step)[:60]) for step in problem["loc"])
        why = _PLAINLY.get(problem["type"], problem["msg"])
        raise WorkflowError("invalid_params", f"Cannot use {where}: {why}.") from None


def pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[tuple[str, str]]:
    """The callback of an option that is written ID=TEXT."""
    split = [value.partition("=") for value in values]
    if not all(key.strip() and text.strip() for key, _, text in split):
        raise click.BadParameter(f"write it as {param.metavar}.")
    return [(key.strip(), text.strip()) for key, _, text in split]
