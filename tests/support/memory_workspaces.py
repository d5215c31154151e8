"""Working folders held in memory, with as much of `Workspaces` and `Copies` as the engine uses."""

from collections import defaultdict
from hashlib import sha1
from itertools import count

from codex_workflow.workflow.changes import FileChange
from codex_workflow.workflow.continuation import Place
from codex_workflow.workspace.copy.dependencies import Dependencies
from codex_workflow.workspace.copy.slot import Copy


class MemoryWorkspaces:
    """Every folder starts empty and has no commit. Edit one through `files[root][path] = text`."""

    def __init__(self):
        self.files = defaultdict(dict)
        self._trees = {}

    def root(self, cwd):
        return cwd

    def fingerprint(self, root):
        return self._keep(self.files[root])

    def snapshot(self, root, secrets):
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

    def base_commit(self, root, ref):
        return None

    def absent_from(self, root, trees, paths):
        return [path for path in paths if not any(path in self._trees[tree] for tree in trees)]

    def merged(self, root, tree, old, new, favour, secrets):
        assert old == new
        return tree

    def unswept(self, root):
        return 0

    def newly_ignored(self, root, tree, baseline):
        return []

    def changed_paths(self, root, old, new, scope=None):
        before, after = self._trees[old], self._trees[new]
        return [path for path in sorted(before | after) if before.get(path) != after.get(path)]

    def moved_since(self, root, tree, scope):
        return self.changed_paths(root, tree, self.fingerprint(root))

    def diff(self, root, old, new, secrets, baseline, scope):
        after = self._trees[new]
        return [
            FileChange(path, "modified", f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n+{after.get(path, '')}\n")
            for path in self.changed_paths(root, old, new)
        ]

    def read(self, root, tree, paths, secrets=()):
        files = self.files[root] if tree is None else self._trees[tree]
        return {path: files[path].encode() for path in paths if path in files}

    def guidance(self, root, baseline, content, paths, secrets, names):
        return []

    def seconds_since_change(self, root, path):
        return float("inf")

    def files_in(self, tree):
        return self._trees[tree]

    def _keep(self, files):
        tree = sha1(repr(sorted(files.items())).encode()).hexdigest()
        self._trees[tree] = dict(files)
        return tree


class MemoryCopies:
    """Slots that hold no files, and know which content each was filled with."""

    def __init__(self):
        self.lent = {}  # by folder: the content in it, while a run has it

    def loan(self):
        return _Loan(self.lent)


class _Loan:
    def __init__(self, lent):
        self._lent, self._folder = lent, None

    def fill(self, root, baseline, content, secrets, readable, writable):
        folders = (f"/memory/copies/{number}/project" for number in count())
        self._folder = folder = next(folder for folder in folders if folder not in self._lent)
        self._lent[folder] = baseline if writable == "baseline" else content
        nothing = Dependencies({}, (), {})
        return Copy(root, folder, f"{folder}-scratch", (), f"{folder}-guard", nothing, (), git=None)

    def give_back(self):
        self._lent.pop(self._folder, None)
