"""Finds the parallel loops that must run in order, because two turns may meet in an element.

A loop keeps its threads only if, for each buffer that it writes, an element's indices tell which
turn touches it. The proof starts from the indices, in which any two accesses to one element agree,
and derives more numbers in which they agree until it comes to the loop's counter.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import TypeAlias

from ...ir.expr import Expr, Var
from ...ir.numbers import polynomial as poly
from ...ir.numbers import scalar
from ...ir.numbers.polynomial import Monomial, Poly
from ...ir.tirx import nodes
from ...ir.traversal import reachable
from ..core.guards.facts import Unknown, level_of
from .accesses import Access, Loop, Survey, Uses
from .indices import ANY_INTEGER, Indices, is_index, room
from .plan import Plan

_Key: TypeAlias = frozenset[tuple[Monomial, int]]
_Agreed: TypeAlias = tuple[_Key, ...]
"""A polynomial for each access. Any two accesses that touch one element give theirs one value."""
_ONE = poly.number(1)


def dependent_loops(kernel: nodes.PrimFunc, plan: Plan, set_once: Container[int] = ()) -> set[int]:
    """By `id`, the parallel loops and the launches whose turns are not shown to be independent.

    `set_once` has the scalars that only one statement can change. As on a GPU, a launch's blocks
    answer for their own races, so only what a reduction writes is looked at there.
    """
    survey = Survey(kernel, _TurnIndices(), set_once, follows_arguments=True)
    homes = {(key, id(each.buffer)) for key, placed in plan.placements.items() for each in placed}
    shared: dict[tuple[Loop, Loop, Uses], dict[Uses, list[Access]]] = defaultdict(dict)
    for uses in survey.buffers:
        for access in uses.accesses:
            loops = access.site.loops
            for loop, depth in _concurrent(loops):
                is_private = depth < uses.storage.depth or any(
                    (id(inner.node), id(uses.storage.buffer)) in homes for inner in loops[depth:]
                )
                if access.writes is not None and not is_private:
                    shared[loop, loops[depth], uses.storage].setdefault(uses, []).append(access)
    dependent = set()
    for (loop, root, _), views in shared.items():
        (uses, accesses), *others = views.items()
        writes = (access for each in views.values() for access in each if access.writes)
        if any(access.site.reduces or not loop.axis for access in writes) and (
            others or not uses.is_plain or not _Proof(survey.indices, loop, accesses).holds()
        ):
            dependent.add(id(root.node))
    return dependent


def _concurrent(loops: Sequence[Loop]) -> Iterator[tuple[Loop, int]]:
    """The loops whose turns may run at once, each with its depth or with that of its launch."""
    launch = next((depth for depth, loop in enumerate(loops) if loop.axis), len(loops))
    for depth, loop in enumerate(loops):
        if loop.axis.startswith("block") or (depth < launch and loop.kind == "parallel"):
            yield loop, min(depth, launch)


class _TurnIndices(Indices):
    """Also follows the forms that no window of scratch could be made from."""

    trusts_products = True

    def __init__(self) -> None:
        super().__init__()
        self._starts: dict[int, Poly] = {}

    def counter(self, level: int, first: Poly, last: Poly) -> int:
        """Each counts from zero, so that `for j in range(i * 4, i * 4 + 4)` shows its `i`."""
        name = super().counter(level, {}, poly.add(last, first, -1))
        self._starts[name] = first
        return name

    def name(self, variable: Var, name: int) -> None:
        self.values[id(variable)] = poly.add(poly.unknown(name), self._starts.get(name, {}))

    def polynomial(self, node: Expr, *depth: int) -> Poly:
        if type(node) is not scalar.Ramp or not is_index(node.base):
            return super().polynomial(node, *depth)
        lane = poly.unknown(self.fresh(self.level, (0, abs(node.ty.lanes) - 1)))
        step = poly.multiply(lane, self.polynomial(node.stride))
        return poly.add(self.polynomial(node.base), step)

    def applied(self, op: str, a: Poly, b: Poly) -> Poly:
        if op.startswith("floor") and poly.as_number(b) is None:
            return self._derive(Unknown(ANY_INTEGER, recipe=(op, a, b)))
        return super().applied(op, a, b)


class _Proof:
    """That all the `accesses` to any one element are made in a single turn of `loop`."""

    def __init__(self, indices: Indices, loop: Loop, accesses: Sequence[Access]) -> None:
        self.indices, self.counter, self.accesses = indices, loop.counter, accesses
        self.digits: dict[_Agreed, dict[_Key, list[_Key]]] = defaultdict(lambda: defaultdict(list))
        """For a number `x`: by `low`, each `high` for which accesses agree in `x % high // low`."""

    def holds(self) -> bool:
        if self.indices.facts.bounds(turn := poly.unknown(self.counter)) == (0, 0):
            return True
        axes = [*map(_keys, zip(*(access.indices for access in self.accesses), strict=True))]
        goal = _keys([turn] * len(self.accesses))
        return goal in axes or goal in reachable(axes, self._derived)

    def _derived(self, agreed: _Agreed) -> Iterator[_Agreed]:
        values = [*map(dict, agreed)]
        if self.counter not in self.indices.reach(values[0]):
            return
        # What is the same in every turn can be taken away.
        offsets = [{m: n for m, n in p.items() if self._is_fixed(m)} for p in values]
        least = min(offsets, key=lambda offset: offset.get((), 0))
        yield _keys(poly.add(p, least, -1) for p in values)
        # `high * stride + low` gives both of its parts, if `low` is in `range(stride)`.
        for monomial, factor in poly.add(values[0], offsets[0], -1).items():
            sizes = tuple(name for name in monomial if self._is_fixed([name]))
            highs, lows = zip(*(_divided(p, {sizes: factor}) for p in values), strict=True)
            if self._are_below(lows, {sizes: abs(factor)}):
                yield from (_keys(highs), _keys(lows))
        # A quotient and its remainder give the number that was divided.
        wholes, lows, highs = zip(*map(self._as_digit, values), strict=True)
        if len({*_keys(lows)}) == len({*_keys(highs)}) == 1:
            known = self.digits[_keys(wholes)]
            known[poly.key(lows[0])].append(poly.key(highs[0]))
            ends = map(dict, reachable([poly.key(_ONE)], known.__getitem__))
            if any(not end or self._are_below(wholes, end) for end in ends):
                yield _keys(wholes)

    def _is_fixed(self, names: Iterable[int]) -> bool:
        return all(level_of(name) < level_of(self.counter) for name in names)

    def _as_digit(self, p: Poly) -> tuple[Poly, Poly, Poly]:
        """`x`, `low` and `high` such that `p == x % high // low`, where `% 0` changes nothing."""
        name = poly.as_unknown(p)
        recipe = None if name is None else self.indices.recipe(name)
        if not (recipe and recipe[0].startswith("floor") and all(map(self._is_fixed, recipe[2]))):
            return p, _ONE, {}
        op, dividend, divisor = recipe
        whole, low, high = self._as_digit(dividend)
        if _divided(high, step := poly.multiply(low, divisor))[1]:
            whole, low, high, step = dividend, _ONE, {}, divisor
        return (whole, step, high) if op == "floordiv" else (whole, low, step)

    def _are_below(self, values: Sequence[Poly], limit: Poly) -> bool:
        """Whether each access's value is in `range(limit)`, wherever that access is made."""
        indices = self.indices
        for value, access in zip(values, self.accesses, strict=True):
            mark, ranges = indices.facts.mark(), indices.ranges
            lasts = [ranges[x.counter][1] for x in access.site.loops if x.counter in ranges]
            indices.learn([*lasts, *access.site.facts])
            fits = indices.proves(value) and indices.proves(room(limit, value))
            indices.undo(mark)
            if not fits:
                return False
        return True


def _keys(values: Iterable[Poly]) -> _Agreed:
    return tuple(map(poly.key, values))


def _divided(p: Poly, divisor: Poly) -> tuple[Poly, Poly]:
    """The terms of `p` that a `divisor` of one term divides, divided by it, and the other terms."""
    (names, factor), *others = divisor.items()
    quotient = {
        tuple((Counter(monomial) - Counter(names)).elements()): value // factor
        for monomial, value in p.items()
        if not others and value % factor == 0 and Counter(names) <= Counter(monomial)
    }
    return quotient, poly.add(p, poly.multiply(quotient, divisor), -1)
