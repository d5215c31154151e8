"""The product works as users install it: outside the checkout, from a wheel or a git URL."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.git import Repo

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_demo_passes(source, tmp_path, env):
    clone = Repo.init(tmp_path / "clone")
    for name in ("bridge", "protocol"):
        shutil.copytree(ROOT / name, clone.path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone.path)
    clone.commit()
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone.path)
        [requirement] = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{clone.path.as_uri()}"

    # A new environment borrows the dependencies, but not the editable install: that is a .pth file, and
    # those are not followed in a folder that another .pth file names.
    home = tmp_path / "installed"
    venv.create(home, symlinks=os.name == "posix")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = shutil.which("python", path=paths["scripts"])
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--ignore-installed",
        requirement,
    )

    where = run(python, "-c", "import codex_workflow; print(codex_workflow.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(home)
    output = run(shutil.which("codex-workflow", path=paths["scripts"]), "demo", cwd=tmp_path, env=env)
    assert "scripted" in output and "passed" in output.lower()
