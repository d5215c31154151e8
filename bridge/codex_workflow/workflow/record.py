"""A workflow as it is stored. Changing these models changes the store format: see store/schema.py."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, JsonValue

from codex_workflow.workflow.continuation import FINAL
from codex_workflow.workflow.phases import Event, after
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import (
    Access,
    Amendment,
    Check,
    Coverage,
    Criterion,
    Failure,
    Finding,
    Mode,
    Origin,
    Phase,
    Question,
    Role,
    Round,
    SubmissionState,
)

# A session has one active workflow for each branch, in the main lane. Reviews of commits, and reports, have
# lanes of their own, so that they do not disturb the loop of the work in progress.
MAIN_LANE = ""
RESTLESS_ROUNDS = 2  # how many rounds a changing file may make stale before further ones are refused


class Entry(Finding):
    anchor: str | None = None  # a hash of the source line, by which the finding follows its code
    thread_id: str | None = None  # the Codex thread that wrote `body`, and so need not be sent it
    origin: str | None = None  # `workflow:id` where it was first raised, if that is another workflow
    cause: str | None = None  # for a flag: the unread version, the credential's mark, or the check's name

    @property
    def is_flag(self) -> bool:
        """Whether code raised it, and not a model or a person. See flags.py."""
        return self.kind in ("unread", "credential", "check")


class Ledger(Model):
    entries: tuple[Entry, ...] = ()
    criteria: tuple[Criterion, ...] = ()

    @property
    def open(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.status == "open"]

    @property
    def blockers(self) -> list[Entry | Criterion]:
        unmet = [criterion for criterion in self.criteria if criterion.status == "unmet"]
        return [*(entry for entry in self.open if entry.blocking), *unmet]

    @property
    def in_force(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if criterion.status not in ("waived", "dropped")]

    @property
    def failed_checks(self) -> list[Entry]:
        return [entry for entry in self.open if entry.kind == "check"]

    @property
    def waivers(self) -> list[Entry | Criterion]:
        return [item for item in self.items if item.status == "waived"]

    @property
    def items(self) -> list[Entry | Criterion]:
        return [*self.entries, *self.criteria]


class StoredAmendment(Amendment):
    blockers: tuple[str, ...] = ()  # the ids of the blockers that stood when it was made
    content: str | None = None  # the fingerprint of the content that they were found in


class RoleThread(Model):
    """The Planner's or the Reviewer's durable Codex thread."""

    model: str | None = None  # as the caller asked; None leaves it to the settings
    effort: str | None = None
    thread_id: str | None = None
    last_key: str | None = None  # the key of its latest prompt; Codex stores no thread that has had none
    seen: str | None = None  # the content of the last round on this thread whose verdict was applied
    seen_key: str | None = None  # the key of that round's prompt
    guided: tuple[str, ...] = ()  # the guidance files and commit messages sent up to that round
    stand_in: str | None = None  # the model that a thorough round put in place of the usual one
    has_tools: bool = False  # it has our reading tools, which Codex gives a thread only at its start


class Selection(Model):
    """Which subject is reviewed, as review/subject.py wrote it down. The default is all the working files."""

    staged: bool = False
    commit: str | None = None  # the commit or range, as the caller wrote it
    first: str | None = None  # the commit before those, if there is one
    last: str | None = None  # the last of them, when the content was last pinned
    branch: str | None = None  # the branch whose later commits belong to the same workflow
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # These let other code use a subject without knowing which kind it is.
    description: str | None = None
    reminder: str | None = None  # how a fix gets into the subject, if saving the file is not enough
    lane: str = MAIN_LANE

    def same_scope(self, other: "Selection") -> bool:
        return (self.paths, self.exclude) == (other.paths, other.exclude)


class Start(Model):
    """Where a loop began. Its baseline is worked out from this and from what has come in since."""

    baseline: str
    head: str | None = None
    commit: str | None
    at: float
    own: tuple[str, ...] = ()  # the author's commits on branches that the loop has left
    # HEAD at the start, if a fixed base was given. All up to it is reviewed, whoever wrote it.
    asked: str | None = None


class Basis(Model):
    """What a verdict's content was compared with."""

    baseline: str
    head: str | None = None  # `Workflow.head` at the time
    commit: str | None = None  # HEAD at the time


class Pass(Model):
    content: str
    basis: Basis
    selection: Selection
    at: str
    coverage: Coverage
    waived: tuple[str, ...]
    notes: tuple[str, ...]
    checks: tuple[Check, ...] = ()  # without their output
    amendments: tuple[Amendment, ...] = ()


class CheckRun(Model):
    """The result of running one check's command on one tree."""

    status: Literal["passed", "failed", "not_run"]
    seconds: float
    output: str


class Depth(NamedTuple):
    """How hard a round looks."""

    thorough: bool = False
    focus: str | None = None

    def exceeds(self, other: "Depth") -> bool:
        return self.thorough > other.thorough or self.focus not in (None, other.focus)


class _Job(Model):
    """Model work that was asked for and is not finished. It is stored before any of it is done."""

    id: str
    request: str  # a digest of the call, so that an identical call can join it
    turn_key: str  # marks our turns in the thread, so that an answer can be read back after a crash
    begun: bool = False
    background: bool = False
    steps: dict[str, JsonValue] = Field(default_factory=dict)  # the journal: each finished step's result


class PlanJob(_Job):
    role: Literal["planner"] = "planner"


class ReviewJob(_Job):
    role: Literal["reviewer"] = "reviewer"
    fingerprint: str
    summary: str
    changed_files: tuple[str, ...] = ()
    test_results: str | None = None
    disputes: dict[str, str] = Field(default_factory=dict)
    inherited: tuple[Entry, ...] = ()  # other workflows' open blockers whose code is in this content
    insists: bool = False  # it wants the model's word even if there is nothing new to read
    # The latest verdict has read all of this, but its checks ran on other content or with other commands.
    checks_only: bool = False
    checking: bool = False  # a check has been started; `begun` is set only after the checks
    focus: str | None = None
    reviewers: tuple[str | None, ...] = ()  # the models of a thorough round; None is the usual one
    reopened: bool = False  # the workflow had passed, and that pass stands if this gives no verdict
    # The steps are about parts of one diff, so a resumed review must make and split it the same way.
    part_bytes: int
    lacks_generated: bool = False  # it began in store format 1, whose diffs left generated files out
    secret_patterns: tuple[str, ...] | None = None

    @property
    def depth(self) -> Depth:
        return Depth(bool(self.reviewers), self.focus)


class QuestionJob(_Job):
    """A question changes nothing, so one whose run has died is ignored, and any job may replace it."""

    role: Literal["question"] = "question"
    asked: Role
    question: str


Job = PlanJob | ReviewJob | QuestionJob


class Clarification(Model):
    question: str
    answer: str
    round: int


class Workflow(Model):
    id: str
    revision: int = 0
    updated_at: float = 0
    session_id: str
    cwd: str
    root: str
    origin: Origin = "host"
    mode: Mode
    phase: Phase
    task: str
    baseline: str
    base_ref: str | None = None
    head: str | None = None  # what was committed at the start, if the baseline is the working files instead
    # The `Place` of the latest request. A review of commits has no branch, and format 1 has none of these.
    repository: str | None = None
    branch: str | None = None
    commit: str | None = None
    start: Start | None = None
    selection: Selection = Field(default_factory=Selection)  # the subject of the latest request
    project: dict[str, Any]  # the baseline's project settings
    added_secrets: tuple[str, ...] = ()  # the project's secret patterns that its baseline does not have
    home_secrets: tuple[str, ...] = ()  # patterns for the user's credential files that lie in the project
    denied: tuple[str, ...] = ()  # patterns for what the user's own Codex may not read
    under_policy: bool = False  # whether a Codex policy was in force when `denied` was read
    guidance_names: tuple[str, ...] = ()  # the files that the user's own Codex reads in place of AGENTS.md
    guidance: tuple[str, ...] = ()  # the files of rules that the latest plan or round was given
    cycle_limit: int
    cycles_before: int = 0  # the review cycles used before the latest fresh allowance
    nudge_limit: int
    plan_approval: bool = False
    report_only: bool = False
    review_key: str | None = None  # equal for `review_only` workflows that may share a verdict
    dispatch_id: str | None = None
    dispatch_digest: str | None = None
    codex_thread_id: str | None = None

    job: Annotated[Job, Field(discriminator="role")] | None = None
    error: Failure | None = None
    submission_state: SubmissionState | None = None
    notices: tuple[str, ...] = ()
    access: Access | None = None

    planner: RoleThread = Field(default_factory=RoleThread)
    questions: tuple[Question, ...] = ()
    clarifications: tuple[Clarification, ...] = ()
    draft: str | None = None  # the caller's own plan, for the Planner to criticise
    concerns: tuple[str, ...] = ()
    plan_markdown: str | None = None
    assumptions: tuple[str, ...] = ()
    amendments: tuple[StoredAmendment, ...] = ()
    amended: bool = False  # the task was amended after the Reviewer or a person last judged the work
    answer: str | Failure | None = None  # the answer to the latest question, or why there is none
    last_question: str | None = None  # the `request` digest of that question

    reviewer: RoleThread = Field(default_factory=RoleThread)
    ledger: Ledger = Field(default_factory=Ledger)
    rounds: tuple[Round, ...] = ()
    judged: Selection = Field(default_factory=Selection)  # what the latest verdict is about
    basis: Basis | None = None
    earlier_passes: tuple[Pass, ...] = ()  # passes that were reopened; each still holds for its own content
    judged_at: float | None = None
    coverage: Coverage | None = None
    checks: tuple[Check, ...] = ()  # the results of the checks on the latest verdict's content
    check_runs: dict[str, CheckRun] = Field(default_factory=dict)  # the latest few runs, by `Trial.key`
    # A check ended the latest round before anyone read its content. Then `coverage` is an earlier round's.
    unread: bool = False
    thorough: bool = False  # several Reviewers gave the latest verdict
    focus: str | None = None  # what the latest verdict was asked to look at most
    submitted: str | None = None  # the content last sent for review
    review_cycles: int = 0
    review_attempt: int = 0
    repeats: int = 0
    # For each file, how many rounds in a row it has changed during.
    restless: dict[str, int] = Field(default_factory=dict)
    part_limit: int | None = None  # bytes; learnt from a model whose context overflowed
    decision_note: str | None = None  # for the Reviewer's next round
    blocked_because: str | None = None

    @property
    def active(self) -> bool:
        return self.phase not in FINAL

    @property
    def rules(self) -> dict[str, Any]:
        """The project's settings that are in force."""
        patterns = [*self.project.get("secret_patterns", ()), *self.added_secrets, *self.user_secrets]
        return self.project | {"secret_patterns": patterns} if patterns else self.project

    @property
    def user_secrets(self) -> tuple[str, ...]:
        return (*self.home_secrets, *self.denied)

    @property
    def lane(self) -> str:
        return self.selection.lane

    @property
    def fingerprint(self) -> str | None:
        """The content that the latest verdict is about."""
        return self.rounds[-1].fingerprint if self.rounds else None

    @property
    def depth(self) -> Depth:
        """How hard the latest verdict looked."""
        return Depth(self.thorough, self.focus)

    @property
    def cleared(self) -> bool:
        """Whether nothing blocks the content named by `fingerprint`."""
        return self.phase in ("passed", "waiting_review_decision")

    @property
    def review_job(self) -> ReviewJob:
        assert isinstance(self.job, ReviewJob)
        return self.job

    @property
    def job_role(self) -> Role:
        """Whose thread the job is for."""
        assert self.job
        return self.job.asked if isinstance(self.job, QuestionJob) else self.job.role

    @property
    def awaiting_person(self) -> list[Entry | Criterion]:
        """The blockers that only an agent's amendment speaks against."""
        ids = {key for amendment in self.amendments for key in amendment.awaiting}
        return [item for item in self.ledger.blockers if item.id in ids]

    def differs_from(
        self, task: str | None, base: str | None, model: str | None, effort: str | None
    ) -> str | None:
        """How a request for a review differs from this workflow, or None. Only the values it gives count."""
        pairs = {
            "task": (task, self.task),
            "base": (base, self.base_ref),
            "model": (model, self.reviewer.model),
            "effort": (effort, self.reviewer.effort),
        }
        return next(
            (f"has another {name}" for name, (new, old) in pairs.items() if new not in (None, old)), None
        )

    def origin_of(self, item: Entry | Criterion) -> str:
        """The name by which every workflow that holds a finding knows it."""
        return (item.origin if isinstance(item, Entry) else None) or f"{self.id}:{item.id}"

    def thread_of(self, role: Role) -> RoleThread:
        return self.planner if role == "planner" else self.reviewer

    def on(self, event: Event, **changes: Any) -> Self:
        return self.but(phase=after(self.phase, event), **changes)

    def with_job(self, **changes: Any) -> Self:
        assert self.job
        return self.but(job=self.job.but(**changes))

    def with_thread(self, role: Role, **changes: Any) -> Self:
        return self.but(**{role: self.thread_of(role).but(**changes)})


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
