"""Lets commands read the toolchains that the user's PATH and a project's Python environments lead to."""

import os
from collections.abc import Iterator
from contextlib import suppress

from codex_workflow.system import toolchains
from codex_workflow.workspace.copy.allow_list import AllowList, make_link

_MAX_LINKS = 8  # in a chain that leads to a program


def open_toolchains(allowed: AllowList, home: str) -> None:
    """Toolchains look for their versions and caches in the home folder, so those are linked into `home`."""
    for folder in toolchains.SYSTEM_TOOLCHAINS:
        allowed.add(folder)
    for kept in toolchains.kept_in_home():
        allowed.add_parts(kept.path, kept.readable)
        make_link(os.path.join(home, kept.name), kept.path)
    folders = search_path()
    prefixes = {os.environ.get("JAVA_HOME", "")}
    for folder in folders:
        # Other folders on PATH, such as ~/scripts, usually have the user's own files too, so they are not
        # allowed.
        if os.path.basename(allowed.locate(folder)) in toolchains.PROGRAM_FOLDERS:
            allowed.add(folder)
            prefixes.add(os.path.dirname(folder))
    for name in toolchains.RUNTIMES:
        first = next(filter(os.path.isfile, (os.path.join(folder, name) for folder in folders)), "")
        prefixes.update(_prefixes(first))
    for prefix in prefixes:
        _open_installation(allowed, prefix)


def open_interpreter(allowed: AllowList, environment: str) -> None:
    """Allows an environment's base Python.

    Whatever folder the environment names, only a real installation's programs and libraries become readable.
    """
    prefixes = {*_prefixes(os.path.join(environment, "bin", "python"))}
    settings = os.path.join(environment, "pyvenv.cfg")
    if os.path.isfile(settings):
        with suppress(OSError), open(settings, "rb") as file:
            pairs = (line.partition("=") for line in os.fsdecode(file.read(1 << 16)).splitlines())
            prefixes |= {os.path.dirname(value.strip()) for key, _, value in pairs if key.strip() == "home"}
    for prefix in prefixes:
        _open_installation(allowed, prefix)


def search_path() -> list[str]:
    """The user's PATH, less the entries that depend on the current folder."""
    folders = [os.path.normpath(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    before = folders.index("/usr/bin") if "/usr/bin" in folders else len(folders)
    folders[before:before] = filter(os.path.isdir, toolchains.DEVELOPER_PROGRAMS)
    return list(dict.fromkeys(folders))


def _open_installation(allowed: AllowList, prefix: str) -> None:
    if os.path.isabs(prefix):
        allowed.add_parts(prefix, toolchains.installation_parts(prefix))


def _prefixes(program: str) -> Iterator[str]:
    """The folder above `bin`, for each step of a chain of links."""
    for _ in range(_MAX_LINKS):
        folder = os.path.dirname(program)
        yield os.path.dirname(folder)
        if not os.path.islink(program):
            return
        program = os.path.normpath(os.path.join(folder, os.readlink(program)))
