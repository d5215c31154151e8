"""One review of one case by one tool, and the file that records it."""

import json
import os
import secrets
import shlex
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from codex_workflow.testing.model import ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from tests.bench.quality.answer import publish
from tests.bench.quality.cases import check_out
from tests.bench.quality.relay import Relay
from tests.bench.quality.rollouts import read_rollouts
from tests.bench.quality.tools import NoVerdict, codex_findings, command_of, lifted_limits, our_findings
from tests.support.git import Repo

_DAY_MS = 86_400_000
_ROUNDS = 3


def run(case, options):
    """Exits 1 if the tool gave no verdict. That is recorded too."""
    identity, since = secrets.token_hex(4), time.time()
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory(prefix="review-", ignore_cleanup_errors=True))
        folder = Path(scratch).resolve()
        relay = options.relay and stack.enter_context(Relay(options.relay.resolve(), identity))
        checkout = check_out(case, options.clones, folder / "project")
        env = _environment(folder, checkout, relay and stack.enter_context(ScriptedModel(relay.reply_to)))
        if relay and options.tool != "codex":
            env |= lifted_limits(options.executable, env)
        start = time.monotonic()
        Repo(checkout).git("branch", "base", "HEAD~")
        rounds = _play(options, checkout, env)
        done = rounds[-1]
        seconds = time.monotonic() - start
        codex_home = Path(env.get("CODEX_HOME") or Path.home() / ".codex")
        requests, commands, review = read_rollouts(codex_home, folder, since)
        result = {
            "case": case["name"],
            **{name: getattr(options, name) for name in ("tool", "label", "model", "effort")},
            "loop": [each.returncode for each in rounds] if options.implementer else None,
            "answered_by": "relay" if relay else "login",
            "error": None,
            "findings": [],
            "requests": relay.requests if relay else requests,
            "commands": relay.commands if relay else commands,
            # The relay's own token counts are made up, and its answerers' time says nothing of a model's.
            "tokens": None if relay else sum(request["tokens"] for request in requests),
            "seconds": seconds - relay.waited if relay else seconds,
        }
        try:
            if options.tool == "codex":
                result["findings"] = codex_findings(done, review, checkout)
            else:
                result["findings"] = our_findings(done)
                if not relay:  # this count has the ephemeral threads too
                    result["tokens"] = json.loads(done.stdout)["usage"]["totalTokens"]
        except NoVerdict as error:
            result["error"] = str(error)
        if options.implementer:  # only its cost and its outcome are measured
            result["findings"] = []
        for finding in result["findings"]:
            finding["id"] = secrets.token_hex(4)  # a judge must not be able to tell whose it is
        options.results.mkdir(parents=True, exist_ok=True)
        publish(file := options.results / f"{identity}.json", json.dumps(result, indent=1))
    print(f"{'No verdict' if result['error'] else 'Done'}: {file}")
    return 1 if result["error"] else 0


def _play(options, checkout, env):
    """One review. With an implementer, it fixes what blocks and the review is repeated, up to three times."""
    rounds = []
    while True:
        command = command_of(options)
        rounds.append(
            subprocess.run(command, input="", env=env, cwd=checkout, capture_output=True, encoding="utf-8")
        )
        if not options.implementer or rounds[-1].returncode != 1 or len(rounds) == _ROUNDS:
            return rounds
        report = subprocess.run([options.executable, "show"], env=env, cwd=checkout, capture_output=True)
        subprocess.run(options.implementer, shell=True, input=report.stdout, cwd=checkout, check=True)


def _environment(folder, checkout, model):
    """Of the user's settings for us only the variables apply, and no stored verdict does."""
    env = scratch_environment(folder, model) if model else dict(os.environ)
    env |= {name: value for name, value in os.environ.items() if name.startswith("CODEX_WORKFLOW_")}
    env["CODEX_WORKFLOW_HOME"] = str(folder / "state")
    env.pop("VIRTUAL_ENV", None)
    if (checkout / ".cargo").is_dir():  # it tells cargo of the vendored crates
        env["CODEX_WORKFLOW_READABLE"] = ".cargo"
    env["PATH"] = os.pathsep.join([str(checkout / ".venv" / "bin"), env["PATH"]])
    if model:
        _prepare_home(env)
    return env


def _prepare_home(env):
    config = Path(env["CODEX_HOME"], "config.toml")
    settings = tomlkit.parse(config.read_bytes())
    settings["model_providers"]["scripted"]["stream_idle_timeout_ms"] = _DAY_MS
    config.write_text(tomlkit.dumps(settings), encoding="utf-8")
    # `codex review` runs commands in a login shell, which resets PATH. A real user's profile restores it.
    Path(env["HOME"], ".profile").write_text(f'PATH={shlex.quote(env["PATH"])}:"$PATH"\n', encoding="utf-8")
