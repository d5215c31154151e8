"""Which commands `init` would try, and how it adds them to the settings."""

import json

import pytest

from codex_workflow.hosts.install.installer import CannotEdit
from codex_workflow.hosts.project.commands import candidates
from codex_workflow.hosts.project.settings_file import add_checks, declared_checks


def found(folder, files, declared=None):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return candidates(folder, declared or {})


@pytest.mark.parametrize(
    "scripts",
    [
        {"test": "jest --watchAll"},
        {"test": "vitest"},
        {"test": "tsx watch tests"},
        {"test": "jest -u"},
        {"test": "npm run tidy && jest", "tidy": "prettier -w ."},
        {"test": "jest", "pretest": "eslint --fix ."},
        {"test": "run-s test:*", "test:style": "biome check --write"},
        {"test": 'echo "Error: no test specified" && exit 1'},
    ],
)
def test_a_script_that_edits_or_watches_is_never_offered(tmp_path, scripts):
    assert found(tmp_path, {"package.json": json.dumps({"scripts": scripts})}) == {}


@pytest.mark.parametrize(
    "files, commands",
    [
        (
            {
                "package.json": '\ufeff{"scripts": {"test": "vitest", "lint": "prettier -c ."}}',
                "node_modules/.bin/vitest": "",
            },
            {"tests": ["npx vitest run"], "lint": ["npm run lint"]},
        ),
        ({"package.json": "[]"}, {}),
        (
            {".venv/pyvenv.cfg": "", "tests/test_a.py": "def test_a(): ..."},
            {"tests": ["python -m pytest -q"]},  # unittest would find nothing, and pass
        ),
        (
            {"pyproject.toml": "[tool.pytest]\n[tool.mypy]\nfiles = ['a']", "uv.lock": ""},
            {"tests": ["uv run --locked python -m pytest -q"], "types": ["uv run --locked mypy"]},
        ),
        ({"ruff.toml": "", "poetry.lock": ""}, {"lint": ["poetry run ruff check --no-fix ."]}),
        (
            {"go.mod": "", "Cargo.toml": "[package]"},
            {
                "go-tests": ["go test ./..."],
                "rust-tests": ["cargo test"],
                "go-lint": ["go vet ./..."],
                "rust-lint": ["cargo clippy"],
            },
        ),
        (
            {"Makefile": "TIDY := black\nlint: tidy\n\tflake8\ntidy:\n\t$(TIDY) .\ntest: # watch\n\t./t\n"},
            {"tests": ["make test"]},
        ),
    ],
)
def test_each_toolchain(tmp_path, files, commands):
    assert found(tmp_path, files) == commands


def test_what_is_declared_is_not_offered_again(tmp_path):
    assert found(tmp_path, {"go.mod": ""}, {"test": "make check", "vet": "go vet ./..."}) == {}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# ours\r\nblock_at = 'high'",
        "[checks] # ours\r\nold = 'true'\r\n",
        "[checks.old] # ours\nrun = 'true'\npaths = ['*.py']",
        "checks = { old = 'true' } # ours\n",
        "checks.old = 'true' # ours\nblock_at = 'high'\n",
    ],
)
def test_adding_a_check_keeps_what_is_there(tmp_path, text):
    path = tmp_path / "settings.toml"
    path.write_bytes(text.encode())
    before = declared_checks(path)
    add_checks(path, {"tests": "go test ./..."})
    assert declared_checks(path) == before | {"tests": "go test ./..."}
    after = path.read_bytes().decode()
    assert "# ours" in after and after[0] == text[0]
    assert after.count("\r\n") == (after.count("\n") if "\r" in text else 0)


def test_a_settings_file_that_is_a_link_is_not_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(CannotEdit, match="link"):
        add_checks(tmp_path / "link", {"tests": "true"})
    assert not (tmp_path / "elsewhere").exists()
