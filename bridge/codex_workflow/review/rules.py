"""Which of a project's settings govern a review.

What loosens a review comes from its baseline, so that a change cannot rewrite its own rules. A secret pattern
only ever keeps something back, so a new one applies at once; but a change that it hides waits for a person.
"""

from typing import Any

from codex_workflow.settings import PROJECT_FILE, Settings, parse_project
from codex_workflow.workflow.record import Workflow
from codex_workflow.workspace.git.patterns import Ignored, ignore_rules
from codex_workflow.workspace.home import credential_patterns
from codex_workflow.workspace.workspaces import Workspaces

Project = dict[str, Any]


def project_settings(workspaces: Workspaces, root: str, tree: str | None) -> Project:
    """The project's settings in `tree`, or in the working files if `tree` is None."""
    return parse_project(workspaces.read(root, tree, [PROJECT_FILE]).get(PROJECT_FILE))


def with_added_secrets(workspaces: Workspaces, record: Workflow, content: str | None = None) -> Workflow:
    """The record with the secret patterns that the working files or `content` have and the baseline lacks.

    It also gets patterns for the user's own credential files.
    """
    sources = (project_settings(workspaces, record.root, tree) for tree in dict.fromkeys((None, content)))
    patterns = dict.fromkeys(pattern for source in sources for pattern in source.get("secret_patterns", ()))
    known = record.project.get("secret_patterns", ())
    return record.but(
        added_secrets=tuple(pattern for pattern in patterns if pattern not in known),
        home_secrets=credential_patterns(record.root),
    )


def job_secrets(settings: Settings, record: Workflow) -> tuple[str, ...]:
    """The secret patterns for a job's diff.

    Those that Codex denies are left out, since each run asks for them anew.
    """
    return settings.under(record.but(denied=()).rules).secret_patterns


def rules_for(workspaces: Workspaces, root: str, baseline: str) -> tuple[Project, bool]:
    """The settings of a new review, and whether the working files have others that do not apply yet.

    A file that git ignores, or one in a folder with no commit, can be in no baseline: it is the user's own.
    """
    committed, working = (project_settings(workspaces, root, tree) for tree in (baseline, None))
    is_own = working and not committed and workspaces.is_uncommittable(root, PROJECT_FILE)
    if is_own and not ("checks" in working and _is_hidden_by_the_change(workspaces, root, baseline)):
        return working, False
    waiting = any(
        committed.get(key) != working.get(key) for key in {*committed, *working} - {"secret_patterns"}
    )
    return committed, waiting


def _is_hidden_by_the_change(workspaces: Workspaces, root: str, baseline: str) -> bool:
    texts = (workspaces.read(root, tree, [".gitignore"]).get(".gitignore", b"") for tree in (baseline, None))
    before, now = (Ignored(ignore_rules(text))(PROJECT_FILE.encode()) for text in texts)
    return now and not before
