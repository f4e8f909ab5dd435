"""Text as people save and paste it reaches the parser unchanged, or is refused at its place."""

import warnings

import pytest

from irloom.parser.text import parse_tree, read_source
from irloom.script import DiagnosticError


def refusal(source):
    with pytest.raises(DiagnosticError) as caught:
        parse_tree(read_source(source))
    (diagnostic,) = caught.value.diagnostics
    str(caught.value).encode()
    return diagnostic.code, diagnostic.span.line, diagnostic.span.column


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_give_one_text(tmp_path, encoding, newline):
    path = tmp_path / "job.py"
    path.write_bytes(f"é = 1{newline}b = 2{newline}".encode(encoding))
    source = read_source(path)
    assert (source.name, source.text.rstrip("\n")) == (str(path), "é = 1\nb = 2")


@pytest.mark.parametrize("first", ["", "#!/bin/python\r\n", "\n"])
def test_a_coding_cookie_is_obeyed(first):
    text = f"{first}# -*- coding: latin-1-unix -*-\né = 1\n"
    assert read_source(text.encode("latin-1")).text.endswith("\né = 1\n")


@pytest.mark.parametrize("first", ["", "\n", "# comment\n", "  # comment\n\n"])
def test_indented_text_keeps_its_lines_columns_and_strings(first):
    source = read_source(f"{first}    a = 1\n# margin\n    b = '''\n  x'''\n  ")
    value = parse_tree(source).body[1].value
    span = source.span(value)
    assert (span.line, span.column, value.value) == (first.count("\n") + 3, 9, "\n  x")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a = 1\n数组 = = 2\n", ("syntax-error", 2, 6)),
        ("  a = 1\n  b = = 2\n", ("syntax-error", 2, 7)),
        ("a = (1,\n", ("syntax-error", 1, 5)),
        ("a = 1\nb\0", ("syntax-error", 2, 2)),
        ("a = '\ud800'", ("syntax-error", 1, 6)),
        (b"a = 1\r\nb = '\xff'", ("bad-encoding", 2, 6)),
        (b"a = 1\n\nb = 2\nc = '\xff'", ("bad-encoding", 4, 6)),
        ("a = 1".encode("utf-16"), ("bad-encoding", 1, 1)),
        (b"# coding: hex\n", ("bad-encoding", 1, 1)),
        (b"# coding: klingon\n", ("bad-encoding", 1, 1)),
    ],
)
def test_unreadable_text_is_refused_at_its_place(source, expected):
    assert refusal(source) == expected


@pytest.mark.parametrize("text", ["  a = 1\nb = 2\n", "  a = 1\nelse:\n  b = 2\n", "a\n  b\n"])
def test_text_that_is_only_partly_indented_is_refused(text):
    assert refusal(text)[0] == "syntax-error"


@pytest.mark.parametrize(
    "deep", ["(" * 500 + "1" + ")" * 500, "-" * 20_000 + "1"], ids=["brackets", "signs"]
)
def test_nesting_beyond_pythons_limits_is_refused_at_its_line(deep):
    assert refusal(f"a = 1\nb = {deep}\n")[:2] == ("too-deep", 2)


def test_parsing_warns_of_nothing_and_leaves_the_filters_alone():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        before = list(warnings.filters)
        assert parse_tree(read_source(r"a = '\d'")).body[0].value.value == r"\d"
        assert warnings.filters == before
