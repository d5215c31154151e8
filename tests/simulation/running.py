"""Plays one seed, with trio's scheduling seeded and the engine's calls watched."""

import logging
import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from random import Random
from unittest.mock import patch

import trio
from trio.testing import MockClock

from codex_workflow.engine.engine import Engine
from codex_workflow.engine.runtime import wakeups
from codex_workflow.engine.runtime.run import Run
from codex_workflow.workspace.masking import scanner
from codex_workflow_protocol.errors import sole_cause
from tests.simulation.faults import WatchedBridge
from tests.simulation.hearing import MAX_NUDGES
from tests.simulation.invariants import CURRENT_LEASE, Broken
from tests.simulation.scenario import Scenario
from tests.simulation.steering import CURRENT_CALL
from tests.simulation.team import Team

FIRST_TEAM_SEED = 1_000_000  # from here on, a seed plays `Team`
_IN_MEMORY = "/dev/shm" if os.path.isdir("/dev/shm") else None
# Hooks read these two for themselves, and not from the engine's settings.
_ENVIRONMENT = {"CODEX_WORKFLOW_REVIEW_BEFORE_STOP": "true", "CODEX_WORKFLOW_MAX_NUDGES": str(MAX_NUDGES)}


def simulate(seed, show=lambda *event: None):
    """`show` gets each event as it happens. Raises `Broken`, naming the seed, if an invariant was."""
    scenario = (Team if seed >= FIRST_TEAM_SEED else Scenario)(seed, show)
    carry_out, call = Run.carry_out, Engine.call

    async def watched(run, work):
        CURRENT_LEASE.set(run.lease)
        await carry_out(run, work)

    async def watched_call(engine, method, params, caller):
        steering = scenario.invariants.steering
        CURRENT_CALL.set((method, params, caller))
        if method == "session/detach":
            steering.detaching(engine, params.session_id)
        detaches = steering.detaches[engine, getattr(params, "session_id", None)]
        result = await call(engine, method, params, caller)
        # A detach that came meanwhile takes effect after the attach.
        if method == "session/attach" and detaches == steering.detaches[engine, params.session_id]:
            steering.attached(engine, params.session_id)
        elif method == "workflow/ask" and result.answer:
            steering.answered(params.question, result.answer)
        return result

    with ExitStack() as stack:
        for target, name, value in [
            (trio._core._run, "_ALLOW_DETERMINISTIC_SCHEDULING", True),
            (trio._core._run, "_r", Random(seed)),
            (Run, "carry_out", watched),
            (Engine, "call", watched_call),
            (WatchedBridge, "poll_seconds", 0.4),  # idle polls would be most of the work
            (scanner, "is_loaded", lambda: True),  # or a real thread's progress would change the schedule
            (wakeups, "_RECHECK_SECONDS", 2),
            (logging.getLogger("codex_workflow"), "handlers", [_Bugs(scenario)]),
            (logging.getLogger("codex_workflow"), "propagate", False),
        ]:
            stack.enter_context(patch.object(target, name, value))
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT))
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=_IN_MEMORY))
        error = None
        try:
            trio.run(scenario.play, Path(folder), clock=MockClock(autojump_threshold=0))
        except Exception as raised:
            error = sole_cause(raised)
    if error := scenario.invariants.breach or error:
        raise Broken(f"{error!r}\nReplay it with: python -m tests.simulation --seed {seed}") from error
    return scenario


class _Bugs(logging.Handler):
    """The engine survives its own bugs, and logs them."""

    def __init__(self, scenario):
        super().__init__(logging.ERROR)
        self._scenario = scenario

    def emit(self, record):
        self._scenario.invariants.demand(False, "no bug", self.format(record))
