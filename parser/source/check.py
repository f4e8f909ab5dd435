"""Checking a text against the running code.

Most texts compile to the very code that is running. Where a host compiles in pieces or without
columns, the two are compared by what their instructions say and where they point.
"""

from __future__ import annotations

import ast
import builtins
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import CodeType, FunctionType
from typing import Any

from ..free_names import parameters_of
from ..text import compile_quietly
from ..walking import split_attributes
from .bytecode import (
    POSTPONED_ANNOTATIONS,
    Fact,
    annotator,
    facts,
    facts_by_line,
    has_borrowed_annotations,
    has_columns,
    position_of,
    written_name,
)
from .freshness import load_of
from .rewriting import is_rewritten, keeps_what_is_written, stays_in_place
from .site import Site
from .texts import UNREADABLE, Scope, Text, runs_inside

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_MOVABLE = ("attribute", "call")


def compiles_to(text: Text, code: CodeType) -> bool:
    """Whether the text gives exactly this code, positions and all nested code included."""
    return any(code == each and _same_places(code, each) for each in text.counterparts(code))


def _same_places(code: CodeType, other: CodeType) -> bool:
    return code.co_linetable == other.co_linetable  # The first releases of 3.11 leave it out of ==.


def agrees(text: Text, node: Scope, site: Site) -> bool:
    """Whether nothing in the running code contradicts this definition."""
    margin = _body_margin(text, node, site)
    return margin is not None and (
        site.function is None or _signature_agrees(text, node, site, site.function, margin)
    )


def uncompiled(node: Scope | ast.Module) -> list[ast.AST]:
    """The statements of functions that the compiler leaves out, in whole or in part."""
    dropped = (ast.AnnAssign, ast.Assert) if sys.flags.optimize else ast.AnnAssign
    is_function = not isinstance(node, ast.ClassDef | ast.Module)
    functions = [node] if is_function else [n for n in ast.walk(node) if type(n) is ast.FunctionDef]
    return [inner for each in functions for inner in ast.walk(each) if isinstance(inner, dropped)]


def unverifiable(node: Scope | ast.Module, site: Site) -> list[ast.AST]:
    """The parts of a definition that leave no trace in the code and the values at hand."""
    parts: list[ast.AST] = []
    function = site.function
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and function and not site.frames:
        if not site.code.co_flags & POSTPONED_ANNOTATIONS and not _annotation_code(site):
            kept = {} if has_borrowed_annotations(function) else function.__annotations__
            parts += [
                annotation
                for name, annotation in _annotations(node).items()
                if name not in kept or not gives(annotation, kept[name], site.globals)
            ]
        parts += [value for value in _defaults(node) if not isinstance(value, ast.Constant)]
    return parts + uncompiled(node)


def gives(syntax: ast.expr, value: object, namespace: Mapping[str, Any]) -> bool:
    """Whether the syntax is a literal or a dotted name that is seen to stand for the value."""
    root, attributes = split_attributes(syntax)
    if not isinstance(root, ast.Name):
        try:
            return not attributes and repr(ast.literal_eval(syntax)) == repr(value)
        except (TypeError, ValueError):
            return False
    found = namespace.get(root.id, getattr(builtins, root.id, syntax))
    for name in attributes:
        found = getattr(found, "__dict__", {}).get(name, syntax)
    return found is value


def _body_margin(text: Text, node: Scope, site: Site) -> int | None:
    """How many columns a host has cut off the text, as marimo does. None if the code differs."""
    code = site.code
    counterparts = text.counterparts(code)
    if len(counterparts) > 1 and isinstance(node, ast.Lambda) and has_columns(code):
        counterparts = [each for each in counterparts if runs_inside(each, node)]
    for compiled in counterparts:
        if code == compiled and _same_places(code, compiled):
            return 0
        written, running = facts(compiled), facts(code)
        key = _key_for(code, compiled)
        for margin in dict.fromkeys([0, _first_offset(written, running)]):
            moved = _indented(running, margin)
            if list(map(key, written)) == list(map(key, moved)) or (
                is_rewritten(text, node, code)
                and keeps_what_is_written(written, moved, node)
                # A module is compiled from its file, but other code may be from any text.
                and (_is_in_own_file(site) or stays_in_place(written, moved, node))
            ):
                return margin
    return None


def _is_in_own_file(site: Site) -> bool:
    namespace = site.globals
    return load_of(namespace) is not None and namespace.get("__file__") == site.code.co_filename


def _first_offset(written: list[Fact], running: list[Fact]) -> int:
    columns = {(kind, value, at[0]): at[1] for kind, value, at in reversed(running) if at[1] > 0}
    for kind, value, at in written:
        if at[1] > 0 and (kind, value, at[0]) in columns:
            return at[1] - columns[kind, value, at[0]]
    return 0


def _indented(found: Sequence[Fact], margin: int) -> list[Fact]:
    if not margin:
        return list(found)
    return [
        Fact(kind, value, (at[0], at[1] + margin, at[2], at[3] + margin) if at[3] > 0 else at)
        for kind, value, at in found
    ]


# Signatures


def _signature_agrees(
    text: Text, node: Scope, site: Site, function: FunctionType, margin: int
) -> bool:
    assert not isinstance(node, ast.ClassDef)
    if not (_strings_agree(node, function) and _defaults_agree(node, function)):
        return False
    written = [*_annotations(node).values()]
    holders = _annotation_code(site)
    if site.frames:
        written += _defaults(node)
        holders = [site.frames[0].f_code]
    if not written or not holders or compiles_to(text, holders[0]):
        return True
    # The signature runs in the enclosing code, all the rest of which is free to differ.
    compiled = text.counterparts(holders[0]) if not site.frames else text.compiled(site.code)
    expected, running = _facts_in(compiled, written, 0), _facts_in(holders, written, margin)
    key = _key_for(site.code, *compiled[:1])
    if set(map(key, expected)) == set(map(key, running)):
        return True
    # Without columns, the signature cannot be told from the rest of its line.
    if not has_columns(site.code):
        return set(map(key, expected)) <= set(map(key, running))
    # Hooks that check types evaluate annotations again, in the body but at the same positions.
    return is_rewritten(text, node, site.code) and keeps_what_is_written(expected, running, node)


def _annotation_code(site: Site) -> list[CodeType]:
    annotate = site.function and annotator(site.function)
    own = annotate is not None and annotate.__code__.co_filename == site.code.co_filename
    return [annotate.__code__] if annotate and own else []


def _annotations(node: _Function) -> dict[str, ast.expr]:
    found = {each.arg: each.annotation for each in parameters_of(node) if each.annotation}
    returns = getattr(node, "returns", None)
    return {**found, "return": returns} if returns else found


def _defaults(node: _Function) -> list[ast.expr]:
    return [*node.args.defaults, *filter(None, node.args.kw_defaults)]


def _strings_agree(node: _Function, function: FunctionType) -> bool:
    """The function itself knows which annotations it has, and the text of those not evaluated."""
    postponed = function.__code__.co_flags & POSTPONED_ANNOTATIONS
    if has_borrowed_annotations(function) or (not postponed and annotator(function)):
        return True
    written = _annotations(node)
    kept = {written_name(name): value for name, value in function.__annotations__.items()}
    if len(kept) != len(written):
        return False
    for name, annotation in written.items():
        value = kept.get(name)
        if not isinstance(value, str):
            continue
        if postponed and not _reads_as(value, annotation):
            return False
        if not postponed and isinstance(annotation, ast.Constant) and annotation.value != value:
            return False
    return True


def _reads_as(string: str, annotation: ast.expr) -> bool:
    string = re.sub(r"\b_\w+", lambda name: written_name(name[0]), string)
    try:
        tree = compile_quietly(f"[{string}]", ast.PyCF_ONLY_AST)
        return ast.unparse(tree.body[0].value.elts[0]) == ast.unparse(annotation)
    except (*UNREADABLE, IndexError):
        return False


def _defaults_agree(node: _Function, function: FunctionType) -> bool:
    """Literal defaults are folded into one tuple, which has no position of its own."""
    written = _defaults(node)
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    if len(written) != len(values):
        return False
    for default, value in zip(written, values, strict=True):
        literal = default.operand if isinstance(default, ast.UnaryOp) else default
        if isinstance(literal, ast.Constant):
            try:
                if repr(ast.literal_eval(default)) != repr(value):
                    return False
            except ValueError:
                continue
    return True


def _facts_in(codes: Iterable[CodeType], parts: list[ast.expr], margin: int) -> list[Fact]:
    """The facts that start inside one of the parts, from code at any depth."""
    found = []
    for code in codes:
        by_line = facts_by_line(code)
        for part in parts:
            place = position_of(part)
            for line in range(place[0], place[2] + 1):
                found += [
                    fact
                    for fact in _indented(by_line.get(line, ()), margin)
                    if fact.kind not in ("layout", "parameters")
                    and (place[:2] <= fact.position[:2] < place[2:] or not has_columns(code))
                ]
    return found


# Comparing facts


def _key(fact: Fact) -> tuple[object, ...]:
    kind, value, position = fact
    # Where a method call over several lines starts depends on what the module imports.
    return kind, value, position[2:] if kind in _MOVABLE else position


def _line_key(fact: Fact) -> tuple[object, ...]:
    return fact.kind, fact.value, None if fact.kind in _MOVABLE else fact.position[0]


def _key_for(*codes: CodeType) -> Callable[[Fact], tuple[object, ...]]:
    """What facts are compared by. Bytecode cached under `-X no_debug_ranges` has only lines."""
    return _key if all(map(has_columns, codes)) else _line_key
