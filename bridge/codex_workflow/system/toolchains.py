"""Where toolchains keep their programs and package caches, and the variables that steer them.

A toolchain's folder also holds its settings, and so its credentials. Everything here therefore names only the
subfolders with programs or caches: `~/.cargo/bin`, for example, and never `~/.cargo`.
"""

import os
import sys
from collections.abc import Iterator
from glob import glob
from typing import NamedTuple

_MAC = sys.platform == "darwin"

# What Codex's `:minimal` lets every command read.
ALWAYS_READABLE = {
    "darwin": ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/share"),
    "win32": (),
}.get(sys.platform, ("/bin", "/sbin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/usr"))
# On macOS, /usr/bin/git and the like are stubs that look for the real programs in these folders. In a sandbox
# the stubs print errors as they do so.
DEVELOPER_PROGRAMS = (
    "/Applications/Xcode.app/Contents/Developer/usr/bin",
    "/Library/Developer/CommandLineTools/usr/bin",
)
_SDKS = (
    "/Applications/Xcode.app/Contents/Developer/Platforms/MacOSX.platform/Developer/SDKs/MacOSX.sdk",
    "/Library/Developer/CommandLineTools/SDKs/MacOSX.sdk",
)
SYSTEM_TOOLCHAINS = (
    "/Applications/Xcode.app/Contents",
    "/Library/Developer/CommandLineTools",
    "/Library/Java/JavaVirtualMachines",
    "/nix/store",
)
PROGRAM_FOLDERS = ("bin", "sbin", "shims")
# On PATH these are often links to an installation somewhere else.
RUNTIMES = ("python", "python3", "node", "go", "java", "mvn", "ruby", "php", "rustc")
# A model is told which of these it has, so that it spends no request on finding out.
USUAL_PROGRAMS = (
    *("python", "python3", "pytest", "node", "tsc", "tsx", "esbuild", "vitest", "jest"),
    *("go", "cargo", "java", "dotnet", "ruby", "php", "swift", "cc"),
)
ENVIRONMENT_PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"
# An environment's own pip.conf, etc/ and conda-meta/ can hold an index's password or exported variables.
ENVIRONMENT_PARTS = ("pyvenv.cfg", ENVIRONMENT_PROGRAMS, "lib", "lib64", "libexec", "include", "share")

# Each row has a program, a file that proves that the folder is an installation of it, and what may then be
# read besides `bin`.
_INSTALLATIONS = (
    ("bin", "lib*/p*3*/os.py", "lib lib64 include Python Resources"),
    ("bin", "lib/node_modules", "lib/node_modules"),
    ("bin/go", "pkg/tool", "pkg src lib go.env VERSION"),
    ("bin/java", "release", "lib conf jre release"),
    ("bin/mvn", "bin/m2.conf", "lib boot conf/logging"),
    ("bin/ruby", "lib/ruby", "lib"),
    ("bin/php", "lib/php", "lib"),
    ("bin/rustc", "lib/rustlib", "lib libexec"),
    ("bin/brew", "Cellar", "Cellar opt lib libexec include share Frameworks"),
)


class _Home(NamedTuple):
    variable: str  # the environment variable that overrides `default`
    default: str  # relative to the home folder
    parts: str  # patterns; each `/*` at the end is one level down to the installed versions


_HOMES = (
    _Home("PYENV_ROOT", ".pyenv", "bin shims libexec pyenv.d plugins version versions/*"),
    _Home("RBENV_ROOT", ".rbenv", "bin shims libexec rbenv.d version versions/*"),
    _Home("ASDF_DATA_DIR", ".asdf", "bin shims lib plugins installs/*/*"),
    _Home("MISE_DATA_DIR", ".local/share/mise", "shims installs/*/*"),
    _Home("VOLTA_HOME", ".volta", "bin layout.v? tools/user tools/shared tools/image/*/*"),
    _Home("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "./*"),
    _Home("PYTHONUSERBASE", ".local", "lib/python3.*"),
    _Home("COREPACK_HOME", ".cache/node/corepack", "v1 lastKnownGood.json"),
    _Home("RUSTUP_HOME", ".rustup", "toolchains settings.toml"),
    _Home("CARGO_HOME", ".cargo", "bin registry git"),
    _Home("GOMODCACHE", "go/pkg/mod", "."),
    _Home("GOPATH", "go", "pkg/mod"),
    _Home("GRADLE_USER_HOME", ".gradle", "caches/modules-2"),
    _Home("", "", ".m2/repository .tool-versions Library/Python"),
)
# `envs` holds whole environments, each with settings of its own. pyenv also lists those as versions.
_SETTINGS = ("etc", "var", "pip.conf", ".condarc", "conda-meta", "conf/settings.xml", "envs")
_VERSION_CHOICES = ("PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN")


class Kept(NamedTuple):
    """Something that a toolchain keeps for this user."""

    name: str  # where it looks for it by default, relative to the home folder
    path: str
    readable: list[str]


def installation_parts(prefix: str) -> Iterator[str]:
    """The program and library folders of the runtimes installed in `prefix`; none if it holds no runtime."""
    for program, mark, parts in _INSTALLATIONS:
        if os.path.exists(os.path.join(prefix, program)) and _matches(prefix, mark):
            yield from ("bin", *parts.split())


def kept_in_home() -> Iterator[Kept]:
    home = os.path.expanduser("~")
    for variable, default, parts in _HOMES:
        folder = os.environ.get(variable) or os.path.join(home, default)
        if os.path.isabs(folder) and os.path.isdir(folder):
            for part in parts.split():
                depth = part.count("/*")
                for name in _matches(folder, part.replace("/*", "")):
                    path = os.path.normpath(os.path.join(folder, name))
                    readable = _without_settings(path, depth) if depth else [path]
                    yield Kept(os.path.normpath(os.path.join(default, name)), path, readable)


def toolchain_variables(cache: str) -> dict[str, str]:
    """Keeps tools offline, and sends what they would write into the project to `cache`."""
    folders = {
        "CARGO_TARGET_DIR": "cargo-target",
        "COVERAGE_FILE": "coverage",
        "HYPOTHESIS_STORAGE_DIRECTORY": "hypothesis",
        "MYPY_CACHE_DIR": "mypy",
        "RUFF_CACHE_DIR": "ruff",
        # pytest keeps its cache there. An option would clash with some projects' own, under --strict-config.
        "TOX_ENV_DIR": "pytest",
    }
    return {
        **{name: os.environ[name] for name in _VERSION_CHOICES if name in os.environ},
        **{name: os.path.join(cache, folder) for name, folder in folders.items()},
        # Homebrew's Node.js stops when it is refused the OpenSSL settings in the prefix's etc/.
        **({"OPENSSL_CONF": os.devnull} if _MAC else {}),
        # Called by its real path, Apple's compiler does not look for the system's headers.
        **({"SDKROOT": sdk} if (sdk := next(filter(os.path.isdir, _SDKS), None)) else {}),
        "CI": "true",  # or `npm test` can mean a watcher that never ends
        "XDG_CACHE_HOME": cache,
        "PYTHONDONTWRITEBYTECODE": "1",
        "PIP_NO_INDEX": "1",
        "UV_OFFLINE": "1",
        "UV_NO_SYNC": "1",
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
        "pnpm_config_pm_on_fail": "ignore",  # or it downloads the version that `packageManager` names
        "COREPACK_ENABLE_NETWORK": "0",
        "CARGO_NET_OFFLINE": "true",
        "RUSTUP_AUTO_INSTALL": "0",
        "GOPROXY": "off",
        "MAVEN_ARGS": "--offline",
    }


def _matches(folder: str, pattern: str) -> list[str]:
    return sorted(glob(pattern, root_dir=folder))


def _without_settings(folder: str, depth: int) -> list[str]:
    """The paths to allow for `folder`: itself, unless a version `depth` levels down holds settings.

    In that case, everything in it but those settings.
    """
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return [folder]
    paths = [os.path.join(folder, name) for name in names]
    if depth:
        rest = [part for path in paths for part in _without_settings(path, depth - 1)]
    else:
        found = (name for name in _SETTINGS if name.partition("/")[0] in names)
        closed = {name.partition("/")[0] for name in found if os.path.exists(os.path.join(folder, name))}
        rest = [path for path in paths if os.path.basename(path) not in closed]
    return [folder] if rest == paths else rest
