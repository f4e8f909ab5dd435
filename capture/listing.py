"""Captured code as `f.ir()` gives it: nodes with spans, which print and can be stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..ir.expr import Expr, FloatImm, IntImm, Var
from ..ir.jit import nodes
from ..ir.site import Place
from ..ir.tasks import Task, run
from ..ir.types import INT64, PointerType
from ..runtime.core import builders
from ..runtime.core import nodes as core
from ..runtime.core.names import flattened


def listing(entry: core.Entry, places: Mapping[Any, Place]) -> nodes.Function:
    """`places` has those of expressions. Any other takes the place of its statement."""
    lister, function = _Lister(places), entry.function
    params = tuple(map(lister.param, entry.params))
    body = run(lister.block(function.body))
    return nodes.Function(entry.name, params, body, at=function.at)


class _Lister:
    def __init__(self, places: Mapping[Any, Place]) -> None:
        self._places = places
        self._variables: dict[core.Local | core.Memory, Var] = {}
        self._exits = 0

    def param(self, param: core.ScalarParam | core.ArrayParam) -> Any:
        at = param.at
        if isinstance(param, core.ScalarParam):
            return self._term(param.local, at)
        layout = (param.strided.origin, *param.strided.strides) if param.strided else ()
        shape = self._terms(param.shape or (), at)
        return nodes.ArrayParam(self._term(param.memory, at), shape, self._terms(layout, at), at=at)

    def _terms(self, terms: Sequence[Any], at: Place) -> tuple[Any, ...]:
        return tuple(self._term(term, at) for term in flattened(terms))

    def _term(self, term: core.Expr | core.Memory, at: Place) -> Any:
        if isinstance(term, core.Const):
            if term.ty.is_float:
                return FloatImm(term.value, term.ty, at=at)
            return IntImm.unchecked(int(term.value), term.ty, at=at)
        if isinstance(term, core.Load):
            array, offset = self._terms([term.memory, term.index], at)
            return nodes.Load(array, offset, term.ty, at=at)
        if isinstance(term, core.Apply):
            at = self._places.get(term, at)
            args = self._terms(term.args, at)
            return nodes.Apply(term.op, args, term.ty, term.exact, term.size, at=at)
        if term not in self._variables:
            ty = PointerType(term.ty) if isinstance(term, core.Memory) else term.ty
            self._variables[term] = Var(term.name, INT64 if ty is core.OBJECT else ty, at=at)
        return self._variables[term]

    def block(self, block: core.Block) -> Task[tuple[nodes.Stmt, ...]]:
        result = []
        for statement in block:
            inner = []
            for nested in core.blocks_of(statement):
                inner.append((yield self.block(nested)))
            result.append(self._statement(statement, inner))
        return tuple(result)

    def _statement(self, statement: core.Stmt, blocks: list[Any]) -> nodes.Stmt:
        at = statement.at

        def of(*terms: object) -> tuple[Any, ...]:
            return self._terms(terms, at)

        def call(name: str, args: Sequence[Any], target: core.Local | None) -> nodes.Stmt:
            (result,) = of(target or core.Local("_", INT64))
            return nodes.Assign(nodes.Ask(name, of(*args), result.ty, at=at), result, at=at)

        match statement:
            case core.Assign(_, target, value):
                return nodes.Assign(*of(value, target), at=at)
            case core.View(_, memory, base, offset):
                pointer: Expr = of(base)[0]
                if not builders.is_constant(offset, 0):
                    pointer = nodes.Apply("offset", of(base, offset), pointer.ty, at=at)
                return nodes.Assign(pointer, *of(memory), at=at)
            case core.Store(_, memory, index, value):
                return nodes.Store(*of(memory, index, value), at=at)
            case core.Guard(_, condition, values, _, claim):
                return nodes.Check(of(condition)[0], "", claim, of(*values), at=at)
            case core.Allocate(_, memory, count, _, zeroed):
                return nodes.Allocate(of(count), zeroed, of(memory)[0], at=at)
            case core.If(_, condition):
                return nodes.If(of(condition)[0], *blocks, at=at)
            case core.Loop(_, counter, start, stop):
                return nodes.For(*of(start, stop, counter), *blocks, at=at)
            case core.While():
                return nodes.Repeat(*blocks, at=at)
            case core.Return(_, values):
                self._exits += 1
                return nodes.Return(self._exits - 1, of(*values), at=at)
            case core.CallPython(_, target, function, args):
                return call(str(function), args, target)
            case core.CallC(_, target, name, _, args):
                return call(name, args, target)
            case core.LastPoll(_, target):
                return call("last_poll", (), target)
        return nodes.Jump("break" if isinstance(statement, core.Break) else "continue", at=at)
