"""Takes the tools that a Reviewer never uses out of Codex's requests, to make each request smaller.

No setting does that. The tools come from the model's entry in Codex's catalog of models, which Codex reads
only as it starts. So we have Codex print its catalog, edit a copy, and start Codex with the copy. The edit
does not change how a model calls tools, directly or from JavaScript, because it was trained on one of those.
"""

import json
import os
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from codex_workflow.codex.values import Json
from codex_workflow.system.paths import private_dir

_SIZES = ("context_window", "max_context_window", "auto_compact_token_limit")
_KEPT_SECONDS = 7 * 86_400  # another bridge's Codex may still be reading an older one
_UNUSED = {"description": "Unused.", "parameters": '{"type":"object","properties":{}}'}
_EXEC = (  # Codex's own text is mostly about images, audio, timers and stored values
    "Runs bare JavaScript (no fences, no Node, no console) as an async module. Call the tools below as "
    "`await tools.name(args)`, any number of them, and pass what you want to see to `text(value)`. "
    "You get up to 10000 tokens; for more, begin with a line such as "
    '`// @exec: {"max_output_tokens": 20000}`.'
)
_TOOL_TEXTS = {
    "code_mode": {
        "exec": {"description": _EXEC},
        "wait": {"description": "For an `exec` that is still running: more of its output, by its cell ID."},
        "mcp_typescript_preamble": "",
        "deferred_nested_tools_guidance": "",
    },
    "mcp_resources": dict.fromkeys(
        ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"), _UNUSED
    ),
}


def sizes_in(printed: bytes) -> dict[str, Json]:
    """Each model's context limits, which `model/list` leaves out. Empty if Codex printed no catalog."""
    with suppress(ValueError, LookupError, TypeError):
        models = json.loads(printed)["models"]
        return {entry["slug"]: {size: entry.get(size) for size in _SIZES} for entry in models}
    return {}


def lean_overrides(printed: bytes, folder: Path) -> tuple[str, ...]:
    """The setting that names an edited catalog. Without one to edit, Codex keeps all its tools."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return (f"model_catalog_json={json.dumps(str(_stored(folder, printed)), ensure_ascii=False)}",)
    return ()


def _stored(folder: Path, printed: bytes) -> Path:
    file = folder / f"{sha256(printed + repr(_TOOL_TEXTS).encode()).hexdigest()[:16]}.json"
    if file.exists():
        file.touch()
        return file
    text = json.dumps({"models": [_lean(model) for model in json.loads(printed)["models"]]})
    private_dir(folder.parent)
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        if time.time() - old.stat().st_mtime > _KEPT_SECONDS:
            old.unlink()
    draft = folder / os.urandom(8).hex()
    draft.write_text(text, encoding="utf-8")
    return draft.replace(file)


def _lean(model: Json) -> Json:
    """A model's entry without the tools that we do not need.

    Its instructions go too. We send our own, and Codex parses the whole file for each of our requests.
    """
    messages = model.get("model_messages") or {}
    kept = {
        key: value for key, value in messages.items() if key not in ("confirmation_policies", "guardian_v2")
    }
    return model | {
        "apply_patch_tool_type": None,
        "experimental_supported_tools": [],
        "base_instructions": "-",
        "model_messages": kept
        | {"instructions_template": "-", "tools": (kept.get("tools") or {}) | _TOOL_TEXTS},
    }
