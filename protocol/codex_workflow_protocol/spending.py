"""`usage/report`: the tokens that plans and reviews have used."""

from pydantic import Field

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.params import Cwd, Params


class SpendingParams(Params):
    days: int = Field(
        30,
        ge=1,
        le=36_500,
        description="How many days to cover, up to and including today, by the local calendar.",
    )
    cwd: Cwd | None = Field(None, description="Only this folder's project.")
    offline: bool = Field(False, description="Do not ask Codex's service about the allowance.")


class Spent(Model):
    day: str
    project: str = Field(description="The repository's folder.")
    model: str | None = Field(description="Null if it was not recorded.")
    input_tokens: int
    cached_input_tokens: int = Field(description="The input tokens that the provider had cached.")
    output_tokens: int


class Allowance(Model):
    """One of a ChatGPT plan's limits, which all of the account's use of Codex counts against."""

    minutes: int | None = Field(description="The length of its window.")
    percent_left: int
    resets_at: str | None = Field(description="ISO 8601, UTC.")


class Spending(Model):
    spent: tuple[Spent, ...] = Field(description="Oldest first.")
    allowances: tuple[Allowance, ...]
    notice: str | None = Field(description="Why the allowance could not be read.")
