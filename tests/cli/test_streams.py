"""`review` gives its verdict whatever has become of its terminal and its standard streams."""

import os
import signal
import subprocess

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Hold
from tests.support.commands import BUGGY, PROGRAM, objection
from tests.support.limits import needs_signals
from tests.support.real_bridges import happened

pytestmark = needs_signals


@pytest.fixture
def options(env, repo):
    repo.write("stats.py", BUGGY)
    return {"env": env, "cwd": repo.path, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.mark.parametrize(("prefix", "code"), [(["nohup"], 0), ([], 2)])
def test_a_hangup_stops_a_review_unless_it_is_ignored(options, model, prefix, code):
    model.enqueue(hold := Hold(review_answer()))
    with subprocess.Popen(
        [*prefix, *PROGRAM, "review"],
        stdin=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # the tests may run under nohup
        **options,
    ) as child:
        happened(hold.arrived)
        os.killpg(child.pid, signal.SIGHUP)
        if prefix:
            hold.release()
        said = child.communicate()
    assert child.returncode == code, said


@pytest.mark.parametrize(
    ("rest", "answer", "code"),
    [
        (">&-", review_answer(), 0),
        ("2>&-", objection(), 1),
        ("--json <&- >&- 2>&-", review_answer(), 0),
        ("--plan - <&-", review_answer(), 2),
    ],
)
def test_a_closed_stream_does_not_change_the_exit_code(options, model, rest, answer, code):
    model.enqueue(answer)
    done = subprocess.run(["sh", "-c", f'"$@" review {rest}', "sh", *PROGRAM], **options)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    assert ("Empty input crashes" in done.stdout) == (code == 1)


@pytest.mark.parametrize("level", ["info", "debug"])
def test_nor_does_a_pipe_that_nobody_reads(options, env, model, level):
    env["CODEX_WORKFLOW_LOG_LEVEL"] = level
    env.pop("PYTHONUNBUFFERED", None)
    model.enqueue(review_answer())
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run([*PROGRAM, "review", "--json"], **options | {"stdout": pipe, "stderr": pipe})
    assert done.returncode == 0
