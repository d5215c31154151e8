"""Real Neovim, set up as the manual says, and real vscode-jsonrpc."""

import json
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from subprocess import PIPE

from codex_workflow.testing.answers import finding, resolved, review_answer
from codex_workflow.testing.model import Commentary, Hold
from tests.editors.kit import LSP, review
from tests.support.git import Repo
from tests.support.hosts import HOSTS, missing

HERE = Path(__file__).parent


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed: run .ci/editors")


def test_neovim(env, bridge, model, tmp_path):
    manual = (HERE.parents[1] / "docs/editors.md").read_text(encoding="utf-8")
    (setup := tmp_path / "init.lua").write_text(re.search("```lua\n(.*?)```", manual, re.DOTALL)[1])
    env["PATH"] = sysconfig.get_path("scripts") + os.pathsep + env["PATH"]
    repo = Repo.create(tmp_path / "我的 project")
    line = "    return '😀名'"
    file = repo.write("a b.py", f"def name():\n{line}\n")
    command = [
        program("nvim"),
        "--headless",
        "-n",
        "-i",
        "NONE",
        "-u",
        setup,
        "-S",
        HERE / "neovim.lua",
        file,
    ]

    with subprocess.Popen(command, env=env, cwd=repo.path, stdin=PIPE, stdout=PIPE, bufsize=0) as nvim:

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
        nvim.stdin.write(b"vim.cmd('3') vim.lsp.buf.code_action()\n")  # the first is the waiver
        assert shown() == {}
    assert nvim.returncode == 0
    view = bridge.call("workflow/status", cwd=str(repo.path))
    assert (view["phase"], view["findings"][0]["status"]) == ("passed", "waived")


def test_vscode_jsonrpc(env, model, repo, stats):
    if not (HOSTS / "editors/node_modules/vscode-jsonrpc").exists():
        missing("vscode-jsonrpc is not installed: run .ci/editors")
    holds = [Hold(first=Commentary("Thinking it over.")) for _ in range(2)]
    withdrawn = review_answer(earlierFindings=resolved("F1"))
    model.enqueue(review_answer(findings=[finding(title="名字错了")]), *holds, withdrawn)
    command = [program("node"), HERE / "plugin.cjs", HOSTS / "editors", repo.path, *LSP, "--stdio"]
    seen = json.loads(subprocess.run(command, env=env, stdout=PIPE, check=True).stdout)
    events, progress = seen.pop("events"), seen.pop("progress")
    assert seen == {
        "findings": ["名字错了"],
        "nativeCancel": -32800,
        "told": True,
        "commandCancel": -32800,
        "phase": "passed",
        "exitCode": 0,
    }
    assert set(events) == {"start", "activity", "end"}
    assert (progress[0], set(progress[1:-1]), progress[-1]) == ("begin", {"report"}, "end")
    for hold in holds:
        hold.closed.wait()
