import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from codex_workflow.testing.answers import finding, resolved, review_answer
from codex_workflow.testing.model import Shell
from tests.bench.quality import answer as client
from tests.bench.quality.cases import CASES, load_cases
from tests.support.limits import needs_sandbox

BENCH = (sys.executable, "-m", "tests.bench.quality")
ROOT = Path(__file__).parents[3]
LOOK = "git log --all --format=%s; git cat-file -t {fix}; cat .venv/bin/tool node_modules/left/index.js"


class Bench:
    """One case, whose clone has moved on to the fix and holds installed dependencies."""

    def __init__(self, folder, repo):
        self.folder, self.matches = folder, folder / "matches.toml"
        # Long enough to need a second page.
        repo.write("app.py", "".join(f"LIMIT_{number} = {number} / 0\n" for number in range(1000)))
        commit = repo.commit("The culprit")
        repo.write("app.py", "LIMIT = 1\n")
        self.fix = repo.commit("The cure")
        repo.write(".venv/bin/tool", f"#!{repo.path}/.venv/bin/python\n")
        repo.write("node_modules/left/index.js", "// installed\n")
        self.clone = repo.path
        (folder / "cases.toml").write_text(
            f'[[case]]\nname = "project"\nrepository = "example/project"\ncommit = "{commit}"\n'
            'set = "tuning"\n'
            f'defects = [{{file = "app.py", fix = "{self.fix}", text = "It divides by zero."}}, '
            '{file = "app.py", text = "Other."}]'
        )
        self.files = ("--cases", folder / "cases.toml", "--results", folder / "results")

    def start(self, tool, *flags, env=None):
        command = [*BENCH, "run", "project", tool, "--clones", self.folder, *self.files, *flags]
        return subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, encoding="utf-8")

    @contextmanager
    def relayed(self, tool, code=0):
        """Gives the client, as a function that reads on to the last page."""
        with self.start(tool, "--relay", self.folder / "relay") as runner:
            thread = runner.stdout.readline().split()[-1]

            def answer(verb, *tool, stdin=""):
                command = [sys.executable, self.folder / "relay" / "answer", verb, thread, *tool]
                done = subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8")
                assert len(done.stdout) <= 25_000
                return done.stdout + done.stderr + (answer("next") if "for the rest.]" in done.stdout else "")

            try:
                yield answer
            except BaseException:
                runner.terminate()
                raise
            runner.stdout.read()  # leaving the block closes the pipe, to which it still has a line to write
        assert runner.returncode == code

    def ask(self, action):
        command = [*BENCH, action, *self.files, "--matches", self.matches]
        return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")

    def results(self):
        return [json.loads(file.read_bytes()) for file in (self.folder / "results").glob("*.json")]


@pytest.fixture
def bench(tmp_path, repo):
    return Bench(tmp_path, repo)


def their_review(title, priority):
    place = {"absolute_file_path": "app.py", "line_range": {"start": 1, "end": 1}}
    found = {"title": f"[P{priority}] {title}", "body": "", "confidence_score": 1, "priority": priority}
    return {
        "findings": [found | {"code_location": place}],
        "overall_correctness": "patch is incorrect",
        "overall_explanation": "",
        "overall_confidence_score": 1,
    }


@needs_sandbox
@pytest.mark.extended
def test_both_tools_are_relayed_judged_and_reported(bench):
    with bench.relayed("ours") as answer:
        assert "Not sent: run `next`" in answer("reply", "final", stdin=json.dumps(review_answer()))
        first = answer("next")
        assert all(text in first for text in ("Tool: exec", "+LIMIT_999 =", "earlierFindings", "Page 2 of"))
        assert "Not sent" in answer("reply", "final", stdin='{"verdict": "pass"}')
        ours = review_answer(findings=[finding(title="Zero"), finding(title="Imagined")])
        assert "has ended" in answer("reply", "final", stdin=json.dumps(ours))
    with bench.relayed("codex") as answer:
        answer("next")
        look = json.dumps({"cmd": LOOK.format(fix=bench.fix) + "; true"})
        seen = answer("reply", "exec", stdin=f"text((await tools.exec_command({look})).output)")
        assert all(text in seen for text in ("The culprit", "fatal:", "/.venv/bin/python", "// installed"))
        assert not any(text in seen for text in ("The cure", str(bench.clone), "Tool: exec", "exec_command"))
        assert "has ended" in answer("reply", "final", stdin=json.dumps(their_review("Division", 2)))

    refusal, sheet = bench.ask("report"), bench.ask("judge").stdout
    assert (refusal.returncode, refusal.stdout) == (1, "") and "nobody has judged: 3" in refusal.stderr
    assert "It divides by zero." in sheet and not any(text in sheet for text in ("codex", "ours", "[P2]"))
    verdicts = {"Zero": '["D1"]', "Division": '["D1"]', "Imagined": "false"}
    found = [line[3:].split(": ") for line in sheet.splitlines() if line.startswith("## ")]
    bench.matches.write_text("".join(f"{identity} = {verdicts[title]}\n" for identity, title in found))
    table = bench.ask("report").stdout
    for row in (
        "| Measure | codex | ours |",
        "| Known defects | 2 | 2 (1.00x) |",
        "| … found | 1 | 1 (1.00x) |",
        "| … found as blockers | 0 | 1 |",
        "| Known defects that the project fixed | 1 | 1 (1.00x) |",
        "| … false, and blocking | 0 | 1 |",
        "| Requests | 2 | 1 (0.50x) |",
        "| Tokens | not measured | not measured |",
    ):
        assert row in table


@needs_sandbox
@pytest.mark.extended
def test_an_answer_that_codex_cannot_parse_is_not_a_clean_review(bench):
    with bench.relayed("codex", code=1) as answer:
        answer("next")
        answer("reply", "final", stdin="It divides by zero.")
    assert "Left out, with no verdict: project, codex" in bench.ask("report").stdout


@pytest.mark.parametrize(
    ("tool", "final"), [("ours", review_answer(findings=[finding()])), ("codex", their_review("Division", 1))]
)
@needs_sandbox
@pytest.mark.extended
def test_without_the_relay_the_users_own_codex_home_is_used(bench, env, model, tool, final):
    model.enqueue(Shell("cat README.md"), final)
    with bench.start(tool, "--effort", "medium", env=env) as runner:
        runner.communicate()
    (result,) = bench.results()
    assert [request.body["reasoning"]["effort"] for request in model.requests] == ["medium"] * 2
    assert [each["blocking"] for each in result["findings"]] == [True]
    assert len(result["requests"]) == 2 and "cat README.md" in result["commands"][0]["input"]
    assert result["tokens"] == sum(request["tokens"] for request in result["requests"]) > 0


@needs_sandbox
@pytest.mark.extended
def test_a_loop_goes_on_after_an_implementer_has_read_the_findings(bench, env, model):
    model.enqueue(review_answer(findings=[finding()]), review_answer(earlierFindings=resolved("F1")))
    with bench.start("ours", "--implementer", "grep 'An empty list' > app.py", env=env) as runner:
        runner.communicate()
    first, second = model.requests
    assert first.thread == second.thread and "+    An empty list raises" in second.prompt
    table = bench.ask("report").stdout
    assert "| Loops that passed | 1 |" in table and "| Rounds | 2 |" in table


def test_an_answerer_gets_a_few_threads_and_never_two_of_one_run(tmp_path):
    shutil.copy(client.__file__, tmp_path / "answer")
    for thread in ("a/1", "a/2", "b/1", "c/1", "d/1"):
        (tmp_path / thread).parent.mkdir(exist_ok=True)
        (tmp_path / f"{thread}-1.request").touch()

    def take(name):
        said = subprocess.check_output([sys.executable, tmp_path / "answer", "take", name], text=True)
        return said.removeprefix("Your thread is ").strip() if "Your" in said else None

    first = [take("first") for _ in range(4)]
    assert first[3] is None and len({thread[0] for thread in first[:3]}) == 3
    assert take("second") not in [*first, None]


def test_each_set_has_hard_and_sound_cases_in_four_languages():
    for name in ("tuning", "held_out"):
        cases = [case for case in load_cases(CASES).values() if case["set"] == name]
        hard = [case for case in cases if any("fix" in defect for defect in case["defects"].values())]
        assert (len(hard), len(cases) - len(hard), len({case["language"] for case in hard})) == (8, 3, 4)
        assert sum(len(case["defects"]) for case in hard) >= 40
