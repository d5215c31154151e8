"""How each tool is started, and what it found."""

import json
import re
import subprocess
from pathlib import Path

from codex_cli_bin import bundled_codex_path

TOOLS = ("ours", "ours-quick", "ours-thorough", "codex")
_PRIORITY = re.compile(r"^\[P\d\]\s*")


class NoVerdict(Exception):
    pass


def command_of(options):
    if options.tool == "codex":
        # A `review_model` in the user's configuration would beat `model`.
        models = {"model": options.model, "review_model": options.model}
        settings = models | {"model_reasoning_effort": options.effort}
        flags = [f"--config={name}={json.dumps(value)}" for name, value in settings.items()]
        return [
            bundled_codex_path(),
            "review",
            *("--commit", "HEAD"),
            *flags,
        ]
    flags = ["--model", options.model, "--effort", options.effort]
    flags += [f"--{depth}" for depth in options.tool.split("-")[1:]]
    flags += ["--summary", options.summary] if options.summary else []
    flags += ["--base", "base"] if options.implementer else ["--commit", "HEAD"]
    return [options.executable, "review", "--json", *flags]


def lifted_limits(executable, env):
    """An answerer may take hours. Each setting is tried first, as an older version refuses a newer one."""
    limits = {f"CODEX_WORKFLOW_{name}": "86400" for name in ("IDLE_TURN_SECONDS", "TURN_SECONDS")}
    return {
        name: value
        for name, value in limits.items()
        if not subprocess.run(
            [executable, "workflows"], env=env | {name: value}, capture_output=True
        ).returncode
    }


def our_findings(done):
    if done.returncode not in (0, 1) or not done.stdout:
        raise NoVerdict(done.stdout + done.stderr)
    view = json.loads(done.stdout)
    if len(view["findings"]) < view["counts"]["findings"]:
        raise NoVerdict("The view holds only the first page of the findings.")
    return [
        {name: each[name] for name in ("title", "body", "file", "line", "blocking", "severity", "support")}
        for each in view["findings"]
        if each["status"] == "open"
    ]


def codex_findings(done, review, checkout):
    """Codex has priorities and no blockers. Its prompt calls P0 blocking and P1 urgent, so both count."""
    # An answer that Codex cannot parse becomes a review with no findings and no verdict, and it exits 0.
    if done.returncode or not (review and review["overall_correctness"]):
        raise NoVerdict(done.stdout + done.stderr)
    findings = []
    for each in review["findings"]:
        file = Path(each["code_location"]["absolute_file_path"])
        findings.append(
            {
                "title": _PRIORITY.sub("", each["title"]),
                "body": each["body"],
                "file": (file.relative_to(checkout) if file.is_relative_to(checkout) else file).as_posix(),
                "line": each["code_location"]["line_range"]["start"],
                "blocking": each["priority"] in (0, 1),
            }
        )
    return findings
