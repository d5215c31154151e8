"""Makes the masker for a piece of work, from the secret files that bear on it. This does blocking I/O.

A masker always knows the secret files of the working folder, and what git has for those that are edited or
deleted there. For a change, it also knows those of the baseline and of the content: a change that replaces a
password may paste the old one elsewhere, and that one may still work.

Hooks import this module and seldom mask anything, so the masking itself is imported late.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from codex_workflow.workspace.git import revisions
from codex_workflow.workspace.git.patterns import secret_paths
from codex_workflow.workspace.git.repository import Repository
from codex_workflow.workspace.recent import Recent
from codex_workflow.workspace.snapshot.scan import Scan, Survey

if TYPE_CHECKING:
    from codex_workflow.workspace.masking.masker import Masker
    from codex_workflow.workspace.snapshot.archive import Archive
    from codex_workflow.workspace.snapshot.snapshot_file import SnapshotFile

_RECENT_COMMITS = 200  # before a change, whose secret files mask its commit messages


class Maskers:
    """Makes maskers. `scan` is a function that scans the working files of a project's root."""

    def __init__(self, scan: Callable[[str], Scan]) -> None:
        self._scan = scan
        self._surveys = Recent[Mapping[bytes, Survey]](4)  # by root: which files its latest scan found

    def note(self, root: str, scan: Scan) -> None:
        """Uses this scan's list of secret files for `root`, until the next scan or a call of `forget`."""
        self._surveys.put(root, scan.surveys)

    def forget(self, root: str) -> None:
        self._surveys.put(root, {})

    def of_change(
        self,
        root: str,
        secrets: Sequence[str],
        trees: Sequence[str],
        archive: "Archive",
        variables: Mapping[str, str] | None = None,
    ) -> "Masker":
        """A masker for a change. `trees` are its baseline and its content, which `archive` can read."""
        return _masker(self._latest(root), secrets, trees, archive, variables or {})

    def of_folder(
        self, root: str, secrets: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> "Masker":
        from codex_workflow.workspace.secret_files import masker_for

        return masker_for(self._latest(root), secret_paths(secrets), variables or {})

    def for_storing(
        self, scan: Scan, secrets: Sequence[str], store: "SnapshotFile", baseline: str | None
    ) -> "Masker":
        """A masker for storing the files of `scan`.

        It uses that scan even if another thread has made a newer one.
        """
        from codex_workflow.workspace.snapshot.archive import Archive

        repo = scan.surveys[b""].repo
        archive = Archive(store, repo.owner, repo.algorithm)
        return _masker(scan.surveys, secrets, [*filter(None, [baseline])], archive, {})

    def commit_messages(
        self, repo: Repository, since: str | None, last: str, secrets: Sequence[str]
    ) -> dict[str, str]:
        """The masked messages of the commits after `since`, by commit id.

        Values from the secret files of recent commits are masked too, since a commit that removes a password
        may quote it in its message.
        """
        from codex_workflow.workspace.masking.masker import Masker
        from codex_workflow.workspace.past_secrets import past_secrets

        if not (messages := revisions.commit_messages(repo, since, last)):
            return {}
        past = past_secrets(repo, [*messages][-1], len(messages) + _RECENT_COMMITS, secret_paths(secrets))
        masker = Masker({**past.known, **self.of_folder(repo.folder, secrets).known})
        return {commit: masker.text(text) for commit, text in messages.items()}

    def _latest(self, root: str) -> Mapping[bytes, Survey]:
        return self._surveys.peek(root) or self._scan(root).surveys


def _masker(
    surveys: Mapping[bytes, Survey],
    secrets: Sequence[str],
    trees: Sequence[str],
    archive: "Archive",
    variables: Mapping[str, str],
) -> "Masker":
    from codex_workflow.workspace.secret_files import masker_for, secrets_only_in

    is_secret, survey = secret_paths(secrets), surveys[b""]
    stored = [
        each for tree in trees for each in secrets_only_in(archive, bytes.fromhex(tree), survey, is_secret)
    ]
    return masker_for(surveys, is_secret, variables, stored)
