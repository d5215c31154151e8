"""Files whose lines are single words, in trees that are held in memory."""

from codex_workflow.workspace.snapshot.merging import Merger
from tests.support.memory_workspaces import _MemoryVersions


def edited(random, lines, words):
    """`lines` after a few insertions, deletions and replacements. Each new line is the next of `words`."""
    lines = list(lines)
    for _ in range(random.randint(1, 2)):
        at = random.randint(0, len(lines))
        lines[at : at + random.randint(0, 2)] = [next(words) for _ in range(random.randint(0, 2))]
    return lines


class Trees:
    """A tree is given as the words of each file, as in `{"a.py": "one two"}`."""

    def __init__(self):
        self._trees = {}
        self.versions = _MemoryVersions(self._trees, {})
        self.versions.within = lambda tree, name: [n for n in self._trees[tree] if n.startswith(f"{name}/")]

    def add(self, files):
        name = f"tree {len(self._trees)}"
        self._trees[name] = {path: "".join(f"{w}\n" for w in text.split()) for path, text in files.items()}
        return name

    def merger(self, base, **options):
        return Merger(self.versions, self.add(base), lambda path: False, **options)

    def change(self, old, new, renames=True):
        """The fields of a `Change`. Like a diff, it takes a file that has moved for a renamed one."""
        old, new = self.add(old), self.add(new)
        edits = self.versions.edits(old, new)
        edits = self.versions.with_renames(edits, [edit.path for edit in edits if renames])
        return {"old": old, "new": new, "edits": tuple(edits)}

    def words(self, version):
        return b" ".join(self.versions.lines(version)).decode().strip()

    def result(self, merger, files):
        versions = {name: merger.version(files, name) for name in {*self._trees[merger.base], *files}}
        return {name: self.words(version) for name, version in versions.items() if version}
