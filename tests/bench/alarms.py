"""`python -m tests.bench.alarms CLONE...`: how many real commits get a finding for a pasted credential."""

import argparse
import tempfile
from pathlib import Path

from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS as SECRETS
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.workspaces import Workspaces
from tests.support.git import Repo


def changes_in(workspaces, root, commit):
    old = workspaces.commit_tree(root, workspaces.span(root, commit).first)
    return workspaces.diff(
        root, old, workspaces.snapshot_commit(root, commit, SECRETS), SECRETS, old, Scope()
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=20, help="the latest of each clone, without merges")
    options = parser.parse_args()
    total = alarms = held = 0
    with tempfile.TemporaryDirectory() as state:
        workspaces = Workspaces(Path(state))
        for clone in map(Path.resolve, options.clones):
            for commit in Repo(clone).git("rev-list", "--no-merges", f"-{options.commits}", "HEAD").split():
                changes = changes_in(workspaces, str(clone), commit)
                marks = [f"{c.path}:{line} {mark}" for c in changes for mark, line in c.credentials]
                waiting = [f"{c.path} ({c.omitted})" for c in changes if c.held]
                total, alarms, held = total + 1, alarms + bool(marks), held + bool(waiting)
                if marks or waiting:
                    print(clone.name, commit[:10], *marks[:3], *waiting[:3])
    print(
        f"Of {total} commits, {alarms} have a credential finding, and {held} a file that no model can read."
    )


if __name__ == "__main__":
    main()
