"""Machine code for captured IR, and the variants that run it. Only this module needs llvmlite."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..runtime import llvm
from ..runtime.core import nodes as core
from ..runtime.core.guards import optimize
from ..runtime.llvm.dispatch import rivals
from .guards import MISSING, Guard
from .lowering import Lowered
from .polling import add_polls
from .region import Captured
from .tuning import streamline, trust_counters

Dispatcher = llvm.Dispatcher
REFUSED: Any = object()


class Code:
    """One function's machine code, in a version for disjoint arrays and one for any."""

    def __init__(self, lowered: Lowered) -> None:
        self.lowered = lowered
        entry = lowered.entry
        trust_counters(entry.function)
        optimize(core.Program({entry.name: entry.function}, {entry.name: entry}))
        streamline(entry.function)
        self.is_long = add_polls(entry.function)
        self.may_start_again = any(
            isinstance(statement, core.Guard) and not statement.claim
            for statement in core.statements(entry.function.body)
        )
        self.kernel = llvm.Kernel(entry, {}, libm=True)
        self.versions: set[bool] = set()


class Runner:
    """Runs `code` on a call's arguments and a variant's extra inputs, once its guards have held."""

    def __init__(self, code: Code, captured: Captured, count: int) -> None:
        inputs, lowered = captured.capture.inputs, code.lowered
        self.code, self.extras = code, inputs.extras
        self._positions, self._kinds = inputs.positions, inputs.kinds
        self._passed = inputs.passed
        self._count = count + len(self.extras)
        self._finish = captured.capture.exits.finisher(
            lowered.slots, len(lowered.results), self._count
        )
        self.versions: list[bool] = []
        self._dispatcher = refusing()
        self.run: Callable[..., Any] = self._dispatcher.function
        """Gives `REFUSED` if the arrays overlap and there is no version for that."""

    @property
    def has_rivals(self) -> bool:
        return bool(rivals(self.code.lowered.entry))

    def written(self, values: Sequence[Any]) -> list[Any]:
        return [values[self._positions[index]] for index in self.code.lowered.written]

    def overlap(self, values: Sequence[Any]) -> tuple[str, str] | None:
        """The names of a written array and another that it may share memory with."""
        params = self.code.lowered.entry.params
        for index in self.code.lowered.written:
            for param, position in zip(params, self._positions, strict=True):
                other = param is not params[index] and isinstance(param, core.ArrayParam)
                if other and np.may_share_memory(values[self._positions[index]], values[position]):
                    return params[index].name, param.name
        return None

    def add_version(self, disjoint: bool) -> bool:
        """Give whether that took a compilation."""
        versions = sorted({*self.versions, disjoint}, reverse=True)
        self._dispatcher.install(
            [self._variant(each, llvm.Variant(self._count)) for each in versions]
        )
        self.versions = versions
        is_new = disjoint not in self.code.versions
        self.code.versions.add(disjoint)
        return is_new

    def _variant(self, disjoint: bool, checks: llvm.Variant) -> llvm.Variant:
        return self.code.kernel.variant(
            disjoint, checks, self._positions, self._kinds, self._finish, self.code.is_long
        )

    def guarded(self, guards: Sequence[Guard]) -> tuple[list[llvm.Variant], list[Guard]]:
        """Variants that test natively what they can of `guards`, and those left for Python."""
        variants, left = [], []
        for disjoint in self.versions:
            checks = llvm.Variant(self._count)
            left = [guard for guard in guards if not self._add(guard, checks)]
            variants.append(self._variant(disjoint, checks))
        if left or self.extras:  # Python may look inside a value only once it knows its type.
            typed = (g for g in guards if g.aspect == "form" and g.source.key not in self._passed)
            wanted = {*left, *typed}
            left = [guard for guard in guards if guard in wanted]
        return variants, left

    def _add(self, guard: Guard, checks: llvm.Variant) -> bool:
        source = guard.source
        if guard.aspect == "value":
            if source.pin is not None:
                source.pin(checks, llvm.ABSENT if guard.sample is MISSING else guard.sample)
            return source.pin is not None
        if guard.aspect in ("extent", "access") or source.key in self._passed:
            return True  # The kernel's own checks of its parameters imply it.
        if guard.aspect != "form" or source.position is None or guard.expected[0] is tuple:
            return False
        checks.require_type(source.position, guard.expected[0])
        return True


def refusing(variants: Sequence[llvm.Variant] = ()) -> llvm.Dispatcher:
    return Dispatcher(lambda *values: REFUSED, variants)
