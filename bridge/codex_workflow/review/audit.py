"""What the repository's passes and findings say of one change.

A review and `verify` both use this, so they agree: the next review reads exactly what `verify` finds unread,
and is given the blockers that stop `verify`. This does blocking I/O, and imports no trio.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple, Protocol

from codex_workflow.review.blockers import Code
from codex_workflow.review.replay import Replay, Search
from codex_workflow.workflow.changes import Edit
from codex_workflow.workflow.findings import KnownFinding, Sighting
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.record import Change, Workflow
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.snapshot.merging import Merger


class History(Protocol):
    """What the store has on one repository. Passes come latest first, and only those that still count."""

    def passes_near(self, edits: Sequence[Edit]) -> list[Pass]:
        """Those that may have read some of these edits."""

    def passes_ending_at(self, tree: str) -> list[Pass]: ...

    def findings(self, paths: Collection[str], keys: Collection[str] = ()) -> dict[str, KnownFinding]:
        """All that are open, and those with one of these paths or keys."""

    def judged(self, tree: str) -> list[Workflow]: ...

    def workflow(self, workflow_id: str) -> Workflow | None: ...


class Blockers(NamedTuple):
    standing: list[KnownFinding]  # each under the name that its file has in the content
    settled: dict[str, int]  # by key, the number of the pass that settled it


class Audit:
    def __init__(self, merger: Merger, history: History, content: str, scope: Scope) -> None:
        self.merger, self.base, self.content, self._scope = merger, merger.base, content, scope
        self.edits = merger.versions.edits(merger.base, content)
        self.files = {edit.path: edit.after for edit in self.edits}
        self.candidates = cache(lambda: history.passes_near(self.edits))
        self.ending_here = cache(lambda: history.passes_ending_at(content))
        self.proof = cache(self.replay)
        self._code = Code(merger.versions, merger.base, self.files)

    def replay(self, is_usable: Callable[[Pass], bool] = bool, first: Change | None = None) -> Replay:
        passes = [*filter(is_usable, self.candidates())]
        return Search(self.merger, self.files, self._scope, passes).best(first)

    def left_by(self, replay: Replay) -> list[Edit]:
        """The edits that lead from the replay to the content.

        A file with a conflict in the replay always counts as an edit, even if the content has the same
        markers.
        """
        version = self.merger.version
        names = sorted({*self.files, *replay.files})
        edits = (Edit(name, version(replay.files, name), version(self.files, name)) for name in names)
        return [edit for edit in edits if edit.before != edit.after or self.merger.has_conflict(edit.before)]

    def passes(self) -> list[Pass]:
        """The passes that vouch for the content, latest first: the proof's, and any that ended at it."""
        found = {each.number: each for each in (*self.proof().passes, *self.ending_here())}
        return [found[number] for number in sorted(found, reverse=True)]

    def paths(self) -> set[str]:
        """The paths under which a finding about this change may be stored, with renamed files' old names."""
        return {*self.files, *(name for each in self.candidates() for e in each.edits for name in e.names)}

    def blockers(
        self, known: Mapping[str, KnownFinding], settled: Mapping[str, int], in_progress: bool = False
    ) -> Blockers:
        """The blockers whose code is in the change, sorted into those that stand and those that are settled.

        `settled` has, by a finding's key, the number of a pass that the caller knows to have settled it.

        A blocker whose code is in the base too is normally not this change's. But work `in_progress` keeps
        the blockers that earlier rounds on such work left open, or else committing would get rid of them.
        """
        found, code = Blockers([], {}), self._code
        candidates = [
            (each, [s for s in each.sightings if in_progress or code.may_be_changed(s, self.content)])
            for each in known.values()
            if each.entry.status in ("open", "resolved") and each.entry.blocking and not each.entry.is_flag
        ]
        files = {seen.file for _, sightings in candidates for seen in sightings if seen.file}
        self.merger.versions.expect(
            self.merger.version(side, file) for file in files for side in ({}, self.files)
        )
        for each, sightings in candidates:
            here = [seen for seen in sightings if self._is_in_the_change(each, seen, in_progress)]
            if not here:
                continue
            seen = max(here, key=lambda sighting: sighting.after)
            # Only a pass that is later than the latest sighting can have settled it.
            number = settled.get(each.key, 0)
            if number <= seen.after:
                number = max((p.number for p in self.passes() if each.key in p.settled), default=0)
            if number > seen.after:
                found.settled[each.key] = number
            else:
                file = code.file_with_line(seen, self.content, True) or code.file_of(seen, self.content)
                found.standing.append(each.but(entry=each.entry.but(file=file, anchor=seen.anchor)))
        return found

    def unanswered(self, known: Mapping[str, KnownFinding]) -> Iterator[KnownFinding]:
        """The open blockers, flags included, that were found in this work, unless it has passed since.

        `blockers` lets a finding go once its line has been edited, and leaves flags out, since the change
        needs a pass anyway. This is for a change that needs none.
        """
        for each in known.values():
            if each.is_open_blocker and any(map(self._is_unanswered, each.sightings)):
                yield each

    def _is_unanswered(self, seen: Sighting) -> bool:
        def has_work(tree: str) -> bool:
            return self._code.has_work(seen, tree)

        def answers(given: Pass) -> bool:
            has_read_it = seen.file not in self.files or any(seen.file in edit.names for edit in given.edits)
            return given.number > seen.after and has_read_it and has_work(given.new)

        is_here = self._code.may_be_changed(seen, self.content) and has_work(self.content)
        if not is_here or has_work(self.base):
            return False
        return not any(map(answers, (*self.ending_here(), *self.candidates())))

    def _is_in_the_change(self, finding: KnownFinding, seen: Sighting, in_progress: bool) -> bool:
        counts_in_base = in_progress and seen.in_progress and finding.entry.status == "open"
        return any(
            has(seen, self.content) and (counts_in_base or not has(seen, self.base))
            for has in self._tests_for(finding)
        )

    def has(self, finding: KnownFinding, seen: Sighting, tree: str) -> bool:
        return any(has(seen, tree) for has in self._tests_for(finding))

    def _tests_for(self, finding: KnownFinding) -> Iterator[Callable[[Sighting, str], bool]]:
        """The tests of whether a tree has a finding's code. It is enough that one of them says so."""
        is_open = finding.entry.status == "open"
        yield partial(self._code.has, is_open=is_open)
        yield partial(self._code.has_earlier_part, is_open=is_open)
        if is_open and finding.rounds_left == 0:  # it waits for a person, whatever its line reads now
            yield self._code.has_work

    def waivers(self, known: Mapping[str, KnownFinding]) -> Iterator[KnownFinding]:
        """The findings on the changed files, or on the work, that a person has waived."""
        for each in known.values():
            entry, seen = each.entry, each.sightings[-1:]
            if (
                entry.status == "waived"
                and not entry.is_flag
                and seen
                and self._code.has(seen[0], self.content)
            ):
                file = self._code.file_of(seen[0], self.content)
                if file in self.files or not self._code.has(seen[0], self.base):
                    yield each.but(entry=entry.but(file=file))
