"""The model of a host's agent, on loopback.

It speaks Anthropic Messages, as most hosts can, and also the APIs of Gemini and of Codex.

The test plays the model: `next()` takes the host's request, and `say` or `call` answers it.
"""

import json
import queue
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

from codex_workflow.testing.replies import Shell, ToolCall, events
from tests.support.loopback_server import LoopbackServer

GIVE_UP_SECONDS = 120  # turns a hang into a failure
CODEX_TOKENS = 60_000  # how long Codex is told that the main conversation is, until it holds the summary
SUMMARY = "Some work was begun."


def _text(content):
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text") or _text(block.get("content", "")) for block in content)


class Step:
    """One request of the host, waiting for its answer. Each API has a subclass."""

    def __init__(self, body):
        self.body = body
        self.answer = queue.SimpleQueue()  # takes the events of the response
        self.tools = {tool["name"]: tool for tool in self._tools()}
        system, messages = self._conversation()
        self.history = "\n".join(text for _, text in messages)
        self.everything = system + self.history
        last = max((at for at, (is_models, _) in enumerate(messages) if is_models), default=-1)
        self.news = "\n".join(text for _, text in messages[last + 1 :])

    @property
    def result(self):
        """The JSON that the last tool call returned."""
        assert '{"' in self.news, self.news
        return json.JSONDecoder().raw_decode(self.news, self.news.index('{"'))[0]

    def call(self, tool, /, **arguments):
        [name] = [name for name in self.tools if name.endswith(f"codex_workflow_{tool}")]
        self.use(name, **arguments)


class AnthropicStep(Step):
    def _tools(self):
        return self.body.get("tools", ())

    def _conversation(self):
        messages = [(each["role"] == "assistant", _text(each["content"])) for each in self.body["messages"]]
        return _text(self.body.get("system", "")), messages

    def say(self, text="Done."):
        self._send({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")

    def use(self, name, /, **arguments):
        block = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": name, "input": {}}
        self._send(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")

    def run(self, command):
        self.use("bash", command=command, description="Run it")

    def _send(self, block, delta, reason):
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": []}
        by_type = {
            "message_start": {"message": message | {"model": self.body["model"], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": reason}, "usage": usage},
            "message_stop": {},
        }
        self.answer.put([{"type": kind, **event} for kind, event in by_type.items()])


class GeminiStep(Step):
    def _tools(self):
        return [tool for group in self.body.get("tools", ()) for tool in group["functionDeclarations"]]

    def _conversation(self):
        def text_of(content):
            results = (
                part["functionResponse"]["response"]
                for part in content["parts"]
                if "functionResponse" in part
            )
            texts = (part.get("text", "") for part in content["parts"])
            return "\n".join([*texts, *(str(value) for result in results for value in result.values())])

        messages = [(each["role"] == "model", text_of(each)) for each in self.body["contents"]]
        return text_of(self.body.get("systemInstruction", {"parts": []})), messages

    def say(self, text="Done."):
        self._send({"text": text})

    def use(self, name, /, **arguments):
        # Gemini CLI offers this argument with every tool, and tells its model to use it.
        self._send({"functionCall": {"name": name, "args": arguments | {"wait_for_previous": True}}})

    def run(self, command):
        self.use("run_shell_command", command=command)

    def _send(self, part):
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        self.answer.put([{"candidates": [candidate]}])


class CodexStep(Step):
    """Codex's model reaches every tool through a script."""

    def _tools(self):
        wants_title = "format" in (self.body.get("text") or {})  # its terminal asks for one, with tools
        items = () if wants_title else self.body["input"]
        return [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]

    def _conversation(self):
        def is_models(item):
            return item.get("role") == "assistant" or item.get("type", "").endswith("_call")

        messages = [
            (is_models(item), _text(item.get("content") or item.get("output", "")))
            for item in self.body["input"]
        ]
        return json.dumps(self.tools), messages

    def say(self, text="Done."):
        self._send(events(text, code_mode=True))

    def use(self, name, /, **arguments):
        namespace, name = name.split(".")
        [event] = events(ToolCall(name, arguments), code_mode=True)
        self._send([event | {"item": event["item"] | {"namespace": namespace}}])

    def call(self, tool, /, **arguments):
        call = f"tools.mcp__codex_implementer__codex_workflow_{tool}({json.dumps(arguments)})"
        patience = json.dumps({"yield_time_ms": 1000 * GIVE_UP_SECONDS})
        script = f"// @exec: {patience}\ntext((await {call}).content[0].text)"
        self._send(events(ToolCall("exec", script), code_mode=True))

    def run(self, command):
        self._send(events(Shell(command), code_mode=True))

    def _send(self, output):
        tokens = (
            1 if SUMMARY in self.history or "NEW_TASK\nTask name: /root/" in self.history else CODEX_TOKENS
        )
        usage = {"input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens}
        self.answer.put(
            [*output, {"type": "response.completed", "response": {"id": "scripted", "usage": usage}}]
        )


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
        if not (body.get("stream") or "streamGenerateContent" in self.path):
            self.send_error(404)
            return
        kind = GeminiStep if "contents" in body else CodexStep if "input" in body else AnthropicStep
        step = kind(body)
        if step.tools:
            self.server.steps.put(step)
        else:  # the host wants a title for the session, or a summary of it
            step.say("Example session")
        answer = step.answer.get()
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in answer:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
