"""What callers get back."""

from typing import Literal

from pydantic import Field

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.errors import ErrorKind

Origin = Literal["host", "codex_bridge"]
Mode = Literal["planned", "review_only"]
Phase = Literal[
    "planning",
    "waiting_input",
    "executing",
    "reviewing",
    "fixing",
    "waiting_review_decision",
    "part_passed",
    "passed",
    "blocked",
    "reported",
    "failed",
    "cancelled",
]
ProcessState = Literal["running", "waiting", "completed", "failed", "cancelled"]
SubmissionState = Literal["queued", "sending", "retrying", "applied", "delivered", "failed"]
Severity = Literal["critical", "high", "medium", "low"]
Stage = Literal["planner", "reviewer", "alignment", "reconciliation", "verification"]
Role = Literal["planner", "reviewer"]
MessageKind = Literal["plan", "verdict", "notice"]
FindingStatus = Literal["open", "resolved", "withdrawn", "waived", "accepted"]
Outcome = Literal[
    "running",
    "stopped",
    "error",
    "questions",
    "planned",
    "unreviewed",
    "changes_requested",
    "blocked",
    "part_passed",
    "passed",
    "stale",
    "cancelled",
]
PASSES = ("passed", "part_passed")  # the outcomes that let work be committed, until an edit makes them stale
Action = Literal[
    "wait",
    "resume",
    "replace_thread",
    "answer",
    "implement",
    "next_part",
    "fix",
    "review",
    "review_anew",
    "switch_back",
    "decide",
    "settle",
    "report",
    "none",
]
Support = Literal["reproduced", "reasoned"]
Access = Literal["run", "read"]
Place = Literal["in_change", "outside_change", "not_found"]


class Failure(Model):
    kind: ErrorKind
    message: str
    retry_at: str | None = Field(None, description="ISO 8601, UTC.")


class Question(Model):
    id: str
    question: str
    options: tuple[str, ...]


class Argument(Model):
    """One dispute and the Reviewer's answer to it."""

    reason: str
    reply: str
    upheld: bool


class Criterion(Model):
    id: str
    text: str
    part: int | None = Field(
        None, description="The part of the plan that should meet it, if there are several."
    )
    status: Literal["unchecked", "met", "unmet", "later", "waived", "dropped"] = Field(
        "unchecked", description="`later`: a `partial` review has left it to a later part of the plan."
    )
    note: str = ""
    disputes: tuple[Argument, ...] = ()


class Reproduction(Model):
    """A command that ran in the Reviewer's copy of the project. Both texts may be cut."""

    command: str
    output: str


class Finding(Model):
    id: str
    status: FindingStatus
    severity: Severity
    blocking: bool
    title: str
    body: str
    file: str | None
    line: int | None
    kind: Literal["defect", "test_gap", "unread", "credential", "check"] = Field(
        "defect",
        description="Code raises `unread` for a change that no model can read, which a person waives, "
        "`credential` for one pasted into a file, and `check` for a check that fails.",
    )
    support: Support | None = Field(
        None,
        description="`reproduced`: the Reviewer named the command that showed the fault, and it did run.",
    )
    reproduction: Reproduction | None = Field(None, description="That command, and what it printed.")
    place: Place | None = Field(None, description="Whether `file` and `line` exist and were changed.")
    note: str = Field("", description="Why it has this status, from the Reviewer or from whoever waived it.")
    demoted: str | None = Field(None, description="The conflict with the task that made it non-blocking.")
    disputes: tuple[Argument, ...] = ()


class Amendment(Model):
    instruction: str
    by: Literal["person", "agent"]
    at: str
    dropped: tuple[str, ...] = Field((), description="The criteria that it removed.")
    awaiting: tuple[str, ...] = Field(
        (),
        description="Blockers that an agent's amendment would remove. Each stands until a person waives it.",
    )


class Omission(Model):
    path: str
    reason: str
    held: bool = Field(False, description="It cannot pass unless a person waives its finding.")


class Coverage(Model):
    reviewed: tuple[str, ...]
    omitted: tuple[Omission, ...]


CheckPlace = Literal["sandbox", "folder", "copy"]
ForeignCode = Literal["commits", "pull_request"]


class Check(Model):
    name: str
    status: Literal["passed", "failed", "failed_before", "not_run"] = Field(
        description="`failed_before`: it fails on the baseline too. Only `passed` does not block."
    )
    seconds: float
    output: str = Field(description="Its start and end, with credentials masked; or why it was not run.")
    command: str = ""
    baseline_output: str = Field("", description="Its output on the baseline, if it is `failed_before`.")
    where: CheckPlace | None = Field(
        None,
        description="Where it ran: in the `sandbox`, in the user's own `folder`, or in a `copy` with no "
        "sandbox. Null if it did not run.",
    )
    skipped: bool = Field(
        False, description="It is `not_run` as the user's settings ask, and does not block."
    )
    foreign: ForeignCode | None = Field(
        None,
        description="Set if it did not pass on code that `trust` does not cover: `commits` that are not "
        "checked out, or a `pull_request`.",
    )


class Review(Model):
    verdict: Literal["pass", "changes_requested"] = Field(description="Computed from the ledger.")
    summary: str
    test_gaps: tuple[str, ...] = Field(
        description="Missing tests that do not block. One that blocks is a finding."
    )
    fingerprint: str = Field(description="The git tree hash of the content reviewed.")
    by: Literal["reviewer", "person", "code"] = Field(
        "reviewer",
        description="`code`: no model was asked, since a check blocks or there was nothing to read.",
    )


class Round(Review):
    at: str
    implementation_summary: str
    raised: tuple[str, ...]
    settled: tuple[str, ...]
    still_open: tuple[str, ...]


class PullRequest(Model):
    number: int = Field(ge=1)
    url: str | None = Field(None, max_length=4096, description="Its web page, if `gh` gave one.")
    base: str = Field(pattern="^[0-9a-f]{40,64}$", description="The commit at the tip of its base branch.")
    head: str = Field(pattern="^[0-9a-f]{40,64}$", description="The commit that is reviewed.")


class Counts(Model):
    findings: int
    open: int
    blocking: int = Field(description="Open blocking findings and unmet criteria.")
    waived: int


class Continuation(Model):
    available: bool = Field(description="Whether `resume` has something to go on with.")
    reason: str | None


class TokenUsage(Model):
    """Counts are null when Codex reported none, which is not the same as zero."""

    turns: int
    input_tokens: int | None
    cached_input_tokens: int | None
    output_tokens: int | None
    reasoning_output_tokens: int | None
    total_tokens: int | None
    complete: bool = Field(description="False if some turn ended without reporting its usage.")


class UsageSource(TokenUsage):
    stage: Stage
    thread_id: str


class Usage(TokenUsage):
    stages: dict[Stage, TokenUsage]
    sources: tuple[UsageSource, ...] | None


class Summary(Model):
    id: str
    revision: int
    session_id: str
    cwd: str
    origin: Origin
    mode: Mode
    phase: Phase
    outcome: Outcome = Field(
        description="Where it stands. A list does not look at the files, so it never says `stale`."
    )
    action: Action = Field(description="What is to be done next, which a view's `next` puts into words.")
    branch: str | None = Field(description="The branch that its work was last on.")
    process_state: ProcessState
    submission_state: SubmissionState | None
    title: str = Field(description="The start of the task.")
    subject: str | None = Field(description="What is reviewed, unless it is all of the working files.")
    activity: str | None = Field(description="What the running model last did.")
    counts: Counts
    review_cycles: int
    cycle_limit: int
    round: int = Field(description="The rounds used since the workflow began, or was last reopened.")
    round_limit: int
    report_only: bool
    updated_at: str


class OtherLoop(Model):
    id: str
    title: str
    outcome: Outcome
    root: str
    branch: str | None
    part_of: str | None = Field(description="If a subagent does a part of a plan here: the id of that plan.")


class View(Summary):
    next: str = Field(description="What the caller should do now.")
    error: Failure | None
    stale: bool = Field(description="The files have changed since the verdict.")
    moved_files: tuple[str, ...] = Field(description="The files that changed, if it is `stale`; at most 200.")
    access: Access | None = Field(
        description="How the model could look: `run` is a sandboxed shell, `read` our reading tools."
    )
    root: str = Field(description="The folder that file paths are relative to.")
    review_attempt: int
    continuation: Continuation
    usage: Usage
    notices: tuple[str, ...]
    latest_review: Review | None
    questions: tuple[Question, ...]
    findings: tuple[Finding, ...]
    criteria: tuple[Criterion, ...]
    task: str
    plan_markdown: str | None
    assumptions: tuple[str, ...]
    concerns: tuple[str, ...] = Field(description="What the Planner found wrong with a draft.")
    amendments: tuple[Amendment, ...]
    answer: str | None = Field(description="The answer to the latest `ask`, until the workflow next changes.")
    model: str | None = Field(description="The model of the latest review, or else of the plan.")
    effort: str | None
    pull_request: PullRequest | None
    baseline: str | None = Field(description="The git tree that the latest verdict's change starts from.")
    quick: bool = Field(description="The latest verdict is that of a quick review.")
    partial: bool = Field(description="The latest verdict is about one part of a plan.")
    focus: str | None = Field(description="What the latest verdict was asked to look at most.")
    coverage: Coverage | None
    checks: tuple[Check, ...] = Field(description="The checks' results on the content of the latest verdict.")
    guidance: tuple[str, ...] = Field(description="The project's files of rules that the model was given.")
    other_loops: tuple[OtherLoop, ...] = Field(
        (), description="From `status` with no id: the session's loops in other folders or on other branches."
    )
    cursor: str | None = Field(None, description="Set when more follows: pass it to `status`.")


class History(Model):
    workflow: View
    task: str
    rounds: tuple[Round, ...]


class FileSize(Model):
    path: str
    bytes: int


class Preview(Model):
    workflow_id: str | None = Field(description="The loop that the round would belong to, if it exists.")
    files: tuple[FileSize, ...] = Field(description="The patches that would be sent, largest first.")
    omitted: tuple[Omission, ...]
    guidance: tuple[str, ...]
    prompts: tuple[str, ...] = Field(description="One for each model turn; none if no model would be asked.")
    parts: int = Field(0, description="The number of parts that the diff is split into.")
    max_parts: int


class Workflows(Model):
    workflows: tuple[Summary, ...]


class Session(Model):
    session_id: str
    cwd: str
    workflow_id: str | None = Field(description="Its active workflow.")
    offer: str | None = Field(
        None,
        description="From `session/attach`: text for the agent, about a plan that an ended session left.",
    )


class Sessions(Model):
    sessions: tuple[Session, ...]


class Message(Model):
    message_id: str
    session_id: str
    workflow_id: str
    kind: MessageKind
    text: str


class Queue(Model):
    submissions: tuple[Summary, ...]
    messages: tuple[Message, ...]


class Nudge(Model):
    text: str | None


class Policy(Model):
    text: str


class Pruned(Model):
    committed: bool
    workflows: tuple[Summary, ...]
    kept: tuple[str, ...] = Field(description="Why something that was due could not be removed.")


class NamedCommand(Model):
    name: str
    command: str = Field(description="With credentials masked.")


class Trust(Model):
    trusted: tuple[NamedCommand, ...] = Field(description="The checks that now run outside the sandbox.")
    sandboxed: tuple[NamedCommand, ...]


class SourceLine(Model):
    number: int
    text: str


class Excerpts(Model):
    findings: dict[str, tuple[SourceLine, ...]] = Field(
        description="The lines around each finding, by its id."
    )
    anchors: dict[str, str] = Field(
        default_factory=dict,
        description="A hash of each finding's line, by its id. It stays the same when the line moves.",
    )


class Diagnosis(Model):
    name: str
    state: Literal["ok", "warning", "failed", "skipped"]
    detail: str


class Checkup(Model):
    ok: bool
    checks: tuple[Diagnosis, ...]


class Done(Model):
    pass


class ChildEvent(Model):
    workflow_id: str
    session_id: str
    child_id: str
    role: Role
    type: Literal["start", "activity", "end"]
    text: str
