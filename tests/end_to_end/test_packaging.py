"""The product works as users install it: outside the checkout, from a wheel or a git URL."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.support.git import Repo
from tests.support.paths import ROOT


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(requirement, home):
    """Gives the paths of a new environment that has it."""
    # The environment borrows the dependencies, but not the editable install: that is a .pth file, and
    # those are not followed in a folder that another .pth file names.
    venv.create(home, symlinks=os.name == "posix")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = shutil.which("python", path=paths["scripts"])
    offline = ("--no-deps", "--no-build-isolation", "--no-index")
    run(python, "-m", "pip", "install", *offline, "--ignore-installed", "--no-compile", requirement)
    where = run(python, "-B", "-c", "import codex_workflow; print(codex_workflow.__file__)", cwd=home)
    assert Path(where.strip()).is_relative_to(home)
    return paths


def contents(paths):
    """Of the packages and their entry points. The rest of the metadata says where they came from."""
    folder = Path(paths["purelib"])
    files = [file for file in folder.rglob("*") if file.is_file()]
    files = [file for file in files if ".dist-info" not in str(file) or file.name == "entry_points.txt"]
    return {file.relative_to(folder): file.read_bytes().replace(b"\r\n", b"\n") for file in files}


def test_a_wheel_and_a_git_url_install_the_same_and_its_demo_passes(tmp_path, env):
    clone = Repo.init(tmp_path / "clone")
    for name in ("bridge", "protocol"):
        shutil.copytree(ROOT / name, clone.path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone.path)
    clone.commit()
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, clone.path)
    [wheel] = tmp_path.glob("*.whl")
    paths = install(wheel, tmp_path / "from-wheel")
    assert contents(paths) == contents(install(f"git+{clone.path.as_uri()}", tmp_path / "from-git"))

    output = run(shutil.which("codex-workflow", path=paths["scripts"]), "demo", cwd=tmp_path, env=env)
    assert "scripted" in output and "passed" in output.lower()
