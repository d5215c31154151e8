"""What callers send."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import PullRequest, Role, Severity

# Together with one part of a diff, the longest texts stay under Codex's limit of 2**20 characters a turn.
MAX_TEXT = 100_000
MAX_WAIT_SECONDS = 604_800  # a week

Name = Annotated[str, Field(min_length=1, max_length=4096)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Words = Annotated[str, Field(max_length=MAX_TEXT, pattern=r"\S")]
Plan = Annotated[str, Field(max_length=2 * MAX_TEXT, pattern=r"\S")]
Cwd = Annotated[Name, Field(description="Absolute project path.")]


class Params(Model):
    model_config = ConfigDict(extra="forbid", strict=True)


class NoParams(Params):
    pass


class SessionParams(Params):
    session_id: Name | None = Field(None, description="The host's own id for the conversation.")
    agent_id: Name | None = Field(None, description="The host's id for a subagent of that conversation.")


class WaitParams(SessionParams):
    wait_seconds: float | None = Field(None, ge=0, le=MAX_WAIT_SECONDS)


class StartParams(WaitParams):
    cwd: Cwd
    task: Words = Field(description="The user's request in full, with its limits.")
    plan_markdown: Plan | None = Field(None, description="A draft to be criticised.")
    planner_model: Name | None = None
    planner_effort: Name | None = None


class ContinueParams(WaitParams):
    workflow_id: Name
    answers: dict[Name, Text | list[Text]] = Field(
        max_length=100, description="Question id to the user's answer."
    )


class AmendParams(WaitParams):
    workflow_id: Name
    instruction: Words = Field(description="The user's own words.")


class AskParams(WaitParams):
    workflow_id: Name
    question: Words
    role: Role | None = Field(None, description="Default: the Reviewer, after a review.")


class ResumeParams(WaitParams):
    workflow_id: Name | None = None
    cwd: Cwd | None = None
    instruction: Text | None = None
    replace_thread: bool = Field(False, description="Rebuild a lost thread.")


class Dispute(Params):
    id: Name
    reason: Words


class WorkReport(WaitParams):
    """What the implementer says about the work. The Reviewer takes it as a claim."""

    implementation_summary: Words = Field(description="What you changed and why.")
    changed_files: list[Name] = Field([], max_length=20_000)
    test_results: Text | None = None
    new_review_round: bool = Field(False, description="Even if nothing changed.")
    quick: bool = Field(False, description="Finds less.")
    partial: bool = Field(False, description="One part of the plan.")


class ReviewParams(WorkReport):
    workflow_id: Name
    cwd: Name | None = Field(None, description="If you moved, as to a worktree.")
    disputes: list[Dispute] = Field([], max_length=1000, description="Why findings or criteria are wrong.")


class ReviewOnlyParams(WorkReport):
    cwd: Cwd
    task: Text | None = Field(None, description="What the change is meant to do.")
    base: Name | None = Field(None, description="Review since this git ref's merge base.")
    staged: bool = Field(False, description="Review the index.")
    commit: Name | None = Field(None, description="A commit, or a range A..B.")
    paths: list[Name] = Field([], max_length=20_000, description="Only these files and folders.")
    thorough: bool = Field(False, description="Several Reviewers; costs more.")
    focus: Text | None = Field(None, description="What to look at most.")
    report_only: bool = Field(False, description="The user wants findings, not fixes.")
    reviewer_model: Name | None = None
    reviewer_effort: Name | None = None


class ReviewHereParams(ReviewOnlyParams):
    workflow_id: Name | None = Field(None, description="Go on with this workflow, whichever session has it.")
    disputes: list[Dispute] = Field([], max_length=1000)
    new: bool = Field(False, description="Cancel the unfinished loop, and start afresh.")
    pull_request: PullRequest | None = Field(
        None, description="Report on this pull request. Its code is never treated as trusted."
    )


class PlanHereParams(StartParams):
    new: bool = Field(False, description="Cancel the unfinished loop first.")


class LatestParams(Params):
    cwd: Cwd
    unfinished: bool = Field(
        False,
        description="The caller means to change the workflow. So refuse if more than one could be meant, "
        "or if it is about another branch's commits.",
    )


class ExamineParams(Params):
    cwd: Cwd
    offline: bool = Field(False, description="Skip each diagnosis for which Codex may contact its service.")
    checks: bool = Field(True, description="Run the project's checks too.")


class WorkflowParams(SessionParams):
    workflow_id: Name


class DecideParams(WorkflowParams):
    decision: Literal["accept", "fix", "waive", "trust"]
    ids: list[Name] = Field([], max_length=1000, description="What to waive.")
    note: Text | None = None


class ReadingParams(WaitParams):
    detail: Literal["brief", "full"] = Field("brief", description="`full`: the whole view.")
    cursor: Name | None = Field(None, description="For a result's next page.")


class StatusParams(ReadingParams):
    workflow_id: Name | None = None
    cwd: Cwd | None = None
    include_usage_sources: bool = False


class AttachParams(Params):
    session_id: Name
    cwd: Cwd


class DetachParams(Params):
    session_id: Name


class AckParams(Params):
    session_id: Name
    message_id: Name


class FolderParams(Params):
    cwd: Cwd | None = None


class ListParams(SessionParams):
    cwd: Cwd | None = None
    active: bool = Field(False, description="Leave out finished workflows.")
    limit: int = Field(50, ge=1, le=10_000)


class TurnParams(SessionParams):
    cwd: Cwd | None = None


class TurnStoppingParams(TurnParams):
    turn_id: Name | int | None = Field(None, description="The host's turn, which is nudged at most once.")


class DispatchParams(Params):
    cwd: Cwd
    task: Words
    plan_markdown: Plan
    criteria: list[Words] = Field([], max_length=200, description="Checkable statements of what done means.")
    assumptions: list[Text] = Field([], max_length=200)
    codex_thread_id: Name | None = None
    session_id: Name | None = Field(None, description="The receiver; needed if the folder has several.")
    request_id: Name | None = Field(None, description="Sending the same one again changes nothing.")


class OutcomeParams(ReadingParams):
    workflow_id: Name


class WaiveParams(WorkflowParams):
    ids: list[Name] = Field(min_length=1, max_length=1000, description="Findings or criteria.")
    note: Text | None = None
    undo: bool = Field(False, description="Take their waivers back.")


class ReassignParams(Params):
    workflow_id: Name
    to_session_id: Name
    must_exist: bool = Field(
        False, description="Refuse an unknown session. For a live session, a prefix of its id is enough."
    )


class OwnFinding(Params):
    title: Words
    body: Text = ""
    severity: Severity = "high"
    file: Name | None = None
    line: int | None = Field(None, ge=1)


class RespondParams(WorkflowParams):
    verdict: Literal["pass", "changes_requested"]
    summary: Words
    findings: list[OwnFinding] = Field([], max_length=1000)


class TrustParams(Params):
    cwd: Cwd
    names: list[Name] = Field(
        [], max_length=100, description="The names of checks. An empty list means all of them."
    )
    revoke: bool = False


class PruneParams(Params):
    older_than_days: float = Field(30, ge=0)
    commit: bool = False
