"""What a copy's commands get besides the copy."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from codex_workflow.workspace.copy.pool import Copies
from codex_workflow_protocol.errors import WorkflowError
from tests.support.git import Repo
from tests.support.limits import needs_sandbox

pytestmark = needs_sandbox

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"


def write(folder, *names, text=""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def can_read(copy, path):
    assert os.path.exists(path)
    return any(Path(path).resolve().is_relative_to(entry) for entry in copy.dependencies.readable)


def run(copy, *command):
    done = subprocess.run(
        command, cwd=copy.scratch, env=copy.dependencies.environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A user with no toolchains, until a test installs some."""
    git = os.path.dirname(subprocess.check_output(["sh", "-c", "command -v git"], text=True))
    for name in [name for name in os.environ if not name.startswith(("GIT_CONFIG", "PYTEST"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{git}:/usr/bin:/bin")
    write(home, ".ssh/id_ed25519")
    return home


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", str(folder), prepend=":")


@pytest.fixture
def copy_of(state, workspaces, reviewer_of):
    loan = Copies(state, workspaces).loan()

    def fill(repo, *readable):
        reviewer = reviewer_of(repo.path)
        return loan.fill(reviewer.root, reviewer.base(), reviewer.snapshot(), reviewer.secrets, readable)

    yield fill
    loan.give_back()


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        (".venv", {".gitignore": ".venv/"}),
        ("services/api/my env", {".gitignore": "my env"}),
        (".venv", {".venv/.gitignore": "*"}),
        (".direnv/python-3", {".gitignore": ".direnv/"}),
    ],
)
def test_a_virtual_environment_is_found_wherever_it_is(repo, copy_of, name, rules):
    venv.create(repo.path / name, symlinks=True)
    write(repo.path / name, f"{SITE}/installed.py", "pip.conf")
    for path, text in rules.items():
        repo.write(path, text)
    copy = copy_of(repo)
    assert can_read(copy, f"{copy.folder}/{name}/{SITE}/installed.py")
    assert not can_read(copy, repo.path / name / "pip.conf") and not can_read(copy, repo.path / "README.md")
    assert can_read(copy, os.__file__) or os.__file__.startswith("/usr/")
    assert run(copy, f"{copy.folder}/{name}/bin/python", "-c", "import installed; print('found')") == "found"
    assert copy_of(repo).dependencies == copy.dependencies


def test_an_active_environment_elsewhere_leads_path_unless_the_project_has_its_own(
    repo, copy_of, home, monkeypatch
):
    write(active := home / "envs/work", "bin/python", "lib/a.py", "conda-meta/state", "etc/conda/vars.sh")
    monkeypatch.setenv("CONDA_PREFIX", str(active))
    copy = copy_of(repo)
    assert copy.dependencies.readable == (f"{active}/bin", f"{active}/lib")
    assert copy.dependencies.environment["PATH"].startswith(f"{active}/bin:")
    write(repo.path, ".venv/pyvenv.cfg", ".venv/bin/python", ".venv/.gitignore", text="*")
    assert copy_of(repo).dependencies.environment["PATH"].startswith(f"{repo.path}/.venv/bin:")


FINDER = """
import sys, importlib.util
{table} = {{"calc": {path!r}}}
class Finder:
    def find_spec(name, path=None, target=None):
        if name in {table}:
            return importlib.util.spec_from_file_location(name, {table}[name] + "/__init__.py")
sys.meta_path.append(Finder)
"""


def origin(root, **info):
    return json.dumps({"url": root.as_uri(), "dir_info": info})


INSTALLS = {
    "a path": lambda root: {"calc.pth": f"{root}/src"},
    "a relative path": lambda root: {"easy-install.pth": "../../../../src\n"},
    "setuptools' finder": lambda root: {
        "__editable__.calc-1.pth": "import __editable___calc_1_finder",
        "__editable___calc_1_finder.py": FINDER.format(table="MAPPING", path=f"{root}/src/calc"),
    },
    "the editables package": lambda root: {
        "calc.pth": "import editables.redirector",
        "editables/redirector.py": FINDER.format(table="TABLE", path=f"{root}/src/calc")
        + "class RedirectingFinder: _redirections = TABLE",
    },
    "through build": lambda root: {
        "calc.pth": f"{root}/build/__editable__.calc-1",
        "calc-1.dist-info/direct_url.json": origin(root, editable=True),
    },
    "not editable": lambda root: {
        "calc/__init__.py": "WHO = 'installed'",
        "calc-1.dist-info/direct_url.json": origin(root),
    },
}


@pytest.mark.parametrize("install", INSTALLS)
def test_python_imports_the_copy_however_the_project_was_installed(tmp_path, copy_of, install):
    repo = Repo.create(tmp_path / "it's 项目")
    venv.create(repo.path / ".venv", symlinks=True)
    repo.write(".gitignore", ".venv\n")
    repo.write("src/calc/__init__.py", "WHO = 'reviewed'")
    for name, text in INSTALLS[install](repo.path).items():
        repo.write(f".venv/{SITE}/{name}", text)
    copy = copy_of(repo)
    repo.write("src/calc/__init__.py", "WHO = 'live'")
    assert run(copy, "python", "-c", "import calc; print(calc.WHO)") == "reviewed"
    assert not list(Path(copy.folder).glob("src/**/__pycache__"))


def test_the_interpreters_own_sitecustomize_still_runs(repo, copy_of, tmp_path):
    write(tmp_path, "theirs/sitecustomize.py", text="print('theirs')")
    ours = copy_of(repo)
    path = f"PYTHONPATH={ours.dependencies.environment['PYTHONPATH']}:{tmp_path}/theirs"
    assert run(ours, "env", path, sys.executable, "-c", "pass") == "theirs"


@pytest.mark.parametrize("rule", ["node_modules", "**/node_modules/*"])
def test_plain_dependency_folders_take_one_link_each(repo, copy_of, rule):
    repo.write(".gitignore", f"{rule}\nvendor/\n.DS_Store\n")
    write(repo.path, "node_modules/a/index.js", "web/ui/node_modules/b/index.js")
    link(repo.path / "node_modules/.bin/a", "../a/index.js")
    write(
        repo.path, "php/vendor/composer/installed.json", "vendor/bundle/ruby/gem.rb", "docs/vendor/deal.txt"
    )
    write(repo.path, "fixture/node_modules/.DS_Store", "fixture/node_modules/tracked.js")
    repo.git("add", "-f", "fixture/node_modules/tracked.js")
    found = copy_of(repo).dependencies
    names = ("node_modules", "php/vendor", "vendor/bundle", "web/ui/node_modules")
    assert found.links == {name: f"{repo.path}/{name}" for name in names}
    assert [path for path in found.readable if path.startswith(str(repo.path))] == sorted(
        found.links.values()
    )


def test_workspace_links_lead_to_the_copy(repo, copy_of):
    repo.write(".gitignore", "node_modules\n")
    write(repo.path, "packages/a/cli.js", "packages/b/index.js", text="reviewed")
    write(
        repo.path / "node_modules", "@s/theirs/index.js", ".pnpm/x@1/node_modules/x/index.js", text="theirs"
    )
    links = {
        "node_modules/@s/a": "../../packages/a",
        "node_modules/absolute": repo.path / "packages/a",
        "node_modules/.bin/a": "../@s/a/cli.js",
        "packages/b/node_modules/.bin/a": "../../../a/cli.js",
        "packages/b/node_modules/x": "../../../node_modules/.pnpm/x@1/node_modules/x",
    }
    for name, target in links.items():
        link(repo.path / name, target)
    copy = copy_of(repo)
    repo.write("packages/a/cli.js", "live")
    ours = ["node_modules/@s/a/cli.js", "node_modules/absolute/cli.js", *(n for n in links if ".bin" in n)]
    assert {Path(copy.folder, name).read_text() for name in ours} == {"reviewed"}
    for name in ("node_modules/@s/theirs/index.js", "packages/b/node_modules/x/index.js"):
        assert can_read(copy, Path(copy.folder, name))


def test_vite_can_write_into_node_modules(repo, copy_of):
    write(repo.path, "node_modules/vitest/index.js", "node_modules/.vite/old.json")
    repo.write(".gitignore", "node_modules\n")
    copy = copy_of(repo)
    for name in (".vite", ".vite-temp"):
        assert Path(copy.folder, "node_modules", name).resolve(strict=True).is_relative_to(copy.scratch)


def test_toolchains_are_readable_and_the_settings_beside_them_are_not(repo, copy_of, home, on_path):
    node, maven = ".nvm/versions/node/v22", ".sdkman/candidates/maven/3"
    programs = [
        *(".cargo/bin/cargo", ".cargo/registry/cache/a.crate", ".rustup/toolchains/stable/bin/rustc"),
        *(".m2/repository/a.jar", ".gradle/caches/modules-2/a.jar", "go/pkg/mod/a/a.go"),
        *(".pyenv/libexec/pyenv", ".pyenv/versions/3.12/lib/os.py", ".asdf/installs/nodejs/22/bin/node"),
        *(
            ".local/bin/tool",
            ".local/share/uv/python/3.13/bin/python",
            "sdk/go/bin/go",
            "sdk/go/pkg/tool/vet",
        ),
        *(f"{node}/bin/node", f"{node}/lib/node_modules/npm/index.js"),
        *(f"{maven}/bin/mvn", f"{maven}/bin/m2.conf", f"{maven}/lib/maven.jar"),
        *("brew/bin/brew", "brew/Cellar/jq/1/bin/jq", "other/bin/script", "other/.venv/bin/python"),
    ]
    personal = [
        *(".cargo/credentials.toml", ".m2/settings.xml", ".gradle/gradle.properties", ".npmrc"),
        *(".pyenv/versions/work/pip.conf", ".asdf/installs/nodejs/22/etc/npmrc", "go/src/mine/main.go"),
        *(".local/share/uv/credentials/a.toml", ".local/share/keyrings/login", ".local/lib/notes"),
        *(f"{node}/etc/npmrc", f"{maven}/conf/settings.xml", "brew/etc/my.cnf", "brew/var/db"),
        *("other/lib/source.rb", "other/.venv/pyvenv.cfg", "other/.venv/lib/a.py", "Documents/tax.pdf"),
    ]
    write(home, *programs, *personal)
    link(home / ".local/bin/go", home / "sdk/go/bin/go")
    link(home / "keys/bin", home / ".ssh")
    for folder in (".local", node, maven, "brew", "other", "other/.venv", "keys"):
        on_path(home / folder / "bin")
    on_path(home / "Documents")
    on_path(home)
    copy = copy_of(repo)
    assert [name for name in programs if not can_read(copy, home / name)] == []
    assert [name for name in [*personal, ".ssh/id_ed25519"] if can_read(copy, home / name)] == []
    their_home = Path(copy.dependencies.environment["HOME"])
    assert (their_home / ".cargo/registry/cache/a.crate").exists()
    assert not (their_home / ".cargo/credentials.toml").exists()
    assert not any(path.startswith(("/usr/bin", "/bin")) for path in copy.dependencies.readable)


def test_a_toolchain_behind_a_link_is_listed_under_both_names(repo, copy_of, home, on_path):
    write(home, "node-22/bin/node")
    link(home / "current", "node-22")
    on_path(home / "current/bin")
    assert copy_of(repo).dependencies.readable == (f"{home}/current/bin", f"{home}/node-22/bin")


def test_the_change_cannot_widen_the_list(repo, copy_of, home, on_path, monkeypatch):
    other = home / "other"
    write(other, "pyvenv.cfg", "bin/tool", "lib/source.py", "composer/a", "node_modules/a/index.js")
    repo.write(".gitignore", "node_modules\n.venv\nvendor\nenv/\nkeys/\npyvenv.cfg\ndata\n")
    for name in ("node_modules", ".venv", "vendor", "tools", "data", "env/lib", "env/lib64"):
        link(repo.path / name, other)
    write(repo.path, "env/pyvenv.cfg", "keys/pyvenv.cfg", "app/pyvenv.cfg", text=f"home = {other}/bin\n")
    link(repo.path / "env/bin/python", home / ".ssh/id_ed25519")
    write(repo.path, "keys/server.txt", "app/lib/live.py", "bin/script")
    link(home / "shortcut", repo.path / "tools")
    for folder in (repo.path / "tools/bin", home / "shortcut/bin", repo.path / "bin"):
        on_path(folder)
    monkeypatch.setenv("VIRTUAL_ENV", str(repo.path / ".venv"))
    copy = copy_of(repo, "data", "tools/lib")
    own = ("app/pyvenv.cfg", "env/bin", "env/pyvenv.cfg", "keys/pyvenv.cfg")
    assert copy.dependencies.readable == tuple(f"{repo.path}/{name}" for name in own)
    assert f"{copy.folder}/bin" in copy.dependencies.environment["PATH"].split(":")


def test_a_variable_cannot_open_a_private_folder_or_reach_a_command(repo, copy_of, home, monkeypatch):
    monkeypatch.setenv("GOMODCACHE", str(home))
    for name in ("NPM_TOKEN", "PIP_INDEX_URL", "GOPROXY", "PYTEST_ADDOPTS", "PYTHONPATH", "JAVA_HOME"):
        monkeypatch.setenv(name, "hunter2")
    copy = copy_of(repo)
    assert not can_read(copy, home / ".ssh") and "hunter2" not in repr(copy.dependencies)
    for name in ("HOME", "TMPDIR", "XDG_CACHE_HOME"):
        assert Path(copy.scratch) in Path(copy.dependencies.environment[name]).resolve(strict=True).parents


def test_the_readable_setting_adds_paths_and_links_the_ignored_ones(repo, copy_of, home):
    repo.write(".gitignore", "build/\n*.bin\n")
    write(repo.path, "build/models/a", "build/other", "data/README.md", "data/big.bin")
    write(home, "corpus/a")
    copy = copy_of(repo, "~/corpus", "build/models", f"{repo.path}/data", "missing")
    assert can_read(copy, home / "corpus/a") and not can_read(copy, repo.path / "build/other")
    assert {*copy.dependencies.links} == {"build/models", "data/big.bin"}
    assert all(can_read(copy, Path(copy.folder, name)) for name in copy.dependencies.links)


@pytest.mark.parametrize("setting", ["~", "/", ".", "..", "../state", "~/everything"])
def test_a_readable_setting_that_holds_a_private_folder_is_refused(repo, copy_of, home, setting):
    link(home / "everything", home)
    with pytest.raises(WorkflowError) as caught:
        copy_of(repo, setting)
    assert caught.value.kind == "invalid_settings" and repr(setting) in caught.value.message
