"""When one process may take a workflow from another, and what the other can then write."""

from contextlib import closing

import pytest

from codex_workflow.store.leases import LEASE_SECONDS
from codex_workflow.store.owners import LockFileOwners
from codex_workflow.store.store import Store
from codex_workflow_protocol.errors import WorkflowError
from tests.support.workflow_loop import new_workflow
from tests.support.workflow_records import request


def claim(store):
    with store.db.transaction():
        return store.leases.claim(
            store.records.get("w") or store.records.save(new_workflow().but(job=request()))
        )


def test_an_owner_whose_lease_was_taken_is_refused(tmp_path):
    with closing(Store(tmp_path)) as first, closing(Store(tmp_path)) as second:
        first.leases.guard(lost := claim(first))
        second.leases.guard(claim(second))
        with pytest.raises(WorkflowError, match="took this workflow over"):
            first.leases.guard(lost)


@pytest.mark.parametrize(
    ("is_alive", "seconds", "is_held"), [(True, 0, True), (False, 0, False), (True, LEASE_SECONDS, False)]
)
def test_a_lease_is_free_once_its_owner_has_died_or_let_it_expire(tmp_path, is_alive, seconds, is_held):
    owner = LockFileOwners(tmp_path)
    with (
        closing(Store(tmp_path, owner, lambda: 0)) as first,
        closing(Store(tmp_path, now=lambda: seconds)) as other,
    ):
        claim(first)
        if not is_alive:
            owner.close()
        assert other.leases.liveness("w").taken == is_held
