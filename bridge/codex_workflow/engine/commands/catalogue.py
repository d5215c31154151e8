"""Reads the slash commands, for the hosts that want them in another form."""

import re
from pathlib import Path
from typing import NamedTuple

_FIELD = re.compile(r'^([\w-]+): "?(.*?)"?$', re.MULTILINE)


class Command(NamedTuple):
    name: str
    description: str
    hint: str | None  # what the user may type after the command, if it takes anything
    template: str

    def prompt(self, words: str) -> str:
        return self.template.replace("$ARGUMENTS", words).strip()


def command_files() -> dict[str, str]:
    """The files as they are, by their path in a plugin."""
    files = sorted(Path(__file__).parent.glob("*.md"))
    return {f"commands/{file.name}": file.read_text("utf-8") for file in files}


def commands() -> list[Command]:
    return [_parsed(Path(path).stem, text) for path, text in command_files().items()]


def _parsed(name: str, text: str) -> Command:
    _, head, template = text.split("---\n", 2)
    fields = dict(_FIELD.findall(head))
    return Command(name, fields["description"], fields.get("argument-hint"), template)
