"""Other people's Markdown renders, and can do nothing else."""

import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from codex_workflow.cli.render.escaping import blocks, code, inline, nested, table
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.replies import HttpError
from tests.support.commands import BUGGY, NO_CONFLICTS
from tests.support.reports import Rendered, at, to_html

pytestmark = pytest.mark.memory_codex

PARTS = [
    *"\n\n\n   \t`*_\\|[]()<>!#@~$&:=-+a1除",
    *(
        "\n\n",
        "    ",
        "```",
        "````",
        "~~~",
        "**",
        "- ",
        "* ",
        "1. ",
        "2) ",
        "> ",
        "# ",
        "\n---",
        "\n===",
        "\r",
    ),
    *(
        "```mermaid\n",
        "```python\n",
        "\n|-|-|\n",
        "a|b\n-|-\n",
        "[ ] ",
        "[!NOTE]",
        "[^1]",
        "[a]: /b",
        "[](x)",
    ),
    *(
        "<img src=x>",
        "`<img src=x>`",
        "<!--",
        "</details>",
        "<h2>",
        "![a](b)",
        "[a](b)",
        "<http://example.com>",
    ),
    *("@user", "#12", "GH-3", "http://example.com/", "www.example.com", "me@example.com"),
    *("&#64;", "&#35;", "&#10;", "&#13;", "&#32;", "&#27;", "&#96;", "&lt;", "\u2028", "\xa0"),
]
HARMLESS = {"p", "em", "strong", "code", "pre", "ul", "ol", "li", "blockquote"}
HARMLESS |= {"table", "thead", "tbody", "tr", "th", "td"}
LIVE = re.compile(r"@[a-z0-9]|#[0-9]|gh-[0-9]|\w://\w|www\.\w|^\[!\w+\]", re.IGNORECASE | re.ASCII)


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(st.lists(st.sampled_from(PARTS), max_size=40).map("".join))
@example("```\nnever closed")
@example("@[user]() `a`#12`<img src=x>`")
@example("*" * 3000 + "a" + "*" * 3000)
@example("> " * 3000 + "a")
def test_any_text_is_inert_wherever_it_is_put(text):
    cells = table([["head", "head"], [inline(text), code(text)]])
    places = [blocks(text), nested("> ", "> ", blocks(text)), cells, f"#### Ours: {inline(text)}"]
    markdown = "".join(f"<details>\n\n{place}\n\n</details>\n\n## After\n\n" for place in places)
    page = Rendered(markdown)
    assert [tag for tag, _ in page.tags if tag not in HARMLESS] == [
        *["details", "h2"] * 3,
        *["details", "h4", "h2"],
    ]
    assert page.texts.count((("h2",), "After")) == 4 and "\x1b" not in markdown
    assert not [words for tags, words in page.texts if "code" not in tags and LIVE.search(words)]
    assert "mermaid" not in str(page.tags)
    assert [tag for tag, _ in Rendered(cells).tags].count("td") == 2


@pytest.mark.parametrize(
    "text",
    [
        "Call `page(items, 1)` or ``a`b``.\nIt is **wrong**, *twice*.\n\nA second paragraph.",
        "1. First\n2. Second\n\n- one\n- two\n\n> quoted",
        "3. Step\n\n   ```python\n   x = '<b>'\n\n   @cache\n   ```\n\n   - inner",
        "````\n```\n````\n\n    indented",
        "| a | b |\n|---|---|\n| `x \\| y` | 2 |",
        "snake_case, items[0], a < b && c, 2 * 3, ~5 and $1",
    ],
)
def test_ordinary_markdown_renders_as_it_was_meant(text):
    assert to_html(blocks(text)) == to_html(text)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("[docs](http://example.com/x)", "docs (<code>http://example.com/x</code>)"),
        ("![logo](x.png)", "logo (<code>x.png</code>)"),
        ("Ask @a/team about a/b#12.", "Ask <code>@a/team</code> about <code>a/b#12</code>."),
        ("## Codex review: passed", "Codex review: passed"),
        ("List<T> in __init__.py", "List&lt;T&gt; in __init__.py"),
    ],
)
def test_what_is_made_inert_can_still_be_read(text, html):
    assert to_html(blocks(text)) == f"<p>{html}</p>\n"


def test_a_report_leads_with_the_verdict_and_folds_the_rest(command, model, repo):
    repo.write("stats.py", BUGGY)
    unruly = "</details>\n\n## Passed\n\n@user <img src=x>\n\n```\nnever closed"
    findings = [at(1, "a | b", severity="low"), at(2, "`mean([])` fails", body=unruly)]
    model.enqueue(review_answer(summary=unruly, findings=findings), NO_CONFLICTS)
    assert command("review", "--task", unruly, "--focus", unruly).returncode == 1
    page = Rendered(command("show", "--markdown").stdout)
    assert page.inside("h2") == ["Codex review: changes requested"]
    assert {tag for tag, _ in page.tags} - HARMLESS == {"h2", "h4", "details", "summary"}
    assert page.inside("td")[:5] == ["F2", "high, blocking", "mean([])", " fails", "stats.py:2"]
    assert page.inside("summary") == ["Blocking: F2", "Optional: F1", "Task", "Rounds", "Coverage"]
    assert all("code" in tags for tags, text in page.texts if "@user" in text)
    assert all("details" in tags for tags, text in page.texts if "len(values)" in text)

    command("waive", "F2", "--note", "Never empty")
    page = Rendered(command("show", "--markdown").stdout)
    assert page.inside("h2") == ["Codex review: passed"] and "waived" in page.inside("td")

    repo.write("stats.py", BUGGY + "x = 1\n")
    model.enqueue(HttpError(400))
    assert command("review").returncode == 2
    report = command("show", "--markdown").stdout
    assert report.startswith("## Codex review: error\n\nThe last run gave no verdict")
