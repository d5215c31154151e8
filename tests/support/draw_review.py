"""Draws docs/review.svg from what `review` writes to a terminal: python -m tests.support.draw_review

Codex is real. The model is scripted, so the findings below are written in advance.
"""

import io
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.model import ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from tests.support.commands import on_terminal
from tests.support.git import Repo
from tests.support.paths import ROOT

BEFORE = "def page_count(items, size):\n    return -(-len(items) // size)\n"
ADDED = '''

def page(items, number, size=20):
    """Pages are numbered from 1."""
    start = number * size
    return items[start : start + size]
'''
ANSWER = review_answer(
    summary="The new helper skips the first page.",
    findings=[
        finding(
            title="Page 1 starts at the 21st item",
            body="Pages count from 1, but the offset counts from 0. page(items, 1) returns items[20:40], "
            "and no page returns the first 20.",
            file="shop/paging.py",
            line=7,
        ),
        finding(severity="low", title="No test covers the last, short page", body=""),
    ],
)
# Rich's own template fetches a font from another site.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>
.{unique_id}-matrix {{ font: {char_height}px Menlo, "DejaVu Sans Mono", monospace; white-space: pre }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


def main():
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel() as model:
        repo = Repo.create(Path(scratch, "shop"))
        repo.write("shop/paging.py", BEFORE)
        repo.commit()
        repo.write("shop/paging.py", BEFORE + ADDED)
        repo.write(".env", "TOKEN=example\n")
        model.enqueue(ANSWER)
        code, written = on_terminal(["review"], scratch_environment(Path(scratch), model), repo.path)
    assert code == 1, written
    console = Console(record=True, width=80, file=io.StringIO())
    console.print(Text("$ codex-workflow review\n"))
    console.print(Text.from_ansi(written.rpartition("\x1b[2K")[2].rstrip()))  # after the spinner is erased
    picture = console.export_svg(title="codex-workflow (scripted model)", code_format=TEMPLATE, unique_id="t")
    (ROOT / "docs" / "review.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
