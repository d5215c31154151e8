"""Findings of reviews run by another process, as the editor sees them."""

import json

import pytest

from codex_workflow.testing.answers import finding, plan_answer, resolved, review_answer, statuses
from codex_workflow.testing.model import Hold
from tests.support.commands import BUGGY, FIXED
from tests.support.editor import review
from tests.support.git import Repo
from tests.support.limits import needs_links

pytestmark = pytest.mark.memory_codex

AT_STATS = finding(file="stats.py", line=2)


@pytest.mark.real_codex
def test_findings_appear_and_only_changed_files_are_sent_again(editor, bridge, model, repo, stats):
    other = repo.write("文档 #1/a b.py", "\ufeff\t名 = '😀'  \r\nx = 1\r\n")
    note = finding(file="文档 #1/a b.py", line=1, severity="low", title="Name", body="Use \x1b[2J English.")
    view = review(bridge, model, repo, AT_STATS, note)
    editor.sees({stats: {"F1": 1}, other: {"F2": 0}})
    assert editor.shown[other.as_uri()] == [
        {
            "range": {"start": {"line": 0, "character": 1}, "end": {"line": 0, "character": 9}},
            "severity": 3,
            "source": "codex-workflow",
            "code": "F2",
            "message": "F2 (low, optional): Name\nUse \\x1b[2J English.",
            "data": {"workflowId": view["id"], "id": "F2"},
        }
    ]
    assert editor.shown[stats.as_uri()][0]["severity"] == 1

    repo.write("stats.py", FIXED)
    review(bridge, model, repo, earlierFindings=resolved("F1"))
    editor.sees({other: {"F2": 0}})
    assert editor.published.count(other.as_uri()) == 1

    bridge.call("workflow/decide", workflowId=view["id"], decision="accept", sessionId="agent")
    editor.sees({})


def test_a_finding_follows_its_line(editor, bridge, model, repo, stats):
    review(bridge, model, repo, AT_STATS)
    editor.sees({stats: {"F1": 1}})
    repo.write("stats.py", "# on disk\n" + BUGGY)
    editor.sees({stats: {"F1": 2}})

    spelling = stats.as_uri().replace("stats", "%73tats")
    editor.open(spelling, "\n" * 5 + BUGGY)
    editor.sees({spelling: {"F1": 6}})
    editor.edit(spelling, "\n" * 5 + FIXED)
    editor.until(lambda: editor.shown[spelling][0]["range"]["end"]["character"] == len(FIXED.split("\n")[1]))
    editor.sees({spelling: {"F1": 6}})
    editor.edit(spelling, "")
    editor.sees({spelling: {"F1": 0}})
    editor.notify("textDocument/didClose", textDocument={"uri": spelling})
    editor.sees({stats: {"F1": 2}})


@needs_links
def test_what_has_no_place_is_shown_on_the_change(editor, bridge, model, repo, tmp_path):
    (tmp_path / "outside.py").write_text(BUGGY)
    (repo.path / "link.py").symlink_to(tmp_path / "outside.py")
    model.enqueue(plan_answer())
    ours = {"workflowId": bridge.call("workflow/start", cwd=str(repo.path), task="Add mean")["id"]}
    stats = repo.write("stats.py", BUGGY)
    readme = repo.path / "README.md"
    places = [
        (None, None),
        ("gone.py", 2),
        ("../outside.py", 2),
        (str(tmp_path / "outside.py"), 2),
        ("link.py", 2),
        ("README.md", None),
        ("README.md", 99),
    ]
    findings = [finding(file=file, line=line, title=f"Fault {file} {line}") for file, line in places]
    model.enqueue(
        review_answer(findings=findings, criteria=statuses("unmet", "C1", note="No test.")), {"conflicts": []}
    )
    bridge.call("workflow/review", **ours, implementationSummary="Done")
    editor.sees({stats: dict.fromkeys(["F1", "F2", "F3", "F4", "F5", "C1"], 0), readme: {"F6": 0, "F7": 0}})
    said = {d["code"]: d["message"] for shown in editor.shown.values() for d in shown}
    assert "gone.py:2" in said["F2"] and "README.md:99" in said["F7"] and "not found" in said["F7"]
    assert "No test." in said["C1"] and "as a whole" in said["C1"]

    bridge.call("workflow/cancel", **ours)
    editor.sees({})


@needs_links
def test_which_folders_show_a_finding(launch_editor, bridge, model, tmp_path):
    first, second = Repo.create(tmp_path / "all/one"), Repo.create(tmp_path / "all/one-more")
    files = [repo.write("src/stats.py", BUGGY) for repo in (first, second)]
    for repo in (first, second):
        review(bridge, model, repo, finding(file="src/stats.py", line=2), session=repo.path.name)
    (link := tmp_path / "我的 link").symlink_to(first.path)
    marks = {"F1": 1}

    def move(added, removed):
        event = {"added": [{"uri": added.as_uri()}], "removed": [{"uri": removed.as_uri()}]}
        editor.notify("workspace/didChangeWorkspaceFolders", event=event)

    editor = launch_editor().start(rootUri=(first.path / "src").as_uri())
    editor.sees({files[0]: marks})
    move(tmp_path / "all", first.path / "src")
    editor.sees({files[0]: marks, files[1]: marks})
    move(link, tmp_path / "all")
    editor.sees({link / "src/stats.py": marks})
    move(tmp_path / "missing", link)
    editor.sees({})
    above = Repo.init(tmp_path / "all")  # like a home folder under git: its file brings in nothing below
    editor.open((above.path / "README.md").as_uri(), "")
    editor.open(files[1].as_uri(), BUGGY)
    editor.sees({files[1]: marks})


def test_an_outer_review_shows_in_a_nested_repository(launch_editor, bridge, model, repo):
    inner = Repo.create(repo.path / "inner")
    repo.commit()
    repo.write("stats.py", BUGGY)
    review(bridge, model, repo, AT_STATS | {"severity": "low"}, session="outside")
    file = inner.write("stats.py", BUGGY)
    review(bridge, model, repo, finding(file="inner/stats.py", line=2), session="inside")
    launch_editor().start(inner.path).sees({file: {"F1": 1}})


def test_a_blocked_workflows_finding_is_shown_once_until_some_review_settles_it(
    env, launch_editor, spawn, command, model, repo, stats
):
    env["CODEX_WORKFLOW_MAX_REVIEW_CYCLES"] = "1"
    bridge, editor = spawn(), launch_editor().start(repo.path)
    assert review(bridge, model, repo, AT_STATS)["phase"] == "blocked"
    editor.sees({stats: {"F1": 1}})
    assert "Waiting for you" in editor.shown[stats.as_uri()][0]["message"]

    repo.commit()
    other = repo.write("other.py", BUGGY)
    model.enqueue(review_answer(findings=[finding(file="other.py", line=1, severity="low")]))
    later = json.loads(command("review", "--json").stdout)
    editor.sees({stats: {"F1": 1}, other: {"F2": 0}})
    assert [shown["data"]["workflowId"] for shown in editor.shown[stats.as_uri()]] == [later["id"]]

    repo.write("third.py", FIXED)
    model.enqueue(review_answer(earlierFindings=resolved("F1")))
    assert command("review", "--new").returncode == 0
    editor.sees({})


def test_two_thousand_findings(editor, bridge, model, repo):
    text = "".join(f"value_{line} = {line}\n" for line in range(100))
    files = [repo.write(f"f{number}.py", text) for number in range(20)]
    findings = [finding(file=f.name, line=n + 1, title=f"Fault {n}") for f in files for n in range(100)]
    review(bridge, model, repo, *findings)
    expected = {f: {f"F{100 * i + n + 1}": n for n in range(100)} for i, f in enumerate(files)}
    editor.sees(expected)
    editor.open(files[0].as_uri(), "\n" + text)
    editor.sees(expected | {files[0]: {f"F{n}": n for n in range(1, 101)}})
    assert len(editor.published) == 21


def test_the_run_of_another_process_shows_until_that_process_dies(editor, bridge, model, repo, stats):
    model.enqueue(Hold())
    bridge.begin("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="Done")
    begun = editor.progress(kind="begin", cancellable=False)
    editor.progress(kind="report", message="Reviewing 1 file.")
    bridge.process.kill()
    assert editor.progress(kind="end")["token"] == begun["token"]
