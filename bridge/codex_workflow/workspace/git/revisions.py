"""From the names that people give commits to the commits, and what their authors wrote about them."""

import os
from typing import NamedTuple

from codex_workflow.workflow.continuation import Place
from codex_workflow.workflow.spelling import visible
from codex_workflow.workspace.git.branches import remote_twin
from codex_workflow.workspace.git.process import GitRefused
from codex_workflow.workspace.git.repository import Repository, read_optional
from codex_workflow.workspace.git.trees import object_id
from codex_workflow_protocol.errors import WorkflowError

_MAX_MESSAGES = 50  # only the newest are kept; the diff says more about a longer series


class Span(NamedTuple):
    """The commits after `first`, up to and including `last`."""

    first: str | None  # None if `last` is a root commit
    last: str
    branch: str | None  # the full name of the branch by which `last` was named
    beside: tuple[str, ...] = ()  # further commits that the range starts from, merged with `first`


def base_commit(repo: Repository, ref: str | None) -> str | None:
    """HEAD, or its merge base with `ref`. None before the first commit."""
    head = repo.resolve("HEAD") if repo.versioned else None
    if head is None and repo.versioned:
        repo.survey()  # fails if HEAD is damaged, which must not pass for an empty history
    if ref is None:
        return head
    other = commit_named(repo, ref, "base")
    return head and _merge_base(repo, other, head, f"base {ref!r} shares no history with HEAD")


def span_of(repo: Repository, revisions: str) -> Span:
    """One commit against its first parent, or `A..B` (also `A...B`) against their merge base.

    `A B..C` starts from two commits. The unpushed commits need this form once the base has been merged into
    the branch: they start both at the branch's last push and at the base.
    """
    left, dots, right = revisions.replace("...", "..", 1).partition("..")
    if not dots or repo.resolve(revisions):  # a search such as `:/and so on...` has dots of its own
        last = commit_named(repo, revisions, "commit")
        return Span(_first_parent(repo, last), last, _branch_named(repo, revisions))
    if left == object_id(repo.algorithm, b"tree", b"").hex():  # git's own way to say "from the beginning"
        return Span(None, commit_named(repo, right or "HEAD", "commit"), _branch_named(repo, right or "HEAD"))
    names = left.split() if " " in left and not repo.resolve(left) else [left]
    *starts, last = (commit_named(repo, name or "HEAD", "commit") for name in (*(names or [left]), right))
    apart = f"The two ends of {revisions!r} share no history"
    first, *beside = (_merge_base(repo, start, last, apart) for start in starts)
    return Span(first, last, _branch_named(repo, right or "HEAD"), tuple(beside))


def commit_named(repo: Repository, name: str, what: str) -> str:
    if commit := repo.resolve(name):
        return commit
    cure = "Give a branch, a tag or a commit id."
    if twin := repo.versioned and remote_twin(repo, name):
        cure = f"Only the remote has such a branch: give {twin}."
    elif repo.versioned and repo.git.run("rev-parse", "--is-shallow-repository").strip() == b"true":
        cure = "The clone is shallow: fetch that commit and its history, as with `git fetch --unshallow`."
    raise WorkflowError("invalid_params", f"{what} {name[:100]!r} is not a commit in this workspace. {cure}")


def with_upstream(repo: Repository, base: str) -> list[str]:
    """`base`, and its upstream if it has one.

    If `main` lags `origin/main`, neither's commits are the change's.
    """
    upstream = f"branch.{base}.merge" in repo.config and repo.resolve(f"{base}@{{upstream}}")
    return [base, upstream] if upstream else [base]


def commit_messages(repo: Repository, since: str | None, last: str) -> dict[str, str]:
    """The messages of the commits after `since`, by commit id and oldest first."""
    ends = with_upstream(repo, since) if since else ()
    try:
        log = repo.git.run(
            *("rev-list", f"--max-count={_MAX_MESSAGES}", "--reverse", "--encoding=UTF-8", "--format=%B%x00"),
            *("--end-of-options", last, *(f"^{end}" for end in ends), "--"),
        )
    except GitRefused:  # the base has been deleted since, and the diff does not depend on it
        return {}
    records = (record.strip().partition(b"\n") for record in log.split(b"\0")[:-1])
    return {head.removeprefix(b"commit ").decode(): visible(text.strip()) for head, _, text in records}


def place_of(repo: Repository) -> Place:
    if not repo.versioned:
        return Place(repo.folder, repo.folder, "")
    git_dir = repo.layout.git_dir
    try:
        commit, ref = os.fsdecode(repo.git.run("rev-parse", "HEAD", "--symbolic-full-name", "HEAD")).split()
    except GitRefused:  # there is no commit yet
        commit, ref = None, os.fsdecode(repo.git.run("symbolic-ref", "HEAD")).strip()
    if ref == "HEAD":  # a rebase detaches HEAD until it is done
        names = (
            read_optional(os.path.join(git_dir, kind, "head-name"))
            for kind in ("rebase-merge", "rebase-apply")
        )
        # Unlike a branch, one commit can be checked out in several worktrees, each with work of its own.
        detached = f"@{commit}" if repo.folder == repo.layout.repository else f"@{commit} {repo.folder}"
        ref = next((os.fsdecode(name.strip()) for name in names if name.startswith(b"refs/")), detached)
    merging = read_optional(os.path.join(git_dir, "MERGE_HEAD")).split()
    branch = visible(os.fsencode(ref.removeprefix("refs/heads/")))
    return Place(
        repo.folder, repo.layout.repository, branch, commit, merging[0].decode() if merging else None
    )


def _merge_base(repo: Repository, one: str, other: str, otherwise: str) -> str:
    try:
        return one if one == other else repo.git.run("merge-base", one, other).decode().strip()
    except GitRefused as error:
        message = (
            f"{otherwise}. Name another commit or branch, or, in a shallow clone, "
            "fetch the history with `git fetch --unshallow`."
        )
        raise WorkflowError("invalid_params", message) from error


def _first_parent(repo: Repository, commit: str) -> str | None:
    """Reads the commit object itself, because a shallow clone shows its oldest commit as a root."""
    _, second_line, *_ = repo.git.run("cat-file", "commit", commit).split(b"\n", 2)
    if not second_line.startswith(b"parent "):
        return None
    if parent := repo.resolve(second_line.removeprefix(b"parent ").decode()):
        return parent
    raise WorkflowError(
        "invalid_params",
        f"This shallow clone lacks the parent of commit {commit[:12]}. Fetch it with `git fetch --deepen 1`.",
    )


def _branch_named(repo: Repository, name: str) -> str | None:
    full = repo.git.run("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name)
    branch = os.fsdecode(full.strip())
    return branch if branch.startswith(("refs/heads/", "refs/remotes/")) and branch.isprintable() else None
