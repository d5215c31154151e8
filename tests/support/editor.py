"""A small LSP client, and reviews for it to look at."""

import json
import sys

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import Client

LSP = (sys.executable, "-m", "codex_workflow", "lsp")
CAPABILITIES = {
    "window": {"workDoneProgress": True},
    "textDocument": {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}},
}


def offering(*additions):
    """Capabilities with some of our additions to LSP."""
    return CAPABILITIES | {"experimental": {"codexWorkflow": dict.fromkeys(additions, True)}}


class Editor(Client):
    """`shown` holds the diagnostics read so far, and `published` the URI of each notification."""

    def __init__(self, env, *flags, cwd=None):
        super().__init__(env, (*LSP, *flags), cwd)
        self.shown = {}
        self.published = []
        self.consent = {"result": None}  # the answer to the server's requests
        self.replies = {}  # or, by method, a function from their params to the result

    def write(self, line):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(line), line))
        self.process.stdin.flush()

    def read(self):
        name, _, length = self.process.stdout.readline().partition(b": ")
        assert (name, self.process.stdout.readline()) == (b"Content-Length", b"\r\n")
        message = json.loads(self.process.stdout.read(int(length)))
        if message.get("method") == "textDocument/publishDiagnostics":
            uri, diagnostics = message["params"]["uri"], message["params"]["diagnostics"]
            self.published.append(uri)
            self.shown = {key: value for key, value in {**self.shown, uri: diagnostics}.items() if value}
        elif "method" in message and "id" in message:
            reply = self.replies.get(message["method"])
            answer = {"result": reply(message["params"])} if reply else self.consent
            self.write(json.dumps({"jsonrpc": "2.0", "id": message.pop("id"), **answer}).encode())
        return message

    def start(self, *folders, capabilities=CAPABILITIES, **params):
        folders = [{"uri": folder.as_uri(), "name": folder.name} for folder in folders]
        self.call("initialize", processId=None, workspaceFolders=folders, capabilities=capabilities, **params)
        self.notify("initialized")
        return self

    def until(self, condition):
        while not condition():
            self.unread.append(self.read())

    def sees(self, expected):
        """Waits for these {path or URI: {id: line}} and no others."""
        wanted = {key if isinstance(key, str) else key.as_uri(): ids for key, ids in expected.items()}

        def lines():
            return {u: {d["code"]: d["range"]["start"]["line"] for d in ds} for u, ds in self.shown.items()}

        self.until(lambda: lines() == wanted)

    def open(self, uri, text):
        document = {"uri": uri, "languageId": "python", "version": 1, "text": text}
        self.notify("textDocument/didOpen", textDocument=document)

    def edit(self, uri, text):
        self.notify("textDocument/didChange", textDocument={"uri": uri}, contentChanges=[{"text": text}])

    def actions(self, path, line, **context):
        here = {"line": line, "character": 0}
        found = self.call(
            "textDocument/codeAction",
            textDocument={"uri": path.as_uri()},
            range={"start": here, "end": here},
            context={"diagnostics": [], **context},
        )
        return {action["title"]: action["command"] for action in found}

    def choose(self, command):
        return self.call(
            "workspace/executeCommand", command=command["command"], arguments=command["arguments"]
        )

    def begin_command(self, name, **arguments):
        return self.begin("workspace/executeCommand", command=f"codex-workflow.{name}", arguments=[arguments])

    def command(self, name, **arguments):
        return self.result(self.begin_command(name, **arguments))

    def types(self, *answers):
        """Answers the server's next prompts. Returns the list to which their params are added."""
        asked, left = [], list(answers)
        self.replies["codexWorkflow/input"] = lambda params: asked.append(params) or left.pop(0)
        return asked

    def overview(self, status):
        return self.notification("codexWorkflow/overview", status=status)["rows"]

    def message(self):
        return self.notification("window/showMessage")["message"].removeprefix("codex-workflow: ")

    def progress(self, **fields):
        def wanted(message):
            return (
                message.get("method") == "$/progress" and fields.items() <= message["params"]["value"].items()
            )

        return self._take(wanted)["params"]


def review(bridge, model, repo, *findings, session="agent", **answer):
    """One round of the session's review, run by `bridge`."""
    model.enqueue(review_answer(findings=list(findings), **answer))
    view = bridge.call(
        "workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done", sessionId=session
    )
    assert view["error"] is None
    return view
