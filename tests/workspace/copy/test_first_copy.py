"""A new copy reuses what the last one found clean, and git writes its files while the rest are searched."""

import os
from pathlib import Path

import pytest

from codex_workflow.workspace.copy import early_checkout
from codex_workflow.workspace.masking import clean, masker, scanner
from tests.support.copies import Lender, all_bytes, copies_in
from tests.support.git import Repo
from tests.support.secrets import token

PASSWORD = "amber-badger-cradle"
FILES = {f"src/part{number % 7}/unit{number}.py": f"value = {number}\n" for number in range(300)}


@pytest.fixture
def project(repo):
    for name, text in FILES.items():
        repo.write(name, text)
    repo.write(".gitignore", ".env\n")
    repo.write("connect.py", f'go("{PASSWORD}")\n')
    repo.write("src/part3/client.py", f'TOKEN = "{token()}"\n')
    repo.commit()
    return repo


@pytest.fixture
def searched(monkeypatch):
    """The path of each text that the rules have searched."""
    paths = []

    def formats_in(text, path):
        paths.append(os.fsdecode(path))
        return scanner.formats_in(text, path)

    monkeypatch.setattr(masker, "formats_in", formats_in)
    return paths


def new_copy(lender, project):
    """All that a copy holds if it is built from nothing."""
    lender.copies.trim(0)
    with lender.working_copy(project) as copy:
        return all_bytes(copy.folder)


def test_only_files_that_are_new_or_had_a_credential_are_searched_again(project, lender, searched):
    new_copy(lender, project)
    assert {*FILES} < {*searched}
    project.write("src/part0/unit0.py", f'value = "{token(1)}"\n')
    project.commit()
    searched.clear()
    held = new_copy(lender, project)
    assert sorted(searched) == ["src/part0/unit0.py", "src/part3/client.py"]
    assert token().encode() not in held and token(1).encode() not in held


def test_a_clean_file_is_masked_once_a_secret_file_has_its_password(project, lender):
    assert PASSWORD.encode() in new_copy(lender, project)
    project.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    assert PASSWORD.encode() not in new_copy(lender, project)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [(clean, "VERSION", 0), (clean, "__version__", "0.0.1"), (scanner, "version", lambda: "0.0.1")],
)
def test_what_other_rules_found_clean_is_searched_again(module, name, value, project, lender, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(module, name, value)
        earlier.setattr(masker, "formats_in", lambda text, path: ())
        earlier.setattr(masker, "guesses_in", lambda text: ())
        assert token().encode() in new_copy(lender, project)
    assert token().encode() not in new_copy(lender, project)


def test_a_text_that_is_clean_under_one_name_is_searched_under_another():
    escaped = b'{"a": "%s"}' % token().replace("ghp_", "\\u0067hp\\u005f").encode()
    assert masker.Masker().file(escaped, b"notes.txt") is escaped
    assert b"MASKED-" in masker.Masker().file(escaped, b"notes.json")


def test_git_writes_no_credential_ahead_of_the_masking(project, tmp_path):
    """The copy is looked at whenever the work could be stopped, until its repository has the baseline."""
    state, ahead = tmp_path / "state", {}

    def look():
        for copy in copies_in(state):
            if not any(copy.glob(".git/objects/pack/*")) and not (copy / ".git/index.lock").exists():
                ahead.update({file: file.read_bytes() for file in {*copy.rglob("*.py")} - ahead.keys()})

    new_copy(Lender(state, look), project)
    assert len(ahead) > len(FILES) and token().encode() not in b"".join(ahead.values())


def test_the_files_that_were_written_ahead_are_brought_to_the_content(project, lender):
    assert len(FILES) > early_checkout._FEWEST_FILES
    project.write("src/part1/unit1.py", "value = 'edited'\n")
    (project.path / "src/part2/unit2.py").unlink()
    with lender.working_copy(project) as copy:
        status = Repo(Path(copy.folder)).git("--no-optional-locks", "status", "--porcelain")
    assert status.splitlines() == [" M src/part1/unit1.py", " D src/part2/unit2.py"]
