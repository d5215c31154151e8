"""Which settings govern a review.

Settings come from the baseline, so that a change cannot loosen the rules of its own review. Secret patterns
are the exception: a new one applies at once, since it can only keep something from the model. A change that a
new pattern hides is held, so nobody can use one to skip a review.

If the baseline's file is broken, what can be read of it applies. One more check stands for the rest, and
never passes. A change that mends the file is rid of that check, and must pass the mended checks instead.
"""

from pathlib import Path
from typing import Any, NamedTuple

from codex_workflow.review.salvage import salvaged
from codex_workflow.review.tightening import tightened
from codex_workflow.settings import Settings, parse_clone, parse_project
from codex_workflow.settings_files import CLONE_FILE, PROJECT_FILE
from codex_workflow.workflow.checks import UNREADABLE
from codex_workflow.workflow.record import Selection, Workflow, with_checks_of
from codex_workflow.workflow.text import listed
from codex_workflow.workspace.git.patterns import Ignored, ignore_rules
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

Project = dict[str, Any]
# What a change may take from its own mending of a broken file. It must not choose its Reviewer, for example.
_MENDABLE = ("checks", "check_seconds", "block_at")
NEWER_SETTINGS = (
    f"This review follows {PROJECT_FILE} as it was where the change began. From the edited file, only "
    "secret patterns apply, and its checks are not run. To use all of it, commit it and begin a review from "
    "that commit with `codex-workflow review --new`."
)
_BROKEN_BEFORE = (
    f"{PROJECT_FILE} is not valid where the change began. What can be read of it applies, and so do the "
    "checks that the change mends."
)
_BROKEN_AFTER = (
    f"{PROJECT_FILE} is not valid in the reviewed content. To see why, check that content out and run "
    "`codex-workflow doctor`."
)


class Governing(NamedTuple):
    project: Project
    notices: tuple[str, ...] = ()  # about settings that do not apply


def project_settings(workspaces: Workspaces, root: str, tree: str | None) -> Project:
    """The project's settings in `tree`, or in the working files if `tree` is None. They must be valid."""
    return parse_project(workspaces.read(root, tree, [PROJECT_FILE]).get(PROJECT_FILE))


def readable_settings(workspaces: Workspaces, root: str, tree: str | None) -> tuple[Project, bool]:
    """As much of `project_settings` as can be read, and whether the file is broken."""
    source = workspaces.read(root, tree, [PROJECT_FILE]).get(PROJECT_FILE)
    try:
        return parse_project(source), False
    except WorkflowError:
        project = salvaged(source or b"")
        return project | {"checks": project.get("checks", {}) | {PROJECT_FILE: {"run": UNREADABLE}}}, True


def lacks_settings(project: Project) -> bool:
    """Whether these are only what could be read of a broken file."""
    return bool(project.get("checks", {}).get(PROJECT_FILE) == {"run": UNREADABLE})


def mended(
    workspaces: Workspaces, settings: Settings, root: str, project: Project, content: str | None
) -> Project | None:
    """What replaces `project`, if it is from a broken file and `content` has a valid one."""
    if not lacks_settings(project):
        return None
    source = _file_of(workspaces, root, content)
    try:
        values = parse_project(source)
    except WorkflowError:
        return None
    if values in ({}, {"checks": {}}):  # emptying the file is the same as deleting it
        return None
    valid = {name: value for name, value in values.items() if name in _MENDABLE}
    checks = {name: check for name, check in project["checks"].items() if name != PROJECT_FILE}
    return tightened(settings.under(clone_settings(workspaces, root)), project | {"checks": checks}, valid)


def why_not_mended(workspaces: Workspaces, root: str, content: str) -> str:
    try:
        parse_project(_file_of(workspaces, root, content))
    except WorkflowError as error:
        return error.message
    return f"The {PROJECT_FILE} that governs this change is not valid, and the change does not mend it."


def _file_of(workspaces: Workspaces, root: str, content: str | None) -> bytes | None:
    """The settings file in `content`, or else the working file if git ignores that."""
    found = workspaces.read(root, content, [PROJECT_FILE])
    if not found and workspaces.is_ignored(root, PROJECT_FILE):
        found = workspaces.read(root, None, [PROJECT_FILE])
    return found.get(PROJECT_FILE)


def clone_settings(workspaces: Workspaces, root: str) -> Project:
    """The checks of this clone alone. Like the user's own settings, they apply as they are now."""
    folder = workspaces.git_folder(root)
    return parse_clone(Path(folder, CLONE_FILE)) if folder else {}


def settings_at(
    workspaces: Workspaces, settings: Settings, root: str, baseline: str | None, content: str | None = None
) -> Settings:
    """All that governs a change from `baseline` to `content`, which is by default the working files.

    With no `baseline`, these are the working files' own settings, to try them out.
    """
    if baseline:
        project = rules_for(workspaces, settings, root, baseline).project
        project = mended(workspaces, settings, root, project, content) or project
    else:
        project = project_settings(workspaces, root, None)
    return settings.under(with_checks_of(clone_settings(workspaces, root), project))


def ruling_tree(workspaces: Workspaces, root: str, selection: Selection, baseline: str) -> str:
    """The tree whose settings and guidance rule a change from `baseline`.

    A pull request's author chooses where it begins, and could choose a commit with laxer rules. So the tip of
    its base branch rules it.
    """
    pull = selection.pull_request
    return workspaces.commit_tree(root, pull.base) if pull else baseline


def with_added_secrets(workspaces: Workspaces, record: Workflow, root: str, content: str | None) -> Workflow:
    """The record with the secret patterns that any worktree or `content` has and the baseline lacks.

    Work in progress is refused while the working file is broken, since its author can mend that.
    """
    if record.work.selection.commit:
        working, _ = readable_settings(workspaces, root, None)
    else:
        working = project_settings(workspaces, root, None)
    reviewed, is_broken = readable_settings(workspaces, root, content) if content else ({}, False)
    here = [*working.get("secret_patterns", ()), *reviewed.get("secret_patterns", ())]
    patterns = dict.fromkeys([*here, *secrets_of_other_worktrees(workspaces, root)])
    known = record.rules.project.get("secret_patterns", ())
    added = tuple(pattern for pattern in patterns if pattern not in known)
    record = record.but(rules=record.rules.but(added_secrets=added))
    return record.with_notice_if(is_broken, _BROKEN_AFTER) if content else record


def secrets_of_other_worktrees(workspaces: Workspaces, root: str) -> tuple[str, ...]:
    """The secret patterns in the settings files of the repository's other worktrees.

    A subagent's worktree is made from a commit, so it lacks a settings file that is uncommitted, ignored or
    on another branch. What the user has called secret there must stay secret here.
    """
    folders = workspaces.other_worktrees(root)
    projects = (readable_settings(workspaces, folder, None)[0] for folder in folders)
    return tuple(dict.fromkeys(each for project in projects for each in project.get("secret_patterns", ())))


def rules_for(
    workspaces: Workspaces, settings: Settings, root: str, baseline: str, *, for_a_plan: bool = False
) -> Governing:
    """The project's settings for a change from the committed tree `baseline`.

    An uncommitted settings file normally belongs to the change, and does not apply. In three cases it does
    not belong to it, and may then make the settings stricter: git ignores it, the folder has no commit, or
    this is `for_a_plan`, whose work begins from the files as they are.
    """
    committed, is_broken = readable_settings(workspaces, root, baseline)
    working, _ = readable_settings(workspaces, root, None)
    notices = [_BROKEN_BEFORE] if is_broken else []
    if working == committed:
        return Governing(committed, tuple(notices))
    if not (for_a_plan or (not committed and _can_be_in_no_commit(workspaces, root, baseline))):
        if not is_broken and _differing(committed, working, {*committed, *working}):
            notices.append(NEWER_SETTINGS)
        return Governing(committed, tuple(notices))
    project = tightened(settings.under(clone_settings(workspaces, root)), committed, working)
    if refused := _differing(project, working, {*working}):
        notices.append(
            f"{PROJECT_FILE} has uncommitted settings, which cannot loosen a review. These do not apply in "
            f"full: {listed(refused, 10)}. Commit them, or put them in your own settings."
        )
    return Governing(project, tuple(notices))


def _differing(one: Project, other: Project, names: set[str]) -> list[str]:
    """Secret patterns are left out, because they always apply."""
    return sorted(name for name in names - {"secret_patterns"} if one.get(name) != other.get(name))


def _can_be_in_no_commit(workspaces: Workspaces, root: str, baseline: str) -> bool:
    if workspaces.commit_named(root, "HEAD") is None:
        return True
    return workspaces.is_ignored(root, PROJECT_FILE) and not _is_newly_ignored(workspaces, root, baseline)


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
            raise WorkflowError("invalid_params", f"{message} Call again without naming one.")
