"""Python text as coloured HTML. Whatever the text holds stays text, of the same length."""

from __future__ import annotations

import re
from functools import cache
from html import escape
from importlib.resources import files
from typing import Any

from pygments import token
from pygments.lexers.python import PythonLexer

from ..printer import script
from .diagnostics import DiagnosticError, plural

MOST_COLOURED = 200_000
"""Characters of one pane that get colours. Lexing is slow, and each colour is an element."""
_MOST_LINES, _MOST_CHARACTERS = 2_000, 200_000  # Of a cell's result.
_UNSHOWABLE = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_DOTTED = re.compile(r"[.\w]+")
_CLASSES = (
    (token.Comment, "comment"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.Name.Decorator, "function"),
    (token.Name.Function, "function"),
    (token.Name.Class, "function"),
)
CLASS = "irloom tex2jax_ignore mathjax_ignore"
"""For the outermost element. A `$` in a program does not start a formula."""


@cache
def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def as_html(text: str) -> str:
    """HTML drops or changes control characters, which would shift every offset after them."""
    return escape(_UNSHOWABLE.sub("\ufffd", text))


def _is_name(kind: Any) -> bool:
    return kind in token.Name


@cache
def _class_of(kind: Any) -> str | None:
    return next((name for family, name in _CLASSES if kind in family), None)


def coloured_lines(text: str, budget: int = MOST_COLOURED) -> list[str]:
    """The HTML of each line. Only the first `budget` characters are coloured."""
    head = text[: max(budget, 0)]
    pieces: list[str] = []
    done = decorator_end = 0
    for start, kind, word in PythonLexer().get_tokens_unprocessed(head):
        end = start + len(word)
        is_call = _is_name(kind) and (text.startswith("(", end) or start < decorator_end)
        if kind is token.Name.Decorator and (dotted := _DOTTED.match(text, end)):
            decorator_end = dotted.end()
        if name := "function" if is_call else _class_of(kind):
            parts = (f'<span class="ir-{name}">{as_html(part)}</span>' for part in word.split("\n"))
            pieces += as_html(text[done:start]), "\n".join(parts)
            done = end
    return ("".join(pieces) + as_html(text[done:])).split("\n")


def representations(node: object) -> dict[str, str]:
    """A node as a cell's result, by MIME type. A very long text is cut short."""
    try:
        whole = script(node)
    except DiagnosticError as problem:
        whole = f"# {node!r}: {problem.diagnostics[0].message}"
    text = "\n".join(whole[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES])
    if rest := whole[len(text) :]:
        more = plural(max(rest.count("\n"), 1), "more line")
        text += f"\n# ... and {more}: `.script()` and `.explore()` have them all"
    body = "\n".join(coloured_lines(text, len(text)))
    style = f"<style>{asset('code.css')}</style>"
    html = f'<div class="{CLASS} irloom-code">{style}<pre tabindex="0">{body}</pre></div>'
    return {"text/plain": text, "text/html": html}
