"""Makes copies, and looks into them as a Reviewer would."""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Shell, ToolCall
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS
from codex_workflow.workspace.copy.pool import Copies
from codex_workflow.workspace.workspaces import Workspaces
from tests.support.git import Repo
from tests.support.namespaces import as_user

CODE_MODE, PLAIN_TOOLS = "gpt-6.2-sol", "gpt-5.5"
MARK = "hunter2"  # it is in every secret, and nowhere else


class Setting(NamedTuple):
    root: bool
    access: str
    model: str = CODE_MODE

    def __str__(self):
        return f"{'root' if self.root else 'user'}-{self.access}-{self.model}"

    @property
    def prefix(self):
        return as_user(self.root, user_namespaces=self.access == "run")


SETTINGS = [Setting(root, access) for root in (True, False) for access in ("run", "read")]
# With no sandbox, root differs from an ordinary user only in which files it may open.
USUAL_SETTINGS = [setting for setting in SETTINGS if setting != Setting(True, "read")]
PLAIN_SETTINGS = [Setting(False, access, PLAIN_TOOLS) for access in ("run", "read")]


class Reviewer:
    """A scripted Reviewer behind a real bridge, which looks in whichever way its setting allows."""

    def __init__(self, bridge, model, setting):
        self.bridge, self.model, self.setting = bridge, model, setting
        self.has_shell = setting.access == "run"

    def tool(self, name, **arguments):
        if self.setting.model == PLAIN_TOOLS:
            return ToolCall(name, arguments)
        return ToolCall("exec", f"text(await tools.{name}({json.dumps(arguments)}))")

    def read(self, path):
        return Shell(f"cat '{path}'") if self.has_shell else self.tool("read_file", path=str(path))

    def read_baseline(self, path):
        if self.has_shell:
            return Shell(f"git show 'HEAD:{path}'")
        return self.tool("read_file", path=path, baseline=True)

    def search(self, pattern, path="."):
        if self.has_shell:
            return Shell(f"rg --hidden '{pattern}' '{path}'")
        return self.tool("search", pattern=pattern, path=str(path))

    def list_files(self):
        return Shell("git ls-files") if self.has_shell else self.tool("list_files")

    def looks(self, repo, *calls, phase="passed", **subject):
        """What each call gave the model, in a review to which it does not object."""
        self.model.enqueue(calls, review_answer())
        view = review(self.bridge, repo, reviewerModel=self.setting.model, **subject)
        assert (view["phase"], view["error"], view["access"]) == (phase, None, self.setting.access)
        request = self.model.requests[-1]
        assert request.code_mode == (self.setting.model == CODE_MODE)
        assert len(request.tool_outputs) >= len(calls)
        return [output.split("Output:\n", 1)[-1] for output in request.tool_outputs[-len(calls) :]]


def review(bridge, repo, **params):
    return bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done", **params)


class Lender:
    """Makes copies as a run does, with no bridge."""

    def __init__(self, state, checkpoint=lambda: None):
        self.workspaces = Workspaces(state, checkpoint)
        self.copies = Copies(state, self.workspaces)

    @contextmanager
    def copy(self, root, baseline, content, secrets=DEFAULT_SECRET_PATTERNS):
        loan = self.copies.loan()
        try:
            yield loan.fill(root, baseline, content, secrets, ())
        finally:
            loan.give_back()

    def working_trees(self, repo):
        root = str(repo.path)
        return root, self.workspaces.base(root, None), self.workspaces.snapshot(root, DEFAULT_SECRET_PATTERNS)

    def working_copy(self, repo):
        return self.copy(*self.working_trees(repo))


def copies_in(state):
    return sorted(Path(state).glob("copies/*/project"))


def git_objects(folder):
    """The content of every object in a repository, whether or not anything refers to it."""
    return os.fsencode(Repo(Path(folder)).git("cat-file", "--batch-all-objects", "--batch"))


def all_bytes(folder):
    """Every file and every git object of a copy."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and not path.is_symlink())
    return b"\n".join([git_objects(folder), *map(Path.read_bytes, files)])
