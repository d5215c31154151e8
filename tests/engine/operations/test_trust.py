"""Checks that a person has allowed to run outside the sandbox."""

import re
import socket
import uuid

import mcp
import pytest
from mcp.types import ElicitResult

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import SERVE, Refused
from tests.support.commands import parsed
from tests.support.declared_checks import SOUND, declare, marked, outputs, python, statuses
from tests.support.limits import needs_linux_sandbox
from tests.support.real_bridges import eventually
from tests.support.secrets import traces

pytestmark = [needs_linux_sandbox, pytest.mark.usefixtures("sandbox"), pytest.mark.memory_codex]


@pytest.fixture(autouse=True)
def agreeable(model):
    model.script = lambda request: review_answer()


@pytest.fixture
def service(repo, env):
    """Declares a check that needs a service, a variable and an ignored `.env`."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        repo.write(".gitignore", ".env\n")
        repo.write(".env", f"PORT={server.getsockname()[1]}\n")
        env["HOST"] = "127.0.0.1"
        connect = python(
            "import os, socket; socket.create_connection((os.environ['HOST'], os.environ['PORT']))"
        )
        declare(repo, tests=f"set -ae; . ./.env; {connect}; {SOUND}", lint="true")
        yield


def review(command, *words, status=0):
    return parsed(command("review", "--json", *words), status)


def places(view):
    return [check["where"] for check in view["checks"]]


@pytest.mark.real_codex
def test_trust_lets_a_check_reach_a_service_and_it_still_gates(command, repo, model, service):
    assert statuses(review(command, status=1))["tests"] == "failed_before"
    said = " ".join(command("trust", "tests").stdout.split())
    assert "Trusted tests:" in said and "Sandboxed lint:" in said and "before anyone has read it" in said
    assert places(review(command)) == ["folder", "sandbox"] and len(model.requests) == 1
    assert "tests passed in your folder" in command("verify").stdout
    repo.write("src/a.py", "BUG\n")
    assert statuses(review(command, status=1))["tests"] == "failed"
    repo.write("src/a.py", "mended\n")
    command("trust", "--revoke")
    assert statuses(review(command, status=1))["tests"] == "failed_before"


def test_an_index_that_differs_from_the_files_is_checked_in_a_copy(command, repo, service):
    command("trust")
    repo.write("src/a.py", "BUG\n")
    repo.git("add", "-A")
    repo.write("src/a.py", "sound, but not staged\n")
    view = review(command, "--staged", status=1)
    assert places(view) == ["copy", "copy"] and outputs(view)["tests"].startswith("src/a.py:BUG")


def test_trust_is_only_for_what_is_in_the_users_folder(command, repo, service):
    command("trust")
    repo.git("switch", "-qc", "theirs")
    repo.commit()
    repo.git("switch", "-q", "main")
    view = review(command, "--commit", "theirs", status=1)
    assert places(view) == ["sandbox", "sandbox"] and "check the commits out" in view["findings"][0]["body"]
    repo.git("switch", "-q", "theirs")
    assert places(review(command, "--commit", "theirs")) == ["folder", "folder"]


def test_a_changed_command_and_another_repository_need_trust_again(command, repo, tmp_path):
    declare(repo, tests="true")
    command("trust")
    repo.git("clone", "-q", ".", str(other := tmp_path / "other"))
    (other / "new.py").write_text("new = 1\n")
    assert places(parsed(command("review", "--json", cwd=other))) == ["sandbox"]
    declare(repo, tests="true again")
    repo.write("src/b.py", "b = 1\n")
    assert places(review(command)) == ["sandbox"]


@pytest.mark.parametrize("edit", ["echo fixed > src/a.py", "touch src/new.py"])
def test_its_result_counts_only_if_the_files_stayed_the_same(command, repo, edit):
    declare(repo, tests=edit)
    command("trust")
    view = review(command, status=1)
    assert statuses(view) == {"tests": "failed"} and "changed while it ran" in outputs(view)["tests"]


def test_the_projects_own_programs_come_first(command, repo):
    repo.write(".gitignore", ".venv\n")
    repo.write(".venv/pyvenv.cfg", "")
    repo.write(".venv/bin/tool", "#!/bin/sh\n").chmod(0o755)
    declare(repo, tests="tool")
    command("trust")
    assert statuses(review(command)) == {"tests": "passed"}


def test_only_a_person_trusts_and_anyone_revokes(command, agent, env, service):
    assert statuses(agent.review())["tests"] == "failed_before"
    with pytest.raises(Refused, match="Ask the user to run `codex-workflow trust tests`"):
        agent.do("decide", decision="trust")
    env["CLAUDECODE"] = "1"
    assert "Only a person" in command("trust").stderr
    assert parsed(command("trust", "--revoke", "--json"))["trusted"] == []
    assert statuses(agent.review())["tests"] == "failed_before"


def test_what_cannot_be_trusted_is_named(command, repo):
    assert "no checks to trust" in command("trust").stderr
    declare(repo, tests="true")
    assert "no check 'test'. It has tests." in command("trust", "test").stderr


@pytest.mark.parametrize("end", ["exit", "deadline", "cancel", "kill"])
def test_a_trusted_check_leaves_nothing_running(spawn, command, repo, env, end):
    mark = uuid.uuid4().hex
    idle = f"bash -c 'exec -a {mark} sleep 1000'"
    declare(repo, forks=f"(setsid {idle} &); {idle} & {'true' if end == 'exit' else 'echo forked; wait'}")
    command("trust")
    env["CODEX_WORKFLOW_CHECK_SECONDS"] = "0.5" if end == "deadline" else "600"
    bridge, where = spawn(), {"sessionId": "s", "cwd": str(repo.path)}
    bridge.call("session/attach", **where)
    call = bridge.begin("workflow/reviewOnly", **where, implementationSummary="Done")
    if end in ("cancel", "kill"):
        event = bridge.notification("child/event", text="Check forks: forked")
        eventually(lambda: len(marked(mark)) == 2)
    if end == "kill":
        bridge.process.kill()
        eventually(lambda: not marked(mark))
        return
    if end == "cancel":
        bridge.call("workflow/cancel", sessionId="s", workflowId=event["workflowId"])
    assert bridge.result(call)["error"] is None and not marked(mark)


@pytest.mark.parametrize("era", ["2026-07-28", "legacy"])
async def test_the_host_asks_the_user_for_it(agent, env, service, era):
    async def ask(context, params):
        shown.append(params.message)
        return ElicitResult(action="accept", content={"confirm": len(shown) > 1})

    shown, arguments = [], {"workflowId": agent.review()["id"], "decision": "trust"}
    server = mcp.StdioServerParameters(command=SERVE[0], args=list(SERVE[1:]), env=env)
    async with mcp.Client(server, mode=era, elicitation_callback=ask) as client:
        for status in ("failed_before", "passed"):
            await client.call_tool("codex_workflow_decide", arguments)
            assert statuses(agent.review())["tests"] == status
    assert "outside the sandbox" in shown[0] and "tests: set -ae" in shown[0] and "lint" not in shown[0]


@pytest.mark.real_codex
def test_the_users_own_secrets_are_masked_in_its_output(command, repo, model, env):
    repo.write(".gitignore", ".env\n")
    repo.write(".env", "DB_PASSWORD=correct-horse-staple\n")
    env["DEPLOY_TOKEN"] = "purple-monkey-dishwasher"
    declare(repo, tests=". ./.env; echo saw $DB_PASSWORD and $DEPLOY_TOKEN")
    command("trust")
    assert re.fullmatch(r"saw MASKED-\S+ and MASKED-\S+", outputs(review(command))["tests"])
    assert not re.search(rb"correct-horse|purple-monkey", traces(model, env))
