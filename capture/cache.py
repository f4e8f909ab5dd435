"""The variants of one region, most recently used first."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..ir.display.diagnostics import Diagnostic
from .guards import Guard, loosened
from .inputs import MOST_RESIZES, History
from .region import Region
from .resuming import Outputs, Splitter, resume
from .values import Source
from .worth import HandOvers

if TYPE_CHECKING:
    from .native import Runner

IN_PYTHON: Any = object()
"""What a cache gives for a call that Python must run. Nothing has been changed."""
LOCK = threading.RLock()
"""Held while any cache changes. A child must not inherit one from the middle of that."""


@cache
def back_end() -> Any:
    """The module that makes machine code, or None if llvmlite is not installed."""
    try:
        import llvmlite.binding  # noqa: F401
    except ImportError:
        return None
    native = import_module(".native", __package__)
    if hasattr(os, "register_at_fork"):  # This runs before the back end takes its own lock.
        os.register_at_fork(
            before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
        )
    return native


@dataclass(slots=True, eq=False)
class Variant:
    """While `guards` hold, `runner` serves a call. Without one, Python does.

    That is because of `problems`, or else because native code would gain nothing.
    """

    number: int
    reasons: list[str]
    guards: list[Guard]
    inlined: list[str]
    problems: list[Diagnostic]
    runner: Runner | None = None
    installed: list[Any] = field(default_factory=list)
    shortcut: Callable[[Sequence[Any]], Any] | None = None
    """Serves a call with the least Python, if some is needed, or else gives `REFUSED`."""
    python: Callable[..., Any] | None = None
    calls: int = 0
    """As of the last `Cache.refresh`."""
    counted: int = 0
    is_recent: bool = False
    hand_overs: HandOvers = field(default_factory=HandOvers)


@dataclass(slots=True)
class Owner:
    """What the caches of one function share. `report` is told of what cannot be captured.

    `split` gives native loops to what Python runs after a hand-over.
    """

    limit: int
    declared: Mapping[str, Sequence[Any]]
    report: Callable[[Sequence[Diagnostic]], None]
    split: Splitter | None
    is_strict: bool
    compiles: int = 0


class Cache:
    """`entry` serves what it can natively, and gives other calls to `miss`, or else to `run`."""

    def __init__(
        self, region: Region, owner: Owner, miss: Callable[..., Any] | None = None
    ) -> None:
        self.region, self._owner = region, owner
        self.variants: tuple[Variant, ...] = ()
        self.evicted = 0
        self.native_calls = 0
        """The calls that no Python code saw, as of the last `refresh`."""
        self.passed_calls = 0
        """How many of those calls went straight to the plain function."""
        self._gives_results = miss is None
        # A function may have many parts, so each takes any sizes from the start.
        self.history = History(
            owner.declared, resizes=0 if region.outputs is None else MOST_RESIZES
        )
        self._dispatcher = back_end().Dispatcher(miss or self.run)
        self.entry: Callable[..., Any] = self._dispatcher.function

    @property
    def is_native(self) -> bool:
        """Whether any variant runs natively."""
        return any(variant.runner for variant in self.variants)

    def run(self, *args: object) -> Any:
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
        result = runner.run(*values)
        if result is back_end().REFUSED:
            with LOCK:
                self._add_version(variant, runner, values, disjoint=False)
            result = runner.run(*values)
        return IN_PYTHON if result is back_end().REFUSED else result

    def pass_to(self, variant: Variant, python: Callable[..., Any]) -> None:
        """From now on, `entry` gives the calls of a variant that is not native to `python`."""
        with LOCK:
            if variant.runner is None and variant.python is None:
                variant.python = python
                self._install(variant)

    def _recover(
        self, variant: Variant, stops: Sequence[Any], stop: Exception, *args: object
    ) -> Any:
        """Finish a call from where native code has handed it over."""
        number, passed = stop.args
        standpoints, values = stops[number].standpoints, stops[number].rebuild(passed, args)
        if not standpoints:
            return values
        calls = variant.calls - variant.counted + sum(x.calls for x in variant.installed)
        if variant.hand_overs.are_a_burden(calls) and not self._owner.is_strict:
            with LOCK:
                variant.reasons.append("it now runs in Python, which had to finish most calls")
                self._retire(variant)
                variant.runner = variant.shortcut = None
                self._install(variant)
        with LOCK:
            rest = resume(standpoints, values, args, self._owner.split)
        if self.region.outputs is None:
            return rest()
        return result if type(result := rest()) is Outputs else [result]

    def _find(self, args: Sequence[Any]) -> Variant:
        with LOCK:
            for variant in self.variants:
                if all(guard.holds(args) for guard in variant.guards):
                    break
            else:
                variant = self._add(args)
            variant.calls += 1
            if _renew(variant.guards):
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
            direct = [variant for variant in kept if variant.runner and not variant.shortcut]
            # The checks of a variant that runs in Python are loose, so no native one may follow.
            if not any(variant.shortcut for variant in kept):
                direct += (variant for variant in kept if variant.runner is None)
            self._dispatcher.install(native for variant in direct for native in variant.installed)

    def _collect(self, variant: Variant) -> None:
        new = sum(native.calls for native in variant.installed) - variant.counted
        variant.counted += new
        variant.calls += new
        is_direct = variant.shortcut is None
        self.native_calls += new * is_direct
        self.passed_calls += new * (variant.runner is None)
        variant.is_recent |= new > 0

    def _retire(self, variant: Variant) -> None:
        self._dispatcher.install(())  # So that no call is counted on what is about to go.
        self._collect(variant)
        variant.installed, variant.counted = [], 0

    def _install(self, variant: Variant) -> None:
        self._retire(variant)
        if runner := variant.runner:
            variant.installed, left = runner.guarded(variant.guards)
            if left or runner.extras or runner.code.rereads:
                run = runner.watched(back_end().refusing(variant.installed).function)
                variant.shortcut = partial(_with_python_guards, left, runner.extras, run)
        elif not self._owner.is_strict:
            checks = back_end().passing(variant.guards, len(self.region.names))
            if self._gives_results:
                variant.installed = [checks.give(IN_PYTHON)]
            elif variant.python is not None:
                function = self.region.function
                # A copy that calls itself has the defaults that the function had.
                if variant.python is not function and (defaults := function.__defaults__):
                    checks.require_attribute(function, "__defaults__", defaults)
                variant.installed = [checks.forward(variant.python)]
        self.refresh(variant)

    def _add(self, args: Sequence[Any]) -> Variant:
        self.refresh()
        reason = self._learn(args)
        captured = self.region.capture(args, self.history)
        number = len(self.variants) + self.evicted + 1
        variant = Variant(number, [reason], captured.guards, captured.inlined, captured.problems)
        if captured.entry is None or not (captured.gains or self._owner.is_strict):
            if captured.entry is not None:
                variant.reasons.append("native code would gain nothing here")
            if self.evicted:  # A string that keeps changing is seldom why capture fails.
                variant.guards = [*map(loosened, variant.guards)]
            self._install(variant)
            return variant
        recover = partial(self._recover, variant, captured.exits.stops)
        code = self._code(variant, captured.entry)
        runner = variant.runner = back_end().Runner(code, captured, len(args), recover)
        values = (*args, *[source.fetch(args) for source in runner.extras])
        self._add_version(variant, runner, values, disjoint=runner.overlap(values) is None)
        return variant

    def _code(self, variant: Variant, entry: object) -> Any:
        fingerprint = back_end().fingerprint(entry)
        for other in self.variants:
            if other.runner and other.runner.code.fingerprint == fingerprint:
                variant.reasons.append(f"it shares the machine code of variant {other.number}")
                return other.runner.code
        return back_end().Code(entry, fingerprint)

    def _add_version(
        self, variant: Variant, runner: Runner, values: Sequence[Any], disjoint: bool
    ) -> None:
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
