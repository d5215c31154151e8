"""A scripted model on loopback, for driving the real Codex with no login and no network.

    with ScriptedModel() as model:
        model.write_codex_home(home)  # then run Codex with CODEX_HOME=home
        model.enqueue(Shell("cat app.py"), review_answer())

Each reply answers one HTTP request, so a tool call needs a further reply after it. The server runs on
threads and so serves synchronous and trio code alike; from trio, wait with `trio.to_thread.run_sync`.
"""

import contextlib
import json
import selectors
import socket
import socketserver
import threading
from collections import deque
from collections.abc import Callable, Iterable
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, Self

from codex_workflow.testing.replies import (
    Commentary,
    Compaction,
    Dropped,
    Hold,
    HttpError,
    Json,
    Message,
    Reasoning,
    Reply,
    Shell,
    StreamError,
    ToolCall,
    events,
    quota_spent,
)
from codex_workflow.testing.requests import ModelRequest, strictness_faults

__all__ = [
    "Commentary",
    "Compaction",
    "Dropped",
    "Hold",
    "HttpError",
    "Message",
    "ModelRequest",
    "Reasoning",
    "Reply",
    "ScriptedModel",
    "Shell",
    "StreamError",
    "ToolCall",
    "quota_spent",
]

_BYTES_PER_TOKEN = 4
_RELEASE_POLL_SECONDS = 0.01  # a hang-up is seen at once; only `Hold.release` waits for this
_CONFIG = """\
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
request_max_retries = 0
stream_max_retries = 0

[features]
plugins = false

[analytics]
enabled = false
"""


class ScriptedModel:
    """Answers from the queue, and when that is empty, from `script`.

    If `script` raises an exception, it is raised again when the `with` block ends.
    """

    def __init__(self, script: Callable[[ModelRequest], Reply] | None = None) -> None:
        self.script = script
        self.requests: list[ModelRequest] = []
        self._queue: deque[Reply] = deque()
        self._changed = threading.Condition()
        self._thread_sizes: dict[str, int] = {}
        self._script_error: Exception | None = None

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self._acceptor = threading.Thread(target=self._server.serve, name="scripted-model", daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._server.closing.set()
        socket.create_connection(self._server.socket.getsockname()).close()  # wakes the acceptor
        self._acceptor.join()
        self._server.server_close()
        if self._script_error:
            raise self._script_error

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_address[1]}/v1"

    def enqueue(self, *replies: Reply) -> None:
        self._queue.extend(replies)

    def wait_for_requests(self, count: int, timeout: float = 120) -> list[ModelRequest]:
        """Block until `count` requests have arrived in all."""
        with self._changed:
            if not self._changed.wait_for(lambda: len(self.requests) >= count, timeout):
                raise TimeoutError(f"The model got {len(self.requests)} of {count} requests.")
            return list(self.requests)

    def write_codex_home(self, path: Path) -> Path:
        """Make `path` a CODEX_HOME that uses this model, never retries, and contacts nothing else."""
        path.mkdir(parents=True, exist_ok=True)
        (path / "config.toml").write_text(_CONFIG.format(url=self.url), encoding="utf-8")
        return path

    def _reply_to(self, request: ModelRequest) -> tuple[Reply, int]:
        """The reply, and how many bytes of the request count as cached."""
        with self._changed:
            self.requests.append(request)
            self._changed.notify_all()
            cached = min(self._thread_sizes.get(request.thread, 0), request.size)
            self._thread_sizes[request.thread] = request.size
            if request.schema is not None and (faults := list(strictness_faults(request.schema))):
                return HttpError(400, f"Invalid schema for response_format: {'; '.join(faults)}"), 0
            if self._queue:
                return self._queue.popleft(), cached
        if not self.script:
            return HttpError(400, "The script ran out of replies."), 0
        try:
            return self.script(request), cached
        except Exception as error:
            self._script_error = self._script_error or error
            return HttpError(400, f"The script raised {error!r}."), 0


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256  # the default of 5 makes a burst of connections wait a second

    def __init__(self, model: ScriptedModel) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model = model
        self.closing = threading.Event()

    def serve(self) -> None:
        while not self.closing.is_set():
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    disable_nagle_algorithm = True
    _streaming = False
    _sent = 0

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            request = ModelRequest(json.loads(raw), len(raw))
        except ValueError:
            self._refuse(HttpError(400, "The request is not JSON."))
            return
        with contextlib.suppress(ConnectionError):  # an interrupt hangs up at any point
            self._answer(request, *self.server.model._reply_to(request))

    def _answer(self, request: ModelRequest, reply: Reply, cached: int) -> None:
        while isinstance(reply, Hold):
            if reply.first:  # otherwise the status line waits too, so that `then` can be an HttpError
                self._stream(events(reply.first, request.code_mode))
            if not self._hold(reply):
                return
            reply = reply.then
        match reply:
            case HttpError():
                self._refuse(reply)
            case StreamError(code, message):
                failure = {"id": "scripted", "error": {"code": code, "message": message}}
                self._stream([{"type": "response.failed", "response": failure}])
            case Dropped(after):
                self._stream(events(after, request.code_mode))
            case _:
                self._stream(events(reply, request.code_mode))
                response = {"id": "scripted", "usage": _usage(request.size, cached, self._sent)}
                self._stream([{"type": "response.completed", "response": response}])

    def _hold(self, hold: Hold) -> bool:
        """Whether the hold was released with the client still there."""
        hold.arrived.set()
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            while not hold.released.is_set():
                # The request has been read, so this can only be a hang-up.
                if selector.select(_RELEASE_POLL_SECONDS):
                    hold.closed.set()
                    return False
                if self.server.closing.is_set():
                    return False
        return True

    def _stream(self, stream: Iterable[Json]) -> None:
        if not self._streaming:
            self._streaming = True
            self._head(200, {"Content-Type": "text/event-stream"})
        for event in stream:
            data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self._sent += len(data) if "item" in event else 0
            self.wfile.write(data)

    def _refuse(self, error: HttpError) -> None:
        body = {"error": {"message": error.body}} if isinstance(error.body, str) else error.body
        data = json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(data)), **error.headers}
        self._head(error.status, headers)
        self.wfile.write(data)

    def _head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _usage(received: int, cached: int, sent: int) -> Json:
    received, cached, sent = (size // _BYTES_PER_TOKEN for size in (received, cached, sent))
    return {
        "input_tokens": received,
        "input_tokens_details": {"cached_tokens": cached},
        "output_tokens": sent,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": received + sent,
    }
