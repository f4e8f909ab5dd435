"""Proves that the element which a load reads was stored earlier in the same turn of a loop.

The proof names the turn of the store's own loops that writes the element, and shows that this turn
takes place. Splitting and fusing are undone first, until one counter runs along each dimension.
"""

from __future__ import annotations

from itertools import permutations

from ...ir.numbers import polynomial as poly
from ...ir.numbers.polynomial import Poly
from ..core.guards.facts import level_of
from .accesses import Access, Uses
from .indices import Indices, room

_STORES_TRIED = 4
_MOST_COUNTERS = 24
"""These keep the cost linear in the size of the kernel."""


def covered_depth(indices: Indices, scratch: Uses) -> int:
    """The greatest depth at which each turn of a loop reads only what that turn has stored."""
    depth = max(len(access.site.loops) for access in scratch.accesses)
    stores: list[Access] = []
    for access in scratch.accesses:
        if access.writes:
            stores.append(access)
        elif access.writes is not None:
            mark, best = indices.facts.mark(), 0
            for index, extent in zip(access.indices, scratch.shape, strict=True):
                indices.suppose([index, room(extent, index)])  # Any other index is an error.
            indices.suppose(access.site.facts)
            for store in [*stores[:1], *stores[1:][-_STORES_TRIED:]]:
                if best < min(depth, store.site.shared_loops(access.site)):
                    best = max(best, _depth_of(indices, store, access))
            indices.undo(mark)
            depth = min(depth, best)
    return depth


def _depth_of(indices: Indices, store: Access, load: Access) -> int:
    loops, shared = store.site.loops, store.site.shared_loops(load.site)
    # A reduction's `T.init`, or any store under `if k == 0`, runs in an earlier turn of some loops.
    tested = {name for gap in store.site.equalities for name in indices.reach(gap)}
    candidates = {k for k, loop in enumerate(loops[:shared]) if loop.counter in tested}
    for earlier in [set(), candidates] if candidates else [candidates]:
        depth = min([shared, *earlier])
        possible = len(loops) - depth <= _MOST_COUNTERS and all(x.regular for x in loops[depth:])
        if possible and _Stores(indices, store, depth, shared, earlier).include(load.indices):
            return depth
    return 0


class _Stores:
    """The elements that a store writes while new counters each run over `range(extent)`."""

    def __init__(
        self, indices: Indices, store: Access, depth: int, shared: int, earlier: set[int]
    ) -> None:
        """The first `shared` loops are in the load's turn, though the `earlier` may be behind."""
        self.indices = indices
        self.level = 2 * len(store.site.loops) + 2
        self.extents: dict[int, Poly] = {}
        self.element = store.indices
        self.facts = list(store.site.facts)
        loops = store.site.loops[depth:]
        bounds = [end for loop in loops for end in indices.ranges[loop.counter]]
        # What was loaded or tested in another turn may have had any value.
        values = {
            name: poly.unknown(indices.fresh(level_of(name)))
            for part in (*self.element, *self.facts, *bounds)
            for name in indices.reach(part)
            if level_of(name) > 2 * depth + 1 and not indices.recipe(name)
        }
        turns: list[Poly] = []
        for k, loop in enumerate(loops, depth):
            first, last = (indices.substituted(end, values) for end in indices.ranges[loop.counter])
            now = value = poly.unknown(loop.counter)
            if k >= shared or k in earlier:
                value = poly.add(first, self._counter(poly.plus(poly.add(last, first, -1), 1)))
                turns += [poly.add(now, value, -1)] * (k < shared)
            else:
                turns += poly.add(value, first, -1), poly.add(last, value, -1)
            values[loop.counter] = value
        self.element = [indices.substituted(index, values) for index in self.element]
        self.facts = [indices.substituted(fact, values) for fact in self.facts] + turns

    def include(self, element: list[Poly]) -> bool:
        for _ in range(2 * _MOST_COUNTERS):
            if not (self._tighten() or self._merge() or self._split()):
                break
        for axis, wanted in enumerate(element):
            index = self.element[axis]
            steps = [name for name in self.extents if index.get((name,)) == 1]
            if steps:
                rest = poly.add(index, poly.unknown(steps[0]), -1)
                if steps[0] not in self.indices.reach(rest):
                    self._choose(steps[0], poly.add(wanted, rest, -1))
        while self.extents:
            self._choose(next(iter(self.extents)), {})
        gaps = [poly.add(a, b, -1) for a, b in zip(self.element, element, strict=True)]
        return all(
            map(self.indices.proves, [*gaps, *(poly.scale(g, -1) for g in gaps), *self.facts])
        )

    def _counter(self, extent: Poly) -> Poly:
        most = max(self.indices.facts.bounds(extent)[1] - 1, 0)
        name = self.indices.fresh(self.level, (0, most))
        self.extents[name] = extent
        return poly.unknown(name)

    def _choose(self, name: int, value: Poly) -> None:
        """Put `value` in a counter's place. It remains to be shown that it is in range."""
        self.facts += value, room(self.extents.pop(name), value)
        self._substitute({name: value})

    def _substitute(self, values: dict[int, Poly]) -> None:
        change = self.indices.substituted
        self.element = [change(index, values) for index in self.element]
        self.facts = [change(fact, values) for fact in self.facts]
        self.extents = {name: change(extent, values) for name, extent in self.extents.items()}

    def _tighten(self) -> bool:
        """Turn `T.where(counter < n)` into a shorter range."""
        for fact in self.facts:
            for name, extent in self.extents.items():
                limit = poly.as_number(poly.add(fact, poly.unknown(name)))
                if limit is not None and (length := poly.as_number(extent)) is not None:
                    self.extents[name] = poly.number(min(length, limit + 1))
                    self.facts.remove(fact)
                    return True
        return False

    def _merge(self) -> bool:
        """Undo a split: two counters that only appear as `outer * n + inner` become one."""
        reach, parts = self.indices.reach, [*self.element, *self.facts, *self.extents.values()]
        recipes = filter(None, (self.indices.recipe(n) for part in parts for n in reach(part)))
        sums = [*parts, *(recipe[1] for recipe in recipes)]
        for outer, inner in permutations(self.extents, 2):
            n = poly.as_number(self.extents[inner]) or 0
            if n < 1 or not any(p.get((outer,)) == n * p.get((inner,), 0) for p in sums):
                continue
            whole = self._counter(poly.scale(self.extents[outer], n))
            values = {inner: poly.add(whole, poly.unknown(outer), -n)}
            if all(outer not in reach(self.indices.substituted(p, values)) for p in parts):
                del self.extents[outer], self.extents[inner]
                self._substitute(values)
                return True
            del self.extents[poly.leading(whole)]
        return False

    def _split(self) -> bool:
        """Undo a fusion: a counter that is divided by `n` becomes `outer * n + inner`."""
        divisions = [
            (poly.as_number(recipe[2]) or 1, name)
            for index in (*self.element, *self.facts)
            for part in self.indices.reach(index)
            if (recipe := self.indices.recipe(part)) and recipe[0].startswith("floor")
            if (name := poly.as_unknown(recipe[1])) in self.extents
        ]
        if not divisions:
            return False
        n, name = max(divisions)
        count = self.indices.applied("floordiv", poly.plus(self.extents[name], n - 1), {(): n})
        value = poly.add(self._counter(poly.number(n)), self._counter(count), n)
        if poly.scale(count, n) != (extent := self.extents.pop(name)):
            self.facts.append(room(extent, value))
        self._substitute({name: value})
        return True
