"""The variants of one region, most recently used first."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ir.display.diagnostics import Diagnostic, error
from ..ir.equality import structural_equal
from .guards import Guard, Source, loosened
from .inputs import MOST_RESIZES, History
from .lowering import StartAgain
from .region import Captured, Region

if TYPE_CHECKING:
    from .native import Runner

IN_PYTHON: Any = object()
"""What a cache gives for a call that Python must run. Nothing has been changed."""


@cache
def back_end() -> Any:
    """The module that makes machine code, or None if llvmlite is not installed."""
    try:
        import llvmlite.binding  # noqa: F401
    except ImportError:
        return None
    return import_module(".native", __package__)


@dataclass(slots=True, eq=False)
class Variant:
    """While `guards` hold, `runner` serves a call. Without one, `problems` send it to Python."""

    number: int
    reasons: list[str]
    guards: list[Guard]
    inlined: list[str]
    problems: list[Diagnostic]
    runner: Runner | None = None
    installed: list[Any] = field(default_factory=list)
    shortcut: Callable[[Sequence[Any]], Any] | None = None
    """Serves a call with the least Python, if some is needed, or else gives `REFUSED`."""
    calls: int = 0
    """As of the last `Cache.refresh`."""
    counted: int = 0
    is_recent: bool = False


@dataclass(slots=True)
class Owner:
    """What the caches of one function share. `report` is told of all that runs in Python."""

    limit: int
    declared: Mapping[str, Sequence[Any]]
    report: Callable[[Sequence[Diagnostic]], None]
    lock: threading.RLock = field(default_factory=threading.RLock)
    compiles: int = 0


class Cache:
    """`entry` serves what it can natively, and gives other calls to `miss`, or else to `run`."""

    def __init__(
        self, region: Region, owner: Owner, miss: Callable[..., Any] | None = None
    ) -> None:
        self.region, self._owner = region, owner
        self.variants: tuple[Variant, ...] = ()
        self.evicted = self._checked_calls = 0
        self.native_calls = 0
        """Those that no Python code saw, as of the last `refresh`."""
        # A function may have many parts, so each takes any sizes from the start.
        self.history = History(
            owner.declared, resizes=0 if region.outputs is None else MOST_RESIZES
        )
        self._dispatcher = back_end().Dispatcher(miss or self.run)
        self.entry: Callable[..., Any] = self._dispatcher.function

    def run(self, *args: Any) -> Any:
        """The region's result, or `IN_PYTHON`."""
        latest = self.variants[0] if self.variants else None
        if latest is not None and (shortcut := latest.shortcut) is not None:
            result = shortcut(args)
            if result is not back_end().REFUSED:
                return result
        variant = self._find(args)
        runner = variant.runner
        if runner is None:
            self._owner.report(variant.problems)
            return IN_PYTHON
        values = (*args, *[source.fetch(args) for source in runner.extras])
        written = runner.written(values) if runner.code.may_start_again else []
        saved = [array.copy() for array in written]
        self._checked_calls += 1
        try:
            result = runner.run(*values)
            if result is back_end().REFUSED:
                with self._owner.lock:
                    self._add_version(variant, values, disjoint=False)
                result = runner.run(*values)
        except StartAgain as signal:
            reason, place = signal.args
        else:
            return IN_PYTHON if result is back_end().REFUSED else result
        self._checked_calls -= 1
        for array, before in zip(written, saved, strict=True):
            np.copyto(array, before)
        message = f"only Python can go on from here: {reason}"
        self._owner.report(error("not-captured", message, at=place).diagnostics)
        return IN_PYTHON

    def runs(self) -> int:
        """How many calls have run natively."""
        with self._owner.lock:
            for variant in self.variants:
                self._collect(variant)
            return self._checked_calls + self.native_calls

    def _find(self, args: Sequence[Any]) -> Variant:
        with self._owner.lock:
            for variant in self.variants:
                if all(guard.holds(args) for guard in variant.guards):
                    break
            else:
                variant = self._add(args)
            variant.calls += 1
            if variant.runner and _renew(variant.guards):
                self._install(variant)
            if variant is not self.variants[0]:
                self.refresh(variant)
            return variant

    def refresh(self, first: Variant | None = None) -> None:
        """Collect the counts of native calls, and put the variants that have had any in front."""
        for variant in self.variants:
            self._collect(variant)
        used = [variant for variant in self.variants if variant.is_recent]
        for variant in used:
            variant.is_recent = False
        self.variants = tuple(dict.fromkeys([*filter(None, [first]), *used, *self.variants]))
        kept, dropped = self.variants[: self._owner.limit], self.variants[self._owner.limit :]
        self.variants, self.evicted = kept, self.evicted + len(dropped)
        if dropped or any(variant.installed for variant in kept):
            direct = (variant for variant in kept if variant.shortcut is None)
            self._dispatcher.install(native for variant in direct for native in variant.installed)

    def _collect(self, variant: Variant) -> None:
        new = sum(native.calls for native in variant.installed) - variant.counted
        variant.counted += new
        variant.calls += new
        self.native_calls += 0 if variant.shortcut else new
        self._checked_calls += new if variant.shortcut else 0
        variant.is_recent |= new > 0

    def _install(self, variant: Variant) -> None:
        assert variant.runner is not None
        installed, left = variant.runner.guarded(variant.guards)
        if variant.runner.code.may_start_again:
            installed = []
        elif left or variant.runner.extras:
            run = back_end().refusing(installed).function
            variant.shortcut = partial(_with_python_guards, left, variant.runner.extras, run)
        self._dispatcher.install(())  # So that no call is counted on what is about to go.
        self._collect(variant)
        variant.installed, variant.counted = installed, 0
        self.refresh(variant)

    def _add(self, args: Sequence[Any]) -> Variant:
        self.refresh()
        reason = self._learn(args)
        captured = self.region.capture(args, self.history)
        number = len(self.variants) + self.evicted + 1
        inlined = list(captured.capture.inlined)
        variant = Variant(number, [reason], captured.guards, inlined, captured.problems)
        if captured.lowered is None:
            if self.evicted:  # A string that keeps changing is seldom why capture fails.
                variant.guards = [*map(loosened, variant.guards)]
            self.refresh(variant)
            return variant
        runner = variant.runner = back_end().Runner(
            self._code(variant, captured), captured, len(args)
        )
        values = (*args, *[source.fetch(args) for source in runner.extras])
        self._add_version(variant, values, disjoint=runner.overlap(values) is None)
        return variant

    def _code(self, variant: Variant, captured: Captured) -> Any:
        assert captured.lowered is not None
        function = captured.lowered.function
        for other in self.variants:
            if other.runner and structural_equal(other.runner.code.lowered.function, function):
                variant.reasons.append(f"it shares the machine code of variant {other.number}")
                other.runner.code.lowered.also_for(function)
                return other.runner.code
        return back_end().Code(captured.lowered)

    def _add_version(self, variant: Variant, values: Sequence[Any], disjoint: bool) -> None:
        runner = variant.runner
        assert runner is not None
        if disjoint not in runner.versions:
            if runner.versions:
                names = " and ".join(f"`{name}`" for name in runner.overlap(values) or ())
                variant.reasons.append(f"compiled again because {names or 'two arrays'} overlap")
            self._owner.compiles += runner.add_version(disjoint)
            self._install(variant)

    def _learn(self, args: Sequence[Any]) -> str:
        """Note how this call differs from the closest variant, and say so."""
        if not self.variants:
            return "first call"
        failed = min((_failures(variant.guards, args) for variant in self.variants), key=_distance)
        self.history.resizes += all(guard.aspect == "extent" for guard in failed)
        self.history.changes.update(guard.source.key for guard in failed)
        return "recompiled because " + "; ".join(guard.change(args) for guard in failed)


def _with_python_guards(
    guards: Sequence[Guard], extras: Sequence[Source], run: Callable[..., Any], args: Sequence[Any]
) -> Any:
    for guard in guards:
        if not guard.holds(args):
            return back_end().REFUSED
    return run(*args, *[source.fetch(args) for source in extras])


def _failures(guards: Sequence[Guard], args: Sequence[Any]) -> list[Guard]:
    """The guards that fail, up to the first that later ones may rely on."""
    failed = []
    for guard in guards:
        if not guard.holds(args):
            failed.append(guard)
            if guard.aspect != "extent":
                break
    return failed


def _distance(failed: Sequence[Guard]) -> bool:
    return any(guard.aspect != "extent" for guard in failed)


def _renew(guards: Sequence[Guard]) -> bool:
    """Native tests go by identity. Follow a global that is now another, but equal, object."""
    renewed = False
    for guard in guards:
        if guard.aspect == "value" and guard.source.static:
            value = guard.source.fetch(())
            if value is not guard.sample and guard.probe(value) == guard.expected:
                guard.sample, renewed = value, True
    return renewed
