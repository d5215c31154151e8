"""The model of the settings.

The user's file is overridden by a project's file, and both by the `CODEX_WORKFLOW_*` variables.
"""

import os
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

from codex_workflow.settings_files import (
    BACKSLASH,
    DEFAULT_NUDGES,
    ENV_PREFIX,
    PROJECT_FILE,
    bad_settings,
    from_environment,
    from_file,
    from_toml,
)
from codex_workflow.system.paths import settings_file
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow_protocol.base import explain

AutoTrigger = Literal["off", "complex", "always"]


def _printable(text: str) -> str:
    if not text.isprintable():  # "C:\tools\new" is valid TOML, and holds a tab and a newline
        raise ValueError(f"it holds a control character. {BACKSLASH}")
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
    paths: Patterns = ()  # the check runs only if the change touches one of these; if empty, always

    @model_validator(mode="before")
    @classmethod
    def _as_table(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"run": value}


Checks = dict[Annotated[Name, Field(max_length=60)], CheckSetting]


class ProjectSettings(BaseModel):
    """What a repository may set.

    Nothing here may weaken the sandbox, or let a command leave it without a person's trust.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    planner_model: Name | None = Field(None, description="The Planner's model. Unset: Codex's default.")
    planner_effort: Name | None = Field(
        None, description="The Planner's reasoning effort. Unset: `high`, if the model has it."
    )
    reviewer_model: Name | None = Field(
        None, description="The Reviewer's model. Unset: Codex's `review_model`, or its default."
    )
    reviewer_effort: Name | None = Field(
        None, description="The Reviewer's reasoning effort. Unset: `high`, if the model has it."
    )
    reviewers: Names = Field(
        (),
        max_length=4,
        description="Up to four models for `--thorough` to ask. Unset: the Reviewer's model, twice.",
    )
    # Not `critical`: an agent can edit settings, and only a person may let a high finding through.
    block_at: Literal["high", "medium", "low"] = Field(
        "medium", description="The lowest severity at which a finding can block."
    )
    max_review_cycles: int = Field(
        3, ge=1, le=20, description="How many rounds a loop may use before a person must decide."
    )
    secret_patterns: Patterns = Field((), description="More secret files, in .gitignore syntax.")
    exclude: Patterns = Field((), description="Paths that no review covers, in .gitignore syntax.")
    auto_trigger: AutoTrigger = Field("complex", description="When agents are told to plan first.")
    plan_approval: bool = Field(False, description="Agents edit nothing until you approve the plan.")
    review_before_stop: bool = Field(
        False, description="Remind an agent to ask for a review if it stops after editing, with no workflow."
    )
    checks: Checks = Field(
        {},
        max_length=20,
        description="Up to 20 checks, by name. Each is a command, or a table with `run` and `paths`.",
    )
    check_seconds: Seconds = Field(600, description="A check that runs longer has failed.")


class Settings(ProjectSettings):
    codex_command: Names = Field(
        (), description="A Codex to run instead of the bundled one: a path, or a list with arguments."
    )
    # These decide where code is sent, so a project cannot set them.
    planner_provider: Name | None = Field(None, description="A provider in Codex's `config.toml`.")
    reviewer_provider: Name | None = Field(None, description="A provider in Codex's `config.toml`.")
    planner_profile: Name | None = Field(None, description="A Codex profile, for its model and provider.")
    reviewer_profile: Name | None = Field(None, description="A Codex profile, for its model and provider.")
    readable: Names = Field((), description="More files and folders that Codex's commands may read.")
    checks_without_sandbox: Literal["block", "skip", "run"] = Field(
        "block",
        description="If no sandbox works, an untrusted check blocks, is skipped, or runs unconfined.",
    )
    part_bytes: int = Field(
        200_000,
        ge=4000,
        le=500_000,
        description="The most bytes of the diff that are sent in one model turn.",
    )
    max_parts: int = Field(
        10,
        ge=1,
        le=10_000,
        description="A round is refused if its diff must be split into more parts than this.",
    )
    turn_commands: int = Field(
        150,
        ge=1,
        le=100_000,
        description="How many commands a model may run in one turn before it must answer.",
    )
    turn_seconds: Seconds = Field(
        1800, description="How long a model may work in one turn before it must answer."
    )
    parallel_parts: int = Field(
        4, ge=1, le=32, description="How many parts of the diff are reviewed at once."
    )
    max_nudges: int = Field(
        DEFAULT_NUDGES,
        ge=0,
        le=8,
        description="How often an agent that stops is reminded, while its workflow makes no progress.",
    )
    startup_seconds: Seconds = Field(
        60, description="How long Codex may take to be ready for a run's first turn."
    )
    rpc_seconds: Seconds = Field(30, description="How long Codex may take to answer one request.")
    idle_turn_seconds: Seconds = Field(
        600, description="How long a model turn may stay silent before it is stopped."
    )
    interrupt_seconds: Seconds = Field(
        5, description="How long to wait for an interrupted turn to end before reporting it as unconfirmed."
    )
    idle_exit_seconds: Seconds = Field(120, description="How long an unused Codex process is kept alive.")
    retry_budget_seconds: float = Field(
        1200, ge=0, le=86_400, description="The most time spent in pauses between retries of one turn."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="How much is written to the log file."
    )

    def under(self, project: Mapping[str, Any]) -> "Settings":
        """These settings with a project's values, which override the user's file but not the environment."""
        if not project:
            return self
        values = {
            name: value for name, value in project.items() if ENV_PREFIX + name.upper() not in os.environ
        }
        if "checks" in values:  # a project's check replaces only the user's check of the same name
            checks = {name: CheckSetting.model_validate(value) for name, value in values["checks"].items()}
            values["checks"] = self.checks | checks
        for name in ("secret_patterns", "exclude"):  # a project adds to these lists, and replaces nothing
            values[name] = (*getattr(self, name), *project.get(name, ()))
        return self.model_copy(update=values)

    @property
    def secrets(self) -> tuple[str, ...]:
        return DEFAULT_SECRET_PATTERNS + self.secret_patterns


def parse_project(source: bytes | None) -> dict[str, Any]:
    """The values that a project's file sets."""
    return {} if source is None else project_values(from_toml(source, PROJECT_FILE))


def project_values(typed: dict[str, Any]) -> dict[str, Any]:
    project = _validate(ProjectSettings, typed, PROJECT_FILE)
    if any(pattern.startswith("!") for pattern in project.secret_patterns):
        raise bad_settings(PROJECT_FILE, "secret_patterns: a project cannot make a secret readable with `!`")
    return project.model_dump(mode="json", exclude_unset=True)


def parse_clone(path: Path) -> dict[str, Any]:
    """Read the checks that are declared for one clone only.

    Their file is in git's own folder, where no review sees it, so it may set nothing but checks.
    """
    values = from_file(path)
    if others := sorted(values.keys() - {"checks"}):
        raise bad_settings(str(path), f"it takes only [checks]. Put `{others[0]}` in {PROJECT_FILE}")
    return _validate(ProjectSettings, values, str(path)).model_dump(mode="json", exclude_unset=True)


_S = TypeVar("_S", bound=ProjectSettings)


def load_settings() -> Settings:
    path = settings_file()
    values = from_file(path)
    settings = _validate(Settings, values, str(path))
    if overrides := from_environment():
        return _validate(Settings, values | overrides, f"the {ENV_PREFIX}* variables")
    return settings


def _validate(model: type[_S], values: dict[str, Any], origin: str) -> _S:
    if unknown := [name for name in values if name not in model.model_fields]:
        raise bad_settings(origin, _unknown(unknown[0], model.model_fields))
    for name, value in values.items():  # pydantic would read true and false as 1 and 0
        if isinstance(value, bool) and model.model_fields[name].annotation is not bool:
            raise bad_settings(origin, f"{name}: it cannot be true or false")
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise bad_settings(origin, explain(error).replace("Value error, ", "")) from None


def _unknown(name: str, known: Iterable[str]) -> str:
    if name in Settings.model_fields:
        return f"`{name}` can only be set by the user, in {settings_file()}"
    close = get_close_matches(name.lower(), known, n=1)
    return f"unknown key `{name}`" + (f". Did you mean `{close[0]}`" if close else "")
