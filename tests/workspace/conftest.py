import os
from dataclasses import dataclass

import pytest

from codex_workflow.review.subject import subject_of
from codex_workflow.settings import Settings
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow.workspace.workspaces import Workspaces
from tests.support.git import Repo
from tests.workflow.loop import new_workflow


@dataclass
class Reviewer:
    """Asks for evidence as the engine does."""

    workspaces: Workspaces
    root: str
    secrets: tuple = DEFAULT_SECRET_PATTERNS

    def fingerprint(self):
        return self.workspaces.fingerprint(self.root)

    def snapshot(self):
        return self.workspaces.snapshot(self.root, self.secrets)

    def base(self, ref=None):
        return self.workspaces.base(self.root, ref)

    def staged(self):
        return self.workspaces.staged(self.root)

    def changes(self, baseline=None):
        """By path, since `baseline` or HEAD."""
        baseline = baseline or self.base()
        record = new_workflow(root=self.root).with_work(baseline=baseline).with_task(planned=False)
        settings = Settings(secret_patterns=self.secrets[len(DEFAULT_SECRET_PATTERNS) :])
        changes = subject_of(self.workspaces, settings, record).changes(baseline, self.snapshot())
        assert all(bool(change.patch) != bool(change.omitted) for change in changes)
        repr(changes).encode()
        return {change.path: change for change in changes}


@pytest.fixture(autouse=True)
def user_config(tmp_path, monkeypatch):
    """The user's global git settings: none, until a test writes some."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.fspath(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", os.fspath(tmp_path / "xdg"))
    return tmp_path / "gitconfig"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def stored(state):
    """Every byte in the state folder."""
    return lambda: b"".join(file.read_bytes() for file in state.rglob("*") if file.is_file())


@pytest.fixture
def workspaces(state):
    return Workspaces(state)


@pytest.fixture
def repo(tmp_path):
    return Repo.create(tmp_path / "repo")


@pytest.fixture
def reviewer_of(workspaces):
    return lambda folder: Reviewer(workspaces, workspaces.root(str(folder)))


@pytest.fixture
def reviewer(reviewer_of, repo):
    return reviewer_of(repo.path)
