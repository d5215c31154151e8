"""Fetches into the user's clone. No branch, tag, remote-tracking branch, file or FETCH_HEAD changes."""

import re
from typing import NamedTuple

from codex_workflow.hosts.programs import ask_git, run
from codex_workflow.system.executables import GIT
from codex_workflow.workflow.text import listed
from codex_workflow_protocol.errors import WorkflowError

_USUAL_REMOTES = ("upstream", "github", "origin")  # in the order in which `gh` prefers them
_DEEPER = ("--deepen=50", "--deepen=500", "--deepen=5000", "--unshallow")
_NOTHING_ELSE = (
    "--refmap=",  # or the remote-tracking branches would follow
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
)


class _Rank(NamedTuple):
    """How unlikely a remote is to have the pull request. The lowest rank is chosen."""

    is_other_repository: bool
    is_not_default: bool  # `gh repo set-default` has not chosen it
    place_among_usual: int


class Fetcher:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def remote_for(self, repository: str | None) -> str:
        """The remote whose address names `repository` (owner/name), or else the one that `gh` prefers."""
        names = self._git("remote").splitlines()

        if not names:
            message = "This repository has no remote to fetch a pull request from."
            raise WorkflowError("invalid_params", f"{message} Add one with `git remote add`.")
        ranks = {name: self._rank(name, repository) for name in names}
        best, *others = sorted(names, key=lambda name: (ranks[name], name))
        if ranks[best].is_other_repository and others and ranks[others[0]] == ranks[best]:
            message = f"The pull request could be on any of the remotes {listed(names, 5)}."
            raise WorkflowError("invalid_params", f"{message} Choose one with `gh repo set-default`.")
        return best

    def _rank(self, remote: str, repository: str | None) -> _Rank:
        url = ask_git(self._folder, "remote", "get-url", "--", remote)
        steps = re.split("[/:]", url.lower().rstrip("/").removesuffix(".git"))
        is_named = bool(repository and "/".join(steps[-2:]) == repository.lower())
        is_default = bool(ask_git(self._folder, "config", "--get", f"remote.{remote}.gh-resolved"))
        return _Rank(not is_named, not is_default, (*_USUAL_REMOTES, remote).index(remote))

    def default_branch(self, remote: str) -> str | None:
        listing = self._git("ls-remote", "--symref", "--", remote, "HEAD")
        found = re.search(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listing)
        return found[1] if found else None

    def has_branch(self, remote: str, branch: str) -> bool:
        ref = f"refs/heads/{branch}"
        return self.is_ref_name(ref) and f"\t{ref}\n" in self._git("ls-remote", "--", remote, ref) + "\n"

    def is_ref_name(self, ref: str) -> bool:
        """Whether git allows this name. Such a name has no `:` or `*`, and so is safe in a refspec."""
        return not run(GIT, self._folder, "check-ref-format", ref).status

    def commit(self, name: str) -> str:
        """The id of the commit that `name` names in this clone, or an empty string."""
        return ask_git(
            self._folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"
        )

    def keep(self, ref: str, commit: str) -> None:
        self._git("update-ref", ref, commit)

    def fetch(self, remote: str, sources: dict[str, str], *options: str) -> None:
        """`sources` has, for each ref to be written here, the ref or the commit on the remote."""
        refspecs = (f"+{source}:{ref}" for ref, source in sources.items())
        self._git("fetch", "--quiet", *_NOTHING_ELSE, *options, "--", remote, *refspecs)

    def fork_point(self, remote: str, sources: dict[str, str], base: str, head: str) -> str:
        """The merge base, or nothing. A shallow clone is deepened until no cut in its history can hide it."""
        for option in _DEEPER:
            is_shallow = self._git("rev-parse", "--is-shallow-repository") == "true"
            if not (is_shallow and self._git("rev-list", "--max-parents=0", f"{base}...{head}", "--")):
                break
            self.fetch(remote, sources, option)
        return ask_git(self._folder, "merge-base", base, head)

    def fetch_files(self, fork: str, tip: str, head: str) -> None:
        """In a partial clone, download the files that the review will read.

        Git downloads a file there only when it needs it, and a review never lets git use the network.
        `diff-tree --shortstat` makes git read every file that it compares.
        """
        partial_clone_keys = r"^remote\..*\.promisor$|^extensions\.partialclone$"
        if not ask_git(self._folder, "config", "--get-regexp", partial_clone_keys):
            return
        empty = self._git("hash-object", "-t", "tree", "--stdin")
        for commit in (fork, tip, head):
            self._git("diff-tree", "-r", "--shortstat", empty, commit)
        # The versions in between are searched for secrets.
        commits = self._git("rev-list", f"{fork}..{head}", "--") + "\n"
        self._git("diff-tree", "-r", "-m", "--shortstat", "--stdin", stdin=commits)

    def _git(self, *args: str, stdin: str = "") -> str:
        ran = run(GIT, self._folder, *args, stdin=stdin)
        if ran.status:
            raise WorkflowError("git_failed", f"`git {args[0]}` failed: {ran.complaint}")
        return ran.output.removesuffix("\n")
