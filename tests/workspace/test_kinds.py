"""Nothing is inert by its name alone, and nothing that can run is inert."""

import pytest

from codex_workflow.workspace import kinds
from codex_workflow.workspace.git.trees import EXECUTABLE, FILE

CONTENTS = {
    "text": b"print(1)\n",
    "noise": bytes(range(256)) * 4,
    "large noise": bytes(range(256)) * 4097,
    "program": b"\x7fELF" + bytes(range(256)),
    "zip": b"PK\x03\x04" + bytes(range(256)),
    "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"a" * 64 + b"\nsize 9\n",
    "rows": b"id,name,count\n" + b"".join(b"%d,name%d,%d\n" % (n, n, 7 * n) for n in range(6000)),
    "few rows": b"id,name\n1,one\n",
    "text with a null": b"print(1)\n" * 20 + b"\0",
    "wide text": "print(1)\n".encode("utf-16"),
}
CONTENTS["script"] = b"#!/bin/sh\n" + CONTENTS["rows"]


@pytest.mark.parametrize(
    ("path", "content", "plain", "executable"),
    [
        (b"a.py", "text", "read", "read"),
        (b"a.png", "text", "read", "read"),
        (b"a.bin", "text with a null", "read", "read"),
        (b"a.bin", "wide text", "read", "read"),
        (b"a.csv", "rows", "inert", "read"),
        (b"a.csv", "few rows", "read", "read"),
        (b"a.csv", "script", "read", "read"),
        (b"a.py", "rows", "read", "read"),
        (b"a.bin", "noise", "inert", "unreadable"),
        (b"a.png", "noise", "inert", "inert"),
        (b"a.png", "program", "unreadable", "unreadable"),
        (b"lambda.zip", "zip", "unreadable", "unreadable"),
        (b"lambda.zip", "pointer", "unreadable", "unreadable"),
        (b"a.tar.br", "noise", "unreadable", "unreadable"),
        (b"a.png", "zip", "unreadable", "unreadable"),
        (b"a.docx", "zip", "inert", "unreadable"),
        (b"a.JAR", "noise", "unreadable", "unreadable"),
        (b"a.so.1.2", "noise", "unreadable", "unreadable"),
        (b"a.py", "noise", "read", "read"),
        (b"a.py", "large noise", "unreadable", "unreadable"),
        (b"a.json", "large noise", "unreadable", "unreadable"),
        (b"a.bin", "pointer", "inert", "unreadable"),
        (b"a.pkl", "pointer", "unreadable", "unreadable"),
    ],
)
def test_name_mode_and_content_together_decide_the_treatment(path, content, plain, executable):
    data = CONTENTS[content]
    found = [kinds.kind_of(path, mode, len(data), data).treatment for mode in (FILE, EXECUTABLE)]
    assert found == [plain, executable]


@pytest.mark.parametrize("reason", [kinds.BINARY, kinds.IN_LFS, kinds.DATA])
def test_inert_content_is_unreadable_under_a_name_or_mode_that_runs(reason):
    files = [(b"a.dat", FILE), (b"a.dat", EXECUTABLE), (b"a.sh", FILE), (b"sub/Makefile", FILE)]
    found = [kinds.kind_by_reason(path, mode, reason).treatment for path, mode in files]
    assert found == ["inert", "unreadable", "unreadable", "unreadable"]


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ((b"src/.a.py.swp",), True),
        ((b"a.py~",), True),
        ((b"a.py~", EXECUTABLE), False),
        ((b"a.py~", FILE, b"#!/bin/sh\n"), False),
        ((b".#a.py",), False),
        ((b"a~/notes",), False),
    ],
)
def test_what_an_editor_leaves_is_ignored_unless_it_can_run(file, expected):
    assert kinds.is_tool_leftover(*file) is expected


@pytest.mark.parametrize(
    ("path", "size", "expected"),
    [(b".bashrc", 0, True), (b".bashrc", 1, False), (b".gitkeep", 0, False), (b"__init__.py", 0, False)],
)
def test_only_an_empty_hidden_file_can_be_a_mount_point(path, size, expected):
    assert kinds.is_mount_point(path, size) is expected
