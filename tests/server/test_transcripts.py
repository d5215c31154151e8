"""Replays tests/fixtures/transcripts against the spawned server, and validates it against schemas/."""

import json

import jsonschema
import pytest
from referencing import Registry, Resource

from tests.support.paths import ROOT

_SCHEMA = (ROOT / "schemas/models.schema.json").read_bytes()
MODELS = Resource.from_contents(json.loads(_SCHEMA))
# An MCP result is a view less the fields that say nothing.
TRIMMED = Resource.from_contents(
    json.loads(_SCHEMA, object_hook=lambda node: {k: v for k, v in node.items() if k != "required"})
)
METHODS = {
    method["name"]: method for method in json.loads((ROOT / "schemas/openrpc.json").read_bytes())["methods"]
}
TOOLS = {method["x-tool"]: method for method in METHODS.values() if "x-tool" in method}


def validate(value, schema, models=MODELS):
    jsonschema.validate(value, schema, registry=Registry().with_resource("models.schema.json", models))


def validate_params(method, params):
    properties = {param["name"]: param["schema"] for param in method["params"]}
    required = [param["name"] for param in method["params"] if param["required"]]
    validate(params, {"properties": properties, "required": required, "additionalProperties": False})


def validate_exchange(request, response):
    if "result" not in response:
        return
    params, result = request.get("params", {}), response["result"]
    if method := METHODS.get(request["method"]):
        validate_params(method, params)
        validate(result, method["result"]["schema"])
    elif request["method"] == "tools/call" and "structuredContent" in result and not result["isError"]:
        validate_params(TOOLS[params["name"]], params["arguments"])
        validate(result["structuredContent"], TOOLS[params["name"]]["result"]["schema"], TRIMMED)


def match(expected, actual, names):
    """The names with any new bindings, or None if `actual` does not fit."""
    if "$ABSENT" in (expected, actual):
        return names if expected == actual else None
    if isinstance(expected, str) and expected.startswith("$"):
        return names | {expected: actual} if names.get(expected, actual) == actual else None
    if isinstance(expected, dict) and isinstance(actual, dict):
        pairs = [(value, actual.get(key, "$ABSENT")) for key, value in expected.items()]
    elif isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        pairs = zip(expected, actual, strict=True)
    else:
        return names if expected == actual else None
    for pair in pairs:
        names = names and match(*pair, names)
    return names


def as_list(message):
    return sorted(message, key=lambda m: str(m.get("id"))) if isinstance(message, list) else [message]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/fixtures/transcripts/*.jsonl")), ids=lambda p: p.stem
)
def test_transcript(path, bridge, model, repo):
    names, requests, responses, notifications = {"$CWD": str(repo.path)}, {}, [], []

    def read():
        message = bridge.read()
        if "method" not in message or "id" in message:
            responses.append(message)
            return
        notifications.append(message)
        if method := METHODS.get(message["method"]):
            validate_params(method, message["params"])

    for line in path.read_text(encoding="utf-8").splitlines():
        [(kind, value)] = json.loads(line).items()
        if kind == "send":
            text = json.dumps(value)
            for name, bound in names.items():
                text = text.replace(json.dumps(name), json.dumps(bound))
            requests |= {
                sent["id"]: sent for sent in as_list(json.loads(text)) if "method" in sent and "id" in sent
            }
            bridge.write(text.encode())
        elif kind == "sendText":
            bridge.write(value.encode())
        elif kind == "model":
            model.enqueue(value)
        elif kind == "write":
            for file, content in value.items():
                repo.write(file, content)
        elif kind == "notified":
            while not (found := next(filter(None, (match(value, n, names) for n in notifications)), None)):
                read()
            names = found
        elif kind == "expect":
            while not responses:
                read()
            actual = responses.pop(0)
            assert type(actual) is type(value)
            names = match(as_list(value), as_list(actual), names)
            assert names, f"expected {value}, got {actual}"
            for response in as_list(actual):
                validate_exchange(requests.get(response["id"]), response)
        else:
            assert kind == "note"

    rest, _ = bridge.process.communicate()
    assert not responses and all("method" in json.loads(line) for line in rest.splitlines())
    assert bridge.process.returncode == 0


def test_the_schemas_refuse_a_wrong_view():
    with pytest.raises(jsonschema.ValidationError):
        validate({"phase": "done"}, METHODS["workflow/status"]["result"]["schema"])
