"""Any folder, and any size of change up to the limit. tests/workspace has the other shapes of repository."""

import json
import os
import re

import pytest

from codex_workflow.testing.answers import finding, met, resolved, review_answer, statuses
from codex_workflow.testing.client import SERVE, Client
from codex_workflow.testing.model import HttpError, Shell
from tests.support.git import Repo
from tests.support.limits import ACCESS, needs_git_sh, needs_linux_sandbox
from tests.support.looking import cat

pytestmark = pytest.mark.memory_codex


@pytest.mark.parametrize("shape", ["subfolder", "worktree", "no commits", "no git"])
def test_every_kind_of_folder_works(agent, repo, tmp_path, shape):
    folder = repo.path / "sub" if shape == "subfolder" else tmp_path / "other 项目"
    if shape == "worktree":
        repo.git("worktree", "add", "-q", "--detach", str(folder))
    elif shape == "no commits":
        Repo.init(folder)
    folder.mkdir(exist_ok=True)
    (folder / "说明 1.txt").write_text("你好\n", encoding="utf-8")
    view = agent.review_only(review_answer(), cwd=str(folder))
    assert view["phase"] == "passed" and view["coverage"]["reviewed"][0].endswith("说明 1.txt")
    assert "+你好" in agent.prompt
    (folder / "说明 1.txt").write_text("再见\n", encoding="utf-8")
    assert agent.do("status")["stale"]


@pytest.mark.parametrize(
    ("files", "lines", "part_bytes"),
    [(300, 10, 15_000), pytest.param(1, 20_000, 100_000, marks=pytest.mark.real_codex)],
)
def test_every_line_of_a_large_change_is_reviewed(agent, model, repo, env, files, lines, part_bytes):
    """The one file is larger than the 1 MiB that Codex takes as a prompt."""
    env |= {"CODEX_WORKFLOW_MAX_PARTS": "40", "CODEX_WORKFLOW_PART_BYTES": str(part_bytes)}
    for file in range(files):
        repo.write(f"src/m{file}.py", "".join(f"v_{file}_{n} = '{'x' * 42}'\n" for n in range(lines)))
    model.script = lambda request: review_answer()
    view = agent.review()
    shown = [
        name
        for request in model.requests
        for name in re.findall(r"^(?:\d+ )?\+(v_\w+)", request.prompt, re.M)
    ]
    assert len(shown) == len(set(shown)) == files * lines
    assert len(model.requests) > 10 and max(len(request.prompt) for request in model.requests) < 2**20
    assert (view["phase"], view["reviewCycles"], len(view["coverage"]["reviewed"])) == ("passed", 1, files)


def test_one_failed_part_means_no_verdict_and_is_all_that_resume_repeats(agent, env, model, repo):
    env |= {"CODEX_WORKFLOW_PART_BYTES": "4000", "CODEX_WORKFLOW_PARALLEL_PARTS": "1"}
    agent.plan()
    for name in "abc":
        repo.write(f"{name}.py", f"{name} = 1\n" * 400)
    view = agent.review(review_answer(criteria=met("C1")), review_answer(), HttpError(400))
    assert (view["phase"], view["latestReview"], view["error"]["kind"]) == ("executing", None, "model_error")
    view = agent.do("resume", review_answer(criteria=statuses("unmet", "C1")))
    assert len(model.requests) == 5 and "+c = 1" in agent.prompt and "+a = 1" not in agent.prompt
    assert (view["phase"], view["criteria"][0]["status"]) == ("fixing", "unmet")


def test_a_part_gets_and_settles_only_what_is_its_own(agent, env, model, repo):
    env |= {"CODEX_WORKFLOW_PART_BYTES": "4000", "CODEX_WORKFLOW_PARALLEL_PARTS": "1"}
    for name in "ab":
        repo.write(f"{name}/AGENTS.md", f"The rule of {name}.\n")
    repo.commit()

    def edit(value):
        for name in "ab":
            repo.write(f"{name}/code.py", f"{name} = {value}\n" * 200 * (3 - value))

    edit(1)
    agent.review(review_answer(findings=[finding(file="a/code.py")]), review_answer())
    assert [re.findall(r"rule of (\w)", request.prompt) for request in model.requests] == [["a"], ["b"]]
    edit(2)
    model.script = lambda asked: review_answer(earlierFindings=[] if "F1" in asked.prompt else resolved("F1"))
    assert agent.review()["findings"][0]["status"] == "open"
    assert "F1" not in agent.prompt


@pytest.mark.real_codex
@needs_linux_sandbox
def test_a_folder_that_may_not_be_listed_blinds_nobody(env, model, repo):
    repo.write(".gitignore", "volume/\n")
    repo.commit()
    for name in ("volume/data", "a.py", ".env.example", "app/[id]/.env.local", "keys/site.pem", ".aws/x/y"):
        repo.write(name, f"content of {name}\n")
    (repo.path / "volume").chmod(0)
    model.enqueue(Shell("cat a.py .env.example app/*/.env.local keys/site.pem .aws/x/y"), review_answer())
    as_a_user = ("setpriv", "--bounding-set", "-dac_override,-dac_read_search") if os.geteuid() == 0 else ()
    with Client(env, (*as_a_user, *SERVE)) as bridge:
        bridge.call("workflow/reviewOnly", cwd=str(repo.path), implementationSummary="x")
    (repo.path / "volume").chmod(0o700)
    assert re.findall(r"content of (\S+)", model.requests[-1].tool_outputs[0]) == ["a.py", ".env.example"]


def test_a_folder_that_is_gone_is_named(agent, repo, tmp_path):
    repo.write("a.py", "x = 1\n")
    agent.review(review_answer(findings=[finding()]))
    repo.path.rename(tmp_path / "elsewhere")
    assert "is gone" in str(agent.refused(agent.review))


def test_past_the_limit_the_largest_paths_are_named(agent, model, repo):
    repo.write("small.py", "x = 1\n")
    repo.write("dump.sql", "INSERT INTO t VALUES (1, 2, 3);\n" * 1_500_000)
    error = agent.refused(agent.review)
    assert (error.kind, "dump.sql" in str(error), model.requests) == ("too_large", True, [])


def test_many_long_findings_come_in_bounded_pages(bridge, model, repo):
    repo.write("a.py", "x = 1\n")
    findings = [finding(title=f"Fault {n}", body=f'"{n}" 很长\n' * 200) for n in range(200)]
    model.enqueue(review_answer(findings=findings))
    bridge.call("initialize")
    call = {
        "name": "codex_workflow_review_only",
        "arguments": {"cwd": str(repo.path), "implementationSummary": "x"},
    }
    bodies = []
    while call:
        result = bridge.call("tools/call", **call)
        page = result["structuredContent"]
        assert len(json.dumps(result, ensure_ascii=False, separators=(",", ":")).encode()) < 40_000
        assert page["outcome"] == "changes_requested"
        bodies += [found["body"] for found in page["findings"]]
        call = page["cursor"] and {"name": "codex_workflow_status", "arguments": {"cursor": page["cursor"]}}
    assert bodies == [found["body"] for found in findings]


@pytest.mark.real_codex
@needs_git_sh
def test_neither_we_nor_codex_run_the_users_git_filters(agent, model, repo, tmp_path):
    repo.write(".gitattributes", "*.py filter=spy\n")
    repo.write("a.py", "x = 1\n")
    repo.commit()
    repo.write("a.py", "x = 2\n")
    ran = tmp_path / "ran"
    repo.git("config", "filter.spy.clean", f": > '{ran.as_posix()}'; read line; echo \"$line\"")
    repo.git("remote", "add", "origin", "https://example.com/private-name.git")
    look = Shell("git diff") if ACCESS == "run" else cat("a.py")
    assert agent.review(look, review_answer())["phase"] == "passed"
    assert "x = 2" in str(model.requests[-1].tool_outputs)
    assert not ran.exists() and "private-name" not in json.dumps([request.body for request in model.requests])
    repo.git("status")
    assert ran.exists()
