"""VS Code's own `code` command, which lists, installs and removes extensions."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from codex_workflow.hosts.vscode.package import IDENTIFIER, Package
from codex_workflow.system.executables import CREATION_FLAGS, find_program
from codex_workflow.system.host_platform import vscode_program_folders
from codex_workflow.workflow.text import one_line

_PATIENCE_SECONDS = 120  # under WSL, the first call downloads a server


class CodeFailed(Exception):
    """The command is missing, or it failed. The message says which, as a clause."""


def find_code() -> str | None:
    return find_program("code", [*os.get_exec_path(), *map(str, vscode_program_folders())])


def installed_version() -> str | None:
    listed = (
        line.strip().partition("@") for line in _run("--list-extensions", "--show-versions").splitlines()
    )
    return next((version for name, _, version in listed if name == IDENTIFIER), None)


def install(package: Package) -> None:
    # Without --force, VS Code refuses a version that sorts before the installed one.
    _run("--install-extension", "package.vsix", "--force", files={"package.vsix": package.content})


def uninstall() -> None:
    _run("--uninstall-extension", IDENTIFIER)


def _run(*arguments: str, files: dict[str, bytes] | None = None) -> str:
    """Runs `code` in a new folder that holds only `files`.

    On Windows `code` is a batch file. cmd.exe would act on special characters in a path that we passed, and
    would look for programs in the current folder. So we pass only bare names, in a folder of our own.
    """
    if (program := find_code()) is None:
        raise CodeFailed("VS Code's `code` command was not found")
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in (files or {}).items():
                Path(folder, name).write_bytes(content)
            done = subprocess.run(
                [program, *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_PATIENCE_SECONDS,
                creationflags=CREATION_FLAGS,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CodeFailed(f"`code {arguments[0]}` failed ({error})") from None
    if done.returncode:
        raise CodeFailed(f"`code {arguments[0]}` failed ({one_line(done.stderr or done.stdout, 300)})")
    return done.stdout
