"""Other people's Markdown, written out again with only the markup that can do no harm on GitHub.

Nothing of the source is passed through. It is parsed, and each piece is written afresh: text escaped, code
between marks that it cannot close. So every block ends where it should, and HTML, images, links, headings,
mentions and references cannot occur.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from codex_workflow.workflow.text import code_block, one_line, printable

_INLINE = MarkdownIt("commonmark", {"html": False})
# Emphasis can nest without limit, so it is kept out of the tree, which is built by recursion.
_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["reference", "inline"])

_WORD = re.compile(r"(\[!\w+\]|[\w@#/][\w@#/.:%?=&+~-]*(?<![.:?]))", re.ASCII)
# GitHub turns these into mentions, links and alerts even when they are escaped, but not inside code.
_AUTOLINKED = re.compile(r"@.|.@|#\d|://|www\.|gh-\d|^\[!", re.IGNORECASE)
_MARKUP = re.compile(r"[\\`*\[\]<>#~&$]|(?<![^\W_])_|_(?![^\W_])")
_OPENS_BLOCK = re.compile(r"^(?=[-+=:|]|\*+(?: |$))|^\d+(?=[.)](?: |$))")
# A code block may name only these languages. GitHub draws some others, such as `mermaid`, and offers to apply
# a `suggestion`.
_COLOURED = re.compile(
    "bash|c|console|cpp|csharp|css|diff|go|html|java|javascript|js|json|jsx|kotlin|php|py|python|ruby|rust|"
    "sh|shell|sql|swift|toml|ts|tsx|typescript|xml|yaml"
)

_Piece = tuple[str, str]  # "text", "code" or "markup", and its content


def blocks(markdown: str) -> str:
    """Rewrites a whole text, and keeps its paragraphs, lists, quotations, tables and code."""
    return _joined(SyntaxTreeNode(_BLOCKS.parse(printable(markdown))).children)


def inline(markdown: str) -> str:
    """Rewrites a text as one line, and keeps its code and emphasis."""
    return _paragraph(one_line(markdown))


def code(text: str) -> str:
    text = one_line(text)
    marks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return text and (f"{marks} {text} {marks}" if "`" in text else f"`{text}`")


def table(rows: Iterable[Iterable[str]]) -> str:
    """The cells must be escaped already. The first row is the head."""
    head, *body = ([cell.replace("|", "\\|") for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def nested(first: str, rest: str, markdown: str) -> str:
    """Nests escaped blocks in a list item or a quotation. `first` starts the first row, `rest` the others."""
    rows = enumerate(markdown.split("\n")) if markdown else ()
    return "\n".join((rest if number else first) + row if row else rest.rstrip() for number, row in rows)


def _joined(nodes: Iterable[SyntaxTreeNode]) -> str:
    return "\n\n".join(filter(None, map(_block, nodes)))


def _block(node: SyntaxTreeNode) -> str:
    match node.type:
        case "paragraph" | "heading":
            return _paragraph(node.children[0].content)
        case "fence" | "code_block":
            language = node.info.strip()
            return code_block(node.content, language if _COLOURED.fullmatch(language) else "")
        case "blockquote":
            return nested("> ", "> ", _joined(node.children))
        case "bullet_list" | "ordered_list":
            return "\n".join(filter(None, map(_block, node.children)))
        case "list_item":
            marker = f"{node.info}{node.markup} "
            return nested(marker, " " * len(marker), _joined(node.children))
        case "table":
            rows = (row for part in node.children for row in part.children)
            return table([inline(cell.children[0].content) for cell in row.children] for row in rows)
    return ""  # a horizontal rule, which has no words


def _paragraph(source: str) -> str:
    pieces = _merged(word for piece in _merged(_pieces(source)) for word in _with_autolinks_as_code(piece))
    written = "".join(_written(kind, text) for kind, text in pieces)
    rows = filter(None, map(str.strip, written.split("\n")))
    return "\n".join(_OPENS_BLOCK.sub(r"\g<0>\\", row) for row in rows)


def _written(kind: str, text: str) -> str:
    if kind == "code":
        return code(text)
    return _MARKUP.sub(r"\\\g<0>", text) if kind == "text" else text


def _pieces(source: str) -> Iterator[_Piece]:
    target = ""
    for token in _INLINE.parseInline(source)[0].children or ():
        match token.type:
            case "text":  # an entity may have spelled a line end or a control character
                yield "text", printable(re.sub(r"\s+", " ", token.content))
            case "code_inline":
                yield ("code", token.content) if token.content.strip() else ("text", " ")
            case "softbreak" | "hardbreak":
                yield "markup", "\n"
            case "link_open":
                target = "" if token.markup == "autolink" else str(token.attrs["href"])
            case "link_close" | "image":
                if shown := token.attrs.get("src", target if token.type == "link_close" else ""):
                    yield from (("text", f"{one_line(token.content)} ("), ("code", str(shown)), ("text", ")"))
            case _:  # emphasis; between underscores it is more likely a name, such as __init__
                yield "text" if "_" in token.markup else "markup", token.markup


def _with_autolinks_as_code(piece: _Piece) -> list[_Piece]:
    if piece[0] != "text":
        return [piece]
    parts = enumerate(_WORD.split(piece[1]))
    return [("code" if number % 2 and _AUTOLINKED.search(part) else "text", part) for number, part in parts]


def _merged(pieces: Iterable[_Piece]) -> list[_Piece]:
    """Joins neighbouring pieces of one kind.

    Two texts that touch could spell a mention together, and two code spans would run their backticks
    together.
    """
    runs = groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0])
    return [(kind, "".join(text for _, text in run)) for kind, run in runs]
