"""Tells a shell command that only shows files or text from one that may run the code under review."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby, pairwise

_LOOKING = {
    *("cat", "echo", "printf", "head", "tail", "nl", "sed", "cut", "tr", "sort", "uniq", "wc", "tee", "less"),
    *("od", "xxd", "hexdump", "strings", "diff", "cmp", "grep", "egrep", "rg", "ls", "tree", "find", "stat"),
    *("file", "cd", "pwd", "which", "true", "false", ":", "set", "export", "exit"),
}
_LOOKING_IN_GIT = {"diff", "show", "log", "blame", "status", "grep", "ls-files", "ls-tree", "cat-file"}
_OPTIONS_WITH_A_VALUE = ("-C", "-c")  # of git, before its subcommand
_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|if|then|else|elif|fi|do|done|while|[!{}]", re.DOTALL)
_HERE_DOCUMENT = re.compile(r"""<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?^\s*\1$""", re.DOTALL | re.MULTILINE)
_SUBSTITUTION = re.compile(r"\$\((?!\()([^()]*)")
_SEPARATORS = ";&|()\n"


def only_looks(script: str) -> bool:
    """False if the script cannot be parsed, or uses any program that is not known only to show things."""
    script = _HERE_DOCUMENT.sub(r"\2", script.replace("\\\n", " "))
    script = re.sub(r"\d?>&\d|&>", " >", script)  # these ampersands end no command
    try:
        commands = [words for text in (script, *_SUBSTITUTION.findall(script)) for words in _commands(text)]
    except ValueError:
        return False
    return bool(commands) and all(map(_looks, commands))


def _commands(script: str) -> Iterator[list[str]]:
    """The words of each simple command, from its program on."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    for is_separator, group in groupby(lexer, lambda word: bool(word) and not word.strip(_SEPARATORS)):
        words = [] if is_separator else [*dropwhile(_BEFORE_A_PROGRAM.fullmatch, group)]
        if words and words[0] != "for" and not words[0].startswith("#"):
            yield words


def _looks(words: Sequence[str]) -> bool:
    program = re.sub(r"^(?:/usr)?/bin/", "", words[0])
    if program == "git":
        pairs = pairwise(words)
        plain = (word for before, word in pairs if before not in _OPTIONS_WITH_A_VALUE and word[:1] != "-")
        return next(plain, "") in _LOOKING_IN_GIT
    return program in _LOOKING and "-exec" not in words
