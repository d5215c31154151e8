"""A workflow as a SARIF 2.1.0 log, with what GitHub's code scanning requires of one."""

import json
import re
from collections import Counter
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from codex_workflow import __version__
from codex_workflow.cli.render.alerts import alert_of
from codex_workflow.cli.render.local_paths import without_local_paths
from codex_workflow.cli.render.wording import Item, grade, no_verdict, title, worst_first
from codex_workflow_protocol.views import Excerpts, Finding, View

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_SUPPRESSED = ("waived", "accepted")
# A rule is part of an alert's identity, so none depends on the severity, which a model may judge anew.
_RULES = {
    "defect": ("Defect", "The Reviewer found a fault.", "Fix it, or dispute it if it is wrong."),
    "test_gap": ("Missing test", "The Reviewer found behaviour that no test covers.", "Add the test."),
    "unread": ("Unread change", "No model can read this change.", "A person must check it and waive it."),
    "credential": ("Credential", "A credential is written in a file.", "Take it out, and revoke it."),
    "check": ("Failing check", "One of the project's checks fails.", "Run its command, and fix the cause."),
    "criterion": ("Unmet criterion", "The work lacks what its plan asks for.", "Do it, or amend the task."),
}
# In a message, brackets make a link and braces a placeholder.
_IN_MESSAGE = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})


def sarif_log(view: View, excerpts: Excerpts) -> Json:
    view = without_local_paths(view, view)
    rules = [
        {
            "id": key,
            "shortDescription": {"text": name},
            "fullDescription": {"text": what},
            "help": {"text": cure},
        }
        for key, (name, what, cure) in _RULES.items()
    ]
    why = no_verdict(view)
    invocation = {
        "executionSuccessful": why is None,
        "toolExecutionNotifications": [{"level": "error", "message": _message(why)}] if why else [],
    }
    prints = _fingerprints(view, excerpts)
    run = {
        "tool": {"driver": {"name": "codex-workflow", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": [_result(i, prints[i.id]) for i in worst_first(view, ("open", "unmet", *_SUPPRESSED))],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(item: Item, fingerprint: str) -> Json:
    alert = alert_of(item)
    line = alert.line or 1
    # GitHub refuses a result with no place, so the project's root is used.
    place = {
        "artifactLocation": {"uri": quote(alert.path or b".")},
        "region": {"startLine": line, "endLine": line},
    }
    suppression = {"kind": "external", "status": "accepted", "justification": item.note or item.status}
    return {
        "ruleId": _rule(item),
        "level": alert.level,
        "message": _message(f"{alert.title}\n\n{alert.body}".strip()),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"primaryLocationLineHash": fingerprint},  # GitHub reads no other key
        "suppressions": [suppression] if item.status in _SUPPRESSED else [],
        "properties": {"id": item.id, "severity": grade(item)},
    }


def _fingerprints(view: View, excerpts: Excerpts) -> dict[str, str]:
    """A lasting identity for each item, made of its rule, its file and the code on its line.

    An item with no line is known by the words of its title. Items with the same identity are numbered, and
    settled ones count too, so that fixing one renumbers no other.
    """
    seen, prints = Counter[str](), {}
    items: list[Item] = [*sorted(view.findings, key=lambda finding: finding.line or 0), *view.criteria]
    for item in items:
        what = excerpts.anchors.get(item.id) or sorted(re.findall(r"\w+", title(item).casefold()))
        key = json.dumps([_rule(item), item.file if isinstance(item, Finding) else None, what])
        seen[key] += 1
        prints[item.id] = f"{sha256(key.encode()).hexdigest()[:16]}:{seen[key]}"
    return prints


def _rule(item: Item) -> str:
    return item.kind if isinstance(item, Finding) else "criterion"


def _message(text: str) -> Json:
    return {"text": text.translate(_IN_MESSAGE)}
