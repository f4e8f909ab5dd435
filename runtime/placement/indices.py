"""Index expressions of tirx as polynomials, about which the guard optimiser's prover can reason.

An unknown's level says where it varies: `2 * depth` for the variable of the loop at that depth, and
one more for a value that is computed in its body.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

from ...ir.expr import Call, Expr, IntImm, Var
from ...ir.node import Node
from ...ir.numbers import polynomial as poly
from ...ir.numbers import scalar
from ...ir.numbers.convert import integer_range
from ...ir.numbers.polynomial import Poly
from ...ir.tirx.nodes import TensorLoad
from ...ir.tirx.ops import LIKELY
from ...ir.traversal import pre_order, reachable
from ...ir.types import INT32, INT64, PrimType
from ..core.builders import OPERATORS
from ..core.guards.facts import Unknown, level_of
from ..core.guards.values import Values

_DEEPEST = 24
"""A more deeply nested expression is just an unknown."""
ANY_INTEGER = (-(1 << 63), (1 << 63) - 1)
_OPERATORS = {
    cls: OPERATORS[cls] for cls in (scalar.FloorDiv, scalar.FloorMod, scalar.Min, scalar.Max)
}
_RECIPES = {op: cls for cls, op in _OPERATORS.items()}
_GAPS = {"<": (-1, -1), "<=": (-1, 0), ">": (1, -1), ">=": (1, 0)}
"""A comparison holds if `sign * (a - b) + shift` is not negative."""


class Indices(Values):
    trusts_products = False
    """Whether a product of symbolic sizes is taken not to wrap, as their sum is."""

    def __init__(self) -> None:
        super().__init__()
        self.careful = True
        self.values: dict[int, Poly] = {}
        """What each variable, and each scalar that is set only once, stands for, by `id`."""
        self.variables: dict[int, Var] = {}
        """The variable that holds an unknown, if one does."""
        self.ranges: dict[int, tuple[Poly, Poly]] = {}
        """The first and the last value of each loop's unknown."""
        self.converted: dict[int, Poly] = {}
        """The polynomial of each part of the current statement, by `id`."""
        self._nesting: dict[int, int] = {}

    def fresh(self, level: int, within: tuple[int, int] = ANY_INTEGER) -> int:
        return self.facts.new(level, Unknown(within))

    def counter(self, level: int, first: Poly, last: Poly) -> int:
        self.ranges[name := super().counter(level, first, last)] = first, last
        return name

    def name(self, variable: Var, name: int) -> None:
        self.values[id(variable)], self.variables[name] = poly.unknown(name), variable

    def polynomial(self, node: Any, depth: int = _DEEPEST) -> Poly:
        if id(node) in self.values:
            return self.values[id(node)]
        if id(node) not in self.converted:
            found = self._converted(node, depth - 1) if depth else None
            if found is None or poly.is_large(found) or self._may_wrap(found, node.ty):
                found = poly.unknown(self.fresh(self.level))
            self.converted[id(node)] = found
        return self.converted[id(node)]

    def _may_wrap(self, p: Poly, ty: PrimType) -> bool:
        """Any sum with a symbolic size could wrap. One with small factors is trusted not to."""
        (least, most), (low, high) = self.facts.bounds(p), integer_range(ty)
        if low <= least and most <= high:
            return False
        symbolic = any(max(map(abs, self.facts.unknowns[x].range)) >= 1 << 30 for x in names(p))
        is_trusted = symbolic and (self.trusts_products or all(len(m) < 2 for m in p))
        return not is_trusted or any(abs(factor) >= 1 << 16 for factor in p.values())

    def _converted(self, node: Any, depth: int) -> Poly | None:
        kind = type(node)
        if not is_index(node):
            return None
        if kind is IntImm:
            return poly.number(node.value)
        if kind is TensorLoad:
            return self.values.get(id(node.source))
        if kind is scalar.Cast:
            return self.polynomial(node.value, depth) if is_index(node.value) else None
        if not isinstance(node, scalar.Binary):
            return None
        a, b = self.polynomial(node.a, depth), self.polynomial(node.b, depth)
        if kind is scalar.Add or kind is scalar.Sub:
            return poly.add(a, b, 1 if kind is scalar.Add else -1)
        if kind is scalar.Mul:
            return poly.multiply(a, b)
        if kind in (scalar.Div, scalar.Mod) and self.facts.bounds(a)[0] >= 0:
            return self.applied("floordiv" if kind is scalar.Div else "floormod", a, b)
        return self.applied(_OPERATORS[kind], a, b) if kind in _OPERATORS else None

    def applied(self, op: str, a: Poly, b: Poly) -> Poly:
        """The result of one of the operators that are not polynomial."""
        nesting = 1 + max((self._nesting.get(n, 0) for n in names(a, b)), default=0)
        divides = op.startswith("floor")
        if nesting > 6 or (divides and (poly.as_number(b) or 0) <= 0):
            level = level_of(max(poly.leading(a), poly.leading(b)))
            return poly.unknown(self.fresh(max(level | 1, self.level)))
        result = self._divided(a, b, op == "floormod") if divides else self._extreme(op, a, b)
        for name in names(result):
            self._nesting.setdefault(name, nesting if self.recipe(name) else 0)
        return result

    def conditions(self, node: Any) -> tuple[list[Poly], list[Poly]]:
        """`node` as two lists of polynomials: those that are >= 0, and those that are zero."""
        facts: list[Poly] = []
        equalities: list[Poly] = []
        parts = [part for part in pre_order(node, _conjuncts) if not _conjuncts(part)]
        if len(parts) > _DEEPEST:
            parts[_DEEPEST:] = [node]  # One opaque fact stands for all the rest.
        for part in parts:
            symbol = part.symbol if isinstance(part, scalar.Comparison) else ""
            if symbol in (*_GAPS, "==") and is_index(part.a):
                gap = poly.add(self.polynomial(part.a), self.polynomial(part.b), -1)
                for sign, shift in [_GAPS[symbol]] if symbol in _GAPS else [(1, 0), (-1, 0)]:
                    facts.append(poly.plus(poly.scale(gap, sign), shift))
                equalities += [gap] * (symbol == "==")
            elif type(part) is not IntImm or not part.value:
                facts.append(poly.unknown(self.fresh(self.level)))
        return facts, equalities

    def suppose(self, facts: Iterable[Poly]) -> None:
        """Learn `facts`, and what each bound on a quotient says of the dividend."""
        for fact in facts:
            self.learn([fact])
            name = poly.leading(fact)
            recipe, sign = name >= 0 and self.recipe(name), fact.get((name,), 0)
            if recipe and recipe[0] == "floordiv" and abs(sign) == 1:
                _, dividend, divisor = recipe
                rest = poly.multiply(poly.add(fact, poly.unknown(name), -sign), divisor)
                slack = poly.plus(divisor, -1) if sign < 0 else {}
                if name not in names(rest):
                    self.suppose([poly.add(poly.add(rest, slack), dividend, sign)])

    def recipe(self, name: int) -> tuple[Any, ...] | None:
        return self.facts.unknowns[name].recipe

    def reach(self, p: Poly) -> list[int]:
        """The unknowns in `p`, and those that they are computed from."""
        return reachable(names(p), lambda name: names(*(self.recipe(name) or ())[1:]))

    def substituted(self, p: Poly, values: Mapping[int, Poly]) -> Poly:
        def value_of(name: int) -> Poly:
            if name in values or not (recipe := self.recipe(name)):
                return values.get(name, poly.unknown(name))
            operands = [self.substituted(operand, values) for operand in recipe[1:]]
            same = operands == list(recipe[1:])
            return poly.unknown(name) if same else self.applied(recipe[0], *operands)

        return _evaluated(p, value_of)

    def bound(self, p: Poly, level: int, sign: int) -> Poly | None:
        """A bound from above (`sign` 1) or below (-1) in terms of what is named at `level`."""
        for _ in range(4 * _DEEPEST):
            inner = [name for name in names(p) if not self._is_named(name, level)]
            if not inner:
                return p
            name = max(inner)
            factor = {_without(m, name): value for m, value in p.items() if name in m}
            least, most = self.facts.bounds(factor)
            if least < 0 < most or name in names(factor) or poly.is_large(p):
                return None
            end = self._end(name, level, sign if least >= 0 else -sign)
            if end is None:
                return None
            rest = {monomial: value for monomial, value in p.items() if name not in monomial}
            p = poly.add(rest, poly.multiply(factor, end))
        return None

    def _end(self, name: int, level: int, sign: int) -> Poly | None:
        if name in self.ranges:
            return self.ranges[name][sign > 0]
        if not (recipe := self.recipe(name)):
            return None
        if recipe[0] == "floormod":
            return poly.number(self.facts.unknowns[name].range[sign > 0])
        a, b = (self.bound(operand, level, sign) for operand in recipe[1:])
        return None if a is None or b is None else self.applied(recipe[0], a, b)

    def _is_named(self, name: int, level: int) -> bool:
        parts = self.reach(poly.unknown(name))
        return level_of(name) <= level and all(n in self.variables or self.recipe(n) for n in parts)

    def expression(self, p: Poly) -> Expr:
        """A result of `bound`, as an int64 expression of tirx."""

        def factor(name: int) -> Expr:
            if recipe := self.recipe(name):
                op, a, b = recipe
                return _RECIPES[op](self.expression(a), self.expression(b), INT64)
            variable = self.variables[name]
            return variable if variable.ty is INT64 else scalar.Cast(variable, INT64)

        total: Expr = IntImm(0, INT64)
        for monomial, value in p.items():
            term: Expr = IntImm.unchecked(value, INT64)
            for name in monomial:
                term = scalar.Mul(factor(name), term, INT64)
            total = scalar.Add(total, term, INT64)
        return total


def names(*polynomials: Poly) -> Iterator[int]:
    return (name for p in polynomials for monomial in p for name in monomial)


def _conjuncts(condition: Expr) -> Sequence[Expr]:
    if type(condition) is scalar.And:
        return condition.a, condition.b
    return condition.args[:1] if type(condition) is Call and condition.op is LIKELY else ()


def room(extent: Poly, index: Poly) -> Poly:
    """A polynomial that is not negative if `index < extent`."""
    return poly.plus(poly.add(extent, index, -1), -1)


def is_index(node: Node) -> bool:
    return getattr(node, "ty", None) in (INT32, INT64)


def _without(monomial: poly.Monomial, name: int) -> poly.Monomial:
    position = monomial.index(name)
    return monomial[:position] + monomial[position + 1 :]


def _evaluated(p: Poly, value_of: Callable[[int], Poly]) -> Poly:
    total: Poly = {}
    for monomial, factor in p.items():
        term = reduce(poly.multiply, map(value_of, monomial), poly.number(factor))
        total = poly.add(total, term)
    return total
