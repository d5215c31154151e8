"""A workflow as it is stored. Changing these models changes the store format: see store/schema.py.

It is made of a few values. Each names the module that decides how it changes.
"""

from datetime import UTC, datetime
from hashlib import sha256
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, JsonValue

from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.continuation import CLEARED, FINAL, PASSED
from codex_workflow.workflow.phases import Event, after
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import (
    Access,
    Amendment,
    Check,
    CheckPlace,
    Coverage,
    Criterion,
    Failure,
    Finding,
    ForeignCode,
    Phase,
    PullRequest,
    Question,
    Role,
    Round,
    Severity,
    SubmissionState,
)

# A session has one active workflow for each branch, in the main lane. Reviews of commits, and reports, have
# lanes of their own, so that they do not disturb the loop of the work in progress.
MAIN_LANE = ""
RESTLESS_ROUNDS = 2  # after a file has made this many rounds stale, the next is refused


class Entry(Finding):
    anchor: str | None = None  # a hash of the source line, to find that line again when it moves
    thread_id: str | None = None  # the Codex thread that wrote `body`, and so need not be sent it
    origin: str | None = None  # its key among the repository's findings, if another workflow raised it
    cause: str | None = None  # for a flag: the unread version, the credential's mark, or the check's name

    @property
    def is_flag(self) -> bool:
        """Whether code raised it, and not a model or a person. See flags.py."""
        return self.kind in ("unread", "credential", "check")

    @property
    def flag_key(self) -> str:
        """The name of a flag on a file among the repository's findings."""
        return f"{self.kind} {self.cause} {self.file}"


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
    def later(self) -> list[Criterion]:
        return [criterion for criterion in self.criteria if criterion.status == "later"]

    @property
    def open_checks(self) -> list[Entry]:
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
    chosen: tuple[str, str | None] | None = None  # the model and effort that its latest turn had
    thread_id: str | None = None
    last_key: str | None = None  # the key of its latest prompt; Codex stores no thread that has had none
    has_read: bool = False  # it has been shown the change that the latest verdict is about
    seen_key: str | None = None  # the key of the prompt of its last round whose verdict was applied
    guided: tuple[str, ...] = ()  # the guidance files, commit messages and waivers sent up to that round
    stand_in: str | None = None  # the model that a thorough round used instead of the usual one
    has_tools: bool = False  # it has our reading tools, which Codex gives a thread only at its start


class Selection(Model):
    """Which subject is reviewed, as review/subject.py wrote it down. The default is all the working files."""

    staged: bool = False
    commit: str | None = None  # the commit or range, as the caller wrote it
    first: str | None = None  # the commit before those, if there is one
    beside: tuple[str, ...] = ()  # further commits before them, which are merged with `first`
    last: str | None = None  # the last of them, when the content was last pinned
    tip: str | None = None  # its short id and its subject line
    branch: str | None = None  # the branch whose later commits belong to the same workflow
    paths: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # These let other code use a subject without knowing which kind it is.
    description: str | None = None
    pull_request: PullRequest | None = None  # if set, the commits are untrusted code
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
    # HEAD at the start, if the caller gave a fixed base. Every commit up to it is reviewed, whoever wrote it.
    asked: str | None = None


class Basis(Model):
    """What a verdict's content was compared with."""

    baseline: str
    head: str | None = None  # `Work.head` at the time
    commit: str | None = None  # HEAD at the time


class Change(Model):
    """What was covered of the change from the tree `old` to the tree `new`."""

    old: str
    new: str
    edits: tuple[Edit, ...]
    # The keys of the findings that it resolves, and of the criteria that it meets.
    settled: tuple[str, ...] = ()


class CheckRun(Model):
    """The result of running one check's command on one tree."""

    status: Literal["passed", "failed", "not_run"]
    seconds: float
    output: str
    where: CheckPlace | None = None
    skipped: bool = False
    foreign: ForeignCode | None = None
    exit_status: int | None = None


class Depth(NamedTuple):
    """How hard a round looks."""

    thorough: bool = False
    focus: str | None = None
    quick: bool = False

    def is_deeper_than(self, other: "Depth") -> bool:
        """The order is quick, ordinary, thorough. A deeper round rereads what a shallower one has read."""
        return self.thorough - self.quick > other.thorough - other.quick

    def exceeds(self, other: "Depth") -> bool:
        return self.is_deeper_than(other) or self.focus not in (None, other.focus)


class EarlierWaiver(Model):
    """A person's waiver in a file under review, on code that this change is not about."""

    key: str
    file: str
    title: str
    reason: str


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
    """What the caller asked for, and what review/pinning.py made of it."""

    role: Literal["reviewer"] = "reviewer"
    summary: str
    changed_files: tuple[str, ...] = ()
    test_results: str | None = None
    disputes: dict[str, str] = Field(default_factory=dict)
    insists: bool = False  # run the checks and ask the model even if nothing has changed
    focus: str | None = None
    quick: bool = False
    partial: bool = False  # the work is one part of the plan. See parts.py
    block_at: Severity = "medium"
    reviewers: tuple[str | None, ...] = ()  # the models of a thorough round; None is the usual one
    by_person: bool = False

    fingerprint: str = ""
    start: str | None = None  # the tree that the diff starts from, if some of the change has been read
    parts_passed: str | None = None  # the baseline with the plan's earlier parts applied, if any have passed
    # The findings about this code that earlier passes have settled: by key, the number of the pass.
    settled: dict[str, int] = Field(default_factory=dict)
    earlier_waivers: tuple[EarlierWaiver, ...] = ()
    needs_model: bool = True
    # Each step is about one part of the diff, so a resumed review must mask and split the diff as before.
    part_bytes: int
    secret_patterns: tuple[str, ...] | None = None

    checking: bool = False  # a check has been started; `begun` is set only after the checks
    reopened: bool = False  # the workflow had passed, and that pass stands if this gives no verdict

    @property
    def depth(self) -> Depth:
        return Depth(bool(self.reviewers), self.focus, self.quick)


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


class Site(Model):
    """Where the latest request was made. See review/baselines.py."""

    cwd: str
    root: str
    repository: str
    branch: str  # empty for a review of commits
    commit: str | None = None


class Work(Model):
    """What is under review. See review/pinning.py."""

    start: Start
    baseline: str
    head: str | None = None  # what was committed at the start, if the baseline is the working files instead
    base_ref: str | None = None
    selection: Selection = Field(default_factory=Selection)  # the subject of the latest request
    submitted: str | None = None  # the content last sent for review
    sent_by: str | None = None  # the subagent that sent it, if one did
    report_only: bool = False


def with_checks_of(clone: dict[str, Any], project: dict[str, Any]) -> dict[str, Any]:
    """The project's settings with the clone's own checks added. If two share a name, the project's wins."""
    return project | {"checks": clone["checks"] | project.get("checks", {})} if clone else project


class Rules(Model):
    """The settings that govern the workflow. See review/rules.py."""

    project: dict[str, Any] = Field(default_factory=dict)  # the baseline's project settings
    mended: dict[str, Any] | None = None  # replaces a broken `project`, if the latest content mends the file
    clone: dict[str, Any] = Field(default_factory=dict)  # the clone's own, as the latest round found them
    added_secrets: tuple[str, ...] = ()  # the project's secret patterns that its baseline does not have
    user_secrets: tuple[str, ...] = ()  # the user's credential files, and what their own Codex may not read
    guidance_names: tuple[str, ...] = ()  # the files that the user's own Codex reads in place of AGENTS.md
    under_policy: bool = False  # Codex had a company's policy when it said what it may not read
    nudge_limit: int
    plan_approval: bool = False

    @property
    def in_force(self) -> dict[str, Any]:
        patterns = [*self.project.get("secret_patterns", ()), *self.added_secrets, *self.user_secrets]
        project = with_checks_of(self.clone, self.project if self.mended is None else self.mended)
        return project | {"secret_patterns": patterns} if patterns else project


class Task(Model):
    """What the work is meant to do. See plans.py and amendments.py."""

    text: str
    planned: bool = False
    parent: str | None = None  # for a subagent's work in another worktree: the workflow whose plan it copies
    questions: tuple[Question, ...] = ()
    clarifications: tuple[Clarification, ...] = ()
    draft: str | None = None  # the caller's own plan, for the Planner to criticise
    concerns: tuple[str, ...] = ()
    plan_markdown: str | None = None
    assumptions: tuple[str, ...] = ()
    amendments: tuple[StoredAmendment, ...] = ()
    amended: bool = False  # it was amended after the Reviewer or a person last judged the work


class Dispatch(Model):
    """How a Codex task sent the plan. It never changes."""

    request_id: str | None
    digest: str
    thread_id: str | None


class Allowance(Model):
    """What bounds the loop. See verdicts.py."""

    limit: int  # the value of `used` at which no rounds are left
    used: int = 0
    before: int = 0  # the rounds that were used before the latest fresh allowance
    attempts: int = 0
    repeats: int = 0
    most_met: int = 0  # the most criteria that any passed part of the plan has met
    # How many of an agent's rounds in a row a check has blocked. `MAX_CHECK_ROUNDS` limits these.
    check_rounds: int = 0
    restless: dict[str, int] = Field(default_factory=dict)  # by file: rounds in a row that it changed during
    part_bytes: int | None = None  # learnt from a model whose context overflowed
    blocked_because: str | None = None
    note: str | None = None  # given with the decision to fix, for the Reviewer's next round
    renewed: bool = False  # a person ended the workflow, so its blockers get fresh rounds elsewhere


class Verdict(Model):
    """What the latest round was about, and what it covered. See verdicts.py."""

    selection: Selection = Field(default_factory=Selection)
    basis: Basis = Field(default_factory=lambda: Basis(baseline=""))
    at: float | None = None
    checks: tuple[Check, ...] = ()
    # True if a failed check ended the round before a model read the content. The fields below are then still
    # those of an earlier round.
    unread: bool = False
    coverage: Coverage | None = None
    thorough: bool = False
    focus: str | None = None
    quick: bool = False
    partial: bool = False
    parts_passed: str | None = None  # see `ReviewJob.parts_passed`
    read: Change | None = None  # the whole change
    # The changes that lead to this content from each content that was judged since the last pass. They become
    # passes too, so that a fix counts as reviewed when the work before it has been committed already.
    steps: tuple[Change, ...] = ()
    settled: dict[str, int] = Field(default_factory=dict)  # see `ReviewJob.settled`

    @property
    def depth(self) -> Depth:
        return Depth(self.thorough, self.focus, self.quick)


class Workflow(Model):
    id: str
    revision: int = 0
    updated_at: float = 0
    session_id: str
    agent: str | None = None  # the subagent that began it, if one did
    phase: Phase

    site: Site
    work: Work
    rules: Rules
    task: Task
    dispatch: Dispatch | None = None
    allowance: Allowance
    planner: RoleThread = Field(default_factory=RoleThread)
    reviewer: RoleThread = Field(default_factory=RoleThread)
    ledger: Ledger = Field(default_factory=Ledger)
    rounds: tuple[Round, ...] = ()
    verdict: Verdict = Field(default_factory=Verdict)
    doubted: str | None = None  # passed content that a model has begun to read again, with no verdict yet
    check_runs: dict[str, CheckRun] = Field(default_factory=dict)  # the latest few that passed

    # The unfinished job, and what the runs have to tell. See jobs.py.
    job: Annotated[Job, Field(discriminator="role")] | None = None
    error: Failure | None = None
    submission_state: SubmissionState | None = None
    notices: tuple[str, ...] = ()
    access: Access | None = None
    guidance: tuple[str, ...] = ()  # the files of rules that the latest plan or round was given
    answer: str | Failure | None = None  # the answer to the latest question, or why there is none
    last_question: str | None = None  # the `request` digest of that question

    @property
    def active(self) -> bool:
        return self.phase not in FINAL

    @property
    def cleared(self) -> bool:
        """Whether nothing blocks the content named by `fingerprint`."""
        return self.phase in CLEARED

    @property
    def passed(self) -> bool:
        """Whether that content has passed as the whole of the task, and not just as a part."""
        return self.phase in PASSED

    @property
    def root(self) -> str:
        return self.site.root

    @property
    def subject(self) -> str | None:
        """What is reviewed, in words, unless that is all of the working files."""
        selection = self.verdict.selection if self.cleared else self.work.selection
        return f"{selection.description} ({selection.tip})" if selection.tip else selection.description

    @property
    def title(self) -> str:
        return one_line(self.task.text[:400] or f"Review of {self.subject or 'the working changes'}", 100)

    @property
    def lane(self) -> str:
        return self.work.selection.lane

    @property
    def fingerprint(self) -> str | None:
        """The content that the latest verdict is about."""
        return self.rounds[-1].fingerprint if self.rounds else None

    @property
    def demands(self) -> str | None:
        """A digest of the task, the plan, the model and the effort that it asks for. None if it names none.

        A workflow with demands can reuse only the verdicts and passes that were given under the same demands.
        """
        plan = (self.task.parent or self.id) if self.task.planned or self.task.amendments else None
        given = (self.task.text, plan, self.reviewer.model, self.reviewer.effort)
        return sha256(ascii(given).encode()).hexdigest()[:32] if any(given) else None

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
        """The blockers that an agent's amendment would remove. Each still blocks until a person waives it."""
        ids = {key for amendment in self.task.amendments for key in amendment.awaiting}
        return [item for item in self.ledger.blockers if item.id in ids]

    def differs_from(
        self, task: str | None, base: str | None, model: str | None, effort: str | None
    ) -> str | None:
        """How a request for a review differs from this workflow, or None. Only the values it gives count."""
        pairs = {
            "task": (task, self.task.text),
            "base": (base, self.work.base_ref),
            "model": (model, self.reviewer.model),
            "effort": (effort, self.reviewer.effort),
        }
        return next(
            (f"has another {name}" for name, (new, old) in pairs.items() if new not in (None, old)), None
        )

    def key_of(self, item: Entry | Criterion) -> str:
        """The name of an item among the repository's findings.

        A flag on a file is named by its cause, so that every workflow which raises it uses the same key.
        """
        if isinstance(item, Entry) and item.is_flag and item.file:
            return item.flag_key
        return (item.origin if isinstance(item, Entry) else None) or f"{self.id}:{item.id}"

    def thread_of(self, role: Role) -> RoleThread:
        return self.planner if role == "planner" else self.reviewer

    def on(self, event: Event, **changes: Any) -> Self:
        return self.but(phase=after(self.phase, event), **changes)

    def with_job(self, **changes: Any) -> Self:
        assert self.job
        return self.but(job=self.job.but(**changes))

    def with_work(self, **changes: Any) -> Self:
        return self.but(work=self.work.but(**changes))

    def with_task(self, **changes: Any) -> Self:
        return self.but(task=self.task.but(**changes))

    def with_allowance(self, **changes: Any) -> Self:
        return self.but(allowance=self.allowance.but(**changes))

    def with_verdict(self, **changes: Any) -> Self:
        return self.but(verdict=self.verdict.but(**changes))

    def with_notices(self, *notices: str) -> Self:
        return self.but(notices=tuple(dict.fromkeys([*self.notices, *notices])))

    def with_notice_if(self, applies: bool, notice: str) -> Self:
        """Gives the notice, or takes it back if it no longer applies."""
        if applies:
            return self.with_notices(notice)
        return self.but(notices=tuple(text for text in self.notices if text != notice))

    def with_thread(self, role: Role, **changes: Any) -> Self:
        return self.but(**{role: self.thread_of(role).but(**changes)})


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
