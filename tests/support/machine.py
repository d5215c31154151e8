"""A user's machine with a login, and perhaps with an administrator's policy."""

import json
from dataclasses import dataclass
from pathlib import Path

from codex_workflow.testing.client import SERVE, Client
from tests.support.forking import NamespacePrefix
from tests.support.namespaces import as_user
from tests.support.openai_service import Service, stored_login


@dataclass
class Machine:
    """A user's machine, on which Codex's own provider leads to the mock. Set it up before the first call."""

    env: dict
    service: Service
    folder: Path
    etc: Path
    prefix: tuple = ()
    serve: tuple = SERVE

    @property
    def codex_home(self):
        return Path(self.env["CODEX_HOME"])

    def log_in(self, kind, **details):
        (self.codex_home / "auth.json").write_text(json.dumps(stored_login(kind, **details)))

    def configure(self, lines):
        path = self.codex_home / "config.toml"
        path.write_text(f"{lines}\n{path.read_text()}")

    def administer(self, name, text):
        """Codex reads policies only from /etc, so the bridge gets an /etc of its own."""
        (self.etc / "codex").mkdir(parents=True, exist_ok=True)
        (self.etc / "codex" / name).write_text(text)
        mount = 'mount --bind "$0" /etc && exec "$@"'
        self.prefix = NamespacePrefix(
            (*as_user(root=True), "unshare", "--mount", "sh", "-c", mount, str(self.etc))
        )

    def bridge(self):
        return Client(self.env, (*self.prefix, *self.serve), cwd=self.folder)
