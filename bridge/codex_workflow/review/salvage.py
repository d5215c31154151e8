"""Reads what it can of a broken settings file, since one that is in a commit cannot be mended there."""

import re
from contextlib import suppress
from typing import Any

from codex_workflow.settings import project_values
from codex_workflow.settings_files import readable_text, readable_toml
from codex_workflow_protocol.errors import WorkflowError

# From that key to the next key or table.
_SECRET_PATTERNS = re.compile(r"(?ms)^[ \t]*secret_patterns\b.*?(?=^[ \t]*(?:\[|[\w.-]+[ \t]*=)|\Z)")
_QUOTED_OR_COMMENT = re.compile(r""""([^"\n]*)"|'([^'\n]*)'|#.*""")


def salvaged(source: bytes) -> dict[str, Any]:
    """Each setting and check that is valid by itself. Secret patterns are found even in a broken list."""
    typed = readable_toml(source)
    declared = typed.pop("checks", None)
    values: dict[str, Any] = {}
    checks: dict[str, Any] = {}
    for name, value in typed.items():
        with suppress(WorkflowError):
            values |= project_values({name: value})
    for name, value in declared.items() if isinstance(declared, dict) else ():
        with suppress(WorkflowError):
            checks |= project_values({"checks": {name: value}})["checks"]
    patterns = [*dict.fromkeys([*values.get("secret_patterns", ()), *_secret_patterns(source)])]
    return values | {
        name: found for name, found in (("checks", checks), ("secret_patterns", patterns)) if found
    }


def _secret_patterns(source: bytes) -> list[str]:
    statements = "\n".join(_SECRET_PATTERNS.findall(readable_text(source)))
    quoted = (double or single for double, single in _QUOTED_OR_COMMENT.findall(statements))
    return [text for text in quoted if text and text.isprintable() and not text.startswith("!")]
