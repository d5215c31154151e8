"""Short samples of large files that are data both by their suffix and by their content."""

import re

from codex_workflow.workspace.forms import documents, rows
from codex_workflow.workspace.forms.locks import is_lock_file

LARGE_BYTES = 1 << 16
SAMPLE_BYTES = 2000

_BY_ROWS = {
    **dict.fromkeys((b"csv", b"tsv", b"psv", b"ssv", b"tab"), rows.table),
    **dict.fromkeys((b"jsonl", b"ndjson"), rows.json_lines),
    **dict.fromkeys((b"log", b"out", b"txt", b"dat"), rows.log),
}
_WHOLE = {
    b"json": documents.json_table,
    **dict.fromkeys((b"geojson", b"topojson", b"har"), documents.json_data),
    b"svg": documents.drawing,
    b"map": documents.source_map,
}
# These files decide what gets installed or run, so they are read however large they are.
_BUILD_INPUT = (
    rb"(?:requirements|constraints)[^/]*+(?:/[^/]++)?(?<=\.txt)$|(?:cmakelists|conanfile)\.txt$"
    rb"|(?:package|composer|deno|manifest|config|\.tf)\.json$|(?:^|/)\.[^/]++(?:/[^/]++)?(?<=\.json)$"
)


def sample_of(path: bytes, size: int, data: bytes) -> bytes | None:
    """The sample as UTF-8, or None if the file is to be read. `data` is the file, or only its head."""
    _, dot, suffix = path.lower().rpartition(b".")
    if not dot or (suffix not in _BY_ROWS and suffix not in _WHOLE):
        return None
    if (size <= LARGE_BYTES and suffix != b"map") or is_lock_file(path):
        return None
    is_whole = size <= len(data)
    data = data.removeprefix(b"\xef\xbb\xbf")
    if re.search(_BUILD_INPUT, path.lower()) or b"\0" in data or data.startswith(b"#!") or b"\n#!" in data:
        return None
    if suffix in _WHOLE:
        # The rest of the file could have anything in it, such as a script in a drawing.
        return _WHOLE[suffix](data, SAMPLE_BYTES) if is_whole else None
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")  # Excel for the Mac ends its lines so.
    if is_whole:
        return _BY_ROWS[suffix](data, SAMPLE_BYTES)
    sample = _BY_ROWS[suffix](data[: data.rfind(b"\n") + 1], SAMPLE_BYTES)
    return sample and sample + b"[Only the start of the file was examined.]\n"
