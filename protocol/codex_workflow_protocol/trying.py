"""`checks/try`: running commands as checks, before any settings name them."""

from pydantic import Field

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.params import Cwd, Name, Params, Words
from codex_workflow_protocol.views import Check


class TryParams(Params):
    cwd: Cwd
    checks: dict[Name, Words] = Field(max_length=20, description="Commands, by name.")
    as_trusted: bool = Field(False, description="Run them outside the sandbox, this once. Only a person may.")


class Tried(Model):
    checks: tuple[Check, ...]
