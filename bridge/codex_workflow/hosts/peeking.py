"""Reads a file that may be missing or odd, for code that only looks for something in it."""

from pathlib import Path


def text_of(path: Path) -> str:
    """The file's text, with its line ends as they are. Anything that is not a readable file gives ""."""
    try:
        return path.read_bytes().decode(errors="replace") if path.is_file() else ""
    except OSError:
        return ""
