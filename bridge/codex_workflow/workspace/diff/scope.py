"""Which paths a review is about."""

from collections.abc import Sequence

from codex_workflow.workflow.omissions import EXCLUDED, OUTSIDE_PATHS
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.git.patterns import Ignored, ignore_rules
from codex_workflow.workspace.git.trees import folders_above


class Scope:
    """`paths` are files and folders, and none means all. `exclude` has .gitignore patterns."""

    def __init__(self, paths: Sequence[str] = (), exclude: Sequence[str] = ()) -> None:
        self.key = tuple(paths), tuple(exclude)
        self._paths = {path + b"/" for path in map(named_path, paths) if path}
        self._excluded = Ignored(ignore_rules("\n".join(exclude).encode())) if exclude else None

    def __contains__(self, path: bytes) -> bool:
        return self.why_not(path) is None

    def why_not(self, path: bytes) -> str | None:
        if self._excluded and self._excluded(path):
            return EXCLUDED
        if self._paths and self._paths.isdisjoint(folders_above(path + b"/")):
            return OUTSIDE_PATHS
        return None
