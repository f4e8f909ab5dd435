"""Writes a kernel in the core language, with Python's operators for its arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from ....ir.expr import Call, Expr, IntImm
from ....ir.relax.ops.rules import extents, same
from ....ir.relax.types import TensorType
from ....ir.site import Place
from ....ir.types import BOOL, FLOAT32, FLOAT64, INT64, PrimType
from ...core import builders
from ...core import nodes as core
from ...errors import failure

Shape: TypeAlias = tuple[int | str, ...]
"""Each extent is a number, or a name that stands for the same number throughout a kernel."""
Number: TypeAlias = "Term | float"


class Recipe(NamedTuple):
    """A kernel that is `write(writer, *operands, result, *details)`. Equal recipes share code."""

    write: Callable[..., None]
    dtype: PrimType
    shapes: tuple[Shape, ...]
    """The operands' shapes, and then the result's."""
    details: tuple[Any, ...]


def is_float_tensor(ty: Any, dtype: object) -> bool:
    """Whether `ty` has extents and holds `dtype`, which kernels can compute in."""
    holds_floats = type(ty) is TensorType and ty.dtype is dtype and dtype in (FLOAT32, FLOAT64)
    return holds_floats and extents(ty) is not None


def shapes_of(operands: Sequence[Expr], call: Call) -> tuple[Shape, ...] | None:
    """The shapes for a `Recipe`, if the operands and the result suit a kernel."""
    types: list[Any] = [*(operand.ty for operand in operands), call.ty]
    if not all(is_float_tensor(ty, getattr(call.ty, "dtype", None)) for ty in types):
        return None
    symbols: list[Expr] = []

    def extent(dim: Expr) -> int | str:
        if type(dim) is IntImm:
            return dim.value
        if not any(same(dim, symbol) for symbol in symbols):
            symbols.append(dim)
        return next(f"n{k}" for k, symbol in enumerate(symbols) if same(dim, symbol))

    return tuple([tuple(map(extent, ty.dims)) for ty in types])


class Term:
    """A scalar expression. A Python number beside it takes its type."""

    def __init__(self, node: core.Expr) -> None:
        self.node = node

    def like(self, value: Number) -> Term:
        return value if isinstance(value, Term) else Term(builders.constant(value, self.node.ty))

    def binary(self, op: str, other: Number) -> Term:
        # Integers here are offsets into arrays, which cannot wrap.
        exact = self.node.ty is INT64 and op in builders.RING_OPS
        return Term(builders.binary(op, self.node, self.like(other).node, exact))

    def apply(self, op: str, *others: Number) -> Term:
        operands = [self.like(other).node for other in others]
        return Term(core.apply(op, self.node.ty, self.node, *operands))

    def cast(self, ty: PrimType) -> Term:
        return Term(builders.cast(self.node, ty))

    def choose(self, then: Term, otherwise: Number) -> Term:
        """`then` where this condition holds."""
        return Term(builders.choose(self.node, then.node, then.like(otherwise).node, "select"))

    def extreme(self, op: str, other: Number) -> Term:
        """The "min" or "max" as in NumPy: NaN if either is."""
        return self.binary("ne", self).choose(self, self.binary(op, other))

    @property
    def constant(self) -> Any:
        """Its value if that is known, and otherwise None."""
        return self.node.value if type(self.node) is core.Const else None

    def __add__(self, other: Number) -> Term:
        return self.binary("add", other)

    def __sub__(self, other: Number) -> Term:
        return self.binary("sub", other)

    def __mul__(self, other: Number) -> Term:
        return self.binary("mul", other)

    def __truediv__(self, other: Number) -> Term:
        return self.binary("div", other)

    def __rtruediv__(self, other: float) -> Term:
        return self.like(other) / self

    def __gt__(self, other: Number) -> Term:
        return self.like(other).binary("lt", self)


ZERO, ONE = Term(builders.ZERO), Term(builders.ONE)


def product(factors: Sequence[Number]) -> Term:
    total = ONE
    for factor in factors:
        total *= factor
    return total


def offset(indices: Sequence[Number], shape: Sequence[Number]) -> Term:
    """The position of an element in a contiguous array."""
    total = ZERO
    for index, extent in zip(indices, shape, strict=True):
        total = (total if total.constant == 0 else total * extent) + index
    return total


class Buffer:
    """Flat memory. Nothing checks its indices."""

    def __init__(self, writer: Writer, shape: Sequence[Term]) -> None:
        self.writer = writer
        self.shape = shape
        self.memory = core.Memory("buffer", writer.dtype)

    def __getitem__(self, index: Number) -> Term:
        return self.writer.let(Term(core.load(self.memory, ZERO.like(index).node)))

    def __setitem__(self, index: Number, value: Number) -> None:
        writer = self.writer
        position, stored = ZERO.like(index).node, writer.zero.like(value).node
        writer.block.append(core.Store(writer.at, self.memory, position, stored))


class Writer:
    """Collects the statements of one kernel, all of whose arrays hold `dtype`."""

    def __init__(self, dtype: PrimType, at: Place) -> None:
        self.dtype = dtype
        self.at = at
        self.zero = Term(builders.constant(0, dtype))
        self.block: core.Block = []

    def let(self, value: Term) -> Term:
        """`value` under a name, so that it is computed once. `update` can change it."""
        name = Term(core.Local("value", value.node.ty))
        self.update(name, value)
        return name

    def update(self, name: Term, value: Term) -> None:
        assert type(name.node) is core.Local
        self.block.append(core.Assign(self.at, name.node, value.node))

    def scratch(self, shape: Sequence[Term]) -> Buffer:
        buffer, count = Buffer(self, shape), product(shape).node
        fail = failure(MemoryError, self.at, "there is no room for {} elements")
        self.block.append(core.Allocate(self.at, buffer.memory, count, fail, zeroed=False))
        return buffer

    @contextmanager
    def loops(self, counts: Sequence[Number], kind: str = "serial") -> Iterator[list[Term]]:
        """A nest of loops from 0, which gives their variables."""
        outside, indices = self.block, []
        for count in map(ZERO.like, counts):
            if count.constant == 1:
                indices.append(ZERO)
            else:
                loop = core.Loop(self.at, core.Local("i", INT64), ZERO.node, count.node, [], kind)
                self.block.append(loop)
                self.block = loop.body
                indices.append(Term(loop.var))
        yield indices
        self.block = outside


def entry_of(recipe: Recipe, at: Place) -> core.Entry:
    """The kernel. It takes the operands and then the result, and returns True.

    If one of them is empty it returns False, so a recipe may count on a first element.
    """
    writer = Writer(recipe.dtype, at)
    names = {x: core.Local(x, INT64) for shape in recipe.shapes for x in shape if type(x) is str}
    params, buffers = [], []
    for position, shape in enumerate(recipe.shapes, 1):
        sizes = tuple([names[x] if type(x) is str else builders.constant(x) for x in shape])
        buffers.append(buffer := Buffer(writer, list(map(Term, sizes))))
        is_result = position == len(recipe.shapes)
        params.append(core.ArrayParam(f"x{position}", at, buffer.memory, sizes, is_result))
    for buffer in buffers:
        if (is_empty := product(buffer.shape).binary("eq", 0)).constant is not False:
            writer.block.append(
                core.If(at, is_empty.node, [core.Return(at, (builders.FALSE,))], [])
            )
    recipe.write(writer, *buffers, *recipe.details)
    writer.block.append(core.Return(at, (builders.TRUE,)))
    function = core.Function("operator", at, core.received(params), (BOOL,), writer.block)
    return core.Entry(function.name, tuple(params), function)
