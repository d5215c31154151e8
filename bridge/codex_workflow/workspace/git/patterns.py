"""The pattern language of .gitignore and .gitattributes.

Git can only apply the rules that are in the working files now. We need those of the baseline, and the
user's secret patterns, so they are matched here.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Generic, NamedTuple, TypeVar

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
    """The regular expression for a pattern that has a slash, and so is matched against the whole path."""
    steps = [b""]
    for token in re.findall(_TOKEN, glob.removeprefix(b"/")):
        if token == b"/":
            steps.append(b"")
        else:
            steps[-1] += token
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


class _Alternatives(NamedTuple):
    """One expression for many rules: a loop over them would cost more than git's whole scan."""

    pattern: re.Pattern[bytes]
    numbers: list[int]  # of the rule that each group stands for

    def last_match(self, path: bytes, start: int) -> int:
        """The number of the last rule that matches, or -1."""
        match = self.pattern.fullmatch(path, start)
        return self.numbers[(match.lastindex or 1) - 1] if match else -1


class Rules(Generic[T]):
    """Patterns with a value each. The last match wins. A folder's path ends in a slash."""

    def __init__(self, rules: Iterable[tuple[bytes, T]], ignore_case: bool = False) -> None:
        self._rules = list(rules)
        self._flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)

    def value(self, path: bytes) -> T | None:
        by_name, by_path = self._compiled
        last = max(by_name.last_match(path, path.rfind(b"/", 0, -1) + 1), by_path.last_match(path, 0))
        return self._rules[last][1] if last >= 0 else None

    @cached_property
    def _compiled(self) -> tuple[_Alternatives, _Alternatives]:
        """Compiling the secret patterns takes about 10 ms, and `verify` seldom asks about a path."""
        by_name, by_path = dict[int, bytes](), dict[int, bytes]()
        for number, (glob, _) in reversed([*enumerate(self._rules)]):
            glob, end = glob.removesuffix(b"/"), b"/" if glob.endswith(b"/") else b"/?"
            if b"/" in glob:
                by_path[number] = _path(glob) + end
            else:
                by_name[number] = _step(glob) + end
        return self._any_of(by_name), self._any_of(by_path)

    def _any_of(self, sources: dict[int, bytes]) -> _Alternatives:
        source = b"|".join(each + b"()" for each in sources.values())
        return _Alternatives(re.compile(source or _NEVER, self._flags), [*sources])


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
    """Matches paths against the secret patterns. It ignores case, since `.ENV` often opens `.env`."""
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
