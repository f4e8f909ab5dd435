"""The signatures of the tile primitives, and the statements that they make."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from ...ir.algebra.simplify import provably_equal
from ...ir.display.diagnostics import error
from ...ir.expr import Expr, Var, describe
from ...ir.numbers.convert import as_prim
from ...ir.tirx.buffers import as_region
from ...ir.tirx.device.nodes import TILE_OPS, LambdaExpr, TileOp, TilePrimitiveCall
from ...ir.tirx.nodes import Buffer, TensorRegion
from ...ir.types import INT32
from ...parser import Namespace, missing_name
from ..meta import as_attribute, as_attrs, as_text
from .builder import active

_Primitive = Callable[..., None]


def _tile(value: object) -> TensorRegion:
    if isinstance(value, Buffer | TensorRegion):
        return as_region(value)
    problem = error("bad-operand", f"expected a buffer or a region, found {describe(value)}")
    raise problem.about(value).help("a region has a slice, as in `A[i, 0:4]` or `A[i : i + 1]`")


def _operand(value: object) -> Any:
    """As in TVM, a float becomes a constant while other Python values stay as they are."""
    if isinstance(value, Buffer):
        return as_region(value)
    held = as_attribute(value)
    return as_prim(held) if type(held) is float else held


def _axes(given: object) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, tuple | list) else (given,)


def _step(given: Any) -> TileOp:
    """One of the operations that a fused primitive is made of."""
    if isinstance(given, TileOp):
        return given
    if as_text(given, "an operation") not in TILE_OPS:
        problem = error("bad-argument", f"there is no tile primitive called {given[:40]!r}")
        raise problem.about(given).suggest(given, TILE_OPS)
    return TILE_OPS[given]


def _predicate(function: Any) -> LambdaExpr:
    if not callable(function) or isinstance(function, Expr):
        problem = error("bad-argument", f"expected a function, found {describe(function)}")
        raise problem.about(function).help("give a condition on the indices: `lambda i, j: i < j`")
    indices = tuple(Var(name, INT32) for name in inspect.signature(function).parameters)
    return LambdaExpr(indices, as_prim(function(*indices)))


def _same_shape(dst: TensorRegion, src: TensorRegion) -> None:
    """Axes of one element do not count."""
    shapes = [[part.extent for part in tile.region] for tile in (dst, src)]
    a, b = ([size for size in shape if not provably_equal(size, 1)] for shape in shapes)
    if len(a) != len(b) or not all(map(provably_equal, a, b)):
        to, of = (", ".join(map(str, shape)) for shape in shapes)
        problem = error("shape-mismatch", f"cannot copy a region of ({of}) to one of ({to})")
        raise problem.help("give one of them the other's shape, with `view`")


def _emit(
    scope: Scope, name: str, args: tuple[Any, ...], /, *how: object, **config: object
) -> None:
    builder = active(f"`Tx.{name}`")
    keywords = ("workspace", "dispatch")[: len(how)]
    if len(how) > 2 or any(keyword in config for keyword in keywords):
        problem = error("bad-call", f"`Tx.{name}` is given too many positional arguments")
        raise problem.help("after the operands come only `workspace` and `dispatch`")
    config.update(zip(keywords, how, strict=True))
    workspace = config.pop("workspace", None)
    buffers = as_attrs({} if workspace is None else workspace)
    for buffer in buffers.values():
        if not isinstance(buffer, Buffer):
            raise error("bad-argument", f"a workspace holds buffers, not {describe(buffer)}")
    if "scope" in config:
        problem = error("bad-argument", "the scope is part of the name").about(config["scope"])
        raise problem.help(f"write, for example, `Tx.cta.{name}(...)`")
    dispatch = config.pop("dispatch", None)
    chosen = None if dispatch is None else as_text(dispatch, "`dispatch`")
    options = as_attrs(config)
    operands = tuple(map(_operand, args))
    builder.emit(TilePrimitiveCall(TILE_OPS[name], operands, scope._name, buffers, options, chosen))


def _each(make: Callable[[str], _Primitive], *names: str) -> Iterator[_Primitive]:
    for name in names:
        primitive = make(name)
        primitive.__name__ = primitive.__qualname__ = name
        yield primitive


def _moving(name: str) -> _Primitive:
    def move(self: Scope, dst: object, src: object, *how: object, **config: object) -> None:
        """Set `dst` from the matching elements of `src`."""
        tiles = _tile(dst), _tile(src)
        if name.startswith("copy"):
            _same_shape(*tiles)
        _emit(self, name, tiles, *how, **config)

    return move


def _filling(name: str) -> _Primitive:
    def fill(self: Scope, dst: object, value: object, *how: object, **config: object) -> None:
        """Set every element of `dst`."""
        _emit(self, name, (_tile(dst), value), *how, **config)

    return fill


def _unary(name: str) -> _Primitive:
    def apply(self: Scope, dst: object, src: object = None, *how: object, **config: object) -> None:
        """Without `src`, this works in place."""
        _emit(self, name, (_tile(dst), _tile(dst if src is None else src)), *how, **config)

    return apply


def _scaled(name: str) -> _Primitive:
    def apply(
        self: Scope,
        dst: object,
        src: object = None,
        bias: object = None,
        scale: object = None,
        *how: object,
        **config: object,
    ) -> None:
        """Apply the function to `src * scale + bias`. Without `src`, this works in place."""
        source = _tile(dst if src is None else src)
        _emit(self, name, (_tile(dst), source, bias, scale), *how, **config)

    return apply


def _binary(name: str) -> _Primitive:
    def combine(
        self: Scope, dst: object, src1: object, src2: object, *how: object, **config: object
    ) -> None:
        """Combine two tiles, or a tile and a number."""
        first = _tile(src1) if name == "fdiv" else src1
        _emit(self, name, (_tile(dst), first, src2), *how, **config)

    return combine


def _reducing(name: str) -> _Primitive:
    def reduce(
        self: Scope,
        dst: object,
        src: object,
        axes: object = -1,
        accum: object = False,
        *how: object,
        **config: object,
    ) -> None:
        """Reduce `src` along `axes`. With `accum`, what `dst` holds is included."""
        _emit(self, name, (_tile(dst), _tile(src), _axes(axes), accum), *how, **config)

    return reduce


class Scope(Namespace):
    """The tile primitives, done together by the threads of one cluster, block or warp."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    copy, copy_async, permute_layout = _each(_moving, "copy", "copy_async", "permute_layout")
    cast, silu = _each(_moving, "cast", "silu")
    fill, memset = _each(_filling, "fill", "memset")
    zero, reciprocal = _each(_unary, "zero", "reciprocal")
    exp, exp2, log2, sqrt = _each(_scaled, "exp", "exp2", "log2", "sqrt")
    add, sub, mul, fdiv = _each(_binary, "add", "sub", "mul", "fdiv")
    maximum, minimum = _each(_binary, "maximum", "minimum")
    sum, max, min = _each(_reducing, "sum", "max", "min")

    def fma(
        self, dst: object, src: object, scale: object, bias: object, *how: object, **config: object
    ) -> None:
        """`dst = src * scale + bias`."""
        _emit(self, "fma", (_tile(dst), _tile(src), scale, bias), *how, **config)

    def select(self, dst: object, true_value: object, false_value: object, pred: object) -> None:
        """Choose each element by `pred`, a function of its indices."""
        _emit(self, "select", (_tile(dst), true_value, false_value, _predicate(pred)))

    def gemm(
        self,
        D: object,
        A: object,
        B: object,
        C: object,
        transpose_A: object = False,
        transpose_B: object = False,
        alpha: object = 1.0,
        beta: object = 0.0,
        *how: object,
        **config: object,
    ) -> None:
        """`D = alpha * A @ B + beta * C`."""
        args = *map(_tile, (D, A, B, C)), transpose_A, transpose_B, alpha, beta
        _emit(self, "gemm", args, *how, **config)

    def gemm_async(
        self,
        C: object,
        A: object,
        B: object,
        SFA: object = None,
        SFB: object = None,
        transA: object = False,
        transB: object = False,
        accum: object = False,
        *how: object,
        **config: object,
    ) -> None:
        """Start `C = A @ B`, perhaps with scale factors for blocks of each."""
        if (SFA is None) != (SFB is None):
            raise error("bad-argument", "give both `SFA` and `SFB`, or neither")
        tiles = (C, A, B) if SFA is None else (C, A, B, SFA, SFB)
        _emit(self, "gemm_async", (*map(_tile, tiles), transA, transB, accum), *how, **config)

    def binary_chain(
        self,
        output: object,
        data: object,
        operand0: object,
        operand1: object,
        op0: object,
        op1: object,
        reverse1: object = False,
        *how: object,
        **config: object,
    ) -> None:
        """`output = op1(op0(data, operand0), operand1)`; `reverse1` swaps the operands of `op1`."""
        args = _tile(output), _tile(data), operand0, operand1, _step(op0), _step(op1), reverse1
        _emit(self, "binary_chain", args, *how, **config)

    def binary_reduce(
        self,
        binary_output: object,
        reduce_output: object,
        binary_input1: object,
        binary_input2: object,
        binary_op: object,
        reduce_op: object,
        reduce_axes: object = -1,
        *how: object,
        **config: object,
    ) -> None:
        """Combine two operands, and also reduce the result."""
        operands = _tile(binary_output), _tile(reduce_output), binary_input1, binary_input2
        steps = _step(binary_op), _step(reduce_op), _axes(reduce_axes)
        _emit(self, "binary_reduce", (*operands, *steps), *how, **config)

    def unary_reduce(
        self,
        unary_output: object,
        reduce_output: object,
        unary_input: object,
        unary_op: object,
        reduce_op: object,
        bias: object = None,
        scale: object = None,
        reduce_axes: object = -1,
        *how: object,
        **config: object,
    ) -> None:
        """Apply a function, and also reduce the result."""
        tiles = map(_tile, (unary_output, reduce_output, unary_input))
        args = *tiles, _step(unary_op), _step(reduce_op), bias, scale, _axes(reduce_axes)
        _emit(self, "unary_reduce", args, *how, **config)

    def reduce_negate(
        self,
        output: object,
        input: object,
        reduce_op: object,
        reduce_axes: object = -1,
        accum: object = False,
        *how: object,
        **config: object,
    ) -> None:
        """Reduce, and negate the result."""
        args = _tile(output), _tile(input), _axes(reduce_axes), accum, _step(reduce_op)
        _emit(self, "reduce_negate", args, *how, **config)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            scope = "" if name.startswith("_") else self._name
            raise missing_name(f"Tx.{scope}", name, TILE_OPS)
