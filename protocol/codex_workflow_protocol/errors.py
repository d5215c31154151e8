"""What can go wrong, by name.

Raised before anything is stored, a `WorkflowError` is a refusal and reaches the caller as a JSON-RPC
error. Raised inside a run, it is a failure and reaches the caller as the view's `error`.
"""

from typing import Literal

ErrorKind = Literal[
    # The caller asked for something that cannot be done now.
    "invalid_params",
    "not_found",
    "wrong_phase",
    "wrong_entry",
    "busy",
    "nothing_to_review",
    "too_large",
    "stale",
    "request_conflict",
    "no_session",
    "ambiguous_session",
    "superseded",
    # This machine.
    "invalid_settings",
    "git_unavailable",
    "git_failed",
    "snapshot_lost",
    "store_unavailable",
    "interrupted",
    "internal",
    # Codex.
    "not_logged_in",
    "invalid_model",
    "invalid_effort",
    "codex_unavailable",
    "codex_exited",
    "codex_timeout",
    "lockdown_unconfirmed",
    "thread_unavailable",
    "startup_timeout",
    "interruption_unconfirmed",
    "start_receipt_pending",
    # The model.
    "overloaded",
    "rate_limited",
    "connection_lost",
    "quota_exceeded",
    "context_exceeded",
    "idle_timeout",
    "over_budget",
    "model_error",
    "declined",
    "invalid_answer",
    "cannot_review",
    "plan_failed",
]

# A turn that may still be running. Both bar new model work on the workflow.
Fence = Literal["interruption_unconfirmed", "start_receipt_pending"]


class WorkflowError(Exception):
    """`message` names the cause and the remedy; `retry_at` is in Unix seconds.

    Where the remedy names a tool or a parameter, `to_person` says the same with commands and options.
    """

    def __init__(
        self, kind: ErrorKind, message: str, retry_at: float | None = None, *, to_person: str | None = None
    ) -> None:
        super().__init__(message)
        self.kind: ErrorKind = kind
        self.message = message
        self.retry_at = retry_at
        self.to_person = to_person or message


class NeedsPerson(WorkflowError):
    """Only a person may decide this.

    A face that can reach the user asks them `question`. Any other face shows the message, which names the
    command to run. `terms` is a digest of what a yes would do, so that consent cannot be used for anything
    else.
    """

    def __init__(self, question: str, command: str, terms: str) -> None:
        cause = f"Only a person can decide that. Ask the user to run `{command}`"
        super().__init__("wrong_phase", f"{cause}.", to_person=f"{cause} in a terminal of their own.")
        self.question, self.command, self.terms = question, command, terms


def sole_cause(error: BaseException) -> BaseException:
    """The first exception inside the groups that nurseries wrap around it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
