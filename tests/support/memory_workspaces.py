"""Working folders held in memory, with as much of `Workspaces` and `Copies` as the engine uses."""

from collections import defaultdict
from contextlib import contextmanager
from hashlib import sha1
from itertools import count
from types import SimpleNamespace

from codex_workflow.workflow.changes import Edit, FileChange
from codex_workflow.workflow.continuation import Place
from codex_workflow.workspace.copy.dependencies import Dependencies
from codex_workflow.workspace.copy.slot import Copy
from codex_workflow.workspace.masking.masker import Masker
from codex_workflow.workspace.snapshot.merging import Merger
from codex_workflow.workspace.snapshot.versions import Versions


class MemoryWorkspaces:
    """Every folder starts empty and has no commit. Edit one through `files[root][path] = text`."""

    def __init__(self):
        self.files = defaultdict(dict)
        self._trees, self._texts = {}, {}

    def root(self, cwd):
        return cwd

    def fingerprint(self, root):
        return self._keep(self.files[root])

    def snapshot(self, root, secrets, baseline=None):
        return self.fingerprint(root)

    def commit_tree(self, root, commit):
        return self._keep({})

    def atomically(self, root, work):
        return work()

    def place(self, root):
        return Place(root, root, "")

    project_at = place

    def repository_of(self, root):
        return root

    def other_worktrees(self, root):
        return []  # no simulated worktree has settings of its own

    def git_folder(self, root):
        return None

    def base_commit(self, root, ref):
        return None

    def absent_from(self, root, trees, paths):
        return [path for path in paths if not any(path in self._trees[tree] for tree in trees)]

    def commit_named(self, root, name):
        return None

    @contextmanager
    def merger(self, root, base, secrets, scan=None):
        yield Merger(_MemoryVersions(self._trees, self._texts), base, lambda path: False)

    def keep(self, merger, files):
        texts = {name: merger.versions.lines(version) for name, version in files.items() if version}
        kept = {name: text for name, text in self._trees[merger.base].items() if name not in files}
        return self._keep(kept | {name: b"\n".join(lines).decode() for name, lines in texts.items()})

    def masker(self, root, secrets, variables=None, baseline=None):
        return Masker()

    def forget_files(self, root):
        pass

    def unswept(self, root):
        return 0

    def newly_ignored(self, root, tree, baseline):
        return []

    def changed_paths(self, root, old, new, scope=None):
        before, after = self._trees[old], self._trees[new]
        return [path for path in sorted(before | after) if before.get(path) != after.get(path)]

    def moved_since(self, root, tree, scope):
        return self.changed_paths(root, tree, self.fingerprint(root))

    def diff(self, root, old, new, secrets, baseline, scope, committed=None):
        after = self._trees[new]
        return [
            FileChange(
                path,
                "modified",
                f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n+{after.get(path, '')}\n",
                edit=edit,
            )
            for edit in _MemoryVersions(self._trees, self._texts).edits(old, new)
            for path in [edit.path]
        ]

    def read(self, root, tree, paths, secrets=(), baseline=None):
        files = self.files[root] if tree is None else self._trees[tree]
        return {path: files[path].encode() for path in paths if path in files}

    def guidance(self, root, baseline, content, paths, secrets, names):
        return []

    def uncommitted(self, root, scope):
        return self.fingerprint(root), dict(self.files[root])

    def seconds_since_change(self, root, path):
        return float("inf")

    def files_in(self, tree):
        return self._trees[tree]

    def _keep(self, files):
        tree = sha1(repr(sorted(files.items())).encode()).hexdigest()
        self._trees[tree] = dict(files)
        return tree


class _MemoryVersions(Versions):
    def __init__(self, trees, texts):
        super().__init__(SimpleNamespace(hides=lambda *file: False, withheld_kind=lambda *file: None))
        self.archive.trees = SimpleNamespace(algorithm="sha1")
        self._files, self._blobs = trees, texts

    def at(self, tree, name):
        text = self._files[tree].get(name)
        return None if text is None else self.made_of("100644", text.encode())

    def within(self, tree, name):
        return []

    def edits(self, old, new):
        names = sorted(self._files[old] | self._files[new])
        edits = (Edit(name, self.at(old, name), self.at(new, name)) for name in names)
        return [edit for edit in edits if edit.before != edit.after]


class MemoryCopies:
    """Slots that hold no files, and know which content each was filled with."""

    def __init__(self):
        self.lent = {}  # by folder: the content in it, while a run has it

    def loan(self):
        return _Loan(self.lent)

    def check_loan(self):
        return _CheckLoan(self.lent)


class _Loan:
    def __init__(self, lent):
        self._lent, self._folder = lent, None

    def fill(self, root, baseline, content, secrets, readable):
        folders = (f"/memory/copies/{number}/project" for number in count())
        self._folder = folder = next(folder for folder in folders if folder not in self._lent)
        self._lent[folder] = content
        nothing = Dependencies({}, (), {})
        return Copy(root, folder, f"{folder}-scratch", (), f"{folder}-guard", nothing, (), git=None)

    def give_back(self):
        self._lent.pop(self._folder, None)


class _CheckLoan(_Loan):
    def fill(self, order):
        return super().fill(order.source.root, "", order.tree, (), ())

    def edited(self):
        return []
