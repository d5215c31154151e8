"""One repository's passes, findings and verdicts, as `review/audit.py` asks for them. It only reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from codex_workflow.store.store import Store
from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.findings import KnownFinding
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.record import Workflow


@dataclass(frozen=True)
class StoredHistory:
    store: Store
    repository: str

    def passes_near(self, edits: Sequence[Edit]) -> list[Pass]:
        return self.store.passes.near(self.repository, edits)

    def passes_ending_at(self, tree: str) -> list[Pass]:
        return self.store.passes.ending_at(self.repository, tree)

    def findings(self, paths: Collection[str], keys: Collection[str] = ()) -> dict[str, KnownFinding]:
        findings = self.store.findings
        return findings.about(self.repository, paths) | findings.with_keys(self.repository, keys)

    def judged(self, tree: str) -> list[Workflow]:
        return self.store.records.judged(self.repository, tree)

    def workflow(self, workflow_id: str) -> Workflow | None:
        return self.store.records.get(workflow_id)
