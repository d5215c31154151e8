"""Every operation, declared once. Native methods, MCP tools, `schemas/` and the reference derive from it."""

from dataclasses import dataclass
from typing import Literal

from codex_workflow_protocol import params as p
from codex_workflow_protocol import spending, trying
from codex_workflow_protocol import views as v
from codex_workflow_protocol.base import Model

# Who may call an operation. `agent`: as an MCP tool or a native method. `host`: only as a native method.
# `person`: only through the CLI and `lsp`.
Audience = Literal["agent", "host", "person"]


@dataclass(frozen=True)
class Operation:
    method: str
    audience: Audience
    params: type[p.Params]
    result: type[Model]
    description: str
    tool: str | None = None  # a tool of a host operation is offered by `serve --dispatcher`
    read_only: bool = False


def _tool(name: str, method: str, params: type[p.Params], text: str, read_only: bool = False) -> Operation:
    return Operation(f"workflow/{method}", "agent", params, v.View, text, f"codex_workflow_{name}", read_only)


_TABLE = (
    _tool(
        "start",
        "start",
        p.StartParams,
        "Have Codex plan a task, or check a draft plan against the code, before you edit anything.",
    ),
    _tool("continue", "continue", p.ContinueParams, "Answer the Planner's questions and get its plan."),
    _tool("amend", "amend", p.AmendParams, "Revise the task or plan when the user changes their mind."),
    _tool(
        "ask",
        "ask",
        p.AskParams,
        "Ask the Reviewer or Planner a question. It changes nothing.",
    ),
    _tool(
        "resume",
        "resume",
        p.ResumeParams,
        "Go on with an interrupted or failed run, or take over an offered plan.",
    ),
    _tool(
        "review",
        "review",
        p.ReviewParams,
        "Have Codex review all changes since the workflow began, and again after fixes.",
    ),
    _tool(
        "review_only",
        "reviewOnly",
        p.ReviewOnlyParams,
        "Have Codex review work that had no plan: by default, all that is uncommitted.",
    ),
    _tool(
        "submit",
        "submit",
        p.ReviewParams,
        "Review in the background. The verdict comes as a message, or through status.",
    ),
    _tool(
        "decide",
        "decide",
        p.DecideParams,
        "Accept the work as it is, fix more, waive findings, or trust checks. "
        "If anything blocks, the user is asked, and only their answer counts.",
    ),
    _tool(
        "status",
        "status",
        p.StatusParams,
        "Show this session's workflow and its next step. With `waitSeconds`, wait for a run "
        "or a dispatched plan. Calls no model.",
        read_only=True,
    ),
    _tool("cancel", "cancel", p.WorkflowParams, "End a workflow for good and stop its model work."),
    Operation(
        "session/attach",
        "host",
        p.AttachParams,
        v.Session,
        "Make a session live, opt in to its notifications, and run its queued submission.",
    ),
    Operation(
        "session/detach",
        "host",
        p.DetachParams,
        v.Done,
        "Undo `session/attach`. Runs go on, and its unfinished plans are offered to new sessions.",
    ),
    Operation("session/ack", "host", p.AckParams, v.Done, "Confirm that a message reached the agent."),
    Operation(
        "session/list",
        "host",
        p.FolderParams,
        v.Sessions,
        "List the live agent sessions that can take a plan.",
        "codex_workflow_sessions",
        read_only=True,
    ),
    Operation(
        "session/turnStarting",
        "host",
        p.TurnParams,
        v.Nudge,
        "Record the state of the files as a turn begins, so that its edits can be detected. For a subagent, "
        "it returns a text about the session's plan.",
    ),
    Operation(
        "session/recap",
        "host",
        p.SessionParams,
        v.Nudge,
        "The task, plan, amendments and open findings, for an agent whose conversation was compacted.",
        read_only=True,
    ),
    Operation(
        "session/turnStopping",
        "host",
        p.TurnStoppingParams,
        v.Nudge,
        "What to tell an agent that is about to stop with unreviewed work, if anything.",
    ),
    Operation(
        "session/policy",
        "host",
        p.FolderParams,
        v.Policy,
        "Prompt text that tells an agent when to use the workflow.",
        read_only=True,
    ),
    Operation(
        "workflow/list", "host", p.ListParams, v.Workflows, "List workflows, newest first.", read_only=True
    ),
    Operation(
        "workflow/history",
        "host",
        p.WorkflowParams,
        v.History,
        "A workflow with its task and every review round.",
        read_only=True,
    ),
    Operation(
        "workflow/dispatch",
        "host",
        p.DispatchParams,
        v.View,
        "Hand a finished plan to the agent session working in `cwd`. "
        "That agent implements it and is reviewed until it passes.",
        "codex_workflow_dispatch",
    ),
    Operation(
        "workflow/outcome",
        "host",
        p.OutcomeParams,
        v.View,
        "Wait until a dispatched workflow has ended, and show how.",
        "codex_workflow_outcome",
        read_only=True,
    ),
    Operation(
        "shutdown",
        "host",
        p.NoParams,
        v.Done,
        "Stop every run so that it can be resumed, end Codex and exit.",
    ),
    Operation(
        "workflow/reviewHere",
        "person",
        p.ReviewHereParams,
        v.View,
        "Run the next round of the folder's own loop, or begin one, as `codex-workflow review` does.",
    ),
    Operation(
        "workflow/preview",
        "person",
        p.ReviewHereParams,
        v.Preview,
        "What `workflow/reviewHere` would send. Calls no model.",
        read_only=True,
    ),
    Operation(
        "workflow/planHere",
        "person",
        p.PlanHereParams,
        v.View,
        "Plan a task as the folder's own loop, as `codex-workflow plan` does.",
    ),
    Operation(
        "workflow/latest",
        "person",
        p.LatestParams,
        v.Summary,
        "The workflow that a person in this folder most likely means.",
        read_only=True,
    ),
    Operation(
        "workflow/excerpts",
        "person",
        p.WorkflowParams,
        v.Excerpts,
        "The reviewed code around each open finding.",
        read_only=True,
    ),
    Operation(
        "bridge/examine",
        "person",
        p.ExamineParams,
        v.Checkup,
        "Diagnose git, the store, Codex, its login and its sandbox. Calls no model.",
    ),
    Operation(
        "checks/trust",
        "person",
        p.TrustParams,
        v.Trust,
        "Let this repository's present checks run outside the sandbox, or take that back.",
    ),
    Operation(
        "checks/try",
        "person",
        trying.TryParams,
        trying.Tried,
        "Run commands on the working files, as a review would run them if they were checks.",
    ),
    Operation(
        "usage/report",
        "person",
        spending.SpendingParams,
        spending.Spending,
        "Tokens by day, project and model, and what is left of the account's allowance. Calls no model.",
        read_only=True,
    ),
    Operation("workflow/waive", "person", p.WaiveParams, v.View, "Waive findings or criteria."),
    Operation(
        "workflow/respond",
        "person",
        p.RespondParams,
        v.View,
        "Give your own verdict on the content last sent for review.",
    ),
    Operation("workflow/reassign", "person", p.ReassignParams, v.View, "Move a workflow to another session."),
    Operation(
        "workflow/queue",
        "person",
        p.FolderParams,
        v.Queue,
        "List unfinished submissions and undelivered messages.",
        read_only=True,
    ),
    Operation(
        "workflow/prune",
        "person",
        p.PruneParams,
        v.Pruned,
        "Remove finished, delivered workflows with their snapshots and Codex threads, and idle copies.",
    ),
)

OPERATIONS = {operation.method: operation for operation in _TABLE}

NOTIFICATIONS: dict[str, tuple[type[Model], str]] = {
    "workflow/changed": (v.View, "A workflow of an attached session changed, in any process."),
    "child/event": (v.ChildEvent, "A Planner or Reviewer in this process started, did something, or ended."),
    "session/message": (v.Message, "Text for the agent. Sent again on each attach until `session/ack`."),
}
