"""Lowers a module's kernels, and those that they call, to one program."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...ir.display.diagnostics import Diagnostic, DiagnosticError
from ...ir.expr import Call, GlobalVar
from ...ir.module import IRModule
from ...ir.tasks import Task, run
from ...ir.tirx import nodes, ops
from ...ir.traversal import reachable, walk
from ...ir.types import VOID, PrimType
from ..core import nodes as core
from ..core.markers import strip
from ..core.names import Name
from ..core.nodes import Entry, Function, Program
from ..errors import cannot_run
from ..placement import Plan, dependent_loops, plan_allocations
from ..sanitizer import Filling, fillings, instrument, refuse_unwritten_reads
from ..threads import ThreadReductions, expand_launches, imply_barriers, with_regular_launches
from . import signature, watching
from .budget import Budget
from .context import Context, Rule, Storage, carrier, element_type
from .expressions import EXPRESSIONS
from .numbers import checked_rules
from .statements import STATEMENTS, finish

RULES: dict[type, Rule] = {**EXPRESSIONS, **STATEMENTS}


class _Survey:
    """What must be known of a kernel before its statements are lowered."""

    def __init__(self, written: nodes.PrimFunc, sanitized: bool) -> None:
        self.kernel = kernel = with_regular_launches(written)
        self.launches = kernel is not written
        self.reductions = ThreadReductions(kernel.body if self.launches else None)
        self.escaping: set[int] = set()
        self.callees: set[str] = set()
        result, has_scratch, has_threads = kernel.ret_type, False, False
        scalars, stores = set[int](), Counter[int]()
        for node in walk(kernel.body):
            kind = type(node)
            if kind is Call:
                self._note(node)  # type: ignore[arg-type]
            elif isinstance(node, nodes.BufferStore):
                stores[id(node.buffer)] += 1
            elif isinstance(node, nodes.For):
                has_threads |= node.kind == "parallel"
            elif isinstance(node, nodes.MatchBufferRegion):
                self.escaping.add(id(node.source.source))
            elif isinstance(node, nodes.DeclBuffer):
                self.escaping.add(id(node.data))
            elif isinstance(node, nodes.SBlock):
                has_scratch |= bool(node.alloc_buffers)
                has_threads |= self.launches and any(
                    x.iter_type == "reduce" for x in node.iter_vars
                )
            elif isinstance(node, nodes.AllocBuffer):
                is_scalar = node.buffer.is_scalar(alloc_or_decl=False)
                scalars.update([id(node.buffer)] * is_scalar)
                has_scratch |= self.launches or not is_scalar
            elif result is None and isinstance(node, nodes.Return):
                result = node.value.ty
        totals = self.reductions.axes
        self.plan = plan_allocations(kernel, totals, sanitized) if has_scratch else Plan()
        if has_threads and not sanitized:  # The sanitizer reports the races.
            set_once = {key for key in scalars - self.escaping if stores[key] == 1}
            self.plan.in_order = dependent_loops(kernel, self.plan, set_once)
        self.result = None if result is VOID or getattr(result, "fields", None) == () else result

    def _note(self, call: Call) -> None:
        if isinstance(call.op, GlobalVar):
            self.callees.add(call.op.name_hint)
        addressed = call.op is ops.ADDRESS_OF
        for arg in call.args:
            self.escaping.add(id(getattr(arg, "source", arg) if addressed else arg))


class Lowering:
    """Lowers the kernels of one module."""

    def __init__(
        self,
        kernels: Mapping[str, nodes.PrimFunc],
        externs: Mapping[str, Callable[..., Any]],
        checks: bool = True,
        sanitize: frozenset[str] = frozenset(),
    ) -> None:
        self._surveys = {name: _Survey(f, bool(sanitize)) for name, f in kernels.items()}
        self.kernels = {name: survey.kernel for name, survey in self._surveys.items()}
        self.sanitize = sanitize
        self.externs = externs
        self.checks = checks
        self.program = Program()
        self.budget = Budget()
        self.storages: list[Storage] = []
        """The storages that are borrowed. If one is written, so are its lenders."""
        self._lent: dict[tuple[str, tuple[str, ...]], tuple[str, list[list[Storage]]]] = {}
        self._arguments: dict[core.ArrayParam, Storage] = {}

    def lower(self, wanted: Iterable[str] = (), filling: Iterable[Filling] = ()) -> Program:
        """Every kernel gets an entry, except a private one that kernels call and is not wanted."""
        inner = {name for survey in self._surveys.values() for name in survey.callees} - set(wanted)
        problems: list[Diagnostic] = []
        for name, kernel in self.kernels.items():
            if name not in inner or "global_symbol" in kernel.attrs or len(self.kernels) == 1:
                try:
                    run(self._entry(name))
                except DiagnosticError as problem:
                    problems += problem.diagnostics
        if problems:
            raise DiagnosticError(problems)
        for each in filling:
            run(self._entry(each.kernel, each))
        borrowed: dict[tuple[str, tuple[str, ...]], list[Storage]] = {}
        while waiting := [key for key in self._lent if key not in borrowed]:
            for key in waiting:
                borrowed[key] = run(self._inner(*key))
        if any(
            len({x.whole for x in lent}) < len(lent)
            for _, calls in self._lent.values()
            for lent in calls
        ):
            self._run_callees_in_order()
        for key, (_, calls) in self._lent.items():
            for position, storage in enumerate(borrowed[key]):
                storage.lenders += [lent[position] for lent in calls]
        written = [storage for storage in self.storages if storage.written]
        for storage in reachable(written, lambda storage: storage.lenders):
            storage.written = True
        for param, storage in self._arguments.items():
            param.written = storage.written
        return self.program

    def _run_callees_in_order(self) -> None:
        """Parallel loops count on their kernel's arguments being apart, so give them up."""
        for name, _ in self._lent.values():
            for loop in core.statements(self.program.functions[name].body):
                if isinstance(loop, core.Loop) and loop.kind == "parallel":
                    loop.kind = "serial"

    def callee(
        self, name: str, forms: tuple[str, ...], lent: list[Storage]
    ) -> tuple[str, tuple[PrimType, ...]]:
        """The core function for a call with arguments of these forms, and its results' types."""
        function, calls = self._lent.setdefault((name, forms), (f"{name}.{len(self._lent)}", []))
        calls.append(lent)
        return function, self._results(name)

    def _results(self, name: str) -> tuple[PrimType, ...]:
        result, kernel = self._surveys[name].result, self.kernels[name]
        if result is None:
            return ()
        if not isinstance(result, PrimType) or result.lanes != 1:
            raise cannot_run("a kernel that returns anything but a scalar", kernel)
        return (element_type(result, kernel),)

    def _context(self, name: str) -> Context:
        kernel = self.kernels[name]
        context = Context(checked_rules(RULES, self.sanitize), self, self.checks, kernel)
        context.watch.sanitize, context.reductions = self.sanitize, self._surveys[name].reductions
        context.implies_barriers = bool(kernel.attrs.get("s_tir"))
        context.escaping, context.results = self._surveys[name].escaping, self._results(name)
        context.plan = self._surveys[name].plan
        return context

    def _function(
        self,
        context: Context,
        name: str,
        kernel: nodes.PrimFunc,
        params: Sequence[Name],
        inputs: int | None = None,
    ) -> Task[Function]:
        for position, param in enumerate(kernel.params if self.sanitize else ()):
            watching.received(context, param, inputs is not None and position >= inputs)
        yield context.statement(kernel.body)
        finish(context, kernel)
        _remove_markers(context)
        results = tuple(map(carrier, context.results))
        function = Function(name, kernel, tuple(params), results, context.block)
        self.program.functions[name] = function
        return function

    def _entry(self, name: str, filling: Filling | None = None) -> Task[None]:
        kernel, context = self.kernels[name], self._context(name)
        params, storages = yield from signature.enter_from_python(context, kernel)
        key, inputs = (filling.entry, filling.inputs) if filling else (name, None)
        function = yield from self._function(context, key, kernel, core.received(params), inputs)
        function.noalias = bool(kernel.attrs.get("tirx.noalias"))
        self.program.entries[key] = Entry(name, tuple(params), function)
        self._arguments |= storages

    def _inner(self, name: str, forms: tuple[str, ...]) -> Task[list[Storage]]:
        kernel, context = self.kernels[name], self._context(name)
        flat, storages = yield from signature.enter_from_kernel(context, kernel, forms)
        yield from self._function(context, self._lent[name, forms][0], kernel, flat)
        self.storages += storages
        return storages


def _remove_markers(context: Context) -> None:
    """Leave only statements that the back ends take."""
    body, watch = context.block, context.watch
    if watch.suspects:
        refuse_unwritten_reads(body, watch.suspects)
    for launch in context.launches:
        imply_barriers(launch)
    if watch.sanitize:
        instrument(body)
    if watch.suspects or watch.sanitize or context.launches:
        strip(body)
        expand_launches(body)


def lower(
    source: Any,
    externs: Mapping[str, Callable[..., Any]] | None = None,
    checks: bool = True,
    wanted: Iterable[str] = (),
    sanitize: frozenset[str] = frozenset(),
) -> Program:
    """The kernels of a module, or a lone kernel. Indices and divisors need `checks`."""
    functions = source.functions if isinstance(source, IRModule) else {source.name: source}
    kernels = {name: f for name, f in functions.items() if isinstance(f, nodes.PrimFunc)}
    filling = fillings(source) if sanitize else ()
    return Lowering(kernels, externs or {}, checks, sanitize).lower(wanted, filling)
