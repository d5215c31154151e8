"""Clocks, meters and the check that keeps a fast failure from counting."""

import threading
import time
from contextlib import contextmanager
from statistics import median
from types import SimpleNamespace

import psutil

_PAUSE_SECONDS = 0.1  # what one contender does after its reply must not run on the next one's clock


class WrongResult(Exception):
    pass


def expect(condition, evidence):
    if not condition:
        raise WrongResult(str(evidence)[:2000])


def timed(action, *args, **keywords):
    """Milliseconds."""
    return time_and_result(action, *args, **keywords)[0]


def time_and_result(action, *args, **keywords):
    start = time.perf_counter()
    result = action(*args, **keywords)
    return (time.perf_counter() - start) * 1000, result


def interleaved(runs, *contenders, pause=_PAUSE_SECONDS):
    """The median of what each returns; of each part, for a tuple. They take turns at going first.

    One more round comes before these, and only warms the caches.
    """
    samples = {contender: [] for contender in contenders}
    for number in range(runs + 1):
        for contender in contenders[:: -1 if number % 2 else 1]:
            time.sleep(pause)
            samples[contender].append(contender())
    return [_middle(values[1:]) for values in samples.values()]


def _middle(values):
    return tuple(map(median, zip(*values, strict=True))) if isinstance(values[0], tuple) else median(values)


def resident_mb(client):
    return psutil.Process(client.process.pid).memory_info().rss / 1e6


def cpu_ms(client):
    """Without its children."""
    return sum(psutil.Process(client.process.pid).cpu_times()[:2]) * 1000


@contextmanager
def metered(client):
    """Afterwards: the time taken, and the process's own CPU time and its memory before and at its peak."""
    used = SimpleNamespace(before_mb=resident_mb(client), peak_mb=0)
    over = threading.Event()

    def sample():
        while not over.wait(0.005):
            used.peak_mb = max(used.peak_mb, resident_mb(client))

    sampler = threading.Thread(target=sample)
    sampler.start()
    cpu, start = cpu_ms(client), time.perf_counter()
    try:
        yield used
        used.ms, used.cpu_ms = (time.perf_counter() - start) * 1000, cpu_ms(client) - cpu
    finally:
        over.set()
        sampler.join()
    used.peak_mb = max(used.peak_mb, resident_mb(client))
