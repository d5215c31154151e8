"""No secret is sent, copied, logged or stored, however it got into the project."""

import base64
import json
from pathlib import Path

import pytest

from codex_workflow.testing.answers import review_answer, statuses
from codex_workflow.testing.model import Shell
from tests.support.git import Repo
from tests.support.limits import needs_links
from tests.support.looking import cat
from tests.support.secrets import flags, noise, notebook, omitted, token, traces

MARK = "hunter2"
HOME_FILES = [".bash_history", ".config/gh/hosts.yml", ".npmrc", ".cargo/credentials.toml", ".newtool/login"]


def test_a_home_folder_without_git_is_refused(review, env, model):
    Path(env["HOME"], ".bash_history").write_text(MARK)
    for folder in (env["HOME"], Path(env["HOME"]).parent):
        assert "home folder" in review(cwd=folder)["error"]["message"]
    assert not model.requests and MARK.encode() not in traces(model, env)


def test_a_repository_of_dotfiles_is_reviewed_without_the_logins_around_it(review, env, model):
    home = Repo.create(Path(env["HOME"]))
    home.write(".vimrc", "set number\n")
    home.commit()
    home.write(".vimrc", "set ruler\n")
    for name in HOME_FILES:
        home.write(name, f"{MARK} {name}\n")
    view = review(cwd=home.path)
    assert (view["outcome"], view["coverage"]["reviewed"]) == ("passed", [".vimrc"])
    home.git("add", ".npmrc")
    assert flags(review(cwd=home.path)) == [("unread", ".npmrc")]
    assert MARK.encode() not in traces(model, env)


def test_a_repository_inside_the_settings_folder(review, env, model):
    config = Repo.create(Path(env["HOME"], ".config"))
    config.write("gh/hosts.yml", MARK)
    config.write("editor/init.lua", "print(1)\n")
    assert omitted(review(cwd=config.path)) == {"gh/hosts.yml": "secret"}
    assert MARK.encode() not in traces(model, env)


def test_secret_names(review, repo, env, model):
    names = [".env-prod", "infra/terraform.tfvars", "credentials.json", ".env_local", "a.tfstate.backup"]
    for name in [*names, "app.py"]:
        repo.write(name, f"{MARK} {name}\n" if name in names else "x = 1\n")
    view = review()
    assert (view["outcome"], omitted(view)) == ("passed", dict.fromkeys(names, "secret"))
    assert MARK.encode() not in traces(model, env)


@needs_links
@pytest.mark.parametrize("link", ["project/.env", "project/.aws", "home/.netrc"])
def test_what_a_secret_name_leads_to_is_secret(link, review, repo, env, model, tmp_path):
    target = repo.write("conf/live.txt", f"{MARK}\n")
    (tmp_path / link).symlink_to(target.parent if link.endswith("aws") else target)
    repo.write("app.py", "x = 1\n")
    assert omitted(review())["conf/live.txt"].startswith("secret")
    assert MARK.encode() not in traces(model, env)


@pytest.mark.parametrize("source", ["uncommitted", "committed", "user"])
def test_a_pattern_added_between_rounds_applies_at_once(source, review, repo, env, model):
    repo.write("records/a.txt", f"{MARK} old\n")
    repo.commit()
    repo.write("app.py", "x = 1\n")
    review()
    settings = Path(env["CODEX_WORKFLOW_HOME"], "config.toml") if source == "user" else ".codex-workflow.toml"
    repo.write(settings, 'secret_patterns = ["records/"]\n')
    if source == "committed":
        repo.git("add", ".codex-workflow.toml")
        repo.git("commit", "-m", "Hide the records")
    repo.write("records/a.txt", f"{MARK} new\n")
    repo.write("app.py", "x = 2\n")
    model.enqueue(cat("records/a.txt", baseline=["records/a.txt"]))
    assert flags(review()) == [("unread", "records/a.txt")]
    assert MARK.encode() not in traces(model, env)


@pytest.mark.parametrize("rule", ["{root}/records/**", "{root}/records", "{root}/**/*.rec"])
def test_what_the_users_codex_profile_denies_stays_denied(rule, review, repo, env, model):
    config = Path(env["CODEX_HOME"], "config.toml")
    denied = json.dumps(rule.format(root=repo.path))
    profile = f'[permissions.mine.filesystem]\n":root" = "read"\n{denied} = "deny"\n'
    config.write_text(f'default_permissions = "mine"\n{config.read_text()}\n{profile}')
    repo.write("records/old.rec", f"{MARK} old\n")
    repo.commit()
    repo.write("records/new.rec", f"{MARK} new\n")
    repo.write("app.py", "x = 1\n")
    model.enqueue(cat("records/old.rec", "records/new.rec"))
    view = review()
    assert (view["outcome"], omitted(view)) == ("passed", {"records/new.rec": "secret"})
    assert MARK.encode() not in traces(model, env)


def test_a_secret_that_an_old_commit_renamed_and_edited(review, repo, env, model):
    repo.write(".env", f"WORD={MARK} and some more\n")
    repo.commit()
    repo.git("mv", ".env", "notes.txt")
    repo.write("notes.txt", f"WORD={MARK} and some more\nB=1\n")
    repo.write("app.py", "x = 1\n")
    repo.commit()
    assert flags(review("--commit", "HEAD")) == [("unread", ".env"), ("unread", "notes.txt")]
    assert MARK.encode() not in traces(model, env)


VALUE = noise(1, 40)
PASTED = {
    "app.py": f'TOKEN = "ghp_{VALUE[:36]}"\n',
    "key.txt": "-----BEGIN RSA PRIVATE KEY-----\n"
    + f"{VALUE}{noise(2, 24)}\n" * 3
    + "-----END RSA PRIVATE KEY-----\n",
    "wide.ps1": f'$token = "ghp_{VALUE[:36]}"\r\n'.encode("utf-16"),
}
GUESSED = {
    "db.yml": f"url: postgres://app:{VALUE[:14]}@db.internal/app\n",
    "client.js": f"go()\nconst apiKey = '{VALUE}'\n",
    "package-lock.json": json.dumps({"resolved": f"https://ci:{VALUE[:20]}@registry.internal/a.tgz"}),
    "n.ipynb": notebook(f'os.environ["API_KEY"] = "{VALUE}"\n'),
}


@pytest.mark.parametrize("name", PASTED)
def test_a_pasted_credential_is_masked_and_blocks(name, review, repo, env, model):
    repo.write(name, PASTED[name])
    model.enqueue(cat(name))
    view = review()
    assert (view["outcome"], flags(view)) == ("changes_requested", [("credential", name)])
    assert "MASKED-" in model.requests[0].prompt and "MASKED-" in model.requests[1].tool_outputs[0]
    everything = traces(model, env) + json.dumps(view).encode()
    assert VALUE[:14].encode() not in everything and VALUE[:14].encode("utf-16-le") not in everything

    repo.write(name, "nothing\n")
    view = review()
    assert (view["outcome"], view["findings"][0]["status"]) == ("passed", "resolved")


def test_what_only_looks_like_a_secret_is_masked_and_left_to_the_reviewer(review, repo, env, model):
    for name, text in GUESSED.items():
        repo.write(name, text)
    model.enqueue(cat(*GUESSED))
    assert review()["outcome"] == "passed"
    told = model.requests[0].prompt.partition("Values that we masked in this change")[2].split("```")[1]
    assert told.split() == ["client.js:2", "db.yml:1", "n.ipynb:1", "package-lock.json:1"]
    assert VALUE[:14].encode() not in traces(model, env)


@pytest.mark.cold_start
def test_a_tiny_change_is_masked_by_a_process_that_has_loaded_nothing(review, repo, env, model):
    repo.write("a.py", 'api_key = "aB3dE5!fG7hX9#kL2mN4"\n')
    review()
    assert '+api_key = "MASKED-' in model.requests[0].prompt and b"fG7hX9" not in traces(model, env)


def test_a_password_from_a_secret_file_is_masked_everywhere_and_blocks(review, repo, env, model):
    password = "correct horse battery staple"
    repo.write(".gitignore", ".env\n")
    repo.write("AGENTS.md", f"Log in with {password}.\n")
    repo.commit()
    repo.write(".env", f"DB_HOST=localhost\nDB_PASSWORD='{password}'\nMAIL_PASS=purple-monkey-dishwasher\n")
    repo.write("app.py", f'connect("localhost", "{password}")\nsend("purple-monkey-dishwasher")\n')
    repo.commit(f"Use {password}")
    model.enqueue(cat("app.py", "AGENTS.md"))
    view = review("--commit", "HEAD", "--test-results", f"denied for {password}")
    assert [(f["kind"], f["line"]) for f in view["findings"]] == [("credential", 2)]  # the first is not new
    assert '+connect("localhost", "MASKED-from-secret-file-' in model.requests[0].prompt
    everything = traces(model, env) + json.dumps(view).encode()
    assert b"horse battery" not in everything and b"monkey-dishwasher" not in everything


def test_a_copy_is_not_reused_once_a_value_in_it_has_become_secret(bridge, repo, model):
    repo.write("old.py", 'connect("purple-monkey-dishwasher")\n')
    repo.write(".gitignore", "local/\n")
    repo.write(".codex-workflow.toml", 'secret_patterns = ["local/"]\n')
    repo.commit()
    model.script = lambda request: review_answer() if request.tool_outputs else cat("old.py")
    for number in range(2):
        repo.write("app.py", f"x = {number}\n")
        bridge.call(
            "workflow/reviewOnly",
            cwd=str(repo.path),
            sessionId=f"s{number}",
            implementationSummary="Done",
            newReviewRound=True,
        )
        repo.write("local/db.ini", "password = purple-monkey-dishwasher\n")
    first, second = (request.tool_outputs[-1] for request in model.requests if request.tool_outputs)
    assert "dishwasher" in first and "connect(" in second and "dishwasher" not in second


def test_code_between_the_lines_of_a_key_is_still_read(review, repo, model):
    repo.write(
        "a.py",
        f'B = "-----BEGIN PRIVATE KEY-----"\n# {noise(3, 64)}\nwipe()\nE = "-----END PRIVATE KEY-----"\n',
    )
    review()
    assert "+wipe()" in model.requests[0].prompt and noise(3, 64) not in model.requests[0].prompt


def test_a_credential_that_was_there_before_is_masked_but_is_not_this_changes_fault(review, repo, env, model):
    repo.write("old.py", f'A = "{token(1)}"\n')
    repo.write("app.py", f'B = "{token(2)}"\nx = 1\n')
    repo.commit()
    repo.write("app.py", f'B = "{token(2)}"\nx = 2\n')
    model.enqueue([cat("old.py", baseline=["app.py"]), Shell("git status --short")])
    assert review()["outcome"] == "passed"
    assert model.requests[1].tool_outputs[0].count("MASKED-github-pat") == 2
    assert "M old.py" not in model.requests[1].tool_outputs[1]
    assert b"ghp_" + noise(1, 8).encode() not in traces(model, env) and token(2).encode() not in traces(
        model, env
    )


def test_only_a_dispute_lets_the_reviewer_withdraw_a_credential(review, repo, model):
    repo.write("test_a.py", f'FAKE = "{token()}"\n')
    review()
    withdrawal = review_answer(earlierFindings=statuses("withdrawn", "F1", note="A fixture."))
    model.enqueue(withdrawal, withdrawal)
    assert review("--again")["outcome"] == "changes_requested"
    assert review("--dispute", "F1=It is a test's made-up value")["outcome"] == "passed"
    repo.write("test_a.py", f'FAKE = "{token()}"\nOTHER = "{token(5)}"\n')
    assert [f["status"] for f in review()["findings"]] == ["withdrawn", "open"]


def test_credentials_in_what_callers_write_are_masked(review, repo, env, model):
    repo.write("app.py", "x = 1\n")
    repo.commit(f"Use {token(1)}")
    encoded = base64.b64encode(f"the token is {token(4)} now".encode()).decode()
    view = review(
        "--commit",
        "HEAD",
        "--task",
        f"Call it with {token(2)}",
        "--test-results",
        f"401 {token(3)} {encoded}",
    )
    assert view["outcome"] == "passed" and model.requests[0].prompt.count("MASKED-github-pat") == 4
    everything = traces(model, env)
    assert not [value for value in (*map(token, (1, 2, 3)), encoded) if value.encode() in everything]
