"""Simplifying integer expressions, and proving things about them.

Results are written as TVM writes them, because extents and shapes are simplified while parsing.
As there, int32 and int64 arithmetic is taken not to overflow and a divisor not to be zero.
"""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import Any, NamedTuple

from ..expr import Expr, IntImm, Var
from ..numbers import polynomial as poly
from ..numbers.arith import subtract
from ..numbers.convert import as_prim
from ..numbers.scalar import Add, Binary, Cast, Mul, Sub
from ..site import placed_at
from ..types import INT64
from .identities import Identities
from .sums import LONGEST_SUM, Sums
from .terms import UNBOUNDED, Bounds, Term, Terms, bottom_up, expression, is_index

_MOST_MONOMIALS = 256


class Linear(NamedTuple):
    """`constant + sum(coefficient * atom)`. Use `Analyzer.expression` to read an atom."""

    coefficients: dict[Term, int]
    constant: int


class Analyzer:
    """Remembers its work, so that the atoms of its linear forms can be compared with `is`.

    `ranges` gives the least and the greatest value of variables, by `id`.
    """

    def __init__(self, ranges: Mapping[int, Bounds] | None = None) -> None:
        self.terms = Terms(ranges)
        self.sums = Sums(self.terms)
        self.identities = Identities(self.sums)
        self.polynomials: dict[Term, poly.Poly] = {}

    expression = staticmethod(expression)

    def _simplified(self, expr: Expr) -> Term:
        total = self.sums.of(self.terms.of(expr))
        term = self.sums.written(total)
        for (index, lower, upper), scale in total.digits.items():
            if index.args or lower != 1 or upper != inf or scale < -1:
                return self.sums.normal(self.identities.applied(term))
        return term

    def simplify(self, expr: Expr) -> Expr:
        if type(expr) is IntImm or type(expr) is Var:
            return expr
        try:
            term = self._simplified(expr)
        except OverflowError:
            return expr
        if term.node is not None:
            return term.node  # type: ignore[no-any-return]
        with placed_at(expr):
            return expression(term)

    def bounds(self, expr: Expr) -> Bounds:
        """The least and the greatest value that `expr` can have; either may be infinite."""
        try:
            term = self._simplified(expr)
        except OverflowError:
            return UNBOUNDED
        return term.low, term.high

    def linear(self, expr: Expr) -> Linear:
        try:
            total = self.sums.of(self._simplified(expr))
            atoms = {self.sums.digit(digit): scale for digit, scale in total.digits.items()}
        except OverflowError:
            return Linear({self.terms.of(expr): 1}, 0)
        return Linear(atoms, total.constant)

    def difference(self, a: Expr, b: Expr) -> int | None:
        """`a - b` if that is provably a constant."""
        try:
            left, right = (self._polynomial(self._simplified(side)) for side in (a, b))
        except OverflowError:
            return None
        return poly.as_number(poly.add(left, right, -1))

    def _polynomial(self, term: Term) -> poly.Poly:
        if is_index(term.ty):
            term = self.sums.normal(self.terms.cast(term, INT64))
        return bottom_up(term, self.polynomials, self._multiplied_out)

    def _multiplied_out(self, term: Term) -> poly.Poly:
        if term.value is not None:
            return poly.number(term.value)
        parts = [self.polynomials[arg] for arg in term.args]
        if is_index(term.ty):
            if term.op is Cast and term.ty is INT64 and is_index(term.args[0].ty):
                return parts[0]
            if term.op in (Add, Sub) and len(parts[0]) + len(parts[1]) <= LONGEST_SUM:
                return poly.add(parts[0], parts[1], 1 if term.op is Add else -1)
            if term.op is Mul and _size(parts[0]) * _size(parts[1]) <= _MOST_MONOMIALS:
                return poly.multiply(parts[0], parts[1])
        return poly.unknown(id(term))


def _size(polynomial: poly.Poly) -> int:
    return sum(len(monomial) + 1 + (k.bit_length() >> 6) for monomial, k in polynomial.items())


def simplify(expr: Expr) -> Expr:
    """An equal expression in normal form. Parts that do not change keep their nodes."""
    if type(expr) is IntImm or isinstance(expr, Var):
        return expr
    return Analyzer().simplify(expr)


def extent_between(start: object, stop: object) -> Expr:
    """The simplified `stop - start`. Either may be a Python integer."""
    if type(stop) is Add and type(stop.b) is IntImm and is_alike(stop.a, start):
        return stop.b
    return simplify(subtract(stop, start))


def is_alike(a: Any, b: Any, depth: int = 6) -> bool:
    """A quick test for small, identically written expressions. False proves nothing."""
    if a is b:
        return True
    if type(a) is not type(b) or not depth:
        return False
    if type(a) is IntImm:
        return a.value == b.value and a.ty is b.ty
    return isinstance(a, Binary) and is_alike(a.b, b.b, depth - 1) and is_alike(a.a, b.a, depth - 1)


def constant_difference(a: object, b: object) -> int | None:
    """`a - b` if that is provably a constant. Either may be a Python integer."""
    a, b = as_prim(a), as_prim(b)
    if type(a) is IntImm and type(b) is IntImm:
        return a.value - b.value
    if is_alike(a, b):
        return 0
    if isinstance(a, Var | IntImm) and isinstance(b, Var | IntImm):
        return None
    return Analyzer().difference(a, b)


def provably_equal(a: object, b: object) -> bool:
    """Whether two integers are equal for all values of their variables."""
    return a is b or constant_difference(a, b) == 0


def provably_different(a: object, b: object) -> bool:
    """Whether two integers differ for all values of their variables."""
    return a is not b and bool(constant_difference(a, b))
