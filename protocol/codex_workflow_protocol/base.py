"""The base of every model: frozen, snake_case in Python, camelCase on the wire."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,  # most processes use a few of the models, and start-up time counts
        json_schema_serialization_defaults_required=True,
    )

    def but(self, **changes: Any) -> Self:
        """A copy with some fields replaced."""
        assert changes.keys() <= self.__dict__.keys(), changes.keys()
        return self.model_copy(update=changes)


def explain(error: ValidationError) -> str:
    """Which fields are wrong and why, without echoing their values."""
    problems = [
        f"{'.'.join(str(step)[:60] for step in problem['loc']) or 'value'}: {problem['msg']}"
        for problem in error.errors(include_url=False, include_input=False)[:5]
    ]
    return "; ".join(problems)
