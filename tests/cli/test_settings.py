"""Settings as people write them, and the pages that describe them and the commands."""

import json
import os
import re
import tomllib
from pathlib import Path

import click
import pytest

from codex_workflow.cli.main import cli
from codex_workflow.settings import ProjectSettings, Settings, load_settings, parse_project
from codex_workflow.testing.answers import review_answer
from codex_workflow_protocol.errors import WorkflowError
from tests.support.commands import FIXED
from tests.support.paths import ROOT

pytestmark = pytest.mark.memory_codex

DOCS = ROOT / "docs"
REFERENCE = DOCS / "reference"


@pytest.fixture
def load(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("CODEX_WORKFLOW_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CODEX_WORKFLOW_HOME", str(tmp_path))

    def run(text, encoding="utf-8", newline="\n", **variables):
        (tmp_path / "config.toml").write_text(text, encoding=encoding, newline=newline)
        for name, value in variables.items():
            monkeypatch.setenv(f"CODEX_WORKFLOW_{name}", value)
        return load_settings()

    return run


@pytest.mark.real_codex
def test_a_file_saved_the_windows_way(load):
    settings = load(
        "# 设置\ncodex_command = 'C:\\tools\\codex.cmd'\nmax_review_cycles = 5\n", "utf-8-sig", "\r\n"
    )
    assert (settings.codex_command, settings.max_review_cycles) == (("C:\\tools\\codex.cmd",), 5)
    assert parse_project(b"\xef\xbb\xbfmax_review_cycles = 2\r\n") == {"max_review_cycles": 2}


def test_the_environment_beats_the_project_which_beats_the_file(load):
    user = load("reviewer_model = 'a'\nplanner_model = 'a'\nsecret_patterns = ['*.a']", PLANNER_MODEL="c")
    merged = user.under(
        parse_project(b"reviewer_model = 'b'\nplanner_model = 'b'\nsecret_patterns = ['*.b']")
    )
    assert (merged.reviewer_model, merged.planner_model, merged.secret_patterns) == ("b", "c", ("*.a", "*.b"))


@pytest.mark.real_codex
@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("max_review_cycle = 2", {}, "Did you mean `max_review_cycles`"),
        ("max_review_cycles = 0", {}, "max_review_cycles: Input should be greater than or equal to 1"),
        ("max_review_cycles = true", {}, "max_review_cycles: it cannot be true or false"),
        ("rpc_seconds = nan", {}, "rpc_seconds"),
        ("auto_trigger = 'never'", {}, "'off', 'complex' or 'always'"),
        ("reviewer_model = gpt", {}, "line 1"),
        ('codex_command = "C:\\Users\\codex.exe"', {}, "single quotes"),
        ('codex_command = "C:\\tools\\new.exe"', {}, "single quotes"),
        ("log_level = 'info'", {"encoding": "utf-16"}, "Save it as UTF-8"),
        ("", {"SECRET_PATTERNS": "*.a,*.b"}, "as a list"),
        ("", {"RPC_SECOND": "5"}, "CODEX_WORKFLOW_* variables: unknown key `rpc_second`"),
    ],
)
def test_a_mistake_is_named(load, text, options, words):
    with pytest.raises(WorkflowError, match=re.escape(words)):
        load(text, **options)


@pytest.mark.real_codex
@pytest.mark.parametrize("text", [b"codex_command = 'x'", b"secret_patterns = ['!.env']"])
def test_a_project_cannot_name_a_program_or_expose_a_secret(text):
    with pytest.raises(WorkflowError, match=text.split()[0].decode()):
        parse_project(text)


def table_row(name):
    field, schema = Settings.model_fields[name], Settings.model_json_schema()["properties"][name]
    default = "unset" if field.default in (None, (), {}) else f"`{json.dumps(field.default)}`"
    if "maximum" in schema:
        lowest = schema["minimum"] if "minimum" in schema else f"over {schema['exclusiveMinimum']}"
        values = f"{lowest} to {schema['maximum']}"
    else:
        values = ", ".join(f"`{v}`" for v in schema.get("enum", ())) or (
            {"array": "list", "object": "table", "boolean": "true or false"}.get(schema.get("type"), "text")
        )
    project = "yes" if name in ProjectSettings.model_fields else "no"
    return f"| `{name}` | {default} | {values} | {project} | {field.description} |"


def test_the_documented_table_is_the_model():
    rows = re.findall(r"^\| `\w+` \|.*", (REFERENCE / "settings.md").read_text("utf-8"), re.MULTILINE)
    assert rows == list(map(table_row, Settings.model_fields))


@pytest.mark.real_codex
def test_the_documented_examples_work(load, command, model, repo, env):
    ours, _broken, provider, chosen, for_reviews = re.findall(
        "```toml\n(.*?)```", (DOCS / "settings.md").read_text("utf-8"), re.DOTALL
    )
    assert load(ours).max_review_cycles == tomllib.loads(ours)["max_review_cycles"]
    assert load(for_reviews).reviewer_provider in tomllib.loads(provider)["model_providers"]

    Path(env["CODEX_HOME"], "config.toml").write_text(re.sub('http[^"]+', model.url, provider))
    repo.write(".codex-workflow.toml", chosen)
    repo.commit()
    repo.write("stats.py", FIXED)
    env["MY_PROVIDER_KEY"] = "unused"
    model.enqueue(review_answer())
    assert command("review").returncode == 0
    assert model.requests[0].body["model"] == tomllib.loads(chosen)["reviewer_model"]


def test_every_command_and_option_is_documented():
    page, context = (REFERENCE / "commands.md").read_text(encoding="utf-8"), click.Context(cli)
    for name in cli.list_commands(context):
        assert f"`{name}" in page
        if name not in ("serve", "lsp", "install", "uninstall", "hook"):  # they have pages of their own
            options = (
                p.opts[0] for p in cli.get_command(context, name).params if isinstance(p, click.Option)
            )
            assert [option for option in options if option not in page] == []
