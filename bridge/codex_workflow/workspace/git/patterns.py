"""The pattern language of .gitignore and .gitattributes.

Git can only apply the rules that are in the working files now. We need those of the baseline, and the
user's secret patterns, so they are matched here.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Generic, TypeVar

T = TypeVar("T")

_TOKEN = rb"(?s)\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^]])*+\]|\*+|."
_CLASSES = {
    b"[:alnum:]": rb"a-zA-Z0-9",
    b"[:alpha:]": rb"a-zA-Z",
    b"[:digit:]": rb"0-9",
    b"[:lower:]": rb"a-z",
    b"[:space:]": rb"\s",
    b"[:upper:]": rb"A-Z",
    b"[:xdigit:]": rb"0-9a-fA-F",
}
_NEVER = rb"(?!)"


def _bracket(token: bytes) -> bytes:
    negated = token[1:2] in b"!^"
    items = re.findall(rb"(?s)\[:\w+:\]|\\.|.", token[1 + negated : -1])
    body = b"".join(item if item == b"-" else _CLASSES.get(item) or re.escape(item[-1:]) for item in items)
    try:
        return re.compile(b"(?!/)[%s%s]" % (b"^" * negated, re.sub(b"-+", b"-", body))).pattern
    except re.error:  # such as a range that runs backwards
        return _NEVER


def _step(glob: bytes) -> bytes:
    """The regular expression for one step of a path."""
    runs = [b""]
    for token in re.findall(_TOKEN, glob):
        if token.startswith(b"*"):
            runs.append(b"")
        elif token.startswith(b"["):
            runs[-1] += _bracket(token) if len(token) > 1 else _NEVER
        else:
            runs[-1] += b"[^/]" if token == b"?" else re.escape(token[-1:])
    # Atomic groups keep a pattern with many stars from taking exponential time.
    middle = b"".join(b"(?>[^/]*?%s)" % run for run in runs[1:-1])
    return runs[0] + middle + (b"[^/]*" + runs[-1] if len(runs) > 1 else b"")


def _path(glob: bytes) -> bytes:
    steps = [b""]
    for token in re.findall(_TOKEN, glob.removeprefix(b"/")):
        steps[-1:] = [steps[-1], b""] if token == b"/" else [steps[-1] + token]
    *folders, last = steps
    runs = [b""]
    for folder in folders:
        if folder == b"**":
            runs.append(b"")
        else:
            runs[-1] += _step(folder) + b"/"
    runs[-1] += b"(?=[^/])" + (b".*" if last == b"**" else _step(last))  # `a/*` is not the folder `a/`
    middle = b"".join(b"(?>(?:[^/]+/)*?%s)" % run for run in runs[1:-1])
    return runs[0] + middle + (b"(?:[^/]+/)*" + runs[-1] if len(runs) > 1 else b"")


class Rules(Generic[T]):
    """Patterns with a value each. The last match wins. A folder's path ends in a slash."""

    def __init__(self, rules: Iterable[tuple[bytes, T]], ignore_case: bool = False) -> None:
        self._values: list[T] = []
        by_name, by_path = list[tuple[int, bytes]](), list[tuple[int, bytes]]()
        for number, (glob, value) in enumerate(rules):
            self._values.append(value)
            glob, end = glob.removesuffix(b"/"), b"/" if glob.endswith(b"/") else b"/?"
            if b"/" in glob:
                by_path.insert(0, (number, _path(glob) + end))
            else:
                by_name.insert(0, (number, _step(glob) + end))
        # Two expressions for all rules: a loop over them would cost more than git's whole scan.
        flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
        self._name, self._path = (
            re.compile(b"|".join(source + b"()" for _, source in group) or _NEVER, flags)
            for group in (by_name, by_path)
        )
        self._name_rules, self._path_rules = ([number for number, _ in group] for group in (by_name, by_path))

    def value(self, path: bytes) -> T | None:
        last = -1
        if match := self._name.fullmatch(path, path.rfind(b"/", 0, -1) + 1):
            last = self._name_rules[(match.lastindex or 1) - 1]
        if match := self._path.fullmatch(path):
            last = max(last, self._path_rules[(match.lastindex or 1) - 1])
        return self._values[last] if last >= 0 else None


class FolderRules(Generic[T]):
    """Rules spread over folders, each file relative to its own. The deepest that matches wins."""

    def __init__(self, rules_in: Callable[[bytes], Rules[T] | None]) -> None:
        self._rules_in = rules_in
        self._chains: dict[bytes, list[tuple[int, Rules[T]]]] = {}

    def value(self, path: bytes) -> T | None:
        for start, rules in self._chain(_parent(path)):
            if (value := rules.value(path[start:])) is not None:
                return value
        return None

    def _chain(self, folder: bytes) -> list[tuple[int, Rules[T]]]:
        if folder not in self._chains:
            rules = self._rules_in(folder)
            outer = self._chain(_parent(folder)) if folder else []
            self._chains[folder] = [(len(folder), rules), *outer] if rules else outer
        return self._chains[folder]


class Ignored:
    """Whether a path is matched by ignore rules, itself or through a folder above it."""

    def __init__(self, rules: Rules[bool] | FolderRules[bool]) -> None:
        self._value = rules.value
        self._known = lru_cache(maxsize=8192)(self._matches)  # every round asks about the same paths

    def __call__(self, path: bytes) -> bool:
        return self._known(path)

    def _matches(self, path: bytes) -> bool:
        return bool(path) and (self._known(_parent(path)) or bool(self._value(path)))

    def exempts(self, path: bytes) -> bool:
        """Whether a `!` rule names the path."""
        return self._value(path) is False and not self(path)


def _parent(path: bytes) -> bytes:
    return path[: path.rfind(b"/", 0, -1) + 1]


def _lines(text: bytes) -> list[bytes]:
    lines = text.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n").split(b"\n")
    return [line for line in lines if line.strip() and not line.startswith(b"#")]


@lru_cache(maxsize=256)
def ignore_rules(text: bytes, ignore_case: bool = False) -> Rules[bool]:
    globs = (re.sub(rb"(?<!\\) +$", b"", line) for line in _lines(text))
    return Rules(((glob.removeprefix(b"!"), not glob.startswith(b"!")) for glob in globs), ignore_case)


def secret_paths(patterns: Sequence[str]) -> Ignored:
    """Case never matters: on most desktops `.ENV` opens `.env`."""
    return _secret_paths("\n".join(patterns).encode(errors="replace"))


@lru_cache(maxsize=8)
def _secret_paths(text: bytes) -> Ignored:
    return Ignored(ignore_rules(text, ignore_case=True))


@lru_cache(maxsize=256)
def attribute_rules(text: bytes, name: bytes) -> Rules[bytes] | None:
    """The rules for one attribute. Its value is `true` if set, `false` if unset and empty if reset."""
    macros = {b"binary": [b"-text"]}
    rules = []
    for line in _lines(text):
        glob, *words = re.findall(rb'"(?:\\.|[^"])*"|\S+', line)
        words = [expanded for word in words for expanded in (*macros.get(word, ()), word)]
        if glob.startswith(b"[attr]"):
            macros[glob[6:]] = words
            continue
        values = {name: b"true", b"-" + name: b"false", b"!" + name: b""}
        for word in words:
            if word in values or word.startswith(name + b"="):
                rules.append((glob.strip(b'"'), values.get(word, word[len(name) + 1 :])))
    return Rules(rules) if rules else None


class Attributes:
    """The attributes of paths, given the .gitattributes text of each folder and the overriding text."""

    def __init__(self, text_in: Callable[[bytes], bytes], override: bytes = b"") -> None:
        self._text_in = lru_cache(maxsize=None)(text_in)
        self._override = override
        self._rules: dict[bytes, FolderRules[bytes]] = {}

    def get(self, path: bytes, name: bytes) -> bytes:
        if name not in self._rules:
            self._rules[name] = FolderRules(lambda folder: attribute_rules(self._text_in(folder), name))
        override = attribute_rules(self._override, name)
        value = override.value(path) if override else None
        return (self._rules[name].value(path) if value is None else value) or b""

    def is_on(self, path: bytes, name: bytes) -> bool:
        return self.get(path, name) not in (b"", b"false")
