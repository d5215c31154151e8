"""The model of a host's agent, on loopback. It speaks Anthropic Messages, as dsh and Claude Code both do.

The test plays the model: `next()` takes the host's request, and `say` or `call` answers it.
"""

import json
import queue
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from tests.support.loopback_server import LoopbackServer

GIVE_UP_SECONDS = 120  # turns a hang into a failure


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or _text(block.get("content", "")) for block in content)


class Step:
    """One request of the host, waiting for its answer."""

    def __init__(self, body):
        self.body = body
        self.tools = {tool["name"]: tool for tool in body.get("tools", ())}
        self.answer = queue.SimpleQueue()
        messages = body["messages"]
        self.history = "\n".join(_text(message["content"]) for message in messages)
        self.everything = _text(body.get("system", "")) + self.history
        last = max((at for at, message in enumerate(messages) if message["role"] == "assistant"), default=-1)
        self.news = "\n".join(_text(message["content"]) for message in messages[last + 1 :])

    @property
    def result(self):
        """The JSON that the last tool call returned."""
        assert '{"' in self.news, self.news
        return json.JSONDecoder().raw_decode(self.news, self.news.index('{"'))[0]

    def say(self, text="Done."):
        self.answer.put(({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn"))

    def call(self, tool, /, **arguments):
        [name] = [name for name in self.tools if name.endswith(f"codex_workflow_{tool}")]
        self.use(name, **arguments)

    def use(self, name, /, **arguments):
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        self.answer.put((block, delta, "tool_use"))


class AgentModel(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.steps = queue.SimpleQueue()

    def next(self) -> Step:
        step = self.steps.get(timeout=GIVE_UP_SECONDS)
        assert isinstance(step, Step), step
        return step


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not body.get("stream"):
            self.send_error(404)
            return
        step = Step(body)
        if step.tools:
            self.server.steps.put(step)
        else:  # the host wants a title for the session
            step.say("Example session")
        block, delta, reason = step.answer.get()
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": []}
        events = {
            "message_start": {"message": message | {"model": body["model"], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
            "message_stop": {},
        }
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for kind, event in events.items():
                self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **event})}\n\n".encode())
