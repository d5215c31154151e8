"""Finds the branch that the present one was started from, and the commits since."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from codex_workflow.workspace.git.ancestry import TRUNKS
from codex_workflow.workspace.git.process import GitRefused
from codex_workflow.workspace.git.repository import Repository


class Ahead(NamedTuple):
    base: str  # the name of a branch
    fork: str  # the commit at which HEAD has left it
    commits: int


def ahead_of_base(repo: Repository, branch: str) -> Ahead | None:
    """Finds the base of `branch`, and counts the commits since.

    The base is the nearest of the main branches. For a main branch it is the remote's branch of that name:
    `origin/main` for `main`. A topic branch is compared with its own remote branch only as a last resort, as
    in a clone of that one branch, since pushing a commit does not make it someone else's.
    """
    return _nearest(repo, _candidates(repo, branch)) or _nearest(
        repo, filter(None, [remote_twin(repo, branch)])
    )


def _nearest(repo: Repository, names: Iterable[str]) -> Ahead | None:
    found = []
    for name in names:
        with suppress(GitRefused):  # they share no history
            rows = repo.git.run("rev-list", "--boundary", "HEAD", f"^{name}", "--").split()
            found.append((sum(not row.startswith(b"-") for row in rows), name))
    for count, name in sorted(found, key=lambda pair: pair[0]):
        with suppress(GitRefused):
            return Ahead(name, repo.git.run("merge-base", "HEAD", name).decode().strip(), count)
    return None


def remote_twin(repo: Repository, name: str) -> str | None:
    """The remote branch of the same name, such as `origin/main` for `main`."""
    return next((each for each, _ in _refs(repo, "refs/remotes") if each.partition("/")[2] == name), None)


def _candidates(repo: Repository, branch: str) -> list[str]:
    """The main branches that could be the base.

    A remote's are preferred, since commits that only a local `main` has are not pushed yet.
    """
    defaults = _refs(repo, "refs/remotes/*/HEAD")
    trunks = dict.fromkeys([*TRUNKS, *(target.partition("/")[2] for _, target in defaults if target)])
    # A pattern also matches the branches below it, such as `develop/topic`.
    remote = _refs(repo, *(f"refs/remotes/*/{name}" for name in trunks))
    pushed = [name for name, _ in remote if name.partition("/")[2] in trunks]
    if branch in trunks:
        return [name for name in pushed if name.partition("/")[2] == branch] or pushed
    return pushed or [name for name, _ in _refs(repo, *(f"refs/heads/{n}" for n in trunks)) if name in trunks]


def _refs(repo: Repository, *patterns: str) -> list[tuple[str, str]]:
    """The name of each, and the name of the branch that it stands for if it is symbolic."""
    listing = repo.git.run("for-each-ref", "--format=%(refname:short) %(symref:short)", *patterns)
    return [
        (name, target)
        for name, _, target in (row.partition(" ") for row in os.fsdecode(listing).splitlines())
    ]
