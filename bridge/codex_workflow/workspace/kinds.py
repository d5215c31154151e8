"""How each file is treated. The diff, the copy, staleness and `verify` all ask here.

A file is one of four kinds. Text is *read* by a model. An *inert* file, such as an image or a large table,
cannot run and needs no review. A *secret* file is known by its path, and is never shown. Any other file is
*unreadable*, such as a compiled program, and a change to it waits for a person. A name alone never makes a
file inert: a script called `logo.png` is still read.
"""

import re
from typing import Literal, NamedTuple

from codex_workflow.workspace.forms.encodings import decoded
from codex_workflow.workspace.git.trees import EXECUTABLE

HEAD_BYTES = 1 << 16  # how much of a file decides its kind
SMALL_BYTES = 1 << 20

BINARY, IN_LFS, DATA = "binary", "binary: stored in Git LFS", "data"
PROGRAM = "binary: it can run"
CERTIFICATE = "a certificate or a public key"
ARCHIVE = "binary: an archive"
OUTPUTS = "notebook outputs"
TOOL_LEFTOVER = "left by an editor or a tool, and untracked"
NEWLY_IGNORED = "ignored by a rule that is not in the baseline"

_CODE = (
    rb"py[iw]?|[cm]?[jt]sx?|vue|svelte|html?|php|rb|p[lm]|lua|r|go|rs|[ch](?:pp|xx)?|cc|mm?|cs|java|kts?"
    rb"|scala|swift|dart|exs?|zig|sql|(?:ba|z|fi)?sh|psm?1|bat|cmd|tf|gradle|mk"
)
_RUNS = rb"(?i)(?:\.(?:%s)|(?:^|/)(?:makefile|dockerfile|\.envrc[^/]*))\Z" % _CODE
_TEXT = rb"(?i)(?:\.(?:s?css|ya?ml|toml|json|xml|ini|cfg|md|txt)|(?:^|/)\.git\w+)\Z"
# Compiled code, packages that get installed, and formats that run code as they are loaded.
_COMPILED = (
    rb"(?i)\.(?:exe|dll|so(?:\.[\d.]+)?|dylib|a|lib|o|node|wasm|class|[jwea]ar|apk|dex|py[codz]|whl|egg|tgz"
    rb"|gem|nupkg|crate|phar|deb|rpm|msi|lockb|pkl|pickle|joblib|pth?|ckpt|(?:doc|xls|ppt)m)\Z"
)
_PROGRAM_STARTS = (
    *(b"#!", b"\x7fELF", b"MZ", b"\0asm", b"\xca\xfe\xba\xbe"),
    *(b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"),
)
_ARCHIVES = rb"(?i)\.(?:zip|tar|t?gz|t?bz2?|t?xz|zst|lz4|lzma|br|7z|rar|cab|cpio|iso|dmg|xpi|crx|vsix|ipa)\Z"
_ARCHIVE_START = rb"(?s)PK\x03\x04|\x1f\x8b\x08|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!|.{257}ustar"
# These are archives too, but only of a document's text and pictures.
_DOCUMENTS = rb"(?i)\.(?:(?:doc|xls|ppt|vsd)x|od[tspg]|epub|pages|numbers|sketch|xmind|kra|ora)\Z"
# Files copied from a Windows disk are often marked executable. For these formats the mark is ignored.
_MEDIA = rb"(?i)\.(?:png|jpe?g|gif|webp|avif|ico|bmp|tiff?|pdf|mp[34]|mov|webm|wav|ogg|[ot]tf|woff2?|eot)\Z"
_LEFTOVERS = (
    rb"(?:^|/)(?:\.[^/]+\.(?:sw[a-px]|kate-swp)|[^/]+~|#[^/]+#|\.#[^/]+|4913|\.~lock\.[^/]+#|~\$[^/]+"
    rb"|[^/]+___jb_(?:tmp|old)___|\.DS_Store|Thumbs\.db|\.idea/workspace\.xml|\.claude/settings\.local\.json"
    rb"|\.claude/[^/]+\.lock|\.aider\.[^/]*history[^/]*|__pycache__/[^/]+\.pyc)\Z"
)
_CONTROLS = bytes({*range(0x20)} - {*b"\t\n\f\r\x1b"})


class Kind(NamedTuple):
    treatment: Literal["read", "inert", "unreadable"]  # a secret is known by its path, before any of this
    reason: str = ""
    sample: bytes = b""


READ = Kind("read")


def kind_of(path: bytes, mode: bytes, size: int, data: bytes) -> Kind:
    """Classifies a file. `data` is its content, or at least the first HEAD_BYTES of that."""
    from codex_workflow.workspace.forms.data import sample_of  # most hooks classify nothing

    if is_binary(path, size, data):
        kind = kind_by_reason(path, mode, PROGRAM if data.startswith(_PROGRAM_STARTS) else BINARY)
        is_archive = re.match(_ARCHIVE_START, data) and not re.search(_DOCUMENTS, path)
        return Kind("unreadable", ARCHIVE) if is_archive and kind.treatment == "inert" else kind
    if size < 1024 and re.fullmatch(rb"version https://git-lfs\S+\noid sha256:\w{64}\nsize \d+\n", data):
        return kind_by_reason(path, mode, IN_LFS)
    if not can_run(path, mode, data) and (sample := sample_of(path, size, data)) is not None:
        return Kind("inert", DATA, sample)
    return READ


def kind_by_reason(path: bytes, mode: bytes, reason: str, sample: bytes = b"") -> Kind:
    """Classifies content that is already known not to be ordinary text, for the given `reason`.

    The path and mode still matter: the same bytes can be inert as `a.png` and unreadable as `a.so`.
    """
    if reason not in (BINARY, IN_LFS, DATA):
        return Kind("unreadable", reason)
    if reason == BINARY and re.search(_TEXT, path):
        return Kind("unreadable", "binary, under the name of a text")
    if can_run(path, mode) or re.search(_COMPILED, path):
        return Kind("unreadable", PROGRAM if reason == BINARY else f"{reason}, and it can run")
    if re.search(_ARCHIVES, path):
        return Kind("unreadable", ARCHIVE)
    return Kind("inert", reason, sample)


def can_run(path: bytes, mode: bytes, data: bytes = b"") -> bool:
    executable = mode == EXECUTABLE and not re.search(_MEDIA, path)
    return bool(executable or data.startswith(b"#!") or re.search(_RUNS, path))


def is_tool_leftover(path: bytes, mode: bytes = b"", data: bytes = b"") -> bool:
    """Whether an editor or a tool left this file behind.

    While it is untracked it counts as ignored, and once staged it is a file like any other.
    """
    return bool(re.search(_LEFTOVERS, path)) and not can_run(path, mode, data)


def is_mount_point(path: bytes, size: int) -> bool:
    """Whether an untracked file may be one that a host's sandbox makes, such as an empty `.bashrc`."""
    return size == 0 and path.startswith(b".") and not path.endswith(b"keep")


def is_minified(path: bytes, data: bytes) -> bool:
    return path.endswith((b".min.js", b".min.mjs", b".min.css")) and len(data) > 200 * (
        data.count(b"\n") or 1
    )


def is_binary(path: bytes, size: int, data: bytes) -> bool:
    head = data[:HEAD_BYTES]
    if b"\0" not in head or decoded(data) is not None:
        return False
    if size <= SMALL_BYTES and (can_run(path, b"", head) or re.search(_TEXT, path)):
        return False
    # Compressed data is one tenth control bytes, and machine code more.
    return len(head.translate(None, _CONTROLS)) < 0.95 * len(head)
