"""The oracle of `week` holds for seeded weeks, and objects to each known kind of false pass."""

import pytest

from codex_workflow.engine import presenting
from codex_workflow.review import pinning
from codex_workflow.review.verification import Verifier
from tests.everyday.week import Broken, play


@pytest.mark.parametrize("seed", [0, 25, 64, 73, 79])
def test_the_oracle_holds(tmp_path, seed):
    play(tmp_path.resolve(), seed)


def trust_a_pass_after_a_failed_review(monkeypatch):
    moved = presenting.moved_since_verdict

    async def unless_failed(services, record):
        return None if record.error else await moved(services, record)

    monkeypatch.setattr(presenting, "moved_since_verdict", unless_failed)


def compare_only_the_files_that_were_read(monkeypatch):
    differing = Verifier.differing

    def only_read(verifier, passed):
        return (path for path in differing(verifier, passed) if path in passed.coverage.reviewed)

    monkeypatch.setattr(Verifier, "differing", only_read)


def forget_the_blockers_of_other_workflows(monkeypatch):
    monkeypatch.setattr(pinning, "inherited", lambda *arguments: ())


@pytest.mark.parametrize(
    ("mutate", "steps", "rule"),
    [
        (trust_a_pass_after_a_failed_review, "edit passing edit failing", "no pass is fresh"),
        (compare_only_the_files_that_were_read, "edit commit move passing stage", "verify passes no part"),
        (
            forget_the_blockers_of_other_workflows,
            "plan edit blocking plan edit passing",
            "no blocker vanishes",
        ),
    ],
)
def test_the_oracle_objects_to_a_false_pass(tmp_path, monkeypatch, mutate, steps, rule):
    play(tmp_path.resolve() / "sound", 0, steps.split())
    mutate(monkeypatch)
    with pytest.raises(Broken, match=rule):
        play(tmp_path.resolve() / "mutated", 0, steps.split())
