"""`==`, `in` and `is`, where there is more to compare than two numbers."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import NoneType
from typing import Any

from ..ir.types import BOOL
from ..parser.capturing import OPERATORS
from ..runtime.core.nodes import Expr
from . import guards
from .arithmetic import binary
from .builder import Builder
from .conversions import truth
from .expressions import constant, is_nan, op, some
from .inputs import Inputs
from .values import (
    Array,
    Number,
    Opaque,
    Scalar,
    Value,
    as_number,
    described,
    is_constant,
    is_numeric,
    number,
    refusal,
)

_EXACT = 1 << 24
"""Every kind of float holds the integers up to this."""


@dataclass(slots=True, eq=False, repr=False)
class Member(Value):
    """What `in` compares with. The parser spells that `==`, which alone may give an `np.bool`."""

    value: Any


def members(container: Any) -> list[Member]:
    if type(container) is set:
        for member in container:  # A set goes by hash, which tells apart what NumPy's `==` rounds.
            is_small = type(member) is int and abs(member) <= _EXACT
            if not (is_small or member is None or type(member) is str):
                raise refusal("searching a set of anything but small ints and strings")
    elif type(container) not in (tuple, list):
        raise refusal(f"searching {described(container)}")
    return [*map(Member, container)]


def equality(b: Builder, symbol: str, left: object, right: object) -> Any:
    """`symbol` is "==" or "!="."""
    if is_constant((left, right)):
        return OPERATORS[symbol](left, right)
    if type(left) is tuple and type(right) is tuple:
        equal = _equal_tuples(b, left, right)
        return number(bool, equal if symbol == "==" else op("not", equal))
    if type(left) is str or type(right) is str:
        text, value = (left, right) if type(left) is str else (right, left)
        return b.across(lambda b, x: OPERATORS[symbol](_sample(x), text), value, takes_none=True)
    return b.across(partial(_equal_scalars, symbol), left, right, takes_none=True)


def _sample(x: Scalar) -> Any:
    """Against None or a string, any number of a kind gives the same answer, of the same type."""
    return None if x.kind is NoneType else x.kind(1)


def _equal_scalars(symbol: str, b: Builder, x: Scalar, y: Scalar) -> Any:
    if NoneType in (x.kind, y.kind):
        return OPERATORS[symbol](_sample(x), _sample(y))
    return binary(symbol, b, x, y)


def is_member(b: Builder, item: object, members: Sequence[Member]) -> Number:
    found = constant(False, BOOL)
    for member in members:
        if is_numeric(item) and is_numeric(member.value):  # An object is found even if it is NaN.
            both = op("and", _is_nan(as_number(item)), _is_nan(as_number(member.value)))
            b.check(op("not", both), "no NaN is compared with a NaN")
        found = b.let(op("or", found, truth(equality(b, "==", item, member.value))))
    return number(bool, found)


def _is_nan(value: Number) -> Expr:
    return some(*(is_nan(x) for x in value.parts.values() if x is not None and x.ty.is_float))


def _equal_tuples(b: Builder, left: tuple[Any, ...], right: tuple[Any, ...]) -> Expr:
    equal = constant(len(left) == len(right), BOOL)
    for pair in zip(left, right, strict=False):
        if not all(map(_is_whole, pair)):  # A NaN in a tuple equals itself.
            raise refusal("comparing tuples of anything but integers")
        equal = op("and", equal, truth(equality(b, "==", *pair)))
    return equal


def _is_whole(value: object) -> bool:
    if isinstance(value, Number):
        return all(part is not None and not part.ty.is_float for part in value.parts.values())
    return type(value) is int


def identical(inputs: Inputs, left: object, right: object) -> Any:
    for value, other in ((left, right), (right, left)):
        if other is None or type(other) is bool:
            return _is_singleton(value, other)
    if type(left) is type and type(right) is type:
        return left is right
    settled = not any(isinstance(side, Array) and side.which for side in (left, right))
    if settled and isinstance(left, Array | Opaque) and isinstance(right, Array | Opaque):
        if left.source is None or right.source is None:
            return left is right
        guard = guards.relation(left.source, right.source, operator.is_, "is", inputs.args)
        inputs.require(guard)
        return guard.expected
    raise refusal(f"`is` between {described(left)} and {described(right)}")


def _is_singleton(value: object, singleton: bool | None) -> Any:
    if not isinstance(value, Number):
        return value is singleton
    if (kind := type(singleton)) not in value.parts:
        return False
    test = value.is_a([kind])
    if kind is bool:
        test = op("and", test, value.parts[bool] if singleton else op("not", value.parts[bool]))
    return number(bool, test)
