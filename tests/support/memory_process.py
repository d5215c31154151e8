"""One process of the in-memory Codex: the wire, and a handler for each method. See `memory_codex`."""

import json
import math
from base64 import b64encode
from dataclasses import dataclass

import trio

from codex_workflow.codex.link import Exit
from codex_workflow.system.shell import ENDED, STARTED
from tests.support.memory_threads import Gate, MemoryThread, MemoryTurn, Refuse

_ROLLOUTS = "/memory/codex-home/sessions/"
_SWITCHED_OFF = ("features.plugins", "features.hooks", "features.multi_agent_v2", "agents.enabled")


@dataclass(frozen=True)
class Pretend:
    result: dict | None = None


class MemoryCheck:
    """A streamed command. It is live until it has ended or its process has."""

    def __init__(self, process, params):
        self.process, self.cwd, self.command = process, params["cwd"], params["command"][-1]
        self._ended = False

    @property
    def live(self):
        return not (self._ended or self.process.dead.is_set())

    def write(self, data, stream="stdout"):
        self.process.emit(
            "command/exec/outputDelta", {"stream": stream, "deltaBase64": b64encode(data).decode()}
        )

    async def run(self):
        self.write(STARTED, "stderr")
        status = await self.process.codex.check_script(self)
        self._ended = True
        self.write(b"bwrap: it broke\n" if status is None else ENDED, "stderr")
        return {"exitCode": 1 if status is None else status, "stdout": "", "stderr": ""}


class MemoryProcess:
    """One app-server; to the client, its `Link`."""

    def __init__(self, codex, nursery):
        self.codex, self.nursery = codex, nursery
        self.loaded = {}
        self.abandoned = []
        self.answers = []  # the client's replies to requests sent with `write`
        self.dead = trio.Event()
        self._logged_in = codex.logged_in
        self._proven = False
        self._troubled = False  # something went wrong that only ending the process may cure
        self._output, self._unread = trio.open_memory_channel(math.inf)

    async def send(self, data):
        await trio.lowlevel.checkpoint()
        if self.dead.is_set():
            raise trio.BrokenResourceError
        message = json.loads(data)
        if "method" not in message:
            self.answers.append(message)
        elif "id" in message:
            method, params = message["method"], message["params"]
            self.codex.calls[method] += 1
            self.codex.requests.append((method, params))
            how = self.codex.interception(method, params)
            self._troubled |= how is not None
            self.nursery.start_soon(self._serve, message["id"], method, params, how)

    async def receive(self):
        return await anext(self._unread, b"")

    async def wait(self):
        await self.dead.wait()
        return Exit(-9)

    def write(self, data):
        if not self.dead.is_set():
            self._output.send_nowait(data)

    def print_and_exit(self, data):
        self.write(data)
        self._output.close()
        self.dead.set()

    def emit(self, method, params):
        self._write_message({"method": method, "params": params})

    def end(self):
        """The client ends the process. With no fault to excuse it, it should have released its threads."""
        if not self._troubled and not any(thread.live_turn for thread in self.loaded.values()):
            self.abandoned += self.loaded.values()
        self.kill()

    def kill(self):
        self.dead.set()
        self._output.close()
        for thread in list(self.loaded.values()):
            thread.unload()
        self.nursery.cancel_scope.cancel()

    def _write_message(self, message):
        self.write(json.dumps(message).encode() + b"\n")

    async def _serve(self, request_id, method, params, how):
        if isinstance(how, Gate) and not how.after:
            await how.hold(params)
        elif callable(how):
            await how(params)
        if self.dead.is_set():
            return
        sequel = None
        try:
            if isinstance(how, Refuse):
                raise Refuse(how.message, how.code)
            handler = getattr(self, "_on_" + method.replace("/", "_"), self._on_unknown)
            result = (how.result or {}) if isinstance(how, Pretend) else handler(params)
            result = await result.run() if isinstance(result, MemoryCheck) else result
            result, sequel = result if isinstance(result, tuple) else (result, None)
            reply = {"result": result}
        except Refuse as refusal:
            reply = {"error": {"code": refusal.code, "message": refusal.message}}
        if isinstance(how, Gate) and how.after:
            await how.hold(params)
        self._write_message({"id": request_id, **reply})
        if sequel:
            await sequel()

    # A handler returns the result, or the result and an async function to run after the reply.

    def _on_unknown(self, params):
        self.codex.violations.append(f"unknown method {self.codex.requests[-1][0]}")
        raise Refuse("Invalid request: unknown variant")

    def _on_initialize(self, params):
        return {"userAgent": "codex_workflow/0.173.0 (memory)", "codexHome": "/memory/codex-home"}

    def _on_account_read(self, params):
        return {"account": {"type": "apiKey"} if self._logged_in else None, "requiresOpenaiAuth": True}

    def _on_config_read(self, params):
        return {"config": self.codex.config}

    def _on_configRequirements_read(self, params):
        return {"requirements": self.codex.requirements}

    def _on_skills_list(self, params):
        return {"data": []}

    def _on_command_exec(self, params):
        if params.get("streamStdoutStderr"):
            if not self._proven:
                self.codex.violations.append("a check in a sandbox that its process has not proven")
            self.codex.checks.append(MemoryCheck(self, params))
            return self.codex.checks[-1]
        works = self._proven = self.codex.sandbox_works
        return {"exitCode": 0 if works else 1, "stdout": "ran\nlistened\n" if works else "", "stderr": ""}

    def _on_model_list(self, params):
        models = [
            {
                "model": name,
                "isDefault": index == 0,
                "hidden": False,
                "defaultReasoningEffort": efforts[0],
                "supportedReasoningEfforts": [{"reasoningEffort": effort} for effort in efforts],
            }
            for index, (name, efforts) in enumerate(self.codex.models.items())
        ]
        return {"data": models, "nextCursor": None}

    def _on_thread_inject_items(self, params):
        opening = {"content": [{"text": "<permission_profile type></permission_profile>"}]}
        for item in (opening, *params["items"]):
            self.emit("rawResponseItem/completed", {"threadId": params["threadId"], "item": item})
        return {}

    def _on_fs_readFile(self, params):
        thread = self.codex.threads[params["path"].removeprefix(_ROLLOUTS)]
        return {"dataBase64": b64encode(thread.rollout().encode()).decode()}

    def _on_thread_start(self, params):
        if params.get("experimentalRawEvents"):  # it only shows a policy's rules, and ends with its process
            return {"thread": {"id": self.codex.new_id("thread")}}
        thread = MemoryThread(self.codex.new_id("thread"), durable=not params.get("ephemeral"))
        self.codex.threads[thread.id] = thread
        return self._load(thread, params)

    def _on_thread_resume(self, params):
        if (known := self.codex.threads.get(params["threadId"])) and known.archived:  # even if it is locked
            raise Refuse(f"session {known.id} is archived.")
        thread = self._stored(params)
        if thread.writer is self:
            self.codex.violations.append(f"resume of {thread}, which is loaded: its config is ignored")
        return self._load(thread, params), thread.replay_usage

    def _load(self, thread, params):
        config = params.get("config", {})
        name = config.get("default_permissions")
        rules = config.get(f"permissions.{name}", {}).get("filesystem", {})
        writable = [path for path, rule in rules.items() if rule == "write"]
        servers = config.get("mcp_servers", {})
        if not (
            "deny" in rules.values()
            and ":root" not in rules
            and all(path.endswith("scratch") for path in writable)
            and params.get("approvalPolicy") == "never"
            and "sandbox" not in params
            and config.get("notify") == []
            and all(config.get(key) is False for key in _SWITCHED_OFF)
            and all(
                servers.get(each) == {"enabled": False} for each in self.codex.config.get("mcp_servers", ())
            )
        ):
            self.codex.violations.append(f"{thread} was loaded without the lock-down")
        thread.load(self, params)
        return {
            "thread": {"id": thread.id, "path": _ROLLOUTS + thread.id if thread.durable else None},
            "activePermissionProfile": {"id": name},
            "approvalPolicy": params.get("approvalPolicy"),
            "sandbox": {
                "type": "workspaceWrite" if writable else "readOnly",
                "writableRoots": writable,
                "networkAccess": False,
            },
        }

    def _stored(self, params):
        thread = self.codex.threads.get(params["threadId"])
        if not (thread and thread.on_disk):
            raise Refuse(f"no rollout found for thread id {params['threadId']}")
        if thread.writer not in (None, self):
            raise Refuse(f"thread {thread.id} already has an active writer")
        return thread

    def _subscribed(self, params, deed):
        if params["threadId"] not in self.loaded:
            self.codex.violations.append(
                f"{deed} {params['threadId']}, which is released or was never loaded"
            )
            raise Refuse(f"thread not found: {params['threadId']}")
        return self.loaded[params["threadId"]]

    def _release(self, thread):
        if thread.live_turn:
            self.codex.violations.append(f"release of {thread} during {thread.live_turn}")
        thread.releases += 1
        thread.unload()

    def _on_thread_unsubscribe(self, params):
        self._release(self._subscribed(params, "release of"))
        return {"status": "unsubscribed"}

    def _on_thread_archive(self, params):
        thread = self._subscribed(params, "release of")
        self._stored(params).archived = True
        self._release(thread)
        return {}

    def _on_thread_unarchive(self, params):
        thread = self._stored(params)
        if not thread.archived:
            raise Refuse(f"no archived rollout found for thread id {thread.id}")
        thread.archived = False
        return {"thread": {"id": thread.id}}

    def _on_thread_delete(self, params):
        thread = self._stored(params)
        if thread.writer:
            self.codex.violations.append(f"delete of {thread}, which is in use")
        del self.codex.threads[thread.id]
        return {}

    def _on_thread_turns_list(self, params):
        turns = self._stored(params).turns[:: 1 if params.get("sortDirection") == "asc" else -1]
        start = int(params.get("cursor", 0))
        end = start + params.get("limit", 25)
        data = [turn.as_json() for turn in turns[start:end]]
        return {"data": data, "nextCursor": str(end) if end < len(turns) else None}

    def _on_thread_backgroundTerminals_clean(self, params):
        self._subscribed(params, "clean-up of")
        return {}

    def _on_turn_start(self, params):
        thread = self._subscribed(params, "turn on")
        if thread.live_turn:
            self.codex.violations.append(f"turn on {thread}, which is busy")
            return {"turn": thread.live_turn.as_json()}
        turn = MemoryTurn(self, thread, params)
        return {"turn": turn.as_json()}, turn.run

    def _on_turn_interrupt(self, params):
        thread = self.loaded.get(params["threadId"])
        turn = thread and thread.live_turn
        if not (turn and turn.started):
            raise Refuse("no active turn to interrupt")
        if turn.id != params["turnId"]:
            raise Refuse(f"expected active turn id {params['turnId']} but found {turn.id}")
        turn.interrupt()
        return {}
