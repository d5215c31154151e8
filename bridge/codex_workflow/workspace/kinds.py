"""Which files are not worth a model's reading. No single byte, comment or new name is enough."""

import codecs
import re

HEAD_BYTES = 1 << 16  # how much of a file decides its kind
SMALL_BYTES = 1 << 20
MAX_FILE_BYTES = 32 << 20  # the most that is held in memory for one file

LOCK_FILES = frozenset(
    b"""package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock deno.lock uv.lock poetry.lock
    pdm.lock pixi.lock Pipfile.lock Cargo.lock go.sum Gemfile.lock composer.lock packages.lock.json mix.lock
    Podfile.lock Package.resolved pubspec.lock flake.lock gradle.lockfile""".split()
)
_SOURCE = (
    rb"(?i)(?:\.(?:py[iw]?|[cm]?[jt]sx?|vue|svelte|html?|s?css|php|rb|p[lm]|lua|r|go|rs|[ch](?:pp|xx)?|cc|mm?"
    rb"|cs|java|kts?|scala|swift|dart|exs?|zig|sql|(?:ba|z)?sh|ps1|bat|cmd|tf|ya?ml|toml|json|xml|ini|cfg|md"
    rb"|txt)|(?:^|/)(?:makefile|dockerfile|\.git\w+))\Z"
)
_CONTROLS = bytes({*range(0x20)} - {*b"\t\n\f\r\x1b"})


def from_utf16(data: bytes) -> bytes | None:
    """The text as UTF-8, if `data` is well-formed UTF-16 with a byte order mark."""
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    try:
        text = data.decode("utf-16")
    except UnicodeDecodeError:
        return None
    # A script with a mark put in front decodes too, as nonsense that has lost the script's line ends.
    lost_line_ends = data.count(b"\n") - text.count("\n")
    return None if "\0" in text or lost_line_ends > text.count("\n") + len(text) // 50 else text.encode()


def is_binary(path: bytes, size: int, data: bytes) -> bool:
    """`data` is the file, or at least its head."""
    head = data[:HEAD_BYTES]
    if b"\0" not in head or from_utf16(data) is not None:
        return False
    if size <= SMALL_BYTES and (head.startswith(b"#!") or re.search(_SOURCE, path)):
        return False
    # Compressed data is one tenth control bytes, and machine code more.
    return len(head.translate(None, _CONTROLS)) < 0.95 * len(head)


def why_unreadable(path: bytes, size: int, data: bytes) -> str | None:
    if is_binary(path, size, data):
        return "binary"
    if path.endswith((b".min.js", b".min.mjs", b".min.css")) and len(data) > 200 * (data.count(b"\n") or 1):
        return "generated: minified"
    if path.endswith(b".map") and data.startswith(b"{") and b'"mappings"' in data:
        return "generated: source map"
    if size < 1024 and re.fullmatch(rb"version https://git-lfs\S+\noid sha256:\w{64}\nsize \d+\n", data):
        return "binary: stored in Git LFS"
    return None
