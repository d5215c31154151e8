"""What a review may cost."""

import json
import os
from pathlib import Path

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import StreamError
from tests.support.secrets import PNG, omitted, table

pytestmark = pytest.mark.memory_codex

DATA = {
    "rows.csv": lambda: table(120_000),
    "events.jsonl": lambda: "".join(json.dumps({"id": n, "ok": True}) + "\n" for n in range(60_000)),
    "dump.json": lambda: json.dumps({"rows": [{"id": n} for n in range(80_000)]}, indent=1),
    "server.log": lambda: "".join(f"2025-01-01 10:00:{n % 60:02} GET /item/{n}\n" for n in range(60_000)),
}


def source(name, size):
    return "".join(f"{name}_{n} = compute({n}, 'some text to fill the line')\n" for n in range(size // 52))


@pytest.mark.parametrize("name", DATA)
def test_stray_data_costs_a_sample(name, review, command, repo, model, env):
    repo.write("app.py", "x = 1\n")
    file = repo.write(name, text := DATA[name]())
    view = review()
    [request] = model.requests
    assert (view["outcome"], omitted(view)) == ("passed", {name: "data"})
    assert len(request.prompt) < 4000 and f"[{name}]" in request.prompt
    assert sum(f.stat().st_size for f in Path(env["CODEX_WORKFLOW_HOME"]).glob("snapshots/*.db")) < 1 << 20

    file.write_text(text + text.splitlines(True)[-1] * (name != "dump.json") + "\n")
    assert command("verify").returncode == 0 and review()["outcome"] == "passed"
    repo.git("add", "-A")
    assert command("verify", "--staged").returncode == 1
    assert review("--staged")["outcome"] == "passed" and command("verify", "--staged").returncode == 0
    assert len(model.requests) == 1


def test_a_small_edit_to_a_table_is_read(review, repo, model):
    repo.write("prices.csv", table(9000))
    repo.commit()
    repo.write("prices.csv", table(9000).replace("item 77,77.50", "item 77,0.01"))
    assert review()["coverage"]["reviewed"] == ["prices.csv"] and "item 77,0.01" in model.requests[0].prompt


@pytest.mark.parametrize(
    "name", [".app.py.swp", "#app.py#", "pkg/__pycache__/a.pyc", ".DS_Store", "shot.png"]
)
def test_a_dropping_or_an_image_that_appears_has_no_effect(name, review, command, repo, model):
    def answer(request):
        repo.write(name, PNG)
        return review_answer()

    repo.write("app.py", "x = 1\n")
    model.script = answer
    assert review()["outcome"] == "passed" and command("verify").returncode == 0
    repo.write(name, PNG + b"more")
    assert (review()["outcome"], len(model.requests)) == ("passed", 1)


@pytest.mark.parametrize("cure", ["ignored", "excluded", "still", "real work"])
def test_a_file_that_grows_during_every_review_is_named_and_ends_the_rounds(cure, review, repo, model, env):
    def answer(request):
        repo.write("trace.txt", "line\n" * len(model.requests))
        return review_answer()

    repo.write("app.py", "x = 1\n")
    model.script = answer
    for _ in range(2):
        view = review()
        assert (view["outcome"], view["movedFiles"]) == ("stale", ["trace.txt"]) and "trace.txt" in view[
            "next"
        ]
    os.utime(repo.path / "trace.txt")
    assert "trace.txt changed during" in review()["error"]["message"] and len(model.requests) == 2

    model.script = lambda request: review_answer()
    if cure == "ignored":
        repo.write(".gitignore", "trace.txt\n")
    elif cure == "excluded":
        env["CODEX_WORKFLOW_EXCLUDE"] = "trace.txt"
    elif cure == "still":
        os.utime(repo.path / "trace.txt", (0, 0))
    else:
        repo.write("app.py", "x = 2\n")
    assert review()["outcome"] == "passed"


@pytest.mark.real_codex
@pytest.mark.parametrize(("files", "window"), [(10, 150_000), (1, 150_000), (10, 70_000)])
def test_a_change_that_overflows_the_window_is_split_to_fit(files, window, review, repo, model):
    for number in range(files):
        repo.write(f"m{number}.py", source(f"m{number}", 230_000 // files))
    overflow = StreamError("context_length_exceeded")
    model.script = lambda request: overflow if request.size > window else review_answer()
    view = review()
    assert (view["outcome"], view["reviewCycles"]) == ("passed", 1)
    read = "".join(request.prompt for request in model.requests if request.size <= window)
    assert all(
        f"+{line}" in read for file in repo.path.glob("m*.py") for line in file.read_text().splitlines()[::50]
    )
    assert sum(request.size for request in model.requests) < 1_200_000


@pytest.mark.real_codex
def test_parts_are_sized_from_the_models_window(review, repo, model, env):
    config = Path(env["CODEX_HOME"], "config.toml")
    config.write_text(f"model_context_window = 32000\n{config.read_text()}")
    repo.write("big.py", source("big", 120_000))
    assert review()["outcome"] == "passed"
    assert len(model.requests) > 2 and max(len(request.prompt) for request in model.requests) < 48_000


@pytest.mark.real_codex
def test_a_window_that_nothing_fits_ends_in_an_error(review, repo, model):
    repo.write("big.py", source("big", 20_000))
    model.script = lambda request: StreamError("context_length_exceeded")
    assert review()["error"]["kind"] == "context_exceeded" and len(model.requests) < 12


def test_too_many_parts_are_refused_with_the_way_on(review, command, repo, model, env):
    repo.write("vendored.py", source("v", 2_300_000))
    repo.write("app.py", "x = 1\n")
    error = review()["error"]
    assert error["kind"] == "too_large" and not model.requests
    assert all(words in error["message"] for words in ("vendored.py (2,", "max_parts", "--dry-run"))
    page = command("review", "--dry-run")
    assert page.returncode == 0 and "over the limit of 10" in page.stdout and "vendored.py" in page.stdout
    assert review("app.py")["outcome"] == "passed" and len(model.requests) == 1


def test_a_dry_run_shows_the_very_prompts_and_changes_nothing(review, command, repo, model):
    repo.write(".env", "A=1\n")
    for number in (1, 2):
        repo.write("app.py", f"x = {number}\n")
        before = command("workflows", "--json").stdout
        preview = review("--dry-run", "--task", "Count")
        assert (command("workflows", "--json").stdout, len(model.requests)) == (before, number - 1)
        assert [file["path"] for file in preview["files"]] == ["app.py"] and preview["omitted"][0][
            "path"
        ] == ".env"
        review("--task", "Count")
        assert preview["prompts"] == [model.requests[-1].prompt]
    assert review("--dry-run")["prompts"] == []
