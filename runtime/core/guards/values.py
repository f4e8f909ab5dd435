"""Works out what each core expression is, as a polynomial, and rewrites it with what is proved.

An integer's polynomial is always its exact value: arithmetic that may wrap gives a new unknown.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ....ir.numbers import polynomial as poly
from ....ir.numbers.convert import holds, integer_range
from ....ir.numbers.polynomial import Poly
from ....ir.types import BOOL, PrimType
from .. import builders
from .. import nodes as core
from ..nodes import Apply, Const, Expr, Load, Local
from .facts import Facts, Range, Unknown, level_of
from .hoisting import Frame

_MOST_FACTS = 16
_HALF_WORD = (1 << 31) - 1


class Truth(NamedTuple):
    """Polynomials known to be >= 0 when a condition is true, or false. Any of `ways` implies it."""

    when_true: Sequence[Poly] = ()
    when_false: Sequence[Poly] = ()
    ways: Sequence[Sequence[Poly]] = ()


UNDECIDED = Truth()
Value = Any
"""A `Poly` for an integer, a `Truth` for a bool, and None for a float."""


class Values:
    """`careful` asks for real proofs and hoisted conditions; otherwise only ranges are used."""

    def __init__(self) -> None:
        self.facts = Facts()
        self.locals: dict[Local, Value] = {}
        self.frames: list[Frame] = []
        """The enclosing loops that can still be given a condition."""
        self.level = 0
        self.careful = False
        self._derived: dict[Any, Poly] = {}
        self._cache: dict[int, tuple[Expr, Value]] = {}
        self._loads = 0
        self.asserted: Expr | None = None
        """The condition of the guard in hand. Nothing is gained by showing that it is false."""
        self.unproved: set[int] = set()
        """The conditions, by `id`, that were hoisted. A loop's checked copy does not try again."""

    def undo(self, mark: int) -> None:
        self.facts.undo(mark)
        self._cache.clear()

    def learn(self, facts: Sequence[Poly], searchable: bool = True) -> None:
        for fact in facts:
            self.facts.assume(fact, searchable)

    def opaque(self, ty: PrimType, within: Range | None = None) -> Value:
        """A value of which only the type, or a range, is known."""
        if not ty.is_integer:
            return UNDECIDED if ty is BOOL else None
        unknown = Unknown(within or integer_range(ty), is_data=within is None)
        return poly.unknown(self.facts.new(self.level, unknown))

    def counter(self, level: int, first: Poly, last: Poly) -> int:
        """An unknown that runs from `first` to `last`."""
        low = self.facts.bounds(first)[0]
        unknown = Unknown((low, max(low, self.facts.bounds(last)[1])))
        value = poly.unknown(name := self.facts.new(level, unknown))
        gaps = poly.add(value, first, -1), poly.add(last, value, -1)
        # The range already says all that a constant bound does.
        unknown.definition = [gap for gap in gaps if poly.leading(poly.split(gap, name)[1]) >= 0]
        return name

    def assign(self, local: Local, value: Value) -> None:
        if local in self.locals:
            self._cache.clear()
        if type(value) is dict:
            name = poly.as_unknown(value)
            if name is None and any(map(self._is_nameless, value)):
                name = self.facts.new(self.level, Unknown(self.facts.bounds(value)))
                gap = poly.add(poly.unknown(name), value, -1)
                self.facts.unknowns[name].definition = gap, poly.scale(gap, -1)
                value = poly.unknown(name)
            if name is not None:
                holders = self.facts.unknowns[name].holders
                holders[2:] = [local]
        self.facts.set(self.locals, local, value)

    def _is_nameless(self, monomial: poly.Monomial) -> bool:
        unknowns = (self.facts.unknowns[name] for name in monomial)
        return any(not unknown.holders and unknown.recipe is None for unknown in unknowns)

    def proves(self, p: Poly) -> bool:
        return self.facts.proves(p) if self.careful else self.facts.bounds(p)[0] >= 0

    def ensure(self, wanted: Sequence[Poly]) -> bool:
        """Whether none of `wanted` is negative, after hoisting a condition for that if need be."""
        missing = [p for p in wanted if not self.proves(p)]
        return not missing or (self.careful and self.hoist(missing) is not None)

    def hoist(self, wanted: Sequence[Poly]) -> Frame | None:
        """The outermost loop whose condition now ensures that none of `wanted` is negative."""
        level = 0
        for frame in self.frames:
            if frame.level < level:
                continue
            clauses = []
            for p in wanted:
                found = self.facts.sufficient(p, frame.is_available)
                if found is None:
                    level = max(self.facts.blocked, frame.level + 1)
                    break
                clauses += found
            else:
                if frame.ask(clauses):
                    self.learn(wanted, searchable=False)
                    return frame
        return None

    def index(self, term: Expr) -> tuple[Expr, Value]:
        """Like `of`, for a value that addresses or guards depend on."""
        careful, self.careful = self.careful, True
        result = self.of(term)
        self.careful = careful
        return result

    def of(self, term: Expr) -> tuple[Expr, Value]:
        """An expression to use in place of `term`, and its value."""
        if type(term) is Const:
            return term, poly.number(term.value) if term.ty.is_integer else self.opaque(term.ty)
        if type(term) is Local:
            if term not in self.locals:
                self.assign(term, self.opaque(term.ty))
            return term, self.locals[term]
        if type(term) is Load:
            self._loads += 1
            index = term.index if type(term.index) is Const else self.index(term.index)[0]
            new = term if index is term.index else core.load(term.memory, index)
            return new, self.opaque(term.ty)
        assert type(term) is Apply
        result = self._cache.get(id(term))
        if result is None:
            loads = self._loads
            result = self._conditional(term) if term.op == "if" else self._strict(term)
            if self.careful and loads == self._loads:
                self._cache[id(term)] = result
        return result

    def _strict(self, term: Apply) -> tuple[Expr, Value]:
        pairs = [self.of(arg) for arg in term.args]
        args, values = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        op, ty, source = term.op, term.ty, args[0].ty
        if source.is_integer:
            if op in core.COMPARISONS or op in core.OVERFLOW_TESTS or ty is BOOL:
                return self._test(term, args, values)
            if op == "cast" and ty.is_integer:
                value, exact = self._fitted(values[0], ty, term.exact or holds(ty, source))
                return builders.cast(args[0], ty, exact), value
            if ty.is_integer and len(args) == 2:
                value, exact = self._arithmetic(term, *values)
                return builders.binary(op, args[0], args[1], exact), value
        elif op == "not":
            truth = values[0]
            return builders.negation(args[0]), Truth(truth.when_false, truth.when_true)
        new = core.apply(op, ty, *args, exact=term.exact)
        if source is BOOL and op in ("and", "or"):
            return new, _joined(op == "and", *values)
        if source is BOOL and op == "cast":
            return new, self.opaque(ty, (0, 1))
        return new, self.opaque(ty, (0, ty.bits) if op in ("clz", "popcount") else None)

    def _fitted(self, value: Poly, ty: PrimType, exact: bool) -> tuple[Poly, bool]:
        """The value after wrapping to `ty`, and whether that is sure to change nothing."""
        low, high = integer_range(ty)
        least, most = self.facts.bounds(value)
        large = poly.is_large(value)
        if not exact:
            exact = low <= least and most <= high
            exact = exact or (not large and self.ensure(_within(value, low, high)))
        if large:
            return self.opaque(ty, (max(low, least), min(high, most)) if exact else None), exact
        return value if exact else self._derive(Unknown((low, high), True, (ty, value))), exact

    def _derive(self, unknown: Unknown) -> Poly:
        """The unknown with this recipe. It varies only in the loops that its operands vary in."""
        assert unknown.recipe is not None
        op, *operands = unknown.recipe
        key = (op, *map(poly.key, operands))
        if key not in self._derived:
            level = level_of(max(map(poly.leading, operands)))
            self.facts.set(self._derived, key, poly.unknown(self.facts.new(level, unknown)))
        return self._derived[key]

    def _arithmetic(self, term: Apply, a: Poly, b: Poly) -> tuple[Poly, bool]:
        op, ty, fixed = term.op, term.ty, poly.as_number(b)
        if op in builders.RING_OPS:
            return self._fitted(_ring(op, a, b), ty, term.exact)
        if op in builders.DIVISIONS:
            if not self.ensure([poly.plus(b, -1)]):
                return self.opaque(ty), term.exact
            natural = term.exact or (self.proves(a) if op[0] == "f" else self.ensure([a]))
            if natural or op[0] == "f":
                return self._divided(a, b, op.endswith("mod")), natural
            return self.opaque(ty), False
        if op in ("min", "max"):
            return self._extreme(op, a, b), False
        if fixed is not None and op in ("shl", "shr") and 0 <= fixed < ty.bits:
            if op == "shr":
                return self._divided(a, poly.number(1 << fixed), False), False
            return self._fitted(poly.scale(a, 1 << fixed), ty, False)[0], False
        if op == "and":
            if fixed is not None and fixed >= 0 and fixed & fixed + 1 == 0:
                return self._divided(a, poly.number(fixed + 1), True), False
            limits = [most for least, most in map(self.facts.bounds, (a, b)) if least >= 0]
            return self.opaque(ty, (0, min(limits)) if limits else None), False
        return self.opaque(ty), False

    def _divided(self, a: Poly, b: Poly, remainder: bool) -> Poly:
        """`a // b` or `a % b`, for a positive `b`."""
        whole: Poly = {}
        if divisor := poly.as_number(b):
            whole = {term: value // divisor for term, value in a.items() if value % divisor == 0}
            a = {term: value for term, value in a.items() if term not in whole}
        (least, most), (low, high) = self.facts.bounds(a), self.facts.bounds(b)
        corners = [x // max(y, 1) for x in (least, most) for y in (low, high)]
        if min(corners) == max(corners):
            return poly.add(a, b, -corners[0]) if remainder else poly.plus(whole, corners[0])
        quotient = Unknown((min(corners), max(corners)), recipe=("floordiv", a, b))
        name = self._derive(quotient)
        rest = poly.add(a, poly.multiply(name, b), -1)
        quotient.definition = rest, poly.plus(poly.add(b, rest, -1), -1)
        if not remainder:
            return poly.add(whole, name)
        top = min(high - 1, most) if least >= 0 else high - 1
        modulus = Unknown((0, top), recipe=("floormod", a, b))
        result = self._derive(modulus)
        gap = poly.add(result, rest, -1)
        below = [] if divisor else [poly.plus(poly.add(b, result, -1), -1)]
        modulus.definition = (*below, gap, poly.scale(gap, -1))
        return result

    def _extreme(self, op: str, a: Poly, b: Poly) -> Poly:
        pick, sign = (min, 1) if op == "min" else (max, -1)
        first_wins = poly.scale(poly.add(b, a, -1), sign)
        second_wins = poly.scale(first_wins, -1)
        if self.proves(first_wins) or self.proves(second_wins):
            return a if self.proves(first_wins) else b
        low, high = map(pick, self.facts.bounds(a), self.facts.bounds(b))
        unknown = Unknown((low, high), recipe=(op, a, b))
        result = self._derive(unknown)
        unknown.definition = [poly.scale(poly.add(x, result, -1), sign) for x in (a, b)]
        unknown.cases = (a, [first_wins]), (b, [second_wins])
        return result

    def _test(self, term: Apply, args: list[Expr], values: list[Poly]) -> tuple[Expr, Truth]:
        op, ty = term.op, args[0].ty
        if op in core.OVERFLOW_TESTS:
            fits = _within(_ring(op[:3], *values), *integer_range(ty))
            truth = Truth(fits, (), [fits])
            if op == "mul_fits" and ty.bits == 64 and ty.kind == "int":
                small = [p for x in values for p in _within(x, -_HALF_WORD, _HALF_WORD)]
                truth = Truth(fits, (), [fits, small])
        elif op in ("lt", "le"):
            gap = poly.plus(poly.add(values[1], values[0], -1), -(op == "lt"))
            truth = Truth([gap], [poly.plus(poly.scale(gap, -1), -1)], [[gap]])
        else:
            truth = self._equality(values[0], values[1] if op != "cast" else {}, op == "eq")
        proves = self.facts.is_evident if id(term) in self.unproved else self.proves
        if any(all(map(proves, way)) for way in truth.ways):
            return builders.TRUE, truth
        if any(self.facts.bounds(fact)[1] < 0 for fact in truth.when_true) or (
            op in ("lt", "le") and term is not self.asserted and self.proves(truth.when_false[0])
        ):
            return builders.FALSE, truth
        return core.apply(op, BOOL, *args), truth

    def _equality(self, a: Poly, b: Poly, equal: bool) -> Truth:
        gaps = [poly.add(a, b, -1), poly.add(b, a, -1)]
        # Each side also takes the range of the other, whichever unknown leads.
        same = [*gaps, *_within(a, *self.facts.bounds(b)), *_within(b, *self.facts.bounds(a))]
        apart = [poly.plus(gap, -1) for gap in gaps if self.proves(gap)][:1]
        return Truth(same, apart, [gaps]) if equal else Truth(apart, same, [apart] * len(apart))

    def _conditional(self, term: Apply) -> tuple[Expr, Value]:
        condition, then, otherwise = term.args
        test, truth = self.of(condition)
        if type(test) is not Const and _wraps_negative(term) and self.ensure(truth.when_false):
            test = builders.FALSE
        if type(test) is Const:
            return self.of(then if test.value else otherwise)
        branches = []
        for branch, known in ((then, truth.when_true), (otherwise, truth.when_false)):
            mark = self.facts.mark()
            self.learn(known)
            new, value = self.of(branch)
            branches.append(
                (new, value, self.facts.bounds(value) if term.ty.is_integer else (0, 0))
            )
            self.undo(mark)
        (first, a, (low, high)), (second, b, (least, most)) = branches
        new = builders.choose(test, first, second)
        if term.ty.is_integer:
            unknown = Unknown((min(low, least), max(high, most)), is_data=True)
            unknown.cases = (a, truth.when_true), (b, truth.when_false)
            return new, poly.unknown(self.facts.new(self.level, unknown))
        if new is test:
            return new, truth
        if term.ty is BOOL and builders.is_constant(second, False):
            return new, _joined(True, truth, a)
        if term.ty is BOOL and builders.is_constant(first, True):
            return new, _joined(False, truth, b)
        return new, self.opaque(term.ty)


def _ring(op: str, a: Poly, b: Poly) -> Poly:
    return poly.multiply(a, b) if op == "mul" else poly.add(a, b, 1 if op == "add" else -1)


def _within(value: Poly, low: int, high: int) -> list[Poly]:
    return [poly.plus(value, -low), poly.add(poly.number(high), value, -1)]


def _joined(conjunction: bool, first: Truth, second: Truth) -> Truth:
    if conjunction:
        return Truth([*first.when_true, *second.when_true][-_MOST_FACTS:])
    return Truth((), [*first.when_false, *second.when_false][-_MOST_FACTS:])


def _wraps_negative(term: Apply) -> bool:
    """Whether this is `... if x < 0 else x`, as for a Python index, which is seldom negative."""
    test = term.args[0]
    return (
        type(test) is Apply
        and test.op == "lt"
        and term.ty.is_integer
        and test.args[0] is term.args[2]
        and builders.is_constant(test.args[1], 0)
    )
