import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from codex_workflow.codex.codex import open_codex
from codex_workflow.codex.link import process_launcher
from codex_workflow.codex.values import Limits
from codex_workflow.testing.client import SERVE, Client
from tests.engine.conftest import Agent
from tests.logins.service import Service, stored_login
from tests.support.namespaces import as_user


@dataclass
class Machine:
    """A user's machine, on which Codex's own provider leads to the mock. Set it up before the first call."""

    env: dict
    service: Service
    folder: Path
    prefix: tuple = ()
    serve: tuple = SERVE

    @property
    def codex_home(self):
        return Path(self.env["CODEX_HOME"])

    def log_in(self, kind):
        (self.codex_home / "auth.json").write_text(json.dumps(stored_login(kind)))

    def configure(self, lines):
        path = self.codex_home / "config.toml"
        path.write_text(f"{lines}\n{path.read_text()}")

    def administer(self, name, text):
        """Codex reads policies only from /etc, so the bridge gets an /etc of its own."""
        (self.folder / "etc/codex").mkdir(parents=True, exist_ok=True)
        (self.folder / "etc/codex" / name).write_text(text)
        mount = 'mount --bind "$0" /etc && exec "$@"'
        self.prefix = (*as_user(root=True), "unshare", "--mount", "sh", "-c", mount, str(self.folder / "etc"))

    def bridge(self):
        return Client(self.env, (*self.prefix, *self.serve), cwd=self.folder)


@pytest.fixture
def service(model):
    with Service(model) as service:
        yield service


@pytest.fixture
def machine(env, service, tmp_path):
    service.authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    env["CODEX_CA_CERTIFICATE"] = str(tmp_path / "authority.pem")
    env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{service.url}/token"
    machine = Machine(env, service, tmp_path)
    backend = f"{service.url}/backend-api"
    settings = f'chatgpt_base_url = "{backend}"\nopenai_base_url = "{backend}/codex"\n'
    (machine.codex_home / "config.toml").write_text(settings)
    return machine


@pytest.fixture
def agent(machine, model, repo):
    """With one changed file to review."""
    repo.write("app.py", "print('hello')\n")
    agent = Agent(machine.bridge, model, str(repo.path))
    yield agent
    if agent.bridge:
        agent.bridge.close()


@pytest.fixture
def codex(machine, monkeypatch):
    """Opens the Codex client in this process, as it would be on that machine."""
    monkeypatch.setattr(os, "environ", machine.env)
    return lambda **limits: open_codex(
        process_launcher(None), Limits(**limits), (), machine.folder / "catalogs"
    )


@pytest.fixture
def doctor(machine, repo):
    def examine():
        command = (*machine.prefix, sys.executable, "-m", "codex_workflow", "doctor", "--json")
        printed = subprocess.run(command, env=machine.env, cwd=repo.path, capture_output=True).stdout
        return {check["name"]: check for check in json.loads(printed)["checks"]}

    return examine


@pytest.fixture(params=["plus-websocket", "plus-http", "key-websocket", "key-http"])
def transport(request, machine):
    """Logs in with each kind of login, for each transport."""
    kind, transport = request.param.split("-")
    machine.log_in(kind)
    machine.service.websockets = transport == "websocket"
    return transport
