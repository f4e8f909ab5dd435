"""Finds scratch buffers that need no zeroing, because a loop nest fills them before any read."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from itertools import islice

from ....ir.numbers import polynomial as poly
from ....ir.numbers.polynomial import Poly
from .. import builders
from .. import nodes as core
from ..names import names_read
from ..nodes import Apply, Const, Expr, Local, Loop, Memory

_MOST_STATEMENTS = 64
"""A larger nest is not looked at, which keeps the cost linear."""


def skip_zeroing(function: core.Function, extents: set[Local]) -> None:
    """Clear `zeroed` where that changes nothing. `extents` are parameters that are not negative."""
    statements = list(core.statements(function.body))
    unseen = {each.memory for each in statements if type(each) is core.Allocate and each.zeroed}
    if not unseen:
        return
    assignments = [statement for statement in statements if type(statement) is core.Assign]
    counts = Counter(assignment.target for assignment in assignments)
    fixed = {a.target: a.value for a in assignments if counts[a.target] == 1}
    for param in function.params:
        fixed.pop(param, None)  # type: ignore[arg-type]
    survey = _Survey(fixed, extents - counts.keys())
    position = {id(statement): k for k, statement in enumerate(statements)}
    first_use: dict[Memory, int] = {}
    for k, statement in enumerate(statements):
        if unseen and type(statement) is not core.Allocate:
            for memory in unseen.intersection(names_read(statement)):
                first_use[memory] = k
                unseen.remove(memory)
    for block in core.blocks(function.body):
        starts = [position[id(statement)] for statement in block]
        for allocation in block:
            if type(allocation) is core.Allocate and allocation.memory in first_use:
                nest = block[bisect(starts, first_use[allocation.memory]) - 1]
                allocation.zeroed &= not survey.fills(nest, allocation)


class _Survey:
    def __init__(self, definitions: dict[Local, Expr], extents: set[Local]) -> None:
        self.definitions = definitions
        self.extents = extents
        self.names = {local: name for name, local in enumerate(extents)}

    def value(self, term: Expr, depth: int = 6) -> Poly | None:
        """An int64, as a polynomial in extents and loop counters."""
        if type(term) is Const:
            return poly.number(term.value)
        if type(term) is Local:
            if term in self.names:
                return poly.unknown(self.names[term])
            known = depth and term in self.definitions
            return self.value(self.definitions[term], depth - 1) if known else None
        if type(term) is not Apply or term.op not in ("add", "mul"):
            return None
        a, b = [self.value(arg, depth) for arg in term.args]
        if a is None or b is None:
            return None
        result = poly.add(a, b) if term.op == "add" else poly.multiply(a, b)
        return None if poly.is_large(result) else result

    def fills(self, nest: core.Stmt, allocation: core.Allocate) -> bool:
        """Whether `nest` stores to each element in turn, and uses the memory in no other way."""
        inside = list(islice(core.statements([nest]), _MOST_STATEMENTS))
        users = [s for s in inside for name in names_read(s) if name is allocation.memory]
        jumps = any(isinstance(statement, core.Break | core.Continue) for statement in inside)
        if len(inside) == _MOST_STATEMENTS or jumps or len(users) != 1:
            return False
        store, offset, count = users[0], poly.number(0), poly.number(1)
        while isinstance(nest, Loop) and builders.is_constant(nest.start, 0):
            stop = nest.stop
            if not (stop.value > 0 if type(stop) is Const else stop in self.extents):
                return False
            extent = self.value(stop) or {}
            counter = poly.unknown(self.names.setdefault(nest.var, len(self.names)))
            offset = poly.add(poly.multiply(offset, extent), counter)
            count = poly.multiply(count, extent)
            nest = store if store in nest.body else nest.body[-1] if nest.body else allocation
        return (
            nest is store
            and type(store) is core.Store
            and store.memory is allocation.memory
            and self.value(store.index) == offset
            and self.value(allocation.count) == count
        )
