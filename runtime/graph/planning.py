"""Turns a body into a list of steps, when it first runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

from ...ir.expr import (
    Call,
    Expr,
    FloatImm,
    GlobalVar,
    IntImm,
    StringImm,
    Tuple,
    TupleGetItem,
    TupleType,
    Var,
)
from ...ir.relax import calls, structural
from ...ir.relax.nodes import Constant, If, MatchCast, SeqExpr
from ...ir.relax.ops.arrays import NumPyMeaning
from ...ir.relax.types import ShapeExpr, TensorType
from ..core.nodes import ArrayParam, Entry
from .dataflow import Dataflow, Role, is_scalar_call, variables_in
from .kernels.compiled import compile_recipe, recipe_for
from .kernels.elementwise import is_fusible
from .kernels.writer import Recipe
from .operators import Fetch, Step, kernel_step, numpy_step
from .values import Form, Scope, exact_form

_MOST_KERNELS = 64
"""Each takes tens of milliseconds to compile, so later element-wise chains are left to NumPy."""


class Plan(NamedTuple):
    constants: Scope
    """The operands that never change, by the `id` of their expressions."""
    steps: list[tuple[int, Step | None, Any, list[int]]]
    """A variable's `id`, its step if it has one, its binding, and the keys to free afterwards."""
    is_straight: bool
    """Whether every binding has a step, so that there is no branch or call to interpret."""
    result_form: Form | None = None
    """The shape and the dtype of the result, if it is a new array that its step has checked."""


class Planner:
    """`leaf` evaluates an expression that is not a call of a Relax operator or function."""

    def __init__(self, leaf: Callable[[Any, Scope], Any], compiles: bool) -> None:
        self.leaf = leaf
        self.compiles = compiles
        self.escaping: set[int] = set()
        """The `id` of each variable that is a body's result, or is read outside its own body."""
        self.entries: Mapping[str, Entry] = {}
        """The kernels of the module."""
        self._kernels: dict[Recipe, Callable[..., bool]] = {}

    def plan(self, body: SeqExpr) -> Plan:
        bindings: list[Any] = [binding for block in body.blocks for binding in block.bindings]
        flow = Dataflow(bindings, list(map(self._role, bindings)), self.escaping)
        views, plan = flow.views(), Plan({}, [], False)
        last_read: dict[int, list[int]] = {}
        for group in flow.chains(self._is_fusible):
            chain, dead = [bindings[position] for position in group], list[int]()
            step = self._step(chain, group[-1] in views, plan.constants)
            plan.steps.append((id(chain[-1].var), step, chain[-1], dead))
            for binding in chain:
                for key in variables_in(binding.value):
                    if key in last_read:
                        last_read[key] = dead
            variable = chain[-1].var
            if (
                isinstance(variable.ty, TensorType | TupleType)
                and id(variable) not in self.escaping
            ):
                last_read[id(variable)] = dead
        for key, dead in last_read.items():
            dead.append(key)
        result = next((x.value for x in bindings if x.var is body.body), None)
        return plan._replace(
            is_straight=all(step for _, step, _, _ in plan.steps),
            result_form=exact_form(result.ty)
            if result is not None and _is_computed(result)
            else None,
        )

    def _role(self, binding: Any) -> Role:
        value = binding.value
        if type(value) is not Call or is_scalar_call(value):
            return Role.ANYTHING if type(value) in (If, SeqExpr) else Role.PASSES_ON
        if _is_computed(value) or value.op is structural.SHAPE_OF:
            return Role.READS
        if value.op is calls.CALL_TIR:
            kernel, inputs = value.args[:2]
            entry = self.entries.get(kernel.name_hint) if type(kernel) is GlobalVar else None
            if entry is not None and type(inputs.ty) is TupleType:
                params = entry.params[: len(inputs.ty.fields)]
                if not any(type(param) is ArrayParam and param.written for param in params):
                    return Role.READS
        return Role.PASSES_ON if getattr(value.op, "run", None) else Role.ANYTHING

    def _is_fusible(self, binding: Any) -> bool:
        return self.compiles and type(binding) is not MatchCast and is_fusible(binding.value)

    def _step(self, chain: Sequence[Any], may_be_view: bool, constants: Scope) -> Step | None:
        call = chain[-1].value
        if type(chain[-1]) is MatchCast:
            return None
        if not _is_computed(call):
            is_leaf = isinstance(call, Var | Tuple | TupleGetItem | Constant | ShapeExpr)
            return partial(self.leaf, call) if is_leaf else None
        steps = [
            numpy_step(x.value, self._fetch(x.value.args, constants), may_be_view) for x in chain
        ]
        keys = [id(binding.var) for binding in chain]
        on_numpy = steps[0] if len(chain) == 1 else partial(_one_by_one, keys, steps)
        found = self.compiles and recipe_for([(x.var, x.value) for x in chain])
        if not found:
            return on_numpy
        recipe, operands = found
        if recipe not in self._kernels:
            if len(self._kernels) >= _MOST_KERNELS and is_fusible(call):
                return on_numpy
            self._kernels[recipe] = compile_recipe(recipe, call)
        fetch = self._fetch([*operands, call.ty.shape], constants)
        return kernel_step(self._kernels[recipe], call.ty.dtype, fetch, on_numpy)

    def _fetch(self, operands: Sequence[Expr], constants: Scope) -> Fetch:
        constants |= {id(x): self.leaf(x, {}) for x in operands if _is_fixed(x)}
        # A tensor always has a value by now. A dimension may have none, which `leaf` reports.
        held = [
            id(x) in constants or (isinstance(x, Var) and type(x.ty) is TensorType)
            for x in operands
        ]
        if len(operands) > 1 and all(held):
            return itemgetter(*map(id, operands))
        getters: list[Step] = [
            itemgetter(id(x)) if is_held else partial(self.leaf, x)
            for x, is_held in zip(operands, held, strict=True)
        ]
        if len(getters) == 1:
            (only,) = getters
            return lambda scope: (only(scope),)
        return lambda scope: [get(scope) for get in getters]


def _one_by_one(keys: Sequence[int], steps: Sequence[Step], scope: Scope) -> Any:
    for key, step in zip(keys, steps, strict=True):
        scope[key] = step(scope)
    return [scope.pop(key) for key in keys][-1]


def _is_computed(value: object) -> bool:
    return type(value) is Call and type(getattr(value.op, "run", None)) is NumPyMeaning


def _is_fixed(operand: Expr) -> bool:
    if type(operand) is Tuple:
        return all(map(_is_fixed, operand.fields))
    if type(operand) is ShapeExpr:
        return all(map(_is_fixed, operand.values))
    return type(operand) in (Constant, IntImm, FloatImm, StringImm)
