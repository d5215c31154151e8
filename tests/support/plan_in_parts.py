"""A plan of three parts, and the Reviewer's verdicts on them."""

from codex_workflow.testing.answers import plan_answer, review_answer, statuses

CRITERIA = [{"id": f"C{n}", "text": f"Step {n} is done.", "part": n} for n in (1, 2, 3)]


def verdict(*words, **fields):
    """Each word is the status of one criterion."""
    criteria = [entry for n, word in enumerate(words, 1) for entry in statuses(word, f"C{n}")]
    return review_answer(criteria=criteria, **fields)


class Plan:
    def __init__(self, bridge, model, repo, criteria=CRITERIA):
        self._bridge, self._model = bridge, model
        model.enqueue(plan_answer(criteria=criteria))
        self.first = bridge.call("workflow/start", sessionId="agent", cwd=str(repo.path), task="Three steps.")
        self.id = self.first["id"]

    def call(self, method, *replies, **params):
        self._model.enqueue(*replies)
        return self._bridge.call(f"workflow/{method}", sessionId="agent", workflowId=self.id, **params)

    def review(self, *replies, **params):
        return self.call("review", *replies, implementationSummary="Done.", **params)

    @property
    def prompt(self):
        return next(request for request in reversed(self._model.requests) if request.kind == "review").prompt
