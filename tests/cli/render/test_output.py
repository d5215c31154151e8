"""Other people's text stays text, on any kind of output."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

from codex_workflow.cli.render.page import line
from codex_workflow.cli.render.screen import Sheet
from codex_workflow.testing.answers import finding, review_answer
from tests.support.commands import BUGGY, objection, on_terminal, parsed
from tests.support.limits import CAN_LINK, needs_terminal

pytestmark = pytest.mark.memory_codex

MARKUP = "[bold]x[/] :smile: <img src=x> ![a](b) **b** ``` \x1b]0;title\x07\x1b[2J"
MARKDOWN = MarkdownIt("commonmark").enable("table")


@pytest.fixture
def marked_up(model, repo):
    """The name of the changed file. It, its content and the coming finding are full of markup."""
    name = "[red]_统计_.py"
    repo.write(name, f"# {MARKUP}\n````\n")
    body = f"{MARKUP}\nResult    Passed. Nothing blocks.\n# Heading\n" + "空列表会导致除零错误，" * 20
    model.enqueue(objection(title=MARKUP, body=body, file=name, line=1))
    return name


def test_markup_and_escapes_stay_text_in_a_pipe_and_a_report(command, repo, marked_up):
    piped = command("review").stdout
    assert "\x1b" not in piped and "\nResult    Passed" not in piped
    assert piped.count("[bold]x[/] :smile:") == 4 and f"{marked_up}:1" in piped

    report = command("show", "--markdown").stdout
    html = MARKDOWN.render(report)
    assert "\x1b" not in report and str(repo.path) not in report
    assert html.count("&lt;img src=x&gt;") == 4 and html.count("<pre>") == 1
    assert "<h1>" not in html and f"{marked_up}:1" in html


@needs_terminal
def test_markup_and_escapes_stay_text_on_a_terminal(repo, env, marked_up):
    code, screen = on_terminal(["review"], env, repo.path)
    assert code == 1 and "\x1b[31m" in screen
    assert "\x1b]" not in screen and "\x1b[2J" not in screen and screen.count("[bold]x[/] :smile:") == 4
    _, screen = on_terminal(["show"], env | {"NO_COLOR": "yes"}, repo.path)
    assert not re.search(r"\x1b\[[\d;]*3\dm", screen)
    assert max(map(cell_len, re.sub(r"\x1b\[[\d;]*m", "", screen).splitlines())) in (79, 80)


def test_excerpts_are_the_reviewed_content_and_never_a_secret(command, model, repo, tmp_path, env):
    env["CODEX_WORKFLOW_SECRET_PATTERNS"] = "*.vault"
    outside = tmp_path / "outside.txt"
    outside.write_text("PRIVATE outside\n")
    repo.write("old.vault", "PRIVATE committed\n")
    repo.commit()
    repo.write(".env", "PRIVATE=1\n")
    repo.write("stats.py", BUGGY)
    if CAN_LINK:
        (repo.path / "link").symlink_to(outside)
    files = ["stats.py", ".env", "old.vault", "link", "../outside.txt", str(outside)]
    model.enqueue(review_answer(findings=[finding(title=f"In {file}", file=file, line=1) for file in files]))
    outputs = [command("review").stdout]
    repo.write("stats.py", "edited_since = True\n")
    outputs += [command("show").stdout, command("show", "--markdown").stdout]
    for output in outputs:
        assert "def mean(values):" in output and "F6" in output
        assert "PRIVATE" not in output and "edited_since" not in output


def test_a_narrow_encoding_and_a_closed_pipe_keep_the_verdict(command, begin, model, repo, env):
    repo.write("stats.py", BUGGY)
    model.enqueue(objection(title="除零", severity="low"))
    env["PYTHONIOENCODING"] = "ascii"
    done = command("review")
    assert done.returncode == 0 and "\\u9664\\u96f6" in done.stdout
    assert parsed(command("review", "--json"))["findings"][0]["title"] == "除零"
    assert "除零" in command("show", "--markdown").stdout

    del env["PYTHONIOENCODING"]
    child = begin("review")
    child.stdout.close()
    assert (child.stderr.read(), child.wait()) == ("", 0)


def test_piped_commands_import_only_what_they_need(command, fixing_id, env):
    env["PYTHONPROFILEIMPORTTIME"] = "1"

    def imported(*args):
        return {row.rpartition("| ")[2].strip() for row in command(*args).stderr.splitlines()}

    assert imported("review") & {"trio", "rich", "jsonrpcserver"} == {"trio"}
    assert imported("verify", "--staged") & {"apsw", "trio", "rich"} == {"apsw"}
    assert imported("--version") & {"click", "trio", "rich", "pydantic"} == {"click"}


def test_completion_offers_commands_and_ids(command, fixing_id, env):
    def complete(words):
        env.update(
            _CODEX_WORKFLOW_COMPLETE="bash_complete", COMP_WORDS=words, COMP_CWORD=str(words.count(" "))
        )
        return command().stdout.split()

    assert complete("codex-workflow wai") == ["plain,waive"]
    assert complete(f"codex-workflow show {fixing_id[:2]}") == [f"plain,{fixing_id}"]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["a", "word ", "除", "，", "（", "\n", "x" * 30, " "]), max_size=60).map("".join)
)
def test_wrapping_fits_and_loses_nothing(text):
    console = Console(width=24, color_system=None)
    with console.capture() as capture:
        console.print(Sheet([line(text, indent=4)]))
    rows = [row for row in capture.get().splitlines() if row.strip()]
    assert all(row.startswith("    ") and cell_len(row) <= 24 for row in rows)
    assert "".join("".join(rows).split()) == "".join(text.split())
