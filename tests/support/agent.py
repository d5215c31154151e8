"""One agent that works in one real repository, and calls the real server."""

from dataclasses import dataclass

import pytest

from codex_workflow.testing.answers import plan_answer
from codex_workflow.testing.client import Refused


@dataclass
class Agent:
    spawn: object
    model: object
    cwd: str
    workflow_id: str | None = None
    bridge: object = None

    def call(self, name, *replies, **params):
        self.bridge = self.bridge or self.spawn()
        self.model.enqueue(*replies)
        view = self.bridge.call(f"workflow/{name}", **params)
        self.workflow_id = view["id"]
        return view

    def plan(self, **plan):
        return self.call(
            "start", plan_answer(**plan), cwd=self.cwd, task="Add a mean function. No new modules."
        )

    def review(self, *replies, **params):
        """The next round, or a `review_only` if there is no workflow yet."""
        if self.workflow_id is None:
            return self.review_only(*replies, **params)
        return self.call(
            "review", *replies, workflowId=self.workflow_id, implementationSummary="Done", **params
        )

    def review_only(self, *replies, **params):
        return self.call(
            "reviewOnly", *replies, **{"cwd": self.cwd, "implementationSummary": "Done"} | params
        )

    def do(self, name, *replies, **params):
        return self.call(name, *replies, workflowId=self.workflow_id, **params)

    def refused(self, action, *args, **params):
        with pytest.raises(Refused) as caught:
            action(*args, **params)
        return caught.value

    def restart(self):
        self.bridge.close()
        self.bridge = None

    @property
    def prompt(self):
        """Of the latest review turn."""
        return next(request for request in reversed(self.model.requests) if request.kind == "review").prompt
