"""Serves the calls of one function: natively as a whole, split at its breaks, or in Python."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from types import FunctionType, MethodType
from typing import Any

from ..ir.display.diagnostics import Diagnostic, DiagnosticError, DiagnosticWarning, Note, error
from ..ir.jit.nodes import Function
from ..ir.site import Mark, code_place
from ..parser import SourceUnavailableError
from ..parser.capturing import global_names, written
from ..runtime.core import array_layout
from . import report
from .cache import IN_PYTHON, LOCK, Cache, Owner, Variant, back_end
from .calling import binder, signature
from .expressions import PLACES
from .guards import Inlinable
from .inputs import History
from .listing import listing
from .recursion import DIRECT, SELF, with_direct_calls
from .region import Region
from .resuming import Standpoint
from .source import SEES_THE_FRAME, SUSPENDS, is_library, parameters, placed
from .splitting import IDLE, NOTE_RUN, Splitter
from .twins import Twin

_MOST_FORMS = 8


class _Version:
    """What is known of one code object. A function's code can be replaced, as by autoreload.

    `python` serves the calls that are not native as a whole, once there has been one. `unsplit`
    does the same, but tries no loop natively.
    """

    def __init__(self, function: FunctionType, owner: Owner, miss: Callable[..., Any]) -> None:
        code = self.code = function.__code__
        self.bind = binder(code)
        self.count = code.co_argcount if code.co_argcount == len(parameters(code)) else None
        self.caches: list[Cache] = []
        self.problems: list[Diagnostic] = []
        self.python: FunctionType | None = None
        self.unsplit: FunctionType | None = None
        self.resumed: dict[Any, Cache] = {}
        """The parts that may run natively after a hand-over."""
        self.relays: dict[Any, FunctionType] = {}
        """What stands for each other function on the way of a recursive call, by its code."""
        self.passing: list[Any] = []
        """Native variants that give Python the calls which no cache passes on, as with keywords."""
        self.front = back_end() and array_layout.is_known() and back_end().Dispatcher(miss)
        self.entry = miss = self.front.function if self.front else miss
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
            if self.count is not None:
                self.entry = self.caches[0].entry
        except DiagnosticError as problem:
            self.problems = problem.diagnostics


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
        self._function, self._connect = function, connect
        self._owner = Owner(limit, declared, self._report, self._split_rest, strict)
        self._version: _Version | None = None
        self._breaks: dict[tuple[str, int], Diagnostic] = {}
        self._calls = self._in_python = 0
        self._partly_native = itertools.count(1)
        self._peeks = 0

    def call(self, /, *args: object, **kwargs: object) -> Any:
        function, version = self._function, self._version
        if version is None or version.code is not function.__code__:
            version = self._start()
        values, is_plain = args, not kwargs and len(args) == version.count
        if not is_plain:
            values = _with_defaults(version.bind, function)(*args, **kwargs)
            if version.count is not None and version.caches:
                cache = version.caches[0]
                if cache.variants and cache.variants[0].runner:
                    return cache.entry(*values)
        self._calls += 1
        variant = None
        if not version.caches:
            self._report(version.problems)
        else:
            cache = version.caches[0]
            result = cache.entry(*values) if version.count is None else cache.run(*values)
            if result is not IN_PYTHON:
                return result
            variant = cache.variants[0]
        self._in_python += 1
        python = _with_defaults(version.python or self._prepare(version, values), function)
        try:
            return python(*args, **kwargs)
        finally:
            self._pass_on(version, variant, None if is_plain else (len(args), *kwargs))

    def _pass_on(self, version: _Version, variant: Variant | None, form: Any) -> None:
        """Have later calls like this one go to Python with nothing between.

        `form` is the count of positional arguments followed by the keywords, if those matter.
        """
        native, function = back_end(), self._function
        if not version.front or self._owner.is_strict or function.__code__ is not version.code:
            return
        with LOCK:
            parts = version.caches[1:]
            is_idle = all(part.variants and not part.is_native for part in parts)
            python = version.unsplit if is_idle else version.python
            assert python is not None
            if variant is not None and form is None:
                version.caches[0].pass_to(variant, python)
            elif len(version.passing) < _MOST_FORMS:
                checks = native.passing_any(function)
                if variant is not None:
                    checks = native.passing_as_called(variant.guards, function, form[0], form[1:])
                version.passing.append(checks.forward(_with_defaults(python, function)))
                version.front.install(version.passing)

    def in_python(self) -> FunctionType:
        function, version = self._function, self._version
        if version is None or version.code is not function.__code__:
            version = self._start()
        return _with_defaults(version.python or self._prepare(version, ()), function)

    def _start(self) -> _Version:
        with LOCK:
            old = self._version
            if old is not None and old.code is self._function.__code__:
                return old
            if old is not None:
                stats = self.stats()
                self._calls, self._in_python, self._breaks = stats.calls, stats.fallbacks, {}
                self._partly_native, self._peeks = itertools.count(1), 0
            version = self._version = _Version(self._function, self._owner, self.call)
            self._connect(version.entry)
            return version

    def _prepare(self, version: _Version, args: Sequence[Any]) -> FunctionType:
        function = self._function

        def enter(region: Region) -> Callable[..., Any]:
            version.caches.append(Cache(region, self._owner))
            return version.caches[-1].entry

        with LOCK:
            if version.python is None:
                given = dict(zip(parameters(version.code), args, strict=False))
                version.python = version.unsplit = self._twin(function, given, None)
                if version.caches:
                    version.python = self._twin(function, given, enter)
            return version.python

    def _twin(
        self, function: FunctionType, given: Mapping[str, Any], enter: Callable[..., Any] | None
    ) -> FunctionType:
        """`function`, or a copy with direct recursion and, given `enter`, native loops."""
        code = function.__code__
        if SEES_THE_FRAME & set(code.co_names) or code.co_flags & SUSPENDS:
            return function
        try:
            text = written(function)
            body, helpers = text.body, dict[str, Any]()
            if enter is not None:
                splitter = Splitter(function, text, given, enter)
                body = splitter.block(body, set(), set())
                if helpers := splitter.helpers:
                    body = [*placed(f"{IDLE} = True", body[0]), *body]
                    helpers[NOTE_RUN] = self._partly_native.__next__
            body, more = with_direct_calls(function, body, given) or (body, {})
            if not helpers and not more:
                return function
            twin = Twin(code, text, signature(code), body, helpers | more | {DIRECT: self._direct})
        except (SourceUnavailableError, RecursionError, SyntaxError):  # A copy nests a bit deeper.
            return function
        # A host may have renamed things on the way from the text to the code, as marimo does.
        if not global_names(twin.code) <= {"__class__", *global_names(code)}:
            return function
        python = _with_defaults(twin.of(function), function)
        if SELF in more:
            twin.provide(SELF, python)
        return python

    def _direct(self, callee: object) -> Any:
        """What to call in place of a callee that may lead back to this function."""
        if type(callee) is MethodType:
            return MethodType(self._direct(callee.__func__), callee.__self__)
        if isinstance(callee, Inlinable):
            return callee._in_python()
        if type(callee) is not FunctionType or callee.__closure__ or is_library(callee):
            return callee
        assert self._version is not None
        relays, key = self._version.relays, (callee.__code__, id(callee.__globals__))
        if key not in relays:
            relays[key] = self._twin(callee, {}, None)
        return callee if relays[key].__code__ is key[0] else _with_defaults(relays[key], callee)

    def _split_rest(
        self, standpoint: Standpoint, body: list[ast.stmt]
    ) -> tuple[list[ast.stmt], dict[str, Any]]:
        """After a hand-over, the loops that have not been begun may run natively again."""
        subject, version = standpoint.subject, self._version
        if not subject.owner.static or version is None:
            return body, {}
        function = subject.owner.fetch(())
        if type(function) is not FunctionType or function.__code__ is not subject.code:
            return body, {}
        quiet = replace(self._owner, report=lambda problems: None, is_strict=False)

        def enter(region: Region) -> Callable[..., Any]:
            key = region.statements[0], *region.names, None, *(region.outputs or ())
            if key not in version.resumed:
                version.resumed[key] = Cache(region, quiet)
            return version.resumed[key].entry

        added = [name for name in subject.locals if name not in subject.code.co_varnames]
        added = [name for name in added if name not in subject.code.co_cellvars]
        is_eligible = subject.flow.positions.__contains__
        splitter = Splitter(function, subject.text, {}, enter, added, is_eligible)
        try:
            return splitter.block(body, set(subject.outputs or ()), set()), splitter.helpers
        except RecursionError:
            return body, {}

    def _report(self, problems: Sequence[Diagnostic]) -> None:
        """Warn of the lines that are new. A strict function raises instead, every time."""
        new = []
        for problem in problems:
            span = report.line_of(problem)
            key = span.source_name.name, span.line
            if key not in self._breaks and self._breaks.setdefault(key, problem) is problem:
                new.append(problem)
        if self._owner.is_strict and problems:
            raise DiagnosticError(map(copy, problems)).help(
                problems[-1].help or "without `strict=True`, this would run in Python"
            )
        if new:
            DiagnosticWarning(map(_as_warning, new)).issue()

    def ir(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Function:
        function = self._function
        bind = _with_defaults(binder(function.__code__), function)
        with LOCK:
            caches = self._version.caches if self._version else []
            history = caches[0].history.copy() if caches else History(self._owner.declared)
        places: dict[Any, Mark] = {}
        token = PLACES.set(places)
        try:
            captured = whole(function).capture(bind(*args, **kwargs), history)
        finally:
            PLACES.reset(token)
        if captured.entry is None:
            raise DiagnosticError(captured.problems)
        return listing(captured.entry, places)

    def stats(self) -> report.Stats:
        with LOCK:
            version, calls, in_python = self._version, self._calls, self._in_python
            for cache in version.caches if version else ():
                cache.refresh()
            if version and version.caches and version.count is not None:
                calls += version.caches[0].native_calls
                in_python += version.caches[0].passed_calls
            passed = sum(variant.calls for variant in version.passing) if version else 0
            calls, in_python = calls + passed, in_python + passed
            self._peeks += 1  # Reading a count moves it on.
            fallbacks = max(in_python - (next(self._partly_native) - self._peeks), 0)
            return report.Stats(calls, self._owner.compiles, len(self._breaks), fallbacks)

    def explain(self) -> str:
        with LOCK:
            caches = self._version.caches if self._version else []
            breaks = [self._breaks[key] for key in sorted(self._breaks)]
            return report.explain(self._function.__qualname__, self.stats(), caches, breaks)


def _with_defaults(copied: FunctionType, function: FunctionType) -> FunctionType:
    if copied.__defaults__ is not function.__defaults__:
        copied.__defaults__ = function.__defaults__
    if copied.__kwdefaults__ is not function.__kwdefaults__:
        copied.__kwdefaults__ = function.__kwdefaults__
    return copied


def _as_warning(problem: Diagnostic) -> Diagnostic:
    span = report.line_of(problem)
    warning = Diagnostic(
        "runs-in-python", f"this runs in Python: {problem.message}", span, "warning"
    )
    warning.notes, warning.help = list(problem.notes), problem.help
    if span is not problem.span:
        warning.notes.insert(0, Note("in the function that it calls, here", problem.span))
    return warning
