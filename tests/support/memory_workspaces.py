"""Working folders held in memory, with as much of `Workspaces` as the engine uses."""

from collections import defaultdict
from hashlib import sha1

from codex_workflow.workflow.changes import FileChange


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

    def base(self, root, ref):
        return self._keep({})

    def diff(self, root, old, new, secrets, baseline):
        before, after = self._trees[old], self._trees[new]
        return tuple(
            FileChange(path, "modified", f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n+{after.get(path, '')}\n")
            for path in sorted(before | after)
            if before.get(path) != after.get(path)
        )

    def read(self, root, tree, paths, secrets=()):
        files = self.files[root] if tree is None else self._trees[tree]
        return {path: files[path].encode() for path in paths if path in files}

    def guidance(self, root, baseline, paths):
        return {}

    def _keep(self, files):
        tree = sha1(repr(sorted(files.items())).encode()).hexdigest()
        self._trees[tree] = dict(files)
        return tree
