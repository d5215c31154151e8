"""A lock file's diff, reduced to what changed in names, versions and sources.

One line filter serves every format. It drops *routine* lines, such as licences and descriptions. It drops
only lines that it recognises, so an unknown format makes a longer diff but hides nothing. The checksum of a
release that is added or removed is routine. A changed checksum of the same release is shown, since that may
be an attack.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

_LOCK_FILES = frozenset(
    b"""package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml shrinkwrap.yaml bun.lock deno.lock
    uv.lock poetry.lock pdm.lock pixi.lock Pipfile.lock conda-lock.yml Cargo.lock go.sum go.work.sum
    Gopkg.lock glide.lock Gemfile.lock gems.locked Berksfile.lock composer.lock packages.lock.json paket.lock
    mix.lock rebar.lock Podfile.lock Package.resolved Cartfile.resolved pubspec.lock flake.lock devbox.lock
    devenv.lock mise.lock conan.lock renv.lock Manifest.toml shard.lock stack.yaml.lock cabal.project.freeze
    cpanfile.snapshot Chart.lock .terraform.lock.hcl MODULE.bazel.lock""".split()
)
_LOCK_NAME = rb"pylock\.(?:[^.]+\.)?toml|.+\.lockfile|.+\.(?:py|gemfile)\.lock"

_LONGEST_LINE = 600  # A longer line is never routine. This also bounds the work of every expression below
_NAME = r"(?:@[\w.-]++/)?[\w.-]++"
_NUMBER = r"v?\d[\w.+!-]*+"
_SUM = r"(?:(?:sha\d+|md5|h1)[-:]|\w{1,4}/)?[\w+/]{27,}+={0,2}"
_RANGE = r"(?:[\d\s.,*|^~<>=!x-]|(?<=[\d-])(?:alpha|beta|rc|dev|post|next|[ab]))++"
_PROSE = r"(?:[^\"\\`$;=|{}(]|(?<!\w)\()*+"  # It has none of the marks that code needs.
_STRINGS = r"""\[(?:["']?[\w.!-]++["']?,? ?)*+\]"""
_EXTRA = r"(?:[\w\s.,;*<>=!~'\[\]-]|\\\"|(?<!\w)\(|\))*+"

_PAIR = r"""["']?([\w@][\w@./-]*+)["']?(?:: | = | (?="|sha\d))(.+)"""
_OPENER = r"""["']?(.+?)["']?(?::|: [{\[]|: \{\}| = \[)"""
_HEADING = rf"(?:.*node_modules/|/)?({_NAME})(?:[@/]({_NUMBER})(?:\(.*)?|@.*)?"
_PUNCTUATION = r"[\[\]{}, ]*|\[\[package\]\]|\[package\.(?:dependencies|extras)\]|(?:files|wheels) = \["
_DEPENDENCY_LISTS = r"(?:dev|peer|optional|transitivePeer)?[dD]ependencies(?:Meta)?|requires?|require-dev"
_METADATA_LISTS = r"funding|engines|authors|keywords|support|licen[sc]e|cpu|os|libc"
_METADATA_ITEM = rf'(?:"(?:url|type|name|email|homepage|role|issues|source|docs|irc)": )?"{_PROSE}"'
_METADATA = (
    rf'(?:licen[sc]e|description|homepage|funding|time|category|content-type) "{_PROSE}"'
    rf"|(?:dev|optional|devOptional|peer) (?:true|false)|(?:cpu|os|libc|groups) {_STRINGS}"
    rf"|engines \{{(?:\w++: '?{_RANGE}'?(?:, )?)++\}}|markers? \"{_EXTRA}\"|shasum \"\""
)
_DEPENDENCY = (
    rf"""["']?(?:npm:)?(?=.*[*^~<>=|]){_RANGE}["']?"""
    rf'|\{{version = "{_RANGE}"(?:, (?:(?:markers|python) = "{_EXTRA}"|optional = true))*+\}}'
    rf'|\[(?=.*\()(?:"[\w.\[\],-]++(?: \({_RANGE}\))?(?: ; {_EXTRA})?"(?:, )?)++\]'
)
_PLAIN_DEPENDENCY = (
    rf"""["']?(?:- ')?{_NAME}(?:["']?:? ["']?{_NUMBER})?["']?"""
    rf'|\{{ name = "{_NAME}"(?:, (?:marker|version) = "{_EXTRA}")*+ \}}'
)
_CHECKSUM = rf'(?:integrity|checksum|shasum|contentHash|sha256|resolution) (?:\{{integrity: )?"?{_SUM}"?\}}?'
_MODULE_SUM = rf"([\w./~-]++ {_NUMBER})(/go\.mod)? {_SUM}"
_FILE = (
    r'(?:sdist = )?\{ ?(?:url|file) = "(?P<folder>https://[\w.:/%+-]*/)?'
    r"(?P<file>(?P<release>[\w.-]+?-\d[\w.+!%]*?)(?:-[\w.-]+\.whl|\.tar\.gz|\.zip))"
    rf'", hash = "(?P<sum>{_SUM})"(?:, size = \d+)?(?:, upload[-_]time = "[\w:.-]+")? ?\}}'
)
_TARBALL = r"(https://[\w.:/-]+?/)((?:@[\w.-]+/)?([\w.-]+))/-/\3-([\w.+-]+)\.tgz(?:#[0-9a-f]{40})?"
_PEERS = rf"(?<=[\w)])(?:\({_NAME}@{_NUMBER}|\))++(?='?(?::|: \{{\}})?$)"


def is_lock_file(path: bytes) -> bool:
    name = path.rpartition(b"/")[2]
    return name in _LOCK_FILES or re.fullmatch(_LOCK_NAME, name) is not None


@dataclass
class _Line:
    sign: str
    text: str  # It is empty if the line is routine.
    starts_entry: bool = False
    names_package: bool = False
    release: str = ""  # The release that the line belongs to, if that is known.
    brief: str | None = None  # What is left of the line if only its side of the diff has that release.
    download: str = ""  # What the line says to download for the release: a checksum, an address or both.


class _Side:
    """Reads the old or the new lines of one hunk in order, and remembers which entry they are in."""

    def __init__(self) -> None:
        self._name = self._release = self._list = ""

    def read(self, sign: str, raw: str) -> _Line:
        line = self._classify(sign, raw)
        if line.text and not line.text.startswith(('"', " ", "\t")):  # Only JSON's indentation means nothing.
            line.text = raw[: len(raw) - len(raw.lstrip(" \t"))] + line.text
        return line

    def _classify(self, sign: str, raw: str) -> _Line:
        text = raw.strip(" \t\r").removesuffix(",")
        within, self._list = self._list, ""  # Any line that is not known to belong to a list ends it.
        if len(text) > _LONGEST_LINE:
            return self._unknown(sign, raw)
        if re.fullmatch(_PUNCTUATION, text):
            self._list = self._after_punctuation(within, text)
            if not text:
                self._name = self._release = ""
            return _Line(sign, "", starts_entry=not text or (text == "{" and not within))
        if within.startswith(("[", "{")) and re.fullmatch(_METADATA_ITEM, text):
            self._list = within
            return _Line(sign, "")
        if line := _download(sign, text):
            return line
        if opener := re.fullmatch(_OPENER, text):
            return self._open(sign, text, opener[1])
        pair = re.fullmatch(_PAIR, text)
        if within == "dependencies":
            self._list = within
            short = re.sub(_PEERS, "", text)
            if re.fullmatch(_PLAIN_DEPENDENCY, short) and not (pair and pair[1] in ("version", "name")):
                return _Line(sign, short, release=self._release, brief="")
        return self._pair(sign, text, pair[1], pair[2]) if pair else self._unknown(sign, raw)

    def _unknown(self, sign: str, raw: str) -> _Line:
        self._name = self._release = ""  # For all we know, it starts another entry.
        return _Line(sign, raw)

    @staticmethod
    def _after_punctuation(within: str, text: str) -> str:
        """The list that is open after this bracket. Brackets decide, because indentation can be forged."""
        if text == "{" and within == "[":
            return "[{"
        return "[" if text == "}" and within == "[{" else ""

    def _open(self, sign: str, text: str, key: str) -> _Line:
        if re.fullmatch(_DEPENDENCY_LISTS, key):
            self._list = "dependencies"
            return _Line(sign, "")
        if re.fullmatch(_METADATA_LISTS, key) and text.endswith(("[", "{")):
            self._list = text[-1]
            return _Line(sign, "")
        heading = re.fullmatch(_HEADING, key)
        self._name = heading[1] if heading else ""
        self._release = f"{heading[1]} {heading[2]}" if heading and heading[2] else ""
        text = re.sub(_PEERS, "", text)
        return _Line(sign, text, starts_entry=True, names_package=True, release=self._release)

    def _pair(self, sign: str, text: str, key: str, value: str) -> _Line:
        bare = value.strip("\"'")
        if key == "name":
            self._name, self._release, self._list = bare, "", ""
            return _Line(sign, text, names_package=True)
        if key == "version":
            self._release = f"{self._name} {bare}" if self._name else ""
            self._name = self._list = ""
            return _Line(sign, re.sub(_PEERS, "", text), release=self._release)
        if re.fullmatch(_CHECKSUM, f"{key} {value}"):
            return _Line(sign, text, release=self._release, brief="", download=text)
        if key == "resolved" and (url := re.fullmatch(_TARBALL, bare)):
            brief = f"resolved {url[1]}…" if f"{url[2]} {url[4]}" == self._release else None
            return _Line(sign, text, release=self._release, brief=brief, download=text)
        routine = re.fullmatch(_METADATA, f"{key} {value}") or re.fullmatch(_DEPENDENCY, value)
        return _Line(sign, "" if routine else text)


def _download(sign: str, text: str) -> _Line | None:
    """A line that holds both a release and the checksum of one of its files."""
    if module := re.fullmatch(_MODULE_SUM, text):
        return _Line(sign, text, starts_entry=True, release=module[1], brief=module[1], download=text)
    if file := re.fullmatch(_FILE, text):
        folder = file["folder"] or ""
        release = file["release"].lower().replace("_", "-")
        brief = re.sub(r"/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/$", "/…/", folder) + release
        return _Line(sign, text, release=release, brief=brief, download=folder + file["file"] + file["sum"])
    return None


def reduced(hunks: str) -> str:
    """The hunks without their routine lines. A hunk with nothing else is left out.

    The headers are unchanged, so they still count the lines that were dropped.
    """
    parsed = list(_parse(hunks))
    lines = [line for _, hunk in parsed for line in hunk]
    known = {(line.sign, line.release, key) for line in lines if line.release for key in ("", line.download)}
    for line in lines:
        if line.sign == " " and line.brief is not None:
            line.text = line.brief
        elif line.sign != " " and line.release:
            other = "-" if line.sign == "+" else "+"
            if line.download and (other, line.release, line.download) in known:
                line.text = ""  # The line has only moved, or its file's size or date has been added.
            elif line.brief is not None and not {(other, line.release, ""), (" ", line.release, "")} & known:
                line.text = line.brief
    shown = ((header, "".join(_shown(hunk))) for header, hunk in parsed)
    return "".join(f"{header}\n{body}" for header, body in shown if body)


def _parse(hunks: str) -> Iterator[tuple[str, list[_Line]]]:
    _, *parts = re.split(r"(?m)^(@@ \S+ \S+ @@).*\n", hunks)
    for header, body in zip(parts[::2], parts[1::2], strict=True):
        old, new, lines = _Side(), _Side(), []
        for raw in body.removesuffix("\n").split("\n"):
            sign, text = raw[:1] or " ", raw[1:]
            if sign == " ":
                # If the old and the new side put this line under different releases, it counts for neither.
                before, line = old.read(sign, text), new.read(sign, text)
                if before.release != line.release:
                    line.release = ""
                lines.append(line)
            elif sign != "\\":
                lines.append((old if sign == "-" else new).read(sign, text))
        yield header, lines


def _shown(hunk: list[_Line]) -> Iterator[str]:
    """The changed lines, with up to three lines of context that say which package they belong to.

    After a package's new name, the unchanged lines of its entry are shown too, since they now apply to it.
    """
    context: list[str] = []
    last, new_name = "", False
    for line in _without_echoes(hunk):
        if line.starts_entry:
            context = []
        if line.sign != "-" and (line.starts_entry or line.names_package):
            new_name = line.sign == "+" and line.names_package
        text = f"{line.sign}{line.text}\n"
        if not line.text or (text == last and line.text == line.brief):
            continue
        if line.sign != " ":
            yield from (*context[-3:], text)
            context, last = [], text
        elif new_name:
            yield text
            last = text
        elif text not in context[-1:]:
            context.append(text)


def _without_echoes(hunk: list[_Line]) -> Iterator[_Line]:
    """Where a run of changes ends in removed and added lines that are now equal, makes those context."""
    for unchanged, group in groupby(hunk, lambda line: line.sign == " "):
        run = list(group)
        if unchanged:
            yield from run
            continue
        old = [line for line in run if line.sign == "-" and line.text]
        new = [line for line in run if line.sign == "+" and line.text]
        tail = []
        while old and new and old[-1].text == new[-1].text:
            old.pop()
            tail.append(new.pop())
            tail[-1].sign = " "
        yield from (*old, *new, *reversed(tail))
