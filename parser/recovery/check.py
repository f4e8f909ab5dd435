"""Checking a text against the running code.

Most texts compile to the very code that is running. Where a host compiles in pieces or an import
hook rewrites, the two are compared by what their instructions say and where they point.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FunctionType
from typing import Any

from ..text import compile_quietly
from .bytecode import (
    POSTPONED_ANNOTATIONS,
    Fact,
    Position,
    annotator,
    facts,
    facts_by_line,
    written_name,
)
from .site import Site
from .texts import UNREADABLE, Scope, Text, runs_inside

_LAYOUT = ("flow", "other")
_VARIABLES = ("load", "store", "delete")

# typeguard turns `x += y` into a call of `operator.iadd`.
_IN_PLACE = {
    "+=": "iadd",
    "-=": "isub",
    "*=": "imul",
    "/=": "itruediv",
    "//=": "ifloordiv",
    "%=": "imod",
    "**=": "ipow",
    "@=": "imatmul",
    "<<=": "ilshift",
    ">>=": "irshift",
    "&=": "iand",
    "|=": "ior",
    "^=": "ixor",
}


def compiles_to(text: Text, code: CodeType) -> bool:
    """Whether the text gives exactly this code, positions and all nested code included."""
    return any(code == each and _same_places(code, each) for each in text.counterparts(code))


def _same_places(code: CodeType, other: CodeType) -> bool:
    return code.co_linetable == other.co_linetable  # The first releases of 3.11 leave it out of ==.


def agrees(text: Text, node: Scope, site: Site) -> bool:
    """Whether nothing in the running code contradicts this definition."""
    return _body_agrees(text, node, site.code) and (
        site.function is None or _signature_agrees(text, node, site, site.function)
    )


def unverifiable(node: Scope | ast.Module, site: Site) -> list[ast.AST]:
    """The parts of a definition that leave no trace in the code at hand."""
    parts: list[ast.AST] = []
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not site.frames:
        if not site.code.co_flags & POSTPONED_ANNOTATIONS and not _annotation_code(site):
            parts += _annotations(node).values()
        parts += [value for value in _defaults(node) if not isinstance(value, ast.Constant)]
    dropped = (ast.AnnAssign, ast.Assert) if sys.flags.optimize else ast.AnnAssign
    return parts + [inner for inner in ast.walk(node) if isinstance(inner, dropped)]


def _body_agrees(text: Text, node: Scope, code: CodeType) -> bool:
    counterparts = text.counterparts(code)
    if len(counterparts) > 1 and isinstance(node, ast.Lambda):
        counterparts = [each for each in counterparts if runs_inside(each, node)]
    return any(
        (code == each and _same_places(code, each)) or _facts_agree(facts(each), facts(code), node)
        for each in counterparts
    )


# Signatures


def _signature_agrees(text: Text, node: Scope, site: Site, function: FunctionType) -> bool:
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
    expected, running = _facts_in(compiled, written), _facts_in(holders, written)
    return _facts_agree(expected, running, node)


def _annotation_code(site: Site) -> list[CodeType]:
    annotate = site.function and annotator(site.function)
    own = annotate is not None and annotate.__code__.co_filename == site.code.co_filename
    return [annotate.__code__] if annotate and own else []


def _annotations(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> dict[str, ast.expr]:
    given = node.args
    every = *given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg
    found = {each.arg: each.annotation for each in every if each and each.annotation}
    returns = getattr(node, "returns", None)
    return {**found, "return": returns} if returns else found


def _defaults(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> list[ast.expr]:
    return [*node.args.defaults, *filter(None, node.args.kw_defaults)]


def _strings_agree(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, function: FunctionType
) -> bool:
    """The function itself knows which annotations it has, and the text of those not evaluated."""
    postponed = function.__code__.co_flags & POSTPONED_ANNOTATIONS
    if not postponed and annotator(function):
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


def _defaults_agree(
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, function: FunctionType
) -> bool:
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


def _facts_in(codes: Iterable[CodeType], parts: list[ast.expr]) -> list[Fact]:
    """The facts that start inside one of the parts, from code at any depth."""
    found = []
    for code in codes:
        by_line = facts_by_line(code)
        for part in parts:
            place = _place(part)
            for line in range(place[0], place[2] + 1):
                found += [
                    fact
                    for fact in by_line.get(line, ())
                    if place[:2] <= fact.position[:2] < place[2:] and fact.kind not in _LAYOUT
                ]
    return found


# Comparing facts


def _place(node: Any) -> Position:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _keys(found: Iterable[Fact]) -> set[tuple[str, object, int, int]]:
    # The start of a call or attribute that spans lines depends on what the module imports.
    return {(kind, value, *position[2:]) for kind, value, position in found if kind != "other"}


def _facts_agree(written: list[Fact], running: list[Fact], node: Scope) -> bool:
    """Whether the running code is what was written, or that with a hook's additions."""
    if _keys(written) == _keys(running) and _lines(written) == _lines(running):
        return _all_anchored(written, running, node)
    added_names = _names(running) - _names(written)
    return (
        bool(added_names)
        and _all_anchored(written, running, node)
        and next(_missing(written, running, node), None) is None
    )


def _lines(found: list[Fact]) -> set[int]:
    return {fact.position[0] for fact in found if fact.position[1:] != (0, fact.position[0], 0)}


def _names(found: list[Fact]) -> set[object]:
    return {fact.value for fact in found if fact.kind in _VARIABLES}


def _all_anchored(written: list[Fact], running: list[Fact], node: Scope) -> bool:
    """Hooks give what they add the position of something written. Deleted text leaves none."""
    ends = {fact.position[2:] for fact in written}
    places = {fact.position for fact in written}
    loose = [
        fact for fact in running if fact.position not in places and min(fact.position[1::2]) >= 0
    ]
    if loose:
        places.update(_place(inner) for inner in ast.walk(node) if hasattr(inner, "lineno"))
    return all(
        position in places
        or position[1::2] == (0, 0)
        or (
            kind not in _VARIABLES and position[0] != node.lineno and _moved(position, ends, places)
        )
        for kind, _, position in loose
    )


def _moved(position: Position, ends: set[tuple[int, int]], places: set[Position]) -> bool:
    """Whether this is a method call over several lines, whose start moves to the method's name."""
    return position[2:] in ends and any(
        place[2:] == position[2:] and place[0] < position[0] for place in places
    )


def _missing(written: list[Fact], running: list[Fact], node: Scope) -> Iterator[Fact]:
    """The written facts that rewritten code has no sign of."""
    present = _keys(running)
    taken = {(fact.kind, fact.position) for fact in running}
    on_line = {(fact.kind, fact.value, fact.position[0]) for fact in running}
    lines, names = _lines(running), _names(running)
    nodes = list(ast.walk(node))
    literals = {_place(inner) for inner in nodes if isinstance(inner, ast.Constant)}
    assertions = {
        line: range(inner.lineno, _place(inner)[2] + 1)
        for inner in nodes
        if isinstance(inner, ast.Assert)
        for line in range(inner.lineno, _place(inner)[2] + 1)
    }
    for fact in written:
        kind, value, position = fact
        line = position[0]
        if (kind, value, *position[2:]) in present:
            continue
        if kind in _VARIABLES:  # Fused instructions keep one position for two variables.
            fused = (kind, value, line, -1) in present and (kind, position) not in taken
            found = fused or (position[1] < 0 and (kind, value, line) in on_line)
        elif line in assertions:  # pytest takes the test apart, which also keeps it from folding.
            found = (kind != "constant" or position not in literals) and (
                kind not in ("operator", "attribute")
                or any((kind, value, each) in on_line for each in assertions[line])
            )
        elif kind in _LAYOUT:
            found = line in lines or position[1] <= 0
        else:
            found = kind == "operator" and _IN_PLACE.get(str(value)) in names
        if not found:
            yield fact
