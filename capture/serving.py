"""Serves the calls of one function: natively as a whole, split at its breaks, or in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from types import FunctionType
from typing import Any

from ..ir.display.diagnostics import Diagnostic, DiagnosticError, DiagnosticWarning, Note, error
from ..ir.jit.nodes import Function
from ..ir.site import Mark, code_place
from ..parser import SourceUnavailableError
from ..runtime.core import array_layout
from . import report
from .cache import IN_PYTHON, Cache, Owner, back_end
from .calling import binder, call_with
from .inputs import History
from .region import Region
from .source import SUSPENDS, parameters, written
from .splitting import split


class _Version:
    """What is known of one code object. A function's code can be replaced, as by autoreload."""

    def __init__(self, function: FunctionType, owner: Owner, miss: Callable[..., Any]) -> None:
        code = self.code = function.__code__
        self.bind = binder(code)
        self.count = code.co_argcount if code.co_argcount == len(parameters(code)) else None
        self.caches: list[Cache] = []
        self.problems: list[Diagnostic] = []
        self.driver: FunctionType | None = None
        self.is_split = False
        try:
            region = whole(function)
            if back_end() is None:
                raise error("not-captured", "llvmlite is not installed", at=region.place).help(
                    "install irloom's `llvm` extra to run jit functions natively"
                )
            if not array_layout.is_known():
                message = "this NumPy lays out its arrays in a way that irloom does not know"
                raise error("not-captured", message, at=region.place)
            self.caches.append(Cache(region, owner, miss if self.count is not None else None))
        except DiagnosticError as problem:
            self.problems = problem.diagnostics

    def runs(self) -> int:
        """A count that grows when any loop runs natively."""
        return sum(cache.runs() for cache in self.caches[1:])


def whole(function: FunctionType) -> Region:
    code = function.__code__
    try:
        text = written(function)
    except SourceUnavailableError as cause:
        start = next(start for start, _, line in code.co_lines() if line)
        place = Mark(*code_place(code, start, function.__globals__))
        message = f"the source code of `{code.co_qualname}` is not available"
        raise error("not-captured", message, at=place).note(str(cause)) from None
    region = Region(function, text, text.body, parameters(code))
    if code.co_flags & SUSPENDS:
        message = "a generator or a coroutine cannot be captured"
        raise error("not-captured", message, at=region.place)
    return region


class Engine:
    """`connect` is told of the fastest callable that does what `call` does, whenever it changes."""

    def __init__(
        self,
        function: FunctionType,
        declared: Mapping[str, Sequence[Any]],
        strict: bool,
        limit: int,
        connect: Callable[[Callable[..., Any]], None],
    ) -> None:
        self._function, self._strict, self._connect = function, strict, connect
        self._owner = Owner(limit, declared, self._report)
        self._version: _Version | None = None
        self._breaks: dict[tuple[str, int], Diagnostic] = {}
        self._calls = self._fallbacks = 0

    def call(self, /, *args: Any, **kwargs: Any) -> Any:
        function, version = self._function, self._version
        if version is None or version.code is not function.__code__:
            version = self._start()
        if kwargs or len(args) != version.count:
            bind = version.bind
            if bind.__defaults__ is not function.__defaults__:
                bind.__defaults__ = function.__defaults__
            if bind.__kwdefaults__ is not function.__kwdefaults__:
                bind.__kwdefaults__ = function.__kwdefaults__
            args = bind(*args, **kwargs)
            if version.count is not None and version.caches:
                return version.caches[0].entry(*args)
        self._calls += 1
        if not version.caches:
            self._report(version.problems)
        else:
            cache = version.caches[0]
            result = cache.entry(*args) if version.count is None else cache.run(*args)
            if result is not IN_PYTHON:
                return result
            if not version.is_split:
                self._split(version, args)
        if version.driver is None:
            self._fallbacks += 1
            if version.count is not None:
                return function(*args)
            return call_with(function, version.code, args)
        before = version.runs()
        try:
            return version.driver(*args)
        finally:
            self._fallbacks += version.runs() == before

    def _start(self) -> _Version:
        with self._owner.lock:
            old = self._version
            if old is not None and old.code is self._function.__code__:
                return old
            if old is not None:
                self._calls, self._breaks = self.stats().calls, {}
            version = self._version = _Version(self._function, self._owner, self.call)
            is_direct = version.caches and version.count is not None
            self._connect(version.caches[0].entry if is_direct else self.call)
            return version

    def _split(self, version: _Version, args: Sequence[Any]) -> None:
        def enter(region: Region) -> Callable[..., Any]:
            version.caches.append(Cache(region, self._owner))
            return version.caches[-1].entry

        with self._owner.lock:
            if not version.is_split:
                version.driver = split(self._function, version.caches[0].region.text, args, enter)
                version.is_split = True

    def _report(self, problems: Sequence[Diagnostic]) -> None:
        """Warn of the lines that are new. A strict function raises instead, every time."""
        new = []
        for problem in problems:
            span = report.line_of(problem)
            key = span.source_name.name, span.line
            if key not in self._breaks and self._breaks.setdefault(key, problem) is problem:
                new.append(problem)
        if self._strict:
            raise DiagnosticError(map(copy, problems)).help(
                problems[-1].help or "without `strict=True`, this would run in Python"
            )
        if new:
            DiagnosticWarning(map(_as_warning, new)).issue()

    def ir(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Function:
        function = self._function
        bind = binder(function.__code__)
        bind.__defaults__, bind.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
        with self._owner.lock:
            caches = self._version.caches if self._version else []
            history = caches[0].history.copy() if caches else History(self._owner.declared)
        captured = whole(function).capture(bind(*args, **kwargs), history)
        if captured.lowered is None:
            raise DiagnosticError(captured.problems)
        return captured.lowered.function

    def stats(self) -> report.Stats:
        with self._owner.lock:
            version, calls = self._version, self._calls
            for cache in version.caches if version else ():
                cache.refresh()
            if version and version.caches and version.count is not None:
                calls += version.caches[0].native_calls
            return report.Stats(calls, self._owner.compiles, len(self._breaks), self._fallbacks)

    def explain(self) -> str:
        with self._owner.lock:
            caches = self._version.caches if self._version else []
            breaks = [self._breaks[key] for key in sorted(self._breaks)]
            return report.explain(self._function.__qualname__, self.stats(), caches, breaks)


def _as_warning(problem: Diagnostic) -> Diagnostic:
    span = report.line_of(problem)
    warning = Diagnostic(
        "runs-in-python", f"this runs in Python: {problem.message}", span, "warning"
    )
    warning.notes, warning.help = list(problem.notes), problem.help
    if span is not problem.span:
        warning.notes.insert(0, Note("in the function that it calls, here", problem.span))
    return warning
