"""Results, and their Markdown."""

from typing import NamedTuple


class Row(NamedTuple):
    measure: str
    ours: str
    peer: str
    ratio: str
    target: str
    result: str


def figure(value, unit):
    digits = 0 if value >= 10 or isinstance(value, int) else 1 if value >= 1 else 2
    return f"{value:,.{digits}f}{unit if unit in ('', '%') else ' ' + unit}"


def verdict(met):
    return "met" if met else "**missed**"


def row(measure, ours, unit, *, at_most=None, peer=None, of="", times=None):
    """The target is `at_most` in the unit, or `times` the peer's figure, or both, or there is none."""
    limits = {}
    if at_most is not None:
        limits[figure(at_most, unit)] = at_most
    if times is not None:
        limits[f"{times}x"] = times * peer
    return Row(
        measure,
        figure(ours, unit),
        "" if peer is None else f"{figure(peer, unit)}, {of}",
        f"{ours / peer:.2f}x" if peer else "",
        "at most " + " and ".join(limits) if limits else "",
        verdict(ours <= min(limits.values())) if limits else "",
    )


def table_line(cells):
    return "| " + " | ".join(cells) + " |"
