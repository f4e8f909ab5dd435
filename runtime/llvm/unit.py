"""A unit of compilation: one exported function, `status run(frame)`, and all that it needs.

LLVM's optimiser takes more than linear time on large or deeply nested functions. So a large unit
is compiled without it, except that each busy loop becomes a small, optimised unit of its own.
"""

from __future__ import annotations

import ctypes
import graphlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...ir.tasks import run
from ...ir.traversal import reachable
from ..core import nodes as core
from ..core.names import Name, mutable_names
from ..core.nodes import Block, Memory
from . import callbacks, interrupts, operators, pool, steps
from .analysis import Summaries, alias_groups
from .codegen import WORTH_OPTIMISING, Writer
from .expressions import Expressions, element_of_name
from .machine_code import LOCK, Effort, Library
from .text import Function, Module, Value

_LARGEST_OPTIMISED = 3000
_DEEPEST_OPTIMISED = 12
_STACK_BYTES = 1 << 16


@dataclass(slots=True)
class Context:
    """What all the units of one kernel share."""

    functions: Mapping[str, core.Function]
    recursive: bool
    libm: bool
    check: callbacks.Callback
    """What a poll calls in Python."""
    summaries: Summaries = field(default_factory=Summaries)


@dataclass(slots=True)
class Source:
    """The block that a unit runs. It reads `inputs` from those slots of the frame.

    It leaves `outputs` in the first slots. With no list of them, it is the body of an entry, and
    its frame holds the words that Python reads and writes. Any other unit takes the watch and the
    fuel of its caller after the frame.
    """

    block: Block
    inputs: Mapping[Name, int]
    outputs: list[Name] | None
    groups: Mapping[Memory, int]
    in_order: bool
    """Whether its parallel loops, and those of its callees, stay on the running thread."""


def call_graph(block: Block, functions: Mapping[str, core.Function]) -> dict[str, list[str]]:
    """The functions that `block` may reach, each with those that it calls."""

    def called(block: Block) -> list[str]:
        return [call.function for call in core.statements(block) if isinstance(call, core.Call)]

    names = reachable(called(block), lambda name: called(functions[name].body))
    return {name: called(functions[name].body) for name in names}


def has_cycle(graph: Mapping[str, list[str]]) -> bool:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError:
        return True
    return False


class Unit:
    """Written when it is made. `load` compiles it, and the code then lives as long as the unit."""

    def __init__(self, context: Context, source: Source) -> None:
        self.summaries = context.summaries
        self.effort = Effort.FULL if _is_small(context, source.block) else Effort.NONE
        self._context, self._module = context, Module()
        self._kept: list[object] = []
        self._stack_left = 0 if context.recursive else _STACK_BYTES
        self._symbols: dict[str, str] = {}
        self._tasks, self._in_order = 0, source.in_order
        self._waiting: list[Callable[[], None]] = []
        self._write_run(source)
        while self._waiting:
            self._waiting.pop()()
        self.text = str(self._module)
        del self._module

    def load(self) -> int:
        """The address of `run`."""
        imports = {name: steps.support_address(name) for name in steps.SUPPORT}
        if self._tasks:
            imports["parallel_for"] = pool.parallel_for()
        library = Library(self.text, ["run"], imports, self.effort)
        self._kept.append(library)
        return library["run"]

    def keep(self, callback: callbacks.Callback) -> int:
        self._kept.append(callback)
        return id(callback)

    def take_stack(self, size: int) -> bool:
        fits = size < self._stack_left
        self._stack_left -= size if fits else 0
        return fits

    def symbol(self, function: str) -> str:
        if function not in self._symbols:
            symbol = self._symbols[function] = f"function{len(self._symbols)}"
            callee = self._context.functions[function]
            self._waiting.append(lambda: self._write_callee(symbol, callee))
        return self._symbols[function]

    def postpones(self, loop: core.Loop | core.While) -> bool:
        if self.effort is Effort.FULL:
            return False
        summary = self.summaries.of([loop])
        worthwhile = summary.work >= WORTH_OPTIMISING and summary.self_contained
        return worthwhile and _is_small(self._context, [loop])

    def postpone(
        self, writer: Writer, block: Block, inputs: list[Name], outputs: list[Name]
    ) -> tuple[int, int]:
        slots = {name: slot for slot, name in enumerate(inputs)}
        source = Source(block, slots, outputs, writer.names.groups, writer.in_order)
        context, cell, units = self._context, ctypes.c_void_p(), []

        def fill(frame: int) -> None:
            with LOCK:
                if not cell.value:
                    units.append(Unit(context, source))
                    cell.value = units[-1].load()

        return ctypes.addressof(cell), self.keep(fill)

    def task(self, writer: Writer, loop: core.Loop, inputs: list[Name]) -> str:
        self._tasks += 1
        symbol, groups = f"task{self._tasks}", writer.names.groups

        def write() -> None:
            function = self._module.function(symbol, "ptr", "ptr", "i64", "i64", "ptr")
            frame, start, stop, watch = function.params
            given = {n: frame.at(slot).load(element_of_name(n)) for slot, n in enumerate(inputs)}
            private = {name: value for name, value in given.items() if name is not loop.var}
            names = self._names(function, loop.body, private, groups, also_given=[loop.var])
            task = Writer(self, names, frame, interrupts.Fuel(watch), in_order=True)
            run(task.counted(loop, start, stop))
            task.finish()

        self._waiting.append(write)
        return symbol

    def _write_run(self, source: Source) -> None:
        for_python = source.outputs is None
        params = ["ptr noalias"] if for_python else ["ptr noalias", "ptr", "ptr"]
        function = self._module.function("run", "ptr", *params, exported=True)
        frame, *inherited = function.params
        fuel = interrupts.Fuel(
            *inherited or [interrupts.new_watch(function, self.keep(self._context.check))]
        )
        given: dict[Name, Value] = {}
        for name, slot in source.inputs.items():
            if for_python and isinstance(name, core.Local):
                given[name] = operators.from_word(frame.at(slot), name.ty)
            else:
                given[name] = frame.at(slot).load(element_of_name(name))
        names = self._names(function, source.block, given, source.groups)
        writer = Writer(self, names, frame, fuel, for_python, source.in_order)
        run(writer.block(source.block))
        writer.give(source.outputs or ())
        writer.finish()

    def _write_callee(self, symbol: str, callee: core.Function) -> None:
        params = callee.params
        pointer = "ptr noalias" if callee.noalias else "ptr"
        types = [pointer if isinstance(p, Memory) else element_of_name(p) for p in params]
        function = self._module.function(symbol, "ptr", "ptr", *types, "ptr", "ptr")
        given = dict(zip(params, function.params[1:-2], strict=True))
        # Tags would be wrong once it was inlined twice, with its arguments in another order.
        groups = alias_groups(callee, callee.noalias)
        names = self._names(function, callee.body, given, groups, tagged=False)
        fuel = interrupts.Fuel(*function.params[-2:])
        writer = Writer(self, names, function.params[0], fuel, in_order=self._in_order)
        run(writer.block(callee.body))
        writer.finish()

    def _names(
        self,
        function: Function,
        block: Block,
        given: Mapping[Name, Value],
        groups: Mapping[Memory, int],
        also_given: list[Name] | None = None,
        tagged: bool = True,
    ) -> Expressions:
        mutable = mutable_names(block, [*given, *(also_given or ())])
        tagged &= self.effort is Effort.FULL
        names = Expressions(function, mutable, groups, tagged, self._context.libm)
        for name, value in given.items():
            names.set(name, value)
        return names


def _is_small(context: Context, block: Block) -> bool:
    total = context.summaries.of(block)
    if total.size > _LARGEST_OPTIMISED or total.depth > _DEEPEST_OPTIMISED:
        return False
    for name in call_graph(block, context.functions):
        total.add(context.summaries.of(context.functions[name].body))
    return total.size <= _LARGEST_OPTIMISED and total.depth <= _DEEPEST_OPTIMISED
