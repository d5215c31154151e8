import pytest

from tests.mutations.catalog import mutations
from tests.support.paths import ROOT


@pytest.mark.parametrize("mutation", mutations(), ids=lambda mutation: mutation.rule)
def test_a_mutation_still_fits_the_source_and_names_tests_that_exist(mutation):
    source = mutation.path(ROOT).read_text(encoding="utf-8")
    compile(mutation.applied_to(source), mutation.file, "exec")
    assert mutation.tests
    for test in mutation.tests:
        file, _, name = test.partition("::")
        assert f"def {name or 'test_'}" in (ROOT / file).read_text(encoding="utf-8")
