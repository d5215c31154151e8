"""Finds the commands that may be a project's tests, linter and type checker. It runs nothing.

Each toolchain gives, for each kind of check, commands in the order in which to try them.
"""

import json
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from codex_workflow.hosts.peeking import text_of
from codex_workflow.hosts.project.harmless import is_harmless
from codex_workflow.system.executables import find_program

Found = dict[str, list[str]]

# What projects call each kind of check, as a script, a target or a check.
_NAMES = {
    "tests": ("test", "tests", "test:unit", "test:run"),
    "lint": ("lint", "lint:check"),
    "types": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "mypy"),
}
_PYTHON_FILES = (
    *("pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "requirements.txt", "requirements-dev.txt"),
    *("pytest.ini", "mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml", ".flake8", "pyrightconfig.json"),
)
_NODE_PROGRAMS = {
    "tests": ("vitest run", "jest --ci"),
    "lint": ("eslint .", "biome lint"),
    "types": ("tsc --noEmit",),
}


def candidates(root: Path, declared: Mapping[str, str]) -> Found:
    """The commands to try, by the name that each check would get. Checks in `declared` are left out.

    If several toolchains have one kind of check, each gets its own, as in `python-tests` and `node-tests`.
    """
    toolchains = {"python": _python(root), "node": _node(root), "go": _go(root), "rust": _rust(root)}
    targets = _make(root)
    found: Found = {}
    for kind, usual in _NAMES.items():
        having = {name: each[kind] for name, each in toolchains.items() if each.get(kind)}
        if len(having) > 1:
            found |= {f"{name}-{kind}": commands for name, commands in having.items()}
        elif declared.keys().isdisjoint(usual):
            found[kind] = [*next(iter(having.values()), []), *targets[kind]]
    return {
        name: commands
        for name, commands in found.items()
        if commands and name not in declared and {*commands}.isdisjoint(declared.values())
    }


def _text(path: Path) -> str:
    return text_of(path).removeprefix("\ufeff").replace("\r\n", "\n")


def _python(root: Path) -> Found:
    """A check has the project's virtual environment first on its PATH, so no command needs to name it."""
    files = [name for name in _PYTHON_FILES if (root / name).is_file()]
    if not (files or any(root.glob("test*/test_*.py")) or any(root.glob("test_*.py"))):
        return {}
    config = "\n".join([*files, *(_text(root / name) for name in files)])
    venvs = [path.parent for path in (*root.glob(".venv/pyvenv.cfg"), *root.glob("venv/pyvenv.cfg"))]
    programs = [str(venv / folder) for venv in venvs for folder in ("bin", "Scripts")]
    runner = "" if venvs else _python_runner(root)
    python = "python" if venvs or runner or find_program("python") else "python3"

    def uses(tool: str) -> bool:
        return bool(find_program(tool, programs) if venvs else re.search(rf"\b{tool}\b", config))

    if uses("pytest") or "pytest" in config:
        tests = [f"{python} -m pytest -q"]
    elif (root / "manage.py").exists():
        tests = [f"{python} manage.py test"]
    else:
        tests = [f"{python} -m {each}" for each in _python_test_runners(root)]
    mypy_has_targets = re.search(r"mypy\][^\0]*?^(files|packages|modules) *=", config, re.M)
    tools = {
        "lint": ("ruff check --no-fix .", "flake8"),
        "types": ("mypy" if mypy_has_targets else "mypy .", "pyright"),
    }
    found = {kind: [each for each in usual if uses(each.split()[0])] for kind, usual in tools.items()}
    found["tests"] = tests
    return {kind: [runner + each for each in commands] for kind, commands in found.items()}


def _python_runner(root: Path) -> str:
    """What to put before a command to run it in the project's environment."""
    if (root / "uv.lock").exists():
        return "uv run --locked "
    if (root / "poetry.lock").exists():
        return "poetry run "
    return ""


def _python_test_runners(root: Path) -> Iterator[str]:
    """Before Python 3.12, unittest passes if it finds no test. So it is offered only where it has one."""
    for folder in ("tests", "test", "."):
        if files := [*(root / folder).glob("test*.py")]:
            yield "pytest -q"
            if any("TestCase" in _text(file) for file in files):
                yield f"unittest discover -s {folder}"
            return


def _node(root: Path) -> Found:
    try:
        package = json.loads(_text(root / "package.json"))
        scripts = {name: str(text) for name, text in package.get("scripts", {}).items()}
    except (ValueError, AttributeError):
        return {}
    locks = (("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"))
    # npm can run any project's scripts, and needs no download of the version that `packageManager` names.
    managers = [*(name for lock, name in locks if (root / lock).exists() and find_program(name)), "npm"]

    def called_by(name: str) -> Iterator[str]:
        yield from (f"pre{name}", f"post{name}")
        for call in re.findall(
            r"\b(?:p?npm|yarn|bun|run-[sp]|npm-run-all|concurrently)\b[^&|;]*", scripts[name]
        ):
            patterns = re.findall(r"[\w:*.-]+", re.sub(r"\b(?:p?npm|yarn):", "", call))
            yield from (other for other in scripts if any(fnmatchcase(other, each) for each in patterns))

    found: Found = {}
    for kind, names in _NAMES.items():
        usable = (name for name in names if name in scripts and "no test specified" not in scripts[name])
        script = next((name for name in usable if is_harmless(name, scripts, called_by)), None)
        found[kind] = [f"{manager} run {script}" for manager in managers] if script else []
        if kind != "types" or (root / "tsconfig.json").exists():
            for command in _NODE_PROGRAMS[kind]:
                if (root / "node_modules" / ".bin" / command.split()[0]).exists():
                    found[kind].append(f"npx {command}")
    return found


def _go(root: Path) -> Found:
    return {"tests": ["go test ./..."], "lint": ["go vet ./..."]} if (root / "go.mod").exists() else {}


def _rust(root: Path) -> Found:
    if not (manifest := _text(root / "Cargo.toml")):
        return {}
    every = " --workspace" if "[workspace]" in manifest else ""
    return {"tests": [f"cargo test{every}"], "lint": [f"cargo clippy{every}"]}


def _make(root: Path) -> Found:
    makefiles = (_text(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    targets = _make_targets(next((text for text in makefiles if text), ""))

    def called_by(name: str) -> list[str]:
        needs, _, recipe = targets[name].partition("\n")
        return " ".join([needs, *re.findall(r"(?i)\bmake\b.*", recipe)]).split()

    found: Found = {}
    for kind, names in _NAMES.items():
        usable = [name for name in names if name in targets and is_harmless(name, targets, called_by)]
        found[kind] = [f"make {usable[0]}"] if usable else []
    return found


def _make_targets(text: str) -> dict[str, str]:
    """For each target, a line of its prerequisites and then its recipe, with simple variables expanded."""
    text = text.replace("\\\n", " ")
    targets: dict[str, str] = {}
    for names, body in re.findall(r"^([\w./ -]+?) *::?(?![:=])(.*(?:\n(?:[\t#].*|$))*)", text, re.M):
        for name in names.split():
            targets[name] = targets.get(name, "") + re.sub(r"#.*", "", body) + "\n"
    variables = dict(re.findall(r"^(?:export +)?(\w+) *[:?+]*= *(.*)", text, re.M))

    def expanded(body: str) -> str:
        for _ in range(3):  # a variable may hold another
            body = re.sub(r"\$[({](\w+)[)}]", lambda found: variables.get(found[1], found[0]), body)
        return body

    return {name: expanded(body) for name, body in targets.items()}
