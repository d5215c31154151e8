"""OpenCode, Gemini CLI, Copilot CLI and Codex, each set up to talk only to the agent's scripted model.

`begin(words)` gives the host a prompt in a new session, and `go_on(words)` one more in the latest session.
The test then plays the model, and calls `finish()` once the model has said its last word.
`delegate(step, words)` starts a subagent and returns its first step.
`compact()` goes on after a compaction.
"""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.request import Request, urlopen

from codex_cli_bin import bundled_codex_path

from tests.support.agent_model import CODEX_TOKENS, GIVE_UP_SECONDS, SUMMARY, AgentModel
from tests.support.host_flows import assert_ends, eventually
from tests.support.hosts import find_host


@dataclass
class Rig:
    launch: object  # the fixture of that name
    agent: AgentModel
    env: dict

    def write(self, name, content):
        path = Path(self.env["HOME"], name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(content))


class OneShot:
    """A host whose process takes one prompt and exits."""

    def begin(self, words):
        self.process = self.start(words, resume=False)

    def go_on(self, words):
        self.process = self.start(words, resume=True)

    def finish(self):
        assert_ends(self.process, self.rig.agent)

    def compact(self):
        """Gemini and Copilot compact on request only in a terminal. Resuming brings the recap too."""
        self.go_on("Go on")


class Gemini(OneShot):
    def __init__(self, rig):
        self.rig, self.program = rig, find_host("gemini")
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        rig.write(".gemini/settings.json", settings)

    def delegate(self, step, words):
        step.use("invoke_agent", agent_name="generalist", prompt=words)
        return self.rig.agent.next()

    def start(self, words, resume):
        variables = {
            "GOOGLE_GEMINI_BASE_URL": self.rig.agent.url,
            "GEMINI_API_KEY": "dummy",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }
        options = ("--yolo", "--model=gemini-2.5-pro", *["--resume=latest"] * resume)
        return self.rig.launch(self.program, *options, "-p", words, more_env=variables)


class Copilot(OneShot):
    def __init__(self, rig):
        self.rig, self.program = rig, find_host("copilot")

    def delegate(self, step, words):
        step.use("task", agent_type="general-purpose", name="helper", description="Help", prompt=words)
        return self.rig.agent.next()

    def start(self, words, resume):
        variables = {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": self.rig.agent.url,
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "claude-sonnet-4.5",
        }
        options = ("--allow-all", "--no-auto-update", *["--continue"] * resume)
        return self.rig.launch(self.program, *options, "-p", words, more_env=variables)


class Codex(OneShot):
    """It has the same CODEX_HOME as the Planner and the Reviewer, and another model."""

    def __init__(self, rig):
        self.rig, self.variables = rig, {"CODEX_HOME": rig.env["CODEX_HOME"]}

    def trust_hooks(self):
        """What the user does in `/hooks`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        server = self.rig.launch(bundled_codex_path(), "app-server", more_env=self.variables, **pipes)

        def call(method, **params):
            print(
                json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True
            )
            return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)[
                "result"
            ]

        call("initialize", clientInfo={"name": "test", "version": "1"})
        [listed] = call("hooks/list")["data"]
        assert not (listed["warnings"] or listed["errors"])
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
        call("config/value/write", keyPath="hooks.state", value=trust, mergeStrategy="upsert")
        server.stdin.close()
        server.wait(GIVE_UP_SECONDS)

    def delegate(self, step, words):
        """The parent goes on at once, and its request is left unanswered."""
        step.use("collaboration.spawn_agent", task_name="helper", message=words, fork_turns="none")
        [child] = [each for each in (self.rig.agent.next(), self.rig.agent.next()) if "NEW_TASK" in each.news]
        return child

    def compact(self):
        """With so low a limit, Codex compacts the conversation before its next request."""
        self.process = self.start("Go on", True, f"-cmodel_auto_compact_token_limit={CODEX_TOKENS - 1}")
        self.rig.agent.next().say(SUMMARY)

    def start(self, words, resume, *more):
        options = (
            *more,
            f'-cmodel_providers.scripted.base_url="{self.rig.agent.url}"',
            "-cmcp_servers.codex-implementer.required=true",
            "--sandbox=danger-full-access",  # its sandbox does not start in every container
        )
        command = ("exec", *options, *["resume", "--last"] * resume, words)
        return self.rig.launch(bundled_codex_path(), *command, more_env=self.variables)


class OpenCode:
    """`opencode serve`, which is what runs behind its terminal and its web page too."""

    def __init__(self, rig):
        self.rig, self.program, self.url = rig, find_host("opencode"), None
        provider = {"options": {"baseURL": f"{rig.agent.url}/v1"}}
        settings = {"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": provider}}
        rig.write(".config/opencode/opencode.json", settings | {"autoupdate": False, "snapshot": False})

    def request(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + path, data, {"Content-Type": "application/json"})
        with urlopen(request, timeout=GIVE_UP_SECONDS) as response:
            return json.loads(response.read() or "null")

    def start(self):
        variables = {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",  # it would fetch its plugins' typings, which ours does not need
        }
        self.process = self.rig.launch(
            self.program, "serve", more_env=variables, stdout=subprocess.PIPE, text=True
        )
        self.url = next(line for line in self.process.stdout if "listening" in line).split()[-1]

    def begin(self, words, **choices):
        if not self.url:
            self.start()
        self.session = self.request("/session", {})["id"]
        self.go_on(words, **choices)

    def go_on(self, words, **choices):
        if words.startswith("/"):  # its reply comes only when the turn is over, so nobody waits for it
            command, _, arguments = words[1:].partition(" ")
            body = {"command": command, "arguments": arguments}
            ThreadPoolExecutor().submit(self.request, f"/session/{self.session}/command", body)
        else:
            prompt = {"parts": [{"type": "text", "text": words}], **choices}
            self.request(f"/session/{self.session}/prompt_async", prompt)

    def delegate(self, step, words):
        step.use("task", description="Help", prompt=words, subagent_type="general")
        return self.rig.agent.next()

    def compact(self):
        model = {"providerID": "anthropic", "modelID": "claude-sonnet-4-5"}
        self.request(f"/session/{self.session}/summarize", model)
        self.go_on("Go on")

    def finish(self):
        eventually(lambda: self.session not in self.request("/session/status"))
        assert self.rig.agent.steps.empty()


IMPLEMENTERS = {"opencode": OpenCode, "gemini": Gemini, "copilot": Copilot, "codex-implementer": Codex}
