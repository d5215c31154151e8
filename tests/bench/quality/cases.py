"""The file of cases, and a scratch checkout of one."""

import shutil
import tomllib
from pathlib import Path

from tests.support.git import Repo

CASES = Path(__file__).with_name("cases.toml")
# Other ignored files stay behind, because build output may come from a later commit.
_INSTALLED = (".venv", "node_modules", "vendor", ".cargo", "Cargo.lock", "_version.py")


def load_cases(path):
    """The cases by name, each with its defects by id: D1, D2 and so on."""
    cases = tomllib.loads(path.read_text(encoding="utf-8"))["case"]
    for case in cases:
        case["defects"] = {f"D{number}": each for number, each in enumerate(case.get("defects", ()), 1)}
    return {case["name"]: case for case in cases}


def check_out(case, clones, folder):
    """The commit with its ancestors and nothing later, and a copy of the clone's installed dependencies."""
    clone = Repo((clones / case["name"]).resolve())
    repo = Repo.init(folder)
    repo.git("fetch", "-q", "--no-tags", "--no-write-fetch-head", str(clone.path), case["commit"])
    repo.git("reset", "-q", "--hard", case["commit"])
    repo.write(".git/info/exclude", "\n".join(_INSTALLED))
    # Not every project ignores these, so whatever is untracked counts.
    for name in clone.git("ls-files", "-z", "--others", "--directory").split("\0"):
        source, target = clone.path / name, repo.path / name
        if source.name in _INSTALLED and target.parent.is_dir() and not target.exists():
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy(source, target)
    _move_environment(repo.path / ".venv", clone.path, repo.path)
    return repo.path


def _move_environment(venv, old, new):
    """Its scripts and editable installs name the clone, whose code may already hold the fix."""
    for pattern in ("pyvenv.cfg", "bin/*", "**/site-packages/*.pth", "**/site-packages/__editable__*.py"):
        for file in venv.glob(pattern):
            if file.is_file() and not file.is_symlink() and b"\0" not in (content := file.read_bytes()):
                file.write_bytes(content.replace(bytes(old), bytes(new)))
