"""Conditions that are tested once, before a loop, and the code that tests them without overflow."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from ....ir.numbers import polynomial as poly
from ....ir.numbers.convert import integer_range
from ....ir.numbers.polynomial import Poly
from ....ir.types import BOOL, INT64
from .. import builders
from .. import nodes as core
from ..builders import binary, cast, constant
from ..names import names_in
from ..nodes import Block, Expr, Guard, Local
from .facts import Clauses, Facts, level_of

_SAFE = 1 << 62
_CAPS = (1 << 64, 1 << 48, 1 << 30, 1 << 20, 1 << 15, 1 << 11)
"""Bounds to try on the inputs of a test, until its arithmetic cannot overflow an int64."""
_LARGEST_TEST = 160


class _TooLarge(Exception):
    pass


class Frame:
    """A loop that is being optimised, with `level` loops around it, and what it asks for."""

    def __init__(
        self, level: int, assigned: Container[Local], facts: Facts, values: Mapping[Local, Any]
    ):
        self.level = level
        self.assigned = assigned
        self.facts = facts
        self.values = values
        self.hoisted: list[Guard] = []
        self.tests: dict[Any, tuple[int, Expr]] = {}
        self._holders: dict[int, Local] = {}

    def is_available(self, name: int, depth: int = 4) -> bool:
        """Whether an unknown can be computed before the loop."""
        if level_of(name) > self.level:
            return False
        unknown = self.facts.unknowns[name]
        if unknown.recipe is not None and depth:
            names = {part for p in unknown.recipe[1:] for monomial in p for part in monomial}
            return all(self.is_available(part, depth - 1) for part in names)
        if name not in self._holders and unknown.recipe is None:
            for holder in unknown.holders:
                if holder not in self.assigned and self.values.get(holder) == poly.unknown(name):
                    self._holders[name] = holder
        return name in self._holders

    def ask(self, clauses: Clauses) -> bool:
        """Have `clauses` tested before the loop, if that can be done."""
        tests: dict[Any, tuple[int, Expr]] = {}
        for clause in clauses:
            strictness = -clause[0].get((), 0) if len(clause) == 1 else 0
            key = poly.shape(clause[0]) if len(clause) == 1 else tuple(map(poly.key, clause))
            known = tests.get(key) or self.tests.get(key)
            if known is not None and known[0] >= strictness:
                continue
            test = builders.any_of(*filter(None, map(self._test, clause)))
            if test is builders.FALSE:
                return False
            tests[key] = strictness, test
        self.tests |= tests
        return True

    def ask_as_written(self, condition: Expr) -> bool:
        """Have `condition` itself tested before the loop, if it is invariant and cannot fail."""
        is_set = all(x in self.values and x not in self.assigned for x in names_in([condition]))
        if is_testable := is_set and builders.is_movable(condition):
            self.tests[id(condition)] = 0, builders.inexact(condition)
        return is_testable

    def _test(self, p: Poly) -> Expr | None:
        least = -p.get((), 0)
        for cap in _CAPS:
            limits: dict[int, Expr] = {}
            try:
                value, size = self._term(poly.plus(p, least), cap, limits)
            except _TooLarge:
                continue
            if least > size:
                return None
            tests = [*limits.values(), *[binary("le", constant(least), value)] * (least > -size)]
            return builders.all_of(*tests)
        return None

    def _term(self, p: Poly, cap: int, limits: dict[int, Expr]) -> tuple[Expr, int]:
        """Code for `p`, and a bound on its magnitude, which holds if `limits` do."""
        total: Expr = builders.ZERO
        size = 0
        for monomial, factor in p.items():
            product: Expr = constant(factor)
            magnitude = abs(factor)
            for name in monomial:
                value, bound = self._unknown(name, cap, limits)
                product, magnitude = binary("mul", product, value), magnitude * max(bound, 1)
            total, size = binary("add", total, product), size + magnitude
            if size > _SAFE or total.size > _LARGEST_TEST:
                raise _TooLarge
        return total, size

    def _unknown(self, name: int, cap: int, limits: dict[int, Expr]) -> tuple[Expr, int]:
        unknown = self.facts.unknowns[name]
        if unknown.recipe is None:
            holder, (low, high) = self._holders[name], unknown.range
            least, most = integer_range(holder.ty)
            if high > cap < most:
                limits[2 * name] = binary("le", holder, constant(cap, holder.ty))
            if low < -cap > least:
                limits[2 * name + 1] = binary("le", constant(-cap, holder.ty), holder)
            return cast(holder, INT64), min(max(-low, high), max(cap, 1))
        op, *operands = unknown.recipe
        (a, size), *rest = [self._term(operand, cap, limits) for operand in operands]
        if not rest:
            return cast(cast(a, op), INT64), size if op.kind == "int" else 1 << op.bits
        ((b, other),) = rest
        if op in builders.DIVISIONS:  # The divisor is positive only where the result is needed.
            b = binary("max", b, builders.ONE)
        return binary(op, a, b), size if op == "floordiv" else max(size, other)

    def versioned(self, fast: core.Stmt, checked: Block) -> Block:
        at, holds = fast.at, Local("hoisted", BOOL)
        first, *others = [test for _, test in self.tests.values()]
        block: Block = [core.Assign(at, holds, first)]
        block += [core.Assign(at, holds, binary("and", holds, test)) for test in others]
        return [*block, core.Versioned(at, holds, [fast], checked, tuple(self.hoisted))]
