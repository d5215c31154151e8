"""Counts a turn's tool calls and time against its budget.

Most calls show as an item. Some do not: a script that runs no command, a poll, and a call that Codex rejects.
But Codex reports token usage after each response of the model. So a response that showed no item counts as
one call, unless it turns out to be the answer.
"""

import math

import trio

from codex_workflow.codex.values import Budget, Json

_NO_CALL = ("userMessage", "agentMessage", "reasoning", "plan", "contextCompaction")


class Meter:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._ends_at = trio.current_time() + budget.seconds
        self._shown = False  # whether the current response has been charged for an item
        self._owed = False  # the last response showed no item, and is charged if another follows it

    @property
    def deadline(self) -> float:
        return -math.inf if self._budget.commands < 0 else self._ends_at

    def item_started(self, item: Json) -> None:
        if item["type"] not in _NO_CALL:
            self._budget.commands -= 1
            self._shown = True

    def response_ended(self, may_be_answer: bool) -> None:
        unseen = not self._shown
        if self._owed:  # another response followed, so the last one was not the answer after all
            self._budget.commands -= 1
        if unseen and not may_be_answer:
            self._budget.commands -= 1
        self._shown, self._owed = False, unseen and may_be_answer

    def stop(self) -> None:
        """What Codex reports while the turn is being stopped is not charged."""
        self._budget.seconds = self._ends_at - trio.current_time()
        self._budget = Budget()
