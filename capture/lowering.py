"""From captured IR to the core that the back end compiles."""

from __future__ import annotations

import builtins
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..ir.display.diagnostics import error
from ..ir.expr import Expr, Var
from ..ir.jit import nodes
from ..ir.site import Place, span_of
from ..ir.span import Span
from ..ir.traversal import walk
from ..ir.types import INT64, PointerType, PrimType
from ..runtime.core import builders
from ..runtime.core import nodes as core
from ..runtime.core.nodes import Block, Task
from ..runtime.errors import excerpt
from .values import NUMPY_KINDS


class StartAgain(Exception):
    """Native code has met a case that only Python can handle. `args` are the reason and place."""


def _failure(name: str, message: str, places: list[Span], *values: Any) -> BaseException:
    if not name:
        return StartAgain(message, places[-1])
    problem: BaseException = getattr(builtins, name)(*[message.format(*values)] * bool(message))
    problem.add_note("\nor, in another variant,\n".join(map(excerpt, places)))
    return problem


def _convert(source: type, target: type, value: float) -> int:
    with np.errstate(all="ignore"):
        return int(target(source(value)))


class Lowered:
    """`entry` runs `function`. `slots` says where among the results each exit leaves its values.

    `written` are the indices of the parameters that it stores to.
    """

    def __init__(self, function: nodes.Function) -> None:
        self.function = function
        self._names: dict[int, Any] = {}
        self._live: set[int] = set()
        self._loops = 0
        self._places: dict[int, list[Span]] = {}
        self._failures: dict[Any, Callable[..., BaseException]] = {}
        found: dict[type, list[Any]] = defaultdict(list)
        for part in walk(function.body):
            found[type(part)].append(part)
        self._checks = found[nodes.Check]
        self._plan_results(found[nodes.Return])
        self._copied: dict[int, list[Var]] = defaultdict(list)
        for assignment in found[nodes.Assign]:
            if isinstance(assignment.target.ty, PointerType):
                self._copied[id(assignment.target)].append(assignment.value)
        stored = self._roots(*(store.array for store in found[nodes.Store]))
        params = tuple(self._param(param, stored) for param in function.params)
        self.written = [k for k, param in enumerate(params) if getattr(param, "written", False)]
        inputs = tuple(self._names.values())
        body: Block = [
            core.Assign(function, handle, core.Const(0, core.OBJECT))
            for handle in self._handles.values()
        ]
        body += core.run(self._block(function.body))
        lowered = core.Function(function.name, function, inputs, tuple(self.results), body)
        self.entry = core.Entry(function.name, params, lowered)

    def also_for(self, twin: nodes.Function) -> None:
        """Have errors name the places in a structurally equal function too."""
        checks = [part for part in walk(twin.body) if type(part) is nodes.Check]
        for own, other in zip(self._checks, checks, strict=False):
            places, span = self._places.get(id(own), []), span_of(other)
            if all(str(place) != str(span) for place in places):
                places[:] = [*places[-3:], span]

    def _plan_results(self, exits: Sequence[nodes.Return]) -> None:
        """Each exit passes every new array that any of them does, so that Python frees the rest."""
        self.results: list[PrimType] = [INT64] * (len(exits) > 1)
        self.slots: dict[int, list[int]] = {}
        self._handles: dict[int, core.Local] = {}
        self._tagged = len(exits) > 1
        places: dict[Any, int] = {}
        for leaving in exits:
            used: dict[PrimType, int] = defaultdict(int)
            slots = self.slots[leaving.exit] = []
            for value in leaving.values:
                is_array = isinstance(value.ty, PointerType)
                used[value.ty] += 1
                key = id(value) if is_array else (value.ty, used[value.ty])
                if key not in places:
                    places[key] = len(self.results)
                    self.results.append(core.OBJECT if is_array else value.ty)
                    if is_array:
                        self._handles[id(value)] = core.Local("array", core.OBJECT)
                slots.append(places[key])
        self._handle_slots = {places[key]: handle for key, handle in self._handles.items()}

    def _name(self, variable: Var) -> Any:
        if id(variable) not in self._names:
            ty = variable.ty
            self._names[id(variable)] = (
                core.Memory(variable.name, variable.ty.element_type)
                if isinstance(ty, PointerType)
                else core.Local(variable.name, ty)
            )
        return self._names[id(variable)]

    def _param(self, param: Any, stored: set[int]) -> core.ScalarParam | core.ArrayParam:
        if isinstance(param, Var):
            return core.ScalarParam(param.name, param, self._name(param))
        array, strided = param.array, None
        self._live.add(id(array))
        shape: Any = tuple(map(self._term, param.shape))
        if param.layout:
            origin, *strides = map(self._name, param.layout)
            size = self._names[id(param)] = core.Local("size", INT64)
            strided = core.Strided(tuple(strides), origin, size)
        written = id(array) in stored
        return core.ArrayParam(array.name, param, self._name(array), shape, written, strided)

    def _roots(self, *arrays: Var) -> set[int]:
        """The parameters and allocations that these variables may point to, by `id`."""
        seen, pending = set(), [*arrays]
        while pending:
            if (key := id(pending.pop())) not in seen:
                seen.add(key)
                pending += self._copied.get(key, ())
        return seen - self._copied.keys()

    def _memory(self, array: Var, at: Place) -> core.Memory:
        if not self._roots(array) <= self._live:
            message = "an array that outlives the block that made it cannot be captured"
            raise error("not-captured", message, at=at)
        memory: core.Memory = self._name(array)
        return memory

    def _term(self, expr: Expr) -> core.Expr:
        if type(expr) is Var:
            local: core.Local = self._name(expr)
            return local
        if type(expr) is nodes.Load:
            return core.load(self._memory(expr.array, expr), self._term(expr.offset))
        if type(expr) is not nodes.Apply:
            return builders.constant(expr.value, expr.ty)  # type: ignore[attr-defined]
        name, args = expr.op, [*map(self._term, expr.args)]
        if name == "cast" and not expr.exact:
            return builders.cast(args[0], expr.ty)
        if name == "if":
            return builders.choose(*args)  # type: ignore[arg-type]
        if name in (*core.ARITHMETIC_OPS, *core.INTEGER_OPS, *core.COMPARISONS):
            return builders.binary(name, args[0], args[1], expr.exact)
        return core.apply(name, expr.ty, *args, exact=expr.exact)

    def _block(self, block: Sequence[nodes.Stmt]) -> Task[Block]:
        result: Block = []
        for statement in block:
            lowered = _RULES[type(statement)](self, statement)
            result.append(lowered if isinstance(lowered, core.Stmt) else (yield lowered))
        made = {id(s.array) for s in block if type(s) is nodes.Allocate}
        self._live -= made - self._handles.keys()
        return result

    def _assign(self, node: nodes.Assign) -> core.Stmt:
        target, value = self._name(node.target), node.value
        if type(value) is Var and isinstance(value.ty, PointerType):
            return core.View(node, target, self._name(value), builders.ZERO)
        if type(value) is not nodes.Ask:
            return core.Assign(node, target, self._term(value))
        answer: Callable[..., Any] = math.hypot if value.question == "hypot" else operator.truediv
        if value.question == "convert":
            answer = partial(_convert, NUMPY_KINDS[value.args[0].ty], NUMPY_KINDS[value.ty])
        return core.CallPython(node, target, answer, tuple(map(self._term, value.args)))

    def _store(self, node: nodes.Store) -> core.Stmt:
        memory = self._memory(node.array, node)
        return core.Store(node, memory, self._term(node.offset), self._term(node.value))

    def _check(self, node: nodes.Check) -> core.Stmt:
        key = node.error, node.message, id(node._syntax), id(node._origin)
        if key not in self._failures:  # The two bounds of an index share one.
            places = self._places[id(node)] = [span_of(node)]
            self._failures[key] = partial(_failure, node.error, node.message, places)
        values = tuple(map(self._term, node.values))
        return core.Guard(node, self._term(node.condition), values, self._failures[key], node.error)

    def _allocate(self, node: nodes.Allocate) -> core.Stmt:
        memory, shape = self._name(node.array), tuple(map(self._term, node.shape))
        self._live.add(id(node.array))
        owner = None
        if handle := self._handles.get(id(node.array)):
            if self._loops:
                message = "giving back an array that is made inside a loop cannot be captured"
                raise error("not-captured", message, at=node)
            make = np.zeros if node.zeroed else np.empty
            owner = core.Owner(make, shape, np.dtype(NUMPY_KINDS[memory.ty]), handle)
        fail = partial(_failure, "MemoryError", "Unable to allocate {} elements", [span_of(node)])
        return core.Allocate(node, memory, builders.product(shape), fail, node.zeroed, owner)

    def _if(self, node: nodes.If) -> Task[core.Stmt]:
        condition, then = self._term(node.condition), (yield self._block(node.then))
        return core.If(node, condition, then, (yield self._block(node.otherwise)))

    def _loop(self, node: nodes.For | nodes.Repeat) -> Task[core.Stmt]:
        self._loops += 1
        body = yield self._block(node.body)
        self._loops -= 1
        if isinstance(node, nodes.Repeat):
            return core.While(node, body)
        start, stop = self._term(node.start), self._term(node.stop)
        return core.Loop(node, self._name(node.loop_var), start, stop, body)

    def _jump(self, node: nodes.Jump) -> core.Stmt:
        return core.Break(node) if node.keyword == "break" else core.Continue(node)

    def _return(self, node: nodes.Return) -> core.Stmt:
        words: list[core.Expr] = [core.Const(0, ty) for ty in self.results]
        if self._tagged:
            words[0] = builders.constant(node.exit)
        for slot, value in zip(self.slots[node.exit], node.values, strict=True):
            if slot not in self._handle_slots:
                words[slot] = self._term(value)
        for slot, handle in self._handle_slots.items():
            words[slot] = handle
        return core.Return(node, tuple(words))


_RULES: dict[type, Callable[[Lowered, Any], Any]] = {
    nodes.Assign: Lowered._assign,
    nodes.Store: Lowered._store,
    nodes.Check: Lowered._check,
    nodes.Allocate: Lowered._allocate,
    nodes.If: Lowered._if,
    nodes.For: Lowered._loop,
    nodes.Repeat: Lowered._loop,
    nodes.Jump: Lowered._jump,
    nodes.Return: Lowered._return,
}
