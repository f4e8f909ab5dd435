"""How kernels take part in `simplify`, `normalize` and `verify`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..display.diagnostics import Diagnostic, error, plural
from ..expr import Expr, GlobalVar, IntImm, Var, describe
from ..numbers.convert import as_integer, as_prim, cast
from ..numbers.scalar import Add, Sub
from ..pass_rules import Lookup, folds, indexes, normalizes, ranges, retypes, verifies
from ..retyping import retyped
from ..traversal import rewrite, walk
from ..types import PrimType
from .conversions import does_nothing, sequence
from .nodes import (
    Bind,
    Buffer,
    BufferStore,
    BufferType,
    For,
    IfThenElse,
    PrimFunc,
    SBlockRealize,
    SeqStmt,
    Stmt,
    TensorLoad,
    While,
)
from .verify import verify

_INDEX_FIELDS = {
    TensorLoad: ("indices",),
    BufferStore: ("indices",),
    BufferType: ("shape", "strides", "elem_offset"),
    For: ("min", "extent"),
    SBlockRealize: ("iter_values",),
}
_Range = tuple[Var, Expr, Expr]


@verifies(PrimFunc)
def _kernel(kernel: PrimFunc, lookup: Lookup) -> Iterator[Diagnostic]:
    yield from verify(kernel)
    for part in walk(kernel.body):
        if type(part) is GlobalVar and lookup(part.name_hint) is None:
            message = f"`{part.name_hint}` is not in this module"
            yield from error("undefined-name", message, at=part).diagnostics


def _selected_type(buffer: Buffer, indices: tuple[Expr, ...]) -> PrimType:
    rank, dtype = len(buffer.shape), buffer.ty.dtype
    if len(indices) != rank:
        given = plural(len(indices), "index", "indices")
        message = f"{describe(buffer)} has rank {rank} but is given {given}"
        raise error("wrong-rank", message).note("declared here", at=buffer)
    for index in indices:
        if as_prim(index).ty.kind != "bool":
            as_integer(index)
    selected: PrimType = dtype.with_lanes(dtype.lanes * (indices[-1].ty.lanes if indices else 1))
    return selected


@retypes(TensorLoad)
def _load(node: TensorLoad) -> TensorLoad | None:
    ty = _selected_type(node.source, node.indices)
    return None if node.ty is ty else node.replace(ty=ty)


@retypes(BufferStore)
def _store(node: BufferStore) -> BufferStore | None:
    ty = _selected_type(node.buffer, node.indices)
    return None if node.value.ty is ty else node.replace(value=cast(as_prim(node.value), ty))


@retypes(For)
def _has_integer_bounds(loop: For) -> None:
    for bound in (loop.loop_var, loop.min, loop.extent, loop.step):
        if bound is not None:
            as_integer(bound, "a bound of a loop")


@retypes(IfThenElse, While)
def _has_scalar_condition(node: IfThenElse | While) -> None:
    as_prim(node.condition)


@retypes(Bind)
def _bind(node: Bind) -> Bind | None:
    ty = node.value.ty
    is_stale = type(ty) is PrimType and type(node.var.ty) is PrimType and ty is not node.var.ty
    return node.replace(var=node.var.replace(ty=ty)) if is_stale else None


@indexes(*_INDEX_FIELDS)
def _index_fields(node: Any) -> tuple[str, ...]:
    return _INDEX_FIELDS[type(node)]


@ranges(For)
def _loop(loop: For) -> Iterator[_Range]:
    ty = loop.loop_var.ty
    rises = loop.step is None or (type(loop.step) is IntImm and loop.step.value > 0)
    if rises and ty.bits >= 32 and ty.kind == "int":
        start = cast(loop.min, ty)
        yield loop.loop_var, start, Sub(Add(start, cast(loop.extent, ty), ty), IntImm(1, ty), ty)
    else:
        yield loop.loop_var, loop.loop_var, loop.loop_var


@ranges(SBlockRealize)
def _axes(realize: SBlockRealize) -> Iterator[_Range]:
    """An axis has the value that it is bound to, whatever its domain claims."""
    for axis, value in zip(realize.block.iter_vars, realize.iter_values, strict=False):
        yield axis.var, value, value


@folds(IfThenElse)
def _branch(node: IfThenElse) -> Stmt | None:
    if type(node.condition) is not IntImm:
        return None
    return node.then_case if node.condition.value else node.else_case or sequence(())


@folds(SeqStmt)
def _without_gaps(node: SeqStmt) -> Stmt | None:
    kept = [part for part in node.seq if not does_nothing(part)]
    return sequence(kept) if len(kept) < len(node.seq) else _flat(node)


def _flat(node: Any) -> Stmt | None:
    if type(node) is not SeqStmt:
        return None
    is_flat = len(node.seq) > 1 and not any(type(part) is SeqStmt for part in node.seq)
    return None if is_flat else sequence(node.seq)


@normalizes(PrimFunc, Stmt)
def _normalized(root: PrimFunc | Stmt, lookup: Lookup) -> Any:
    return rewrite(retyped(root, {}), _flat)
