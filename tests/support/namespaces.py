"""Prefixes that run a command as another kind of user, or on another kind of machine.

Each makes a user namespace of its own, so it needs no privilege and changes nothing outside that namespace.
Whoever the command runs as owns the test's files.
"""

import shutil
import subprocess
from functools import cache

import pytest

from tests.support.forking import NamespacePrefix
from tests.support.limits import WINDOWS

_ROOT = ("unshare", "--user", "--map-root-user")
_ORDINARY = ("unshare", "--user", "--map-user=1000", "--map-group=1000")  # only uid 0 keeps its capabilities


def as_user(root: bool, user_namespaces: bool = True) -> tuple[str, ...]:
    """Without user namespaces Codex's sandbox cannot start, as in Docker."""
    if WINDOWS and not (root or user_namespaces):  # as every user is there
        return ()
    if user_namespaces:
        prefix = _ROOT if root else _ORDINARY
        _require((*prefix, *_ROOT, "--mount", "--pid", "--fork", "--mount-proc"))  # what a sandbox does
        return NamespacePrefix(prefix)
    # Becoming the ordinary user takes the one namespace that is then left.
    limit = f'echo {0 if root else 1} > /proc/sys/user/max_user_namespaces && exec "$@"'
    return NamespacePrefix(_require((*_ROOT, "sh", "-c", limit, "sh", *(() if root else _ORDINARY))))


def with_small_disk(folder, size: int) -> tuple[str, ...]:
    """Only the command sees the disk at `folder`. Others reach it through /proc/PID/root."""
    mount = f'mount -t tmpfs -o size={size} tmpfs "$0" && exec "$@"'
    return NamespacePrefix(_require((*_ROOT, "--mount", "sh", "-c", mount, str(folder))))


def _require(prefix):
    if refusal := _refusal(prefix):
        pytest.skip(f"needs a user namespace of its own: {refusal}")
    return prefix


@cache
def _refusal(prefix):
    if not shutil.which("unshare"):
        return "there is no `unshare` here"
    done = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    return (done.stderr.strip() or f"exit status {done.returncode}") if done.returncode else None
