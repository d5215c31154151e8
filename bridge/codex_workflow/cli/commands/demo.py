"""`demo`."""

import click

from codex_workflow.cli.render.layout import outcome_page
from codex_workflow.cli.render.output import print_page
from codex_workflow.cli.render.page import line, paragraphs
from codex_workflow.testing.demo import play

_BEFORE = (
    "The model in this demo is scripted: its answers are written in advance. The server, Codex and git are "
    "real, and run in a scratch folder with no login and no network."
)
_AFTER = "The demo passed, with a scripted model. For a real review:"


@click.command()
def demo() -> None:
    """Run the whole loop with a scripted model; no login."""
    print_page([line((_BEFORE, "yellow")), line()])
    for number, scene in enumerate(play(), 1):
        title = line((scene.title, "bold magenta"), lead=[(f"== {number}. ", "bold magenta")])
        page = outcome_page(scene.view, scene.excerpts)
        print_page([*paragraphs([title], page), line()])
    commands = (line((f"codex-workflow {name}", "cyan"), indent=2) for name in ("login", "review"))
    print_page([line((_AFTER, "green")), *commands])
