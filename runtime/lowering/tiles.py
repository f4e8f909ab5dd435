"""Tile primitives, written out as loops of ordinary tirx.

The threads of a unit take the elements of the result in turn. A result in private memory is
computed whole by each. As in TVM, the unit meets after anything but a copy.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from ...ir.algebra.simplify import provably_equal
from ...ir.display.diagnostics import error
from ...ir.expr import Expr, IntImm, Var
from ...ir.numbers import arith
from ...ir.numbers.convert import as_prim, cast
from ...ir.site import Place, placed_at
from ...ir.tasks import Task
from ...ir.tirx import buffers as access
from ...ir.tirx import math, nodes
from ...ir.tirx.device.nodes import TilePrimitiveCall
from ...ir.tirx.nodes import TensorRegion
from ...ir.traversal import replaced
from ...ir.types import INT64
from ..core.builders import ONE, ZERO, binary, constant
from ..core.markers import WARP, WARPGROUP
from ..errors import cannot_run
from ..threads.faults import digits
from .collectives import barrier
from .context import Context

_WIDTHS = {"warp": WARP, "warpgroup": WARPGROUP, "cta": None}
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(
        ("copy", "copy_async", "cast", "fill", "memset", "permute_layout"), lambda x: x
    ),
    "add": arith.add,
    "sub": arith.subtract,
    "mul": arith.multiply,
    "fdiv": arith.true_divide,
    "maximum": arith.maximum,
    "minimum": arith.minimum,
    "fma": lambda x, scale, bias: x * scale + bias,
    "reciprocal": lambda x: 1 / x,
    "silu": lambda x: x * math.sigmoid(x),
}
_SCALED = ("exp", "exp2", "log2", "sqrt")
_REDUCING = {"sum": arith.add, "max": arith.maximum, "min": arith.minimum}
_Indices = Sequence[Any]


def _shape(tile: TensorRegion) -> list[Expr]:
    return [part.extent for part in tile.region]


def _without_units(shape: Sequence[Expr]) -> list[int]:
    return [axis for axis, extent in enumerate(shape) if not provably_equal(extent, 1)]


def _place(tile: TensorRegion, indices: _Indices) -> tuple[Any, ...]:
    return tuple(part.min + index for part, index in zip(tile.region, indices, strict=True))


def _aligned(shape: list[Expr], to: list[Expr], indices: _Indices) -> list[Any]:
    """Indices into `shape` for an element of `to`. Axes of 1 are dropped, or else broadcast."""
    own, theirs = _without_units(shape), _without_units(to)
    if len(own) != len(theirs):
        theirs = [axis + len(to) - len(shape) for axis in own]
    pairs = dict(zip(own, theirs, strict=True))
    if any(b < 0 or not provably_equal(shape[a], to[b]) for a, b in pairs.items()):
        first, second = (", ".join(map(str, extents)) for extents in (shape, to))
        raise error("shape-mismatch", f"a tile of ({first}) does not go with one of ({second})")
    return [indices[pairs[axis]] if axis in pairs else 0 for axis in range(len(shape))]


def _element(operand: object, to: list[Expr], indices: _Indices) -> Any:
    if not isinstance(operand, TensorRegion):
        return operand
    return access.load(operand.source, _place(operand, _aligned(_shape(operand), to, indices)))


def _size(shape: Sequence[Expr]) -> Expr:
    one: Expr = IntImm(1, INT64)
    return reduce(arith.multiply, shape, one)


class _Writer:
    """Gives the statements that compute one element of a primitive's result."""

    def __init__(self, result: TensorRegion, position: Expr) -> None:
        self.result, self.shape, self.ty = result, _shape(result), result.source.ty.dtype
        self.indices = digits(position, self.shape)

    def read(self, operand: object) -> Any:
        return _element(operand, self.shape, self.indices)

    def write(self, value: object) -> nodes.Stmt:
        place = _place(self.result, self.indices)
        return access.store(self.result.source, place, cast(as_prim(value), self.ty))

    def statements(self, name: str, args: Sequence[Any], at: Place) -> list[nodes.Stmt]:
        if name == "zero":
            return [self.write(0)]
        if name in _ELEMENTWISE:
            return [self.write(_ELEMENTWISE[name](*map(self.read, args)))]
        if name in _SCALED:
            value, bias, scale = map(self.read, args)
            value = value if scale is None else value * scale
            return [self.write(getattr(math, name)(value if bias is None else value + bias))]
        if name == "select":
            pairs = zip(args[2].vars, self.indices, strict=False)
            given = {id(variable): cast(as_prim(index), variable.ty) for variable, index in pairs}
            test = replaced(args[2].pred, given)
            sides = (cast(as_prim(self.read(side)), self.ty) for side in args[:2])
            return [self.write(arith.if_then_else(test, *sides))]
        if name in _REDUCING:
            return self.reduction(_REDUCING[name], *args)
        if name == "gemm":
            return self.product(*args)
        raise cannot_run(f"`Tx.{name}`", at)

    def reduction(
        self, op: Any, source: TensorRegion, axes: Any, accum: object
    ) -> list[nodes.Stmt]:
        shape = _shape(source)
        reduced = {int(getattr(axis, "value", axis)) % len(shape) for axis in axes}
        kept = [extent for axis, extent in enumerate(shape) if axis not in reduced]
        gone = [extent for axis, extent in enumerate(shape) if axis in reduced]
        step = Var("step", INT64)
        outer, inner = iter(_aligned(kept, self.shape, self.indices)), iter(digits(step, gone))
        if not provably_equal(_size(kept), _size(self.shape)):
            raise error("shape-mismatch", "the result must have the axes that are not reduced")
        place = [next(inner if axis in reduced else outer) for axis in range(len(shape))]
        value = cast(access.load(source.source, _place(source, place)), self.ty)
        goes_on = arith.truth(as_prim(accum)) | (step > 0)
        total = arith.if_then_else(goes_on, op(self.read(self.result), value), value)
        return [nodes.For(IntImm(0, INT64), _size(gone), step, self.write(total))]

    def product(self, a: Any, b: Any, c: object, *options: object) -> list[nodes.Stmt]:
        flip_a, flip_b, alpha, beta = (getattr(option, "value", option) for option in options)
        if any(len(_shape(tile)) < 2 for tile in (a, b, self.result)):
            raise error("wrong-rank", "`Tx.gemm` takes matrices")
        step, (rows, columns), (row, column) = Var("k", INT64), self.shape[-2:], self.indices[-2:]
        depth, factors = _shape(a)[-2 if flip_a else -1], []
        sides = (
            (a, flip_a, [rows, depth], [row, step]),
            (b, flip_b, [depth, columns], [step, column]),
        )
        for tile, flips, shape, place in sides:
            order = -1 if flips else 1
            factors.append(cast(_element(tile, shape[::order], place[::order]), self.ty))
        first = self.write(0 if type(beta) in (int, float) and not beta else self.read(c) * beta)
        update = self.write(self.read(self.result) + factors[0] * factors[1] * alpha)
        return [first, nodes.For(IntImm(0, INT64), cast(depth, INT64), step, update)]


def tile_primitive(context: Context, node: TilePrimitiveCall) -> Task[None]:
    launch, name, result = context.launch, node.op.name.rpartition(".")[2], node.args[0]
    if node.scope != "thread" and (node.scope not in _WIDTHS or launch is None):
        raise cannot_run(f"a tile primitive of a {node.scope}{' here' * (not launch)}", node)
    if name == "copy_async" and "mbar" in node.config:
        raise cannot_run("a copy that reports to an `mbarrier`", node)
    is_joint = launch is not None and node.scope != "thread" and result.source.scope() != "local"
    first, stride, position = Var("first", INT64), Var("threads", INT64), Var("element", INT64)
    context.bind(first, ZERO)
    context.bind(stride, ONE)
    if launch is not None and is_joint:
        width = _WIDTHS[node.scope]
        threads = launch.count if width is None else binary("min", launch.count, constant(width))
        context.bind(first, binary("floormod", launch.rank, threads) if width else launch.rank)
        context.bind(stride, threads)
    with placed_at(node):
        writer, turn = _Writer(result, position), Var("turn", INT64)
        own = writer.statements(name, node.args[1:], node)
        body = nodes.SeqStmt((nodes.Bind(first + turn * stride, position), *own))
        turns = (_size(writer.shape) - first + stride - 1) // stride
        loop = nodes.For(IntImm(0, INT64), turns, turn, body)
    context.made.append(loop)
    yield context.statement(loop)
    if is_joint and not name.startswith("copy"):
        barrier(context, node, _WIDTHS[node.scope])
