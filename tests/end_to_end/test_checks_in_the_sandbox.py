"""Checks in the real sandbox: what they can reach, and what they leave."""

import hashlib
import os
import socket
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from codex_workflow.codex import checking
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.client import SERVE, Client
from codex_workflow.testing.model import Shell
from tests.support.commands import parsed
from tests.support.declared_checks import SOUND, TOKEN, declare, findings, marked, outputs, python, statuses
from tests.support.limits import needs_linux_sandbox
from tests.support.namespaces import as_user
from tests.support.real_bridges import eventually
from tests.support.secrets import traces

pytestmark = [
    needs_linux_sandbox,
    pytest.mark.usefixtures("sandbox"),
]
OWN_SERVER = """
import asyncio, http.server, threading, urllib.request
asyncio.run(asyncio.sleep(0))
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/src/a.py").read())
"""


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


def test_a_check_can_use_unix_sockets_of_its_own_and_none_of_ours(agent, repo, tmp_path_factory):
    own = "import socket; s = socket.socket(1); s.bind('s'); s.listen(); socket.socket(1).connect('s')"
    names = {"path": str(tmp_path_factory.mktemp("s") / "s"), "abstract": f"\0{uuid.uuid4().hex}"}
    with ExitStack() as stack:
        for name in names.values():
            stack.enter_context(socket.create_server(name, family=socket.AF_UNIX))
        ours = {
            key: python(f"import socket; socket.socket(1).connect({name!r})") for key, name in names.items()
        }
        declare(repo, own=python(own), **ours)
        view = agent.review(review_answer())
    assert statuses(view) == {"own": "passed", "path": "failed_before", "abstract": "failed_before"}


def test_nor_one_in_a_folder_that_the_user_has_made_readable(agent, repo, env, tmp_path_factory):
    env["CODEX_WORKFLOW_READABLE"] = str(folder := tmp_path_factory.mktemp("s"))
    with socket.create_server(str(folder / "s"), family=socket.AF_UNIX):
        declare(repo, ours=python(f"import socket; socket.socket(1).connect('{folder}/s')"))
        assert statuses(agent.review(review_answer())) == {"ours": "failed_before"}


def test_of_what_a_check_writes_only_its_own_cache_is_seen_again(agent, repo, model, state):
    look = "cat src/a.py; git status --short; ls -A . $HOME $TMPDIR; cat $XDG_CACHE_HOME/kept"
    spoil = "echo cached > $XDG_CACHE_HOME/kept; touch left $HOME/left $TMPDIR/left"
    spoil += "; rm -r .git/refs; chmod 500 src"
    declare(repo, spoils=f"{look}; {spoil}", other=f"{look}; true")
    first = outputs(agent.review(Shell("cat src/a.py; ls"), review_answer()))
    assert first["spoils"] == first["other"] and "a = 1\n A src/a.py" in first["other"]
    assert model.requests[-1].tool_outputs[-1].endswith("a = 1\nREADME.md\nsrc\n")
    again = outputs(agent.review(review_answer(), newReviewRound=True))
    assert again["other"] == first["other"]
    assert again["spoils"] == first["spoils"].rpartition("\n")[0] + "\ncached"


def test_someone_elses_commits_neither_use_nor_leave_a_cache(command, repo, model):
    model.script = lambda request: review_answer()
    declare(repo, tests="cat src/a.py >> $XDG_CACHE_HOME/seen; cat $XDG_CACHE_HOME/seen")
    repo.git("switch", "-qc", "theirs")
    repo.write("src/a.py", "theirs\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    seen = []
    for text, words in (("one", ()), ("two", ("--commit", "theirs")), ("three", ())):
        repo.write("src/a.py", f"{text}\n")
        seen.append(outputs(parsed(command("review", "--json", *words)))["tests"])
    assert seen == ["one", "theirs", "one\nthree"]


def test_a_link_that_a_check_leaves_is_never_followed(agent, repo, tmp_path):
    """Each review meets what the check of the one before has left."""
    (outside := tmp_path / "outside").mkdir()
    (outside / "a.py").write_text("precious")
    repo.write("src/key.pem", "secret\n")
    for name in ("project", "project/src", "project/src/__pycache__", "home/.cache", "home", "last"):
        declare(repo, tests=(leaves := f"cd ..; rm -rf {name}; ln -s {outside} {name}"))
        repo.write("src/a.py", f"a = {name!r}")
        view = agent.review_only(review_answer(), reportOnly=True)
        assert (view["error"], [check["command"] for check in view["checks"]]) == (None, [leaves])
        assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("a.py", "precious")], name


def test_an_edit_of_the_same_size_is_never_hidden_by_bytecode(agent, repo):
    repo.write("src/a.py", "a = 0\n")
    declare(repo, tests=python("import src.a; print(src.a.a)"))
    for number in range(1, 4):
        repo.write("src/a.py", f"a = {number}\n")
        assert outputs(agent.review(review_answer()))["tests"] == str(number)


@pytest.mark.parametrize("subject", ["committed", "edited", "staged"])
def test_a_check_gets_the_real_bytes_and_nothing_keeps_or_is_sent_them(agent, repo, model, env, subject):
    files = {
        "fixture.py": f"token = '{TOKEN}'\n",
        ".env.test": "PASSWORD=open-sesame-731\n",
        "test.key": f"{TOKEN}\n",
    }
    for name, text in files.items():
        repo.write(name, text if subject == "committed" else "old = 1\n")
    digest = hashlib.sha256("".join(files.values()).encode()).hexdigest()
    reads = (
        f"python3 -c 'import fixture'; cat {' '.join(files)} | tee /dev/stderr | sha256sum | grep {digest}"
    )
    declare(repo, real=reads, red="rev .env.test; false")
    for name, text in files.items():
        repo.write(name, text)
    if subject == "staged":
        repo.git("add", "-A")
        repo.write("fixture.py", "other = 1\n")
    view = agent.review(review_answer(), staged=subject == "staged")
    assert statuses(view) == {"real": "passed", "red": "failed_before"}, outputs(view)
    assert "token = 'MASKED-" in outputs(view)["real"]
    agent.do("ask", {"answer": "Because."}, question="Why F1?")
    agent.restart()
    assert "137-emases" not in str([request.body for request in model.requests])
    assert TOKEN.encode() not in (left := traces(model, env)) and b"open-sesame-731" not in left


def test_a_credential_in_a_command_is_used_and_not_stored(agent, repo, model, env):
    declare(repo, tests=f"TOKEN={TOKEN}; echo $TOKEN | rev")
    view = agent.review(review_answer())
    assert outputs(view)["tests"] == TOKEN[::-1] and "MASKED-" in view["checks"][0]["command"]
    agent.restart()
    assert TOKEN.encode() not in traces(model, env)


def test_a_crash_leaves_a_secret_only_where_no_model_reads_and_only_until_the_next_review(
    spawn, repo, model, env, state
):
    repo.write(".env.test", "PASSWORD=open-sesame-731\n")
    declare(repo, waits="echo started; sleep 1000")
    bridge, where = spawn(), {"sessionId": "s", "cwd": str(repo.path)}
    bridge.call("session/attach", **where)
    bridge.begin("workflow/reviewOnly", **where, implementationSummary="Done")
    bridge.notification("child/event", text="Check waits: started")
    bridge.process.kill()
    bridge.process.wait()
    # The sandbox removes its mount points as it ends, and `rglob` would fail on one that has just gone.
    (left,) = (
        os.path.join(folder, ".env.test") for folder, _, names in os.walk(state) if ".env.test" in names
    )
    env["CODEX_WORKFLOW_CHECKS"] = "{}"
    model.enqueue(Shell(f"cat {left}"), review_answer())
    with spawn() as bridge:
        bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done")
    assert b"open-sesame-731" not in traces(model, env)


def test_copies_lie_under_a_plain_path_if_the_state_folders_has_a_space(agent, repo, env, tmp_path, model):
    env["CODEX_WORKFLOW_HOME"] = str(tmp_path / "Application Support")
    declare(repo, tests="test -d $(pwd)/src")
    view = agent.review(Shell("test -d $(pwd)/src && echo plain"), review_answer())
    assert statuses(view) == {"tests": "passed"} and "plain" in model.requests[-1].tool_outputs[-1]


def test_only_a_commands_own_end_counts(agent, repo):
    cases = {
        "exits": ("exit 124", "failed", "[Exit status 124.]"),
        "crashes": ("kill -SEGV $$", "failed", "[Exit status 139.]"),
        "tidies": ("trap '' TERM; kill 0; echo tidied", "passed", "tidied"),
        "kills": ("kill -KILL $PPID", "not_run", "exit status 137"),
    }
    declare(repo, **{name: f"test -e src/a.py || exit 0; {case[0]}" for name, case in cases.items()})
    view = agent.review(review_answer())
    for name, (_, status, end) in cases.items():
        assert statuses(view)[name] == status and outputs(view)[name].endswith(end), name


def test_a_flood_keeps_its_start_and_its_end_in_bounded_memory(agent, repo):
    declare(repo, flood="echo first; yes $PWD/src | head -c $(cat size); echo; echo last")
    peaks = []
    for size in (100_000, 80_000_000):
        repo.write("size", str(size))
        output = outputs(agent.review(review_answer()))["flood"]
        assert output.startswith("first\n./src\n") and output.endswith("\nlast") and len(output) < 8100
        status = Path(f"/proc/{agent.bridge.process.pid}/status").read_text()
        peaks.append(int(status.partition("VmHWM:")[2].split()[0]))
    assert peaks[1] - peaks[0] < 40_000  # kB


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
    assert (view["phase"], statuses(view)) == ("fixing", {"tests": "not_run"})
    assert "cannot run a command here" in view["findings"][0]["body"] and "trust" in view["next"]
    env["CODEX_WORKFLOW_CHECKS_WITHOUT_SANDBOX"] = "skip"
    view = review()
    assert view["phase"] == "passed" and "tests was not run" in view["next"]
    env["CODEX_WORKFLOW_CHECKS_WITHOUT_SANDBOX"] = "run"
    view = review()
    assert findings(view) == [("check", "open")]
    assert outputs(view)["tests"] == "src/a.py:BUG\n[Exit status 3.]" and view["checks"][0]["where"] == "copy"
    assert not (repo.path / "made").exists()
    eventually(lambda: not marked(mark))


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


async def test_the_probe_finds_out_whether_a_check_can_listen(real, monkeypatch):
    assert (await ending_of(real)).can_listen
    (real.root / "scratch/project").rmdir()
    overrides = checking.overrides
    monkeypatch.setattr(
        checking, "overrides", lambda *given: [o for o in overrides(*given) if "network" not in o[:60]]
    )
    assert not (await ending_of(real)).can_listen
