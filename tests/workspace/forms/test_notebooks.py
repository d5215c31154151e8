"""Notebooks as listings of their cells."""

import json

import pytest

from codex_workflow.workspace.forms.notebooks import cells_of


def code(source, **fields):
    return {"cell_type": "code", "source": source, **fields}


def listing(*cells, **fields):
    notebook = {"nbformat": 4, "metadata": {"kernelspec": {"name": "python3"}}, "cells": cells, **fields}
    return cells_of(b"a.ipynb", json.dumps(notebook).encode())


def test_the_listing():
    cells = code(["é = 1\n", "\n", "é"], metadata={"tags": ["skip"]}), code("# Title", cell_type="markdown")
    expected = 'kernel "python3"\n\ncode cell, tags ["skip"]\n| é = 1\n|\n| é\n\nmarkdown cell\n| # Title\n'
    assert listing(*cells) == expected.encode()


def test_running_it_changes_nothing():
    ran = code(["a\n", "b"], id="x", execution_count=3, outputs=[{"text": "1"}], metadata={"scrolled": True})
    assert listing(ran) == listing(code("a\nb")) != listing(code("a\nc"))


@pytest.mark.parametrize("end", ["\n", "\r", "\u2028", "\f"])
def test_source_cannot_forge_a_heading(end):
    lines = listing(code(f"a{end}{end}markdown cell{end}b\ud800")).decode().splitlines()
    assert "markdown cell" not in lines and lines[-1] == "| b\\ud800"


def test_odd_line_ends_are_told_apart():
    assert listing(code("# a\fb")) != listing(code("# a\nb"))


def test_anything_else_is_not_a_notebook():
    for cell in (code([1]), code(None), code("", cell_type="x"), code("", run="sh"), "text"):
        assert listing(cell) is None
    assert listing(scripts={}) is None and listing(nbformat=3) is None
    for data in (b"", b"import os", b"[" * 100_000, b"\xff"):
        assert cells_of(b"a.ipynb", data) is None
    assert cells_of(b"a.json", b'{"nbformat": 4, "cells": []}') is None
