"""Compares two trees. Every path that differs gets either a patch or a reason for having none."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from codex_workflow.workflow.changes import FileChange
from codex_workflow.workflow.omissions import EXCLUDED, OUTSIDE_PATHS, SECRET, THE_REST
from codex_workflow.workflow.spelling import path_name
from codex_workflow.workspace.diff.compare import Comparison, OverLimit, Pair, open_comparison
from codex_workflow.workspace.diff.contents import Content, Contents, load
from codex_workflow.workspace.diff.patches import file_change, omitted_change, unshown_change
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.forms.certificates import is_public, may_be_public
from codex_workflow.workspace.git.patterns import Attributes, FolderRules, Ignored, ignore_rules
from codex_workflow.workspace.git.trees import FILE, Difference
from codex_workflow.workspace.kinds import BINARY, CERTIFICATE, NEWLY_IGNORED, TOOL_LEFTOVER, is_tool_leftover
from codex_workflow.workspace.recent import Recent
from codex_workflow.workspace.snapshot.archive import Archive
from codex_workflow.workspace.snapshot.hashing import TOO_LARGE
from codex_workflow.workspace.snapshot.scan import busiest_folders
from codex_workflow.workspace.snapshot.secrecy import touched_by
from codex_workflow_protocol.errors import WorkflowError

MAX_DIFF_BYTES = 24 << 20  # some six million tokens: far past what anyone would pay to review
MAX_CHANGED_FILES = 20_000
_MAX_NAMED = 200

# A request makes the diff to see that it can be reviewed, and its run then asks for the same one.
_RECENT = Recent[list[FileChange]](2 << 20, lambda changes: sum(len(c.patch) + 200 for c in changes))


def diff(
    archive: Archive, old: bytes, new: bytes, is_secret: Ignored, baseline: bytes, scope: Scope
) -> list[FileChange]:
    with archive.store.reading():
        everything = sorted(archive.trees.compare(old, new))
    differences = [difference for difference in everything if difference[0] in scope]
    if not differences:
        return []
    if len(differences) > MAX_CHANGED_FILES:
        most = busiest_folders(path for path, _, _ in differences)
        raise _too_large(f"{len(differences):,} files changed, over the limit of {MAX_CHANGED_FILES:,}", most)
    secrets = dict(_secrets(archive, everything, differences, is_secret))
    changes = [*secrets.values()]
    if readable := [difference for difference in differences if difference[0] not in secrets]:
        generated, encodings = _declared(archive, baseline, [path for path, _, _ in readable])
        key = archive.store.path, tuple(readable), frozenset(generated), tuple(encodings.items())
        changes += _RECENT.get(
            (*key, archive.masker().key), lambda: _compare(archive, readable, generated, encodings)
        )
    for reason in (OUTSIDE_PATHS, EXCLUDED):
        left_out = [difference for difference in everything if scope.why_not(difference[0]) == reason]
        changes += _named(left_out, reason)
    return sorted(changes, key=lambda change: change.path)


def _compare(
    archive: Archive,
    differences: Sequence[Difference],
    generated: Collection[bytes],
    encodings: Mapping[bytes, str],
) -> list[FileChange]:
    with open_comparison(archive.repos.private("sha1")) as comparison:
        return _patches(comparison, differences, load(archive, comparison, differences, encodings), generated)


def _named(differences: Sequence[Difference], reason: str) -> list[FileChange]:
    """Lists the files as omitted. There can be any number, so past a limit one entry stands for the rest."""
    changes = [replace(omitted_change(*each, reason), edit=None) for each in differences[:_MAX_NAMED]]
    if rest := [path for path, _, _ in differences[_MAX_NAMED:]]:
        changes.append(FileChange(THE_REST, "added", omitted=f"{reason}: more in {busiest_folders(rest)}"))
    return changes


def _secrets(
    archive: Archive, everything: Sequence[Difference], differences: Sequence[Difference], is_secret: Ignored
) -> Iterator[tuple[bytes, FileChange]]:
    """The changes to secret files, and to a secret's content under an ordinary name."""
    secret_ids = archive.secret_ids | touched_by(archive, everything, is_secret)
    for path, before, after in differences:
        if is_secret(path):
            reason = CERTIFICATE if _is_certificate(archive, (path, before, after)) else SECRET
            yield path, omitted_change(path, before, after, reason)
        elif any(entry and entry[1] in secret_ids for entry in (before, after)):
            if is_secret.exempts(path):
                continue
            yield path, omitted_change(path, before, after, f"{SECRET}: copy of a secret file")


def _is_certificate(archive: Archive, difference: Difference) -> bool:
    path, *sides = difference
    oids = {entry[1] for entry in sides if entry}
    return may_be_public(path) and oids == {b.oid for b in archive.blobs(oids) if is_public(path, b.data)}


def _declared(
    archive: Archive, baseline: bytes, paths: Sequence[bytes]
) -> tuple[set[bytes], dict[bytes, str]]:
    """What the baseline's .gitattributes declares: which paths are generated, and their encodings."""
    if not (texts := archive.rule_files(baseline, b".gitattributes", paths)):
        return set(), {}
    attributes = Attributes(lambda folder: texts.get(folder, b""))
    names = (b"encoding", b"working-tree-encoding")
    encodings = {
        p: value.decode(errors="replace") for p in paths for n in names if (value := attributes.get(p, n))
    }
    return {path for path in paths if attributes.is_on(path, b"linguist-generated")}, encodings


def _unshown(was: Content | None, now: Content | None) -> FileChange | None:
    """The change of a file whose content cannot be shown, or None if it is to be compared.

    A deleted unreadable file, such as a program, is compared too. Its patch then has only its name, which is
    all that there is to review.
    """
    latest = now or was
    assert latest
    treatment, reason, _ = latest.kind
    if treatment == "inert" and not (was and was.text and now and now.text):
        was_text = reason == BINARY and bool(now and was and was.kind.treatment == "read")
        return unshown_change(was, now, f"{reason}, was text" if was_text else reason)
    if now and treatment == "unreadable" and reason != TOO_LARGE:
        return unshown_change(was, now, reason)
    return None


def _patches(
    comparison: Comparison,
    differences: Sequence[Difference],
    contents: Contents,
    generated: Collection[bytes],
) -> list[FileChange]:
    changes = []
    old, new = dict[int, Content](), dict[int, Content]()
    sizes, oversize, growth = dict[bytes, int](), False, 0
    for number, (path, before, after) in enumerate(differences):
        was, now = (contents[path, entry] if entry else None for entry in (before, after))
        if change := _unshown(was, now):
            changes.append(change)
            continue
        if was and now and was.kind.treatment == "inert" and now.kind.treatment == "read":
            was = was._replace(text=None)  # no review has read the old lines, so all the new ones are shown
        for side, content, sign in ((old, was, -1), (new, now, 1)):
            if content:
                side[number] = content
                oversize |= content.kind.reason == TOO_LARGE
                as_it_is = content.text and not (content.encoding or content.is_listing)
                growth += sign * content.size if as_it_is else 0
                sizes[path] = max(sizes.get(path, 0), content.size)
    try:
        if oversize or abs(growth) > MAX_DIFF_BYTES:  # a patch is at least as large as the growth
            raise OverLimit
        empty = comparison.add(b"")
        old_texts = {number: file.text or empty for number, file in old.items()}
        new_texts = {number: file.text or empty for number, file in new.items()}
        pairs = comparison.run(old_texts, new_texts, MAX_DIFF_BYTES)
    except OverLimit:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
        named = ", ".join(f"{path_name(path)} ({sizes[path] / 2**20:.1f} MB)" for path in largest)
        raise _too_large(f"The text diff is over the limit of {MAX_DIFF_BYTES >> 20} MB", named) from None
    # Git is silent where only the mode or the encoding changed.
    unreported = (old.keys() | new.keys()) - {number for pair in pairs for number in pair[:2]}
    pairs += [Pair(number, number, b"") for number in unreported]
    return changes + [
        file_change(old.get(p.old), new.get(p.new), p.hunks, differences[p.new][0] in generated)
        for p in pairs
    ]


# Folders that ignore themselves in every project. Naming them in each review would be noise.
_MADE_BY_A_TOOL = re.compile(rb"(?:^|/)(?:\.?venv|\.\w+_cache|\.hypothesis|\.tox|\.nox|htmlcov)/\Z")


def newly_ignored(archive: Archive, new: bytes, baseline: bytes) -> list[FileChange]:
    """What git ignores now although neither the baseline's rules nor the user's global ones say so."""
    paths, user_rules = archive.store.ignored(new)
    if not paths:
        return []
    texts = archive.rule_files(baseline, b".gitignore", paths)
    texts[b""] = user_rules + b"\n" + texts.get(b"", b"")
    expected = Ignored(FolderRules(lambda folder: ignore_rules(texts[folder]) if folder in texts else None))
    hidden = [path for path in paths if not expected(path)]
    # Caches and virtual environments carry a .gitignore that ignores all of them: name the folder once.
    closed = tuple(
        folder
        for path in hidden
        if (folder := re.sub(rb"(?<=/)\.gitignore\Z", b"", path)) != path
        and not archive.trees.find(new, folder[:-1])
    )
    hidden = sorted({*closed, *(path for path in hidden if not path.startswith(closed))})
    hidden = [path for path in hidden if not _MADE_BY_A_TOOL.search(path)]
    by_reason = {
        TOOL_LEFTOVER: [path for path in hidden if is_tool_leftover(path)],
        NEWLY_IGNORED: [path for path in hidden if not is_tool_leftover(path)],
    }
    return [
        change
        for reason, names in by_reason.items()
        for change in _named([(path, None, (FILE, b"")) for path in names], reason)
    ]


def _too_large(what: str, largest: str) -> WorkflowError:
    remedy = (
        "Review a few paths at a time, or use a more recent base. "
        "Leave out files that are not source with .gitignore or the `exclude` setting."
    )
    return WorkflowError("too_large", f"{what}. Largest: {largest}. {remedy}")
