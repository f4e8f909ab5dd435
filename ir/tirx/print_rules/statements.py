"""Print rules for sequences, bindings, conditions and loops."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import zip_longest
from operator import attrgetter

from ...expr import Call, IntImm, Op
from ...printer import Printer, statement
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
from .scalars import has_constructor, shape_text

_ELIF = "the conditional that continues another"
_IN_LOOP = "within a loop"
_VARIABLE, _EXTENT = attrgetter("loop_var"), attrgetter("extent")


@statement(SeqStmt)
def _sequence(p: Printer, node: SeqStmt) -> Iterator[Stmt]:
    pairs = zip_longest(node.seq, node.seq[1:])
    for item, following in pairs:
        if type(item) is AllocBuffer and initialises(following, item.buffer) and is_scalar(p, item):
            declare_scalar(p, item, following)
            next(pairs)
            continue
        if isinstance(item, AttrStmt) and following is not None:
            p.note(FOLLOWED, item)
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


def _starts_at_zero(loop: For) -> bool:
    start = loop.min
    return isinstance(start, IntImm) and start.value == 0 and start.ty is loop.extent.ty


def _nest(loop: For) -> list[For]:
    """The loops from `loop` inwards that one `T.grid` can stand for. Each counts from zero."""
    nest: list[For] = []
    inner: Stmt = loop
    while isinstance(inner, For) and inner.kind == "serial" and not inner.annotations:
        extent = inner.extent
        if inner.step is not None or not _starts_at_zero(inner):
            break
        if nest and not isinstance(extent, IntImm):
            outer = {id(each.loop_var) for each in nest}
            if any(_may_vary(node, outer) for node in walk(extent)):
                break
        nest.append(inner)
        inner = inner.body
    return nest


def _may_vary(node: object, loop_variables: set[int]) -> bool:
    """Python evaluates the arguments of `T.grid` once, while memory can change between turns."""
    return id(node) in loop_variables or isinstance(node, TensorLoad | Call)


def _single_loop(p: Printer, loop: For, show: Show) -> str:
    opening, start, step = f"for {show(p, loop.loop_var)} in", loop.min, loop.step
    from_zero = _starts_at_zero(loop)
    is_range = loop.kind == "serial" and not loop.annotations
    is_extent = from_zero and not (is_range and step is None)  # Then exactness does not matter.
    stop, is_exact = (loop.extent, True) if is_extent else stop_of(start, loop.extent)
    # `range` simplifies its extent and widens a narrow signed integer. `T.grid` does neither.
    if is_range and step is None and not (is_exact and loop.loop_var.ty.bits >= 32):
        return f"{opening} T.grid({show(p, loop.extent if from_zero else (start, loop.extent))}):"
    if is_range and step is not None:
        return f"{opening} range({listed(p, (start, stop, step), show)}):"
    text = show(p, stop) if from_zero else listed(p, (start, stop), show)
    if loop.thread_binding is not None and not is_range:
        text += f", thread={show(p, loop.thread_binding.thread_tag)}"
    if step is not None:
        text += f", step={show(p, step)}"
    if loop.annotations:
        text += f", annotations={show(p, explicit(loop.annotations))}"
    return f"{opening} {'range' if is_range else f'T.{loop.kind}'}({text}):"


def _grid(p: Printer, nest: list[For], show: Show) -> str:
    names = listed(p, map(_VARIABLE, nest), show)
    return f"for {names} in T.grid{shape_text(p, map(_EXTENT, nest), show)}:"


@statement(For)
def _for(p: Printer, node: For) -> Iterator[Stmt]:
    nest = (isinstance(node.body, For) and _nest(node)) or [node]
    with p.scope():
        for loop in nest:
            p.names.bind(loop.loop_var, loop)
        if len(nest) == 1:
            p.write(_single_loop, node)
        else:
            p.also_shows(*nest[1:])
            p.write(_grid, nest)
        if _IN_LOOP not in p.context:
            p.note(_IN_LOOP, True)
        with p.indented():
            yield nest[-1].body
