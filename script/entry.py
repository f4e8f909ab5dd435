"""`parse`: IR from text, a path, a function or a class."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Mapping
from typing import Any

from ..exchange import bridge  # noqa: F401  (it registers TVM's values)
from ..ir.display.diagnostics import DiagnosticError
from ..ir.foreign import adopt
from ..ir.node import Node
from ..ir.site import CURSOR, TextOrigin
from ..ir.span import Source, Span
from ..parser.driver import (
    UNBOUND,
    VERIFYING,
    ClassBody,
    Closure,
    Declared,
    Policy,
    Restricted,
    Scope,
    definitions_in,
    language_named,
    languages_in,
    limits,
    parse_text,
    parse_tree,
    read_source,
)
from . import tirx
from .environment import PACKAGES, PREDEFINED
from .ir import ir_module

IMPLIED_DECORATORS: dict[Any, Callable[[object], bool]] = {}
"""The decorator of each other language that is loaded, with a test for its annotations."""


def parse(
    source: object,
    extra_vars: Mapping[str, Any] | None = None,
    *,
    filename: str | None = None,
    track_span: bool = True,
    check_well_formed: bool = True,
    trusted: bool = False,
    definitions_only: bool = False,
) -> Any:
    """Parse one function or module, from text, a path object, a function or a class.

    A `str` is always text. Text needs no imports, can use the names in `extra_vars`, and can reach
    nothing else unless it is `trusted`. Raises `DiagnosticError`, with every error that was found.
    With `definitions_only`, text is a whole script, of which only the definitions and what they
    need are read.
    """
    if isinstance(source, Node):
        return source
    verifying, cursor = VERIFYING.set(check_well_formed), CURSOR.set(None)
    try:
        if isinstance(source, (str, bytes, os.PathLike)):
            outer = Scope(None, PREDEFINED)
            outer = Scope(outer, dict(extra_vars)) if extra_vars else outer
            given = extra_vars.values() if extra_vars else ()
            policy = Policy(PACKAGES) if trusted else Restricted(PACKAGES, given)
            text = _read(source, filename, trusted)
            tree = _definitions_of(text, outer) if definitions_only else None
            return parse_text(text, outer, policy, track_span, tree=tree)
        return _parse_object(source, dict(extra_vars or {}), track_span)
    except DiagnosticError as problem:
        raise problem.with_traceback(None) from None  # Our frames say nothing about the program.
    finally:
        CURSOR.reset(cursor)
        VERIFYING.reset(verifying)


from_source = parse


def _read(given: Any, filename: str | None, trusted: bool) -> Source:
    """Text over the limit is refused before it is read."""
    size = len(given) if isinstance(given, (str, bytes)) else os.stat(given).st_size
    if size > limits.TEXT_CHARACTERS and not trusted:
        name = filename or ("<str>" if isinstance(given, str | bytes) else os.fsdecode(given))
        problem = limits.exceeded("the size of this text", limits.TEXT_CHARACTERS)
        problem.diagnostics[0].span = Span(Source(name, ""), 1, 1, 1, 2)
        raise problem
    return read_source(given, filename)


def _definitions_of(script: Source, outer: Scope) -> ast.Module:
    def is_language(name: str) -> bool:
        return outer.find(name) is not UNBOUND or language_named(name) is not None

    def has_languages(path: str) -> bool:
        parent, _, name = path.rpartition(".")
        if path in PACKAGES or (parent in PACKAGES and ".script" in parent):
            return True
        return bool(languages_in(path) or hasattr(languages_in(parent), name))

    return definitions_in(parse_tree(script), is_language, has_languages)


def _parse_object(given: object, extra_vars: dict[str, Any], tracked: bool) -> Any:
    if isinstance(given, type):
        body = ClassBody.of(given)
        body.evaluator.origin = TextOrigin(body.evaluator.origin.source, tracked=tracked)
        body.members = {
            name: member.adapted(extra_vars, tracked) if isinstance(member, Declared) else member
            for name, member in body.members.items()
        }
        return ir_module(body)  # type: ignore[call-overload]
    if not hasattr(given, "__code__"):
        found = type(given).__name__
        raise TypeError(f"parse takes text, a path, a function or a class, not {found}")
    closure = Closure.of(given).adapted(extra_vars, tracked)
    closure.in_class = False
    return _implied_decorator(closure)(closure)


def _implied_decorator(closure: Closure) -> Any:
    """A function with no decorator is a kernel, unless an annotation is another language's."""
    for argument in closure.tree.args.args:
        head = adopt(closure.annotation_head(argument), fully=True)
        for decorator, is_its_type in IMPLIED_DECORATORS.items():
            if is_its_type(head):
                return decorator
    attributes = {node.attr for node in ast.walk(closure.tree) if isinstance(node, ast.Attribute)}
    return tirx.prim_func(s_tir=not attributes.isdisjoint(("sblock", "sblock_alloc_buffer")))
