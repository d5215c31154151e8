"""Files that stay out of prompts, logs and stored state, and that Codex's sandbox may not read.

Patterns use .gitignore syntax, relative to the workspace root. The last match wins. A changed secret file can
block a review until a person waives it, so no pattern may match ordinary source or configuration.
"""

_SETTINGS = """
    .env .env.* .env-* .env_* *.env .envrc .envrc.* .dev.vars .dev.vars.* .secrets secrets.toml
    *.tfvars *.tfvars.json *.tfstate *.tfstate.* *.pkrvars.hcl
"""
_KEYS = """
    *.pem *.key *.p8 *.p12 *.pfx *.pkcs12 *.ppk *.jks *.jceks *.keystore *.keytab *.keychain *.keychain-db
    *.kdbx *.psafe3 *.kwallet *.ovpn id_rsa id_dsa id_ecdsa id_ed25519 id_*_sk *_id_rsa *_id_ed25519
    secring.gpg key.properties keystore.properties .ssh/ .gnupg/ .password-store/
"""
_LOGINS = """
    .netrc _netrc .authinfo .pypirc .pgpass pgpass.conf .my.cnf .mylogin.cnf .htpasswd .git-credentials
    .s3cfg .boto .dockercfg .vault-token .vault_pass .vault_pass.txt .vault_password .terraformrc .ftpconfig
    credentials.json .credentials.json credentials.tfrc.json *-credentials.json *_credentials.json
    client_secret.json client_secrets.json client_secret_*.json *-firebase-adminsdk-*.json
    service-account.json service_account.json *-service-account.json service*account*key.json
    kubeconfig *.kubeconfig *.publishsettings sftp-config.json .claude.json .aws/ .azure/
    **/.config/gcloud/ **/.config/gh/hosts.yml **/.config/hub **/.kube/config **/.docker/config.json
    **/.codex/auth.json **/.composer/auth.json **/.config/composer/auth.json /auth.json
    **/.cargo/credentials **/.cargo/credentials.toml **/.gem/credentials **/.m2/settings-security.xml
    **/.gradle/gradle.properties **/.vscode/sftp.json
"""
_HISTORIES = ".*_history .histfile .zhistory .rhistory fish_history consolehost_history.txt"
_BACKUPS = [
    form.format(name)
    for name in (".env", ".envrc", ".netrc", "*.pem", "*.key", "*.tfvars", "credentials.json", "id_*sa")
    for form in ("{}~", "{}.bak", "{}.old", "{}.orig", "*{}.sw[op]", r"\#{}#")
]
_TEMPLATES = [
    form.format(word)
    for word in ("example", "sample", "template", "dist")
    for form in ("!.env*[._-]{}", "!.dev.vars*.{}", "!{}.env", "!*[._-]{}.env", "!{}.tfvars", "!*.{}.tfvars")
]

DEFAULT_SECRET_PATTERNS = (
    *(_SETTINGS + _KEYS + _LOGINS + _HISTORIES).split(),
    *_BACKUPS,
    *_TEMPLATES,
    "!.env.d.ts",
    "!.env.schema",
    "!kubeconfig/",  # A folder of this name holds source.
)

_HOME_ANYWHERE = """
    .ssh .gnupg .password-store .netrc _netrc .authinfo .git-credentials .config/git/credentials .env
    .aws .azure .oci .boto .s3cfg .config/gcloud .config/doctl .config/rclone .kube .docker/config.json
    .dockercfg .config/containers/auth.json .config/helm/registry .vault-token .terraformrc
    .terraform.d/credentials.tfrc.json .pulumi/credentials.json .config/sops/age .config/op
    .config/gh/hosts.yml .config/glab-cli .config/hub .config/github-copilot
    .npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .pypirc .config/pip/pip.conf .pip/pip.conf
    .config/pypoetry/auth.toml .local/share/uv/credentials .cargo/credentials .cargo/credentials.toml
    .gem/credentials .local/share/gem/credentials .bundle/config .m2/settings.xml .m2/settings-security.xml
    .gradle/gradle.properties .ivy2/.credentials .sbt/.credentials .composer/auth.json
    .config/composer/auth.json .nuget/NuGet/NuGet.Config .hex/hex.config .pub-cache/credentials.json
    .codex/auth.json .codex/.credentials.json .claude/.credentials.json .claude.json
    .gemini/oauth_creds.json .cache/huggingface/token .cache/huggingface/stored_tokens .kaggle/kaggle.json
    .pgpass .my.cnf .mylogin.cnf .local/share/keyrings .local/share/kwalletd .local/share/fish/fish_history
    .bash_history .zsh_history .python_history .node_repl_history .psql_history .mysql_history
"""
_HOME_BY_SYSTEM = (
    "Library/Keychains",
    "Library/Application Support/doctl",
    "Library/Application Support/pypoetry/auth.toml",
    "Library/Application Support/sops/age",
    "Library/Preferences/pnpm/rc",
    "AppData/Local/Microsoft/Credentials",
    "AppData/Roaming/Composer/auth.json",
    "AppData/Roaming/GitHub CLI/hosts.yml",
    "AppData/Roaming/Microsoft/Credentials",
    "AppData/Roaming/Microsoft/UserSecrets",
    "AppData/Roaming/Microsoft/Windows/PowerShell/PSReadLine",
    "AppData/Roaming/NuGet/NuGet.Config",
    "AppData/Roaming/gcloud",
    "AppData/Roaming/gnupg",
    "AppData/Roaming/postgresql/pgpass.conf",
    "AppData/Roaming/pypoetry/auth.toml",
    "AppData/Roaming/terraform.d/credentials.tfrc.json",
)

# Files and folders, relative to the home folder. Some, such as `.npmrc`, are ordinary inside a project.
HOME_CREDENTIALS = (*_HOME_ANYWHERE.split(), *_HOME_BY_SYSTEM)
