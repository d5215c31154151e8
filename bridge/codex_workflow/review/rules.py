"""Which settings govern a review.

What loosens a review comes from its baseline, so that a change cannot rewrite its own rules. A secret pattern
only ever keeps something back, so a new one applies at once; but a change that it hides waits for a person.
"""

from pathlib import Path
from typing import Any

from codex_workflow.settings import CLONE_FILE, PROJECT_FILE, Settings, parse_clone, parse_project
from codex_workflow.workflow.record import Workflow, with_checks_of
from codex_workflow.workspace.git.patterns import Ignored, ignore_rules
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

Project = dict[str, Any]
NEWER_SETTINGS = (
    f"This review follows {PROJECT_FILE} as it was where the change began. Of the newer one only secret "
    "patterns apply, and its checks are not run. Once it is committed, it governs a review that starts from "
    "that commit: `codex-workflow review --new` begins one."
)


def project_settings(workspaces: Workspaces, root: str, tree: str | None) -> Project:
    """The project's settings in `tree`, or in the working files if `tree` is None."""
    return parse_project(workspaces.read(root, tree, [PROJECT_FILE]).get(PROJECT_FILE))


def clone_settings(workspaces: Workspaces, root: str) -> Project:
    """The checks of this clone alone. Like the user's own settings, they apply as they are now."""
    folder = workspaces.git_folder(root)
    return parse_clone(Path(folder, CLONE_FILE)) if folder else {}


def with_clone_checks(workspaces: Workspaces, root: str, project: Project) -> Project:
    return with_checks_of(clone_settings(workspaces, root), project)


def with_added_secrets(workspaces: Workspaces, record: Workflow, root: str, content: str | None) -> Workflow:
    """The record with the secret patterns that the working files or `content` have and the baseline lacks."""
    sources = (project_settings(workspaces, root, tree) for tree in dict.fromkeys((None, content)))
    patterns = dict.fromkeys(pattern for source in sources for pattern in source.get("secret_patterns", ()))
    known = record.rules.project.get("secret_patterns", ())
    added = tuple(pattern for pattern in patterns if pattern not in known)
    return record.but(rules=record.rules.but(added_secrets=added))


def rules_for(workspaces: Workspaces, root: str, baseline: str) -> tuple[Project, bool]:
    """The settings of a change from `baseline`, and whether the working files have others that do not apply.

    A file that git ignores, or one in a folder with no commit, can be in no baseline: it is the user's own.
    But no review reads an ignored file, and anyone could have written it, so it can exclude nothing.
    """
    committed, working = (project_settings(workspaces, root, tree) for tree in (baseline, None))
    chosen = committed
    if working and not committed:
        if workspaces.commit_named(root, "HEAD") is None:
            chosen = working
        elif workspaces.is_ignored(root, PROJECT_FILE) and not _is_newly_ignored(workspaces, root, baseline):
            chosen = {key: value for key, value in working.items() if key != "exclude"}
    return chosen, any(
        chosen.get(key) != working.get(key) for key in {*chosen, *working} - {"secret_patterns"}
    )


def _is_newly_ignored(workspaces: Workspaces, root: str, baseline: str) -> bool:
    texts = (workspaces.read(root, tree, [".gitignore"]).get(".gitignore", b"") for tree in (baseline, None))
    before, now = (Ignored(ignore_rules(text))(PROJECT_FILE.encode()) for text in texts)
    return now and not before


def check_reviewer(settings: Settings, model: str | None, effort: str | None) -> None:
    """Refuses an agent's choice of another model or effort than the one that the settings name."""
    for name, asked, named in (
        ("model", model, settings.reviewer_model),
        ("effort", effort, settings.reviewer_effort),
    ):
        if asked and named and asked != named:
            message = (
                f"The settings name the Reviewer's {name}, `{named}`, and only a person can choose another."
            )
            raise WorkflowError("invalid_params", f"{message} Leave it out.")
