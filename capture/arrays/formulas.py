"""Fuses element-wise operations: a formula is put off until it is needed, and then is one loop.

No element is stored in an array that exists before it is known that NumPy would not have warned,
so a hand-over finds the statement as it was at its start.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ...ir.types import BOOL, INT64, prim_type
from ...runtime.core import builders
from ...runtime.core.nodes import Expr, Memory
from .. import complexes
from ..builder import Builder
from ..conversions import in_range
from ..expressions import cast, constant, equal, known, op, same
from ..values import (
    COMPLEX_PARTS,
    STORED,
    TYPES,
    Array,
    Complex,
    Formula,
    Shaped,
    is_row_major,
    refusal,
    row_major,
    size_of,
)
from .memory import allocate, check_flags, clear_flags, coalesced, nest
from .views import Element, broadcast, read, write

Operand: TypeAlias = Shaped | Element
_LARGEST = 96
"""A formula of more operations is computed in parts."""
_REUSED_BYTES = 256 * 1024
"""From this size, NumPy may put the result of an operator in the memory of an unnamed operand."""
_POSITIONS = Memory("positions", INT64)


def positions(shape: Sequence[Expr], strides: Sequence[Expr], origin: Expr) -> Array:
    """An operand that has no memory: each element is its own offset."""
    return Array(_POSITIONS, np.int64, (*shape,), (*strides,), origin, row_major(len(shape)))


def common_shape(b: Builder, shapes: Sequence[Sequence[Expr]]) -> tuple[Expr, ...]:
    """What the shapes broadcast to. Only an extent that is known to be 1 is repeated natively."""
    result = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        extents = [shape[axis] for shape in shapes if len(shape) >= -axis]
        if not all(same(extent, extents[0]) for extent in extents):
            extents = [extent for extent in extents if not b.host.is_one(extent)] or [constant(1)]
        chosen = next((extent for extent in extents if known(extent) is not None), extents[0])
        for extent in extents:
            b.check(equal(extent, chosen), "the shapes agree")
        result.append(chosen)
    return tuple(result)


def sample(array: Shaped) -> Any:
    """A small array of ones, whose axes lie in the same order."""
    shape = [1 if known(array.shape[axis]) == 1 else 2 for axis in array.order]
    if len(shape) > 16:
        raise refusal("an array of so many dimensions")
    return np.ones(shape, array.kind).transpose(np.argsort(array.order))


def order_of(array: np.ndarray[Any, Any]) -> tuple[int, ...]:
    if array.flags.c_contiguous:
        return row_major(array.ndim)
    return tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))


def rely_on_order(b: Builder, *operands: Shaped) -> None:
    """NumPy passes over an axis of extent 1 when it sorts axes, which could change their order."""
    for operand in operands:
        if isinstance(operand, Array) and sum(known(n) != 1 for n in operand.shape) > 1:
            b.host.rely_on_order(operand)
    if not all(map(is_row_major, operands)):
        for extent in (n for x in operands if len(x.shape) > 2 for n in x.shape):
            if known(extent) is None:
                b.check(op("ne", extent, 1), "the axes keep their order")


def common_order(b: Builder, operands: Sequence[Shaped], shape: Sequence[Expr]) -> tuple[int, ...]:
    """How NumPy lays out the result: as its operands are, so far as they agree."""
    rely_on_order(b, *operands)
    if all(map(is_row_major, operands)):
        return row_major(len(shape))
    samples = [*map(sample, operands)]
    made = np.nditer([*samples, None], op_dtypes=[*[None] * len(samples), np.int8]).operands[-1]
    for operand, small in zip(operands, samples, strict=True):
        if small.shape == made.shape and order_of(small) != order_of(made):
            refuse_reuse(b, operand)
    return order_of(made)


def refuse_reuse(b: Builder, operand: Shaped) -> None:
    """Hand over if NumPy might reuse `operand` for a result, where that would show."""
    is_new = isinstance(operand, Formula) or (operand.source is None and operand.base is None)
    if is_new and all(operand is not value for value in b.names.values()):
        limit = _REUSED_BYTES // np.dtype(operand.kind).itemsize
        b.check(op("lt", size_of(operand.shape), limit), "NumPy reuses no operand")


def formula(
    b: Builder,
    kind: type,
    rule: Callable[..., Element],
    operands: Sequence[Operand],
    signals: bool = False,
    compares: bool = False,
) -> Formula:
    """`rule(b, *elements)` of operands that broadcast."""
    given = [x.result or x if isinstance(x, Formula) else x for x in operands]
    if sum(x.size for x in given if isinstance(x, Formula)) > _LARGEST:
        given = b.solid(given)
    shaped = [x for x in given if isinstance(x, Shaped)]
    inner = [x for x in given if isinstance(x, Formula)]
    shape = common_shape(b, [x.shape for x in shaped])
    order = common_order(b, shaped, shape)
    # An empty result would leave the errors of a smaller operand unseen.
    if any(x.signals and x.shape != shape for x in inner):
        b.check(op("ne", size_of(shape), 0), "the result is not empty")
    size = 1 + sum(x.size for x in inner)
    signals |= any(x.signals for x in inner)
    compares |= any(x.compares for x in inner)
    result = Formula(kind, shape, order, rule, (*given,), size, signals, compares)
    for operand in inner:
        b.formulas.pop(operand, None)
    b.formulas[result] = partial(_computed, b, result)
    return result


def _leaves(operand: Operand) -> Iterator[Array]:
    if isinstance(operand, Formula):
        for part in (operand.result,) if operand.result else operand.operands:
            yield from _leaves(part)
    elif isinstance(operand, Array):
        yield operand


def _evaluate(b: Builder, operand: Operand, elements: dict[Array, Element]) -> Element:
    if isinstance(operand, Formula):
        if operand.result:
            return elements[operand.result]
        value = operand.rule(b, *(_evaluate(b, part, elements) for part in operand.operands))
        return value if isinstance(value, Complex) else b.let(value)
    return elements[operand] if isinstance(operand, Array) else operand


@contextmanager
def elements(
    b: Builder, operand: Operand, frame: Shaped, *others: Array
) -> Iterator[tuple[Element, list[Expr]]]:
    """Loops over the shape of `frame`. Gives each element, and the offsets in `others`."""
    if isinstance(operand, Formula):
        b.formulas.pop(operand, None)
    leaves = [*dict.fromkeys(_leaves(operand))]
    arrays = [*others, *(broadcast(b, leaf, frame.shape) for leaf in leaves)]
    with nest(b, coalesced(frame.shape, frame.order, arrays), arrays) as offsets:
        values = {
            leaf: offset if leaf.memory is _POSITIONS else read(b, leaf, offset)
            for leaf, offset in zip(leaves, offsets[len(others) :], strict=True)
        }
        yield _evaluate(b, operand, values), offsets[: len(others)]


def conclude(b: Builder, operand: Operand, *needed: Expr | Memory) -> None:
    """Check or clear the float errors, after the loop that has evaluated `operand`."""
    if _signals(operand):
        check_flags(b, *needed)
    elif isinstance(operand, Formula) and operand.compares and b.host.watched():
        clear_flags(b, *needed)


def _signals(operand: Operand) -> bool:
    return isinstance(operand, Formula) and operand.signals and operand.result is None


def fill(b: Builder, target: Array, operand: Operand) -> Array:
    """Store to an array that nothing else has seen yet."""
    with elements(b, operand, target, target) as (value, (offset,)):
        write(b, target, offset, value)
    conclude(b, operand, target.memory)
    return target


def copied(b: Builder, operand: Shaped, order: Sequence[int] | None = None) -> Array:
    """A new array, which is C-contiguous unless an `order` is given."""
    return fill(b, allocate(b, operand.kind, operand.shape, order), operand)


def _computed(b: Builder, value: Formula) -> Array:
    b.formulas.pop(value)
    value.result = copied(b, value, value.order)
    return value.result


def require_fit(b: Builder, shape: Sequence[Expr], target: Sequence[Expr]) -> None:
    if len(shape) > len(target):
        raise refusal("assignment of an array of a higher rank")
    for given, wanted in zip(shape[::-1], target[::-1], strict=False):
        if not same(given, wanted) and not b.host.is_one(given):
            b.check(equal(given, wanted), "the shapes agree")


def assign(b: Builder, target: Array, operand: Operand) -> None:
    """`target[...] = operand`, whose elements are of the target's kind."""
    b.host.require_writable(target)
    if isinstance(operand, Shaped):
        require_fit(b, operand.shape, target.shape)
        if any(_interferes(b, leaf, target) for leaf in _leaves(operand)):
            alike = len(operand.shape) == len(target.shape)
            operand = copied(b, operand, target.order if alike else operand.order)
    if isinstance(operand, Formula):
        b.formulas.pop(operand, None)
        if _signals(operand) and b.host.watched():
            _rehearse(b, operand)
    b.effect()
    with elements(b, operand, target, target) as (value, (offset,)):
        write(b, target, offset, value)
    if isinstance(operand, Formula) and operand.compares and not _signals(operand):
        conclude(b, operand)


def _interferes(b: Builder, leaf: Array, target: Array) -> bool:
    """Whether an element of `target` might be written before `leaf` has read it."""
    if leaf.memory is _POSITIONS:
        return False
    if is_same_view(leaf, target):  # The caller's array may hold one element at many indices.
        return any(x.source is not None and not x.contiguous for x in target.roots())
    return b.host.overlap(leaf, target)


def is_same_view(x: Array, y: Array) -> bool:
    if x.memory is not y.memory or x.kind is not y.kind or len(x.shape) != len(y.shape):
        return False
    return all(map(same, *((side.origin, *side.shape, *side.strides) for side in (x, y))))


def _rehearse(b: Builder, value: Formula) -> None:
    """Compute every element and store none, to see whether any of them raises a flag."""
    ty = STORED[value.kind]
    bits = prim_type(f"int{ty.bits}") if ty.is_float else ty
    seen = b.variable("seen", constant(0, bits))
    with elements(b, value, value) as (item, _):
        for part in (item.real, item.imag) if isinstance(item, Complex) else (item,):
            b.assign(seen, op("xor", seen, builders.bitcast(part, bits)))
    check_flags(b, seen)


def as_kind(b: Builder, operand: Shaped, kind: type) -> Shaped:
    """As by `astype`, but with no copy if the kind stays."""
    if operand.kind is kind:
        return operand
    source, ty = STORED[operand.kind], STORED[kind]
    if operand.kind in COMPLEX_PARTS and kind not in (*COMPLEX_PARTS, np.bool_):
        raise refusal("discarding the imaginary part")
    if source.is_float and ty.is_integer:  # Out of range, the result depends on NumPy's build.
        operand = b.solid(operand)
        fits = b.variable("fits", constant(True, BOOL))
        with elements(b, operand, operand) as (value, _):
            b.assign(fits, op("and", fits, in_range(cast(value, TYPES[float]), ty)))
        b.check(fits, "the integers fit")
    signals = source.is_float and ty.is_float and ty.bits < source.bits
    return formula(b, kind, partial(_converted, kind), [operand], signals)


def _converted(kind: type, b: Builder, value: Element) -> Element:
    ty = STORED[kind]
    if isinstance(value, Complex) and ty is BOOL:
        return op("or", cast(value.real, ty), cast(value.imag, ty))
    if isinstance(value, Complex):
        return Complex(b.let(cast(value.real, ty)), b.let(cast(value.imag, ty)), kind)
    result = cast(value, ty, exact=value.ty.is_float and ty.is_integer)
    return Complex(b.let(result), constant(0, ty), kind) if kind in COMPLEX_PARTS else result


def zero_of(b: Builder, kind: type) -> Element:
    return complexes.converted(b, 0, kind) if kind in COMPLEX_PARTS else constant(0, TYPES[kind])
