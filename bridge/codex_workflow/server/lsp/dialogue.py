"""Asks the person for what a command was not given. All such wording is here, so every editor has it."""

from collections.abc import Sequence
from pathlib import Path

from codex_workflow.server.lsp.editor import Editor
from codex_workflow.server.lsp.items import title_of
from codex_workflow.server.lsp.window import Window
from codex_workflow.workflow.flags import can_be_disputed
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import Criterion, Finding, View

# These are used when the person gives no words of their own.
_ABOUT_AN_ITEM = "Why does it matter, what shows that it is real, and what is the smallest fix?"
_ABOUT_THE_WHOLE = "What matters most here, why, and what should be done first?"
_REASONS = ("This cannot happen", "This is handled elsewhere", "This is intended", "This is outside the task")
_NO_PREFERENCE = "Leave it to Codex"


class Dismissed(Exception):
    """The person gave no answer, so the command ends and reports nothing."""


class Dialogue:
    """A `given` of None means that the command's argument left the field out."""

    def __init__(self, editor: Editor, window: Window) -> None:
        self._editor = editor
        self._window = window

    async def project(self, uri: str | None) -> str:
        """The folder that a command is about."""
        if uri is None and self._window.takes_input and (projects := self._editor.projects()):
            return str(projects[0] if len(projects) == 1 else await self._one_of(projects))
        return self._editor.cwd_for(uri)

    def require(self, field: str, given: str | None) -> None:
        """Refuses a command that lacks `field`, if this editor has no way to ask the person for it."""
        if given is None and not self._window.takes_input:
            raise WorkflowError(
                "invalid_params", f"This editor cannot ask for `{field}`. Put it in the command's arguments."
            )

    async def task(self, given: str | None) -> str:
        return given or await self._words("What should Codex plan?")

    async def base(self, given: str | None) -> str:
        return given or await self._words("Review everything since which branch or commit?")

    async def instruction(self, given: str | None) -> str:
        return given or await self._words("How has the task changed?")

    async def question(self, given: str | None, item: str | None) -> str:
        stock = _ABOUT_AN_ITEM if item else _ABOUT_THE_WHOLE
        if given is None and self._window.takes_input:
            given = await self._input(f"Your question about {item or 'this work'}", [stock])
        words = (given or "").strip() or stock
        return f"About {item}: {words}" if item else words

    async def reason(self, given: str | None, item: str) -> str:
        prompt = f"Why is {item} wrong?"
        if given is None and self._window.takes_input:
            given = await self._input(prompt, _REASONS)
        return (given or "").strip() or await self._choice(prompt, _REASONS)

    async def disputed_item(self, view: View) -> str:
        items: list[Finding | Criterion] = [*view.findings, *view.criteria]
        standing = (item for item in items if item.status in ("open", "unmet") and can_be_disputed(item))
        if not (labels := [f"{item.id}: {title_of(item)}" for item in standing]):
            raise WorkflowError("not_found", f"Workflow {view.id} has nothing that can be disputed.")
        return (await self._words("What do you dispute?", labels)).partition(":")[0]

    async def answers(self, view: View) -> dict[str, str]:
        """The answers to the Planner's questions. An empty one leaves the choice to Codex."""
        answers = {}
        for question in view.questions:
            answer = await self._input(question.question, [*question.options, _NO_PREFERENCE])
            answers[question.id] = "" if answer == _NO_PREFERENCE else answer
        return answers

    async def confirm_replacing(self, workflow_id: str) -> None:
        await self._choice(f"Workflow {workflow_id} is unfinished.", ["Cancel it, and plan the new task"])

    async def _one_of(self, projects: Sequence[Path]) -> Path:
        names_differ = len({project.name for project in projects}) == len(projects)
        by_label = {project.name if names_differ else str(project): project for project in projects}
        if (label := await self._words("Which project?", [*by_label])) not in by_label:
            raise WorkflowError("not_found", f"No project here is called {label}.")
        return by_label[label]

    async def _words(self, prompt: str, options: Sequence[str] = ()) -> str:
        if not (words := await self._input(prompt, options)):
            raise Dismissed
        return words

    async def _input(self, prompt: str, options: Sequence[str]) -> str:
        if (words := await self._window.input(prompt, options)) is None:
            raise Dismissed
        return words.strip()

    async def _choice(self, prompt: str, choices: Sequence[str]) -> str:
        if (choice := await self._window.choose(prompt, choices)) is None:
            raise Dismissed
        return choice
