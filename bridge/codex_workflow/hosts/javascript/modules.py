"""The files of a JavaScript plugin."""

from pathlib import Path


def plugin_modules(source: Path) -> dict[str, str]:
    """The modules in `source` and the shared ones, by name. They are installed side by side in one folder."""
    files = (*Path(__file__).parent.glob("*.mjs"), *source.glob("*.mjs"))
    return {file.name: file.read_text("utf-8") for file in sorted(files)}
