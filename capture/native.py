"""Machine code for a capture, and the variants that run it. Only this module needs llvmlite."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

from ..runtime import llvm
from ..runtime.core import nodes as core
from ..runtime.core.guards import optimize
from ..runtime.core.lifetimes import plan_lifetimes
from ..runtime.core.polling import runs_once
from ..runtime.core.trials import try_loops
from ..runtime.core.tuning import streamline, trust_counters
from .float_errors import ERRSTATE
from .guards import MISSING, Guard, argument
from .region import Captured
from .rereading import UNCHANGED, run_watched
from .results import HandOver

Dispatcher = llvm.Dispatcher
REFUSED: Any = object()
_FEW_TURNS = 1 << 12


def fingerprint(entry: core.Entry) -> list[Any]:
    """Equal for entries that have the same machine code. It must be taken before any pass."""
    found: list[Any] = []
    numbers: dict[Any, int] = {}
    pending: list[Any] = [entry]
    while pending:
        part = pending.pop()
        if isinstance(part, core.Local | core.Memory):
            found += numbers.setdefault(part, len(numbers)), part.ty
        elif isinstance(part, core.Const):
            found += repr(part.value), part.ty
        elif type(part) in (list, tuple):
            found.append(len(part))
            pending += part
        elif is_dataclass(part) and type(part).__module__ == core.__name__:
            found.append(type(part))
            pending += (getattr(part, x.name) for x in fields(part) if x.name not in ("at", "name"))
        else:
            found += type(part), part
    return found


class Code:
    """A function's machine code: one version for disjoint arrays, and one that allows overlap."""

    def __init__(self, entry: core.Entry, mark: list[Any]) -> None:
        self.entry, self.fingerprint, function = entry, mark, entry.function
        statements = list(core.statements(function.body))
        self.rereads = any(getattr(s, "function", None) is UNCHANGED for s in statements)
        self.is_long = any(_is_long(entry, statement) for statement in statements)
        plan_lifetimes(function)
        trust_counters(function)
        optimize(core.Program({entry.name: function}, {entry.name: entry}))
        try_loops(function)
        streamline(function)
        self.kernel = llvm.Kernel(entry, {}, libm=True)
        self.versions: set[bool] = set()


def _is_long(entry: core.Entry, statement: core.Stmt) -> bool:
    """Whether the statement may take long even if the arguments are small arrays."""
    if isinstance(statement, core.While):
        return not runs_once(statement)
    if not isinstance(statement, core.Loop):
        return isinstance(statement, core.CallC) and statement.work is not None
    if any(isinstance(inner, core.Loop) for inner in core.statements(statement.body)):
        return True
    if isinstance(statement.stop, core.Const) and isinstance(statement.start, core.Const):
        return bool(statement.stop.value - statement.start.value > _FEW_TURNS)
    return all(statement.stop not in getattr(param, "shape", ()) for param in entry.params)


class Runner:
    """Runs `code` on a call's arguments and a variant's extra inputs, once its guards have held.

    `recover(hand_over, *values)` finishes a call that native code has handed over.
    """

    def __init__(
        self, code: Code, captured: Captured, count: int, recover: Callable[..., Any]
    ) -> None:
        inputs = captured.inputs
        self.code, self.extras = code, inputs.extras
        self._positions, self._kinds = inputs.positions, inputs.kinds
        self._passed, self._guards = inputs.passed, captured.guards
        self._count = count + len(self.extras)
        self._finish, self._recover = captured.exits.finisher(self._count), recover
        self.versions: list[bool] = []
        self._dispatcher = refusing()
        self.run = self.watched(self._dispatcher.function)
        """Gives `REFUSED` if the arrays overlap and there is no version for that."""

    def watched(self, run: Callable[..., Any]) -> Callable[..., Any]:
        """`run`, with what the code needs in order to test its guards again."""
        return partial(run_watched, self._guards, self.extras, run) if self.code.rereads else run

    def overlap(self, values: Sequence[Any]) -> tuple[str, str] | None:
        """The names of a written array and another that it may share memory with."""
        position = dict(zip(self.code.entry.params, self._positions, strict=True))
        for written, other in self.code.entry.rivals():
            if np.may_share_memory(values[position[written]], values[position[other]]):
                return written.name, other.name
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
        calling = self._positions, self._kinds, self._finish, self.code.is_long
        return self.code.kernel.variant(disjoint, checks, *calling, (HandOver, self._recover))

    def guarded(self, guards: Sequence[Guard]) -> tuple[list[llvm.Variant], list[Guard]]:
        """Variants that test `guards` in machine code, and the guards that only Python can test."""
        variants, left = [], []
        for disjoint in self.versions:
            checks = llvm.Variant(self._count)
            left = [guard for guard in guards if not self._add(guard, checks, disjoint)]
            variants.append(self._variant(disjoint, checks))
        if left or self.extras:  # Python may look inside a value only once it knows its type.
            inspected = any(guard.aspect in ("order", "value") for guard in left)
            typed = (g for g in guards if g.aspect == "form")
            wanted = {*left, *(g for g in typed if inspected or g.source.key not in self._passed)}
            left = [guard for guard in guards if guard in wanted]
        return variants, left

    def _add(self, guard: Guard, checks: llvm.Variant, disjoint: bool) -> bool:
        source = guard.source
        if guard.aspect == "value":
            return _pin(guard, checks)
        if guard.aspect in ("order", "overlap"):
            return guard.aspect == "overlap" and disjoint
        if guard.aspect in ("extent", "access") or source.key in self._passed:
            return True  # The kernel's own checks of its parameters imply it.
        if guard.aspect != "form" or source.position is None or guard.expected[0] is tuple:
            return False
        checks.require_type(source.position, guard.expected[0])
        return True


def _pin(guard: Guard, checks: llvm.Variant) -> bool:
    if pin := guard.source.pin:
        pin(checks, llvm.ABSENT if guard.sample is MISSING else guard.sample)
    return pin is not None


def passing(guards: Sequence[Guard], count: int) -> llvm.Variant:
    """Checks for a variant that runs in Python. That is always right, so some may be left out."""
    checks = llvm.Variant(count)
    for guard in guards:
        _check_loosely(guard, checks)
    return checks


def passing_as_called(
    guards: Sequence[Guard], function: FunctionType, count: int, keywords: Sequence[str]
) -> llvm.Variant:
    """Like `passing`, for calls with `count` positional arguments and these keywords."""
    checks, code = passing_any(function).require_call(count, keywords), function.__code__
    given = [*code.co_varnames[: min(count, code.co_argcount)]]
    given += [""] * (count - len(given)) + [*keywords]
    for guard in guards:
        source = guard.source
        if source.position is None:
            _check_loosely(guard, checks)
        elif source.name in given:
            moved = argument(source.name, given.index(source.name))
            _check_loosely(replace(guard, source=moved), checks)
    return checks


def passing_any(function: FunctionType) -> llvm.Variant:
    """Checks that any call passes, for as long as `function` stays as it is."""
    checks = llvm.Variant(-1)
    for name in ("__code__", "__defaults__", "__kwdefaults__"):
        checks.require_attribute(function, name, getattr(function, name))
    return checks


def _check_loosely(guard: Guard, checks: llvm.Variant) -> None:
    position, expected = guard.source.position, guard.expected
    if guard.aspect == "value" and guard.source is not ERRSTATE:
        _pin(guard, checks)
    elif guard.aspect != "form" or position is None:
        return
    elif expected[0] is np.ndarray and expected[2] and expected[4] != "packed":
        checks.require_array(position, expected[1], expected[3])
    else:
        checks.require_type(position, expected[0])
        if expected == (int, False) or expected[0] is np.ndarray:
            test = _is_large if expected[0] is int else lambda x: guard.probe(x) == expected
            checks.require(lambda *args, **named: test((*args, *named.values())[position]))


def _is_large(value: int) -> bool:
    return value.bit_length() > 63


def refusing(variants: Sequence[llvm.Variant] = ()) -> llvm.Dispatcher:
    return Dispatcher(lambda *values: REFUSED, variants)
