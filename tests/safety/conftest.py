import json

import pytest

from codex_workflow.testing.answers import review_answer


@pytest.fixture
def review(command, model):
    """Runs the command against a Reviewer that objects to nothing. Returns the view, or the error."""
    model.script = lambda request: review_answer()

    def run(*args, **options):
        done = command("review", "--json", *args, **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return run
