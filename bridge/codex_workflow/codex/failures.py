"""Turns what Codex says about a failure into one of our errors.

Codex's error code decides the kind. Its words are searched only for failures that have no code of their own.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from codex_workflow.codex.rpc import Refused
from codex_workflow.codex.values import Json
from codex_workflow_protocol.errors import ErrorKind, WorkflowError

_QUOTED = 500  # characters; a message can be a whole HTTP body
_BY_CODE: dict[str, ErrorKind] = {
    "unauthorized": "not_logged_in",
    "modelNotFound": "invalid_model",
    "contextWindowExceeded": "context_exceeded",
    "usageLimitExceeded": "quota_exceeded",
    "sessionBudgetExceeded": "quota_exceeded",
    "apiKeySpendLimitExceeded": "quota_exceeded",
    "projectSpendLimitExceeded": "quota_exceeded",
    "organizationSpendLimitExceeded": "quota_exceeded",
    "rateLimitExceeded": "rate_limited",
    "serverOverloaded": "overloaded",
    "internalServerError": "overloaded",
    "flexUnavailable": "overloaded",
    "policyCapacityUnavailable": "overloaded",
    "cyberPolicy": "declined",
    "bioPolicy": "declined",
    "misalignmentPolicyViolation": "declined",
    "inferenceHookDenied": "declined",
}
_TRANSPORT_CODES = {
    "httpConnectionFailed",
    "responseStreamConnectionFailed",
    "responseStreamDisconnected",
    "responseTooManyFailedAttempts",
}
_BY_STATUS: dict[int | None, ErrorKind] = {
    None: "connection_lost",
    401: "not_logged_in",
    408: "connection_lost",
    413: "context_exceeded",
    429: "rate_limited",
}
# Codex files these under `other`, with any bad request, so only their words tell them apart.
_DROPPED = "stream disconnected before completion"
_FILTERED = re.compile(r"content_filter|content management policy|violating our usage polic", re.IGNORECASE)
_NOT_OFFERED = re.compile(r"model is not supported when using Codex", re.IGNORECASE)
_OUTDATED = re.compile(r"(?:requires|needs) a newer (?:version of )?Codex", re.IGNORECASE)
_OVERFLOW = re.compile(
    r"context[ _](?:length|window|size|limit)[ _](?:\w+ ){0,3}(?:exceeded|overflow)"
    r"|(?:exceed|(?:longer|larger|greater) than|too long).{0,40}context[ _](?:length|window|size|limit)"
    r"|maximum (?:context|prompt|model) length|(?:prompt|input) (?:is )?too long"
    r"|input token count.{0,40}exceeds|exceeded model token limit|reduce the length of the messages",
    re.IGNORECASE,
)
# Before it does anything else with a ChatGPT login, Codex asks the service for the account and its policies.
_SIGNED_OUT = re.compile(r"sign in again|routing discovery unauthorized|missing from routing discovery")
_UNREACHED = re.compile(
    r"routing discovery (?:failed|timed out)|(?:load|waiting for) cloud config bundle|cloud config: request"
)
# Codex drops a request if the login or the policy changes under it. We do not repeat the request, because the
# new policy may deny files that are already in the prompt.
_OVERTAKEN = "application network permission was revoked"
# A rate limit that this one request exceeds by itself, so waiting cannot help.
_TOO_LARGE = re.compile(r"request too large", re.IGNORECASE)
# A bad request has no code of its own, but names what is at fault, as in "Invalid value: 'tools[0]'".
_TOOLS = re.compile(r"tool|function|namespace", re.IGNORECASE)
USE_OWN_CODEX = 'put `codex_command = "codex"` in the settings of codex-workflow'
_UPGRADE = (
    "This model needs a newer Codex than the one that codex-workflow runs, which is its own. Upgrade "
    "codex-workflow, set `codex_command` to a newer Codex, or choose another model."
)
_ADVICE: dict[ErrorKind, str] = {
    "not_logged_in": "The service rejected Codex's login or API key. Run `codex-workflow login`.",
    "invalid_model": "The service does not offer this model. Choose another.",
    "context_exceeded": "The thread outgrew the model's context. Resume, or review a smaller change.",
    "quota_exceeded": "The Codex quota is spent. Resume when it resets.",
    "rate_limited": "The service is limiting requests. Try again later.",
    "overloaded": "The service is overloaded. Try again later.",
    "connection_lost": "The connection to the service failed. Check the network and try again.",
    "model_error": "The model request failed.",
    "declined": "The service declined this request under its own policy or your workspace's, and it was not "
    "sent again. If that is a mistake, take it up with your provider or your Codex administrator.",
}


class TooManyRequests(WorkflowError):
    """Status 429, of which Codex passes on nothing but the number."""


class EditedToolsRejected(WorkflowError):
    """The service has refused a request for its tools, in a process whose catalog we edited."""


def turn_failure(error: Json, rate_limits: Json) -> WorkflowError:
    kind, said = _kind(error), error.get("message", "nothing")
    if kind == "declined" or _FILTERED.search(said):
        return WorkflowError("declined", f"{_ADVICE['declined']} {quote(said)}")
    if failure := _account_failure(said):
        return failure
    if _OUTDATED.search(said):  # not quoted: its advice, to upgrade the user's own Codex, would not help
        return WorkflowError("invalid_model", _UPGRADE)
    if _NOT_OFFERED.search(said):
        kind = "invalid_model"
    if is_too_large(error) or (
        kind in ("model_error", "connection_lost", "overloaded") and _OVERFLOW.search(said)
    ):
        kind = "context_exceeded"
    message = f"{_ADVICE[kind]} {quote(said)}"
    if kind == "rate_limited" and isinstance(error.get("codexErrorInfo"), dict):  # so it came from a status
        return TooManyRequests(kind, message)
    return WorkflowError(kind, message, _reset_time(rate_limits) if kind == "quota_exceeded" else None)


def is_about_tools(failure: WorkflowError) -> bool:
    return failure.kind == "model_error" and bool(_TOOLS.search(failure.message))


def is_too_large(error: Json) -> bool:
    return bool(_TOO_LARGE.search(f"{error.get('message')} {error.get('additionalDetails')}"))


def start_failure(refusal: Refused) -> WorkflowError:
    if refusal.overloaded:
        return WorkflowError("overloaded", "Codex has too many requests. Try again later.")
    if isinstance(refusal.data, dict) and refusal.data.get("input_error_code") == "input_too_large":
        return WorkflowError("too_large", f"The prompt is too long. Send less. {quote(refusal.message)}")
    return WorkflowError("model_error", f"Codex did not start the turn. {quote(refusal.message)}")


def setup_failure(refusal: Refused) -> WorkflowError:
    advice = "Codex refused a request. Check its config.toml, or run `codex-workflow doctor`."
    return _account_failure(refusal.message) or WorkflowError(
        "codex_unavailable", f"{advice} {quote(refusal.message)}"
    )


@contextmanager
def as_setup_failure() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise setup_failure(refusal) from None


def config_failure(refusal: Refused, file: str) -> WorkflowError:
    advice = (
        f"Codex rejects its settings, so nothing was sent. Correct {file}. Or, if your own Codex accepts "
        f"that file, it is newer than the one that we run: {USE_OWN_CODEX}."
    )
    said = " ".join(refusal.message.split())
    return _account_failure(said) or WorkflowError("codex_unavailable", f"{advice} {quote(said)}")


def _account_failure(said: str) -> WorkflowError | None:
    """The error for a failure that comes from the account or its policy, or None if this is not one."""
    if _OVERTAKEN in said:
        advice = "Codex dropped the request, as it does when its login or policy changes. Try again."
        return WorkflowError("codex_unavailable", f"{advice} {quote(said)}")
    kind: ErrorKind
    if _SIGNED_OUT.search(said):
        kind = "not_logged_in"
    elif _UNREACHED.search(said):
        kind = "connection_lost"
    else:
        return None
    return WorkflowError(kind, f"{_ADVICE[kind]} {quote(said)}")


def quote(message: str) -> str:
    return f"Codex said: {_without_json(message).strip()[:_QUOTED]}"


def _without_json(text: str) -> str:
    """Replace a JSON body in `text` with the message in it. A gateway may wrap one body in another."""
    with suppress(ValueError, RecursionError):
        start = text.index("{")
        body, end = json.JSONDecoder().raw_decode(text, start)
        if message := _message_in(body):
            return text[:start].rstrip("[ \n") + " " + message + text[end:].lstrip("]\n")
    return text


def _message_in(body: object) -> str:
    if isinstance(body, list):
        return "; ".join(filter(None, map(_message_in, body)))
    if isinstance(body, dict):
        names = ("message", "error", "errors", "detail", "msg", "code", "type")
        return next(filter(None, (_message_in(body.get(name)) for name in names)), "")
    return _without_json(body).strip() if isinstance(body, str) else ""


def _kind(error: Json) -> ErrorKind:
    info = error.get("codexErrorInfo")
    # Codex sends either a bare code, or an object such as {"httpConnectionFailed": {"httpStatusCode": 502}}.
    if info and isinstance(info, dict):
        code, detail = next(iter(info.items()))
    else:
        code, detail = str(info), None
    if code in _TRANSPORT_CODES:
        status = (detail or {}).get("httpStatusCode")
        if status in _BY_STATUS:
            return _BY_STATUS[status]
        return "overloaded" if (status or 0) >= 500 else "model_error"
    if code == "other" and error.get("message", "").startswith(_DROPPED):
        return "connection_lost"
    return _BY_CODE.get(code, "model_error")


def _reset_time(rate_limits: Json) -> float | None:
    """When the last of the plan's limits that are used up will reset, if Codex has said."""
    windows = [rate_limits.get(name) or {} for name in ("primary", "secondary")]
    spent = (window.get("resetsAt") for window in windows if window.get("usedPercent", 0) >= 100)
    return max(filter(None, spent), default=None)
