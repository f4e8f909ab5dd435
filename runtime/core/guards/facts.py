"""What is known at a point of a function, as polynomials that are not negative, and what follows.

Proofs eliminate one unknown at a time, in the manner of Fourier and Motzkin. An unknown's number
grows with the depth of the loop in which it varies, so the innermost go first, and a proof that
stops part way leaves a condition that can be tested before a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ....ir.numbers import polynomial as poly
from ....ir.numbers.polynomial import Monomial, Poly
from ..nodes import Local

Range: TypeAlias = tuple[int, int]
Clauses: TypeAlias = list[list[Poly]]
"""True if each clause has a member that is not negative. With no clauses, it is simply true."""

_LEVEL_SHIFT = 40
_STEPS = 60
"""The effort of one proof, which also bounds its recursion."""
_RECENT_FACTS = 5
_MOST_ALTERNATIVES = 3
_PLAUSIBLE = 1 << 30
_MISSING: Any = object()


@dataclass(slots=True)
class Unknown:
    """An integer in `range`. `definition` and `facts` are polynomials that it leads.

    `recipe` is an operator and operands that compute it, and `holders` are locals that were given
    it. It is one of `cases`, each a value with what is known when it is that one.
    """

    range: Range
    is_data: bool = False
    recipe: tuple[Any, ...] | None = None
    definition: Sequence[Poly] = ()
    cases: Sequence[tuple[Poly, Sequence[Poly]]] = ()
    facts: list[Poly] = field(default_factory=list)
    holders: list[Local] = field(default_factory=list)


def level_of(name: int) -> int:
    """The number of loops around the place where an unknown gets its value."""
    return max(name, 0) >> _LEVEL_SHIFT


class Facts:
    def __init__(self) -> None:
        self.unknowns: dict[int, Unknown] = {}
        self.blocked = 0
        """After a failed search, the least level that kept an unknown from being available."""
        self._ranges: dict[Monomial, Range] = {}
        self._least: dict[Any, int] = {}
        self._trail: list[tuple[Any, Any, Any]] = []
        self._steps = 0

    def new(self, level: int, unknown: Unknown) -> int:
        name = level << _LEVEL_SHIFT | len(self.unknowns)
        self.unknowns[name] = unknown
        self._ranges[name,] = unknown.range
        return name

    def mark(self) -> int:
        return len(self._trail)

    def set(self, table: dict[Any, Any], key: object, value: object) -> None:
        """Change a table until `undo`."""
        self._trail.append((table, key, table.get(key, _MISSING)))
        table[key] = value

    def changed(self, table: dict[Any, Any], mark: int) -> dict[Any, Any]:
        return {key: table[key] for owner, key, _ in self._trail[mark:] if owner is table}

    def undo(self, mark: int) -> None:
        trail = self._trail
        while len(trail) > mark:
            table, key, old = trail.pop()
            if type(table) is list:
                table.pop()
            elif old is _MISSING:
                del table[key]
            else:
                table[key] = old

    def bounds(self, p: Poly) -> Range:
        low = high = 0
        for monomial, factor in p.items():
            least, most = self._ranges[monomial] if len(monomial) == 1 else self._product(monomial)
            if factor < 0:
                least, most = most, least
            low += factor * least
            high += factor * most
        return low, high

    def _product(self, monomial: Monomial) -> Range:
        low = high = 1
        for name in monomial:
            least, most = self._ranges[name,]
            corners = low * least, low * most, high * least, high * most
            low, high = min(corners), max(corners)
        least, most = self._ranges.get(monomial, (low, high))
        return max(low, least), min(high, most)

    def assume(self, p: Poly, searchable: bool = True) -> None:
        """Learn that `p` is not negative. Unless `searchable`, longer proofs do not use it."""
        p = poly.normalised(p)
        if self.is_evident(p) or not (top := max(p, default=())):
            return
        greatest = self.bounds(p)[1]
        for monomial, factor, (low, high) in [(m, p[m], self._product(m)) for m in p if m]:
            room = greatest // abs(factor)  # How far it can be from the end that favours `p`.
            if room < high - low:
                self._narrow(monomial, (high - room, high) if factor > 0 else (low, low + room))
        if len(top) > 1 or len(p) - (() in p) > 1:
            self.set(self._least, poly.shape(p), p.get((), 0))
            if searchable:
                facts = self.unknowns[top[0]].facts
                facts.append(p)
                self._trail.append((facts, None, None))

    def _narrow(self, monomial: Monomial, within: Range) -> None:
        low, high = self._product(monomial)
        self.set(self._ranges, monomial, (max(low, within[0]), min(high, within[1])))
        if within[0] > 0 and all(self._ranges[name,][0] >= 0 for name in monomial):
            for name in monomial:
                low, high = self._ranges[name,]
                if low == 0:
                    self.set(self._ranges, (name,), (1, high))

    def is_evident(self, p: Poly) -> bool:
        if self.bounds(p)[0] >= 0:
            return True
        least = self._least.get(poly.shape(p))
        return least is not None and p.get((), 0) >= least

    def proves(self, p: Poly) -> bool:
        """Whether `p` is surely not negative."""
        return self.sufficient(p, None) is not None

    def sufficient(self, p: Poly, available: Callable[[int], bool] | None) -> Clauses | None:
        """A condition on `available` unknowns under which `p` is not negative, if one is found."""
        self._steps, self.blocked = _STEPS, 1 << _LEVEL_SHIFT
        return self._search(p, available)

    def _search(self, p: Poly, available: Callable[[int], bool] | None) -> Clauses | None:
        low, high = self.bounds(p)
        if low >= 0:
            return []
        self._steps -= 1
        if high < 0 or self._steps < 0 or poly.is_large(p):
            return None
        p = poly.normalised(p)
        if self.is_evident(p):
            return []
        name = poly.leading(p)
        if available is not None:
            if all(available(part) for monomial in p for part in monomial):
                return [[p]]
            self.blocked = min(self.blocked, level_of(name) or self.blocked)
        a, b = poly.split(p, name)
        least, most = self.bounds(a)
        if least >= 0 or most <= 0:
            found = self._eliminate(name, a, b, 1 if least >= 0 else -1, available)
        else:  # Whichever the sign of `a`, one of these two covers it.
            found = self._eliminate(name, a, b, 1, available)
            other = None if found is None else self._eliminate(name, a, b, -1, available)
            found = None if found is None or other is None else found + other
        return self._by_cases(name, a, b, available) if found is None else found

    def _eliminate(
        self, name: int, a: Poly, b: Poly, side: int, available: Callable[[int], bool] | None
    ) -> Clauses | None:
        found: list[Clauses] = []
        for remainder in self._remainders(name, a, b, side, available is not None):
            clauses = self._search(remainder, available)
            if clauses == []:
                return clauses
            if clauses is not None:
                found.append(clauses)
        if len(found) > 1 and all(len(clauses) == 1 for clauses in found):
            members = {poly.key(p): p for (clause,) in found for p in clause}
            return [list(members.values())[:_MOST_ALTERNATIVES]]
        return found[0] if found else None

    def _remainders(self, name: int, a: Poly, b: Poly, side: int, guessing: bool) -> Iterator[Poly]:
        """Polynomials, any of which shows `a * name + b >= 0` if `side * a >= 0` and it is too."""
        unknown = self.unknowns[name]
        limit = self._ranges[name,][side < 0]
        # A condition that allows for all that a type can hold would be true too seldom.
        untested = unknown.is_data and limit == unknown.range[side < 0] and limit != 0
        plausible = abs(limit) < _PLAUSIBLE and not untested
        if plausible:
            yield poly.add(b, a, limit)
        for fact in (*unknown.facts[: -_RECENT_FACTS - 1 : -1], *unknown.definition):
            c, r = poly.split(fact, name)
            if poly.leading(c) == name:
                continue
            if c == a:
                yield poly.add(b, r, -1)
            elif self.bounds(c := poly.scale(c, side))[0] > 0:
                scaled = poly.plus(poly.multiply(c, poly.plus(b, 1)), -1)
                yield poly.add(scaled, poly.multiply(r, a), -side)
        if not plausible and not guessing:
            yield poly.add(b, a, limit)

    def _by_cases(
        self, name: int, a: Poly, b: Poly, available: Callable[[int], bool] | None
    ) -> Clauses | None:
        cases = self.unknowns[name].cases
        found: Clauses = []
        for value, conditions in cases:
            mark = self.mark()
            for condition in conditions:
                self.assume(condition)
            clauses = self._search(poly.add(b, poly.multiply(a, value)), available)
            self.undo(mark)
            if clauses is None:
                return None
            found += clauses
        return found if cases else None
