"""`python -m tests.bench.alarms CLONE...`: what masking and blocking do to real commits.

Each commit is compared with its parent as a review would do it, with no model.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path

from codex_workflow.workflow.changes import MARK
from codex_workflow.workflow.omissions import SECRET
from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS as SECRETS
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.workspaces import Workspaces
from tests.support.git import Repo

_CODE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|cs|rb|php|c|h|cpp|sh|sql)$")


def changes_in(workspaces, root, commit):
    old, new = (workspaces.commit_tree(root, each) for each in (workspaces.span(root, commit).first, commit))
    return workspaces.diff(root, old, new, SECRETS, old, Scope())


def count_lines(changes, counts):
    for change in changes:
        lines = [line for line in change.patch.split("\n")[2:] if line.startswith(("+", "-"))]
        for kind in ("all", "code") if _CODE.search(change.path) else ("all",):
            counts[kind] += len(lines)
            counts[f"masked {kind}"] += sum(bool(re.search(MARK, line)) for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=25, help="the latest of each clone, without merges")
    parser.add_argument("--touching", nargs="*", default=[], help="only commits that change such paths")
    options, counts = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as state:
        workspaces = Workspaces(Path(state))
        for clone in map(Path.resolve, options.clones):
            latest = ("rev-list", "--no-merges", f"-{options.commits}", "HEAD", "--", *options.touching)
            for commit in Repo(clone).git(*latest).split():
                changes = changes_in(workspaces, str(clone), commit)
                marks = [f"{c.path}:{line} {mark}" for c in changes for mark, line in c.credentials]
                files = [c.path for c in changes if (c.omitted or "").startswith(SECRET)]
                counts.update(commits=1, credentials=bool(marks), files=bool(files))
                count_lines(changes, counts)
                if marks or files:
                    print(clone.name, commit[:10], *marks[:3], *files[:3])
    print(
        f"Of {counts['commits']} commits, {counts['credentials']} have a credential finding, "
        f"and {counts['files']} change a secret file."
    )
    for kind in ("code", "all"):
        print(f"Changed lines that are masked, {kind}: {counts[f'masked {kind}']} of {counts[kind]}")


if __name__ == "__main__":
    main()
