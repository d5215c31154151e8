"""A broken settings file never loosens a review or the gate, and the change that mends it can pass."""

import pytest

from codex_workflow.review.salvage import salvaged
from codex_workflow.settings_files import PROJECT_FILE
from codex_workflow.testing.answers import finding, review_answer
from tests.support.commands import parsed
from tests.support.declared_checks import SOUND, findings, outputs, statuses

pytestmark = pytest.mark.memory_codex

BROKEN = f'[checks]\ntests = "{SOUND}"\nlint = test ! -e untidy.py\n'
MENDED = f'[checks]\ntests = "{SOUND}"\nlint = "test ! -e untidy.py"\n'
A, B = {"a": {"run": "x"}}, {"b": {"run": "y"}}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('block_at = "low"\nnew_key = 1\nmax_review_cycles = 0', {"block_at": "low"}),
        ('oops\r\nexclude = [\r\n "a",\r\n]\r\nblock_at = "low"', {"exclude": ["a"], "block_at": "low"}),
        ('exclude = ["a"\nblock_at = "low"', {"block_at": "low"}),
        ('secret_patterns = ["a", "!.env"]', {"secret_patterns": ["a"]}),
        ("oops\nsecret_patterns = [\n 'a', # 'no'\n \"b\"\noops = 1", {"secret_patterns": ["a", "b"]}),
        ('secret_patterns = ["a"]\nsecret_patterns = ["b"]', {"secret_patterns": ["a", "b"]}),
        ("secret_patterns = [a/, b]\nwhat is this", {"secret_patterns": ["a/", "b"]}),
        ('secret_patterns = ["a/]', {"secret_patterns": ["a/"]}),
        ('secret_pattern = ["a"]', {"secret_patterns": ["a"]}),
        (
            "secret_patterns = [\n<<<<<<< HEAD\n'a',\n=======\n'b',\n>>>>>>> main\n]",
            {"secret_patterns": ["a", "b"]},
        ),
        ("[checks", {}),
        ('[checks\nblock_at = "high"\n[checks.a]\nrun = "x"', {"checks": A}),
        ('[checks]\na = "x"\nlint = go vet\nb = """\ny"""', {"checks": A | B}),
        ("[checks]\na = 'x'\nlint = 'open\nb = 'y'", {"checks": A | B}),
        ('[checks]\na = "x"\nempty = ""\nodd = { command = "z" }', {"checks": A}),
        ('[checks]\na = "x"\n=======\n[checks]\na = "z"\nb = "y"', {"checks": A | B}),
        ("checks = 1", {}),
    ],
)
def test_what_is_read_of_a_broken_file(text, values):
    assert salvaged(text.encode()) == values


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_what_is_read_of_a_file_that_is_not_utf_8(encoding):
    assert salvaged('# Café\n[checks]\na = "x"'.encode(encoding)) == {"checks": A}


@pytest.fixture
def broken(repo, sandbox):
    repo.write(PROJECT_FILE, BROKEN)
    repo.commit()
    repo.write("src/a.py", "a = 1\n")


@pytest.fixture
def review(command, repo):
    """Commits the files, and reviews that commit."""

    def play(status):
        repo.commit()
        return parsed(command("review", "--commit", repo.git("rev-parse", "HEAD"), "--json"), status)

    return play


def test_the_checks_that_can_be_read_run(broken, review, command, repo):
    repo.write("src/a.py", "BUG\n")
    assert statuses(review(1)) == {"tests": "failed", PROJECT_FILE: "not_run"}
    assert parsed(command("verify", "--commit", "HEAD", "--json"), 1)["state"] == "blocking"


def test_the_rest_blocks_until_a_person_waives_it(broken, review, command, model):
    model.enqueue(review_answer())
    view = review(1)
    assert findings(view) == [("check", "open")] and "line 3" in outputs(view)[PROJECT_FILE]
    assert "trust" not in command("show", view["id"]).stdout + view["next"]
    assert command("verify", "--commit", "HEAD").returncode == 1
    command("waive", view["id"], "F1")
    accepted = command("verify", "--commit", "HEAD")
    assert accepted.returncode == 0 and f"{PROJECT_FILE} was not run" in accepted.stdout


def test_the_change_that_mends_the_file_passes_with_its_checks(broken, command, repo, model):
    repo.write(PROJECT_FILE, MENDED)
    repo.write("untidy.py", "x = 1\n")
    assert statuses(parsed(command("review", "--json"), 1)) == {"tests": "passed", "lint": "failed"}
    (repo.path / "untidy.py").unlink()
    model.enqueue(review_answer())
    view = parsed(command("review", "--json"), 0)
    assert not any("are not run" in notice for notice in view["notices"])
    assert command("verify").returncode == 0
    repo.git("add", "--all")
    assert command("verify", "--staged").returncode == 0
    repo.commit()
    assert command("verify", "--commit", "HEAD").returncode == 0


def test_mending_replaces_no_check(broken, review, repo):
    (repo.path / ".git/codex-workflow").mkdir()
    (repo.path / ".git/codex-workflow/checks.toml").write_text(f'[checks]\nmine = "{SOUND}"\n')
    repo.write(PROJECT_FILE, '[checks]\ntests = "true"\nmine = "true"\n')
    repo.write("src/a.py", "BUG\n")
    assert statuses(review(1)) == {"mine": "failed", "tests": "failed"}


@pytest.mark.parametrize("left", [None, "", "# nothing\n[checks]\n"])
def test_deleting_or_emptying_the_file_does_not_mend_it(broken, review, repo, model, left):
    (repo.path / PROJECT_FILE).unlink()
    if left is not None:
        repo.write(PROJECT_FILE, left)
    model.enqueue(review_answer())
    assert statuses(review(1)) == {"tests": "passed", PROJECT_FILE: "not_run"}


def test_a_mended_setting_that_is_stricter_applies_at_once(review, repo, model):
    repo.write(PROJECT_FILE, "block_at = low\n")
    repo.commit()
    repo.write(PROJECT_FILE, 'block_at = "low"\n')
    model.enqueue(review_answer(findings=[finding(file=PROJECT_FILE, line=1, severity="low", blocking=True)]))
    assert [each["blocking"] for each in review(1)["findings"]] == [True]


def test_a_broken_file_that_git_ignores_blocks_until_it_is_mended(review, command, repo, model, sandbox):
    repo.write(".gitignore", PROJECT_FILE)
    repo.commit()
    repo.write(PROJECT_FILE, BROKEN)
    repo.write("src/a.py", "a = 1\n")
    model.enqueue(review_answer())
    assert statuses(review(1)) == {"tests": "passed", PROJECT_FILE: "not_run"}
    repo.write(PROJECT_FILE, MENDED)
    view = parsed(command("review", "--commit", repo.git("rev-parse", "HEAD"), "--json"), 0)
    assert statuses(view) == {"tests": "passed", "lint": "passed"}
    assert command("verify", "--commit", "HEAD").returncode == 0


def test_what_cannot_be_read_cannot_be_trusted(broken, command, repo):
    repo.write(PROJECT_FILE, MENDED)
    trusted = parsed(command("trust", "--json"), 0)["trusted"]
    assert [each["name"] for each in trusted] == ["tests", "lint"]


def test_the_notices_of_a_broken_file_go_once_it_is_mended(command, repo, model, sandbox):
    repo.write(PROJECT_FILE, MENDED)
    start = repo.commit()
    repo.git("switch", "-qc", "feature")
    repo.write("src/a.py", "a = 1\n")
    model.enqueue(review_answer(findings=[finding(file="src/a.py", line=1)]), review_answer())
    views = []
    for text in (BROKEN, MENDED):
        repo.write(PROJECT_FILE, text)
        repo.commit()
        views.append(parsed(command("review", "--commit", f"{start}..feature", "--json"), 1))
    assert views[0]["id"] == views[1]["id"]
    assert any("not valid" in notice for notice in views[0]["notices"])
    assert not any(PROJECT_FILE in notice for notice in views[1]["notices"])


def test_a_summary_is_masked_although_the_file_is_broken(command, repo, model):
    repo.write(PROJECT_FILE, 'secret_patterns = ["prod.conf"]\noops\n')
    repo.write(".gitignore", "prod.conf\n")
    repo.write("prod.conf", "DB_PASSWORD=vK83nfQ02mdLx7\n")
    repo.commit()
    model.enqueue(review_answer())
    command("review", "--commit", "HEAD", "--task", "Log in with vK83nfQ02mdLx7")
    assert "vK83nfQ02mdLx7" not in model.requests[0].prompt
