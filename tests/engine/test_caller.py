"""Who is taken to be at the terminal."""

import pytest

from codex_workflow.engine.caller import at_console
from codex_workflow.workflow.sessions import HOST_VARIABLES


@pytest.mark.parametrize("variable", [None, *HOST_VARIABLES])
def test_a_command_under_a_hosts_variable_is_an_agents(monkeypatch, variable):
    for name in HOST_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    if variable:
        monkeypatch.setenv(variable, "1")
    assert (at_console().person, at_console().in_shell) == (not variable, bool(variable))
