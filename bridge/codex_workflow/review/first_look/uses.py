"""What uses the changed names, and what the changed lines call, by `git grep` in the copy."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import islice

from codex_workflow.review.first_look.outline import parse
from codex_workflow.review.first_look.surroundings import is_test
from codex_workflow.workspace.copy import reading
from codex_workflow.workspace.copy.slot import Copy

_MAX_NAMES = 20
_MAX_PLACES = 8  # listed for one name; a name with `_COMMON` uses or more gets only a count
_COMMON = 60
_LONGEST_LINE = 140
_LONGEST_CALLED = 40  # lines
_COMMENT = re.compile(r"\s*(?://|#|/?\*|--)")
_KEYWORDS = "def|function|func|fn|fun|const|static|private|public"
_EDGE = "[^[:alnum:]_]"  # git may lack Perl's expressions, and then has no portable word boundary
_SEARCHES = 3

Found = Mapping[str, Sequence[tuple[str, int, str]]]  # by name: the path, number and text of each line


def search(copy: Copy, names: Sequence[str], shown: Mapping[str, set[int]]) -> Found:
    """The lines that use the names.

    `shown` has, for each parsed file, the lines that the diff shows already, which are left out.
    """
    return _places(copy, names, shown, lambda name: f"(^|{_EDGE}){name}({_EDGE}|$)")


def _definitions(copy: Copy, names: Sequence[str], shown: Mapping[str, set[int]]) -> Found:
    """Lines that may define the names. Their calls, of which there can be any number, are never fetched."""
    keyword = f"(^|{_EDGE})({_KEYWORDS}){_EDGE}"
    gap = f".{{0,{_LONGEST_LINE}}}"  # bounded, or a minified line would take quadratic time
    return _places(copy, names, shown, lambda name: f"{keyword}{gap}{name}|{name}{gap}[{{][[:space:]]*$")


def _places(
    copy: Copy, names: Sequence[str], shown: Mapping[str, set[int]], pattern: Callable[[str], str]
) -> Found:
    """A name is left out if it has too many matches to fetch, since an incomplete list could mislead."""
    suffixes = {path.rpartition(".")[2] for path in shown}
    for _ in range(_SEARCHES):
        if not names:
            break
        places: dict[str, list[tuple[str, int, str]]] = {name: [] for name in names}
        lines, is_all = reading.lines_with(copy, pattern(f"({'|'.join(names)})"), suffixes)
        for path, number, text in lines:
            if number not in shown.get(path, ()) and not _COMMENT.match(text):
                for name in places.keys() & re.findall(r"\w+", text):
                    places[name].append((path, number, text.strip()[:_LONGEST_LINE]))
        if is_all:
            return places
        names = [name for name in names if len(places[name]) * len(names) < len(lines)]
    return {}


def worth_finding(names: Iterable[str]) -> list[str]:
    fitting = (name for name in dict.fromkeys(names) if re.fullmatch(r"(?!__)\w{4,}", name))
    return list(islice(fitting, _MAX_NAMES))


def called(copy: Copy, names: Sequence[str], shown: Mapping[str, set[int]], room: int) -> str:
    """The short functions of the project that have these names, where a name means just one."""
    parsed, bodies = cache(partial(parse, copy)), []
    for name, places in _definitions(copy, names, shown).items():
        header = re.compile(rf"(?<![\w.]){name}\s*[(<\[=]")
        likely = {(p, n) for p, n, text in places if header.search(text)}
        paths = sorted({path for path, _ in likely if not is_test(path)})
        found = [
            (path, definition, parsed(path).lines)
            for path in (paths if len(paths) <= 3 else ())
            for definition in parsed(path).definitions
            if definition.name == name and definition.is_function
            if any((path, definition.first + below) in likely for below in (0, 1))
        ]
        if len(found) == 1 and found[0][1].last - found[0][1].first < _LONGEST_CALLED:
            [(path, (_, first, last, _), lines)] = found
            bodies.append(f"{path}:{first}\n" + "".join(f"{line}\n" for line in lines[first - 1 : last]))
    told = ""
    for body in sorted(bodies, key=len):
        told += body if len(told) + len(body) <= room else ""
    return told


def uses_of(places: Found, room: int) -> str:
    told = ""
    for name in sorted(places, key=lambda name: len(places[name])):
        code = [place for place in places[name] if not is_test(place[0])]
        rows = [f"  {path}:{n}: {text}\n" for path, n, text in code[: _MAX_PLACES * (len(code) < _COMMON)]]
        more = f"{len(code) - len(rows)} more" if len(code) > len(rows) else ""
        tests = f"{len(places[name]) - len(code)} in tests" if len(places[name]) > len(code) else ""
        rest = ", ".join(filter(None, (more, tests)))
        entry = (
            f"{name}{f' ({rest})' if rest else ''}{':' if rows else '' if rest else ': none'}\n"
            + "".join(rows)
        )
        told += entry if len(told) + len(entry) <= room else ""
    return told
