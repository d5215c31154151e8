from typing import NamedTuple

from codex_workflow_protocol.views import PullRequest


class Fetched(NamedTuple):
    pull_request: PullRequest
    account: str  # its title and description, or nothing without `gh`


def fetch_pull_request(cwd: str, number: int, base: str | None) -> Fetched:
    """`base` is the ref that the user gave with `--base`, if any."""
    raise NotImplementedError
