"""Reads a shell command for what its `git commit` or `git push` would take, and fails closed.

A command in which `git` is followed by that verb must have one of two forms, or it is `Unclear`:

- The words are only text for programs that run nothing, as in `rg git push` or `git stash push`.
- It has one plain call, as in `cd app && git push origin topic | tail`, and nothing else acts until it ends.

So a name that the lists below lack only refuses a harmless command. Scripts and aliases are not seen.
"""

import os
import re
from itertools import pairwise
from typing import NamedTuple

_RUNS_CODE = r"`|\$\("
# `"$(cat <<'EOF' ... EOF)"`, which is how agents write a text of several lines.
_LONG_TEXT = r""""\$\(cat <<-? ?'(?P<mark>\w+)'\n(?>.*?\n\t*(?P=mark)\n)\s*\)\""""
_QUOTED = rf"""{_LONG_TEXT}|\$'(?:\\.|[^'\\])*'|'[^']*'|"(?:\\.|(?!{_RUNS_CODE})[^"\\])*"|\\."""
_TOKEN = re.compile(
    r"""(?:[ \t]|\\\n|#[^\n]*)+|<<-?[ \t]*(?P<quote>['"]?)(?P<document>\w+)(?P=quote)"""
    r"|(?P<redirection>(?:\d*[<>]+&?|&>+)[ \t]*)?"
    rf"""(?P<word>(?:{_QUOTED}|(?!{_RUNS_CODE})[^\s;&|()<>'"\\])+)|(?P<end>&&|\|[|&]?|[;&\n])""",
    re.DOTALL,
)

# These three match the start of a command's words, each of which is followed by a NUL.
_GIT = (
    r"(?:(?:GIT_(?:AUTHOR_\w+|COMMITTER_\w+|EDITOR|PAGER|SSH_COMMAND|TERMINAL_PROMPT|TRACE)|LANG|LC_ALL|TZ)"
    r"=[^\0]*\0)*(?:[^\0=]*/)?git(?:\.exe)?\0"
    r"(?:-C\0[^\0]*\0|-c\0(?:user|commit|color)\.[^\0]*\0|--no-pager\0|-P\0)*"
)
_ONLY_READS = (
    r"(?:echo|printf|cat|head|tail|tee|grep|rg|sort|wc|ls|man|true)\0"
    rf"|{_GIT}(?:status|log|show|diff|grep|help|rev-parse|rev-list|cat-file)\0"
)
_RUNS_NOTHING = (
    rf"{_ONLY_READS}|gh\0(?:pr|issue)\0|{_GIT}(?:add|branch|checkout|commit|merge|push|stash|switch|tag)\0"
)

# For each verb: the options with which it takes nothing, and those that do not change which content it takes,
# first those that stand alone and then those whose value is the next word.
_OPTIONS = {
    "commit": (
        r"-h|--help|--dry-run",
        r"-[qvsn]+|-[qvsn]*[mFS].+|-S|--(message|file|author|date|fixup|squash|trailer|cleanup|gpg-sign)=.*"
        r"|--(amend|quiet|verbose|signoff|reset-author|allow-empty(-message)?|(no-)?(edit|verify|gpg-sign))",
        r"-[qvsn]*[mFC]|--(message|file|author|date|fixup|squash|trailer|cleanup)",
    ),
    "push": (
        r"-h|--help|--dry-run|-n",
        r"-[qvufd]+|--(force-with-lease|push-option)=.*|--(quiet|verbose|set-upstream|delete|atomic"
        r"|force(-with-lease|-if-includes)?|follow-tags|porcelain|progress|(no-)?verify)",
        r"-o|--push-option",
    ),
}


class Unclear(Exception):
    """What git would take cannot be told, because of `piece`. `folder` is where git would run, if known."""

    def __init__(self, piece: str, folder: str | None = None) -> None:
        self.piece, self.folder = piece, folder


class GitCall(NamedTuple):
    folder: str
    revisions: list[str]  # what a push names; empty for a commit, and for a push of git's default


class _Command(NamedTuple):
    text: str  # as it was written, with its here-documents
    words: list[str]  # without quotes and redirections
    end: str  # the operator that follows it

    def match(self, pattern: str) -> re.Match[str] | None:
        return re.match(pattern, "".join(f"{word}\0" for word in self.words))

    def split_after(self, verb: str) -> tuple[list[str], list[str]]:
        """The words up to git's verb, and its arguments. Both are empty if this is not such a call."""
        length = found[0].count("\0") if (found := self.match(rf"{_GIT}{verb}\0")) else 0
        return self.words[:length], self.words[length:] if length else []


def mentions(text: str, verb: str) -> bool:
    git = re.search(r"(?:\\n|(?<![\w.-]))git(?:\.exe)?(?![\w./-])", text)
    return bool(git and re.search(rf"(?<![\w./-]){verb}(?![\w./-])", text[git.end() :]))


def git_call(line: str, verb: str, folder: str) -> GitCall | None:
    """The line's one plain call of `verb`, or None if it has no call. Raises `Unclear` otherwise."""
    commands, call = _commands(line), None
    for at, command in enumerate(commands):
        lead, arguments = command.split_after(verb)
        if not lead:
            _check_is_only_text(command, verb, commands[at + 1 :])
        elif not _takes_nothing(verb, arguments):
            if call:
                raise Unclear(command.text)
            _check_runs_alone(commands[at:])
            folder = _folder_after(commands[:at], folder)
            for option, value in pairwise(lead):
                folder = _entered(folder, value, command) if option == "-C" else folder
            call = GitCall(folder, _revisions(verb, arguments, folder))
    return call


def _commands(line: str) -> list[_Command]:
    """The simple commands of a line. A subshell or a substitution is unclear."""
    commands: list[_Command] = []
    words: list[str] = []
    documents = []  # those whose text begins on the next line, each with the index of its command
    line, text, at = f"{line}\n", "", 0
    while at < len(line):
        if not (token := _TOKEN.match(line, at)):
            raise Unclear(line[at:])
        at = token.end()
        if token["end"]:
            commands.append(_Command(text, words, token["end"]))
            text, words = "", []
        elif token["document"] or token["word"]:
            text += f" {token[0]}"
        if token["document"]:
            documents.append((len(commands), token))
        elif token["word"] and not token["redirection"]:
            words.append(re.sub(_QUOTED, _unquoted, token["word"], flags=re.DOTALL))
        while documents and token["end"] == "\n":
            index, opening = documents.pop(0)
            body = re.compile(rf"(?:.*\n)*?\t*{opening['document']}\n").match(line, at)
            if not body or (not opening["quote"] and re.search(_RUNS_CODE, body[0])):
                raise Unclear(line[opening.start() :])
            commands[index] = commands[index]._replace(text=f"{commands[index].text}\n{body[0]}")
            at = body.end()
    return [command for command in commands if command.text]


def _unquoted(found: re.Match[str]) -> str:
    return found[0][1] if found[0].startswith("\\") else found[0][1:-1]


def _check_is_only_text(command: _Command, verb: str, later: list[_Command]) -> None:
    """A later command could run what this one prints or writes, as in `echo git push | sh`."""
    is_other_verb = command.match(_GIT) and command.match(_RUNS_NOTHING)
    if mentions(command.text.partition("git")[2] if is_other_verb else command.text, verb):
        for each in (command, *later):
            if not each.match(_RUNS_NOTHING):
                raise Unclear(each.text)


def _check_runs_alone(commands: list[_Command]) -> None:
    """Whatever runs at the same time as the first command may only read."""
    for before, command in pairwise(commands):
        if before.end not in ("|", "|&", "&"):
            return
        if not command.match(_ONLY_READS):
            raise Unclear(command.text)


def _folder_after(commands: list[_Command], folder: str) -> str:
    """Each `cd` must come first, where it is sure to run. The other commands may only read."""
    while commands and commands[0].match(r"cd\0[^\0]+\0$") and commands[0].end in ("&&", ";", "\n"):
        folder, commands = _entered(folder, commands[0].words[1], commands[0]), commands[1:]
    for command in commands:
        if not command.match(_ONLY_READS):
            raise Unclear(command.text)
    return folder


def _entered(folder: str, name: str, command: _Command) -> str:
    if not os.path.isdir(path := os.path.join(folder, os.path.expanduser(name))):
        raise Unclear(command.text)
    return path


def _without_values(verb: str, arguments: list[str]) -> list[str]:
    words, kept = iter(arguments), []
    for word in words:
        if re.fullmatch(_OPTIONS[verb][2], word):
            next(words, None)
        else:
            kept.append(word)
    return kept


def _takes_nothing(verb: str, arguments: list[str]) -> bool:
    words = _without_values(verb, arguments)
    return "--no-dry-run" not in words and any(re.fullmatch(_OPTIONS[verb][0], word) for word in words)


def _revisions(verb: str, arguments: list[str], folder: str) -> list[str]:
    words = _without_values(verb, arguments)
    operands = [word for word in words if not re.fullmatch("|".join(_OPTIONS[verb][:2]), word, re.DOTALL)]
    for word in operands:
        if verb == "commit" or re.search(r"^-|[$*?{]|^\+?:$", word):
            raise Unclear(word, folder)
    deletes = "-d" in words or "--delete" in words
    # Git tells a pre-push hook of a deletion in the same way.
    return [("" if deletes else each.lstrip("+").partition(":")[0]) or "(delete)" for each in operands[1:]]
