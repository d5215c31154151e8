"""Sends `codexWorkflow/overview`: where each of the editor's projects stands, for a status line or a tree."""

from pathlib import Path
from typing import NamedTuple, NoReturn

import trio

from codex_workflow.engine import instant
from codex_workflow.engine.caller import at_console
from codex_workflow.server.lsp.editor import Editor
from codex_workflow.server.transport.lifecycle import Server
from codex_workflow.server.transport.methods import refusal_for
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.envelope import Json
from codex_workflow_protocol.params import LatestParams, StatusParams
from codex_workflow_protocol.views import PASSES, Summary, View

# After each look it rests this many times as long as the look took. So a build that writes files without
# pause keeps it busy for a fifth of the time at most, however large the project is.
_REST_FACTOR = 4


class _Seen(NamedTuple):
    """A project's latest view, which is reused while the summary stays the same.

    A view is slow to make, because it compares the files with the snapshot. A summary is quick.
    """

    summary: Summary
    view: View
    has_unread: bool


class Overview:
    def __init__(self, server: Server, editor: Editor) -> None:
        self._server = server
        self._editor = editor
        self._views: dict[Path, _Seen] = {}
        self._look_again = trio.Event()
        self._passes_in_doubt = False

    def refresh(self) -> None:
        self._look_again.set()

    def files_changed(self) -> None:
        """An edit can make a pass stale, and undoing it restores the pass. No other status changes."""
        self._passes_in_doubt = True
        self.text_changed()

    def text_changed(self) -> None:
        """A document in the editor has gained or lost unsaved edits, which matters only beside a pass."""
        if any(seen.summary.outcome in PASSES for seen in self._views.values()):
            self.refresh()

    async def run(self) -> NoReturn:
        sent = None
        while True:
            await self._look_again.wait()
            self._look_again, began = trio.Event(), trio.current_time()
            if (overview := await self._look()) != sent:
                await self._server.outlet.notify("codexWorkflow/overview", sent := overview)
            await trio.sleep(_REST_FACTOR * (trio.current_time() - began))

    async def _look(self) -> Json:
        from codex_workflow.server.lsp.outline import status_of, tree_of  # the handshake does not wait for it

        known, views = self._views, {}
        if self._passes_in_doubt:
            known = {project: seen for project, seen in known.items() if seen.summary.outcome not in PASSES}
            self._passes_in_doubt = False
        rows, statuses, projects = [], {}, self._editor.projects()
        # A save during the look must not bring "passed" back before the saved file has been compared.
        were_unsaved = {project for project in projects if self._editor.unsaved_in(str(project))}
        for project in projects:
            try:
                seen = views[project] = await self._latest_in(project, known.get(project))
                has_unsaved = project in were_unsaved or bool(self._editor.unsaved_in(str(project)))
                statuses[project] = status_of(seen.view, seen.has_unread, has_unsaved)
                rows.append(tree_of(seen.view, project.name, statuses[project]))
            except Exception as error:
                if (refusal := refusal_for(error)).kind != "not_found":
                    rows.append({"label": one_line(f"{project.name}: {refusal.message}"), "mark": "bad"})
        self._views = views
        if self._passes_in_doubt:  # the files changed during this look, which may have found a new pass
            self.files_changed()
        if not statuses:
            return {"status": "Codex", "rows": rows}
        status = statuses[max(statuses, key=lambda project: views[project].view.updated_at)]
        if status == "passed" and (passed := [*statuses.values()].count(status)) < len(projects):
            status = f"passed in {passed} of {len(projects)} projects"
        return {"status": f"Codex: {status}", "rows": rows}

    async def _latest_in(self, project: Path, known: _Seen | None) -> _Seen:
        call, caller = self._server.call, at_console()
        latest: Summary = await call("workflow/latest", LatestParams(cwd=str(project)), caller)
        latest = latest.but(activity=None)
        if known and known.summary == latest:
            return known
        view: View = await call("workflow/status", StatusParams(workflow_id=latest.id), caller)
        has_unread = view.outcome == "passed" and await trio.to_thread.run_sync(_has_unread, str(project))
        return _Seen(latest, view, has_unread)


def _has_unread(project: str) -> bool:
    """A pass of the working files can leave a change unread, such as an edit from before its plan."""
    if not instant.is_repository(project):
        return False
    result = instant.verify(project, staged=False, commit=None)
    return bool(result.not_covered or result.differing)
