"""Turning what goes wrong during evaluation into diagnostics at the right text."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable
from itertools import chain
from typing import Any

from ..ir.display.diagnostics import NOTHING, Diagnostic, DiagnosticError, Fix, error
from ..ir.display.spelling import RENAMED_KEYWORDS
from ..ir.expr import describe
from ..ir.listener import Listener
from ..ir.node import NODE_CLASSES
from ..ir.site import Mark, Origin, code_place, is_own_module
from ..ir.span import Span, on_line
from ..ir.traversal import pre_order
from .languages import LANGUAGES
from .namespace import MissingName

Operands = Iterable[tuple[ast.AST, Any]]


def narrow(
    problem: DiagnosticError, origin: Origin, operands: Operands, in_order: bool = False
) -> None:
    """Move an error that is `about` a value to the syntax that gave that value.

    Operands that are `in_order` are a call's. If several are that value, the error's `position`
    says which is meant, or else all of them are underlined.
    """
    culprit, problem.culprit = problem.culprit, NOTHING
    if culprit is NOTHING:
        return
    listed = list(operands)
    if in_order and problem.position is not None:
        listed = listed[problem.position : problem.position + 1]
    equal = [syntax for syntax, value in listed if value is culprit] if in_order else []
    for syntax, value in chain(*(pre_order(pair, lambda p: _members(*p)) for pair in listed)):
        if value is culprit:
            diagnostic = problem.diagnostics[-1]
            diagnostic.span = span = origin.span(syntax)
            if problem.replacement and isinstance(value, str) and span.text[1:-1] == value:
                inside = on_line(span, span.line, span.column + 1, len(value))
                diagnostic.fix = Fix(inside, problem.replacement)
            elif len(equal) > 1:
                last = origin.span(equal[-1])
                ends = last.end_line, last.end_column
                diagnostic.span = Span(span.source_name, span.line, span.column, *ends, span.caller)
            return


class blaming:
    """`with blaming(origin, operands):` narrows an error that leaves the block."""

    __slots__ = ("_operands", "_origin")

    def __init__(self, origin: Origin, operands: Operands) -> None:
        self._origin = origin
        self._operands = operands

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, failure: object, traceback: object) -> None:
        if isinstance(failure, DiagnosticError):
            narrow(failure, self._origin, self._operands)


def _members(syntax: ast.AST, value: object) -> list[tuple[Any, Any]]:
    if isinstance(syntax, ast.Tuple | ast.List) and isinstance(value, tuple | list):
        return paired(syntax.elts, value)
    if isinstance(syntax, ast.Dict) and isinstance(value, dict) and None not in syntax.keys:
        return paired(syntax.values, list(value.values())) + paired(syntax.keys, list(value))
    if isinstance(syntax, ast.Slice) and isinstance(value, slice):
        parts = (syntax.lower, value.start), (syntax.upper, value.stop), (syntax.step, value.step)
        return [part for part in parts if part[0] is not None]
    return []


def paired(nodes: list[Any], values: Any) -> list[tuple[Any, Any]]:
    """Each piece of syntax with its value, unless a `*` makes that unknowable."""
    if len(nodes) != len(values) or any(isinstance(node, ast.Starred) for node in nodes):
        return []
    return list(zip(nodes, values, strict=True))


def attribute_error(
    failure: AttributeError, owner: object, syntax: ast.Attribute, origin: Origin
) -> DiagnosticError:
    if isinstance(failure, MissingName):
        problem = failure.problem()
    else:
        written = origin.span(syntax.value).text
        subject = f"`{written}`" if written.isidentifier() else describe(owner)
        known = [name for name in dir(owner) if not name.startswith("_")]
        problem = error("unknown-attribute", f"{subject} has no attribute `{syntax.attr}`")
        problem.suggest(syntax.attr, known)
    if problem.replacement:
        whole, width = origin.span(syntax), len(syntax.attr)
        name = on_line(whole, whole.end_line, whole.end_column - width, width)
        if name.text == syntax.attr:  # Syntax from a string may have the place of the whole string.
            problem.diagnostics[-1].fix = Fix(name, problem.replacement)
    return problem


def call_error(callee: object, args: Any, kwargs: Any, call: ast.Call, origin: Origin) -> Any:
    """The error for arguments that do not fit the callee's signature; None if they do fit."""
    import inspect

    name = f"`{origin.span(call.func).text[:60]}`"
    if not callable(callee):
        return error("bad-call", f"{name} is not a function, so it cannot be called")
    try:
        signature = inspect.signature(callee)
    except (TypeError, ValueError):
        return None
    try:
        signature.bind(*args, **kwargs)
    except TypeError as mismatch:
        reason = re.sub(r"'(\w+)'", r"`\1`", str(mismatch).partition(". Did")[0])
    else:
        return None
    parameters = signature.parameters
    open_ended = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for keyword in call.keywords:
        if keyword.arg and keyword.arg not in parameters and not open_ended:
            unused = [each for each in parameters if each not in kwargs]
            return _unknown_keyword(name, keyword.arg, origin.span(keyword), unused)
    shown = ", ".join(str(p.replace(annotation=p.empty)) for p in parameters.values())
    return error("bad-call", f"bad call of {name}: {reason}").help(f"it takes ({shown})")


def _unknown_keyword(callee: str, word: str, whole: Span, known: Iterable[str]) -> DiagnosticError:
    span = on_line(whole, whole.line, whole.column, len(word))
    if (new := RENAMED_KEYWORDS.get(word, "")) in known:
        problem = error("old-spelling", f"`{word}=` is an old spelling", at=span)
        problem.diagnostics[0].fix = Fix(span, new) if span.text == word else None
        return problem.help(f"it is now `{new}=`; `irloom upgrade` converts whole files")
    problem = error("unknown-keyword", f"{callee} has no parameter `{word}`", at=span)
    return problem.suggest(word, known)


def diagnose(failure: Exception) -> list[Diagnostic]:
    """The diagnostics for any exception, by default at the text being parsed."""
    if isinstance(failure, DiagnosticError):
        problem = failure
    elif isinstance(failure, RecursionError):
        return error("too-deep", "this is nested too deeply to evaluate").diagnostics
    elif isinstance(failure, MissingName):
        problem = failure.problem()
    elif isinstance(failure, TypeError) and _names_a_node(str(failure)):
        problem = error("run-time-value", "this Python code cannot take a run-time value")
        problem.help("use the language's own function, such as `T.exp` for `np.exp`")
    else:
        problem = error("python-error", f"{type(failure).__name__}: {str(failure)[:500]}")
    if (helper := _innermost_user_frame(failure)) is not None:
        problem.note("raised in this Python code", at=helper)
    return problem.diagnostics


def _names_a_node(message: str) -> bool:
    quoted = set(re.findall(r"'(\w+)'", message))
    return any(cls.__name__ in quoted for cls in NODE_CLASSES.values())


def _innermost_user_frame(failure: Exception) -> Mark | None:
    """Where the user's Python was. A diagnostic does not quote the language's own source."""
    is_diagnostic = isinstance(failure, DiagnosticError)
    homes = {home for _, home in LANGUAGES.values()} - {"__main__"} if is_diagnostic else ()
    found = None
    entry = failure.__traceback__
    while entry is not None:
        frame = entry.tb_frame
        module = str(frame.f_globals.get("__name__"))
        if not is_own_module(module) and module.partition(".")[0] not in sys.stdlib_module_names:
            is_language = module in homes or isinstance(frame.f_locals.get("self"), Listener)
            if not (is_diagnostic and (is_language or entry.tb_next is None)):
                found = frame.f_code, entry.tb_lasti, frame.f_globals
        entry = entry.tb_next
    return Mark(*code_place(*found)) if found else None


def distinct(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """One diagnostic for each mistake, however often its text was expanded, in text order."""
    found: dict[tuple[Any, ...], Diagnostic] = {}
    for diagnostic in diagnostics:
        span = diagnostic.span
        found.setdefault(
            (str(span), span.end_column, diagnostic.code, diagnostic.message), diagnostic
        )

    def position(diagnostic: Diagnostic) -> tuple[int, int]:
        span = (diagnostic.span, *diagnostic.span.callers)[-1]
        return span.line, span.column

    return sorted(found.values(), key=position)
