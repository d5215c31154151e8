"""Real projects, with their packages installed."""

import json
import shutil
import subprocess
import sysconfig
import venv

from tests.support.hosts import missing


def need(program):
    return shutil.which(program) or missing(f"{program} is not installed")


def install(repo, *command):
    done = subprocess.run(command, cwd=repo.path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def stage_then_edit(repo, name, text):
    """The commit, the index and the live file each get their own word for WHO."""
    repo.write(name, text.replace("WHO", "committed"))
    repo.commit()
    repo.write(name, text.replace("WHO", "reviewed"))
    repo.git("add", name)
    repo.write(name, text.replace("WHO", "live"))


def python_project(repo, env):
    """pip and hatchling make the install. They and pytest are lent, so that no network is needed."""
    repo.write(".gitignore", ".venv/\n")
    build = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    build += '[tool.hatch.build]\ndev-mode-dirs = ["src"]\n'
    build += '[tool.pytest.ini_options]\naddopts = "--disable-plugin-autoload"\n'  # ours are lent too
    repo.write("pyproject.toml", build + '[project]\nname = "calc"\nversion = "1"\n')
    repo.write("tests/test_calc.py", "import calc\n\ndef test_it():\n    print('calc is', calc.NAME)\n")
    stage_then_edit(repo, "src/calc/__init__.py", "NAME = 'WHO'\n")
    venv.create(folder := repo.path / ".venv", symlinks=True)
    lent = sysconfig.get_path("purelib")
    (next(folder.glob("lib/*/site-packages")) / "lent.pth").write_text(lent)
    env["CODEX_WORKFLOW_READABLE"] = json.dumps([lent])
    python = folder / "bin/python"
    install(repo, python, "-m", "pip", "install", "--no-index", "--no-build-isolation", "-e", ".")
    repo.write(".venv/bin/pytest", f"#!{python}\nimport pytest\npytest.console_main()\n").chmod(0o755)
