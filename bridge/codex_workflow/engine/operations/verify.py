"""`verify`: what the gate says of a change, and the one command that helps if it refuses.

It runs in git hooks, so it imports no trio. It writes nothing, so it works inside a host's sandbox.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial

from codex_workflow.engine.operations.verification import (
    Verification,
    blocked_by,
    refusal_of,
    verification_of,
)
from codex_workflow.review.gate import Gate, Ruling
from codex_workflow.review.rules import clone_settings, settings_at
from codex_workflow.review.signs import SignsAt
from codex_workflow.settings import load_settings
from codex_workflow.store.history import StoredHistory
from codex_workflow.store.loops import loops_of
from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.continuation import Loop, loop_for
from codex_workflow.workflow.flags import flags_of, is_leak
from codex_workflow.workflow.passes import Pass, doubted_content
from codex_workflow.workflow.record import Change, Entry
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git import ancestry, revisions
from codex_workflow.workspace.home import credential_patterns
from codex_workflow.workspace.snapshot.scan import Scan
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

Push = tuple[str, str, str | None]  # a name, its commit, and the commit that it replaces
_FOR_A_PERSON = "An agent has no round left for that, so a person must run the review."


def verify(cwd: str, staged: bool, commit: str | None) -> Verification:
    with closing(Store(state_dir(), read_only=True)) as store:
        verifier = Verifier(store, cwd)
        return verifier.commits(commit) if commit else verifier.uncommitted(staged)


def verify_push(cwd: str, pushes: Sequence[Push] | None) -> list[Verification]:
    """Verify the commits that no remote has yet. If `pushes` is None, take what a bare `git push` sends."""
    with closing(Store(state_dir(), read_only=True)) as store:
        verifier = Verifier(store, cwd)
        if pushes is None:
            pushes = [(name, name, None) for name in ancestry.pushed_by_default(verifier.repo)]
        return [result for push in pushes if (result := verifier.push(*push))]


class Verifier:
    def __init__(self, store: Store, cwd: str) -> None:
        self._store, self.workspaces = store, Workspaces(state_dir(), read_only=True)
        self.place = self.workspaces.place(self.workspaces.root(cwd))
        self._root, self._history = self.place.root, StoredHistory(store, self.place.repository)
        self.repo = self.workspaces.repository(self._root)

    def uncommitted(self, staged: bool) -> Verification:
        if not staged:
            scan = self.workspaces.scan(self._root)
            return self._uncommitted(scan.tree.hex(), scan, "")
        content = self.workspaces.staged(self._root)
        # `git commit -a` and `git commit PATH` use a temporary index, which is gone once the commit is
        # refused. `review --staged` could not see it, so suggest a plain `review` if the files match it.
        is_temporary = self.repo.temporary_index()
        matches_files = is_temporary and not self.workspaces.moved_since(self._root, content, Scope((), ()))
        result = self._uncommitted(content, None, "" if matches_files else "--staged")
        if is_temporary and not matches_files and result.state != "passed":
            return result.but(message=f"{result.message} Stage exactly what you want to commit first.")
        return result

    def of_changed_files(self) -> Verification | None:
        """None if no working file is uncommitted."""
        scan = self.workspaces.scan(self._root)
        return self._if_changed(scan.tree.hex(), scan, "")

    def has_changed_files(self) -> bool:
        scan = self.workspaces.scan(self._root)
        with self._gate_from_head(scan.tree.hex(), scan) as gate:
            return self._is_changed(gate)

    def _gate_from_head(self, content: str, scan: Scan | None) -> AbstractContextManager[Gate]:
        return self.gate([*filter(None, (self.place.commit, self.place.merging))], content, scan)

    def _is_changed(self, gate: Gate) -> bool:
        return bool(self.place.merging) or not gate.is_committed()

    def _if_changed(self, content: str, scan: Scan | None, options: str) -> Verification | None:
        with self._gate_from_head(content, scan) as gate:
            return self._of_change(gate, scan, options) if self._is_changed(gate) else None

    def _uncommitted(self, content: str, scan: Scan | None, options: str) -> Verification:
        if self.place.commit:
            return self._if_changed(content, scan, options) or self._committed(content, scan, options)
        with self._gate_from_head(content, scan) as gate:
            return self._of_change(gate, scan, options)

    def _of_change(self, gate: Gate, scan: Scan | None, options: str) -> Verification:
        ruling = gate.ruling()
        if ruling.holds and (refusal := self._blocked_in_a_merge(gate.audit.content, scan)):
            return refusal
        is_enough = ruling.holds or self._plain_review_would_cover(gate)
        return self._result(gate, ruling, options if is_enough else f"{options} --report")

    def _blocked_in_a_merge(self, content: str, scan: Scan | None) -> Verification | None:
        head, other = self.place.commit, self.place.merging
        if not (head and other and (starts := self._start_of_arrivals(other, [head]))):
            return None
        with self.gate([head, *starts], content, scan) as gate:
            return self._blocked_on_arrival(gate, self._range_name(starts, other[:12]), other)

    def commits(self, named: str) -> Verification:
        first, last, _, beside = revisions.span_of(self.repo, named)
        return self._range([*filter(None, (first, *beside))], last, named)

    def push(self, name: str, commit: str, replaced: str | None) -> Verification | None:
        known = [*filter(None, [replaced and self.repo.resolve(replaced)])]
        last = self.repo.resolve(commit)
        if not last:
            return None
        tip = name.removeprefix("refs/heads/") if self.repo.resolve(name) == last else last[:12]
        starts = ancestry.unpushed(self.repo, last, known)
        result = None if starts is None else self._range(starts, last, self._range_name(starts, tip))
        if result and result.state != "passed":
            return result
        arriving = self._start_of_arrivals(last, known)
        if not arriving or arriving == starts:
            return result
        with self.gate(arriving, self.workspaces.commit_tree(self._root, last)) as gate:
            named = self._range_name(arriving, tip)
            if leaks := self._known_leaks(gate, arriving, last):
                return refusal_of(leaks, gate.audit.content, f"--commit {shlex.quote(named)}")
            return self._blocked_on_arrival(gate, named, last) or result

    def _known_leaks(self, gate: Gate, starts: Sequence[str], last: str) -> list[Entry]:
        """Those of `_leaks` that are open blockers already, because a review has found the secret."""
        known = self._history.findings(())
        files = {each.entry.file for each in known.values() if each.entry.is_flag and each.entry.file}
        leaks = self._leaks(gate, starts, last, Scope(sorted(files), gate.settings.exclude)) if files else []
        return [flag for flag in leaks if flag.flag_key in known]

    def _start_of_arrivals(self, last: str, known: Sequence[str]) -> list[str] | None:
        """The commits after which `last` has what neither the `known` commits nor a main branch has.

        None if it has no such commit, or if no blocker is open that could be in one.
        """
        return ancestry.unmerged(self.repo, last, known) if self._history.findings(()) else None

    def _blocked_on_arrival(self, gate: Gate, named: str, last: str) -> Verification | None:
        """The refusal, if a blocker is open in commits that are on a remote already, or are being merged.

        Such commits need no pass. But a known fault must not go further, as from a topic branch to `main`.
        """
        ruling = gate.ruling_on_arrival()
        return None if ruling.holds else self._result(gate, ruling, f"--commit {shlex.quote(named)}", last)

    def _range_name(self, starts: Sequence[str], tip: str) -> str:
        left = " ".join(start[:12] for start in starts) or self.workspaces.commit_tree(self._root, None)
        return f"{left}..{tip}"

    def _range(self, starts: Sequence[str], last: str, named: str) -> Verification:
        with self.gate(starts, self.workspaces.commit_tree(self._root, last)) as gate:
            options = f"--commit {shlex.quote(named)}"
            if not (leaks := self._leaks(gate, starts, last, gate.scope)):
                sides = [self.workspaces.commit_tree(self._root, start) for start in starts if starts[1:]]
                return self._result(gate, gate.ruling(sides), options, last)
            return refusal_of(leaks, gate.audit.content, options)

    def _leaks(self, gate: Gate, starts: Sequence[str], last: str, scope: Scope) -> list[Entry]:
        """The flags for secrets in earlier commits, except those that were waived or withdrawn."""
        trees, secrets = (gate.audit.base, gate.audit.content), gate.settings.secrets
        if not (leaks := self.workspaces.leaks(self._root, (starts, last), trees, secrets, scope)):
            return []
        flags = {flag.flag_key: flag for flag in flags_of(leaks)}
        known = self._history.findings((), flags).values()
        excused = {each.key for each in known if each.entry.status in ("waived", "withdrawn")}
        return [flag for key, flag in flags.items() if key not in excused]

    def _committed(self, content: str, scan: Scan | None, options: str) -> Verification:
        """Verify content that is all committed.

        Either a pass ends at exactly this content, or passes can be replayed to cover the last commit.
        """
        # A flag on a file is left out, because it can end while the content stays the same, as by a squash.
        known = (e for e in self._history.findings(()).values() if not (e.entry.is_flag and e.entry.file))
        objections = [each for each in known if each.was_left_open_on(content)]
        for old in dict.fromkeys(each.old for each in self._history.passes_ending_at(content)):
            with suppress(WorkflowError), self.gate([], content, scan, old) as gate:
                if (ruling := gate.ruling()).holds and not objections:
                    return self._result(gate, ruling, options)
        last = ancestry.last_change(self.repo) or "HEAD"
        with self.gate([*filter(None, [self.repo.resolve(f"{last}^")])], content, scan) as gate:
            ruling = gate.ruling()
            ruling = ruling._replace(
                blockers=[*{each.key: each for each in (*objections, *ruling.blockers)}.values()],
                is_checked=ruling.is_checked and bool(ruling.passes),
            )
            # A loop can go on although all of its work is committed.
            loop = None if ruling.holds else self.loop()
            goes_on = loop and loop.phase == "fixing" and loop.baseline != content
            return self._result(gate, ruling, options if goes_on else f"--commit {last[:12]}")

    def _result(self, gate: Gate, ruling: Ruling, options: str, tip: str | None = None) -> Verification:
        """The result, with the command that helps most.

        If a workflow already has blockers on this very content, another review would only repeat them, so the
        command is `show`. `tip` is the last commit, if the change consists of commits.
        """
        result = verification_of(gate, ruling, options, partial(self._is_of_branch, tip or self.place.commit))
        for record in [] if ruling.holds else self._history.judged(gate.audit.content):
            if record.job and doubted_content(record):
                return result.but(message="The review of this content is unfinished.", workflow_id=record.id)
            on_content = (each for each in record.ledger.open if each.is_flag and not is_leak(each))
            flags = [each for each in on_content if each.file in ruling.unread]
            if flags and record.phase != "cancelled":
                return blocked_by(result, flags, record.id).but(cure=f"codex-workflow show {record.id}")
        for each in ruling.blockers:
            if each.was_left_open_on(gate.audit.content):
                holder = self._store.records.get(each.workflow_id)
                if holder and holder.phase != "cancelled":
                    return result.but(cure=f"codex-workflow show {holder.id}", workflow_id=holder.id)
        if any(each.rounds_left == 0 for each in ruling.blockers):
            return result.but(message=f"{result.message} {_FOR_A_PERSON}")
        return result

    def _is_of_branch(self, tip: str | None, given: Pass) -> bool:
        """Whether the pass was given on the branch that is at `tip`, or to that very commit."""
        if not (record := self._store.records.get(given.workflow_id)):
            return False
        selection = record.work.selection
        if selection.commit and not selection.branch:
            return selection.last == tip
        branch = selection.branch or f"refs/heads/{record.site.branch}"
        if tip == self.place.commit:  # a new branch is at the same commit as the one that it was made from
            return branch == f"refs/heads/{self.place.branch}"
        return self.repo.resolve(branch) == tip

    @contextmanager
    def gate(
        self, commits: Sequence[str], content: str, scan: Scan | None = None, tree: str = ""
    ) -> Iterator[Gate]:
        """The gate for the change that ends at `content`.

        It starts at `tree`, or else at `commits`, which are merged if there are several.
        """
        workspaces, root = self.workspaces, self._root
        first = tree or workspaces.commit_tree(root, next(iter(commits), None))
        settings = settings_at(workspaces, load_settings(), root, first, None if scan else content)
        settings = settings.under({"secret_patterns": credential_patterns(root)})
        base = workspaces.merge_of(root, commits, settings.secrets) if commits[1:] else first
        with workspaces.merger(root, base, settings.secrets, scan) as merger:
            yield Gate(merger, self._history, content, settings, scan)

    def loop(self) -> Loop | None:
        """The loop that `review` would go on with."""
        loops = loops_of(self._store.db, anonymous_session(self._root), self.place)
        return loop_for(loops, self.place, SignsAt(self.workspaces, self.place))

    def _plain_review_would_cover(self, gate: Gate) -> bool:
        """Whether a pass from a plain `review` would satisfy the gate.

        It may not, because `review` continues the folder's loop, which has its own baseline and checks. The
        cure is then `review --report`, which starts from HEAD.
        """
        audit, loop = gate.audit, self.loop()
        if self.place.merging:
            return False
        if not loop:
            return True
        if loop.phase in ("planning", "waiting_input", "blocked") or loop.baseline == audit.content:
            return False
        if loop.cleared and loop.content == audit.content:
            return False
        if record := self._store.records.get(loop.id):
            rules = record.rules.but(clone=clone_settings(self.workspaces, self._root))
            if load_settings().under(rules.in_force).checks != gate.settings.checks:
                return False
        with suppress(WorkflowError):  # its snapshot is lost
            edits = audit.merger.versions.edits(loop.baseline, audit.content)
            next_pass = Change(old=loop.baseline, new=audit.content, edits=tuple(edits))
            return all(gate.differences(audit.replay(lambda _: False, next_pass)).values())
        return False
