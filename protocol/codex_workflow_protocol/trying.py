"""`checks/try`: running commands as checks, before any settings name them."""

from pydantic import Field

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.params import Cwd, Name, Params, Words
from codex_workflow_protocol.views import Check


class TryParams(Params):
    cwd: Cwd
    checks: dict[Name, Words] = Field(max_length=20, description="Commands, by name.")


class Tried(Model):
    checks: tuple[Check, ...]
