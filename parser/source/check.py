"""Checking a text against the running code.

Most texts compile to the very code that is running. Where a host compiles in pieces or an import
hook rewrites, the two are compared by what their instructions say and where they point.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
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

_MOVABLE = ("attribute", "call")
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
    margin = _body_margin(text, node, site.code)
    return margin is not None and (
        site.function is None or _signature_agrees(text, node, site, site.function, margin)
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


def _body_margin(text: Text, node: Scope, code: CodeType) -> int | None:
    """How many columns a host has cut off the text, as marimo does. None if the code differs."""
    counterparts = text.counterparts(code)
    if len(counterparts) > 1 and isinstance(node, ast.Lambda):
        counterparts = [each for each in counterparts if runs_inside(each, node)]
    for compiled in counterparts:
        if code == compiled and _same_places(code, compiled):
            return 0
        written, running = facts(compiled), facts(code)
        for margin in dict.fromkeys([0, _first_offset(written, running)]):
            moved = _indented(running, margin)
            if list(map(_key, written)) == list(map(_key, moved)) or (
                is_rewritten(text, node, code)
                and not any(_missing(written, moved, node))
                and not any(_unexplained(written, moved, node))
            ):
                return margin
    return None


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
    # Hooks that check types evaluate annotations again, in the body but at the same positions.
    return set(map(_key, expected)) == set(map(_key, running)) or (
        is_rewritten(text, node, site.code) and not any(_missing(expected, running, node))
    )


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


def _facts_in(codes: Iterable[CodeType], parts: list[ast.expr], margin: int) -> list[Fact]:
    """The facts that start inside one of the parts, from code at any depth."""
    found = []
    for code in codes:
        by_line = facts_by_line(code)
        for part in parts:
            place = _place(part)
            for line in range(place[0], place[2] + 1):
                found += [
                    fact
                    for fact in _indented(by_line.get(line, ()), margin)
                    if place[:2] <= fact.position[:2] < place[2:] and fact.kind != "layout"
                ]
    return found


# Comparing facts


def _place(node: Any) -> Position:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def _places(node: Scope, kind: type[ast.AST]) -> set[Position]:
    inner = ast.walk(node)
    return {_place(each) for each in inner if isinstance(each, kind) and hasattr(each, "lineno")}


def _key(fact: Fact) -> tuple[object, ...]:
    kind, value, position = fact
    # Where a method call over several lines starts depends on what the module imports.
    return kind, value, position[2:] if kind in _MOVABLE else position


def _names(found: list[Fact]) -> set[object]:
    return {fact.value for fact in found if fact.kind in _VARIABLES}


def is_rewritten(text: Text, node: Scope, code: CodeType) -> bool:
    """Whether the code reads a variable that neither the text nor the compiler has named.

    Such code can be compared with its text only loosely: a few edits would go unnoticed.
    """
    named = _names([fact for each in text.counterparts(code) for fact in facts(each)])
    named.update(inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return any(fact.kind == "load" and fact.value not in named for fact in facts(code))


def _unexplained(written: list[Fact], running: list[Fact], node: Scope) -> Iterator[Fact]:
    """The signs of deleted text: what a hook adds has the position of something still there."""
    keys = set(map(_key, written))
    places = {fact.position for fact in written}
    places |= _places(node, ast.AST)
    ends = {place[2:] for place in places}
    nones = {
        _place(each)
        for each in ast.walk(node)
        if isinstance(each, ast.Constant) and each.value is None
    }
    lines = range(node.lineno, _place(node)[2] + 1)
    for fact in running:
        kind, _, position = fact
        if _key(fact) in keys or position[1] < 0 or position[3] == 0:
            continue
        if kind == "load" and position[0] not in lines:
            continue  # typeguard uses one node for a helper's name throughout the module.
        anchored = position in places or (kind in _MOVABLE and position[2:] in ends)
        if not anchored or (kind == "constant" and position in nones):
            yield fact


def _missing(written: list[Fact], running: list[Fact], node: Scope) -> Iterator[Fact]:
    """The written facts that rewritten code has no sign of."""
    keys = set(map(_key, running))
    taken = {(fact.kind, fact.position) for fact in running}
    on_line = {(fact.kind, fact.value, fact.position[0]) for fact in running}
    lines, names = {fact.position[0] for fact in running}, _names(running)
    lines.update(place[0] for place in _places(node, ast.Pass))
    literals = _places(node, ast.Constant)
    updated = {place[:2] for place in _places(node, ast.AugAssign)}
    assertions = {
        line: range(first, last + 1)
        for first, _, last, _ in _places(node, ast.Assert)
        for line in range(first, last + 1)
    }
    for fact in written:
        kind, value, position = fact
        line = position[0]
        if _key(fact) in keys:
            continue
        if kind in _VARIABLES:  # Fused instructions keep one position for two variables.
            fused = (kind, value, (line, -1, line, -1)) in keys and (kind, position) not in taken
            vague = position[1] < 0 and (kind, value, line) in on_line
            found = fused or vague or (position[:2] in updated and value in names)
        elif line in assertions:  # pytest takes the test apart, which also keeps it from folding.
            found = (kind != "constant" or position not in literals) and (
                kind not in ("operator", "attribute")
                or any((kind, value, each) in on_line for each in assertions[line])
            )
        elif kind == "layout":
            found = line in lines or position[1] <= 0
        elif kind == "constant":  # One that is returned from a `with` takes the position of that.
            found = position not in literals and any(
                (each.kind, each.value) == (kind, value) and each.position in literals
                for each in running
            )
        else:
            found = kind == "operator" and _IN_PLACE.get(str(value)) in names
        if not found:
            yield fact
