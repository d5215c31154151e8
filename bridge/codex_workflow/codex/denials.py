"""What the user's file rules keep closed, in a project and in the folders that our sandbox opens.

Where in doubt, more is denied than Codex would deny: case never matters, a glob closes the folders that it
matches, and an entry that reopens something counts only if it reopens the whole folder in question.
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
        return max(len(base.parts) * (_below(folder, base) is not None) for base in _spellings(self.base))


def ignore_patterns(rules: Sequence[Rule], root: str) -> tuple[str, ...]:
    """The denied paths as .gitignore patterns. Each begins with `/`, so none is a comment or a negation."""
    patterns = ("/" + "/".join([*map(_escaped, plain), *glob]) for plain, glob in _denied_in(rules, root))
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
        for rule in (rule for rule in rules if rule.denies):
            for base in _spellings(rule.base):
                for glob in _alternatives(rule.glob):
                    if (plain := _below(base, folder)) is not None:
                        yield plain, glob
                    elif (way := _below(folder, base)) and (glob or len(base.parts) >= reopened):
                        yield from (((), rest) for rest in _rest(glob, way))


def _rest(glob: Steps, way: Steps) -> Iterator[Steps]:
    """What a glob still has to match at the end of `way`."""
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
    size = len(folder.parts)
    same = [step.lower() for step in path.parts[:size]] == [step.lower() for step in folder.parts]
    return path.parts[size:] if same else None


def _escaped(name: str) -> str:
    return "".join(f"\\{c}" if c in "\\*?[] " else c if c.isprintable() else "*" for c in name)
