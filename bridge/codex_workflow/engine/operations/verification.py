"""The result of `verify`: the gate's ruling, in words."""

from collections.abc import Callable, Sequence
from typing import Literal

from codex_workflow.review.gate import Gate, Ruling
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.record import Entry
from codex_workflow.workflow.text import counted, one_line
from codex_workflow_protocol.base import Model
from codex_workflow_protocol.views import Amendment, Check, Coverage


class Verification(Model):
    state: Literal["passed", "blocking", "stale", "unreviewed"]
    message: str
    fingerprint: str
    cure: str | None = None  # the command to run next, if the change has not passed
    workflow_id: str | None = None
    scope: str | None = None  # what the latest review took as the change
    quick: bool = False  # some of the change has had only a quick review
    coverage: Coverage | None = None
    checks: tuple[Check, ...] = ()  # without their output
    waived: tuple[str, ...] = ()
    amendments: tuple[Amendment, ...] = ()
    notes: tuple[str, ...] = ()  # open findings that do not block
    later: tuple[str, ...] = ()  # the criteria that remain, if the latest pass is of a part of a plan
    blockers: tuple[str, ...] = ()
    not_covered: tuple[str, ...] = ()  # changed, but read by no passing review
    differing: tuple[str, ...] = ()  # the paths that differ from what was reviewed


def verification_of(
    gate: Gate, ruling: Ruling, options: str, is_ours: Callable[[Pass], bool]
) -> Verification:
    """Put the gate's ruling into words.

    `options` make `review` cover the same change, such as `--staged`. `is_ours` says whether a pass was given
    on this change's branch.
    """
    content, latest = gate.audit.content, next(iter(ruling.passes), None)
    result = Verification(
        state="unreviewed",
        message="This content has no passing review.",
        fingerprint=content,
        cure=f"codex-workflow review {options.strip()}".strip(),
        workflow_id=latest and latest.workflow_id,
    )
    if ruling.holds:
        return _accepted(result, ruling)
    if seen_here := [each for each in ruling.blockers if each.was_left_open_on(content)]:
        entries = {each.key: each.entry for each in (*seen_here, *ruling.blockers)}
        return blocked_by(result, [*entries.values()], seen_here[0].workflow_id)
    if ruling.unread:
        return _unread(result, gate, ruling, is_ours)
    if ruling.blockers:
        items = counted(len(ruling.blockers), "blocking item")
        result = blocked_by(result, [each.entry for each in ruling.blockers], ruling.blockers[0].workflow_id)
        return result.but(message=f"This change has the code of {items} that no pass has settled.")
    if gate.has_checks:
        return result.but(message="The project's checks have not run on this content.")
    return result


def blocked_by(result: Verification, entries: Sequence[Entry], workflow_id: str) -> Verification:
    return result.but(
        state="blocking",
        message=f"This content was reviewed and has {counted(len(entries), 'blocking item')}.",
        workflow_id=workflow_id,
        blockers=tuple(one_line(f"{each.file or ''} {each.title}", 200) for each in entries),
    )


def refusal_of(leaks: Sequence[Entry], content: str, options: str) -> Verification:
    """The result for secrets in earlier commits.

    The review that it suggests passes once the history has been rewritten. Until then it gives the ids to
    waive.
    """
    return Verification(
        state="blocking",
        message=f"Earlier commits hold {counted(len(leaks), 'secret')}, and a push would send them. "
        "Rewrite the history, as by squashing the commits, or have a person waive what the review reports.",
        fingerprint=content,
        cure=f"codex-workflow review {options}",
        blockers=tuple(one_line(f"{each.file} {each.body.partition('. ')[0]}", 200) for each in leaks),
    )


def _unread(
    result: Verification, gate: Gate, ruling: Ruling, is_ours: Callable[[Pass], bool]
) -> Verification:
    """The result for a change with unread files.

    It is `stale` if an earlier version of this work passed, and `unreviewed` otherwise.
    """
    audit, paths = gate.audit, tuple(ruling.unread)
    if audit.ending_here():
        message = "This content has passed, but no passing review has read all that changed."
        return result.but(message=message, not_covered=paths)
    if not ruling.passes and not any(each.new == audit.base and is_ours(each) for each in audit.candidates()):
        from_base = (each for each in audit.candidates() if each.old == audit.base)
        if not (earlier := next(filter(is_ours, from_base), None)):
            return result.but(not_covered=paths)
        reasons = gate.differences(audit.replay(lambda _: False, earlier))
        paths = tuple(path for path, reason in reasons.items() if not reason)
        result = result.but(workflow_id=earlier.workflow_id)
    return result.but(
        state="stale",
        message="This is not what passed: some files have changed since the review.",
        differing=paths,
    )


def _accepted(result: Verification, ruling: Ruling) -> Verification:
    passes = ruling.passes
    reviewed = dict.fromkeys(path for each in passes for path in each.coverage.reviewed)
    omitted = {omission.path: omission for omission in ruling.left_out}
    for each in reversed(passes):  # oldest first, so that the latest reason for each file is kept
        omitted |= {omission.path: omission for omission in each.coverage.omitted}
    result = result.but(
        state="passed",
        message="Nothing in this change needs a review.",
        cure=None,
        coverage=Coverage(
            reviewed=tuple(reviewed), omitted=tuple(o for o in omitted.values() if o.path not in reviewed)
        ),
        waived=tuple({key: name for each in passes[::-1] for key, name in each.waivers.items()}.values()),
    )
    if not passes:
        return result
    latest = passes[0]
    details = {name: getattr(latest, name) for name in ("scope", "checks", "amendments", "notes", "later")}
    quick = any(each.quick for each in passes)
    message = f"This change passed {'a quick review' if quick else 'review'} at {latest.at}"
    message += ", as one part of a plan." if latest.partial else "."
    return result.but(message=message, quick=quick, **details)
