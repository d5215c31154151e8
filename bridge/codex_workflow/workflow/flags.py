"""Flags: findings that code raises, and that last for as long as their cause does.

A model's answer cannot settle a flag, with one exception: the Reviewer may withdraw a credential that the
implementer has disputed, such as a test's made-up token. It cannot do so for a leak in an earlier commit.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from codex_workflow.workflow.changes import FileChange, Leak, Version
from codex_workflow.workflow.ledger import Draft
from codex_workflow.workflow.omissions import SECRET
from codex_workflow.workflow.record import Entry, Ledger
from codex_workflow_protocol.views import Criterion, Finding

_MAX_CREDENTIALS = 10  # findings for one file; a list of tokens is one mistake
BLANK_FLAG = Entry(
    id="",
    status="open",
    severity="high",
    blocking=True,
    title="",
    body="",
    file=None,
    line=None,
    place="in_change",
)
_CURES = {
    SECRET: "Its name marks it as secret, so no model may read it. It blocks because it can run, or git "
    "tracks it, or its name was not secret before. If it does not belong in this change, undo or unstage it.",
    "generated": "It is too large to read. If it is built from sources that are reviewed, the `exclude` "
    "setting can leave it out for good.",
    "submodule": "Run `git submodule update --init` and review again, so that it can be read.",
}
_ANY_CURE = "If it does not belong in this change, remove or ignore it."
_LEAK = "A secret is in an earlier commit"


def flags_for(changes: Sequence[FileChange]) -> Iterator[Entry]:
    for change in changes:
        yield from flags_of(change.leaks)
        if change.held and (reason := change.omitted):
            yield BLANK_FLAG.but(
                kind="unread",
                title=f"Nobody has read this change ({reason})",
                body=f"{_CURES.get(reason.partition(':')[0], _ANY_CURE)} Otherwise a person must waive this.",
                file=change.path,
                cause=_cause(change.edit.after if change.edit else None),
            )
        for mark, line in change.credentials[:_MAX_CREDENTIALS]:
            yield BLANK_FLAG.but(
                kind="credential",
                title="A credential is written in this file",
                body=f"The model saw {mark} in its place. Take it out, read it from the environment or a "
                "secret file, and revoke it if it was ever pushed. If a commit has it, rewrite that commit. "
                "If it is no real one, dispute this.",
                file=change.path,
                line=line,
                cause=mark,
            )


def flags_of(leaks: Sequence[Leak]) -> Iterator[Entry]:
    """The flags for leaks.

    Each has the key that the secret had while it was still in the content, so an earlier waiver applies.
    """
    counts = Counter[str]()
    for leak in leaks:
        counts[leak.path] += bool(leak.mark)
        if leak.mark and counts[leak.path] > _MAX_CREDENTIALS:
            continue
        what = f"a credential in this file ({leak.mark})" if leak.mark else "this secret file"
        yield BLANK_FLAG.but(
            kind="credential" if leak.mark else "unread",
            title=_LEAK,
            body=f"Commit {leak.commit[:12]} has {what}. A later change removes it, but a push sends that "
            "commit too. Rewrite the history without it, as by squashing the commits, and revoke it if "
            "it was ever pushed. Otherwise a person must waive this.",
            file=leak.path,
            cause=leak.mark or _cause(leak.version),
        )


def is_leak(finding: Finding) -> bool:
    """Such a flag is about commits, so it can come and go while the content stays the same."""
    return finding.kind in ("credential", "unread") and finding.title == _LEAK


def can_be_disputed(item: Finding | Criterion) -> bool:
    """No argument settles a failed check, a file that no model can read, or a secret in an earlier commit."""
    return isinstance(item, Criterion) or not (item.kind in ("check", "unread") or is_leak(item))


def _cause(version: Version) -> str:
    """The mode and the start of the blob's id, so that a waiver covers only that content."""
    return version[:23] if version else "deleted"


def with_flags(
    draft: Draft, before: Ledger, changes: Sequence[FileChange], disputed: Collection[str]
) -> Draft:
    """Raise, keep or resolve each flag by its cause, and undo what the model said of it, disputes aside."""
    entries = {entry.id: entry for entry in draft.ledger.entries}
    entries |= {entry.id: entry for entry in before.entries if entry.kind == "check"}
    raised = [key for key in draft.raised if not entries[key].is_flag]
    earlier = [entry for entry in before.entries if entry.is_flag and entry.kind != "check"]
    flags = {flag.flag_key: flag for flag in flags_for(changes)}
    known = _continued(earlier, flags)
    kept = {entry.id for entry in known.values()}
    for gone in (entry for entry in earlier if entry.id not in kept):
        entries[gone.id] = gone.but(status="resolved") if gone.status == "open" else gone
    for key, flag in flags.items():
        if (old := known.get(key)) is None:
            entry = flag.but(id=f"F{len(entries) + 1}")
        elif old.status in ("waived", "withdrawn") and old.cause == flag.cause:
            entry = old.but(line=flag.line)
        elif old.id in disputed and can_be_disputed(flag):
            said = entries[old.id]
            status = "withdrawn" if said.status == "withdrawn" else "open"
            entry = flag.but(id=old.id, disputes=old.disputes, status=status, note=said.note)
        else:
            entry = flag.but(id=old.id, disputes=old.disputes)
        entries[entry.id] = entry
        was_open = old is not None and old.status == "open"
        if entry.status == "open" and not was_open:
            raised.append(entry.id)
    return Draft(draft.ledger.but(entries=tuple(entries.values())), tuple(raised))


def _continued(earlier: Sequence[Entry], flags: Mapping[str, Entry]) -> dict[str, Entry]:
    """For each flag's key, the earlier finding whose id the flag keeps.

    An unread file keeps its finding when its content changes, although it loses its waiver.
    """
    known = {entry.flag_key: entry for entry in earlier if entry.flag_key in flags}
    spare = {entry.file: entry for entry in earlier if entry.kind == "unread" and entry.flag_key not in flags}
    for key, flag in flags.items():
        if flag.kind == "unread" and key not in known and flag.file in spare:
            known[key] = spare.pop(flag.file)
    return known
