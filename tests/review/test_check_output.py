"""No cut and no moment shows a part of a credential."""

import base64
from random import Random

import pytest

from codex_workflow.review.checks import Output, Screen, latest_line, shown
from codex_workflow.workspace.masking.masker import Masker
from tests.support.declared_checks import TOKEN

SCREEN = Screen(Masker(), {})
BODY = base64.encodebytes(Random(0).randbytes(1200))
KEY = b"-----BEGIN RSA PRIVATE KEY-----\n" + BODY + b"-----END RSA PRIVATE KEY-----\n"


@pytest.mark.parametrize(("before", "after"), [(1975, 90_000), (90_000, 5975)])
def test_a_credential_where_the_output_is_cut(before, after):
    output = Output()
    for piece in (b"." * before, f" {TOKEN[:9]}".encode(), f"{TOKEN[9:]} ".encode(), b"." * after):
        output.add(piece)
    text = shown(output.kept, SCREEN)
    assert TOKEN[:12] not in text and TOKEN[-12:] not in text and len(text) < 8100


@pytest.mark.parametrize("secret", [KEY, f"token: {TOKEN}\n".encode()], ids=["key", "token"])
def test_a_credential_that_is_half_written(secret):
    lines = {latest_line(b"start\n" + secret[:end], SCREEN) for end in range(0, len(secret) + 1, 6)}
    assert "start" in lines
    assert not [line for line in lines if TOKEN[:12] in line or line.encode() in BODY.split()]


def test_a_credential_whose_colour_changes_half_way():
    text = shown(f"{TOKEN[:20]}\x1b[1;31m{TOKEN[20:]}\x1b[0m".encode(), SCREEN)
    assert text.startswith("MASKED-") and TOKEN[:12] not in text and TOKEN[-12:] not in text
