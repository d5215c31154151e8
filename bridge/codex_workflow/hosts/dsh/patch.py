"""Our row in dsh's `cordis.patch.yml`: one line of a YAML list, in the JSON that YAML also reads.

The file may hold JavaScript tags that only dsh understands, so it is never parsed and written back.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.hosts.install.formats import ServerEntry, Unsafe, with_block, without_lines
from codex_workflow.hosts.install.launch import NAME

_ROW = re.compile(rf'^ *- (\{{"insert": \[\{{"id": "{NAME}".*?)\r?(?:\n|\Z)', re.MULTILINE)
_BY_HAND = re.compile(rf"""^[^#\n]*\bname["']?:.*{NAME}[/\\]+index\.mjs""", re.MULTILINE)
_NO_ROWS = re.compile(r"^\[\](?=[ \t]*\r?$)", re.MULTILINE)
_ITEM = re.compile(r" *-(\s|$)")


def _content(text: str) -> list[str]:
    lines = [line.rstrip() for line in text.split("\n") if line.strip() and not line.lstrip().startswith("#")]
    return lines[1:] if lines[:1] == ["---"] else lines


@dataclass
class DshPatch:
    plugin: Path
    empty = "[]\n"  # dsh refuses a file that is not a list

    def read(self, text: str) -> ServerEntry | None:
        row = _ROW.search(text)
        try:
            if row:
                return dict(json.loads(row[1])["insert"][0]["config"])
        except (ValueError, LookupError, TypeError):
            pass
        if row or _BY_HAND.search(text):
            raise Unsafe(f"its {NAME} row was written or changed by hand")
        return None

    def put(self, text: str, entry: ServerEntry) -> str:
        ours = json.dumps({"insert": [{"id": NAME, "name": str(self.plugin), "config": entry}]})
        if row := _ROW.search(text):
            return text[: row.start(1)] + ours + text[row.end(1) :]
        if re.search("\r(?!\n)", text):
            raise Unsafe("it has lines that end in a bare carriage return")
        lines = _content(text)
        if lines == ["[]"]:
            return _NO_ROWS.sub(lambda _: f"- {ours}", text)
        indent = " " * (len(lines[0]) - len(lines[0].lstrip(" "))) if lines else ""
        outermost = [line for line in lines if not line.startswith(indent + " ")]
        if not all(line.startswith(indent) and _ITEM.match(line) for line in outermost):
            raise Unsafe("it is not one YAML list with a `-` before each item")
        return with_block(text, f"{indent}- {ours}\n")

    def remove(self, text: str) -> str:
        row = _ROW.search(text)
        assert row
        rest = without_lines(text, *row.span())
        return rest if _content(rest) or not rest else f"{text[: row.start()]}[]{text[row.end(1) :]}"
