"""From text, bytes or a path to a `Source`, and from there to Python's syntax tree."""

from __future__ import annotations

import ast
import os
import re
import warnings
from _thread import RLock
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import decode_source
from typing import Any

from ..ir.display.diagnostics import error
from ..ir.span import Source, Span

# Warnings about text compiled under this name are dropped, and no others. `catch_warnings`
# would drop those of every thread.
_QUIET_NAME = "<irloom>"
_QUIET_FILTER = ("ignore", None, Warning, re.compile(_QUIET_NAME), 0)

# Early releases of 3.11 and 3.12 count the depth of the tree being built in one variable for all
# threads, and raise SystemError if a finalizer lets another thread parse meanwhile. The lock
# keeps our own threads apart; trying again covers parses that are not ours.
_compiling = RLock()
_ATTEMPTS = 8


def _unlock_in_child() -> None:
    global _compiling
    _compiling = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


def read_source(
    source: str | bytes | os.PathLike[str] | os.PathLike[bytes], filename: str | None = None
) -> Source:
    """The text, with `\\n` line ends and no byte order mark. A `str` is text, never a path."""
    if isinstance(source, str):
        return Source(filename or "<str>", _normalize(source))
    if isinstance(source, os.PathLike):
        filename = filename or os.fsdecode(source)
        with open(source, "rb") as file:
            source = file.read()
    name = filename or "<str>"
    with decoding(source, name):
        return Source(name, decode_source(source))


def _normalize(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")


@contextmanager
def decoding(data: bytes, name: str) -> Iterator[None]:
    """Turns the standard library's refusal to decode the file `name` into a diagnostic."""
    try:
        yield
    except (SyntaxError, UnicodeError, LookupError) as problem:
        # `tokenize` raises a SyntaxError in place of a failure in the first two lines.
        cause = problem.__context__ if isinstance(problem, SyntaxError) else problem
        offset, message = 0, str(problem)[:200]
        if isinstance(cause, UnicodeDecodeError):
            offset = max(data.find(cause.object), 0) + cause.start
            message = f"byte 0x{cause.object[cause.start]:02x} is not {cause.encoding}"
        before = _normalize(data[:offset].decode(errors="replace"))
        at = _character(Source(name, before), len(before))
        raise error("bad-encoding", f"this cannot be read as text: {message}", at=at).help(
            "save it as UTF-8 (not UTF-16), or name its encoding on line 1: `# coding: latin-1`"
        ) from None


def _character(source: Source, index: int) -> Span:
    line = source.text.count("\n", 0, index) + 1
    column = index - source.text.rfind("\n", 0, index)
    return Span(source, line, column, line, column + 1)


def compile_quietly(text: str | ast.Module, flags: int) -> Any:
    """`compile` in "exec" mode, without warnings and safe under threads."""
    with _compiling:
        filters = _warning_filters()
        filters.insert(0, _QUIET_FILTER)
        try:
            for _ in range(_ATTEMPTS):
                try:
                    return compile(text, _QUIET_NAME, "exec", flags, True)
                except SystemError:
                    continue
            return compile(text, _QUIET_NAME, "exec", flags, True)
        finally:
            if _QUIET_FILTER in filters:
                filters.remove(_QUIET_FILTER)


# From 3.14 the filters may belong to the current context.
_warning_filters: Any = getattr(warnings, "_get_filters", partial(getattr, warnings, "filters"))


def parse_tree(source: Source) -> ast.Module:
    """The syntax tree, with the text's own lines and columns even if all of it is indented."""
    try:
        try:
            tree: ast.Module = compile_quietly(source.text, ast.PyCF_ONLY_AST)
        except IndentationError as problem:
            tree = _parse_indented(source, problem)
        return tree
    except (SyntaxError, ValueError) as problem:
        message, at = _describe(source, problem)
    except (RecursionError, MemoryError):
        message, at = "too many nested levels", _longest_statement(source)
    if re.match(r"too many (nested|levels)", message):
        raise error("too-deep", f"Python cannot parse this: {message}", at=at).help(
            "split it into several statements"
        )
    raise error("syntax-error", message, at=at)


def _parse_indented(source: Source, problem: IndentationError) -> ast.Module:
    """Parse the text as the body of an `if`, which leaves its strings and columns alone."""
    text = source.text
    start = re.search(r"^[ \t\f]*[^#\s]", text, re.MULTILINE)
    if start is None or _character(source, start.start()).line != problem.lineno:
        raise problem
    # A first line that holds no code can make room for the `if`.
    added = int(start.start() == 0)
    try:
        tree = compile_quietly(
            "if 1:\n" + (text if added else text.partition("\n")[2]), ast.PyCF_ONLY_AST
        )
    except SyntaxError as inner:
        inner.lineno = (inner.lineno or 1) - added
        inner.end_lineno = inner.end_lineno and inner.end_lineno - added
        inner.msg = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) - added), inner.msg)
        raise
    if len(tree.body) > 1 or tree.body[0].orelse:
        raise problem
    module = ast.Module(tree.body[0].body, [])
    return ast.increment_lineno(module, -1) if added else module


def _describe(source: Source, problem: SyntaxError | ValueError) -> tuple[str, Span]:
    if unreadable := re.search("[\0\ud800-\udfff]", source.text):
        kind = "a null byte" if unreadable[0] == "\0" else "a lone surrogate"
        # The line is about to be shown, and neither character can be.
        shown = Source(source.name, re.sub("[\0\ud800-\udfff]", "\ufffd", source.text))
        return f"source text cannot contain {kind}", _character(shown, unreadable.start())
    if not isinstance(problem, SyntaxError):
        return str(problem), _character(source, 0)
    last_line = source.text.rstrip("\n").count("\n") + 1
    line = min(max(problem.lineno or 1, 1), last_line)
    column = min(max(problem.offset or 1, 1), len(source.line(line)) + 1)
    end = min(problem.end_lineno or line, last_line), problem.end_offset or 0
    return problem.msg, Span(source, line, column, *max(end, (line, column + 1)))


def _longest_statement(source: Source) -> Span:
    """The start of the logical line with most tokens: Python does not say where it gave up."""
    import io
    import tokenize

    best, count, start = (0, (1, 0)), 0, (1, 0)
    layout = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT)
    try:
        for token in tokenize.generate_tokens(io.StringIO(source.text).readline):
            if token.type == tokenize.NEWLINE:
                count = 0
            elif token.type not in layout:
                start = start if count else token.start
                count += 1
                best = max(best, (count, start))
    except (tokenize.TokenError, SyntaxError):
        pass  # What was read so far includes the place where the parser stopped.
    line, column = best[1]
    return Span(source, line, column + 1, line, len(source.line(line)) + 1)
