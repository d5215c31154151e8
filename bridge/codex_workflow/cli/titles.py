"""The title of a plan in Markdown."""

import re

_COMMENTS = re.compile(r"(?:\s*<!--.*?-->)*\s*", re.DOTALL)
# YAML or TOML. It must open with a key; otherwise `---` is only a horizontal rule above the text.
_FRONT_MATTER = re.compile(
    r"(?:---|\+\+\+)[ \t]*\n(?:[ \t]*(?:#.*)?\n)*[\w\"'\[][^\n:=]*[:=\]]"
    r"(?s:.*?)^(?:---|\+\+\+|\.\.\.)[ \t]*$",
    re.MULTILINE,
)
_TITLE_KEY = re.compile(
    r"""^title[ \t]*[:=][ \t]*(?:"(.+)"|'(.+)'|([^\s"'>|#].*?))(?:[ \t]+#.*)?[ \t]*$""", re.MULTILINE
)
_HEADING_MARKS = re.compile(r"^#+|\s#+$")


def title_of(plan: str) -> str:
    """The `title` in the plan's front matter, or else its first line of text."""
    text = _past_comments(plan.removeprefix("\ufeff").replace("\r\n", "\n"))
    if front := _FRONT_MATTER.match(text):
        if title := _TITLE_KEY.search(front[0]):
            return "".join(title.groups(""))
        text = _past_comments(text[front.end() :])
    rows = (row.strip() for row in f"{text}\n{plan}".splitlines() if row.strip("#-=+*_ \t"))
    return _HEADING_MARKS.sub("", next(rows, "")).strip()


def _past_comments(text: str) -> str:
    return _COMMENTS.sub("", text, count=1)
