"""Which secrets block a change, in its content and in its earlier commits."""

import json

import pytest

from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow.workspace.workspaces import Workspaces
from tests.support.secrets import noise, notebook, token

LINE = f'TOKEN = "{token()}"\n'
CERTIFICATE = f"-----BEGIN CERTIFICATE-----\n{noise(1, 64)}\n-----END CERTIFICATE-----\n"
KEY = CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY")


@pytest.mark.parametrize(("home", "blocks"), [("old.py", False), (".env.test", False), (None, True)])
def test_a_credential_blocks_only_if_it_is_new_to_the_repository(home, blocks, repo, reviewer):
    repo.write(home or "other.py", LINE if home else "")
    repo.commit()
    repo.write("new.py", LINE + "go()\n")
    change = reviewer.changes()["new.py"]
    assert (len(change.credentials), len(change.masked)) == (blocks, not blocks)


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize(
    ("text", "held"), [(CERTIFICATE * 2, False), (CERTIFICATE + KEY, True)], ids=["public", "key"]
)
def test_a_pem_file_is_held_unless_it_has_only_certificates(text, held, is_committed, repo, reviewer):
    repo.write("ca.pem", CERTIFICATE)
    repo.commit()
    baseline = reviewer.base()
    repo.write("ca.pem", text)
    if is_committed:
        repo.commit()
    change = reviewer.changes(baseline)["ca.pem"]
    assert (change.held, change.patch) == (held, "")


def test_json_that_is_no_table_is_read_or_else_held(repo, reviewer):
    for name, count in (("template.json", 1500), ("dump.json", 9000)):
        repo.write(
            name, json.dumps({f"Bucket{n}": {"Type": "AWS::S3::Bucket", "Id": n} for n in range(count)})
        )
    changes = reviewer.changes()
    assert "Bucket1499" in changes["template.json"].patch and changes["dump.json"].held


def test_what_was_stored_under_narrower_rules_is_masked_when_it_is_shown(
    repo, reviewer, state, stored, monkeypatch
):
    repo.write("a.yml", f"password: {noise(2, 20)} # prod\n")
    with monkeypatch.context() as patch:
        patch.setattr(Masker, "file", lambda self, data, path: data)
        tree = reviewer.snapshot()
    assert noise(2, 20).encode() in stored()
    workspaces, base = Workspaces(state), reviewer.base()
    [change] = workspaces.diff(reviewer.root, base, tree, reviewer.secrets, base, Scope())
    [text] = workspaces.read(reviewer.root, tree, ["a.yml"], reviewer.secrets).values()
    assert "+password: MASKED-" in change.patch and text.startswith(b"password: MASKED-")


@pytest.fixture
def leaks(repo, reviewer):
    """Commits each step, and gives the files whose leaks are found."""

    def find(*steps, scope=None):
        start = repo.git("rev-parse", "HEAD")
        for step in steps:
            for name, text in step.items():
                repo.write(name, text) if text is not None else (repo.path / name).unlink()
            last = repo.commit()
        trees = tuple(reviewer.workspaces.commit_tree(reviewer.root, commit) for commit in (start, last))
        found = reviewer.workspaces.leaks(
            reviewer.root, ([start], last), trees, reviewer.secrets, scope or Scope()
        )
        return [leak.path for leak in found]

    return find


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", LINE),
        (".env", "A=1\n"),
        ("a.ps1", LINE.encode("utf-16")),
        ("n.ipynb", notebook(LINE[:18], LINE[18:])),
    ],
    ids=["credential", "secret file", "UTF-16", "notebook"],
)
def test_what_a_later_commit_removes_has_leaked(name, text, leaks):
    assert leaks({name: text}, {"b.py": "x = 1\n"}, {name: None}) == [name]


def test_so_has_a_password_from_a_secret_file(repo, leaks):
    repo.write(".gitignore", ".env\n")
    repo.write(".env", "PASSWORD=purple-monkey\n")
    steps = ({"a.py": f'go("purple-monkey", {number})\n'} for number in range(2))
    assert leaks(*steps, {"a.py": "go()\n"}) == ["a.py"]


@pytest.mark.parametrize(
    "steps",
    [
        [{"a.py": LINE}, {"a.py": f"# moved\n{LINE.lower()[:5]}{LINE[5:]}"}],
        [{"a.py": LINE}, {"a.py": None, "b.py": LINE}],
        [{"a.py": f'password = "{noise(3, 20)}"\n'}, {"a.py": None}],
        [{"ca.pem": CERTIFICATE}, {"ca.pem": None}],
        [{".env": ""}, {".env": None}],
        [{"b.py": "x = 1\n"}, {".env": "A=1\n"}],
    ],
    ids=["still there", "moved", "only a guess", "certificate", "empty", "secret file still there"],
)
def test_these_are_no_leaks(steps, leaks):
    assert leaks(*steps) == []


def test_nor_is_what_the_repository_had_or_what_is_excluded(repo, leaks):
    repo.write("old.py", LINE)
    repo.commit()
    assert leaks({"a.py": f"x = 1; {LINE}"}, {"a.py": None}) == []
    assert leaks({"vendor/.env": "A=1\n"}, {"vendor/.env": None}, scope=Scope((), ["vendor/"])) == []


def test_a_masker_for_text_knows_the_baseline_and_does_without_it_if_the_snapshots_are_lost(
    reviewer, repo, state
):
    old, new = "amber-badger-cradle", "velvet-otter-lantern"
    repo.write(".env", f"DB_PASSWORD={old}\n")
    repo.commit()
    baseline = reviewer.base()
    repo.write(".env", f"DB_PASSWORD={new}\n")
    repo.commit()

    def shown():
        masker = reviewer.workspaces.masker(reviewer.root, reviewer.secrets, baseline=baseline)
        return {word for word in (old, new) if word in masker.text(f"From {old} to {new}")}

    assert shown() == set()
    [file] = state.glob("snapshots/*.db")
    file.write_bytes(b"no database" * 1000)
    assert shown() == {old}
