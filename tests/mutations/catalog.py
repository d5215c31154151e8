"""Reads `mutations.toml`."""

import tomllib
from pathlib import Path
from typing import NamedTuple


class Mutation(NamedTuple):
    area: str
    rule: str
    file: str
    old: str
    new: str
    tests: list

    def path(self, root):
        return root / "bridge/codex_workflow" / self.file

    def applied_to(self, source):
        if source.count(self.old) != 1:
            raise ValueError(f"{self.file} must hold `{self.old}` exactly once.")
        return source.replace(self.old, self.new)


def mutations():
    text = Path(__file__).with_name("mutations.toml").read_text(encoding="utf-8")
    return [Mutation(**fields) for fields in tomllib.loads(text)["mutation"]]
