"""JSON-RPC 2.0 envelopes: what a frame holds, and the shape of errors."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from codex_workflow_protocol.errors import ErrorKind
from codex_workflow_protocol.framing import BadFrame, Frame

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
REQUEST_CANCELLED = -32800  # LSP's code, which its clients know
REFUSED = 1000  # MCP keeps -32768..-32000 for itself

MAX_BATCH = 1000

# An escaped backslash, a pair of surrogates, or one alone. Only the last is captured.
_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F][0-9a-fA-F]{2}))")

RequestId = str | int | float | None
Json = dict[str, Any]


@dataclass(frozen=True)
class Call:
    method: str
    params: Json | list[Any]
    id: RequestId
    is_notification: bool  # a null id is still an id


@dataclass(frozen=True)
class Reply:
    """The peer's answer to a request of ours."""

    id: RequestId
    failed: bool
    result: Any = None


@dataclass(frozen=True)
class Malformed:
    response: Json


Incoming = Call | Reply | Malformed


def parse(frame: Frame) -> Incoming | list[Incoming]:
    """One message, or a list for a batch."""
    if isinstance(frame, BadFrame):
        if frame.too_large:
            return Malformed(error_response(None, INVALID_REQUEST, frame.reason, "too_large"))
        return _unparsable(frame.reason)
    try:
        # Unlike the standard library, this parser refuses NaN and nesting past 200.
        value = from_json(_whole_characters(frame.decode("utf-8-sig")), allow_inf_nan=False)
    except UnicodeDecodeError as error:
        return _unparsable(f"the message is not UTF-8 (at byte {error.start})")
    except ValueError as error:
        return _unparsable(str(error))
    if not isinstance(value, list):
        return _message(value)
    if not 0 < len(value) <= MAX_BATCH:
        return _invalid(None, f"a batch holds 1 to {MAX_BATCH} messages")
    return [_message(item) for item in value]


def _whole_characters(text: str) -> str:
    """Replace each lone surrogate with U+FFFD. A JavaScript host sends one when it cuts an emoji in half."""
    if "\\ud" not in text and "\\uD" not in text:
        return text
    return _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)


def _message(value: object) -> Incoming:
    if not isinstance(value, dict):
        return _invalid(None, "a message must be an object")
    identity = value.get("id")
    if type(identity) not in (str, int, float, type(None)) or identity in (float("inf"), float("-inf")):
        return _invalid(None, "`id` must be a string, a number or null")
    if "method" not in value and ("result" in value or "error" in value):
        return Reply(identity, "error" in value, value.get("result"))
    if value.get("jsonrpc") != "2.0":
        return _invalid(identity, '`jsonrpc` must be "2.0"')
    if not isinstance(method := value.get("method"), str):
        return _invalid(identity, "`method` must be a string")
    params = value.get("params")
    if not isinstance(params, dict | list | None):
        return _invalid(identity, "`params` must be an object or an array")
    return Call(method, params or {}, identity, is_notification="id" not in value)


def _unparsable(reason: str) -> Malformed:
    return Malformed(error_response(None, PARSE_ERROR, f"Parse error: {reason}", "parse_error"))


def _invalid(identity: RequestId, reason: str) -> Malformed:
    message = f"Invalid request: {reason}"
    return Malformed(error_response(identity, INVALID_REQUEST, message, "invalid_request"))


def code_for(kind: ErrorKind) -> int:
    return {"invalid_params": INVALID_PARAMS, "internal": INTERNAL_ERROR}.get(kind, REFUSED)


def error_response(identity: RequestId, code: int, message: str, kind: str) -> Json:
    error = {"code": code, "message": message, "data": {"kind": kind}}
    return {"jsonrpc": "2.0", "error": error, "id": identity}


def notification(method: str, params: object) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def encode(message: object) -> bytes:
    """Models may stand anywhere inside `message`."""
    return to_json(message, by_alias=True)
