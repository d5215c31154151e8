"""`verify`: what the gate says of a change, and the one command that helps if it refuses.

It runs in git hooks, so it imports no trio. It writes nothing, so it works inside a host's sandbox.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from codex_workflow.engine.operations.verification import (
    Verification,
    blocked_by,
    refusal_of,
    verification_of,
)
from codex_workflow.review.gate import Gate, Ruling
from codex_workflow.review.rules import rules_for, with_clone_checks
from codex_workflow.review.signs import SignsAt
from codex_workflow.settings import load_settings
from codex_workflow.store.history import StoredHistory
from codex_workflow.store.loops import loops_of
from codex_workflow.store.store import Store
from codex_workflow.system.paths import state_dir
from codex_workflow.workflow.continuation import Loop, loop_for
from codex_workflow.workflow.flags import flags_of, is_leak
from codex_workflow.workflow.passes import doubted_content
from codex_workflow.workflow.record import Change, Entry
from codex_workflow.workflow.sessions import anonymous_session
from codex_workflow.workspace.diff.scope import Scope
from codex_workflow.workspace.git import ancestry, revisions
from codex_workflow.workspace.home import credential_patterns
from codex_workflow.workspace.snapshot.scan import Scan
from codex_workflow.workspace.workspaces import Workspaces
from codex_workflow_protocol.errors import WorkflowError

Push = tuple[str, str, str | None]  # a name, its commit, and the commit that it replaces


def verify(cwd: str, staged: bool, commit: str | None) -> Verification:
    with closing(Store(state_dir(), read_only=True)) as store:
        verifier = Verifier(store, cwd)
        return verifier.commits(commit) if commit else verifier.uncommitted(staged)


def verify_push(cwd: str, pushes: Sequence[Push] | None) -> list[Verification]:
    """Commits that a remote already has are not checked. None stands for a bare `git push`."""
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
            return self.of_files(self.workspaces.scan(self._root))
        content = self.workspaces.staged(self._root)
        # A refused commit takes its temporary index with it, so no cure can review that.
        is_fleeting = self.repo.temporary_index()
        is_as_files = is_fleeting and not self.workspaces.moved_since(self._root, content, Scope((), ()))
        result = self._uncommitted(content, None, "" if is_as_files else "--staged")
        if is_fleeting and not is_as_files and result.state != "passed":
            return result.but(message=f"{result.message} Stage exactly what you want to commit first.")
        return result

    def of_files(self, scan: Scan) -> Verification:
        return self._uncommitted(scan.tree.hex(), scan, "")

    def _uncommitted(self, content: str, scan: Scan | None, options: str) -> Verification:
        with self.gate([*filter(None, (self.place.commit, self.place.merging))], content, scan) as gate:
            if self.place.merging or not (self.place.commit and gate.is_committed()):
                ruling = gate.ruling()
                is_enough = ruling.holds or self._loop_would_do(gate)
                return self._result(gate, ruling, options if is_enough else f"{options} --report")
        return self._committed(content, scan, options)

    def commits(self, named: str) -> Verification:
        first, last, _, beside = revisions.span_of(self.repo, named)
        return self._range([*filter(None, (first, *beside))], last, named)

    def push(self, name: str, commit: str, replaced: str | None) -> Verification | None:
        known = [*filter(None, [replaced and self.repo.resolve(replaced)])]
        last = self.repo.resolve(commit)
        if not last or (starts := ancestry.unpushed(self.repo, last, known)) is None:
            return None
        left = " ".join(start[:12] for start in starts) or self.workspaces.commit_tree(self._root, None)
        tip = name.removeprefix("refs/heads/") if self.repo.resolve(name) == last else last[:12]
        return self._range(starts, last, f"{left}..{tip}")

    def _range(self, starts: Sequence[str], last: str, named: str) -> Verification:
        with self.gate(starts, self.workspaces.commit_tree(self._root, last)) as gate:
            options = f"--commit {shlex.quote(named)}"
            if not (leaks := self._leaks(gate, starts, last)):
                return self._result(gate, gate.ruling(), options)
            return refusal_of(leaks, gate.audit.content, options)

    def _leaks(self, gate: Gate, starts: Sequence[str], last: str) -> list[Entry]:
        """The flags for secrets in earlier commits, but for those that were waived or withdrawn."""
        trees, secrets = (gate.audit.base, gate.audit.content), gate.settings.secrets
        if not (leaks := self.workspaces.leaks(self._root, (starts, last), trees, secrets, gate.scope)):
            return []
        flags = {flag.flag_key: flag for flag in flags_of(leaks)}
        known = self._history.findings((), flags).values()
        excused = {each.key for each in known if each.entry.status in ("waived", "withdrawn")}
        return [flag for key, flag in flags.items() if key not in excused]

    def _committed(self, content: str, scan: Scan | None, options: str) -> Verification:
        """With nothing uncommitted, some pass must end at this content: as it was given, or replayed."""
        objections = [each for each in self._history.findings(()).values() if each.was_left_open_on(content)]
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

    def _result(self, gate: Gate, ruling: Ruling, options: str) -> Verification:
        """Another review is no help if this very content has blockers in a workflow that can settle them."""
        result = verification_of(gate, ruling, options)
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
        return result

    @contextmanager
    def gate(
        self, commits: Sequence[str], content: str, scan: Scan | None = None, tree: str = ""
    ) -> Iterator[Gate]:
        """The change is from `tree`, or else from `commits`, merged if there are several."""
        workspaces, root = self.workspaces, self._root
        first = tree or workspaces.commit_tree(root, next(iter(commits), None))
        project = with_clone_checks(workspaces, root, rules_for(workspaces, root, first)[0])
        settings = load_settings().under(project)
        settings = settings.under({"secret_patterns": credential_patterns(root)})
        base = workspaces.merge_of(root, commits, settings.secrets) if commits[1:] else first
        with workspaces.merger(root, base, settings.secrets, scan) as merger:
            yield Gate(merger, self._history, content, settings, scan)

    def loop(self) -> Loop | None:
        """The loop that `review` would go on with."""
        loops = loops_of(self._store.db, anonymous_session(self._root), self.place)
        return loop_for(loops, self.place, SignsAt(self.workspaces, self.place))

    def _loop_would_do(self, gate: Gate) -> bool:
        """Whether a plain `review` cures this. A loop has its own baseline; a report starts from HEAD."""
        audit, loop = gate.audit, self.loop()
        if self.place.merging or not loop:
            return not self.place.merging
        if loop.phase in ("planning", "waiting_input", "blocked") or loop.baseline == audit.content:
            return False
        if loop.cleared and loop.content == audit.content:
            return False
        if record := self._store.records.get(loop.id):
            project = with_clone_checks(self.workspaces, self._root, record.rules.project)
            if load_settings().under(project).checks != gate.settings.checks:
                return False
        with suppress(WorkflowError):  # its snapshot is lost
            edits = audit.merger.versions.edits(loop.baseline, audit.content)
            next_pass = Change(old=loop.baseline, new=audit.content, edits=tuple(edits))
            return all(gate.differences(audit.replay(lambda _: False, next_pass)).values())
        return False
