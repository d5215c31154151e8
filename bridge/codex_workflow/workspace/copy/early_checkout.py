"""Has git write a new copy's files while the rest are still being searched for credentials.

Git gets a file's name only once that file is known to need no masking, so no credential reaches the disk.
This is only a head start: the checkout that follows compares every file, and writes whatever is missing.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from codex_workflow.workspace.git.process import Git
from codex_workflow.workspace.git.trees import LINK, TreeEntry

_FEWEST_FILES = 200  # with fewer, two more processes cost as much as they save


@contextmanager
def early_checkout(git: Git, files: Mapping[bytes, TreeEntry]) -> Iterator[Callable[[bytes], None]]:
    """Yields a function that has one of `files` written. It ignores any other path, and links."""
    plain = {path: entry for path, entry in files.items() if entry[0] != LINK}
    if len(plain) < _FEWEST_FILES:
        yield lambda path: None
        return
    git.run("update-index", "-z", "--index-info", stdin=index_info(plain))
    with git.fed("checkout-index", "--index", "--force", "-z", "--stdin") as feed:
        yield lambda path: feed(path + b"\0") if path in plain else None


def index_info(files: Mapping[bytes, TreeEntry]) -> bytes:
    """The input of `git update-index -z --index-info`."""
    return b"".join(b"%s %s\t%s\0" % (mode, oid.hex().encode(), path) for path, (mode, oid) in files.items())
