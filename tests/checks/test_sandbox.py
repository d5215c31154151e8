"""Checks in the real sandbox: what they can reach, and what they leave."""

import shlex
import socket
import uuid
from pathlib import Path

import psutil
import pytest

from codex_workflow.codex import checking
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import SERVE, Client
from codex_workflow.testing.model import Shell
from tests.checks.kit import SOUND, declare, findings, statuses
from tests.codex.real import RealCodex, command_of
from tests.lifecycle.processes import eventually
from tests.support.limits import needs_linux_sandbox
from tests.support.namespaces import as_user

pytestmark = [
    needs_linux_sandbox,
    pytest.mark.usefixtures("sandbox"),
]
TOKEN = "ghp_" + "1eB7xQp0Lk9ZsW3vYt6RnM2cHd8JfA4uGi5o"
OWN_SERVER = """
import asyncio, http.server, threading, urllib.request
asyncio.run(asyncio.sleep(0))
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/src/a.py").read())
"""


def python(code):
    return f"python3 -c {shlex.quote(code)}"


def outputs(view):
    return {check["name"]: check["output"] for check in view["checks"]}


def marked(mark):
    return [process for process in psutil.process_iter() if command_of(process)[:1] == [mark]]


def left_in(state):
    return sorted(path.name for path in state.glob("copies/*/*"))


def test_a_check_has_a_loopback_of_its_own_and_nothing_of_the_users(agent, repo, env):
    repo.write(".gitignore", ".env\nnotes\n")
    repo.write(".codex/config.toml", 'sandbox_mode = "danger-full-access"\n')
    for name in (".env", "notes", "denied.txt", "../home/diary"):
        repo.write(name, f"hunter2 {name}")
    env["MY_VARIABLE"] = "hunter2"
    config = Path(env["CODEX_HOME"], "config.toml")
    config.write_text(
        f'default_permissions = "mine"\n{config.read_text()}\n[shell_environment_policy.set]\nA = "hunter2"\n'
        f'[permissions.mine.filesystem]\n":root" = "read"\n"{repo.path}/denied.txt" = "deny"\n'
    )
    closed = f".env denied.txt {repo.path}/notes {env['HOME']}/diary"
    with socket.create_server(("127.0.0.2", 0)) as ours:
        declare(
            repo,
            own=python(OWN_SERVER),
            ours=python(f"import socket; socket.create_connection({ours.getsockname()})"),
            files=f"env; cat {closed}; touch {repo.path}/made; ls -A",
        )
        view = agent.review(review_answer())
    assert statuses(view) == {"own": "passed", "ours": "failed_before", "files": "passed"}, outputs(view)
    assert "hunter2" not in outputs(view)["files"] and not (repo.path / "made").exists()
    assert outputs(view)["files"].endswith("\n.codex\n.codex-workflow.toml\n.git\n.gitignore\nREADME.md\nsrc")


def test_what_a_check_writes_is_seen_by_no_later_check_and_no_model(agent, repo, model, state):
    look = "cat src/a.py; git status --short; ls $HOME $TMPDIR/left"
    spoil = "echo spoilt > src/a.py && touch left $HOME/left $TMPDIR/left && rm -r .git/refs && chmod 0 src"
    declare(repo, before=look, spoil=f"echo spoilt > ../../project/src/a.py; {spoil}", after=look)
    view = agent.review(Shell("cat src/a.py; ls"), review_answer())
    assert statuses(view)["spoil"] == "passed"
    assert (
        outputs(view)["before"] == outputs(view)["after"] and "a = 1\n A src/a.py" in outputs(view)["after"]
    )
    assert model.requests[-1].tool_outputs[-1].endswith("a = 1\nREADME.md\nsrc\n")
    agent.restart()
    assert left_in(state) == ["manifest.json", "project", "use.json"]


def test_credentials_are_masked_in_the_files_and_in_the_output(agent, repo, state):
    repo.write("old.py", f"token = '{TOKEN}'\n")
    halves = f"printf 'token = %s\\033[1m%s\\n' {TOKEN[:20]} {TOKEN[20:]}"
    declare(repo, file=f"grep {TOKEN[:20]} old.py", printed=f"{halves}; test ! -e src/a.py")
    view = agent.review()
    assert statuses(view) == {"file": "failed_before", "printed": "failed"}
    assert "token = MASKED-" in outputs(view)["printed"]
    agent.restart()
    assert not [path for path in state.glob("*.*") if TOKEN.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("command", "status", "end"),
    [
        ("exit 124", "failed", "[Exit status 124.]"),
        ("kill -SEGV $$", "failed", "[Exit status 139.]"),
        ("trap '' TERM; kill 0; echo tidied", "passed", "tidied"),
        ("kill -KILL $PPID", "not_run", "exit status 137"),
    ],
)
def test_only_a_commands_own_end_counts(agent, repo, command, status, end):
    declare(repo, tests=f"test -e src/a.py || exit 0; {command}")
    (check,) = agent.review(review_answer())["checks"]
    assert check["status"] == status and check["output"].endswith(end)


def test_a_flood_keeps_its_start_and_its_end_in_bounded_memory(agent, repo):
    declare(repo, flood="echo first; yes $PWD/src | head -c $(cat size); echo; echo last")
    peaks = []
    for size in (100_000, 200_000_000):
        repo.write("size", str(size))
        output = outputs(agent.review(review_answer()))["flood"]
        assert output.startswith("first\n./src\n") and output.endswith("\nlast") and len(output) < 8100
        status = Path(f"/proc/{agent.bridge.process.pid}/status").read_text()
        peaks.append(int(status.partition("VmHWM:")[2].split()[0]))
    assert peaks[1] - peaks[0] < 100_000  # kB


@pytest.mark.parametrize("end", ["exit", "deadline", "cancel", "kill the bridge", "kill codex"])
def test_what_a_check_has_forked_ends_with_it(spawn, repo, model, env, state, tmp_path, end):
    mark = uuid.uuid4().hex
    idle = f"bash -c 'exec -a {mark} sleep 1000'"
    rest = "true" if end == "exit" else "echo forked; wait"
    declare(repo, forks=f"(setsid {idle} &); {idle} & touch $TMPDIR/left; {rest}")
    env["CODEX_WORKFLOW_CHECK_SECONDS"] = "0.5" if end == "deadline" else "600"
    env["TMPDIR"] = str(tmp_path)  # for the marks of a Codex that is killed
    model.enqueue(review_answer())
    bridge = spawn()
    bridge.call("session/attach", sessionId="s", cwd=str(repo.path))
    call = bridge.begin(
        "workflow/reviewOnly", sessionId="s", cwd=str(repo.path), implementationSummary="Done"
    )
    if end not in ("exit", "deadline"):
        event = bridge.notification("child/event", text="Check forks: forked")
        eventually(lambda: len(marked(mark)) == 2)
        forks = marked(mark)
    if end == "kill the bridge":
        bridge.process.kill()
        bridge.process.wait()
        env["CODEX_WORKFLOW_CHECK_SECONDS"] = "0.5"
        bridge = spawn()
        eventually(lambda: not marked(mark))
        call = bridge.begin("workflow/resume", sessionId="s", workflowId=event["workflowId"])
    elif end == "kill codex":
        next(p for p in forks[0].parents() if p.ppid() == bridge.process.pid).kill()
        bridge.notification("child/event", text="Codex exited; starting it again.")
        eventually(lambda: not {*forks} & {*marked(mark)})
    if end in ("cancel", "kill codex"):
        bridge.call("workflow/cancel", sessionId="s", workflowId=event["workflowId"])
    view = bridge.result(call)
    assert view["error"] is None and (view["checks"] or view["phase"] == "cancelled")
    eventually(lambda: not marked(mark))
    bridge.close()
    assert "scratch" not in left_in(state)


@pytest.mark.parametrize("root", [True, False])
def test_with_no_sandbox_only_the_user_can_have_checks_run(repo, model, env, tmp_path, root):
    def review():
        with Client(env, (*as_user(root, user_namespaces=False), *SERVE), cwd=tmp_path) as bridge:
            return bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done")

    mark = uuid.uuid4().hex
    declare(repo, tests=f"echo $MY_VARIABLE >&2; touch made; bash -c 'exec -a {mark} sleep 1000' & {SOUND}")
    repo.write("src/a.py", "BUG")
    env["MY_VARIABLE"] = "hunter2"
    model.enqueue(review_answer())
    view = review()
    assert (view["phase"], statuses(view)) == ("passed", {"tests": "not_run"})
    assert "cannot run a command here" in outputs(view)["tests"] and "tests was not run" in view["next"]
    env["CODEX_WORKFLOW_CHECKS_WITHOUT_SANDBOX"] = "run"
    view = review()
    assert findings(view) == [("check", "open")]
    assert outputs(view)["tests"] == "[This ran with no sandbox.]\n\nsrc/a.py:BUG\n[Exit status 3.]"
    assert not (repo.path / "made").exists()
    eventually(lambda: not marked(mark))


@pytest.fixture
def real(tmp_path, monkeypatch):
    with RealCodex.under(tmp_path, monkeypatch) as real:
        yield real


async def ending_of(real, **changes):
    (cwd := real.root / "scratch/project").mkdir()
    async with real.open() as client:
        return await client.run(real.sandbox(cwd, for_check=True, **changes), "true", 600, print)


@pytest.mark.parametrize(
    "setting",
    ["features.network_proxy=false", 'features.network_proxy={enabled=true,domains={"127.0.0.1"="allow"}}'],
)
async def test_no_check_starts_if_a_listener_of_ours_can_be_reached(real, monkeypatch, setting):
    """As when a policy beats our settings."""
    overrides = checking.overrides
    monkeypatch.setattr(checking, "overrides", lambda *given: [*overrides(*given), setting])
    ending = await ending_of(real)
    assert ending.unproven and "use the network" in ending.flaw


async def test_nor_if_the_users_proxy_settings_let_something_through(real):
    real.configure(tables='[features.network_proxy]\ndomains = { "example.com" = "allow" }')
    ending = await ending_of(real)
    assert ending.unproven and "features.network_proxy" in ending.flaw


async def test_a_private_folder_among_the_systems_own_is_closed_first(real):
    assert (await ending_of(real, private=("/usr/share",))).status == 0
