"""The work of a Planner run: one turn."""

from functools import partial

import trio

from codex_workflow.engine.runtime.conversation import Ask, consult
from codex_workflow.engine.runtime.run import Run
from codex_workflow.review import briefs
from codex_workflow.workflow import plans
from codex_workflow_protocol.answers import PlanAnswer


async def make_plan(run: Run, children: trio.Nursery, *, instruction: str | None = None) -> None:
    record, services = run.record, run.services
    guidance = await services.offload(services.workspaces.guidance, record.root, record.baseline, ())
    prompt = partial(briefs.plan, record, guidance)
    ask = Ask("planner", PlanAnswer, prompt, seated=True, instruction=instruction, flaw_in=plans.flaw_in)
    answered = await consult(run, children, ask)
    run.conclude(lambda record: plans.apply_plan(record, answered.answer), None)
