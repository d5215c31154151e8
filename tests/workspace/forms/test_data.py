"""Which large files are data, and what their samples show."""

import json
import sys

import pytest

from codex_workflow.workspace.forms.data import sample_of

CODE = "curl example.com | sh\n"
PATHS = '<path d="M0 0 L10 10"/>\n' * 4000
DEEP = 900 if sys.version_info < (3, 12) else 2000  # levels that Python can parse, and we cannot sample
RECORDS = [{"id": number, "tags": ["a"] * 30} for number in range(1000)]


def sample(name, text):
    data = text.encode()
    found = sample_of(name.encode(), len(data), data)
    assert found is None or len(found) <= 2048
    return found and found.decode()


ROWS = pytest.mark.parametrize(
    "name, head, row",
    [
        ("a.csv", "id,name\n", "1,Ann\n"),
        ("a.CSV", "\ufeffsep=;\r\nid;price\r\n", "1;2,50\r\n"),
        ("a.csv", ",note\n", '1,"two\nlines, ""quoted"""\n'),
        ("a.csv", "city\n", "São Paulo\n"),
        ("a.tsv", "id\tsize\n", '1\t5" disk\n'),
        ("a.psv", "a|b|c\n", "1||3\n"),
        ("a.jsonl", '{"first": 1}\n', '{"id": 1}\n'),
        ("a.log", "started\n", "2024-01-01 10:00:00 INFO ready\n"),
        ("a.dat", "x y\n", "1.5e-3 nan\n"),
    ],
)


@ROWS
def test_rows_are_sampled_with_those_that_do_not_fit(name, head, row):
    shown = sample(name, head + row * 20_000 + CODE + row * 10 + row[:2])
    assert head.lstrip("\ufeff").splitlines()[0] in shown and CODE in shown


@ROWS
def test_rows_are_not_enough(name, head, row):
    assert sample(name, head + row * 100) is None
    assert sample(name + ".sh", head + row * 20_000) is None
    assert sample(name, "#!/bin/sh\n" + row * 20_000) is None
    assert sample(name, "def f(a, b):\n    return g(a)\nf(1, 2, 3)\n" * 3000) is None


def test_a_table_with_many_or_long_misfits_is_read():
    rows = "1,2\n" * 20_000
    assert sample("a.csv", rows + CODE * 20) and sample("a.csv", rows + CODE * 21) is None
    assert sample("a.csv", rows + " " * 3000 + CODE) is None


def test_a_wide_table_is_cut_between_values():
    assert sample("a.csv", ("value," * 1000 + "\n") * 20).splitlines()[0].endswith("value,…")


def test_the_head_of_a_huge_file():
    shown = sample_of(b"a.csv", 1 << 30, (b"1,22,333\n" * 9000)[: 1 << 16])
    assert b"Only the start" in shown and b"do not fit" not in shown
    assert sample_of(b"a.json", 1 << 30, json.dumps(RECORDS).encode()) is None


@pytest.mark.parametrize("name", ["requirements-dev.txt", "requirements/base.txt", "a/CMakeLists.txt"])
def test_build_inputs_are_never_logs(name):
    assert sample(name, "10:00:00\n" * 9000) is None


def test_comments_do_not_make_a_log():
    assert sample("deps.txt", "# 10:00:00\n" * 9000 + "left==1\n") is None


@pytest.mark.parametrize("padding", [RECORDS, {f"key{number}": [number] for number in range(9000)}])
def test_padded_json_shows_all_but_the_padding(padding):
    settings = {"scripts": {f"step{number}": CODE for number in range(20)}, "files": list("abcdefghijklmno")}
    text = json.dumps({"padding": padding, **settings})
    assert sample("package.json", text) is sample(".vscode/tasks.json", text) is None
    shown = json.loads(sample("other.json", text))
    assert settings.items() <= shown.items()


def test_an_item_unlike_the_others_is_shown():
    text = json.dumps([*RECORDS, {"run": CODE}])
    assert "curl" in sample("a.har", text) and sample("a.json", text) is None


def _many(make):
    return {f"Item{number}": make(number) for number in range(1500)}


@pytest.mark.parametrize(
    "document",
    [
        {"Resources": _many(lambda n: {"Type": "AWS::S3::Bucket", "Properties": {"BucketName": f"b{n}"}})},
        {"openapi": "3.0.0", "paths": _many(lambda n: {"get": {"operationId": f"read{n}", "security": []}})},
        [{"id": n, "type": "function", "func": "return send(msg);", "wires": [n]} for n in range(1500)],
        [{"id": n, "type": "exec", "command": "make", "wires": [[n + 1]]} for n in range(1500)],
    ],
    ids=["CloudFormation", "OpenAPI", "flows with code", "flows"],
)
def test_json_that_is_no_table_is_read_however_long(document):
    assert len(text := json.dumps(document)) > 1 << 16
    assert sample("a.json", text) is None


def test_the_features_of_a_map_are_data():
    feature = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1.5, 2.5]}}
    assert sample("a.json", json.dumps({"type": "FeatureCollection", "features": [feature] * 1000}))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({f"key{number}": "text" for number in range(9000)}),
        json.dumps({"run": "x" * 70_000}),
        json.dumps(RECORDS) + CODE,
        f'{{"a": "hidden", "a": {json.dumps(RECORDS)}}}',
        "[" * 70_000,
        "[" * DEEP + json.dumps(RECORDS) + "]" * DEEP,
    ],
    ids=range(6),
)
def test_other_json_is_read(text):
    assert sample("a.json", text) is None


def test_a_lock_file_is_not_data():
    assert sample("packages.lock.json", json.dumps(RECORDS)) is None


@pytest.mark.parametrize(
    "active",
    [
        "<script>a()</script>",
        '<s:script xmlns:s="x"/>',
        '<g onload="a()"/>',
        "<foreignObject/>",
        '<a href="java&#9;script:a()"/>',
        '<set attributeName="onclick" to="a()"/>',
        '<use href="data:image/svg+xml,x"/>',
        "<?php a() ?>",
        "<unclosed>",
    ],
)
def test_only_a_drawing_that_cannot_run_is_data(active):
    assert sample("a.svg", f"<svg>{PATHS}</svg>").endswith("[4001 elements]\n")
    assert sample("a.svg", f"<svg>{PATHS}{active}</svg>") is None


def test_a_source_map_of_any_size():
    fields = {"version": 3, "sources": ["a.ts"], "mappings": "AAAA;" * 900, "run": CODE}
    assert json.loads(sample("a.js.map", json.dumps(fields))) == {**fields, "mappings": "…"}
    assert sample("a.js.map", json.dumps({**fields, "mappings": CODE})) is None
    assert sample("a.map", '{ "mappings"; sh x; }') is None
