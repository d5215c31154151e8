"""Brings a pull request's commits into the user's clone, for `review --pr`.

They are kept under refs/codex-workflow/pull/N/, so that `git gc` leaves them although no branch has them.
"""

from typing import Any, NamedTuple

from codex_workflow.hosts.github.api import Address, Api, Say, locate
from codex_workflow.hosts.github.fetcher import Fetcher
from codex_workflow.workflow.text import one_line, printable
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.views import PullRequest

_MAX_ACCOUNT = 20_000  # characters; a longer description is mostly a pasted log, and each turn pays for it


class Fetched(NamedTuple):
    pull_request: PullRequest
    account: str  # its title and description, or nothing without `gh`


class _Base(NamedTuple):
    source: str  # a full ref or a commit id
    words: str  # what it is and why it was chosen
    is_local: bool = False


def fetch_pull_request(cwd: str, number: int, base: str | None, say: Say) -> Fetched:
    """`base` is the ref that the user gave with `--base`, if any."""
    fetcher = Fetcher(cwd)
    address, pull, trouble = _ask_github(cwd, number, say)
    remote = fetcher.remote_for(address.repository if address else None)
    if trouble:
        say(f"Going on with git alone, and so with no title or description. {trouble}")
    chosen = _given_base(fetcher, remote, base) if base else _own_base(fetcher, remote, pull)
    say(one_line(f"Fetching pull request {number} from {remote}. Its base is {chosen.words}."))

    head_ref, base_ref = (f"refs/codex-workflow/pull/{number}/{end}" for end in ("head", "base"))
    sources = {head_ref: f"refs/pull/{number}/head"}
    if chosen.is_local:
        fetcher.keep(base_ref, chosen.source)
    else:
        sources[base_ref] = chosen.source
    fetcher.fetch(remote, sources)
    fork = fetcher.fork_point(remote, sources, base_ref, head_ref)
    head, tip = fetcher.commit(head_ref), fetcher.commit(base_ref)

    if address and head != pull["head"]["sha"]:
        raise WorkflowError(
            "stale",
            f"{address.url} is at {pull['head']['sha'][:8]}, but the remote {remote} gave {head[:8]}. "
            f"After a push just now, run this again. Otherwise add a remote for {address.repository}.",
        )
    if fork == head:
        message = f"The base already has every commit of pull request {number}."
        raise WorkflowError(
            "nothing_to_review", f"{message} Give a commit from before its merge with --base."
        )
    if not fork:
        message = f"Pull request {number} shares no history with that base. Give another with --base."
        raise WorkflowError("invalid_params", message)
    fetcher.fetch_files(fork, tip, head)
    found = PullRequest(number=number, url=address.url if address else None, base=tip, head=head)
    return Fetched(found, _account(pull, say) if pull else "")


def _ask_github(cwd: str, number: int, say: Say) -> tuple[Address | None, Any, str]:
    """Where the pull request is and what the API says of it, or else why `gh` cannot tell."""
    try:
        address = locate(cwd, number)
    except WorkflowError as error:
        return None, None, error.message
    return address, Api(cwd, address, say).pull(), ""


def _given_base(fetcher: Fetcher, remote: str, name: str) -> _Base:
    """The base that `--base` names.

    A branch is taken from the remote. If the local branch were behind, the review would include other
    people's commits.
    """
    branch = name.removeprefix(f"{remote}/")
    if fetcher.has_branch(remote, branch):
        return _Base(f"refs/heads/{branch}", f"{branch} there, from --base")
    if commit := fetcher.commit(name):
        return _Base(commit, f"the commit {commit[:8]}, from --base", is_local=True)
    message = f"--base {one_line(name, 100)} is neither a branch of {remote} nor a commit here."
    raise WorkflowError("invalid_params", message)


def _own_base(fetcher: Fetcher, remote: str, pull: Any) -> _Base:
    if not pull:
        if not (branch := fetcher.default_branch(remote)):
            raise WorkflowError(
                "invalid_params", f"{remote} has no default branch. Give the base with --base."
            )
        return _Base(
            f"refs/heads/{branch}", f"taken to be {branch}, the default branch; --base gives another"
        )
    branch = pull["base"]["ref"]
    if pull["state"] != "open":  # since then the branch may have taken in these commits, or have been deleted
        return _Base(pull["base"]["sha"], f"{branch} as it was before the pull request was {state_of(pull)}")
    if not fetcher.is_ref_name(f"refs/heads/{branch}"):
        message = f"Git allows no branch named {one_line(branch, 100)}. Give the base with --base."
        raise WorkflowError("invalid_params", message)
    return _Base(f"refs/heads/{branch}", branch)


def state_of(pull: Any) -> str:
    return "merged" if pull["merged"] else str(pull["state"])


def _account(pull: Any, say: Say) -> str:
    text = printable(f"{pull['title']}\n\n{pull['body'] or ''}").strip()
    if len(text) <= _MAX_ACCOUNT:
        return text
    say(f"The Reviewer gets the first {_MAX_ACCOUNT:,} characters of the description.")
    return f"{text[:_MAX_ACCOUNT]}\n\n[The rest of the description is left out.]"
