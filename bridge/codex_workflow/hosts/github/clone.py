"""Fetches into the user's clone. No branch, tag, remote-tracking branch, file or FETCH_HEAD changes."""

import re

from codex_workflow.hosts.github.programs import run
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


class Clone:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def remote_for(self, repository: str | None) -> str:
        """The remote whose address names `repository` (owner/name), or else the one that `gh` prefers."""
        names = self._git("remote").splitlines()

        def rank(name: str) -> tuple[bool, bool, int]:
            url = self._answer("remote", "get-url", "--", name).lower().rstrip("/").removesuffix(".git")
            is_named = "/".join(re.split("[/:]", url)[-2:]) == (repository or "").lower() != ""
            is_default = bool(self._answer("config", "--get", f"remote.{name}.gh-resolved"))
            return not is_named, not is_default, (*_USUAL_REMOTES, name).index(name)

        ranked = sorted((rank(name), name) for name in names)
        if not ranked:
            raise WorkflowError(
                "invalid_params", "This repository has no remote to fetch a pull request from."
            )
        (is_unnamed, _, _), best = ranked[0]
        if is_unnamed and len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            message = f"The pull request could be on any of the remotes {listed(names, 5)}."
            raise WorkflowError("invalid_params", f"{message} Choose one with `gh repo set-default`.")
        return best

    def default_branch(self, remote: str) -> str | None:
        listing = self._git("ls-remote", "--symref", "--", remote, "HEAD")
        found = re.search(r"(?m)^ref: refs/heads/(.+)\tHEAD$", listing)
        return found[1] if found else None

    def has_branch(self, remote: str, branch: str) -> bool:
        ref = f"refs/heads/{branch}"
        return self.is_ref_name(ref) and f"\t{ref}\n" in self._git("ls-remote", "--", remote, ref) + "\n"

    def is_ref_name(self, ref: str) -> bool:
        """If it is, it has no `:` or `*`, and so means only itself in a refspec."""
        return not run(GIT, self._folder, "check-ref-format", ref).status

    def commit(self, name: str) -> str:
        """Empty if there is none."""
        return self._answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")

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
        return self._answer("merge-base", base, head)

    def fetch_files(self, fork: str, tip: str, head: str) -> None:
        """A partial clone gets a file only when git needs it, and a review never lets git use the network."""
        if self._answer("config", "--get-regexp", r"^remote\..*\.promisor$|^extensions\.partialclone$"):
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

    def _answer(self, *args: str) -> str:
        """For a question to which git says no by failing."""
        ran = run(GIT, self._folder, *args)
        return "" if ran.status else ran.output.removesuffix("\n")
