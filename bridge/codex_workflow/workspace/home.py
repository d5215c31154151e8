"""Where a project and the user's own credentials overlap, as in a repository of dotfiles."""

import os
import re
from pathlib import Path

from codex_workflow.system.disk import is_link
from codex_workflow.workflow.secrets import HOME_CREDENTIALS


def home_within(root: str) -> bytes | None:
    """The home folder as a prefix of the project's paths, if the project holds it."""
    home = Path(os.path.realpath(Path.home()))
    if not home.is_relative_to(root):
        return None
    return b"" if home == Path(root) else os.fsencode(home.relative_to(root).as_posix()) + b"/"


def credential_patterns(root: str) -> tuple[str, ...]:
    """.gitignore patterns for the user's credential files that lie in the project, or are linked into it.

    For example, `~/.netrc` may be a link to `netrc` in a repository of dotfiles. If the whole project lies in
    a folder of credentials, the pattern is `*`.
    """
    home = Path.home()
    known = [home / name for name in HOME_CREDENTIALS]
    known += [Path(folder, "auth.json") for folder in filter(None, [os.environ.get("CODEX_HOME")])]
    places = {
        Path(os.path.realpath(place))
        for path in known
        if os.path.lexists(path)
        for place in (path, *_entries(path))
    }
    if any(Path(root).is_relative_to(place) for place in places):
        return ("*",)
    inside = sorted(place.relative_to(root).as_posix() for place in places if place.is_relative_to(root))
    return tuple("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in inside)


def _entries(folder: Path) -> list[Path]:
    """The links in a folder. Dotfile managers link single files, and not only whole folders."""
    try:
        return [entry for entry in folder.iterdir() if is_link(entry)]
    except OSError:
        return []
