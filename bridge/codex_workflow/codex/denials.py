"""Works out what the user's Codex file rules deny, in a project and in the folders that our sandbox opens.

Where in doubt, we deny more than Codex would:

- Case never matters.
- A glob that matches a folder denies all that is in it.
- A rule that allows something inside a denied folder counts only if it allows the whole folder that we ask
  about. With `~` denied, allowing `~/project` opens that project, but allowing `~/project/src` does not.
"""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from codex_workflow.codex.values import Sandbox
from codex_workflow.system.paths import GLOB
from codex_workflow.system.toolchains import ALWAYS_READABLE

Steps = tuple[str, ...]
_EVERYTHING: set[tuple[Steps, Steps]] = {((), ()), ((), ("*",)), ((), ("**",)), ((), ("**", "*"))}
_SYSTEM = tuple(path for path in ALWAYS_READABLE if path not in ("/dev", "/proc"))  # a sandbox has its own


@dataclass(frozen=True)
class Rule:
    base: Path
    glob: Steps  # below the base
    denies: bool

    @classmethod
    def parse(cls, folder: str, path: str, denies: bool) -> "Rule":
        steps = Path(path).parts
        plain = next((index for index, step in enumerate(steps) if GLOB.search(step)), len(steps))
        return cls(Path(folder, *steps[:plain]), steps[plain:], denies)

    def depth_above(self, folder: Path) -> int:
        """The number of steps in the base's path, if the base holds `folder`; otherwise 0."""
        above = (base for base in _spellings(self.base) if _below(folder, base) is not None)
        return max((len(base.parts) for base in above), default=0)


def ignore_patterns(rules: Sequence[Rule], root: str, other_worktrees: Sequence[str] = ()) -> tuple[str, ...]:
    """The denied paths as .gitignore patterns. Each begins with `/`, so none is a comment or a negation.

    Worktrees have the same files, so what is denied in another one is denied here too. A rule that denies a
    whole worktree is about the place where it lies, and does not count.
    """
    elsewhere = (set(_denied_in(rules, folder)) - _EVERYTHING for folder in other_worktrees)
    denied = set(_denied_in(rules, root)).union(*elsewhere)
    patterns = ("/" + "/".join([*map(_escaped, plain), *glob]) for plain, glob in denied)
    return tuple(sorted({"/*" if pattern == "/" else pattern for pattern in patterns}))


def narrowed(sandbox: Sandbox, rule_sets: Sequence[Sequence[Rule]]) -> Sandbox:
    """The sandbox without what the rules deny.

    Codex mounts a folder at each path that names it, so what is denied in it is denied under each.
    """
    if not any(rule.denies for rules in rule_sets for rule in rules):
        return sandbox
    inside = {
        folder: {found for rules in rule_sets for found in _denied_in(rules, folder)}
        for folder in (*sandbox.readable, *_SYSTEM)
    }
    closed = {folder for folder, found in inside.items() if ((), ()) in found}
    paths = {
        Path(folder, *plain, *glob)
        for folder in inside.keys() - closed
        for plain, glob in inside[folder]
        if os.path.exists(Path(folder, *plain)) and _is_mounted(folder, plain)
    }
    # Codex cannot start a sandbox with one denied path inside another.
    paths |= {path for path in map(Path, sandbox.denied) if closed.isdisjoint(map(str, path.parents))}
    outermost = sorted(str(path) for path in paths if paths.isdisjoint(path.parents))
    readable = tuple(folder for folder in sandbox.readable if folder not in closed)
    return replace(sandbox, readable=readable, denied=tuple(outermost))


def _is_mounted(folder: str, steps: Steps) -> bool:
    """Whether the path is reached without a link.

    A link inside a folder stays a link in the sandbox, and what it leads to has an entry of its own.
    """
    return os.path.realpath(Path(folder, *steps)) == str(Path(os.path.realpath(folder), *steps))


def _denied_in(rules: Sequence[Rule], path: str) -> Iterator[tuple[Steps, Steps]]:
    """Each thing denied in `path`, as plain steps and then a glob. If both are empty, it is `path` itself."""
    for folder in _spellings(Path(path)):
        reopened = max((rule.depth_above(folder) for rule in rules if not rule.denies), default=0)
        for rule in rules:
            if rule.denies:
                yield from _denied_by(rule, folder, reopened)


def _denied_by(rule: Rule, folder: Path, reopened: int) -> Iterator[tuple[Steps, Steps]]:
    """What one rule denies in `folder`. `reopened` is the depth of the nearest rule that allows it."""
    for base in _spellings(rule.base):
        into_folder = _below(base, folder)
        down_to_folder = _below(folder, base)
        for glob in _alternatives(rule.glob):
            if into_folder is not None:  # the rule starts at the folder, or inside it
                yield into_folder, glob
            elif down_to_folder and (glob or len(base.parts) >= reopened):  # it starts above the folder
                for rest in _rest(glob, down_to_folder):
                    yield (), rest


def _rest(glob: Steps, way: Steps) -> Iterator[Steps]:
    """What is left of a glob after it has matched the folders in `way`.

    For example, the glob `a/*/c` and the way `a/b` leave `c`.
    """
    if glob in ((), ("**",)):
        yield ()
    elif not way:
        yield glob
    elif glob[0] == "**":
        yield from _rest(glob[1:], way)
        yield from _rest(glob, way[1:])
    elif fnmatchcase(way[0].lower(), glob[0].lower()):
        yield from _rest(glob[1:], way[1:])


def _alternatives(glob: Steps) -> Iterator[Steps]:
    """Codex's globs have `{a,b}`, and git's do not."""
    if not (found := re.fullmatch(r"(.*)\{([^{}]*)\}(.*)", "/".join(glob))):
        yield glob
        return
    for choice in found[2].split(","):
        yield from _alternatives(tuple(f"{found[1]}{choice}{found[3]}".split("/")))


def _spellings(path: Path) -> set[Path]:
    return {path, Path(os.path.realpath(path.parent), path.name), Path(os.path.realpath(path))}


def _below(path: Path, folder: Path) -> Steps | None:
    """The steps from `folder` down to `path`, or None if `path` is not in it."""
    size = len(folder.parts)
    same = [step.lower() for step in path.parts[:size]] == [step.lower() for step in folder.parts]
    return path.parts[size:] if same else None


def _escaped(name: str) -> str:
    """A .gitignore pattern for this name. A character that cannot be printed becomes a wildcard."""
    escaped = re.sub(r"[\\*?\[\] ]", r"\\\g<0>", name)
    return "".join(character if character.isprintable() else "*" for character in escaped)
