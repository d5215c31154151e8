"""The gate opens only if all three parts of its rule hold."""

import pytest

from codex_workflow.review.gate import Ruling

SOUND = Ruling(passes=[], left_out=[], unread=[], blockers=[], is_checked=True)


@pytest.mark.parametrize("fault", [{"unread": ["a.py"]}, {"blockers": ["F1"]}, {"is_checked": False}])
def test_each_part_alone_closes_the_gate(fault):
    assert SOUND.holds and not SOUND._replace(**fault).holds
