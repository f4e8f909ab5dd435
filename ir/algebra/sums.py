"""The normal form of an integer term: a constant plus multiples of digits.

A digit `(index, lower, upper)` stands for `index % upper // lower`, so that `i // 4 * 4 + i % 4`
is seen to be `i`. The order in which a sum is written out is TVM's, since it shows in the IR.
"""

from __future__ import annotations

from math import inf
from typing import Any

from ..numbers.scalar import Add, Cast, Div, FloorDiv, FloorMod, Mod, Mul, Sub
from ..types import INT64, PrimType
from .terms import Term, Terms, bottom_up, is_index

Digit = tuple[Term, int, Any]
_LONGEST_PRODUCT = 32
LONGEST_SUM = 128
"""A longer sum becomes one index, which keeps the cost linear."""


class Sum:
    """`added` is false for one scaled digit, which is written `x * -1` and not `0 - x`."""

    __slots__ = ("added", "constant", "digits", "term", "ty")

    def __init__(self, digits: dict[Digit, int], constant: int, ty: PrimType, added: bool) -> None:
        self.digits = digits
        self.constant = constant
        self.ty = ty
        self.added = added
        self.term: Term | None = None

    def plus(self, other: Sum, sign: int = 1) -> Sum:
        digits = self.digits.copy()
        for digit, scale in other.digits.items():
            if total := digits.get(digit, 0) + sign * scale:
                digits[digit] = total
            else:
                del digits[digit]
        return Sum(digits, self.constant + sign * other.constant, self.ty, True)

    def times(self, factor: int) -> Sum:
        if max(map(abs, [self.constant, *self.digits.values()])) * abs(factor) >> 64:
            raise OverflowError
        digits = {digit: scale * factor for digit, scale in self.digits.items() if factor}
        return Sum(digits, self.constant * factor, self.ty, self.added)

    def split(self, divisor: int) -> tuple[Sum, Sum]:
        """`(quotient, rest)`: the parts that `divisor` divides, divided by it, and the others."""
        whole = {d: scale // divisor for d, scale in self.digits.items() if scale % divisor == 0}
        rest = {digit: scale for digit, scale in self.digits.items() if digit not in whole}
        kept = self.constant if self.constant % divisor else 0
        quotient = Sum(whole, (self.constant - kept) // divisor, self.ty, self.added)
        return quotient, Sum(rest, kept, self.ty, self.added)


def single(term: Term, lower: int = 1, upper: Any = inf, scale: int = 1) -> Sum:
    if term.value is not None and (lower, upper) == (1, inf):
        return Sum({}, term.value * scale, term.ty, False)
    return Sum({(term, lower, upper): scale} if lower < upper else {}, 0, term.ty, False)


class Sums:
    """Puts the terms of one table into normal form."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.done: dict[Term, Sum] = {}

    def of(self, term: Term) -> Sum:
        return bottom_up(term, self.done, self.visit)

    def normal(self, term: Term) -> Term:
        return self.written(self.of(term))

    def visit(self, term: Term) -> Sum:
        op, done = term.op, self.done
        if not term.args:
            return single(term) if is_index(term.ty) else self.opaque(term)
        if is_index(term.ty):
            a, b = done[term.args[0]], done[term.args[-1]]
            if (op is Add or op is Sub) and len(a.digits) + len(b.digits) <= LONGEST_SUM:
                return a.plus(b, 1 if op is Add else -1)
            if op is Mul:
                if a.digits and b.digits:
                    return self.product(a, b)
                return a.times(b.constant) if a.digits else b.times(a.constant)
            if op is Cast and term.ty is INT64 and is_index(a.ty):
                cast = self.terms.cast
                digits = {(cast(d[0], INT64), d[1], d[2]): scale for d, scale in a.digits.items()}
                return Sum(digits, a.constant, INT64, a.added)
            if op in (FloorDiv, FloorMod, Div, Mod) and not b.digits and b.constant > 0:
                quotient, rest = a.split(b.constant)
                if not rest.digits and not rest.constant:
                    return quotient if op in (FloorDiv, Div) else rest
                if op is FloorDiv:
                    part = self.divided(rest, b.constant)
                    return quotient.plus(part) if a.added else part
                if op is FloorMod:
                    return self.remainder(rest, b.constant)
        rebuilt = self.terms.like(term, tuple([self.written(done[arg]) for arg in term.args]))
        return single(rebuilt) if is_index(term.ty) else self.opaque(rebuilt)

    def opaque(self, term: Term) -> Sum:
        result = Sum({(term, 1, inf): 1}, 0, term.ty, False)
        result.term = term
        return result

    def product(self, a: Sum, b: Sum) -> Sum:
        """Constant factors go last, and the others are multiplied from left to right."""
        left, right = self.written(a), self.written(b)
        scale, factors, stack = 1, list[Term](), [right, left]
        while stack and len(factors) + len(stack) < _LONGEST_PRODUCT:
            term = stack.pop()
            if term.op is Mul:
                stack += term.args[::-1]
            elif term.value is None:
                factors.append(term)
            else:
                scale *= term.value
        if stack:
            return single(self.terms.binary(Mul, left, right))
        result = factors[0]
        for factor in factors[1:]:
            result = self.terms.binary(Mul, result, factor)
        return single(result, scale=scale)

    def as_digit(self, value: Sum, divisor: int) -> tuple[Term, int, Any, int]:
        """`value` as one digit whose scale divides `divisor`."""
        if len(value.digits) == 1 and not value.constant:
            ((digit, scale),) = value.digits.items()
            if scale > 0 and divisor % scale == 0:
                return *digit, scale
        return self.written(value), 1, inf, 1

    def low_digits(self, value: Sum, divisor: int) -> tuple[int, Sum, Sum] | None:
        """`value` as `scale * high + low`, if `scale` divides `divisor` and exceeds `low`."""
        scale = max(value.digits.values(), default=1)
        if scale > 1 and divisor % scale == 0 and (value.constant or len(value.digits) > 1):
            if value.constant % divisor > scale:
                return None  # It would be right, but TVM leaves `(n * 2 + 6) // 8` as it is.
            high, low = value.split(scale)
            if 0 <= (term := self.written(low)).low <= term.high < scale:
                return scale, high, low
        return None

    def divided(self, value: Sum, divisor: int) -> Sum:
        while parts := self.low_digits(value, divisor):
            value, divisor = parts[1], divisor // parts[0]
        term = self.written(value)
        if term.value is not None or 0 <= term.low <= term.high < divisor:
            return Sum({}, term.low // divisor, value.ty, False)
        index, lower, upper, scale = self.as_digit(value, divisor)
        step = lower * divisor // scale
        if upper == inf or upper % step == 0 or upper <= step:
            return single(index, step, upper)
        return single(self.digit((index, 1, upper)), step)

    def remainder(self, value: Sum, divisor: int) -> Sum:
        term = self.written(value)
        if 0 <= term.low <= term.high < divisor:
            return value
        value = Sum(value.digits, value.constant % divisor, value.ty, value.added)
        if not value.digits:
            return value
        if (parts := self.low_digits(value, divisor)) and (parts[2].digits or parts[2].constant):
            scale, high, low = parts
            return self.remainder(high, divisor // scale).times(scale).plus(low)
        index, lower, upper, scale = self.as_digit(value, divisor)
        step = lower * divisor // scale
        if upper == inf or upper % step == 0:
            return single(index, lower, step, scale)
        return value if step % upper == 0 else single(self.written(value), 1, divisor)

    def digit(self, digit: Digit, scale: int = 1) -> Term:
        term, lower, upper = digit
        terms = self.terms
        if upper != inf:
            term = terms.binary(FloorMod, term, terms.constant(upper, term.ty))
        if lower != 1:
            term = terms.binary(FloorDiv, term, terms.constant(lower, term.ty))
        return term if scale == 1 else terms.binary(Mul, term, terms.constant(scale, term.ty))

    def written(self, value: Sum) -> Term:
        """What is added comes first, by falling scale, and a constant ends its group."""
        if value.term is None:
            value.term = self._written(value)
        return value.term

    def _written(self, value: Sum) -> Term:
        terms, constant = self.terms, value.constant
        parts = list(value.digits.items())
        if not parts:
            return terms.constant(constant, value.ty)
        if len(parts) > 1:
            parts = _joined(value.digits)
        elif not value.added:
            return self.digit(*parts[0])
        result = terms.constant(0, value.ty)
        for op, sign in ((Add, 1), (Sub, -1)):
            for digit, scale in parts:
                if scale * sign > 0:
                    result = terms.folded(op, result, self.digit(digit, scale * sign))
            if constant * sign > 0:
                result = terms.folded(op, result, terms.constant(constant * sign, value.ty))
        return result


def _joined(digits: dict[Digit, int]) -> list[tuple[Digit, int]]:
    """The digits in written order, with neighbouring digits of one index made into one."""
    groups: dict[Term, list[tuple[Digit, int]]] = {}
    for part in digits.items():
        groups.setdefault(part[0][0], []).append(part)
    parts = []
    for index, group in groups.items():
        group.sort(key=lambda part: -part[0][1])
        for position, ((_, lower, upper), scale) in enumerate(group):
            for later in range(position + 1, len(group)):
                (_, low, up), other = group[later]
                if (low, up) == (lower, upper):
                    group[later] = (index, low, up), other + scale
                    break
                if up == lower and scale * low == other * lower:
                    group[later] = (index, low, upper), other
                    break
            else:
                parts.append(((index, lower, upper), scale))
    return sorted(parts, key=lambda part: (-part[1], -part[0][1], -part[0][2]))
