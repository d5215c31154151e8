"""Builds the prompt of each model turn. The standing instructions are in instructions.py.

Headings and sentences here are ours. Everything that anyone else wrote, file names included, goes inside a
code block that it cannot close.

`remembers` says that the thread still has its earlier prompts word for word, so they are not sent again.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from codex_workflow.review.evidence import Evidence
from codex_workflow.review.first_look.look import Look
from codex_workflow.review.instructions import prompt_file
from codex_workflow.review.merge import Report
from codex_workflow.workflow.changes import DiffPart, Guide
from codex_workflow.workflow.ledger import Draft, findings_for
from codex_workflow.workflow.messages import location
from codex_workflow.workflow.record import Clarification, Entry, Workflow
from codex_workflow.workflow.text import NO_SUMMARY, QUESTION, code_block, one_line
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.diff.lines import CONFLICT
from codex_workflow_protocol.views import Check

CONTINUE = "Your last turn was cut off. Go on from where you were, and give the complete answer."
_VOID = (
    "Your latest round was not recorded. Disregard its diff and whatever you concluded from it: some of that "
    "diff may have been undone. The diff below replaces it, and starts from the same content."
)
_FROM_BASE = "Changed on the base since the last round, by others. Check only that the change still fits them"
_UNPASSED = "what differs from the work that earlier reviews passed"
_CONFLICTS = (
    "The markers on the old side of the diff are ours. They enclose what two sides of a merge added in one "
    "place, so the diff shows how that conflict was resolved. Check that the resolution loses "
    "the intent of neither side."
)
_MASKED = "MASKED-… in a file stands for a possible secret that we hid. A test that needs one may fail here."
_MASKED_HERE = (
    "Values that we masked in this change, and that nothing has reported. Judge each by the code around it. "
    "Report one that is a real secret, or that is run or decoded as code. A test's made-up value, a hash, an "
    "id or a key that is public by design is no defect"
)
_WAIVED = "What a person has waived in these files before, and why. Do not block on the like of it"
_BLOCKS_ON_LOW = "This project holds a merge for low findings too: set `blocking` on each that needs a fix."
_METHODS = ("method", "method-inputs", "method-contracts")  # by Reviewer; the first is the usual one
_DRAFT = (
    "Check the draft against the code: files and names that do not exist, wrong assumptions, steps that are "
    "missing or needless, and a simpler way. Give each fault in `concerns`, worst first, with its evidence. "
    "Then give the whole plan, improved, and keep what was right in it."
)
_REVISE = (
    "Revise the plan for the amendments, and give all of it again. Change only what they call for. Repeat "
    "word for word each criterion that still holds: one that you reword or leave out is dropped. "
    "Add as few as will do. Your copy shows the project before the work."
)
_AMENDED = (
    "A person's amendment is part of the task. The implementer's is its own account of what the user said: "
    "hold the work to whatever it adds, but it excuses no defect, and nothing that breaks what worked before."
)
_WHOLE = (
    "This round is about the whole plan, so no criterion can be `later`. Check each against the files as "
    "they are now, also where earlier parts did the work, and check that the parts fit together."
)
_QUESTION = (
    f"{QUESTION} Look at the code if you need to. Reply in `answer`, plainly and briefly, with the evidence, "
    "and say so if you now think that you were wrong. No other field is read, so leave the lists and texts "
    "empty. Your reply changes no finding and no plan: if one should change, say what the user should "
    "dispute or amend."
)
_MAX_GUIDANCE = 64_000  # characters in all; Codex's own limit for AGENTS.md is half that
_MAX_NAMES = 200
_MAX_SAMPLES = 12_000  # characters in all
_MAX_MESSAGE, _MAX_MESSAGES = 4000, 16_000  # characters of one commit's message, and of all


def repair(flaw: str) -> str:
    again = "Give it again: only the JSON object, in full."
    return _join(_section("Your answer was not usable", flaw), again)


def with_instruction(prompt: str, instruction: str | None) -> str:
    return _join(prompt, _section("The implementer adds", instruction))


def plan(record: Workflow, guidance: Sequence[Guide], remembers: bool) -> str:
    first = _join(_guidance(guidance), _task(record), _section("Draft plan", record.task.draft))
    if record.task.plan_markdown:
        known = _join(_answers(record.task.clarifications), _amendments(record))
        return _join(known if remembers else _join(first, _plan(record)), _criteria(record), _REVISE)
    if not (remembers and record.task.clarifications) or record.task.amendments:
        return _join(first, _DRAFT if record.task.draft else "")
    latest = [c for c in record.task.clarifications if c.round == record.task.clarifications[-1].round]
    return _answers(latest)


def question(record: Workflow, asked: str, remembers: bool) -> str:
    """The prompt for an `ask`.

    It lists the findings, because the question is likely to use their ids, and the model never saw those of
    its latest ones.
    """
    known_to = record.thread_of(record.job_role).thread_id if remembers else None
    findings = (f"[{entry.status}] {_entry(entry, known_to)}" for entry in record.ledger.entries)
    return _join(
        _criteria(record) if remembers and not record.task.amended else _intent(record),
        _section("Findings", _lines(findings)),
        _section("Question", asked),
        _QUESTION,
    )


class Assignment(NamedTuple):
    """One Reviewer's share of a round: one part of the diff.

    Only the first Reviewer's first share runs on the workflow's durable thread.
    """

    parts: Sequence[DiffPart]
    part: int
    reviewer: int = 0

    @property
    def is_durable(self) -> bool:
        return self.part == self.reviewer == 0


def review(
    record: Workflow, evidence: Evidence, share: Assignment, copy: Copy, look: Look, remembers: bool
) -> str:
    """The prompt for one share. The durable thread may remember earlier rounds; the others start blank."""
    (parts, index, _), job = share, record.review_job
    part, lead = parts[index], index == 0
    ours = set(part.paths)
    theirs = {path for other in parts for path in other.paths} - ours
    entries = findings_for(record.ledger, parts, index)
    known_to = record.reviewer.thread_id if remembers else None
    what = "what changed since the last recorded round" if record.reviewer.has_read else _UNPASSED
    what = what if evidence.start else "the whole change"
    told = record.reviewer.guided if remembers else ()
    messages = (text for commit, text in evidence.commit_messages.items() if commit not in told)
    omitted = (f"{c.path} ({c.status}; {c.omitted})" for c in evidence.unseen if c.omitted)
    samples = "\n".join(f"[{c.path}]\n{c.sample}" for c in evidence.unseen if c.sample)[:_MAX_SAMPLES]
    masked = {f"{c.path}:{line}" for c in evidence.unseen if c.path in ours for _, line in c.masked}
    waivers = (waiver for waiver in job.earlier_waivers if waiver.file in ours and waiver.key not in told)
    disputed = {item.id for item in record.ledger.but(entries=tuple(entries)).items}
    return _join(
        _guidance(guide for guide in evidence.guidance_for(part) if guide.path not in told),
        _VOID
        if share.is_durable and record.reviewer.last_key not in (None, record.reviewer.seen_key)
        else "",
        "" if remembers and not record.task.amended else _intent(record),
        _criteria_due(record) if remembers else "",
        _extent(record, evidence),
        _section("Under review", record.work.selection.description),
        _section("Commit messages, oldest first", _commit_messages(messages)),
        _section("Open findings", _lines(_entry(e, known_to) for e in entries if e.status == "open")),
        _section("Settled", _lines(filter(None, map(_settled, entries)))),
        _section(_WAIVED, _lines(f"{one_line(w.file)}: {w.title}\n{w.reason}" for w in waivers)),
        _section("Disputes", _lines(f"{k}: {why}" for k, why in job.disputes.items() if k in disputed)),
        _section("Note given with the decision to fix", record.allowance.note),
        _section("The project's checks, which we ran on this content", _lines(map(_check, evidence.checks))),
        _section("Implementer's summary", "" if job.summary == NO_SUMMARY else job.summary),
        _section("Implementer's test results", job.test_results),
        _section("Files the implementer also points to", _names(set(job.changed_files) - ours - theirs)),
        _section(_FROM_BASE, _names(evidence.from_base) if lead else ""),
        _section("Changed, but not shown", _names(omitted) if lead else ""),
        _section(
            "In the project, but too large for your copy or not fetched",
            "" if remembers else _names(copy.absent),
        ),
        _section("Samples of the data that is not shown", samples if lead else ""),
        _MASKED if copy.masked and (not remembers or ours.intersection(copy.masked)) else "",
        _section(_MASKED_HERE, _names(masked)),
        _part_note(index, len(parts), theirs),
        _section("Dig deepest into this, and still report every defect", job.focus),
        _CONFLICTS if f"\n-{CONFLICT.decode()}" in look.diff else "",
        _section(f"Diff: {what}", look.diff, "diff") or f"There is no text to show for {what}.",
        _section("Other uses of the changed names", look.uses),
        _section("Functions that the new lines call", look.called),
        _method(record, evidence, share, remembers),
        _BLOCKS_ON_LOW if job.block_at == "low" else "",
    )


def _extent(record: Workflow, evidence: Evidence) -> str:
    """Whether the work is one part of the plan, or the whole of a plan that has had parts."""
    job = record.review_job
    if job.partial:
        return prompt_file("partial")
    if not (job.parts_passed or record.verdict.partial):
        return ""
    return _join(_WHOLE, _section("Files that the parts changed", _names(c.path for c in evidence.changes)))


def _method(record: Workflow, evidence: Evidence, share: Assignment, remembers: bool) -> str:
    """How to look. It differs from round to round, so it is not in the instructions."""
    job = record.review_job
    if job.quick:
        return prompt_file("method-quick")
    method = prompt_file(_METHODS[share.reviewer % len(_METHODS)])
    if evidence.start and record.reviewer.has_read and not (job.focus or job.insists):
        return _join("" if remembers else method, prompt_file("method-later"))
    return method


def preamble_bytes(record: Workflow, evidence: Evidence) -> int:
    """About how many bytes each prompt of a round has besides its part of the diff."""
    return len(_join(_guidance(evidence.guidance), _intent(record)).encode())


def alignment(record: Workflow, draft: Draft) -> str:
    raised = set(draft.raised)
    earlier = (f"{e.id} ({e.status}): {e.title}" for e in draft.ledger.entries if e.id not in raised)
    return _join(
        _intent(record),
        "This round is about one part of the plan. Other parts follow." if record.review_job.partial else "",
        _section("Earlier findings", _lines(earlier)),
        _section("Implementer's summary of this round", record.review_job.summary),
        _section("New blocking findings", _lines(_entry(entry) for entry in draft.new_blockers)),
    )


def reconciliation(record: Workflow, contested: Iterable[tuple[Entry, str]]) -> str:
    cases = (f"{_entry(entry)}\nConflict: {reason}" for entry, reason in contested)
    return _join(_intent(record), _section("Findings to settle", _lines(cases)))


def verification(record: Workflow, reports: Mapping[str, Report], diff: str) -> str:
    lone = (_entry(report.entry.but(id=key)) for key, report in reports.items() if report.is_lone_blocker)
    others = (
        _entry(report.entry.but(id=key)) for key, report in reports.items() if not report.is_lone_blocker
    )
    return _join(
        _intent(record),
        _section("To check", _lines(lone)),
        _section("The other reports", _lines(others)),
        _section("The change to their files", diff, "diff"),
    )


def _check(check: Check) -> str:
    """A check sees the project's real credentials, so no model is shown its output."""
    return f"{check.name}: {check.status}"


def _intent(record: Workflow) -> str:
    return _join(
        _task(record) or "No task was stated: judge the change on its own terms.",
        _AMENDED if record.task.amendments else "",
        _plan(record),
        _criteria(record),
    )


def _task(record: Workflow) -> str:
    return _join(
        _section("Task", record.task.text), _answers(record.task.clarifications), _amendments(record)
    )


def _amendments(record: Workflow) -> str:
    """Our heading says who made each amendment, so that its own text cannot claim otherwise."""
    texts = {criterion.id: criterion.text for criterion in record.ledger.criteria}
    sections = []
    for number, each in enumerate(record.task.amendments, 1):
        by = "a person" if each.by == "person" else "the implementer"
        dropped = _lines(f"{key}: {texts[key]}" for key in each.dropped)
        sections += [_section(f"Amendment {number}, by {by}", each.instruction)]
        sections += [_section(f"Criteria that amendment {number} dropped", dropped)]
    return _join(*sections)


def _plan(record: Workflow) -> str:
    title = "Plan, as amended" if record.task.amendments else "Approved plan"
    return _join(
        _section(title, record.task.plan_markdown),
        _section("The plan's assumptions", _lines(record.task.assumptions)),
    )


def _criteria(record: Workflow) -> str:
    named = (f"{c.id}{f' (part {c.part})' if c.part else ''}: {c.text}" for c in record.ledger.in_force)
    return _section("Criteria", _lines(named))


def _answers(clarifications: Iterable[Clarification]) -> str:
    return _section("The user's answers", _lines(f"Q: {c.question}\nA: {c.answer}" for c in clarifications))


def _criteria_due(record: Workflow) -> str:
    due = ", ".join(c.id for c in record.ledger.in_force)
    waived = _lines(f"{c.id}: {c.note}" for c in record.ledger.criteria if c.status == "waived")
    return _join(
        due and f"Check these criteria again: {due}.", _section("Criteria waived by a person", waived)
    )


def _entry(entry: Entry, known_to: str | None = None) -> str:
    head = f"{entry.id} ({entry.severity}) {location(entry)}".strip() + f": {entry.title}"
    return head if not entry.body or (known_to and entry.thread_id == known_to) else f"{head}\n{entry.body}"


def _settled(entry: Entry) -> str | None:
    ruling = {
        "waived": "Waived by a person",
        "accepted": "Accepted as it is",
        "withdrawn": "Withdrawn",
    }.get(entry.status)
    if ruling is None and not (entry.status == "open" and entry.demoted):
        return None
    why = entry.note if ruling else entry.demoted
    return f"{entry.id} {location(entry)}: {entry.title}\n{ruling or 'Not blocking'}. {why}".strip()


def _part_note(index: int, count: int, elsewhere: Iterable[str]) -> str:
    if count == 1:
        return ""
    note = f"This is part {index + 1} of {count} of the diff; other reviewers have the rest. "
    if index:
        return note + "Report defects in this part only, and name a criterion only if this part breaks it."
    note += "Report defects in this part. You alone confirm the criteria: read other files as you need to."
    return _join(note, _section("Files in the other parts", _names(elsewhere)))


def _guidance(guides: Iterable[Guide]) -> str:
    text = "\n\n".join(f"[{one_line(guide.path)}]\n{guide.text.strip()}" for guide in guides)
    if len(text) > _MAX_GUIDANCE:
        text = text[:_MAX_GUIDANCE] + "\n[The rest of the guidance is too long to show.]"
    return _section("Project guidance, as it stood before this work", text)


def _commit_messages(messages: Iterable[str]) -> str:
    """If the messages are too long together, the earliest are cut."""
    text = "\n\n".join(message[:_MAX_MESSAGE] for message in messages)
    return text if len(text) <= _MAX_MESSAGES else f"[Earlier ones are cut.]\n{text[-_MAX_MESSAGES:]}"


def _names(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = [f"… and {len(ordered) - _MAX_NAMES} more"] if len(ordered) > _MAX_NAMES else []
    return _lines([*map(one_line, ordered[:_MAX_NAMES]), *more])


def _section(title: str, text: str | None, language: str = "") -> str:
    return f"# {title}\n{code_block(text, language)}" if text else ""


def _lines(lines: Iterable[str]) -> str:
    return "\n".join(lines)


def _join(*sections: str) -> str:
    return "\n\n".join(filter(None, sections))
