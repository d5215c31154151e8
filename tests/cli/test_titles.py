"""The task of a dispatched plan is its title, whatever comes before that."""

import pytest

from codex_workflow.cli.titles import title_of
from tests.support.commands import parsed

pytestmark = pytest.mark.memory_codex


def test_dispatch_looks_past_front_matter_and_sends_the_plan_whole(command, bridge, repo):
    bridge.call("session/attach", sessionId="agent", cwd=str(repo.path))
    plan = "---\nstatus: draft\n---\n\n# Add mean\n\n1. Add it.\n"
    view = parsed(command("dispatch", "--json", stdin="\ufeff" + plan))
    assert (view["title"], view["planMarkdown"]) == ("Add mean", plan)


@pytest.mark.parametrize(
    "plan",
    [
        "---\n# a comment\ntags:\n  - title: no\n...\n# Port to C#\n",
        '---\r\ndate: 2026-01-01\r\ntitle: "Port to C#"\r\n---\r\n## Context\r\n',
        "---\ntitle: Port to C# # a comment\n---\n",
        "---\ntitle: >\n  Folded\n---\n# Port to C#\n",
        "+++\ndraft = true\n+++\n# Port to C# #\n",
        "+++\ntitle = 'Port to C#'\n+++\nFirst, read it.\n",
        "\ufeff<!-- generated\n# not this -->\n<!-- x --> # Port to C#\n",
        "<!-- x -->\n---\ntags: []\n---\n<!-- y -->\nPort to C#\n==========\n",
        "---\n---\n#\nPort to C#\n---\n",
        "---\n# Port to C#\n\nFirst, read it.\n\n---\nThen: write it.\n",
    ],
)
def test_the_title_is_found(plan):
    assert title_of(plan) == "Port to C#"


def test_a_plan_that_is_all_front_matter_still_has_a_task():
    assert title_of("---\nname: Add mean\ntodos: []\n---\n") == "name: Add mean"
