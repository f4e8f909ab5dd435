"""Print rules for sequences, bindings, conditions and loops."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...expr import Call, IntImm, Op
from ...printer import Doc, Printer, call, statement, unless
from ...printer.direct import Show, listed
from ...printer.shared_rules import annotation, explicit
from ...traversal import walk
from ...types import INT32, PrimType
from .. import ops
from ..nodes import (
    AllocBuffer,
    AssertStmt,
    AttrStmt,
    Bind,
    Evaluate,
    For,
    IfThenElse,
    Return,
    SeqStmt,
    Stmt,
    TensorLoad,
    While,
)
from .attributes import FOLLOWED
from .buffers import declare_scalar, initialises, is_scalar
from .ranges import is_constant, stop_of
from .scalars import constants_text, has_constructor

_ELIF = "the conditional that continues another"
_IN_LOOP = "within a loop"


@statement(SeqStmt)
def _sequence(p: Printer, node: SeqStmt) -> Iterator[Stmt]:
    printed = -1
    for index, item in enumerate(node.seq):
        following: Any = node.seq[index + 1] if index + 1 < len(node.seq) else None
        if index == printed:
            continue
        if isinstance(item, AttrStmt) and following is not None:
            p.note(FOLLOWED, item)
        if (
            isinstance(item, AllocBuffer)
            and is_scalar(p, item)
            and initialises(following, item.buffer)
        ):
            declare_scalar(p, item, following)
            printed = index + 1
        else:
            yield item


@statement(Evaluate)
def _evaluate(p: Printer, node: Evaluate) -> None:
    value = node.value
    if is_constant(value, 0) and value.ty is INT32:
        p.line("pass")
    elif not isinstance(value, Call) or getattr(value.op, "effect", None) in ("pure", "reads"):
        p.line("T.evaluate({})", value)
    elif isinstance(value.op, Op) and value.op in ops.JUMPS and _IN_LOOP in p.context:
        p.line(ops.JUMPS[value.op])
    else:
        p.line("{}", value)


@statement(Bind)
def _bind(p: Printer, node: Bind) -> None:
    ty = node.var.ty
    if isinstance(ty, PrimType) and has_constructor(ty):
        p.line("{}: T.let[{}] = {}", p.define(node.var), annotation(ty), node.value)
    else:
        p.line("{}: T.let = {}", p.define(node.var), node.value)


@statement(Return)
def _return(p: Printer, node: Return) -> None:
    p.line("return {}", node.value)


@statement(AssertStmt)
def _assert(p: Printer, node: AssertStmt) -> None:
    parts = list(node.message_parts)
    plain = node.error_kind.value == "RuntimeError" and len(parts) == 1
    p.line(
        "assert {}, {}", explicit(node.condition), parts[0] if plain else (node.error_kind, parts)
    )


@statement(IfThenElse)
def _conditional(p: Printer, node: IfThenElse) -> Iterator[Stmt]:
    keyword = "elif" if p.context.get(_ELIF) is node else "if"
    with p.block(keyword + " {}", explicit(node.condition)):
        yield node.then_case
    if isinstance(node.else_case, IfThenElse):
        with p.scope():
            p.note(_ELIF, node.else_case)
            yield node.else_case
    elif node.else_case is not None:
        with p.block("else"):
            yield node.else_case


@statement(While)
def _while(p: Printer, node: While) -> Iterator[Stmt]:
    with p.block("while {}", explicit(node.condition)):
        p.note(_IN_LOOP, True)
        yield node.body


def _is_plain(loop: For) -> bool:
    return loop.kind == "serial" and loop.step is None and not loop.annotations


def _starts_at_zero(loop: For) -> bool:
    start = loop.min
    return isinstance(start, IntImm) and start.value == 0 and start.ty is loop.extent.ty


def _nest(loop: For) -> list[For]:
    """The loops from `loop` inwards that one `T.grid` can stand for."""
    nest: list[For] = []
    outer: set[int] = set()
    inner: Stmt = loop
    while isinstance(inner, For) and _is_plain(inner) and _starts_at_zero(inner):
        varies = not isinstance(inner.extent, IntImm) and outer
        if varies and any(_may_vary(node, outer) for node in walk(inner.extent)):
            break
        nest.append(inner)
        outer.add(id(inner.loop_var))
        inner = inner.body
    return nest


def _may_vary(node: object, loop_variables: set[int]) -> bool:
    """Python evaluates the arguments of `T.grid` once, while memory can change between turns."""
    return id(node) in loop_variables or isinstance(node, TensorLoad | Call)


def _iterable(loop: For) -> Doc:
    stop, exact = stop_of(loop.min, loop.extent)
    ty = loop.loop_var.ty
    # `range` simplifies its extent and widens a narrow signed integer. `T.grid` does neither.
    if _is_plain(loop) and not (exact and ty.bits >= 32):
        return call("T.grid", loop.extent if _starts_at_zero(loop) else (loop.min, loop.extent))
    bounds = (stop,) if _starts_at_zero(loop) else (loop.min, stop)
    if loop.kind == "serial" and not loop.annotations:
        return call("range", *(bounds if loop.step is None else (loop.min, stop, loop.step)))
    return call(
        f"T.{loop.kind}",
        *bounds,
        thread=unless(loop.thread_binding and loop.thread_binding.thread_tag, None),
        step=unless(loop.step, None),
        annotations=unless(explicit(loop.annotations), {}),
    )


def _heading(p: Printer, nest: list[For], show: Show) -> str:
    names = listed(p, [loop.loop_var for loop in nest], show)
    if len(nest) == 1:
        loop, extent = nest[0], nest[0].extent
        is_counted = isinstance(extent, IntImm) and _is_plain(loop) and _starts_at_zero(loop)
        if is_counted and loop.loop_var.ty.bits >= 32:
            return f"for {names} in range({show(p, extent)}):"
        return f"for {names} in {show(p, _iterable(nest[0]))}:"
    extents = [loop.extent for loop in nest]
    text = (not p.tracks and constants_text(extents)) or listed(p, extents, show)
    return f"for {names} in T.grid({text}):"


@statement(For)
def _for(p: Printer, node: For) -> Iterator[Stmt]:
    nest = _nest(node) or [node]
    p.also_shows(*nest[1:])
    with p.scope() as scope:
        for loop in nest:
            p.names.scoped(loop.loop_var.name, loop.loop_var)
            scope.set(p.context, (For, id(loop.loop_var)), loop)
        p.write(_heading, nest)
        scope.set(p.context, _IN_LOOP, True)
        with p.indented():
            yield nest[-1].body
