"""Settings: the user's TOML file, overridden by `CODEX_WORKFLOW_*`, and a project's smaller file."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from codex_workflow.system.paths import settings_file
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow_protocol.base import explain
from codex_workflow_protocol.errors import WorkflowError

PROJECT_FILE = ".codex-workflow.toml"
# In git's own folder, where no checkout or pull can write, and where every worktree finds it.
CLONE_FILE = "codex-workflow/checks.toml"
ENV_PREFIX = "CODEX_WORKFLOW_"

AutoTrigger = Literal["off", "complex", "always"]
_BACKSLASH = "Put a Windows path in single quotes, where a backslash is itself"


def _printable(text: str) -> str:
    if not text.isprintable():  # "C:\tools\new" is valid TOML, and holds a tab and a newline
        raise ValueError(f"it holds a control character. {_BACKSLASH}")
    return text


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _one_pattern(value: Any) -> Any:
    if isinstance(value, str) and "," in value:  # read as one pattern, it would match no file
        raise ValueError('write several patterns as a list, such as ["*.secret", "vault/"]')
    return value


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:  # an empty command would always pass
        raise ValueError('write a shell command, such as "pytest -q"')
    return text


Name = Annotated[str, Field(min_length=1), AfterValidator(_printable)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed)]
Patterns = Annotated[Names, BeforeValidator(_one_pattern)]


class CheckSetting(BaseModel):
    """One check. A string stands for a table with only `run`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    run: Annotated[str, AfterValidator(_command)]
    paths: Patterns = ()  # it runs only if the change touches one of these. None stands for all

    @model_validator(mode="before")
    @classmethod
    def _as_table(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"run": value}


Checks = dict[Annotated[Name, Field(max_length=60)], CheckSetting]


class ProjectSettings(BaseModel):
    """What a repository may set. Nothing here weakens the lock-down, or leaves the sandbox untrusted."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    planner_model: Name | None = Field(None, description="The Planner's model. Unset: Codex's default.")
    planner_effort: Name | None = Field(None, description="Unset: `high`, if the model has it.")
    reviewer_model: Name | None = Field(None, description="Unset: Codex's `review_model`, or its default.")
    reviewer_effort: Name | None = Field(None, description="Unset: `high`, if the model has it.")
    reviewers: Names = Field(
        (), max_length=4, description="The models of `--thorough`. Unset: the Reviewer's, twice."
    )
    # Not `critical`: an agent can edit settings, and only a person may let a high finding through.
    block_at: Literal["high", "medium", "low"] = Field(
        "medium", description="The least severity of a finding that can block."
    )
    max_review_cycles: int = Field(3, ge=1, le=20, description="Rounds before a person is asked.")
    secret_patterns: Patterns = Field((), description="More secret files, in .gitignore syntax.")
    exclude: Patterns = Field((), description="Paths that no review covers, in .gitignore syntax.")
    auto_trigger: AutoTrigger = Field("complex", description="When agents are told to plan first.")
    plan_approval: bool = Field(False, description="Agents edit nothing until you approve the plan.")
    checks: Checks = Field(
        {}, max_length=20, description="By name: a command, or a table with `run` and `paths`."
    )
    check_seconds: Seconds = Field(600, description="A check that runs longer has failed.")


class Settings(ProjectSettings):
    codex_command: Names = Field((), description="Another Codex: a path, or a list with arguments.")
    # These decide where code is sent, so a project cannot set them.
    planner_provider: Name | None = Field(None, description="A provider in Codex's `config.toml`.")
    reviewer_provider: Name | None = Field(None, description="A provider in Codex's `config.toml`.")
    planner_profile: Name | None = Field(None, description="A Codex profile, for its model and provider.")
    reviewer_profile: Name | None = Field(None, description="A Codex profile, for its model and provider.")
    readable: Names = Field((), description="More files and folders that Codex's commands may read.")
    checks_without_sandbox: Literal["block", "skip", "run"] = Field(
        "block", description="What becomes of untrusted checks where no sandbox works."
    )
    part_bytes: int = Field(200_000, ge=4000, le=500_000, description="The most diff in one model turn.")
    max_parts: int = Field(10, ge=1, le=10_000, description="A round that needs more turns is refused.")
    turn_commands: int = Field(150, ge=1, le=100_000, description="Commands before a model must answer.")
    turn_seconds: Seconds = Field(1800, description="Time before a model must answer.")
    parallel_parts: int = Field(4, ge=1, le=32, description="Parts of one review that run at once.")
    max_nudges: int = Field(3, ge=0, le=8, description="Nudges before a workflow next moves.")
    startup_seconds: Seconds = Field(60, description="Limit on a run's work from its copy to its first turn.")
    rpc_seconds: Seconds = Field(30, description="Limit on each request to Codex.")
    idle_turn_seconds: Seconds = Field(600, description="Limit on a turn's silence.")
    interrupt_seconds: Seconds = Field(5, description="Wait before an interrupt counts as unconfirmed.")
    idle_exit_seconds: Seconds = Field(120, description="How long an unused Codex stays up.")
    retry_budget_seconds: float = Field(1200, ge=0, le=86_400, description="Total backoff for one turn.")
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="Of the log file.")

    def under(self, project: Mapping[str, Any]) -> "Settings":
        """These settings with a project's values, which override the user's file but not the environment."""
        chosen = {
            name: value for name, value in project.items() if ENV_PREFIX + name.upper() not in os.environ
        }
        added = {
            name: (*getattr(self, name), *project.get(name, ())) for name in ("secret_patterns", "exclude")
        }
        if "checks" in chosen:
            chosen["checks"] = self.checks | {
                name: CheckSetting.model_validate(value) for name, value in chosen["checks"].items()
            }
        return self.model_copy(update=chosen | added) if project else self

    @property
    def secrets(self) -> tuple[str, ...]:
        return DEFAULT_SECRET_PATTERNS + self.secret_patterns


def parse_project(source: bytes | None) -> dict[str, Any]:
    """The values that a project's file sets."""
    if source is None:
        return {}
    project = _validate(ProjectSettings, _parse(source, PROJECT_FILE), PROJECT_FILE)
    if any(pattern.startswith("!") for pattern in project.secret_patterns):
        raise _invalid(PROJECT_FILE, "secret_patterns: a project cannot make a secret readable with `!`")
    return project.model_dump(mode="json", exclude_unset=True)


def parse_clone(path: Path) -> dict[str, Any]:
    """The checks that are declared for one clone. No review reads their file, so it can set nothing else."""
    values = _read(path)
    if others := sorted(values.keys() - {"checks"}):
        raise _invalid(str(path), f"it takes only [checks]. Put `{others[0]}` in {PROJECT_FILE}")
    return _validate(ProjectSettings, values, str(path)).model_dump(mode="json", exclude_unset=True)


_S = TypeVar("_S", bound=ProjectSettings)


def load_settings() -> Settings:
    path = settings_file()
    values = _read(path)
    settings = _validate(Settings, values, str(path))
    if overrides := _environment():
        return _validate(Settings, values | overrides, f"the {ENV_PREFIX}* variables")
    return settings


def _environment() -> dict[str, Any]:
    """A list or a table is written as in TOML. Any other value is taken as typed."""
    values: dict[str, Any] = {}
    for variable, text in os.environ.items():
        name = variable.removeprefix(ENV_PREFIX).lower()
        if variable.startswith(ENV_PREFIX) and name != "home" and text:
            values |= _parse(f"{name} = {text}".encode(), variable) if text[0] in "[{" else {name: text}
    return values


def _read(path: Path) -> dict[str, Any]:
    try:
        return _parse(path.read_bytes(), str(path))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise _invalid(str(path), error.strerror or "cannot be read") from None


def _parse(source: bytes, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(source.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise _invalid(origin, "it is not UTF-8. Save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        hint = f". {_BACKSLASH}" if b"\\" in source else ""
        raise _invalid(origin, f"it is not valid TOML: {error}{hint}") from None


def _validate(model: type[_S], values: dict[str, Any], origin: str) -> _S:
    if unknown := [name for name in values if name not in model.model_fields]:
        raise _invalid(origin, _unknown(unknown[0], model.model_fields))
    for name, value in values.items():  # pydantic would read true and false as 1 and 0
        if isinstance(value, bool) and model.model_fields[name].annotation is not bool:
            raise _invalid(origin, f"{name}: it cannot be true or false")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise _invalid(origin, explain(error).replace("Value error, ", "")) from None


def _unknown(name: str, known: Iterable[str]) -> str:
    if name in Settings.model_fields:
        return f"`{name}` can only be set by the user, in {settings_file()}"
    close = get_close_matches(name.lower(), known, n=1)
    return f"unknown key `{name}`" + (f". Did you mean `{close[0]}`" if close else "")


def _invalid(origin: str, problem: str) -> WorkflowError:
    return WorkflowError("invalid_settings", f"Bad settings in {origin}: {problem}.")
