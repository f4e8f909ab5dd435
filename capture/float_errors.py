"""Tells whether NumPy would warn of, or raise for, an operation on numbers.

An error leaves an infinity or a NaN, which most operations pass on. So one test of a statement's
last results serves for all its operations, and only if that fails is each of them looked at.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..ir.types import BOOL, FLOAT64, INT64
from ..runtime.core import builders
from ..runtime.core.nodes import Expr
from .expressions import cast, constant, every, is_finite, is_nan, op, pick
from .values import Source

_INFINITY = 0x7FF << 52
"""The bits of a float64. Those of a finite number are less, and those of a NaN are more."""


class Operation(NamedTuple):
    """The result is not finite if one of the first `carried` operands is not.

    `pole` holds if an infinite result would be a division by zero, rather than an overflow.
    """

    result: Expr
    operands: Sequence[Expr]
    carried: int = 0
    pole: Expr | None = None
    may_underflow: bool = False

    def keeps_its_digits(self) -> Expr:
        if not self.may_underflow:
            return constant(True, BOOL)
        smallest = float(np.finfo(str(self.result.ty)).smallest_normal)
        is_tiny = op("lt", op("fabs", self.result), smallest)
        has_zero = op("not", every(*(op("ne", operand, 0) for operand in self.operands)))
        return op("or", op("not", is_tiny), op("and", has_zero, op("eq", self.result, 0)))


class Unchecked:
    """The operations since the last check."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self._last: dict[Expr, None] = {}

    def add(self, operation: Operation) -> None:
        self.operations.append(operation)
        for operand in operation.operands[: operation.carried]:
            self._last.pop(operand, None)
        self._last[operation.result] = None

    def all_finite(self) -> Expr:
        return every(*map(is_finite, self._last))

    def conditions(self, watched: frozenset[str]) -> Iterator[Expr]:
        """For each operation, whether its result is no further from finite than its operands."""
        divide, over = (constant(_INFINITY - (name in watched)) for name in ("divide", "over"))
        for result, operands, _, pole, _ in self.operations:
            limit = over if pole is None else pick(pole, divide, over)
            limit = reduce(lambda x, y: op("max", x, y), map(_magnitude, operands), limit)
            is_fine = op("le", _magnitude(result), limit)
            yield is_fine if "invalid" in watched else op("or", is_fine, is_nan(result))


def _magnitude(x: Expr) -> Expr:
    return builders.bitcast(op("fabs", cast(x, FLOAT64)), INT64)


def _watched(args: Sequence[Any] = ()) -> str:
    return sys.intern(" ".join([name for name, how in np.geterr().items() if how != "ignore"]))


def _pin(variant: Any, expected: str) -> None:
    # `np.geterr` takes a microsecond. What it reads is replaced, never changed, so ask that first.
    variable = getattr(np._core.umath, "_extobj_contextvar", None)  # type: ignore[attr-defined]
    settings: Callable[[], object] = object if variable is None else variable.get
    approved = None

    def is_unchanged(*args: object) -> bool:
        nonlocal approved
        if (current := settings()) is approved:
            return True
        if _watched() is expected:
            approved = current
        return approved is current

    variant.require(is_unchanged)


ERRSTATE = Source("np.errstate", "errstate", _watched, static=True, pin=_pin)
"""The names of the categories that are not ignored, with spaces between."""
