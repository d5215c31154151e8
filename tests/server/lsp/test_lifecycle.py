"""The LSP lifecycle, and the native methods beside it."""

from pathlib import Path, PurePath

import psutil
import pytest

from codex_workflow.system.uris import local_path, uri_below
from codex_workflow.testing.answers import finding, review_answer
from codex_workflow.testing.client import Refused
from codex_workflow.testing.model import Hold
from codex_workflow_protocol.operations import OPERATIONS
from tests.support.editor import review

pytestmark = pytest.mark.memory_codex


def code_of(client, method, **params):
    with pytest.raises(Refused) as refusal:
        client.call(method, **params)
    return refusal.value.code


def test_lifecycle(launch_editor, repo):
    editor = launch_editor("--stdio", "--clientProcessId=1")
    assert code_of(editor, "workspace/executeCommand", command="codex-workflow.review") == -32002
    assert code_of(editor, "initialize", rootUri=7) == -32602
    result = editor.call("initialize", processId=None, rootUri=repo.path.as_uri(), capabilities=[])
    assert "codex-workflow.review" in result["capabilities"]["executeCommandProvider"]["commands"]
    assert code_of(editor, "initialize", capabilities={}) == -32600
    editor.notify("initialized")
    editor.notify("$/setTrace", value="off")
    editor.notify("textDocument/didOpen", textDocument="nonsense")
    assert code_of(editor, "textDocument/hover") == -32601
    assert editor.call("shutdown") is None
    assert [code_of(editor, m) for m in ("workflow/list", "textDocument/codeAction", "shutdown")] == [
        -32600
    ] * 3
    editor.notify("exit")
    assert editor.process.wait() == 0
    assert editor.unread == []


def test_exit_without_shutdown_is_a_failure(launch_editor):
    editor = launch_editor()
    editor.notify("exit")
    assert editor.process.wait() == 1


def test_every_native_method_needs_no_handshake(launch_editor):
    plugin = launch_editor()
    for method in OPERATIONS.keys() - {"shutdown"}:
        assert code_of(plugin, method, noSuchField=1) == -32602, method
    assert plugin.call("workflow/list") == {"workflows": []}
    plugin.close()
    assert plugin.process.returncode == 0


def test_shutdown_parks_a_review(editor, model, stats, bridge):
    model.enqueue(hold := Hold(review_answer()))
    running = editor.begin_command("review")
    hold.arrived.wait()
    assert editor.call("shutdown") is None
    view = editor.result(running)
    assert (view["processState"], view["continuation"]["available"]) == ("waiting", True)


def test_bad_settings_are_reported_and_can_be_repaired(launch_editor, env, bridge, model, repo, stats):
    review(bridge, model, repo, finding(file="stats.py", line=2))
    settings = Path(env["CODEX_WORKFLOW_HOME"], "config.toml")
    settings.write_text("max_review_cycels = 2\n")
    editor = launch_editor().start(repo.path)
    assert "max_review_cycels" in editor.message()
    settings.unlink()
    editor.sees({stats: {"F1": 1}})
    children = psutil.Process(editor.process.pid).children(recursive=True)
    assert not [child for child in children if "codex" in child.name()]


@pytest.mark.parametrize(
    ("uri", "windows", "path"),
    [
        ("file:///c%3A/My%20Code/%E9%A1%B9%E7%9B%AE", True, "C:\\My Code\\项目"),
        ("file:///C:/code/a+b.py", True, "C:\\code\\a+b.py"),
        ("file://server/share/a.py", True, "\\\\server\\share\\a.py"),
        ("file:///home/a%23b/项目", False, "/home/a#b/项目"),
        ("file://localhost/c:/a", False, "/c:/a"),
        ("file:/home/a", False, "/home/a"),
        ("file://server/a", False, None),
        ("file://", False, None),
        ("file://[/a", False, None),
        ("file:///a%00", False, None),
        ("untitled:Untitled-1", False, None),
    ],
)
def test_uris(uri, windows, path):
    assert local_path(uri, windows) == path


def test_a_uri_keeps_the_spelling_of_its_folder():
    assert uri_below("file:///c%3A/", PurePath("a b", "#项.py")) == "file:///c%3A/a%20b/%23%E9%A1%B9.py"
