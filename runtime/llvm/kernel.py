"""An entry of a program as machine code, compiled when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NoReturn

import numpy as np

from ..arguments import binder
from ..core import array_layout
from ..core import nodes as core
from ..core.polling import runs_once, with_polls
from .analysis import alias_groups
from .dispatch import Dispatcher, Layout, Variant
from .interrupts import checker
from .machine_code import LOCK
from .unit import Context, Source, Unit, call_graph, has_cycle


class Kernel:
    """Calling it checks the arguments in Python. A `variant` in a `Dispatcher` does so natively.

    There are two versions of the code: a faster one for `disjoint` arrays, of which no written one
    overlaps another, and one for any arrays. With `libm`, `exp`, `log`, `tanh` and `erf` are the C
    library's, as in Python's `math`. A call that runs past `timeout` seconds raises `TimeoutError`.
    A call installs the version that it needs in `front`, which then serves those like it.
    """

    def __init__(
        self,
        entry: core.Entry,
        functions: Mapping[str, core.Function],
        libm: bool = False,
        timeout: float | None = None,
        front: Dispatcher | None = None,
    ) -> None:
        self.entry = entry
        self._layout = Layout(entry)
        self._bind, self._front = binder(entry), front
        graph = call_graph(entry.function.body, functions)
        self._function = with_polls(entry.function, is_entry=True)
        callees = {name: with_polls(functions[name], is_entry=False) for name in graph}
        self._context = Context(callees, has_cycle(graph), libm, checker(timeout))
        # The size of the arrays says nothing of how long a `While` takes.
        self._frees_gil = any(
            (isinstance(statement, core.While) and not runs_once(statement))
            or (isinstance(statement, core.Loop) and statement.kind == "parallel")
            for function in (entry.function, *(functions[name] for name in graph))
            for statement in core.statements(function.body)
        )
        place = entry.function.params.index
        rivals = [] if entry.function.noalias else entry.rivals()
        self._rivals = [(place(a.memory), place(b.memory)) for a, b in rivals]
        self._code: dict[bool, tuple[int, Unit]] = {}
        self._variants: dict[bool, Variant] = {}
        self._unchecked: dict[bool, Callable[..., Any]] = {}

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        values = self._bind(*args, **kwargs)
        disjoint = not any(np.may_share_memory(values[a], values[b]) for a, b in self._rivals)
        if self._front is not None and disjoint not in self._variants and array_layout.is_known():
            with LOCK:
                self._variants[disjoint] = self.variant(disjoint)
                self._front.install(self._variants[k] for k in sorted(self._variants)[::-1])
        if disjoint not in self._unchecked:
            variant = Variant(len(values)).take(self.entry, self._layout)
            variant.run(*self._load(disjoint), self.entry.function.results, release_gil=True)
            self._unchecked[disjoint] = Dispatcher(_refuse, [variant]).function
        if not array_layout.is_known():
            addresses = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in values]
            return self._unchecked[disjoint](*addresses)
        return self._unchecked[disjoint](*values)

    def variant(
        self,
        disjoint: bool = True,
        checks: Variant | None = None,
        positions: Sequence[int] | None = None,
        types: Mapping[int, type] | None = None,
        finish: Callable[..., Any] | None = None,
        release_gil: bool = False,
        recover: tuple[type, Callable[..., Any]] | None = None,
    ) -> Variant:
        """Compile a version, and complete `checks` into a variant that runs it.

        `Variant.bind` and `Variant.run` explain the other arguments.
        """
        entry = self.entry
        disjoint |= entry.function.noalias
        variant = checks or Variant(len(entry.params))
        variant.bind(entry, self._layout, disjoint, positions, types)
        release_gil |= self._frees_gil
        results = entry.function.results
        return variant.run(*self._load(disjoint), results, release_gil, finish, recover)

    def _load(self, disjoint: bool) -> tuple[int, Unit]:
        with LOCK:
            if disjoint not in self._code:
                function = self._function
                inputs = {param: self._layout.slots[param] for param in function.params}
                groups = alias_groups(function, disjoint)
                # A parallel loop's turns are independent only in arrays that are apart.
                unit = Unit(
                    self._context, Source(function.body, inputs, None, groups, not disjoint)
                )
                self._code[disjoint] = unit.load(), unit
            return self._code[disjoint]


def _refuse(*values: object) -> NoReturn:
    raise TypeError("these are not the values that the kernel's binder returned")


def _lazy(
    entry: core.Entry, functions: Mapping[str, core.Function], timeout: float | None
) -> Callable[..., Any]:
    kernel = cache(lambda: Kernel(entry, functions, timeout=timeout, front=front))
    front: Dispatcher = Dispatcher(lambda *args, **kwargs: kernel()(*args, **kwargs))
    return front.function


def compile_program(
    program: core.Program, timeout: float | None = None
) -> dict[str, Callable[..., Any]]:
    """A built-in function for each entry. Each is compiled by its first call."""
    return {name: _lazy(x, program.functions, timeout) for name, x in program.entries.items()}
