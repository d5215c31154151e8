"""`file:` URIs as editors write them. `Path.as_uri` is the way back."""

import os
import re
from pathlib import PurePath
from urllib.parse import quote, unquote, urlsplit


def local_path(uri: str, windows: bool = os.name == "nt") -> str | None:
    """The path that `uri` names, or None if it is no file on this machine, such as an unsaved buffer."""
    if not uri.lower().startswith("file:/"):
        return None
    try:
        parts = urlsplit(uri)
    except ValueError:
        return None
    host = "" if parts.netloc.lower() == "localhost" else unquote(parts.netloc)
    path = unquote(parts.path, errors="surrogateescape")
    if not path or "\0" in path:  # Neovim calls a buffer with no name `file://`
        return None
    if not windows:
        return None if host else path
    # VS Code writes a drive as `/c%3A`, and most others as `/C:`.
    path = f"//{host}{path}" if host else re.sub("^/([A-Za-z]:)", lambda drive: drive[1].upper(), path)
    return path.replace("/", "\\")


def uri_below(folder_uri: str, relative: PurePath) -> str:
    """The URI of a path inside a folder, with the editor's own spelling of that folder."""
    return "/".join([folder_uri.removesuffix("/"), *(quote(os.fsencode(step)) for step in relative.parts)])
