"""Secrets among a project's installed packages."""

from pathlib import Path

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Shell
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow.workspace.copy.installed_secrets import secrets_among
from tests.support.limits import needs_sandbox
from tests.support.secrets import token

CERTIFICATE = "-----BEGIN CERTIFICATE-----\npublic\n-----END CERTIFICATE-----\n"


@needs_sandbox
def test_the_reviewers_shell_reads_packages_but_not_their_secrets(bridge, model, repo):
    secret = {
        ".venv/bin/activate": f"export GITHUB_TOKEN={token()}\n",
        ".venv/lib/site-packages/pkg/server.pem": "-----BEGIN PRIVATE KEY-----\nhunter2\n",
        "node_modules/mylib/.env": f"PASSWORD=hunter2\nCA={CERTIFICATE}",
        "node_modules/app/[odd]/.env": "PASSWORD=hunter2\n",
    }
    public = {
        ".venv/bin/activate.fish": "set stock\n",
        ".venv/lib/site-packages/certifi/cacert.pem": CERTIFICATE,
        "node_modules/mylib/index.js": "exports.code = 1\n",
    }
    repo.write(".gitignore", ".venv\nnode_modules\n")
    for name, text in {".venv/pyvenv.cfg": "", **secret}.items():
        repo.write(name, text)
    names = " ".join(f"'{name}' '{repo.path / name}'" for name in secret if "[" not in name)
    for name, text in public.items():
        repo.write(name, text)
    model.enqueue(Shell(f"cat {names} {' '.join(public)} node_modules/app/*/.env"), review_answer())
    bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done")
    seen = model.requests[-1].tool_outputs[-1]
    assert "hunter2" not in seen and token() not in seen
    assert all(text in seen for text in public.values())


def test_past_a_limit_their_folders_are_closed_instead(tmp_path):
    for name in ("one/.env", *(f"many/keys/{number}.key" for number in range(300))):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("secret")
    closed = secrets_among([str(tmp_path)], DEFAULT_SECRET_PATTERNS)
    assert [*map(Path, closed)] == [tmp_path / "many/keys", tmp_path / "one/.env"]
