"""The open findings as GitHub Actions workflow commands, worst first, since GitHub shows only so many."""

from codex_workflow.cli.render.alerts import alert_of
from codex_workflow.cli.render.local_paths import without_local_paths
from codex_workflow.cli.render.wording import grade, no_verdict, worst_first
from codex_workflow.workflow.text import printable
from codex_workflow_protocol.views import View

_IN_MESSAGE = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(char): f"%{ord(char):02X}" for char in ":,"}


def annotations_of(view: View) -> str:
    view = without_local_paths(view, view)
    lines = [_command("error", why, title="Codex gave no verdict")] if (why := no_verdict(view)) else []
    for item in worst_first(view):
        alert = alert_of(item)
        lines.append(
            _command(
                "notice" if alert.level == "note" else alert.level,
                f"{alert.title}\n\n{alert.body}".strip(),
                file=alert.path and printable(alert.path.decode(errors="replace")),
                line=alert.line,
                title=f"Codex {item.id} ({grade(item)})",
            )
        )
    return "".join(lines)


def _command(name: str, message: str, **properties: object) -> str:
    """One command on one line.

    The runner looks for the older `##[` form only in a line with no such command, so `##[` needs no escape.
    """
    pairs = (f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in properties.items() if value)
    return f"::{name} {','.join(pairs)}::{message.translate(_IN_MESSAGE)}\n"
