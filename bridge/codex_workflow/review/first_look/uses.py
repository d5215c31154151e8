"""Finds what uses the changed names, and what the changed lines call, by `git grep` in the copy.

A match by name proves little, so it is left out if it may well be something else of the same name.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from codex_workflow.review.first_look.outline import Parsed, related_suffixes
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
# In other languages, the files of one folder see each other's names with no import.
_ALWAYS_IMPORTED = ("py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "rs")

Names = Mapping[str, str]  # each with the changed file in which it was met


class Place(NamedTuple):
    path: str
    line: int
    text: str


def worth_finding(names: Iterable[tuple[str, str]]) -> Names:
    fitting = {name: path for name, path in names if re.fullmatch(r"(?!__)\w{4,}", name)}
    return dict(islice(fitting.items(), _MAX_NAMES))


class Project:
    def __init__(self, copy: Copy, shown: Mapping[str, set[int]], parsed: Callable[[str], Parsed]) -> None:
        """`shown` has, for each parsed file, the lines that the diff shows already, which are left out."""
        self._copy, self._shown, self._parsed = copy, shown, parsed

    def uses(self, names: Names, room: int) -> str:
        """The lines that use the names, in at most `room` characters. Rare names come first."""
        places, told = self._places([*names], lambda name: f"(^|{_EDGE}){name}({_EDGE}|$)"), ""
        for name in sorted(places, key=lambda name: len(places[name])):
            if len(told) + len(name) < room:  # do not parse files for an entry that cannot fit
                entry = self._uses_of(name, names[name], places[name])
                told += entry if len(told) + len(entry) <= room else ""
        return told

    def called(self, names: Names, room: int) -> str:
        """The short functions of the project that have these names, where a name means just one."""
        keyword = f"(^|{_EDGE})({_KEYWORDS}){_EDGE}"
        gap = f".{{0,{_LONGEST_LINE}}}"  # bounded, or a minified line would take quadratic time
        # Only lines that may define the names are fetched, since there can be any number of calls.
        places = self._places([*names], lambda name: f"{keyword}{gap}{name}|{name}{gap}[{{][[:space:]]*$")
        told = ""
        for body in sorted((self._body(name, names[name], places[name]) for name in places), key=len):
            told += body if len(told) + len(body) <= room else ""
        return told

    def _uses_of(self, name: str, home: str, places: Sequence[Place]) -> str:
        """The entry for one name: a heading that counts what is not listed, and a line for each use."""
        code = [place for place in places if not is_test(place.path)]
        rows, looked_at = list[Place](), 0
        if len(code) < _COMMON:
            for place in islice(_one_of_each_file_first(code, home), 2 * _MAX_PLACES):
                if len(rows) == _MAX_PLACES:
                    break
                looked_at += 1
                if self._is_use(place, name, home):
                    rows.append(place)
        unlisted = []
        if len(code) > looked_at:
            unlisted.append(f"{len(code) - looked_at} more")
        if len(places) > len(code):
            unlisted.append(f"{len(places) - len(code)} in tests")
        head = f"{name} ({', '.join(unlisted)})" if unlisted else name
        if rows:
            head += ":"
        elif not unlisted:
            head += ": none"
        return f"{head}\n" + "".join(f"  {path}:{line}: {text}\n" for path, line, text in sorted(rows))

    def _is_use(self, place: Place, name: str, home: str) -> bool:
        file = self._parsed(place.path)
        own = [each for each in file.definitions if each.name == name and place.path != home]
        # A method of the same name may override ours. A function, which is not indented, only hides it.
        is_hidden = any(not file.lines[each.first - 1][:1].isspace() for each in own)
        is_namesake = is_hidden or (own and not self._can_see(place.path, home))
        return not is_namesake and file.is_code(place.line, name)

    def _body(self, name: str, caller: str, places: Sequence[Place]) -> str:
        header = re.compile(rf"(?<![\w.]){name}\s*[(<\[=]")
        likely = {(path, line) for path, line, text in places if header.search(text) and not is_test(path)}
        paths = sorted({path for path, _ in likely if self._can_see(caller, path)})
        found = [
            (path, definition)
            for path in (paths if len(paths) <= 3 else ())
            for definition in self._parsed(path).definitions
            if definition.name == name and definition.is_function
            if any((path, definition.first + below) in likely for below in (0, 1))
        ]
        # If the diff shows a function of that name in the caller's own file, that is the one.
        own = any(each.name == name for each in self._parsed(caller).definitions)
        if len(found) != 1 or (own and found[0][0] != caller):
            return ""
        [(path, (_, first, last, _))] = found
        lines = self._parsed(path).lines[first - 1 : last]
        return (
            f"{path}:{first}\n" + "".join(f"{line}\n" for line in lines)
            if len(lines) <= _LONGEST_CALLED
            else ""
        )

    def _can_see(self, user: str, definer: str) -> bool:
        """Whether one file lies with the other in a package, or names its module or its folder."""
        folder, file = posixpath.split(definer)
        stem, _, suffix = file.rpartition(".")
        if user == definer or (posixpath.dirname(user) == folder and suffix not in _ALWAYS_IMPORTED):
            return True
        words = "|".join(map(re.escape, filter(None, (stem, posixpath.basename(folder)))))
        return bool(re.search(rf"\b(?:{words})\b", "\n".join(self._parsed(user).lines)))

    def _places(self, names: Sequence[str], pattern: Callable[[str], str]) -> dict[str, list[Place]]:
        """A name is left out if it has too many matches to fetch, since an incomplete list could mislead."""
        suffixes = {suffix for path in self._shown for suffix in related_suffixes(path)}
        for _ in range(_SEARCHES):
            if not names:
                break
            places: dict[str, list[Place]] = {name: [] for name in names}
            lines, is_all = reading.lines_with(self._copy, pattern(f"({'|'.join(names)})"), suffixes)
            for path, number, text in lines:
                if number not in self._shown.get(path, ()) and not _COMMENT.match(text):
                    for name in places.keys() & re.findall(r"\w+", text):
                        places[name].append(Place(path, number, text.strip()[:_LONGEST_LINE]))
            if is_all:
                return places
            names = [name for name in names if len(places[name]) * len(names) < len(lines)]
        return {}


def _one_of_each_file_first(places: Sequence[Place], home: str) -> Iterator[Place]:
    """A caller in another file is the one that is easily missed, so those come before the file's own."""
    seen, ranked = Counter[str](), []
    for place in reversed(places):  # a file's first use is often only its import
        ranked.append((seen[place.path], place.path == home, place))
        seen[place.path] += 1
    return (place for *_, place in sorted(ranked))
