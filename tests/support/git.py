"""Real git repositories for tests."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.workspace.git.process import NO_FILE

_ISOLATED = {
    "GIT_CONFIG_GLOBAL": NO_FILE,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "maintenance.auto",  # or each commit would start one more process
    "GIT_CONFIG_VALUE_0": "false",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.com",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.com",
}


@dataclass(frozen=True)
class Repo:
    path: Path

    @classmethod
    def create(cls, path, *init_options):
        """A repository on `main` whose one commit holds README.md."""
        repo = cls.init(path, *init_options)
        repo.write("README.md", "# Example\n")
        repo.commit("first")
        return repo

    @classmethod
    def init(cls, path, *init_options):
        """A repository with no commit yet."""
        Path(path).mkdir(parents=True, exist_ok=True)
        repo = cls(Path(path).resolve())
        repo.git("init", "-q", "--template=", "--initial-branch=main", *init_options)
        return repo

    def git(self, *args, stdin=None) -> str:
        """Git's output without its last newline. The machine's git settings do not apply."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        done = subprocess.run(
            ["git", *args], cwd=self.path, env=env | _ISOLATED, input=stdin, capture_output=True
        )
        assert done.returncode == 0, f"git {args}: {done.stderr.decode(errors='replace')}"
        return done.stdout.decode(errors="surrogateescape").removesuffix("\n")

    def write(self, relpath, content: str | bytes) -> Path:
        file = self.path / relpath
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def commit(self, message="c") -> str:
        """Commit every working file and return the commit's id."""
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        try:  # the usual layout spares a process
            branch = (self.path / ".git/HEAD").read_bytes().removeprefix(b"ref: ").strip()
            return (self.path / ".git" / os.fsdecode(branch)).read_text().strip()
        except OSError:
            return self.git("rev-parse", "HEAD")
