"""Giving the earlier uses of a scalar the wider type that it turns out to need."""

from __future__ import annotations

import ast
from collections.abc import Collection, Mapping
from functools import reduce
from typing import Any

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.expr import Call, Expr
from ...ir.node import Node
from ...ir.numbers import scalar
from ...ir.numbers.convert import cast, common_type, holds
from ...ir.tirx import nodes
from ...ir.tirx.nodes import Buffer, BufferStore, Stmt, TensorLoad
from ...ir.traversal import pre_order, transform, walk
from .literals import typed_operands, with_operands

_ON_ANY_NUMBER = (scalar.Add, scalar.Sub, scalar.Mul, scalar.Min, scalar.Max, scalar.Comparison)
_TESTS = (nodes.IfThenElse, nodes.While)


def with_wider_scalars(
    body: Stmt,
    cells: Mapping[int, Buffer],
    guessed: Collection[int],
    implied: Collection[int],
    values: Mapping[int, Expr],
) -> Stmt:
    """Replace buffers as `cells` says, and the values of some stores as `values` says.

    `guessed` has the scalars without a declared type, and `implied` the casts that are not written.
    """
    done: dict[int, Any] = dict(cells)
    causes: dict[int, Buffer] = {}
    """For each expression whose type changes, the scalar that changed it."""

    def retyped(old: Any, new: Any) -> Any:
        if type(new) is TensorLoad and id(old.source) in cells:
            new = new.replace(ty=new.source.ty.dtype)
            causes[id(old)] = new.source
            return new
        if type(new) is nodes.Bind and new.var is not old.var:
            return new
        if id(old) in values:
            value = transform(values[id(old)], retyped, done)
            return new.replace(value=cast(value, new.buffer.ty.dtype))
        pairs = zip(_operands(old), _operands(new), strict=True)
        changed = [(before, after) for before, after in pairs if id(before) in causes]
        if not changed:
            is_store = type(new) is BufferStore and id(old.buffer) in cells
            return new.replace(value=cast(new.value, new.buffer.ty.dtype)) if is_store else new
        cell = causes[id(changed[0][0])]
        result = None
        if all(_is_operand_as_written(before, old) for before, _ in changed):
            result = _rebuilt(old, new, guessed, id(old) in implied)
        if result is None:
            raise _used_too_early(cell, changed[0][0])
        if isinstance(result, Expr) and result.ty is not old.ty:
            causes[id(old)] = cell
        return result

    for part in (each for each in walk(body) if isinstance(each, nodes.Bind)):
        # A variable that `ordering` made for a load has that load's place, and is widened with it.
        load = part.value
        if (
            type(load) is TensorLoad
            and id(load.source) in cells
            and part.var._syntax is load._syntax
        ):
            cell = cells[id(load.source)]
            done[id(part.var)] = part.var.replace(ty=cell.ty.dtype)
            causes[id(part.var)] = cell
    return transform(body, retyped, done)  # type: ignore[no-any-return]


def _operands(node: Node) -> list[Any]:
    parts = type(node).children_reversed(node)
    return [each for part in parts for each in (part if isinstance(part, tuple) else (part,))]


def _is_operand_as_written(operand: Node, user: Node) -> bool:
    """Whether the text applies `user` directly to `operand`, so that it can be rebuilt wider.

    That is not so in `int(x) + 1`: the conversion built no node, and would be lost.
    """
    outer, inner = user._syntax, operand._syntax
    if isinstance(outer, ast.Call):  # The callee may be a helper, which can do anything.
        is_known = isinstance(user, scalar.Min | scalar.Max | scalar.Cast)
        return is_known and (inner is outer or any(inner is each for each in outer.args))
    if not isinstance(outer, ast.AST):
        return False

    def parts(part: ast.AST) -> list[ast.AST]:
        """An operand may also be in an index, or in the tuple of `a, b = b, a`."""
        is_open = part is outer or isinstance(part, ast.Tuple | ast.Subscript)
        return list(ast.iter_child_nodes(part)) if is_open else []

    return any(part is inner for part in pre_order(outer, parts))


def _rebuilt(old: Any, new: Any, guessed: Collection[int], is_implied: bool) -> Node | None:
    """`new`, whose operands have new types, made consistent again; None if that cannot be done."""
    if type(new) is scalar.Cast:
        if is_implied and not isinstance(old._syntax, ast.Assign | ast.AugAssign):
            return cast(new.value, common_type(new.value.ty, new.ty))
        return new.value if is_implied else cast(new.value, new.ty)
    if type(new) is BufferStore:
        ty = new.buffer.ty.dtype
        if id(new.buffer) in guessed and not holds(ty, new.value.ty):
            return None
        return new.replace(value=cast(new.value, ty)) if _are_integers(new.indices) else None
    if type(new) is TensorLoad:
        return new if _are_integers(new.indices) else None
    if isinstance(new, _TESTS):
        return new
    is_comparison = isinstance(new, scalar.Comparison)
    if not (is_comparison or typed_operands(old)):
        return None
    if type(new) is Call:
        operands = new.args[-len(typed_operands(old)) :]
    else:
        operands = (new.a, new.b) if is_comparison else tuple(typed_operands(new))
    ty = reduce(common_type, [each.ty for each in operands])
    becomes_float = ty.is_float != (old.a if is_comparison else old).ty.is_float
    if becomes_float and isinstance(new, scalar.Binary) and not isinstance(new, _ON_ANY_NUMBER):
        return None
    return with_operands(
        new, [cast(each, ty) for each in operands], new.ty if is_comparison else ty
    )


def _are_integers(indices: tuple[Expr, ...]) -> bool:
    return all(index.ty.is_integer for index in indices)


def _used_too_early(cell: Buffer, use: Node) -> DiagnosticError:
    name, ty = cell.name, cell.ty.dtype
    message = f"`{name}` is used here in a narrower type than the {ty} that it turns out to need"
    problem = error("lossy-update", message, at=use).note("it took its type here", at=cell)
    return problem.help(f"declare it: `{name}: T.{ty} = ...`")
