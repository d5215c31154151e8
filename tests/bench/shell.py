"""What our sandbox adds to each command that the Reviewer runs."""

import time
from functools import partial

from codex_cli_bin import bundled_codex_path

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Shell
from tests.bench.lab import reached
from tests.bench.measuring import expect, interleaved
from tests.bench.rows import row


def command(lab, runs):
    bridge = lab.bridge()

    def ours(repo):
        view = reached("passed", bridge.call("workflow/reviewOnly", **lab.request(repo)))
        expect(view["access"] == "run", "the sandbox is not proven here, so the Reviewer has no shell")

    def theirs(repo):
        lab.run(bundled_codex_path(), "exec", "--sandbox", "read-only", "Read app.py.", repo=repo)

    for measure, repo in (
        ("One shell command of the Reviewer", lab.repo),
        ("The same, with 100,000 ignored files, 1,000 of them `*.pem`", _cluttered(lab)),
    ):
        took, peer = interleaved(3 * runs, *(partial(_command_ms, lab, repo, run) for run in (ours, theirs)))
        yield row(measure, took, "ms", peer=peer, of="`codex exec`", times=1)


def _command_ms(lab, repo, run):
    """From the model's asking for the command to the next request, which must carry its output."""
    line, replies, moments = lab.change(repo).removeprefix("+"), [Shell("cat app.py"), review_answer()], []

    def script(request):
        moments.append(time.perf_counter())
        return replies.pop(0)

    lab.model.script = script
    run(repo)
    outputs = lab.model.requests[-1].tool_outputs
    expect(len(moments) == 2 and line + "\n" in outputs[0], outputs)
    return (moments[1] - moments[0]) * 1000


def _cluttered(lab):
    repo = lab.new_repo()
    repo.write(".gitignore", "node_modules/\n")
    repo.commit()
    for package in range(1000):
        folder = repo.write(f"node_modules/package{package}/key.pem", f"Key {package}\n").parent
        for number in range(99):
            (folder / f"module{number}.js").touch()
    return repo
