"""An API key that is only in the environment."""

import pytest

from codex_workflow.testing.answers import review_answer
from codex_workflow.testing.model import Shell
from tests.support.openai_service import API_KEY, token

# A process's variables can be read from its children too.
SHOW_VARIABLES = "echo shown; env; cat /proc/[0-9]*/environ | tr '\\0' '\\n' | grep _KEY | rev"


@pytest.mark.parametrize(("variable", "via"), [("CODEX_API_KEY", "websocket"), ("OPENAI_API_KEY", "http")])
def test_it_works_and_reaches_only_the_service(agent, machine, service, model, doctor, variable, via):
    machine.env |= {variable: API_KEY + "\n", "CODEX_WORKFLOW_LOG_LEVEL": "debug"}
    machine.env["CODEX_WORKFLOW_CHECKS"] = f"{{show = '''{SHOW_VARIABLES}'''}}"
    service.websockets = via == "websocket"
    view = agent.review(Shell(SHOW_VARIABLES), review_answer())
    assert view["phase"] == "passed" and service.served == [(via, API_KEY)] * 2
    assert doctor()["login"]["detail"] == f"the API key in {variable}"
    agent.restart()
    files = (path for path in machine.folder.rglob("*") if path.is_file())
    spellings = (API_KEY.encode(), API_KEY[::-1].encode())  # backwards, no masking of ours can hide a leak
    assert [path for path in files if any(key in path.read_bytes() for key in spellings)] == []
    if view["access"] == "run":
        assert "shown" in model.requests[-1].tool_outputs[-1] and "shown" in view["checks"][0]["output"]


def test_codexs_own_variable_comes_first(agent, machine):
    machine.env |= {"CODEX_API_KEY": API_KEY, "OPENAI_API_KEY": "another"}
    assert agent.review(review_answer())["phase"] == "passed"


def test_a_stored_login_comes_before_it(agent, machine, service):
    machine.env |= {"CODEX_API_KEY": API_KEY, "OPENAI_API_KEY": API_KEY}
    machine.log_in("plus")
    agent.review(review_answer())
    assert service.served == [("websocket", token("first"))]


def test_it_does_not_stand_in_for_a_login_that_has_expired(agent, machine, service):
    machine.env["OPENAI_API_KEY"] = API_KEY
    machine.log_in("plus")
    service.accepted = {API_KEY}
    assert agent.refused(agent.review).kind == "not_logged_in" and not service.served


@pytest.mark.parametrize("file", ["requirements.toml", "managed_config.toml"])
def test_it_is_withheld_from_a_codex_that_must_store_it(agent, machine, file):
    machine.env["CODEX_API_KEY"] = API_KEY
    machine.administer(file, 'cli_auth_credentials_store = "file"')
    assert "cli_auth_credentials_store" in str(agent.refused(agent.review))
    assert not (machine.codex_home / "auth.json").exists()


def test_it_is_not_used_where_keys_are_forbidden(agent, machine, service):
    machine.env["CODEX_API_KEY"] = API_KEY
    machine.configure('forced_login_method = "chatgpt"')
    assert "API key login is disabled" in str(agent.refused(agent.review)) and not service.served
