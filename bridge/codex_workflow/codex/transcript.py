"""Reads a thread's items, to tell which prompts the model still has, what it answered, and what to show.

Live notifications and history that is read back from disk go through the same `Transcript`. History does not
show where each response of the model ends, so a passing remark can look like the answer. `keep_answers_of`
drops those.
"""

import shlex
from contextlib import suppress

from codex_workflow.codex.values import Json
from codex_workflow.workflow.text import one_line
from codex_workflow_protocol.views import Reproduction

_LINE_LENGTH = 300


class Transcript:
    def __init__(self) -> None:
        self._intact: dict[str, bool] = {}  # by key: whether all that was sent is still there verbatim
        self._answers: dict[str, tuple[str, str]] = {}  # by key: the turn's id and its answer
        # By the command's id: the key of the prompt that it ran for, and its item.
        self._commands: dict[str, tuple[str | None, Json]] = {}
        self._key: str | None = None  # of the current turn's prompt
        self._candidate = ""  # the message that is the answer, unless the model goes on working
        self._candidates_response_ended = False
        # A summary replaces all that came before it, so counting them tells what the model had at any point.
        self._summaries = self._at_turn_start = self._at_answer = 0
        # By key: the count of summaries when its turn began, and when the prompt arrived.
        self._at_prompt: dict[str, tuple[int, int]] = {}

    @property
    def has_prompts(self) -> bool:
        return bool(self._intact)

    @property
    def has_last_word(self) -> bool:
        """Whether the running turn would have an answer if it ended now."""
        return bool(self._candidate)

    def keys_from(self, key: str) -> list[str]:
        """The keys of the prompts sent under `key` or under `key.anything`, oldest first."""
        return [each for each in self._intact if f"{each}.".startswith(f"{key}.")]

    def commands_from(self, key: str) -> list[Reproduction]:
        """The commands that ran for those prompts, but for any that only read, searched or listed files."""
        keys = self.keys_from(key)
        return [
            Reproduction(command=_script(item["command"]), output=item.get("aggregatedOutput") or "")
            for under, item in self._commands.values()
            if under in keys and not _only_looks(item)
        ]

    def command_ended(self, item: Json) -> None:
        """Only now does the item have the command's output."""
        if item["id"] in self._commands:
            self._commands[item["id"]] = self._commands[item["id"]][0], item

    def holds(self, key: str, with_earlier: bool = False) -> bool:
        """Whether the next turn would see this prompt word for word; `with_earlier`, those before it too."""
        if not (keys := self.keys_from(key)):
            return False
        return self._intact[keys[0]] and self._summaries_before(keys[0], with_earlier) == self._summaries

    def summarised_before_answer(self, key: str, with_earlier: bool) -> bool:
        """Whether the model had only a summary of those prompts when it last answered."""
        keys = self.keys_from(key)
        return bool(keys) and self._at_answer > self._summaries_before(keys[0], with_earlier)

    def _summaries_before(self, key: str, with_earlier: bool) -> int:
        at_turn_start, at_arrival = self._at_prompt[key]
        return at_turn_start if with_earlier else at_arrival

    def answer_to(self, key: str) -> str | None:
        """The final answer, if the latest turn under `key` completed with one."""
        return self._answers[key][1] if key in self._answers else None

    def keep_answers_of(self, turn_ids: set[str]) -> None:
        self._answers = {key: (turn, text) for key, (turn, text) in self._answers.items() if turn in turn_ids}

    def summarised(self) -> None:
        """Note that the model has a summary in place of the prompts so far, or will by its next turn."""
        self._intact = dict.fromkeys(self._intact, False)

    def add(self, item: Json) -> None:
        match item["type"]:
            case "userMessage":
                self._key, self._candidate = item.get("clientId"), ""
                if self._key is not None:
                    self._intact.setdefault(self._key, True)
                    self._at_prompt.setdefault(self._key, (self._at_turn_start, self._summaries))
                    self._answers.pop(self._key, None)
            case "contextCompaction":
                self._summaries += 1
                self.summarised()
            case "agentMessage" if _is_final(item):
                self._candidate, self._at_answer = item["text"], self._summaries
                self._candidates_response_ended = False
            case "reasoning":
                pass
            case _:  # the model went on working, so what it said before was not its last word
                self._candidate = ""
                if item["type"] == "commandExecution":
                    self._commands[item["id"]] = self._key, item

    def response_ended(self) -> None:
        """Note the end of one response of the model. Only a message in its last response is the answer.

        A call that Codex rejects shows no item. A further response is then the only sign that the model went
        on working. The caller does not report a response that is a summary.
        """
        if self._candidates_response_ended:
            self._candidate = ""
        self._candidates_response_ended = True

    def end_turn(self, turn: Json) -> str:
        """The turn's answer: empty unless it completed with one."""
        if (turn.get("error") or {}).get("codexErrorInfo") == "contextWindowExceeded":
            self.summarised()
        answer = self._candidate if turn["status"] == "completed" else ""
        if self._key is not None and answer:
            self._answers[self._key] = turn["id"], answer
        self._key, self._candidate, self._at_turn_start = None, "", self._summaries
        return answer


def _is_final(message: Json) -> bool:
    return message.get("phase") in ("final_answer", None) and message.get("delivery") != "async"


def _only_looks(command: Json) -> bool:
    """Whether the command only read, searched or listed files. Codex labels any other action `unknown`."""
    actions = command.get("commandActions")
    return bool(actions) and all(action["type"] != "unknown" for action in actions or ())


def _script(command: str) -> str:
    """What the model wrote. Codex reports it quoted, as the last argument of a shell."""
    with suppress(ValueError, IndexError):
        return shlex.split(command)[-1]
    return command


def activity(item: Json) -> str:
    """One line for a person watching, or nothing."""
    match item["type"]:
        # Under an output schema, models write their interim remarks in it too.
        case "agentMessage" if not _is_final(item) and not item["text"].lstrip().startswith(("{", "```")):
            text = item["text"]
        case "commandExecution":
            text = "; ".join(map(_action, item.get("commandActions") or [item]))
        case "dynamicToolCall" if item["tool"] == "history":
            text = "Reading the history"
        case "dynamicToolCall" if isinstance(given := item.get("arguments"), dict):
            kind = {"read_file": "read", "search": "search"}.get(item["tool"], "listFiles")
            path = given.get("path")
            text = _action(
                {"type": kind, "name": str(path), "path": path, "query": str(given.get("pattern"))}
            )
        case "contextCompaction":
            text = "Summarising the thread to fit the model's context"
        case _:
            return ""
    return activity_line(text)


def activity_line(text: str) -> str:
    return one_line(text[: 4 * _LINE_LENGTH], _LINE_LENGTH)


def _action(action: Json) -> str:
    match action:
        case {"type": "read", "name": str(name)}:
            return f"Reading {name}"
        case {"type": "search", "query": str(query)}:
            return f"Searching for {query}"
        case {"type": "listFiles"}:
            return f"Listing {action.get('path') or 'files'}"
    return f"Running {action['command']}"
