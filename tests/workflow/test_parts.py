"""What a partial review may leave for later, and how many rounds the next part has."""

import pytest

from codex_workflow.testing.answers import met, review_answer, statuses
from codex_workflow.workflow import parts
from codex_workflow_protocol.answers import ReviewAnswer
from codex_workflow_protocol.views import Criterion
from tests.support.workflow_loop import CYCLES, new_workflow
from tests.support.workflow_records import after, request


@pytest.mark.parametrize(("partial", "status"), [(True, "later"), (False, "unmet")])
def test_only_a_part_leaves_a_criterion_for_later(partial, status):
    answer = ReviewAnswer.model_validate(review_answer(criteria=statuses("later", "C1")))
    assert [each.status for each in parts.as_asked(answer, request(partial=partial)).criteria] == [status]


@pytest.mark.parametrize(("met_before", "rounds"), [(0, CYCLES), (1, 1)])
def test_a_part_brings_fresh_rounds_only_if_it_meets_more_than_any_before_it(met_before, rounds):
    record = after(review_answer(criteria=met("C1")), record=new_workflow("criterion", cycle_limit=1))
    record, granted = parts.rounds_after_part(record.with_allowance(most_met=met_before), CYCLES)
    assert (granted, record.allowance.most_met) == (rounds, 1)


@pytest.mark.parametrize(("status", "count"), [("later", 2), ("dropped", 1), ("waived", 1)])
def test_a_part_counts_while_it_has_a_criterion(status, count):
    criteria = Criterion(id="C1", text="One.", part=1), Criterion(id="C2", text="Two.", part=2, status=status)
    assert parts.count_of(criteria) == count
