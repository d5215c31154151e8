"""Searches for the passes that, applied in turn to a base, come nearest to some content.

The search is a heuristic, but only passes that really apply get into the replay. So a miss costs a small
extra review, and can never pass what nobody read. This does blocking I/O, and imports no trio.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from codex_workflow.workflow.changes import Version
from codex_workflow.workflow.passes import Pass
from codex_workflow.workflow.record import Change
from codex_workflow.workflow.spelling import named_path
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.snapshot.merging import Files, Merger, Unmergeable

_LINE = 1000  # the weight of a line that differs. An inert file that differs weighs 1


class Replay(NamedTuple):
    files: Files  # the base after the passes
    passes: tuple[Pass, ...] = ()


class Search:
    def __init__(self, merger: Merger, content: Files, scope: Scope, passes: Sequence[Pass]) -> None:
        """`passes` are the candidates, latest first. Only the paths in `scope` need to come out right."""
        self._merger, self._versions, self._content = merger, merger.versions, content
        self._scope, self._passes = scope, passes
        self._changed = [name for name, version in content.items() if version]
        paths = {name for each in passes for edit in each.edits for name in edit.names}
        self._wanted = [name for name in content if (named_path(name) or b"") in scope]
        self._makers: dict[tuple[str, Version], list[Pass]] = {}
        for each in passes:
            for edit in each.edits:
                self._makers.setdefault((edit.path, edit.after), []).append(each)
                self._versions.expect((edit.before, edit.after))
        self._versions.expect(merger.version(files, name) for name in paths for files in ({}, content))
        self._gap = cache(self._measure)

    def best(self, first: Change | None = None) -> Replay:
        """`first` is applied before the passes, if it can be, even if that brings the content no nearer."""
        start = Replay({})
        if first:
            with suppress(Unmergeable):
                start = Replay(self._merger.applied({}, first.edits, first.old, self._changed))
        best = self._improved(start, self._passes)
        # Now try the passes that conflict. Such a pass still covers the rest of its change, and a later pass
        # may cover the resolution of the conflict.
        for each in self._passes:
            if self._is_there(best):
                break
            if each.number not in {used.number for used in best.passes}:
                tried = self._after(best, each)
                if tried and self._has_conflict(tried, each):
                    paths = {edit.path for edit in each.edits}
                    later = [p for p in self._passes if p.number > each.number and _touches(p, paths)]
                    if self._distance(tried := self._improved(tried, later)) < self._distance(best):
                        best = self._improved(tried, self._passes)
        return best

    def _improved(self, replay: Replay, passes: Sequence[Pass]) -> Replay:
        """Applies, the most helpful first, each pass that meets no conflict and brings the content nearer."""
        while not self._is_there(replay):
            options = []
            for each in passes:
                if (tried := self._with(replay, each)) is not replay:
                    if self._is_there(tried):
                        return tried
                    options.append((self._distance(tried), -each.number, each))
            if not options:
                break
            for _, _, each in sorted(options, key=lambda option: option[:2]):
                replay = self._with(replay, each)
        return replay

    def _with(self, replay: Replay, candidate: Pass) -> Replay:
        """Try the candidate with all, some and none of its forerunners. Returns `replay` if nothing helps."""
        used = {each.number for each in replay.passes}
        if candidate.number in used:
            return replay
        forerunners, options = self._forerunners(replay, candidate, used), [replay]
        # A forerunner that created a file which the base already has would bring back the lines that others
        # have since removed. So one attempt leaves those forerunners out.
        later = [each for each in forerunners if not self._adds_what_is_there(each)]
        for first in {len(some): some for some in (forerunners, later, [])}.values():
            passes = [*first, candidate]
            tried = replay
            for each in passes:
                after = self._after(tried, each)
                tried = after if after and not self._has_conflict(after, each) else tried
            if self._is_there(tried):
                return tried
            options.append(tried)
        return min(options, key=self._distance) if any(o is not replay for o in options) else replay

    def _forerunners(self, replay: Replay, candidate: Pass, used: set[int]) -> list[Pass]:
        """The earlier passes that made the versions which the candidate starts from, and so on, in order."""
        found, pending = dict[int, Pass](), [candidate]
        while pending:
            later = pending.pop()
            for edit in later.edits:
                name = edit.source or edit.path
                if self._merger.version(replay.files, name) != edit.before:
                    makers = (p for p in self._makers.get((name, edit.before), ()) if p.number < later.number)
                    if (maker := next(makers, None)) and not (maker.number in found or maker.number in used):
                        found[maker.number] = maker
                        pending.append(maker)
        return [found[number] for number in sorted(found)]

    def _adds_what_is_there(self, each: Pass) -> bool:
        return any(not edit.before and self._merger.version({}, edit.path) for edit in each.edits)

    def _after(self, replay: Replay, each: Pass) -> Replay | None:
        """None if the pass cannot be applied, or changes nothing."""
        with suppress(Unmergeable):
            files = self._merger.applied(replay.files, each.edits, each.old, self._changed)
            written = files.items() - replay.files.items()
            if any(version != self._merger.version(replay.files, name) for name, version in written):
                return Replay(files, (*replay.passes, each))
        return None

    def _has_conflict(self, replay: Replay, each: Pass) -> bool:
        return any(self._merger.has_conflict(replay.files.get(edit.path)) for edit in each.edits)

    def _is_there(self, replay: Replay) -> bool:
        version, names = self._merger.version, (*self._wanted, *replay.files)
        return all(version(replay.files, name) == version(self._content, name) for name in names)

    def _distance(self, replay: Replay) -> int:
        """The replay's distance from the content, minus the base's. Less is nearer."""
        base = self._merger.version
        return sum(self._gap(name, v) - self._gap(name, base({}, name)) for name, v in replay.files.items())

    def _measure(self, name: str, version: Version) -> int:
        wanted = self._merger.version(self._content, name)
        if version == wanted or (named_path(name) or b"") not in self._scope:
            return 0
        if all(self._versions.kind(name, each).treatment == "inert" for each in (version, wanted) if each):
            return 1
        ours, theirs = self._versions.counts(version), self._versions.counts(wanted)
        return _LINE * (1 + (ours - theirs).total() + (theirs - ours).total())


def _touches(candidate: Pass, paths: Iterable[str]) -> bool:
    return not {edit.path for edit in candidate.edits}.isdisjoint(paths)
