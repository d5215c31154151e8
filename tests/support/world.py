"""Any number of bridges in one process, on virtual time: the real engine, Codex client and SQLite store,
around an in-memory Codex and in-memory folders.

    async with open_world(state_dir) as world:
        bridge = await world.spawn()
        view = await bridge.call("start", cwd="/project", task="...")

Calls and results are JSON, as on the wire. Leaving the block runs the nothing-is-left check.
"""

import json
from contextlib import asynccontextmanager, closing
from functools import partial
from itertools import count
from random import Random

import apsw
import trio

from codex_workflow.codex.values import Limits
from codex_workflow.engine.caller import Caller
from codex_workflow.engine.engine import open_engine
from codex_workflow.settings import Settings
from codex_workflow.store.database import Database
from codex_workflow.store.store import Store
from codex_workflow.testing.answers import met, plan_answer, reply_answer, resolved, review_answer
from codex_workflow_protocol.errors import WorkflowError
from codex_workflow_protocol.operations import OPERATIONS
from tests.support.memory_codex import MemoryCodex
from tests.support.memory_workspaces import MemoryCopies, MemoryWorkspaces

SESSION = "session"
_EPOCH = 1_800_000_000
_HUNG_AFTER = 3600  # virtual seconds: far past every limit that the product has


def agreeable(turn):
    """The shortest way to a pass."""
    earlier = resolved(*(f"F{n}" for n in range(1, 9)))
    return {
        "plan": plan_answer(),
        "review": review_answer(summary=turn.id, criteria=met("C1"), earlierFindings=earlier),
        "alignment": {"conflicts": []},
        "reconciliation": {"rulings": []},
        "question": reply_answer(turn.id),
    }[turn.kind]


@asynccontextmanager
async def open_world(state_dir, codex=None, **settings):
    async with trio.open_nursery() as nursery:
        world = World(state_dir, nursery, codex or MemoryCodex(agreeable), Settings(**settings))
        with closing(world.db):
            nursery.start_soon(world.watch_for_a_hang)
            yield world
            await world.assert_nothing_is_left()
        nursery.cancel_scope.cancel()


class World:
    def __init__(self, state_dir, nursery, codex, settings):
        self.state_dir, self.nursery, self.codex, self.settings = state_dir, nursery, codex, settings
        self.workspaces, self.copies = MemoryWorkspaces(), MemoryCopies()
        self.db = Database(state_dir)  # the test's own connection
        self.bridges, self.calls = [], []
        self._numbers = count()
        self.slept = 0  # the wall clock's lead over trio's, which stands still while a laptop sleeps

    def now(self):
        return _EPOCH + trio.current_time() + self.slept

    async def spawn(self, kind=None):
        bridge = (kind or Bridge)(self, f"bridge-{next(self._numbers)}")
        await self.nursery.start(bridge.live)
        self.bridges.append(bridge)
        return bridge

    def row(self, workflow_id):
        """The stored record and lease, for telling whether anything has touched them."""
        [(record, *lease)] = self.db.rows(
            "SELECT record, epoch, owner FROM workflows LEFT JOIN leases ON workflow_id = id WHERE id = ?",
            workflow_id,
        )
        return json.loads(record), *lease

    async def watch_for_a_hang(self):
        await trio.sleep(_HUNG_AFTER)
        raise AssertionError(f"hung, with {[call.name for call in self.calls if not call.done.is_set()]}")

    async def assert_nothing_is_left(self):
        """No call, task, turn, subscription, pin, lease, copy or process, with the bridges still up."""
        for call in self.calls:
            await call.done.wait()
        for bridge in self.bridges:
            if bridge.stopping:
                await bridge.gone.wait()
        living = [bridge for bridge in self.bridges if not bridge.stopping]
        for bridge in living:
            for session in sorted(bridge.attached):
                await bridge.call("session/detach", sessionId=session)
        await trio.sleep(1)
        self.codex.assert_clean(processes=None)
        # A pin would keep its process past this. One that is silent about the account gets time to renew it.
        await trio.sleep(max(self.settings.idle_exit_seconds, Limits().renewal_seconds))
        self.codex.assert_clean()
        assert self.copies.lent == {}
        for bridge in living:
            tasks = [task.name.rpartition(".")[2] for task in _tasks_under(bridge.task)]
            assert tasks == ["poll"], tasks
            if not bridge.failed_commits:  # a release that could not be written is left to expire
                assert self.db.rows("SELECT workflow_id FROM leases WHERE owner = ?", bridge.me) == []
            await bridge.stop()


def _tasks_under(task):
    for nursery in task.child_nurseries:
        for child in nursery.child_tasks:
            yield child
            yield from _tasks_under(child)


class Bridge:
    """One process. To its store it is the `Owners`, and to its engine the `Peer`."""

    poll_seconds = 0.075

    def __init__(self, world, name):
        self.world, self.me = world, name
        self.alive, self.stopping = True, False
        self.gone = trio.Event()
        self.processes, self.attached, self.heard = [], set(), []
        self.commit_fails = lambda: False  # asked inside each transaction, after its writes
        self.failed_commits = 0
        self.slow_files = {}  # a blocking function's name to a Gate that holds its next call
        self.store = Store(world.state_dir, self, world.now)
        self.store.db.rows = partial(self.execute, self.store.db.rows)
        self._stop = trio.Event()

    async def live(self, task_status):
        world, self.task = self.world, trio.lowlevel.current_task()
        async with (
            open_engine(
                world.settings,
                store=self.store,
                launcher=self.launch,
                workspaces=world.workspaces,
                copies=world.copies,
                offload=self.offload,
                pause=self._pause,
                random=Random(self.me),
            ) as self.engine,
            trio.open_nursery() as self._requests,
        ):
            task_status.started()
            await self._stop.wait()
        self.gone.set()

    def begin(self, name, /, *, session=SESSION, person=False, consent=None, **params):
        """`name` is a method, with or without `workflow/`."""
        method = name if "/" in name else f"workflow/{name}"
        caller = Caller(None if person else session, person=person, consent=consent, peer=self)
        call = Call(name)
        if method == "session/attach":  # it may yet overtake a later detach
            self.attached.add(params["sessionId"])
        self.world.calls.append(call)
        validated = OPERATIONS[method].params.model_validate(params)
        self._requests.start_soon(call.run, partial(self.engine.call, method, validated, caller))
        return call

    async def call(self, name, /, **params):
        return await self.begin(name, **params).result()

    async def _pause(self):
        await trio.sleep(self.poll_seconds)

    def poll_rarely(self):
        """For a lone bridge that lets many minutes pass, where idle polls are most of the work."""
        self.poll_seconds = 5

    def begin_stop(self):
        self.stopping = True
        self.engine.stop()
        self._stop.set()

    async def stop(self):
        self.begin_stop()
        await self.gone.wait()

    def crash(self):
        """As kill -9: from this instant it touches neither the store nor Codex, and answers nobody."""
        self.alive = False
        for process in self.processes:
            process.kill()
        self._requests.cancel_scope.cancel()
        self.begin_stop()

    def execute(self, rows, sql, *values):
        if not self.alive and sql != "ROLLBACK":
            raise WorkflowError("store_unavailable", "This process is dead.")
        if sql == "COMMIT" and self.commit_fails():
            self.failed_commits += 1
            raise self.store.db._unavailable(apsw.FullError("database or disk is full"))
        return rows(sql, *values)

    @asynccontextmanager
    async def launch(self, *overrides):
        async with self.world.codex.launch(*overrides) as process:
            self.processes.append(process)
            if not self.alive:
                process.kill()
            yield process

    async def offload(self, function, *args):
        """As a thread does, it returns its result even if the caller was cancelled meanwhile."""
        await trio.lowlevel.checkpoint()
        if gate := self.slow_files.pop(function.__name__, None):
            with trio.CancelScope(shield=True):
                await gate.hold(args)
        return function(*args)

    def announce(self):
        pass

    def is_alive(self, owner):
        return any(bridge.me == owner and bridge.alive for bridge in self.world.bridges)

    def close(self):
        self.alive = False

    async def notify(self, method, params):
        self.notify_nowait(method, params, droppable=False)

    def notify_nowait(self, method, params, *, droppable):
        if self.alive:
            self.heard.append((method, params))

    def notifications(self, method):
        return [params.model_dump(mode="json") for name, params in self.heard if name == method]


class Call:
    def __init__(self, name):
        self.name = name
        self.done = trio.Event()
        self.outcome = None  # the result or the refusal; None if it was aborted
        self._scope = trio.CancelScope()

    async def run(self, function):
        try:
            with self._scope:
                self.outcome = await function()
        except WorkflowError as refusal:
            self.outcome = refusal
        finally:
            self.done.set()

    def abort(self):
        self._scope.cancel()

    async def result(self):
        await self.done.wait()
        if isinstance(self.outcome, WorkflowError):
            raise self.outcome
        return self.outcome and self.outcome.model_dump(mode="json")

    async def reaches(self, gate):
        """Fails, rather than hangs, if the call ends first."""
        async with trio.open_nursery() as race:

            async def run(event):
                await event.wait()
                race.cancel_scope.cancel()

            race.start_soon(run, gate.reached)
            race.start_soon(run, self.done)
        assert gate.reached.is_set(), f"{self.name} ended early: {self.outcome!r}"
        return self
