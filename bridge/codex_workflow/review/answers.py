"""Finds the one answer in a model's last message, since some providers do not enforce a schema.

The text is read once from left to right. Trying a JSON parser at each brace would take quadratic time.
"""

import re
from collections.abc import Iterable

from pydantic import ValidationError

from codex_workflow.review.steps import A
from codex_workflow_protocol.base import explain

# Inside an object: all that JSON allows up to the next brace, and that brace.
_TO_BRACE = re.compile(r'(?:"(?:[^"\\\n]|\\.)*+"|[\s\d\[\],:.+eE-]|true|false|null)*+([{}])?')


def answer_in(text: str, kind: type[A]) -> A | str:
    """The answer, or a text that says what is wrong with it.

    A message with two different answers is refused, even if one is broken: that one may be the real one.
    """
    fields = (field.alias or name for name, field in kind.model_fields.items())
    try:
        answers = {
            kind.model_validate_json(candidate, strict=True, by_name=False)
            for candidate in _candidates(text, fields) or [text]
        }
    except ValidationError as error:
        return explain(error) if text.strip() else "it was empty"
    return answers.pop() if len(answers) == 1 else "it held more than one answer"


def _candidates(text: str, fields: Iterable[str]) -> list[str]:
    """The JSON objects, even broken ones, that name one of the fields.

    Drafts in a <think> block are left out, unless the message has nothing else.
    """
    field = re.compile(rf"""["'](?:{"|".join(fields)})["']\s*:""")
    landmark = re.compile(rf'</?think(?:ing)?>|\{{\s*"|{field.pattern}')
    spoken, drafts = list[str](), list[str]()
    # A closing tag turns everything since the previous tag into drafts. If a provider has left out the
    # opening tag, that is everything since the start.
    position = before_thought = 0
    while found := landmark.search(text, position):
        position = _object_end(text, found.start()) if found[0].startswith("{") else found.end()
        if found[0].startswith("</"):
            drafts += spoken[before_thought:]
            del spoken[before_thought:]
            if not (spoken or _more_follows(text, position)):
                return drafts  # the block is all there is
        if found[0].startswith("<"):
            before_thought = len(spoken)
        elif field.search(text, found.start(), position):
            spoken.append(text[found.start() : position])
    return spoken


def _more_follows(text: str, position: int) -> bool:
    return re.compile(r"\S").search(text, position) is not None


def _object_end(text: str, position: int) -> int:
    """Where the object that opens here closes, or stops being JSON."""
    depth = 0
    while step := _TO_BRACE.match(text, position):
        position, depth = step.end(), depth + (1 if step[1] == "{" else -1)
        if not (step[1] and depth):
            break
    return position
