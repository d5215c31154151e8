"""Reads the file rules that an administrator has set, directly or in a permission profile.

No request to Codex returns them, but Codex lists them at the start of a thread's prompt. So we start a thread
in an empty folder and add one message to it. That makes Codex write the start of the prompt, and calls no
model. `codex debug prompt-input` prints the same text, but leaves out a ChatGPT workspace's policy.
"""

import html
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import trio

from codex_workflow.codex import lockdown, policy
from codex_workflow.codex.app_server import AppServer
from codex_workflow.codex.rpc import Answer
from codex_workflow.codex.values import FileEntry, Json
from codex_workflow_protocol.errors import WorkflowError

_PROFILE = re.compile(r"<permission_profile .*</permission_profile>")
_ENTRY = re.compile(r'<entry access="(\w+)"[^>]*><(?:path|glob|special)>(.*?)</')
_LAST_WORDS = "End of the prompt."


class Rules:
    """Keeps the rules under each profile once they are read, because reading them takes a Codex process."""

    def __init__(self, own_process: Callable[[], AbstractAsyncContextManager[AppServer]]) -> None:
        self._own_process = own_process
        self._entries: dict[str | None, list[FileEntry]] = {}

    async def under(self, profile: str | None) -> list[FileEntry]:
        if profile not in self._entries:
            async with self._own_process() as server:
                self._entries[profile] = await _file_entries(server, profile)
        return self._entries[profile]


async def _file_entries(server: AppServer, profile: str | None) -> list[FileEntry]:
    """`server` must be the caller's alone, because only its exit releases the thread."""
    user, rules = await policy.read(server)
    if profile in (None, ":danger-full-access"):  # Codex refuses full access where files are denied
        profile = rules.requirements.get("defaultPermissions") or ":read-only"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        empty = os.path.realpath(folder)  # noqa: ASYNC240
        config = lockdown.settings(user, empty) | {"include_environment_context": True}
        rules.judge(config, shell=False)  # a server that the policy turns on would start with the thread
        params = {
            "cwd": empty,
            "ephemeral": True,
            "experimentalRawEvents": True,
            "baseInstructions": "-",
            "approvalPolicy": rules.approval,
            "config": config | {"default_permissions": profile},
        }
        return list(_entries_in(await _opening(server, params), empty))


async def _opening(server: AppServer, params: Json) -> str:
    thread_id = (await server.call("thread/start", params))["thread"]["id"]
    server.subscribers[thread_id] = prompt = _Prompt()
    item = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": _LAST_WORDS}]}
    await server.call("thread/inject_items", {"threadId": thread_id, "items": [item]})
    with trio.move_on_after(seconds := server.limits.rpc_seconds):
        await prompt.ended.wait()
    if prompt.text.endswith(_LAST_WORDS):
        return prompt.text
    if server.exited:
        raise server.exit_error()
    message = f"Codex did not say within {seconds:g} s which files its policy denies, so nothing was sent."
    raise WorkflowError("codex_timeout", f"{message} Try again.")


class _Prompt:
    def __init__(self) -> None:
        self.text = ""
        self.ended = trio.Event()

    def notify(self, method: str, params: Json) -> None:
        if method == "rawResponseItem/completed":
            self.text += "".join(part.get("text", "") for part in params["item"].get("content") or ())
            if self.text.endswith(_LAST_WORDS):
                self.ended.set()

    def take_call(self, params: Json, answer: Answer) -> bool:
        return False

    def process_exited(self) -> None:
        self.ended.set()


def _entries_in(prompt: str, project: str) -> Iterator[FileEntry]:
    if not (shown := _PROFILE.findall(prompt)):
        raise WorkflowError(
            "lockdown_unconfirmed",
            "Codex has a managed policy, and did not say which files it denies, so nothing was sent. Unset "
            "`codex_command`, or ask whether the policy turns off `include_environment_context`.",
        )
    for mode, text in _ENTRY.findall(shown[-1]):
        path = Path(html.unescape(text))
        inside = path.is_relative_to(project)
        yield (":workspace_roots", str(path.relative_to(project))) if inside else (str(path), "."), mode
