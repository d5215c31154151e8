"""What the first request holds, so that the Reviewer need not fetch it."""

import json
import re

import pytest

from codex_workflow.review.instructions import prompt_file
from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import ToolCall
from tests.support.git import Repo
from tests.support.limits import needs_sandbox

pytestmark = pytest.mark.memory_codex

SHAPES = {
    "py": ("def {}():\n", "    {}\n", ""),
    "js": ("export const {} = () => {{\n", "  {};\n", "};\n"),
    "go": ("func {}() {{\n", "\t{}\n", "}\n"),
    "rs": ("fn {}() {{\n", "    {};\n", "}\n"),
    "c": ("static int *{}(void) {{\n", "  {};\n", "}\n"),
}
IMPORTS = {"py": "from money import *\n", "js": "import * from './money';\n", "rs": "use money::*;\n"}


def function(suffix, name, *statements):
    head, line, tail = SHAPES[suffix]
    return head.format(name) + "".join(map(line.format, statements)) + tail


def numbers_are_true(repo: Repo, prompt):
    """Every numbered line of the prompt is that line of its file."""
    shown = 0
    for path, body in re.findall(r"(?m)^\+\+\+ b/(.+)\n((?:(?!\+\+\+ |--- |```).*\n)*)", prompt):
        lines = (repo.path / path).read_text().split("\n")
        for number, text in re.findall(r"(?m)^(\d+) [+ ](.*)", body):
            assert lines[int(number) - 1] == text
            shown += 1
    return shown


@pytest.mark.parametrize("suffix", SHAPES)
def test_the_function_its_callers_and_its_callees_are_shown(suffix, agent, repo):
    def module(middle):
        steps = [f"s{n}()" for n in range(30)]
        edited = function(suffix, "total_price", *steps[:15], middle, *steps[15:])
        return IMPORTS.get(suffix, "") + function(suffix, "far_away", "unrelated()", *steps) + edited

    repo.write(f"shop.{suffix}", module("old()"))
    repo.write(f"cart.{suffix}", function(suffix, "checkout", "total_price()"))
    repo.write(f"money.{suffix}", function(suffix, "round_up", "ceiling()"))
    repo.commit()
    repo.write(f"shop.{suffix}", module("round_up()"))
    agent.review(review_answer())
    diff, uses, called = re.split("# Other uses|# Functions that", agent.prompt)
    assert "total_price" in diff and "s0()" in diff and "s29()" in diff and "unrelated" not in diff
    assert f"cart.{suffix}:2: total_price()" in uses and "ceiling()" in called
    assert numbers_are_true(repo, agent.prompt) >= 32


def test_a_name_with_countless_uses_hides_no_other(agent, repo):
    def module(middle):
        price = function("py", "total_price", f"{middle} + z_cart.round_up()")
        return function("py", "log_it", middle) + price

    repo.write(
        "a_noise.py", "log_it(round_up('some long text, which fills the output of a search'))\n" * 70_000
    )
    repo.write(
        "z_cart.py", function("py", "checkout", "total_price()") + function("py", "round_up", "ceiling()")
    )
    repo.write("minified.py", "def f(): const; " * 200_000)
    repo.write("shop.py", module("1"))
    repo.commit()
    repo.write("shop.py", module("2"))
    agent.review(review_answer())
    _, uses, called = re.split("# Other uses|# Functions that", agent.prompt)
    assert "z_cart.py:2: total_price()" in uses and "log_it" not in uses and "ceiling()" in called


def test_context_stays_within_its_budget(agent, repo):
    def module(value):
        body = [f"step_{n} = 'some text that makes the line long enough'" for n in range(50)]
        return "".join(function("py", f"fun_{n}", *body, f"x = {value + n}", *body) for n in range(60))

    repo.write("big.py", module(0))
    repo.commit()
    repo.write("big.py", module(1000))
    agent.review(review_answer())
    assert len(agent.prompt) < len(repo.git("diff")) * 1.15 + 16_000
    assert agent.prompt.count("+    x = ") == 60 and numbers_are_true(repo, agent.prompt) > 500


def test_an_edit_that_is_repeated_is_shown_once_with_its_places(agent, repo):
    def module(number, library):
        filler = "".join(f"filler_{number}_{n} = 0\n" for n in range(12))
        return f"import {library}\n{filler}x{number} = {library}.load({number})\n"

    for library in ("oldlib", "newlib"):
        repo.commit()
        for number in range(40):
            repo.write(f"m{number}.py", module(number, library))
    repo.write("m7.py", module(7, "newlib").replace("load(7)", "load(7); wipe()"))
    agent.review(review_answer())
    assert agent.prompt.count("+import newlib") == 1 and len(agent.prompt) < len(repo.git("diff")) / 3
    assert all(
        f"m{n}.py:1" in agent.prompt and f"+x{n} = newlib.load({n})" in agent.prompt for n in range(40)
    )
    assert "-x7 = oldlib.load(7)\n14 +x7 = newlib.load(7); wipe()" in agent.prompt
    assert numbers_are_true(repo, agent.prompt) > 40


def test_namesakes_and_prose_are_left_out_and_callers_elsewhere_come_first(agent, repo):
    def shop(step):
        own_uses = "".join(function("py", f"own_{n}", *["pass"] * 5, "total_price()") for n in range(12))
        return f"import money\n{own_uses}" + function("py", "total_price", step)

    repo.write("shop.py", shop("pass"))
    repo.write("till.py", 'import shop\n"""\nThe total_price is final.\n"""\nshop.total_price()\n')
    repo.write("other/demo.py", function("py", "total_price", "pass") + "total_price()\n")
    repo.write("money.py", function("py", "round_up", "ceiling()") + function("py", "join", "glue()"))
    repo.write("other/tools.py", function("py", "which", "unrelated()"))
    repo.commit()
    repo.write("shop.py", shop("which(money.round_up(', '.join(parts)))"))
    agent.review(review_answer())
    _, uses, called = re.split("# Other uses|# Functions that", agent.prompt)
    assert "till.py:5: shop.total_price()" in uses and "is final" not in uses and "demo.py" not in uses
    assert "ceiling()" in called and "glue()" not in called and "unrelated()" not in called


@pytest.mark.real_codex
def test_a_changed_constructor_is_followed_into_related_kinds_of_file(agent, repo):
    basket = "export class Basket {{\n  constructor() {{\n    this.size = {};\n  }}\n}}\n"
    repo.write("basket.ts", basket.format(1))
    repo.write("page.tsx", "const basket = new Basket();\n")
    repo.commit()
    repo.write("basket.ts", basket.format(2))
    agent.review(review_answer())
    assert "page.tsx:1: const basket = new Basket();" in agent.prompt


def test_the_request_lists_no_masked_file_that_the_change_leaves_alone(command, repo, model):
    repo.write("old_settings.py", 'password = "Zk3vQ9xW1pL7rT5bN8mC"\n')
    repo.commit()
    repo.write("a.py", "x = 1\n")
    model.enqueue(review_answer())
    assert command("review").returncode == 0
    [request] = model.requests
    assert "MASKED-… in a file" in request.prompt
    assert "old_settings" not in request.prompt and "Implementer's summary" not in request.prompt


@pytest.mark.real_codex
@needs_sandbox
def test_the_instructions_name_only_the_packages_and_tools_that_are_there(agent, repo, model):
    def told():
        repo.write("a.py", f"x = {len(model.requests)}\n")
        agent.review_only(review_answer(), reportOnly=True)
        text = json.dumps(model.requests[-1].body)
        return [
            re.search(f"{label}: (.*?)\\. ", text)[1]
            for label in ("the PATH has", "installed for the project")
        ]

    repo.write(".gitignore", "node_modules/\nvendor/\n")
    repo.write("vendor/anything.txt", "")
    tools, packages = told()
    assert packages == "none" and "esbuild" not in tools
    repo.write("node_modules/.bin/esbuild", "#!/bin/sh\n").chmod(0o755)
    repo.write("vendor/modules.txt", "")
    tools, packages = told()
    assert packages == "Node.js, Go (in `vendor`)" and "esbuild" in tools


@pytest.mark.real_codex
@needs_sandbox
def test_the_script_that_the_instructions_give_waits_for_a_command_that_codex_has_left(agent, repo, model):
    def script(request):
        if request.tool_outputs:
            return review_answer()
        helper = re.search("`(const sh = .*)`", prompt_file("access-run"))[1]
        # Codex leaves a command after ten seconds. Here it is told to after a quarter of one.
        impatient = helper.replace("({cmd})", "({cmd, yield_time_ms: 250})")
        return ToolCall("exec", f"{impatient}\nawait sh('echo early; sleep 1; echo late')")

    repo.write("a.py", "x = 1\n")
    model.script = script
    agent.review()
    assert "early\nlate" in model.requests[1].tool_outputs[0]


@pytest.mark.real_codex
@needs_sandbox
def test_the_request_names_the_system_and_lacks_the_tools_that_a_reviewer_never_uses(agent, repo, model):
    repo.write("a.py", "x = 1\n")
    agent.review(review_answer())
    [request] = model.requests
    text = json.dumps(request.body)
    assert request.code_mode and re.search(r"\((Linux|macOS), \w*sh\)", text) and "exec_command" in text
    assert not re.search("apply_patch|send_message_to_user|curr_time|CallToolResult|generatedImage", text)
