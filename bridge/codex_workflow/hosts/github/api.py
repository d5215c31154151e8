"""GitHub's API, through `gh`, which holds the login. Requests go one at a time, and obey rate limits."""

import json
import re
import time
from collections.abc import Callable, Iterator
from email.message import Message
from email.parser import HeaderParser
from typing import Any, NamedTuple

from codex_workflow.hosts.programs import Ran, run
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.errors import WorkflowError

Say = Callable[[str], None]

_ADDRESS = re.compile(r"https?://(\w[\w.:-]*)/([\w.-]+/[\w.-]+)/pull/(\d+)", re.ASCII)
_NEEDS_LOGIN = 4  # the exit status of `gh`
_FEW_WRITES = 5  # after these, a second passes between two writes
_RETRIES = 3
_LONGEST_WAIT = 300  # seconds; a spent hourly allowance is reported, not waited for


class Address(NamedTuple):
    """Where a pull request is."""

    url: str
    host: str
    repository: str  # owner/name
    number: int


def address_of(url: str) -> Address:
    if not (parts := _ADDRESS.fullmatch(url)):
        raise WorkflowError("invalid_params", f"{one_line(url, 200)} is not the address of a pull request.")
    return Address(url, parts[1], parts[2], int(parts[3]))


def locate(folder: str, number: int | None) -> Address:
    """The pull request of that number, or else of the current branch, in the repository that `gh` chooses."""
    ran = run("gh", folder, "pr", "view", *([str(number)] if number else []), "--json", "url")
    if ran.status:
        raise _failure(ran, f"find pull request {number}" if number else "find this branch's pull request")
    return address_of(json.loads(ran.output)["url"])


class _Reply(NamedTuple):
    status: int
    headers: Message
    data: Any


class Api:
    def __init__(self, folder: str, address: Address, say: Say) -> None:
        self.address = address
        self._folder, self._say = folder, say
        self._writes = 0

    def pull(self) -> Any:
        return self.get(f"pulls/{self.address.number}")

    def login(self) -> str:
        """Who `gh` acts as. The REST API does not tell that to the token of an Actions job."""
        reply = self._request("POST", "graphql", {"query": "query { viewer { login } }"})
        return str(reply.data["data"]["viewer"]["login"])

    def get(self, path: str) -> Any:
        return self._request("GET", self._in_repository(path)).data

    def each(self, path: str) -> Iterator[Any]:
        """The entries of a list, from all of its pages."""
        page: str | None = f"{self._in_repository(path)}?per_page=100"
        while page:
            reply = self._request("GET", page)
            yield from reply.data
            following = re.search(r'<([^>]+)>; *rel="next"', reply.headers.get("link", ""))
            page = following[1] if following else None

    def write(self, method: str, path: str, fields: dict[str, Any]) -> None:
        if self._writes >= _FEW_WRITES:
            time.sleep(1)
        self._writes += 1
        self._request(method, self._in_repository(path), fields)

    def _in_repository(self, path: str) -> str:
        return f"repos/{self.address.repository}/{path}"

    def _request(self, method: str, path: str, fields: dict[str, Any] | None = None) -> _Reply:
        """Send one request. It is repeated only after a rate limit.

        After any other failure GitHub may have carried it out, and a repeat could post a comment twice.
        """
        args = ["api", "--hostname", self.address.host, "--include", "--method", method]
        args += ["--input", "-"] if fields else []
        attempt = 0
        while True:
            ran = run("gh", self._folder, *args, "--", path, stdin=json.dumps(fields) if fields else "")
            if not (reply := _reply_in(ran.output)):
                raise _failure(ran, "get an answer from GitHub")
            if not ran.status:
                return reply
            if (seconds := _wait_asked(reply, attempt)) is None:
                raise _refusal(reply, ran)
            if attempt == _RETRIES or seconds > _LONGEST_WAIT:
                message = f"GitHub's rate limit is reached. Try again in {seconds // 60 + 1} min."
                raise WorkflowError("rate_limited", message)
            self._say(f"GitHub's rate limit is reached. Waiting {seconds} s.")
            time.sleep(seconds)
            attempt += 1


def _reply_in(output: str) -> _Reply | None:
    if not (parts := re.match(r"(?s)HTTP/\S+ (\d+)[^\n]*\n(.*?)\r?\n\r?\n(.*)", output)):
        return None
    try:
        data = json.loads(parts[3])
    except ValueError:  # a proxy's page, or a reply that was cut off
        return None
    return _Reply(int(parts[1]), HeaderParser().parsestr(parts[2]), data)


def _wait_asked(reply: _Reply, attempt: int) -> int | None:
    """The seconds to wait if the failure is a rate limit. GraphQL reports one with the status 200."""
    headers = reply.headers
    if reply.status not in (200, 403, 429):
        return None
    if headers.get("retry-after", "").isdecimal():
        return int(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        return max(1, int(headers["x-ratelimit-reset"]) - int(time.time()) + 1)
    return 60 << attempt if reply.status == 429 or "rate limit" in str(reply.data).lower() else None


def _refusal(reply: _Reply, ran: Ran) -> WorkflowError:
    data = reply.data if isinstance(reply.data, dict) else {}
    errors = (each.get("message") if isinstance(each, dict) else each for each in data.get("errors", ()))
    said = ": ".join(str(each) for each in (data.get("message"), *errors) if each) or ran.complaint
    cure = {
        401: " Log in again with `gh auth login`.",
        403: " A token needs `contents: read`, and `pull-requests: write` to post.",
    }.get(reply.status, "")
    return WorkflowError("git_failed", f"GitHub answered {reply.status}: {_sentence(said)}{cure}")


def _failure(ran: Ran, purpose: str) -> WorkflowError:
    if ran.status == _NEEDS_LOGIN:
        return WorkflowError("git_failed", "`gh` is not logged in. Run `gh auth login`, or set GH_TOKEN.")
    return WorkflowError("git_failed", f"`gh` could not {purpose}: {_sentence(ran.complaint or 'no reply')}")


def _sentence(text: str) -> str:
    return one_line(text, 600).removesuffix(".") + "."
