"""Both framers, under seeded random splits and garbage."""

import tracemalloc
from random import Random

import pytest

from codex_workflow_protocol.framing import BadFrame, ContentLengthFramer, LineFramer

both = pytest.mark.parametrize("kind", [LineFramer, ContentLengthFramer])
LIMIT = 200
SCRAPS = [
    *(b"\r", b"\n", b"\r\n", b"\r\n\r\n", b" ", b"{", b"}", b"\0", b"\xff", "名\u2028".encode(), b"x" * 150),
    *(b"Content-Length: ", b"content-length:", b"Content-Type: a\r\n", b"0", b"7", b"300", b"-1", b"9" * 19),
    *(b"Content-Length: 2\r\n\r\n", b"Content-Length: 201\r\n\r\n", b"y" * 8170),
]


def frames_of(framer, pieces):
    return [frame for piece in [*pieces, b""] for frame in framer.feed(piece)]


def split(data, random):
    start, sizes = 0, random.choice([(1, 2, 3), (1, 7, 64), (1, 4096)])
    while start < len(data):
        yield data[start : (start := start + random.choice(sizes))]


@both
def test_messages_survive_any_split(kind):
    random = Random(1)
    for _ in range(200):
        texts = ("".join(random.choices('a名😀\u2028\r"} ', k=random.randrange(90))) for _ in range(8))
        payloads = [f"[{text}]".encode() for text in texts]
        frames = frames_of(kind(LIMIT), split(b"".join(map(kind().wrap, payloads)), random))
        # One that is too large is refused once, and its neighbours are whole.
        assert [f if isinstance(f, bytes) else f.too_large for f in frames] == [
            len(payload) > LIMIT or payload for payload in payloads
        ]


@both
def test_garbage_gives_the_same_frames_however_it_is_split(kind):
    random, seen = Random(2), set()
    for _ in range(300):
        data = b"".join(random.choices(SCRAPS, k=random.randrange(1, 30)))
        whole = frames_of(kind(LIMIT), [data])
        assert frames_of(kind(LIMIT), split(data, random)) == whole, data
        assert all(isinstance(frame, BadFrame) or len(frame) <= LIMIT for frame in whole)
        seen |= set(map(type, whole))
    assert seen == {bytes, BadFrame}


@both
@pytest.mark.parametrize("opening", [b"", b"Content-Length: 999999999999\r\n\r\n"])
@pytest.mark.parametrize("filler", [b"x", b" ", b"\r"])
def test_memory_is_bounded(kind, opening, filler):
    framer, piece = kind(limit=100_000), filler * 65_536
    tracemalloc.start()
    try:
        for data in [opening + piece, *[piece] * 100]:
            framer.feed(data)
        assert tracemalloc.get_traced_memory()[1] < 500_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "data",
    [
        b"content-length:2\n\n{}",
        b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\nContent-Length: 2\r\n\r\n{}",
        b"Content-Length: 2\r\nContent-Type: application/vscode-jsonrpc\r\n\r\n{}\r\n",
        b"\r\n\r\nContent-Length: 2\r\n\r\n{}",
    ],
)
def test_ordinary_headers(data):
    assert frames_of(ContentLengthFramer(), [data]) == [b"{}"]


def test_a_line_of_json_is_answered_at_once():
    framer = ContentLengthFramer()
    [refusal] = framer.feed(b'{"jsonrpc": "2.0", "id": 1, "method": "initialize"}\n')
    assert "`serve`" in refusal.reason
    assert framer.feed(framer.wrap(b"{}")) == [b"{}"]


def test_reading_goes_on_after_a_length_counted_in_characters():
    data = 'Content-Length: 5\r\n\r\n["名"]Content-Length: 2\r\n\r\n{}'.encode()
    assert frames_of(ContentLengthFramer(), [data])[1:] == [b"{}"]


def test_the_end_of_input():
    assert frames_of(LineFramer(), [b"{}\r\n\n[]"]) == [b"{}", b"[]"]
    [refusal] = frames_of(ContentLengthFramer(), [b"Content-Length: 3\r\n\r\n{}"])
    assert "ended inside" in refusal.reason
