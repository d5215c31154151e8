"""python -m tests.bench.soak: three bridges on one store, with kill -9 of bridges and of Codex at random.

Each step of a workflow goes to whichever bridge is free. The first bridge is never killed, though its Codex
is, because only a process that lives through the whole soak can show a leak. POSIX only.
"""

import argparse
import json
import re
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, Queue
from random import Random
from statistics import median

import psutil
from filelock import Timeout

from codex_workflow.store.database import Database
from codex_workflow.testing.answers import finding, met, plan_answer, resolved, review_answer
from codex_workflow.testing.client import Client, Refused
from codex_workflow.testing.model import ScriptedModel
from codex_workflow.testing.rig import scratch_environment
from codex_workflow.workspace.copy.pool import MAX_IDLE
from codex_workflow.workspace.copy.slot import Slot
from tests.support.git import Repo
from tests.support.real_bridges import PATIENCE, codex_of, eventually, processes_under

BRIDGES = 3
OPEN_WORKFLOWS = 6  # at a time
MOST_STEPS = 40  # a workflow takes two or three when nothing is killed
# More projects than the pool keeps copies of, so that it has to remove some while others are in use.
PROJECTS = 2 * OPEN_WORKFLOWS
GROWTH_ALLOWED = {"rss_mb": 5, "descriptors": 2}


@dataclass
class Job:
    number: int
    repo: Repo
    steps: int = 0

    @property
    def rounds(self):
        """Every third starts with a defect."""
        return 1 if self.number % 3 else 2


class Soak:
    def __init__(self, folder, model, workflows, seed):
        self.env = scratch_environment(folder, model)
        self.state_dir = Path(self.env["CODEX_WORKFLOW_HOME"])
        self.random, self.workflows = Random(seed), workflows
        self.bridges = [Client(self.env) for _ in range(BRIDGES)]
        self.todo = Queue()  # a SimpleQueue with several readers can outstay its timeout for good
        self.repos = [Repo.create(folder / f"project-{number}") for number in range(PROJECTS)]
        for number in range(min(workflows, OPEN_WORKFLOWS)):
            self.todo.put(Job(number, self.repos[number]))
        self.pool, self.most_copies = self.state_dir / "copies", 0
        self.finished, self.faults, self.samples = [], [], []
        self.acknowledged = {}  # each workflow's latest revision that a caller was shown
        self.events = Counter()
        self.over = threading.Event()

    def run(self, kill_every):
        with ThreadPoolExecutor(BRIDGES + 1) as pool:
            tasks = [pool.submit(self.work, slot) for slot in range(BRIDGES)]
            tasks.append(pool.submit(self.kill_at_random, kill_every))
            try:
                for task in tasks:
                    task.result()
            finally:
                self.over.set()

    def think(self, request):
        time.sleep(self.random.uniform(0, 0.2))
        if request.kind != "review":
            return plan_answer() if request.kind == "plan" else {"conflicts": []}
        if re.findall(r"(?m)^\d+ \+state = (\w+)", "\n".join(request.prompts))[-1] == "broken":
            return review_answer(criteria=met("C1"), findings=[finding()])
        return review_answer(criteria=met("C1"), earlierFindings=resolved("F1"))

    def work(self, slot):
        try:
            while not self.over.is_set():
                with suppress(Empty):
                    self._advance(slot, self.todo.get(timeout=0.2))
        finally:
            self.over.set()

    def _advance(self, slot, job):
        job.steps += 1
        done = False
        try:
            done = self._step(self.bridges[slot], job)
        except Refused as refusal:
            self.events[f"refused {refusal.kind}"] += 1
        except (EOFError, BrokenPipeError, json.JSONDecodeError):
            self.bridges[slot].close()
            if (status := self.bridges[slot].process.returncode) != -9:
                self.faults.append(f"a bridge exited by itself, with status {status}")
            self.bridges[slot] = Client(self.env)
        self.most_copies = max(self.most_copies, len(self._copies()))
        if slot == 0:
            process = psutil.Process(self.bridges[0].process.pid)
            self.samples.append({"rss_mb": process.memory_info().rss / 1e6, "descriptors": process.num_fds()})
        if not done and job.steps < MOST_STEPS:
            self.todo.put(job)
            return
        self.finished.append(job)
        if (number := job.number + OPEN_WORKFLOWS) < self.workflows:
            self.todo.put(Job(number, self.repos[number % PROJECTS]))
        if len(self.finished) == self.workflows:
            self.over.set()

    def _step(self, bridge, job):
        """What an agent that remembers nothing would do next. True if the workflow has passed."""

        def call(name, **params):
            view = bridge.call(f"workflow/{name}", sessionId=str(job.number), waitSeconds=PATIENCE, **params)
            if view["revision"] < self.acknowledged.get(view["id"], 0):
                self.faults.append(f"{view['id']} went back to revision {view['revision']}")
            if view["processState"] == "running":
                self.faults.append(f"{view['id']} was still running after {PATIENCE} s")
            if view["error"] and name != "status":
                self.events[f"failed {view['error']['kind']}"] += 1
            self.acknowledged[view["id"]] = view["revision"]
            return view

        if not bridge.call("workflow/list", sessionId=str(job.number))["workflows"]:
            view = call("start", cwd=str(job.repo.path), task=f"Task {job.number}.")
        elif (view := call("status"))["continuation"]["available"]:
            self.events["resumed"] += 1
            view = call("resume")
        elif view["phase"] in ("executing", "fixing"):
            state = "fixed" if view["reviewCycles"] + 1 == job.rounds else "broken"
            job.repo.write("app.py", f"state = {state}  # {job.number}\n")
            entry = "submit" if job.number % 2 else "review"
            view = call(entry, workflowId=view["id"], implementationSummary="Done.")
        return view["phase"] == "passed"

    def kill_at_random(self, mean_seconds):
        while not self.over.wait(self.random.expovariate(1 / mean_seconds)):
            with suppress(psutil.Error):
                if self.random.random() < 0.5:
                    self.random.choice(self.bridges[1:]).process.kill()
                    self.events["killed a bridge"] += 1
                elif processes := codex_of(self.random.choice(self.bridges)):
                    processes[0].kill()
                    self.events["killed Codex"] += 1

    def audit_copies(self):
        """While the bridges live, because their exit would free any lock that they had forgotten."""
        try:
            eventually(lambda: not self._locked())
        except AssertionError:
            self.faults.append(f"copy slots are left locked: {self._locked()}")
        if self.most_copies > MAX_IDLE + OPEN_WORKFLOWS:
            self.faults.append(f"the pool grew to {self.most_copies} copies")
        # A slot that was in use when the pool was last trimmed stays until the next run ends.
        lone, last = self.bridges[0], Job(self.workflows, self.repos[0])
        if not any(self._step(lone, last) for _ in range(MOST_STEPS)):
            self.faults.append("a workflow did not pass once the killing had stopped")
        try:
            eventually(lambda: len(self._copies()) <= MAX_IDLE)
        except AssertionError:
            self.faults.append(f"{len(self._copies())} idle copies are left")
        return {"most": self.most_copies, "left": len(self._copies())}

    def _copies(self):
        return [path for path in self.pool.glob("*") if path.name.isdecimal()]

    def _locked(self):
        locked = []
        for file in self.pool.glob("*.lock"):
            slot = Slot(self.pool, int(file.stem))
            try:
                slot.lock()
            except Timeout:
                locked.append(file.stem)
            else:
                slot.unlock()
        return locked

    def audit(self):
        with closing(Database(self.state_dir)) as db:
            db.check_integrity()
            records = [json.loads(record) for (record,) in db.rows("SELECT record FROM workflows")]
            verdicts = dict(
                db.rows("SELECT workflow_id, count(*) FROM messages WHERE kind = 'verdict' GROUP BY 1")
            )
        revisions = {record["id"]: record["revision"] for record in records}
        self.faults += [
            f"{key} was lost" for key, seen in self.acknowledged.items() if revisions.get(key, 0) < seen
        ]
        for job in self.finished:
            got = [
                (record["phase"], record["allowance"]["used"], verdicts.get(record["id"], 0))
                for record in records
                if record["sessionId"] == str(job.number)
            ]
            if got != [("passed", job.rounds, job.rounds * (job.number % 2))]:
                self.faults.append(f"workflow {job.number} ended as {got} (phase, cycles, messages)")
        try:
            eventually(lambda: not processes_under(self.state_dir))
        except AssertionError:
            self.faults.append(f"processes are left: {processes_under(self.state_dir)}")
        if strays := list((self.state_dir / "owners").iterdir()):
            self.events["lock files left"] = len(strays)

    def growth(self):
        """The medians of the second and the last quarter; the first is for imports and caches."""
        quarter = max(len(self.samples) // 4, 1)
        spans = self.samples[quarter : 2 * quarter], self.samples[-quarter:]
        figures = {
            name: [round(median(s[name] for s in span), 1) for span in spans] for name in GROWTH_ALLOWED
        }
        self.faults += [
            f"{name} grew from {early} to {late}"
            for name, (early, late) in figures.items()
            if late - early > GROWTH_ALLOWED[name]
        ]
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workflows", type=int, default=200)
    parser.add_argument("--kill-every", type=float, default=3, help="seconds, on average")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        soak = Soak(Path(folder).resolve(), model, args.workflows, args.seed)
        model.script = soak.think
        try:
            soak.run(args.kill_every)
            copies = soak.audit_copies()
        finally:
            for bridge in soak.bridges:
                bridge.close()
        soak.audit()
        report = {
            "workflows": len(soak.finished),
            "seconds": round(time.monotonic() - started),
            "model_requests": len(model.requests),
            "events": dict(sorted(soak.events.items())),
            "copies": copies,
            "surviving_bridge": soak.growth(),
            "faults": soak.faults,
        }
    print(json.dumps(report, indent=2))
    return bool(soak.faults)


if __name__ == "__main__":
    sys.exit(main())
