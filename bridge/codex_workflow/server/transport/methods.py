"""The only module that knows jsonrpcserver, and the only place where errors become responses.

The library's public async entry runs on asyncio, so we call the layer below it: that does look-up, binding,
results and response shapes. Framing, envelopes, batches and cancellation are ours.
"""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

from jsonrpcserver import Error, Success
from jsonrpcserver.async_dispatcher import dispatch_request
from jsonrpcserver.dispatcher import to_response
from jsonrpcserver.request import Request
from jsonrpcserver.response import to_serializable_one
from pydantic import ValidationError

from codex_workflow_protocol.base import explain
from codex_workflow_protocol.envelope import INVALID_PARAMS, METHOD_NOT_FOUND, Call, Json, code_for
from codex_workflow_protocol.errors import WorkflowError, sole_cause
from codex_workflow_protocol.params import Params

logger = logging.getLogger(__name__)

Handler = Callable[[Json], Awaitable[object]]
P = TypeVar("P", bound=Params)


class ProtocolError(Exception):
    """An error whose code MCP or LSP prescribes."""

    def __init__(self, code: int, message: str, **data: object) -> None:
        super().__init__(message)
        self.code, self.message, self.data = code, message, data


def validated(model: type[P], arguments: object, strict: bool | None = None) -> P:
    try:
        return model.model_validate(arguments, strict=strict, by_name=False)
    except ValidationError as error:
        raise WorkflowError("invalid_params", f"Invalid params: {explain(error)}.") from None


def refusal_for(error: Exception) -> WorkflowError:
    """The error to send to the caller.

    An unexpected exception is logged. The caller gets fixed words, since the exception may quote a secret.
    """
    if isinstance(cause := sole_cause(error), WorkflowError):
        return cause
    logger.error("a request hit a bug", exc_info=cause)
    return WorkflowError("internal", "codex-workflow hit a bug; its log has the details.")


class Dispatcher:
    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self._methods = {name: _as_method(handler) for name, handler in handlers.items()}

    async def respond(self, call: Call) -> Json:
        request, result = await dispatch_request(
            self._methods, None, Request(call.method, call.params, call.id)
        )
        response: Any = to_serializable_one(to_response(request, result))
        if (error := response.get("error")) and error["code"] == METHOD_NOT_FOUND:
            error |= {
                "message": f"Method not found: {call.method[:100]}",
                "data": {"kind": "method_not_found"},
            }
        return dict(response)


def _as_method(handler: Handler) -> Callable[..., Awaitable[Any]]:
    async def method(_context: None, /, *positional: object, **params: Any) -> Any:
        if positional:
            return Error(INVALID_PARAMS, "Invalid params: pass them by name.", {"kind": "invalid_params"})
        try:
            return Success(await handler(params))
        except ProtocolError as error:
            return Error(error.code, error.message, error.data)
        except Exception as error:
            refusal = refusal_for(error)
            return Error(code_for(refusal.kind), refusal.message, {"kind": refusal.kind})

    return method
