"""Takes this machine's folders out of a review that is to leave it.

A model works in a copy under the state folder, and it and the commands that it runs name files by their full
paths. Those would tell a reader the user's name and the layout of their disk.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import PurePath

from codex_workflow.cli.render.texts import M, with_texts
from codex_workflow.system.paths import plain_folder, state_dir
from codex_workflow_protocol.views import View

_COMMON = ("/tmp", "/private/tmp", "/usr", "/usr/local")  # the same on every machine, and code names them too
_REST = r"""((?:[\\/]+[^\s\\/"'`<>|:,;()\[\]]*)*)"""


def without_local_paths(value: M, view: View) -> M:
    """Shorten each path under one of this machine's folders.

    A path that ends in a file of the review becomes that file: `/home/ann/app/src/a.py` becomes `src/a.py`.
    Any other keeps only its last name, as in `…/python`.
    """
    state = state_dir()
    folders = [view.root, state, plain_folder(state), os.path.expanduser("~"), tempfile.gettempdir()]
    pattern = _paths_under(
        [*map(str, folders), os.environ.get("CODEX_HOME", ""), sys.prefix, sys.base_prefix]
    )
    named = (*(view.coverage.reviewed if view.coverage else ()), *(f.file for f in view.findings if f.file))
    files = {name for name in named if not pattern.search(name)}

    def shortened(match: re.Match[str]) -> str:
        rest = match[1].rstrip(".")
        parts = re.findall(r"[^\\/]+", rest)
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        short = next((ending for ending in endings if ending in files), "/".join(["…", *parts[-1:]]))
        return short + match[1].removeprefix(rest)

    return with_texts(value, lambda text: pattern.sub(shortened, text))


def _paths_under(folders: Iterable[str]) -> re.Pattern[str]:
    """Matches a path under one of `folders`, with either kind of slash, single or doubled."""
    spellings = {each for folder in filter(None, folders) for each in (folder, os.path.realpath(folder))}
    own = (each for each in spellings if len(PurePath(each).parts) > 1 and each not in _COMMON)
    starts = (
        r"[\\/]+".join(map(re.escape, re.split(r"[\\/]+", folder.rstrip("\\/"))))
        for folder in sorted(own, key=len, reverse=True)
    )
    boundary = r"(?:(?<![\w.\\/])|(?<=-[a-z]))"  # also after an option, as in -I/home/ann/include
    return re.compile(rf"{boundary}(?:{'|'.join(starts)})(?![\w-]){_REST}", re.IGNORECASE)
