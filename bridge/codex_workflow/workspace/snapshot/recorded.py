"""Commits and the index as trees that compare with a scan of the working files."""

from codex_workflow.workspace.git.blobs import read_blobs
from codex_workflow.workspace.git.listings import Listing
from codex_workflow.workspace.git.patterns import Attributes
from codex_workflow.workspace.git.repository import Repository, has_git
from codex_workflow.workspace.git.trees import FOLDER, TreeEdit, Trees
from codex_workflow.workspace.snapshot.hashing import conversions_in
from codex_workflow.workspace.snapshot.scan import Survey
from codex_workflow_protocol.errors import WorkflowError


class RecordedTrees:
    """Builds trees from what git has recorded, with each checked-out submodule's files in its place."""

    def __init__(self, algorithm: str) -> None:
        self.trees = Trees(algorithm)
        self.object_dirs: set[str] = set()
        self.listings: list[tuple[bytes, Listing]] = []  # each with the prefix of its repository

    def commit(self, repo: Repository, commit: str | None, prefix: bytes = b"") -> bytes:
        return self._expand(repo, prefix, repo.commit_listing(commit), []) if commit else self.trees.empty

    def index(self, repo: Repository) -> bytes:
        if not repo.versioned:
            raise WorkflowError("invalid_params", "This folder has no git repository, so nothing is staged.")
        repo.index_file = repo.temporary_index() or repo.index_file
        survey = Survey(repo, self.trees)
        if b"M" in survey.index.unwatched.values():
            raise WorkflowError(
                "invalid_params", "The index has merge conflicts. Resolve and stage them first."
            )
        return self._expand(
            repo, b"", survey.index, [(path, None) for path in survey.status.intended], survey
        )

    def _expand(
        self,
        repo: Repository,
        prefix: bytes,
        listing: Listing,
        edits: list[TreeEdit],
        survey: Survey | None = None,
    ) -> bytes:
        self.object_dirs.add(repo.objects_dir)
        self.listings.append((prefix, listing))
        self.trees.objects.update(listing.objects)
        for path, commit in listing.submodules.items():
            if repo.at(path) and has_git(repo.folder_at(path)) and not repo.is_our_worktree(path):
                inner = repo.nested(path)
                if inner.versioned and inner.resolve(commit.hex()):
                    edits.append((path, (FOLDER, self.commit(inner, commit.hex(), prefix + path + b"/"))))
        return self.trees.edit(listing.tree, edits + self._unconverted(repo, listing, survey))

    def _unconverted(self, repo: Repository, listing: Listing, survey: Survey | None) -> list[TreeEdit]:
        """Edits that give each filtered file the id of its bytes on disk, as a scan does.

        They are made only where git knows that the file on disk is the recorded one.

        Only the listing's own attributes count, or a filter added by the change could hide an edit.
        """
        oids = {p: entry[1] for p in listing.attribute_files if (entry := self.trees.find(listing.tree, p))}
        found = {blob.oid: blob.data for blob in read_blobs(repo.owner, [repo.objects_dir], {*oids.values()})}
        texts = {path: found.get(oid, b"") for path, oid in oids.items()}
        if not (names := conversions_in(texts.values())):
            return []
        attributes = Attributes(lambda folder: texts.get(folder + b".gitattributes", b""))
        survey = survey or Survey(repo, self.trees)
        return [
            (path, (file.mode, file.oid))
            for path in survey.converted - survey.status.edited - survey.index.unwatched.keys()
            if any(attributes.is_on(path, name) for name in names)
            and survey.indexed(path) == self.trees.find(listing.tree, path)
            and (file := survey.hash(path))
        ]
