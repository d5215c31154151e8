"""GitHub on loopback, for the real `gh` and the real git. It is their proxy for the host github.localhost.

Diffs come from a real repository. It refuses what GitHub's documentation says that GitHub refuses, and it is
stricter in two ways: pages are short, and a comment can be edited only by its author.
"""

import json
import os
import re
import subprocess
import threading
import time
from email.parser import BytesHeaderParser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qs, urlsplit

from tests.support.git import Repo

HOST, NAME = "github.localhost", "acme/stats"
URL = f"http://{HOST}/{NAME}"
BOT = "github-actions[bot]"
LOGINS = {"token-of-ann": "ann", "token-of-a-job": BOT}
PAGE = 3


class Refused(Exception):
    def __init__(self, status, message, *errors, **headers):
        self.reply = status, {"message": message, "errors": errors}, headers


class GitHub:
    """One repository. `pulls` has each pull request's fields, and a test may change them."""

    def __init__(self, folder):
        self.repo = Repo.create(folder / NAME)
        self.pulls, self.summaries, self.comments, self.reviews, self.writes = {}, [], [], [], []
        self.before = lambda method, path: None  # a test's hook, which may raise `Refused`
        self._folder, self._ids, self._barred_until = folder, count(1), 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def variables(self):
        proxy = f"http://127.0.0.1:{self._server.server_port}"
        return {"GH_HOST": HOST, "http_proxy": proxy, "https_proxy": proxy, "no_proxy": "127.0.0.1"}

    def push(self, files, number=7, base="main", **fields):
        """A commit on the pull request, which is opened if need be. As from a fork, it has no branch."""
        ref, repo = f"refs/pull/{number}/head", self.repo
        repo.git("switch", "-q", "--detach", ref if number in self.pulls else f"refs/heads/{base}")
        for name, text in files.items():
            repo.write(name, text)
        repo.git("update-ref", ref, head := repo.commit())
        repo.git("switch", "-q", "main")
        opened = {
            "title": "Add a mean",
            "body": None,
            "state": "open",
            "merged": False,
            "base": {"ref": base},
        }
        pull = self.pulls[number] = self.pulls.get(number, opened) | {"head": {"sha": head}} | fields
        pull["base"]["sha"] = repo.git("rev-parse", f"refs/heads/{pull['base']['ref']}")
        for comment in self.comments:
            self._follow(comment, head)
        return head

    def _follow(self, comment, head):
        """A comment moves with its line, and is outdated once that has changed."""
        old, new = (
            self.repo.git("show", f"{commit}:{comment['path']}").split("\n")
            for commit in (comment["commit_id"], head)
        )
        if comment["line"] and (text := old[comment["line"] - 1]) in new:
            comment |= {"line": new.index(text) + 1, "commit_id": head}
        else:
            comment["line"] = None

    def add(self, kept, login, body, **fields):
        kept.append({"id": next(self._ids), "user": login and {"login": login}, "body": body, **fields})
        return kept[-1]

    def git(self, method, url, headers, body):
        variables = {
            "GIT_PROJECT_ROOT": str(self._folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
            "PATH_INFO": url.path.replace(".git/", "/"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": method,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        command = ["git", "-c", "uploadpack.allowFilter=true", "http-backend"]
        said = subprocess.run(command, input=body, env=os.environ | variables, capture_output=True).stdout
        head, _, data = said.partition(b"\r\n\r\n")
        fields = dict(BytesHeaderParser().parsebytes(head))
        return int(fields.pop("Status", "200")[:3]), data, fields

    def api(self, method, url, headers, body):
        if not (login := LOGINS.get(headers.get("Authorization", "").rpartition(" ")[2])):
            raise Refused(401, "Bad credentials")
        assert time.monotonic() >= self._barred_until, "a request came before its retry-after"
        path, fields = url.path.removeprefix(f"/repos/{NAME}/"), json.loads(body or "{}")
        try:
            self.before(method, path)
        except Refused as refusal:
            self._barred_until = time.monotonic() + refusal.reply[2].get("retry-after", 0)
            raise
        if path == "/graphql":
            return 200, self._graphql(login, fields["query"], fields.get("variables", {})), {}
        if method != "GET":
            data = self._write(login, method, path, fields)
            self.writes.append(f"{method} {path}")
            return 201 if method == "POST" else 200, data, {}
        data, page = self._read(path), int(parse_qs(url.query).get("page", ["1"])[0])
        if not isinstance(data, list):
            return 200, data, {}
        following = f'<http://api.{HOST}{url.path}?page={page + 1}>; rel="next"'
        return 200, data[(page - 1) * PAGE : page * PAGE], {"Link": following} if data[page * PAGE :] else {}

    def _graphql(self, login, query, asked):
        if "viewer" in query:
            return {"data": {"viewer": {"login": login}}}
        nodes = [
            {"number": n, "url": f"{URL}/pull/{n}", "state": "OPEN", "headRefName": pull.get("branch")}
            for n, pull in self.pulls.items()
            if f"{asked['owner']}/{asked['repo']}" == NAME
        ]
        if "headRefName" in asked:
            return {"data": {"repository": {"pullRequests": {"nodes": nodes}}}}
        if found := [node for node in nodes if node["number"] == asked["pr_number"]]:
            return {"data": {"repository": {"pullRequest": found[0]}}}
        return {"errors": [{"type": "NOT_FOUND", "message": "Could not resolve to a PullRequest."}]}

    def _read(self, path):
        match path.split("/"):
            case ["pulls", number]:
                return self.pulls[int(number)]
            case ["pulls", number, "files"]:
                return self._files(int(number), self.pulls[int(number)]["head"]["sha"])
            case ["pulls", _, "comments"]:
                return self.comments
            case ["issues", _, "comments"]:
                return self.summaries
            case ["compare", ends]:
                fork = self.repo.git("merge-base", *ends.split("..."))
                return {"merge_base_commit": {"commit": self._read(f"git/commits/{fork}")}}
            case ["git", "commits", commit]:
                return {"tree": {"sha": self.repo.git("rev-parse", f"{commit}^{{tree}}")}}
        raise Refused(404, "Not Found")

    def _files(self, number, commit):
        diff = ("diff", "--no-renames", f"{self.pulls[number]['base']['sha']}...{commit}")
        files = []
        for letter, name in re.findall("(.)\0(.*?)\0", self.repo.git(*diff, "--name-status", "-z")):
            files.append({"filename": name, "status": {"A": "added", "D": "removed"}.get(letter, "modified")})
            if patch := re.search(r"(?ms)^@@.*", self.repo.git(*diff, "--", name)):
                files[-1]["patch"] = patch[0]
        return files

    def _write(self, login, method, path, fields):
        for each in (fields, *fields.get("comments", ())):
            if not 0 < len(each.get("body", "")) <= 65536:
                raise Refused(422, "Validation Failed", {"message": "Body is missing or too long"})
        match [method, *path.split("/")]:
            case ["POST", "issues", _, "comments"]:
                return self.add(self.summaries, login, fields["body"])
            case ["POST", "pulls", number, "reviews"]:
                return self._review(login, int(number), fields)
            case ["PATCH", kind, "comments", key]:
                kept = self.comments if kind == "pulls" else self.summaries
                (comment,) = (each for each in kept if each["id"] == int(key))
                assert comment["user"]["login"] == login
                comment["body"] = fields["body"]
                return comment
        raise Refused(404, "Not Found")

    def _review(self, login, number, fields):
        """One comment that is not on the diff fails them all."""
        assert fields["event"] == "COMMENT"
        patches = {f["filename"]: f.get("patch", "") for f in self._files(number, fields["commit_id"])}
        for each in fields["comments"]:
            if each["side"] != "RIGHT" or each["line"] not in _lines_shown(patches.get(each["path"], "")):
                raise Refused(422, "Unprocessable Entity", "Line could not be resolved")
        for each in fields["comments"]:
            self.add(self.comments, login, commit_id=fields["commit_id"], **each)
        return self.add(self.reviews, login, fields["body"])


def _lines_shown(patch):
    for row in patch.split("\n"):
        if row.startswith("@@"):
            numbers = count(int(re.search(r"\+(\d+)", row)[1]))
        elif row.startswith((" ", "+")):
            yield next(numbers)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, github = urlsplit(self.path), self.server.github
        body = self._body()
        if url.hostname == HOST:
            status, data, headers = github.git(self.command, url, self.headers, body)
        else:
            try:
                status, value, headers = github.api(self.command, url, self.headers, body)
            except Refused as refusal:
                status, value, headers = refusal.reply
            data, headers = json.dumps(value).encode(), {"Content-Type": "application/json", **headers}
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PATCH = do_GET

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def log_message(self, *args):
        pass
