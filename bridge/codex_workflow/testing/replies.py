"""What a scripted model can say, and how each value goes out as Responses API events."""

import json
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Message:
    """An assistant message; a dict is sent as JSON. With `chunk`, it streams in deltas of that length."""

    content: str | Json
    phase: str | None = "final_answer"
    chunk: int | None = None


@dataclass(frozen=True)
class Commentary:
    text: str


@dataclass(frozen=True)
class Reasoning:
    text: str


@dataclass(frozen=True)
class Compaction:
    """How OpenAI's service summarises a thread. Another provider is asked for an ordinary message."""


@dataclass(frozen=True)
class Shell:
    """A command, in the tool style the request offers. Codex runs it and then asks the model again."""

    command: str
    options: Mapping[str, Any] = field(default_factory=dict)  # further arguments of `exec_command`


@dataclass(frozen=True)
class ToolCall:
    """Any other tool: a dict calls a function tool, a string a free-form one."""

    name: str
    arguments: str | Json


Item = str | Json | Message | Commentary | Reasoning | Compaction | Shell | ToolCall
Output = Item | Sequence[Item]


@dataclass(frozen=True)
class HttpError:
    status: int
    body: str | Json = "Scripted failure."
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StreamError:
    """A failure inside a 200 stream, such as `server_is_overloaded` or `context_length_exceeded`."""

    code: str
    message: str = "Scripted failure."


@dataclass(frozen=True)
class Dropped:
    """The connection closes after `after`, with the response unfinished."""

    after: Output = ()


class Hold:
    """Sends `first`, keeps the stream open until `release()`, then goes on with `then`."""

    def __init__(self, then: "Reply" = "", first: Output = ()) -> None:
        self.then = then
        self.first = first
        self.arrived = threading.Event()
        self.released = threading.Event()
        self.closed = threading.Event()  # the client hung up before `release()`

    def release(self) -> None:
        self.released.set()


Reply = Output | HttpError | StreamError | Dropped | Hold


def quota_spent(resets_at: int) -> HttpError:
    """The reply to an account that has used its allowance until `resets_at`, in Unix seconds."""
    error = {"type": "usage_limit_reached", "message": "The usage limit is reached.", "resets_at": resets_at}
    headers = {
        "x-codex-primary-used-percent": "100",
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": str(resets_at),
    }
    return HttpError(429, {"error": error}, headers)


def events(output: Output, code_mode: bool) -> Iterator[Json]:
    for item in output if isinstance(output, Sequence) and not isinstance(output, str) else [output]:
        match item:
            case str() | dict():
                yield from _message(Message(item))
            case Message():
                yield from _message(item)
            case Commentary(text):
                yield from _message(Message(text, "commentary"))
            case Reasoning(text):
                summary = [{"type": "summary_text", "text": text}]
                yield _done({"type": "reasoning", "id": _new_id("rs"), "summary": summary})
            case Compaction():
                yield _done({"type": "compaction", "encrypted_content": "A summary."})
            case Shell(command, options):
                arguments = {"cmd": command, **options}
                script = f"text((await tools.exec_command({json.dumps(arguments)})).output)"
                yield _call(ToolCall("exec", script) if code_mode else ToolCall("exec_command", arguments))
            case ToolCall():
                yield _call(item)


def _message(message: Message) -> Iterator[Json]:
    content = message.content
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    item = {"type": "message", "id": _new_id("msg"), "role": "assistant", "phase": message.phase}
    if size := message.chunk:
        yield {"type": "response.output_item.added", "item": {**item, "content": []}}
        for start in range(0, len(text), size):
            yield {"type": "response.output_text.delta", "delta": text[start : start + size]}
    yield _done({**item, "content": [{"type": "output_text", "text": text}]})


def _call(call: ToolCall) -> Json:
    item = {"call_id": _new_id("call"), "name": call.name}
    if isinstance(call.arguments, str):
        return _done({**item, "type": "custom_tool_call", "input": call.arguments})
    return _done({**item, "type": "function_call", "arguments": json.dumps(call.arguments)})


def _done(item: Json) -> Json:
    return {"type": "response.output_item.done", "item": item}


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:12]}"
