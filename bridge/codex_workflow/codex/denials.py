"""What the sandbox may not read, as Codex's `deny` entries.

Three facts about Codex shape this:
- A deny glob beats every `read` entry, so an exception has to be cut out of the glob itself.
- Globs are expanded before each command, so they cover files created later; they match files, not folders.
- On Linux an entry inside a denied folder stops the sandbox from starting, so entries must not nest.
Whatever cannot be expressed exactly errs towards denying.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

_IN_HOME = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".config/gcloud", ".kube", ".docker/config.json"),
    *(".netrc", ".git-credentials", ".config/git/credentials", ".config/gh", ".npmrc", ".pypirc", ".pgpass"),
    *(".cargo/credentials.toml", ".codex/auth.json"),
    # Tokens get exported in these, and typed into those.
    *(".bashrc", ".bash_profile", ".profile", ".zshenv", ".zprofile", ".zshrc"),
    *(".bash_history", ".zsh_history"),
)
# Not the whole folder: it holds the sandbox's helper, and worktrees can live there.
_IN_CODEX_HOME = ("auth.json", ".credentials.json", ".env", "config.toml", "secrets", "shell_snapshots")
_SPECIAL = re.compile(r"[*?\[\]{}\\]")
_PLAIN = re.compile(r"[\w.-]*")


def denied_paths(
    cwd: Path, secrets: Sequence[str], codex_home: Path, state_dir: Path, listed: Sequence[Path] | None = None
) -> list[str]:
    """`listed` stands in for the globs over the workspace: see `list_if_unscannable`."""
    cwd, codex_home = _real(cwd), _real(codex_home)
    globs = list(workspace_globs(secrets))
    private = [
        state_dir,
        *(codex_home / name for name in _IN_CODEX_HOME),
        *(Path(os.path.expanduser("~"), name) for name in _IN_HOME),
        *_secret_links(cwd, globs),
        *(listed or ()),
    ]
    paths = dict.fromkeys(part for path in private for part in _around(_real(path), (cwd, codex_home)))
    entries = [f"{_loosely(cwd)}/{glob}" for glob in globs] if listed is None else []
    for path in paths:
        if any(parent in paths for parent in path.parents):
            continue
        if path.is_relative_to(cwd) or _SPECIAL.search(path.as_posix()):
            entries.append(f"{_loosely(path)}/**" if path.is_dir() else _loosely(path))
        else:
            entries.append(str(path))
    return entries


def list_if_unscannable(cwd: Path, secrets: Sequence[str]) -> list[Path] | None:
    """The workspace's secret files, if it has a folder that this user may not list. It blocks.

    Codex refuses every command if its own scan meets such a folder, and a container's volume often is one.
    """
    cwd, refusals = _real(cwd), list[OSError]()
    for _ in os.walk(cwd, onerror=refusals.append):
        pass
    if not any(isinstance(refusal, PermissionError) for refusal in refusals):
        return None
    secret = re.compile("|".join(map(_as_regex, workspace_globs(secrets))), re.DOTALL)
    files = (Path(folder, name) for folder, _, names in os.walk(cwd) for name in names)
    return [file for file in files if secret.fullmatch(file.relative_to(cwd).as_posix())]


def _as_regex(glob: str) -> str:
    wildcards = {"**/": "(?:.*/)?", "**": ".+", "*": "[^/]*", "?": "[^/]"}

    def translate(match: re.Match[str]) -> str:
        if match[1]:
            return match[1].replace("[!", "[^")
        return wildcards.get(match[0]) or re.escape(match[0])

    return re.sub(r"(\[!?[^\]\[]+\])|\*\*/?|.", translate, glob)


def workspace_globs(patterns: Sequence[str]) -> Iterator[str]:
    """.gitignore patterns as globs over files. Only an exception that is a bare file name is honoured."""
    lines = [line.rstrip() for line in patterns if line.strip() and not line.startswith("#")]
    for index, line in enumerate(lines):
        exceptions = [later[1:].removeprefix("**/") for later in lines[index:] if later.startswith("!")]
        if line.startswith("!") or line.removeprefix("**/") in exceptions:
            continue
        glob = re.sub(r"\\(.)|([{}])", lambda match: _literal(match[1] or match[2]), line.rstrip("/"))
        glob = glob.lstrip("/") if "/" in glob else f"**/{glob}"
        # A folder called .env is usually a virtualenv, with more files than Codex will mask.
        yield f"{glob}/*" if glob == "**/.env" else f"{glob}/**"
        if not line.endswith("/"):
            folder, slash, name = glob.rpartition("/")
            for variant in _without(name, [each for each in exceptions if _PLAIN.fullmatch(each)]):
                yield _as_glob(folder + slash + variant)


def _without(name: str, exceptions: list[str]) -> Iterator[str]:
    """Globs that together match what `name` does, but for `exceptions`."""
    before, star, after = name.partition("*")
    spared = [each for each in exceptions if fnmatchcase(each, name)]
    if spared and not star and _PLAIN.fullmatch(name):
        return
    if not spared or not _PLAIN.fullmatch(before + after):
        yield name
        return
    middles = {each[len(before) : len(each) - len(after)] for each in spared}
    for stem in sorted({middle[:length] for middle in middles for length in range(len(middle) + 1)}):
        if stem not in middles:
            yield before + stem + after
        following = {middle[len(stem)] for middle in middles if middle.startswith(stem) and middle != stem}
        others = "".join(sorted(following, key=lambda c: (c == "-", c)))  # a dash is literal only at the end
        yield f"{before}{stem}{f'[!{others}]' if others else '?'}*{after}"


def _literal(character: str) -> str:
    return "?" if _SPECIAL.match(character) else character


def _as_glob(pattern: str) -> str:
    """Codex takes a pattern with no wildcard for a path, which could be a folder with entries inside it."""
    if _SPECIAL.search(pattern):
        return pattern
    return pattern[:-1] + (f"[{pattern[-1]}]" if pattern[-1].isascii() and pattern[-1].isalnum() else "*")


def _loosely(path: Path) -> str:
    """Codex has no portable escape for a special character in a path, so any character may stand there."""
    return _SPECIAL.sub("?", path.as_posix()).rstrip("/")


def _around(path: Path, needed: Iterable[Path]) -> Iterator[Path]:
    """`path`; or, where it holds a folder that must stay readable, everything else in it."""
    if not any(folder.is_relative_to(path) for folder in needed):
        yield path
    elif path not in needed:
        with suppress(OSError):
            for child in sorted(path.iterdir()):
                if not child.is_symlink():
                    yield from _around(child, needed)


def _secret_links(cwd: Path, globs: list[str]) -> Iterator[Path]:
    """Codex's scan skips symbolic links, and a top-level `.env` is often one."""
    with suppress(OSError), os.scandir(cwd) as entries:
        for entry in entries:
            linked = entry.is_symlink() and entry.is_file()
            if linked and any(fnmatchcase(entry.name, glob.removeprefix("**/")) for glob in globs):
                yield Path(entry.path)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
