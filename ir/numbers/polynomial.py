"""Polynomials over the integers, which do not wrap.

One maps each monomial to its coefficient, and is never changed once made. A monomial is a tuple of
unknowns, which are ints, in descending order.
"""

from __future__ import annotations

import math
from typing import TypeAlias

Monomial: TypeAlias = tuple[int, ...]
Poly: TypeAlias = dict[Monomial, int]
_MOST_TERMS, _HIGHEST_DEGREE = 24, 5


def number(value: int) -> Poly:
    return {(): value} if value else {}


def unknown(name: int) -> Poly:
    return {(name,): 1}


def as_number(p: Poly) -> int | None:
    return 0 if not p else p.get(()) if len(p) == 1 else None


def as_unknown(p: Poly) -> int | None:
    if len(p) == 1:
        ((monomial, factor),) = p.items()
        if factor == 1 and len(monomial) == 1:
            return monomial[0]
    return None


def add(p: Poly, q: Poly, factor: int = 1) -> Poly:
    """`p + factor * q`."""
    total = dict(p)
    for monomial, coefficient in q.items():
        if value := total.get(monomial, 0) + factor * coefficient:
            total[monomial] = value
        else:
            total.pop(monomial, None)
    return total


def plus(p: Poly, value: int) -> Poly:
    return add(p, {(): value}) if value else p


def scale(p: Poly, factor: int) -> Poly:
    return {monomial: factor * value for monomial, value in p.items()} if factor else {}


def multiply(p: Poly, q: Poly) -> Poly:
    if (factor := as_number(q)) is not None:
        return scale(p, factor)
    total: Poly = {}
    for first, a in p.items():
        for second, b in q.items():
            monomial = tuple(sorted(first + second, reverse=True))
            total[monomial] = total.get(monomial, 0) + a * b
    return {monomial: value for monomial, value in total.items() if value}


def is_large(p: Poly) -> bool:
    return len(p) > _MOST_TERMS or any(len(monomial) > _HIGHEST_DEGREE for monomial in p)


def leading(p: Poly) -> int:
    """The greatest unknown, or -1 if there is none."""
    return (max(p, default=()) or (-1,))[0]


def split(p: Poly, name: int) -> tuple[Poly, Poly]:
    """`a` and `b` such that `p == a * name + b`, where `name` is the leading unknown."""
    a, b = {}, {}
    for monomial, value in p.items():
        if monomial and monomial[0] == name:
            a[monomial[1:]] = value
        else:
            b[monomial] = value
    return a, b


def normalised(p: Poly) -> Poly:
    """One with no common factor that is negative for the same integers as `p`."""
    divisor = math.gcd(*[value for monomial, value in p.items() if monomial])
    if divisor < 2:
        return p
    return {monomial: part for monomial, value in p.items() if (part := value // divisor)}


def shape(p: Poly) -> frozenset[tuple[Monomial, int]]:
    """A key that ignores the constant term."""
    return frozenset([term for term in p.items() if term[0]])


def key(p: Poly) -> frozenset[tuple[Monomial, int]]:
    return frozenset(p.items())
