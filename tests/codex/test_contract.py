"""What we send agrees with the schema that the bundled Codex generates for its own protocol."""

import json
import os
import subprocess

import jsonschema
import pytest
import trio

from codex_workflow.codex import failures, rpc
from codex_workflow.codex.link import codex_command
from codex_workflow.review.tools import ServedTools
from tests.support.codex_calls import Heard, ask, ask_once, spec
from tests.support.memory_codex import Gate


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    command = [*codex_command(None), "app-server", "generate-json-schema", "--experimental", "--out", folder]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"CODEX_HOME": str(folder)})
    return lambda name: json.loads(next(folder.rglob(f"{name}.json")).read_bytes())


def params_names(requests):
    """The name of each method's params type."""
    shapes = (variant["properties"] for variant in requests["oneOf"])
    return {
        shape["method"]["enum"][0]: shape.get("params", {}).get("$ref", "").rpartition("/")[2]
        for shape in shapes
    }


async def test_every_request_fits_and_has_no_unknown_field(client, autojump_clock, memory, schema):
    async def run_a_command(turn):
        turn.item("commandExecution", completed=False, command="sleep 9")
        return Gate()

    memory.enqueue(run_a_command)
    await client.choose_model(None, None, "low")
    async with client.thread(spec()) as thread:
        with trio.move_on_after(1):
            await ask(thread)
    async with client.thread(spec(), thread.id) as thread:
        await thread.recall("key", Heard())
    await ask_once(client, spec(durable=False, tools=ServedTools(None, None)))
    await client.delete_thread(thread.id)
    await client.prove(spec().sandbox)
    assert "thread/backgroundTerminals/clean" in memory.calls
    requests = schema("ClientRequest")
    names, definitions = params_names(requests), requests["definitions"]
    for method, params in memory.requests:
        shape = definitions[names[method]] if names[method] else {}  # one that takes no parameters
        closed = shape | {"definitions": definitions, "additionalProperties": False}
        jsonschema.Draft7Validator(closed).validate(params)


def test_every_refusal_fits(schema):
    names = params_names(schema("ServerRequest"))
    for method, result in rpc._REFUSALS.items():
        jsonschema.validate(result, schema(names[method].replace("Params", "Response")))


def test_every_error_code_exists(schema):
    codes = json.dumps(schema("ErrorNotification")["definitions"]["CodexErrorInfo"])
    assert [
        code for code in (*failures._BY_CODE, *failures._TRANSPORT_CODES) if f'"{code}"' not in codes
    ] == []
