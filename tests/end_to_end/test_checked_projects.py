"""Real projects fail a check, are fixed and pass."""

import json
import shutil

import pytest

from codex_workflow.testing.answers import review_answer
from tests.support.declared_checks import declare, findings, statuses
from tests.support.projects import install, need, python_project

pytestmark = pytest.mark.usefixtures("sandbox")


def with_pytest(repo, env):
    """Installed as editable, and with a version module that git ignores."""
    python_project(repo, env)
    repo.write(".gitignore", ".venv/\n_version.py\n")
    repo.write("src/calc/_version.py", "__version__ = '1'\n")
    repo.write("tests/test_calc.py", "import calc\n\ndef test_sum():\n    assert calc.add(1, 2) == 3\n")
    code = "from ._version import __version__\ndef add(a, b):\n    return SUM\n"
    return "python -m pytest -q", "src/calc/__init__.py", code, "test_sum"


def with_npm(repo, env):
    """The test is in a child of `node --test`, and reaches the code through a workspace's link."""
    repo.write(".gitignore", "node_modules/\n")
    repo.write("package.json", json.dumps({"workspaces": ["calc"], "scripts": {"test": "node --test"}}))
    repo.write("calc/package.json", json.dumps({"name": "calc", "version": "1.0.0"}))
    test = "require('node:test')('sums', () => require('node:assert').equal(require('calc').add(1, 2), 3))\n"
    repo.write("sum.test.js", test)
    install(repo, need("npm"), "install", "--offline", "--no-audit", "--cache", env["HOME"])
    return "npm test", "calc/index.js", "exports.add = (a, b) => SUM\n", "-1 == 3"


def with_c(repo, env):
    if not shutil.which("cc"):
        pytest.skip("no C compiler is installed")
    repo.write(
        "test.c", "#include <assert.h>\nint add(int, int);\nint main(void) { assert(add(1, 2) == 3); }\n"
    )
    return (
        "cc -o test test.c add.c && ./test",
        "add.c",
        "int add(int a, int b) { return SUM; }\n",
        "add(1, 2)",
    )


@pytest.mark.parametrize("project", [with_pytest, with_npm, with_c])
def test_it_fails_is_fixed_and_passes(agent, repo, env, model, project):
    command, file, code, complaint = project(repo, env)
    repo.write(file, code.replace("SUM", "a + b"))
    declare(repo, tests=command)
    repo.write(file, code.replace("SUM", "a - b"))
    repo.git("add", file)
    repo.write(file, code.replace("SUM", "b + a"))  # the live file is sound, and must not be what runs
    view = agent.review(staged=True)
    assert (statuses(view), model.requests) == ({"tests": "failed"}, []), view["checks"]
    assert complaint in view["findings"][0]["body"]
    repo.git("add", file)
    view = agent.review(review_answer())
    assert (view["phase"], statuses(view)) == ("passed", {"tests": "passed"})
    assert findings(view) == [("check", "resolved")]
