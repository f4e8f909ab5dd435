"""Sums, extremes and the like. A sum of floats adds in the order that NumPy does.

Along the axis that is innermost in memory that order is pairwise, and NumPy's loop is called. Along
any other, it is one element after another.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...ir.numbers.convert import integer_range
from ...ir.types import BOOL, FLOAT64, INT64
from ...runtime.core import builders
from ...runtime.core.nodes import Expr, Memory
from .. import complexes
from ..arithmetic import machine_int
from ..builder import Builder
from ..conversions import only
from ..expressions import cast, constant, is_nan, known, op, pick
from ..library import extreme_of
from ..values import COMPLEX_PARTS, STORED, Array, Shaped, number, size_of
from . import ufuncs
from .formulas import as_kind, conclude, elements, fill, rely_on_order, zero_of
from .memory import allocate, check_flags, coalesced, nest
from .routines import ask_numpy
from .views import Element, as_value, axes_of, read, value_of, view, write

_FEW = 16
"""So few elements are compared sooner than NumPy's loop is called."""


class _Reduction:
    """A reduction of `operand` over `axes`. `shape` and `order` are those of the result."""

    def __init__(self, b: Builder, operand: Shaped, axis: Any, keepdims: object) -> None:
        if type(keepdims) is not bool or type(axis) is list:
            raise TypeError
        rank = len(operand.shape)
        self.b, self.operand, self.axes = b, operand, axes_of(axis, rank)
        self.keywords = {"axis": axis, "keepdims": keepdims}
        self._kept = [k for k in range(rank) if keepdims or k not in self.axes]
        self.shape = [constant(1) if k in self.axes else operand.shape[k] for k in self._kept]
        self.order = [self._kept.index(k) for k in operand.order if k in self._kept]
        self.count = size_of([operand.shape[k] for k in self.axes])
        rely_on_order(b, operand)

    def _spread(self, result: Array) -> Array:
        """`result` with the operand's shape, so that the reduced axes stay in one place."""
        strides = [
            constant(0) if k in self.axes else result.strides[self._kept.index(k)]
            for k in range(len(self.operand.shape))
        ]
        return view(result, self.operand.shape, strides, self.operand.order)

    def asked(self, function: Callable[..., Any], **keywords: object) -> Any:
        return ask_numpy(self.b, function, [self.operand], self.keywords | keywords, self.shape)

    def folded(self, start: Element, combine: Callable[..., Any], signals: bool = False) -> Any:
        """One element after another, in the order that they lie in memory."""
        b, operand = self.b, self.operand
        if not self.shape and isinstance(start, Expr):
            total = b.variable("total", start)
            with elements(b, operand, operand) as (value, _):
                b.assign(total, combine(b, total, value))
            self._conclude(signals, total)
            return as_value(total)
        result = fill(b, allocate(b, operand.kind, self.shape, self.order), start)
        with elements(b, operand, operand, self._spread(result)) as (value, (offset,)):
            write(b, result, offset, combine(b, read(b, result, offset), value))
        self._conclude(signals, result.memory)
        return value_of(b, result)

    def _conclude(self, signals: bool, *needed: Expr | Memory) -> None:
        if signals:
            check_flags(self.b, *needed)
        else:
            conclude(self.b, self.operand, *needed)

    def is_outer(self) -> bool:
        """Whether the axis that is innermost in memory is kept, which is made sure of."""
        b, shape = self.b, self.operand.shape
        axes = [k for k in self.operand.order if not b.host.is_one(shape[k])]
        changes = sum((x in self.axes) != (y in self.axes) for x, y in pairwise(axes))
        is_outer = not axes or axes[-1] not in self.axes
        # NumPy would pass over an axis of extent 1, and so join the axes around it.
        for axis in axes if changes > 1 else axes[-1:] * is_outer:
            b.check(op("ne", shape[axis], 1), "no extent is 1")
        return is_outer

    def by_numpy(self, ufunc: object, start: Element | None) -> Any:
        """Call the loop on each run of the innermost axes, or give None if NumPy might not.

        With no `start`, there must be one run for each result, which starts as its first element.
        """
        b, operand = self.b, self.b.solid(self.operand)
        alone = coalesced(operand.shape, operand.order, [operand])
        if len(alone) > 1:
            return None
        result = allocate(b, operand.kind, self.shape, self.order)
        arrays = [self._spread(result), operand]
        outer = coalesced(operand.shape, operand.order, arrays)
        if not outer or known((run := outer.pop()).strides[0]) != 0:
            return None
        if start is not None:
            fill(b, result, start)
        elif any(known(axis.strides[0]) == 0 for axis in outer):
            return None
        with nest(b, outer, arrays) as (place, first):
            count, step = run.extent, run.strides[1]
            if start is None:
                write(b, result, place, read(b, operand, first))
                first, count = op("add", first, step), op("sub", count, 1)
            total, rest = replace(result, origin=place), replace(operand, origin=first)
            steps = constant(0), step, constant(0)
            with b.when(op("lt", 0, count)):
                ufuncs.run_loop(b, ufunc, [operand.kind] * 3, [total, rest, total], [count], steps)
        if ufunc is np.add:
            check_flags(b)
        return value_of(b, result)


def _add(b: Builder, x: Any, y: Any) -> Element:
    return op("add", x, y) if isinstance(x, Expr) else complexes.by_parts("add", b, x, y)


def _total(
    symbol: str, b: Builder, a: Shaped, axis: object = None, *, keepdims: object = False
) -> Any:
    function: Callable[..., Any] = np.sum if symbol == "+" else np.prod
    kind = function(np.ones(1, a.kind)).dtype.type
    reduction = _Reduction(b, as_kind(b, a, kind), axis, keepdims)
    if not STORED[kind].is_float:
        start = constant(symbol == "*", STORED[kind])
        return reduction.folded(start, partial(machine_int, symbol))
    if symbol == "*":
        return reduction.asked(function)
    if reduction.is_outer():
        return reduction.folded(zero_of(b, kind), _add, signals=True)
    return reduction.by_numpy(np.add, zero_of(b, kind)) or reduction.asked(function)


total, product = partial(_total, "+"), partial(_total, "*")


def mean(b: Builder, a: Shaped, axis: object = None, *, keepdims: object = False) -> Any:
    reduction = _Reduction(b, a, axis, keepdims)
    if not STORED[a.kind].is_float or a.kind in COMPLEX_PARTS:
        return reduction.asked(np.mean)
    b.check(op("ne", reduction.count, 0), "the array is not empty")
    count = number(np.int64, b.let(reduction.count))
    quotient = ufuncs.call(b, np.divide, total(b, a, axis, keepdims=keepdims), count)
    result = ufuncs.operand_of(b, quotient, a.kind)
    return result if isinstance(result, Shaped) else as_value(result)


def extreme(
    name: str, b: Builder, a: Shaped, axis: object = None, *, keepdims: object = False
) -> Any:
    """`name` is "min" or "max"."""
    reduction, ty = _Reduction(b, a, axis, keepdims), STORED[a.kind]
    if a.kind in COMPLEX_PARTS:
        return reduction.asked(getattr(np, name))
    b.check(op("ne", reduction.count, 0), "the array is not empty")
    limits = (-math.inf, math.inf) if ty.is_float else integer_range(ty)
    start, combine = constant(limits[name == "min"], ty), partial(extreme_of, name)
    if not ty.is_float or reduction.is_outer():
        return reduction.folded(start, combine)
    is_few = (known(reduction.count) or _FEW + 1) <= _FEW
    ufunc = np.minimum if name == "min" else np.maximum
    if result := None if is_few else reduction.by_numpy(ufunc, None):
        return result
    # Only which of two zeros wins depends on the order.
    has_negative_zero = b.variable("negative_zero", constant(False, BOOL))

    def noting(b: Builder, best: Expr, value: Expr) -> Expr:
        bits = builders.bitcast(cast(value, FLOAT64), INT64)
        b.assign(has_negative_zero, op("or", has_negative_zero, op("eq", bits, -(1 << 63))))
        return combine(b, best, value)

    result = reduction.folded(start, noting)
    is_clear = op("not", has_negative_zero)
    is_clear = is_clear if reduction.shape else op("or", is_clear, op("ne", only(result), 0))
    b.check(is_clear, "no zero is negative")
    return result


def truths(
    name: str, b: Builder, a: Shaped, axis: object = None, *, keepdims: object = False
) -> Any:
    """`any` for the name "or", and `all` for "and"."""
    reduction = _Reduction(b, as_kind(b, a, np.bool_), axis, keepdims)
    return reduction.folded(constant(name == "and", BOOL), lambda b, x, y: op(name, x, y))


def count_nonzero(b: Builder, a: Shaped) -> Any:
    count = only(total(b, as_kind(b, a, np.bool_)))
    return number(type(np.count_nonzero(np.ones(1))), count)


def position(
    name: str, b: Builder, a: Shaped, axis: object = None, *, keepdims: object = False
) -> Any:
    """`argmin` or `argmax`: that of the first extreme, or of the first NaN."""
    if axis is not None or keepdims is not False or a.kind in COMPLEX_PARTS:
        return statistic(getattr(np, f"arg{name}"), b, a, axis, keepdims=keepdims)
    b.check(op("ne", size_of(a.shape), 0), "the array is not empty")
    ty = INT64 if STORED[a.kind] is BOOL else STORED[a.kind]
    best = b.variable("best", constant(0, ty))
    found, count = (b.variable(x, constant(0)) for x in ("found", "count"))
    frame = replace(a, order=tuple(range(len(a.shape))))
    with elements(b, a, frame) as (given, _):
        value = b.let(cast(given, ty))
        loses = op("le", *((best, value) if name == "min" else (value, best)))
        loses = op("or", loses, is_nan(best)) if ty.is_float else loses
        wins = b.let(op("or", op("eq", count, 0), op("not", loses)))
        b.assign(found, pick(wins, count, found))
        b.assign(best, pick(wins, value, best))
        b.assign(count, op("add", count, 1, exact=True))
    conclude(b, a, found)
    return number(np.intp, found)


def statistic(
    function: Callable[..., Any],
    b: Builder,
    a: Shaped,
    axis: object = None,
    *,
    keepdims: object = False,
    **rest: Any,
) -> Any:
    """A reduction that NumPy itself works out."""
    reduction = _Reduction(b, a, axis, keepdims)
    if rest.keys() - {"ddof"} or type(rest.get("ddof", 0)) is not int or rest.get("ddof", 0) > 1:
        raise TypeError
    b.check(op("lt", rest.get("ddof", 0), reduction.count), "there are degrees of freedom")
    return reduction.asked(function, **rest)
