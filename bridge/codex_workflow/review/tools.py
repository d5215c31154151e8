"""The tools that we serve to a model: `history`, and in place of a shell the three that read the copy."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from pydantic import ConfigDict, Field, ValidationError

from codex_workflow.review.history import history
from codex_workflow.workspace.copy import reading
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.past import Past
from codex_workflow_protocol.base import Model, explain
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.schema import tool_schema

_BASELINE = "Look at the project as it was before the change."
_WHERE = "A folder, a file, or a glob such as *.py. Default: everything."


class _Arguments(Model):
    model_config = ConfigDict(extra="forbid")


class _Read(_Arguments):
    path: str = Field(max_length=4096, description="Relative to the project's root.")
    start_line: int = Field(1, ge=0)
    end_line: int = Field(0, description="Inclusive. Default: the end.")
    start_column: int = Field(1, ge=0, description="To go on in a line that was cut.")
    baseline: bool = Field(False, description=_BASELINE)

    def run(self, copy: Copy, past: Past | None) -> str:
        if 0 < self.end_line < self.start_line:
            raise reading.BadRequest("endLine is before startLine. Both are line numbers.")
        lines = max(self.start_line, 1), self.end_line if self.end_line > 0 else None
        return reading.read(copy, self.path, *lines, max(self.start_column, 1), self.baseline)


class _Search(_Arguments):
    pattern: str = Field(
        pattern=r"^[^\x00]+$", max_length=4096, description="A Perl-style regular expression."
    )
    path: str = Field("", max_length=4096, description=_WHERE)
    context: int = Field(0, ge=0, description="Lines to show around each match.")
    ignore_case: bool = False
    literal: bool = Field(False, description="Take the pattern as plain text.")
    baseline: bool = Field(False, description=_BASELINE)

    def run(self, copy: Copy, past: Past | None) -> str:
        options = (min(self.context, 1000), self.ignore_case, self.literal, self.baseline)
        return reading.search(copy, self.pattern, self.path, *options)


class _List(_Arguments):
    path: str = Field("", max_length=4096, description=_WHERE)

    def run(self, copy: Copy, past: Past | None) -> str:
        return reading.list_files(copy, self.path)


class _History(_Arguments):
    path: str = Field("", max_length=4096)
    start_line: int = Field(0, ge=0, le=10**9)
    end_line: int = Field(0, ge=0, le=10**9)

    def run(self, copy: Copy, past: Past | None) -> str:
        return history(copy, past, self.path, self.start_line, self.end_line)


_TOOLS: dict[str, tuple[type[_Read | _Search | _List | _History], str]] = {
    "read_file": (_Read, "Read a file of the project, or a range of its lines. Returns numbered lines."),
    "search": (_Search, "Search the project's files, except UTF-16 ones. Returns numbered lines, by file."),
    "list_files": (_List, "List the project's files."),
    "history": (
        _History,
        "Returns the messages of the latest commits, before this change, to a file or folder. With lines, "
        "numbered as they are now: of the commits that wrote them, or the lines that they replace.",
    ),
}


@dataclass(frozen=True)
class ServedTools:
    """It answers a call to any tool, declared or not, since a thread keeps the tools that it began with."""

    copy: Copy
    offload: Callable[..., Awaitable[str]]
    past: Past | None = None
    has_shell: bool = False

    @property
    def declarations(self) -> list[Json]:
        return [
            {"name": name, "description": description, "inputSchema": tool_schema(arguments)}
            for name, (arguments, description) in _TOOLS.items()
            if arguments is _History or not self.has_shell
        ]

    async def call(self, name: str, arguments: object) -> tuple[bool, str]:
        if name not in _TOOLS or not isinstance(arguments, dict | None):
            return False, f"Call one of {', '.join(_TOOLS)}, with its arguments as an object."
        given = {key: value for key, value in (arguments or {}).items() if value not in (None, "")}
        tool = _TOOLS[name][0]
        try:
            return True, await self.offload(tool.model_validate(given).run, self.copy, self.past)
        except ValidationError as error:
            known = ", ".join(tool_schema(tool)["properties"])
            return False, f"Bad arguments: {explain(error)}. {name} takes {known}."
        except reading.BadRequest as error:
            return False, str(error)
        except (OSError, WorkflowError) as error:  # a model that could not look must give no verdict
            raise WorkflowError(
                "cannot_review", f"The copy that Codex reads cannot be read: {error}"
            ) from error
