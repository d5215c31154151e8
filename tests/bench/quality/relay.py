"""The scripted model, with each request handed to an answerer through files. `answer.py` is the other end.

Files cross a network namespace. Request 3 of thread 1 is `1-3.request`, and is answered by `1-3.reply`.
"""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from codex_workflow.testing.model import HttpError, ToolCall
from tests.bench.quality import answer
from tests.bench.quality.showing import conversation, is_reply, pages_of, tools_in


@dataclass
class _Thread:
    number: int
    key: str
    items: list = field(default_factory=list)
    schema: dict | None = None
    requests: int = 0


class Relay:
    """Its `reply_to` is the script of a `ScriptedModel`, which calls it on a thread for each request."""

    def __init__(self, folder, run):
        self._client, self._mailbox = folder / "answer", folder / run
        self._threads = []
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._waiting = 0
        self.requests, self.commands = [], []
        self.waited = 0.0  # seconds in which some request had no answer yet

    def __enter__(self):
        self._mailbox.mkdir(parents=True)
        # A copy, so that an answerer has no reason to go near the cases.
        source = Path(answer.__file__).read_text(encoding="utf-8")
        answer.publish(self._client, f"#!{sys.executable}\n{source}", mode=0o755)
        self._announce(1)
        return self

    def __exit__(self, *exc_info):
        self._ended.set()
        (self._mailbox / "ended").touch()

    def reply_to(self, request):
        with self._lock:
            reply_file = self._post(request).with_suffix(".reply")
            self._count_waiting(1)
        while not reply_file.exists() and not self._ended.wait(answer.POLL_SECONDS):
            pass
        with self._lock:
            self._count_waiting(-1)
        if self._ended.is_set():
            return HttpError(400, "The run has ended.")
        reply = json.loads(reply_file.read_bytes())
        if reply["tool"] == answer.FINAL:
            return reply["input"]
        self.commands.append(reply)
        return ToolCall(reply["tool"], reply["input"])

    def _post(self, request):
        items = conversation(request.body)
        thread = self._thread_of(request.body["client_metadata"]["thread_id"], items)
        new = items[len(thread.items) :]
        if thread.requests:
            new = [item for item in new if not is_reply(item)]  # the answerer knows its own
        posted = {
            "pages": pages_of(new, request.schema != thread.schema and request.schema),
            "tools": {tool["name"]: tool["type"] for tool in tools_in(items)},
            "schema": request.schema,
            "body": request.body,
        }
        thread.items, thread.schema, thread.requests = items, request.schema, thread.requests + 1
        self.requests.append({"thread": thread.number, "bytes": request.size, "tokens": None})
        file = self._mailbox / f"{thread.number}-{thread.requests}.request"
        answer.publish(file, json.dumps(posted))
        return file

    def _thread_of(self, key, items):
        """A history that Codex has rewritten, as by compacting it, needs an answerer with no memory of it."""
        for thread in self._threads:
            if thread.key == key and items[: len(thread.items)] == thread.items:
                return thread
        self._threads.append(thread := _Thread(len(self._threads) + 1, key))
        if thread.number > 1:
            self._announce(thread.number)
        return thread

    def _announce(self, number):
        print(f"Needs an answerer: {self._client} next {self._mailbox.name}.{number}", flush=True)

    def _count_waiting(self, change):
        now = time.monotonic()
        if self._waiting:
            self.waited += now - self._changed
        self._waiting, self._changed = self._waiting + change, now
