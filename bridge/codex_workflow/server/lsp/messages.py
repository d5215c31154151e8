"""The parts of LSP 3.17 messages that we read, and the arguments of our commands."""

from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from codex_workflow_protocol.params import Name, Params, Text, Words
from codex_workflow_protocol.views import Role

Token = int | str
_AUTOMATIC = 2  # the `triggerKind` of a request that no person made


class _Message(Params):
    model_config = ConfigDict(extra="ignore", strict=False)


class Resource(_Message):
    uri: str


class Initialize(_Message):
    root_path: str | None = None
    root_uri: str | None = None
    workspace_folders: list[Resource] | None = None
    capabilities: Any = None  # Lua clients write an empty object as `[]`, at any depth

    @property
    def folder_uris(self) -> list[str]:
        root = self.root_uri or (self.root_path and Path(self.root_path).absolute().as_uri())
        return [folder.uri for folder in self.workspace_folders or ()] or ([root] if root else [])

    def supports(self, *path: str) -> bool:
        value = self.capabilities
        for step in path:
            value = value.get(step) if isinstance(value, dict) else None
        return bool(value)


class _FolderEvent(_Message):
    added: list[Resource] = Field(default_factory=list)
    removed: list[Resource] = Field(default_factory=list)


class FoldersChanged(_Message):
    event: _FolderEvent


class FilesChanged(_Message):
    changes: list[Resource]


class _Content(_Message):
    text: str


class _Document(Resource, _Content):
    pass


class Opened(_Message):
    text_document: _Document


class Closed(_Message):
    text_document: Resource


class Saved(Closed):
    text: str | None = None


class Changed(Closed):
    content_changes: list[_Content] = Field(min_length=1)


class _Position(_Message):
    line: int


class _Range(_Message):
    start: _Position
    end: _Position


class _ActionContext(_Message):
    only: list[str] | None = None
    trigger_kind: int | None = None


class ActionsWanted(_Message):
    text_document: Resource
    range: _Range
    context: _ActionContext | tuple[()] = ()

    @property
    def wants_quick_fixes(self) -> bool:
        """Whether to offer our actions in reply to this request.

        An automatic request for one kind of action means that the editor will apply them all, as with "fix on
        save". It gets none of ours, because they waive findings and cancel workflows.
        """
        if not (self.context and self.context.only):
            return True
        return self.context.trigger_kind != _AUTOMATIC and not {"quickfix", ""}.isdisjoint(self.context.only)


class Execute(_Message):
    command: str
    arguments: list[Any] | None = Field(None, max_length=1)
    work_done_token: Token | None = None


class ProgressCancelled(_Message):
    token: Token


class Target(Params):
    workflow_id: Name | None = None
    uri: Name | None = None  # a file or folder in the repository


class ReviewArguments(Target):
    base: Name | None = None
    task: Text | None = None
    staged: bool = False
    commit: Name | None = None
    paths: list[Name] = Field([], max_length=20_000)
    new_review_round: bool = False
    quick: bool = False
    partial: bool = False
    thorough: bool = False
    focus: Text | None = None
    report_only: bool = False


class Question(Target):
    id: Name | None = None  # the finding or criterion that it is about
    question: Text | None = None
    role: Role | None = None


class Objection(Target):
    id: Name | None = None
    reason: Text | None = None


class Amendment(Target):
    instruction: Words | None = None


class PlanArguments(Params):
    uri: Name | None = None
    task: Words | None = None
    new: bool = False


class Resumption(Target):
    answers: dict[Name, Text] | None = None  # to the Planner's questions, by their ids


class Ruling(Params):
    workflow_id: Name
    note: Text | None = None


Command = Literal[
    "review",
    "reviewSince",
    "reviewPart",
    "cancel",
    "waive",
    "accept",
    "reopen",
    "ask",
    "dispute",
    "amend",
    "plan",
    "resume",
    "show",
]
PREFIX = "codex-workflow."
