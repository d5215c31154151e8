"""The standing instructions of a thread, and the methods of a round, from the files in prompts/.

Two choices in those files rest on measurements:
- Codex hands a command back to the model after 10 s, finished or not, and no setting changes that. Each poll
  would cost a request, so access-run.md gives the model a helper that waits.
- Six methods of review each found 61 to 63 of 67 known defects, so the default is the one that sent the
  fewest bytes. An implementer's confident summary did not lower the count, so the Reviewer is shown it.
"""

from functools import cache
from pathlib import Path

from codex_workflow.system.shell import system_and_shell
from codex_workflow.workspace.copy.dependencies import Dependencies
from codex_workflow_protocol.views import Access, Stage


def instructions(stage: Stage, access: Access, dependencies: Dependencies) -> str:
    """They hold only our own words. A provider caches them, so they do not depend on the round."""
    return (
        prompt_file(stage)
        .replace("{access}", prompt_file(f"access-{access}"))
        .replace("{system}", system_and_shell())
        .replace("{toolchains}", ", ".join(dependencies.toolchains) or "none")
        .replace("{packages}", ", ".join(dependencies.packages) or "none")
    )


@cache
def prompt_file(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8").strip()
