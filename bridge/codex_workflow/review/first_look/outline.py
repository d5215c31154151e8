"""Where a file's functions and types are, by ast-grep's parsers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from codex_workflow.workspace.copy import reading
from codex_workflow.workspace.copy.slot import Copy

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_SCRIPT = (
    "function_declaration generator_function_declaration method_definition arrow_function function_expression"
)
_TYPED = f"{_SCRIPT} class_declaration interface_declaration type_alias_declaration"
# For each group of file suffixes: the language, and the kinds of node that define something.
_LANGUAGES = {
    "py pyi": ("python", "function_definition class_definition"),
    "js mjs cjs jsx": ("javascript", f"{_SCRIPT} class_declaration"),
    "ts mts cts": ("typescript", _TYPED),
    "tsx": ("tsx", _TYPED),
    "go": ("go", "function_declaration method_declaration type_spec"),
    "rs": ("rust", "function_item struct_item enum_item"),
    "java": ("java", "method_declaration constructor_declaration class_declaration"),
    "cs": ("csharp", "method_declaration constructor_declaration class_declaration"),
    "c": ("c", "function_definition"),
    "h cc cpp cxx hpp": ("cpp", "function_definition"),
    "rb": ("ruby", "method singleton_method class"),
    "php": ("php", "function_definition method_declaration class_declaration"),
    "kt kts": ("kotlin", "function_declaration class_declaration"),
    "swift": ("swift", "function_declaration class_declaration"),
    "scala": ("scala", "function_definition class_definition"),
    "lua": ("lua", "function_declaration"),
    "sh bash": ("bash", "function_definition"),
}
_BY_SUFFIX = {suffix: language for suffixes, language in _LANGUAGES.items() for suffix in suffixes.split()}
_FAMILIES = ("js mjs cjs jsx ts mts cts tsx vue svelte", "c h cc cpp cxx hpp", "java kt kts scala")
_PROSE = re.compile("string|comment")
_MAX_FILE_BYTES = 400_000  # a megabyte takes a tenth of a second
_TYPES = ("class", "interface", "type", "struct", "enum")


class Definition(NamedTuple):
    name: str  # empty for a function that has none
    first: int
    last: int
    is_function: bool


class Parsed(NamedTuple):
    lines: Sequence[str] = ()
    definitions: Sequence[Definition] = ()  # an outer definition comes before those inside it
    root: "SgNode | None" = None

    def is_code(self, line: int, name: str) -> bool:
        """Whether `name` stands on that line as a name, and not only in a comment or a string."""
        if self.root is None:
            return True
        nodes = self.root.find_all(regex=f"^{name}$")
        return any(node.range().start.line + 1 == line and not _PROSE.search(node.kind()) for node in nodes)


def related_suffixes(path: str) -> list[str]:
    """The suffixes of the files whose code can use this one's."""
    suffix = path.rpartition(".")[2]
    return next((family.split() for family in _FAMILIES if suffix in family.split()), [suffix])


def parse(copy: Copy, path: str) -> Parsed:
    """Empty for a file that is too large or has no parser. ast-grep has no build for Windows on Arm."""
    if path.rpartition(".")[2] in _BY_SUFFIX and find_spec("ast_grep_py"):
        with suppress(OSError, reading.BadRequest):
            if len(text := reading.text_of(copy, path)) <= _MAX_FILE_BYTES:
                return _parsed(path, text)
    return Parsed()


def _parsed(path: str, text: str) -> Parsed:
    from ast_grep_py import SgRoot

    language, kinds = _BY_SUFFIX[path.rpartition(".")[2]]
    root, found = SgRoot(text, language).root(), []
    for node in root.find_all(any=[{"kind": kind} for kind in kinds.split()]):
        named, parent = node.field("name"), node.parent()
        if not named and (declarator := node.field("declarator")):  # C and C++
            named = declarator.find(regex=r"^\w+$")
        if not named and parent and parent.kind() in ("variable_declarator", "public_field_definition"):
            named = parent.field("name")
        lines = node.range().start.line + 1, node.range().end.line + 1
        found.append(Definition(named.text() if named else "", *lines, not node.kind().startswith(_TYPES)))
    return Parsed(text.removesuffix("\n").split("\n"), found, root)
