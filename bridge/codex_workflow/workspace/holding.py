"""Which changes wait for a person. The review and `verify` both ask here.

A change that no model is shown is held, unless it is known to be harmless.
"""

from collections.abc import Callable
from dataclasses import dataclass

from codex_workflow.workflow.changes import FileChange, Version
from codex_workflow.workflow.omissions import EXCLUDED, OUTSIDE_PATHS, SECRET, THE_REST
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.git.patterns import Ignored
from codex_workflow.workspace.kinds import (
    BINARY,
    CERTIFICATE,
    DATA,
    IN_LFS,
    NEWLY_IGNORED,
    OUTPUTS,
    TOOL_LEFTOVER,
    can_run,
)

_HARMLESS = (
    BINARY,
    IN_LFS,
    DATA,
    CERTIFICATE,
    OUTPUTS,
    TOOL_LEFTOVER,
    NEWLY_IGNORED,
    EXCLUDED,
    OUTSIDE_PATHS,
)


@dataclass(frozen=True)
class Holding:
    # This has only the baseline's patterns, so that a change cannot hide a file by declaring it secret.
    is_secret: Ignored
    is_tracked: Callable[[bytes], bool]

    def is_held(self, change: FileChange) -> bool:
        if change.omitted == SECRET:
            return not self.is_own_secret(change.path, change.edit.after if change.edit else None)
        return change.omitted not in (None, *_HARMLESS) and change.path != THE_REST

    def is_own_secret(self, name: str, version: Version) -> bool:
        """Whether it is a secret file that stays on this machine and cannot run, as `.env` usually is."""
        path = named_path(name) or b""
        runs = version is not None and can_run(path, version.split()[0].encode())
        return self.is_secret(path) and not runs and not self.is_tracked(path)
