"""Real Neovim, set up as the manual says, and real vscode-jsonrpc."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from subprocess import PIPE

from codex_workflow.testing.answers import (
    finding,
    met,
    plan_answer,
    question,
    reply_answer,
    resolved,
    review_answer,
    statuses,
)
from codex_workflow.testing.model import Commentary, Hold
from tests.support.editor import LSP, review
from tests.support.git import Repo
from tests.support.hosts import HOSTS, missing
from tests.support.paths import ROOT

HERE = Path(__file__).parent


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed: run .ci/editors")


@contextmanager
def neovim(env, repo, file, setup=None):
    if setup is None:
        manual = (ROOT / "docs/hosts.md").read_text(encoding="utf-8")
        setup = repo.path.parent / "init.lua"
        setup.write_text(re.search("```lua\n(.*?)```", manual, re.DOTALL)[1])
    env["PATH"] = sysconfig.get_path("scripts") + os.pathsep + env["PATH"]
    command = [program("nvim"), "--headless", "-n", "-i", "NONE", "-u", setup, "-S", HERE / "neovim.lua"]
    with subprocess.Popen(
        [*command, file], env=env, cwd=repo.path, stdin=PIPE, stdout=PIPE, bufsize=0
    ) as nvim:
        yield nvim
    assert nvim.returncode == 0


def next_message(nvim, lua=None):
    if lua:
        nvim.stdin.write(f"{lua}\n".encode())
    return next(news for line in nvim.stdout if isinstance(news := json.loads(line), str))


def test_neovim(env, bridge, model, tmp_path):
    repo = Repo.create(tmp_path / "我的 project")
    line = "    return '😀名'"
    with neovim(env, repo, repo.write("a b.py", f"def name():\n{line}\n")) as nvim:

        def shown():
            return json.loads(nvim.stdout.readline())

        def at(row):  # Neovim counts bytes, so this checks our UTF-16 columns
            return [row, 4, len(line.encode()), 1]

        review(bridge, model, repo, finding(file="a b.py", line=2, title="名字错了", body=""))
        assert shown() == {"F1 (high, blocking): 名字错了": at(1)}
        nvim.stdin.write(b"vim.api.nvim_buf_set_lines(0, 0, 0, true, {'# new'})\n")
        assert shown() == {"F1 (high, blocking): 名字错了": at(2)}
        repo.write("test_name.py", "pass\n")
        review(bridge, model, repo, earlierFindings=resolved("F1"))
        assert shown() == {}

        repo.write("test_name.py", "assert True\n")
        model.enqueue(review_answer(findings=[finding(file="a b.py", line=2, title="Again", body="")]))
        nvim.stdin.write(b"vim.cmd('new') vim.cmd('CodexReview') vim.cmd('close')\n")
        assert shown() == {"F1 (high, blocking): Again": at(2)}
        nvim.stdin.write(b"vim.cmd('3') Act('Waive')\n")
        assert shown() == {}
    view = bridge.call("workflow/status", cwd=str(repo.path))
    assert (view["phase"], view["findings"][0]["status"]) == ("passed", "waived")


def test_neovims_released_setup_prompts_for_words_and_shows_a_whole_answer(env, model, repo, stats):
    answer = "\n".join(f"Reason {number}: {'so ' * 30}it is." for number in range(30))
    standing = review_answer(earlierFindings=statuses("open", "F1"))
    model.enqueue(review_answer(findings=[finding(file="stats.py", line=1)]))
    model.enqueue(*[reply_answer(answer)] * 3, standing, standing)
    with neovim(env, repo, stats, HERE / "neovim_released.lua") as nvim:
        told = partial(next_message, nvim)
        nvim.stdin.write(b"vim.cmd('CodexReview') TellMessages()\n")
        assert {type(json.loads(nvim.stdout.readline())) for _ in range(2)} == {str, dict}  # in either order
        for lua, words, outcome in [
            (r"Act('Ask', 'Is it real?\r')", "About F1: Is it real?", answer),
            (r"Act('Ask', '\r')", "About F1: Why does it matter", answer),
            (r"Act('Ask', '\27') vim.cmd('CodexAsk and the rest?')", "and the rest?", answer),  # Escape
            (r"Act('Dispute', 'It is never empty.\r')", "It is never empty.", "1 blocker to fix."),
            (r"vim.fn.inputlist = function() return 3 end Act('Dispute', '\r')", "is intended", "Blocked"),
        ]:
            assert outcome in told(lua)
            assert words in model.requests[-1].prompt
        assert "The task is amended" in told("vim.cmd('CodexAmend allow no empty list')")
        model.enqueue(review_answer(earlierFindings=resolved("F1")))
        assert "The report has no findings." in told("vim.cmd('CodexReport the division')")
        assert "the division" in model.requests[-1].prompt


def test_neovim_plans_and_is_told_of_an_unsaved_fix(env, model, repo):
    stats = repo.write("stats.py", "")
    repo.commit()
    model.enqueue(plan_answer(questions=[question()]), plan_answer())
    model.enqueue(review_answer(criteria=statuses("unmet", "C1")), reply_answer("It is so."))
    model.enqueue(review_answer(criteria=met("C1")))
    with neovim(env, repo, stats) as nvim:
        told = partial(next_message, nvim)
        assert "plan is ready" in told(r"TellMessages() Type('Add mean', '2') vim.cmd('CodexPlan')")
        assert "PostgreSQL" in model.requests[-1].prompt.partition("Which database?")[2]
        assert "C1 (unchecked): The change does" in told("vim.cmd('CodexShow')")
        edit = "vim.api.nvim_buf_set_lines(0, 0, -1, true, {'%s'})"
        assert "1 blocker to fix" in told(f"{edit % 'bug'} vim.cmd('silent write') vim.cmd('CodexReview')")
        told("Await(function() return #vim.diagnostic.get(0) == 1 end)")
        assert "It is so." in told("Type('Sure?') Act('Ask')")
        assert "About C1: Sure?" in model.requests[-1].prompt

        assert "stats.py is unsaved" in told(f"{edit % 'fix'} vim.cmd('CodexReview')")
        assert re.search("stats.py is unsaved.* 1 blocker to fix", told())
        assert told("vim.cmd('silent write') vim.cmd('CodexReview')").endswith("workflow: The review passed.")
        told("Await(function() return vim.g.codex_status == 'Codex: passed' end)")


def test_vscode_jsonrpc(env, model, repo, stats):
    if not (HOSTS / "editors/node_modules/vscode-jsonrpc").exists():
        missing("vscode-jsonrpc is not installed: run .ci/editors")
    holds = [Hold(first=Commentary("Thinking it over.")) for _ in range(2)]
    withdrawn = review_answer(earlierFindings=resolved("F1"))
    model.enqueue(review_answer(findings=[finding(title="名字错了")]), *holds, withdrawn)
    model.enqueue(reply_answer("名字\n" * 1000))
    command = [program("node"), HERE / "plugin.cjs", HOSTS / "editors", repo.path, *LSP, "--stdio"]
    seen = json.loads(subprocess.run(command, env=env, stdout=PIPE, check=True).stdout)
    events, progress = seen.pop("events"), seen.pop("progress")
    assert seen == {
        "findings": ["名字错了"],
        "nativeCancel": -32800,
        "told": True,
        "commandCancel": -32800,
        "phase": "passed",
        "answer": "名字\n" * 1000,
        "exitCode": 0,
    }
    assert set(events) == {"start", "activity", "end"}
    assert (progress[0], set(progress[1:-1]), progress[-1]) == ("begin", {"report"}, "end")
    for hold in holds:
        hold.closed.wait()
