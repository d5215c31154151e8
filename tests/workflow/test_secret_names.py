"""Which names are secret by default."""

import pytest

from codex_workflow.workflow.secrets import DEFAULT_SECRET_PATTERNS, HOME_CREDENTIALS
from codex_workflow.workspace.git.patterns import secret_paths

SECRET = """
    .env-prod a/.env_local .env~ #.env# .env.example.local infra/prod.tfvars terraform.tfstate.backup
    credentials.json .credentials.json.swp serviceAccountKey.json client_secret_1.apps.json .zsh_history
    .Rhistory home/.config/gh/hosts.yml .cargo/credentials.toml .claude/.credentials.json .vault-token
    auth.json server.key.bak id_rsa.old AuthKey_1.p8 vault.kdbx .ssh/example.env
"""
ORDINARY = """
    .env.example .env.prod.example .env-sample .envrc.example prod.example.tfvars terraform.tfvars.example
    .env.d.ts credentials.py secrets.ts .environment.ts .npmrc gradle.properties .cargo/config.toml
    .claude/settings.json locales/en/auth.json service-account.yaml id_rsa.pub order_history.py api.key.ts
    .m2/settings.xml src/secrets/index.ts pkg/kubeconfig/load.go
"""


@pytest.mark.parametrize("names, is_secret", [(SECRET, True), (ORDINARY, False)], ids=["secret", "ordinary"])
def test_names(names, is_secret):
    matches = secret_paths(DEFAULT_SECRET_PATTERNS)
    assert [name for name in names.split() if matches(name.encode()) != is_secret] == []


def test_home_credentials_are_plain_paths_that_spare_toolchains():
    assert {".npmrc", ".m2/settings.xml"} <= set(HOME_CREDENTIALS)
    assert not {".cargo", ".m2", ".gradle", ".codex", ".config"} & set(HOME_CREDENTIALS)
    assert not [path for path in HOME_CREDENTIALS if set(path) & set("*?[\\") or path.strip("/") != path]
