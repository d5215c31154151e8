"""What Codex wrote down about a run. With a real login this is all that can be seen of its requests.

It does not give their sizes, and it leaves out ephemeral threads.
"""

import json
from pathlib import Path


def read_rollouts(codex_home, folder, since):
    """The requests, the tool calls and the review of the threads that worked inside `folder`."""
    requests, commands, review = [], [], None
    for thread, file in enumerate(_files(codex_home, folder, since), 1):
        for line in file.read_bytes().splitlines():
            match json.loads(line):
                case {"type": "token_usage_record", "payload": {"usage": usage}}:
                    requests.append({"thread": thread, "bytes": None, "tokens": usage["total_tokens"]})
                case {"payload": {"type": "custom_tool_call" | "function_call"} as call}:
                    commands.append({"tool": call["name"], "input": call.get("input", call.get("arguments"))})
                case {"payload": {"item": {"type": "ExitedReviewMode"} as item}}:
                    review = item.get("review_output")
    return requests, commands, review


def _files(codex_home, folder, since):
    for file in sorted(codex_home.glob("*sessions/**/rollout-*.jsonl")):
        if file.stat().st_mtime >= since:
            with file.open("rb") as lines:
                first = lines.readline()
            if first.endswith(b"\n") and Path(json.loads(first)["payload"]["cwd"]).is_relative_to(folder):
                yield file
