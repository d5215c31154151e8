"""Messages for sessions. One is written with the outcome it announces, and stays until acknowledged."""

from dataclasses import dataclass

from codex_workflow.store.database import Database
from codex_workflow.workflow.record import Workflow
from codex_workflow_protocol.views import Message, MessageKind


@dataclass(frozen=True)
class Pending:
    message: Message
    vouches_for: str | None  # the content that its verdict is about; the text is reworded if the files differ


class Outbox:
    def __init__(self, database: Database) -> None:
        self._db = database

    def post(self, record: Workflow, kind: MessageKind, text: str) -> None:
        """Add a message. `record` must have just been saved, because its revision makes the message's id.

        A message wakes the main agent. So there is none about a subagent's workflow, unless the main agent
        was the last to send that for review.
        """
        if record.agent and (record.work.sent_by or not record.work.submitted):
            return
        self._db.write(
            "INSERT INTO messages (id, workflow_id, session_id, kind, text, vouches_for) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            f"{record.id}-{record.revision}",
            record.id,
            record.session_id,
            kind,
            text,
            None if record.error else record.fingerprint,
        )

    def pending(self, session_id: str | None = None) -> list[Pending]:
        where, values = ("AND session_id = ?", [session_id]) if session_id else ("", [])
        rows = self._db.rows(
            "SELECT id, session_id, workflow_id, kind, text, vouches_for "
            f"FROM messages INDEXED BY pending_messages WHERE pending {where} ORDER BY rowid",
            *values,
        )
        return [
            Pending(Message(**dict(zip(Message.model_fields, row, strict=False))), row[-1]) for row in rows
        ]

    def acknowledge(self, session_id: str, message_id: str) -> str | None:
        """Mark a message as delivered.

        Returns its workflow's id, or None if the session has no such message.
        """
        sql = "UPDATE messages SET pending = 0 WHERE id = ? AND session_id = ? RETURNING workflow_id"
        return next((str(row[0]) for row in self._db.write(sql, message_id, session_id)), None)

    def has_pending(self, workflow_id: str) -> bool:
        return (
            self._db.row("SELECT 1 FROM messages WHERE workflow_id = ? AND pending", workflow_id) is not None
        )

    def retire(self, workflow_id: str) -> None:
        """Withdraw the workflow's pending messages, because they are out of date."""
        self._db.write("UPDATE messages SET pending = 0 WHERE workflow_id = ? AND pending", workflow_id)
