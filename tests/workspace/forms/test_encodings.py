"""Text that declares its encoding."""

import codecs

import pytest

from codex_workflow.workspace.forms.encodings import decoded


@pytest.mark.parametrize(
    "text, codec",
    [
        ("#!/bin/python\n# -*- coding: gbk -*-\n中文\n", "gbk"),
        ("# encoding: Windows-31J\n表\n", "cp932"),
        (";; -*- coding: euc-jp-unix -*-\nあ\n", "euc_jp"),
        ("é\n" * 2000 + "/* vim: set fenc=latin1 : */\n", "iso8859-1"),
        ("<?xml version='1.0' encoding='KOI8-R'?><a>я</a>", "koi8-r"),
        ('<html>\n<META content="text/html; charset=Shift_JIS">表', "shift_jis"),
        ('@charset "windows-1252";\n/* € */', "cp1252"),
        ("é\r\n", "utf-16"),
    ],
    ids=lambda value: value[:12],
)
def test_a_declaration_is_followed(text, codec):
    assert decoded(text.encode(codec)) == (text.encode(), codec)


@pytest.mark.parametrize("codec", ["gbk", "utf-16-le"])
def test_an_attribute_goes_first(codec):
    text = "# coding: latin-1\n中文é\n"
    assert decoded(text.encode(codec), codec) == (text.encode(), codec)


@pytest.mark.parametrize(
    "data, declared",
    [
        ("# coding: latin-1\né\n".encode(), "gbk"),
        (b"caf\xe9\n", None),
        (b"\n\n# coding: latin-1\n\xe9", None),
        (b"# coding: gbk\n\xff\xff", None),
        (b"# coding: unicode_escape\n\\x41\xe9", None),
        (b"# coding: cp037 \xe9", None),
        (b"echo \xe9\n", "cp037"),
        (b"echo \xe9", "utf-16-le"),
        (b"\xe9\0", "latin-1"),
        *((b"\xe9", name) for name in ("zlib", "rot13", "unheard-of", "a\0", "undefined")),
        (codecs.BOM_UTF16_LE + b"\necho one\necho two\necho three\n", None),
    ],
)
def test_nothing_else_is_decoded(data, declared):
    assert decoded(data, declared) is None
