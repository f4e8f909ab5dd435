"""Runs a Relax function's bindings in order, and the calls that they make."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import Context
from typing import Any

import numpy as np

from ...ir.display.diagnostics import Diagnostic, DiagnosticError, error
from ...ir.expr import Call, Expr, GlobalVar, StringImm, Tuple, TupleGetItem, TupleType, Var
from ...ir.node import Node
from ...ir.relax import calls
from ...ir.relax.nodes import Constant, ExternFunc, Function, If, MatchCast, SeqExpr
from ...ir.relax.op import RelaxOp
from ...ir.relax.ops.arrays import NumPyMeaning
from ...ir.relax.types import DTensorType, ShapeExpr, TensorType
from ...ir.site import Place
from ...ir.tasks import Task, run
from ...ir.types import PrimType, Type
from ..arguments import Array, arrange
from ..core import array_layout
from ..errors import cannot_run, excerpt, located, unknown_extern
from .dataflow import is_scalar_call, parts_of, variables_in
from .in_place import INPUTS, Inputs
from .operators import FAILURES, at_call, detached
from .planning import Plan, Planner
from .structural import LEGALIZED, MEANINGS, Invoke, Partial
from .values import (
    Matcher,
    Scalars,
    Scope,
    contiguous,
    converted,
    dtype_of,
    exact_form,
    lookup,
    owned,
)

DEEPEST_CALL = 100_000
_QUIET = Context()
"""NumPy ignores float errors here. Entering a copy takes a fifth of the time of `np.errstate`."""
_QUIET.run(np.seterr, all="ignore")


class Closure:
    """A Relax function with the variables around it. Python can call it."""

    def __init__(self, graphs: Graphs, function: Function, scope: Scope) -> None:
        self.graphs = graphs
        self.function = function
        self.scope = scope
        self.params = [(id(param), exact_form(param.ty), param) for param in function.params]
        """The parameters to check, each with its `id` and a form that needs no other check."""
        self.result_form = exact_form(function.ret_ty)
        self.last_args: tuple[Any, ...] = ()
        """The values of the last of `params`, which Python's calls leave out."""
        self.weights: list[Array] = []
        """The arrays that `bind` has put in `scope`."""

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        function, graphs, given = self.function, self.graphs, args + self.last_args
        if kwargs or len(given) != len(self.params):
            count = len(self.params) - len(self.last_args)
            names = [param.name for _, _, param in self.params[:count]]
            given = (*arrange(function.name, names, args, kwargs, function), *self.last_args)
        plan = graphs.plans.get(id(function.body))
        if plan is not None and plan.is_straight:  # It writes to no argument and calls nothing.
            return _QUIET.copy().run(self._run_straight, plan, given)
        inputs = Inputs(self.weights)
        try:
            with np.errstate(all="ignore"):
                result = run(graphs.enter(self, given, inputs, 0))
        finally:
            if graphs.updates_in_place or not function.is_pure:
                inputs.write_back()
        return converted(result, inputs.result)

    def _run_straight(self, plan: Plan, args: Sequence[object]) -> Any:
        """Run the steps without the interpreter, which would take much of a small model's time."""
        scope = self.arguments(args, contiguous, self.scope | plan.constants)
        for key, step, _, dead in plan.steps:
            scope[key] = step(scope)  # type: ignore[misc]
            for other in dead:
                del scope[other]
        last = self.function.body.body
        if plan.result_form and plan.result_form == self.result_form:
            return scope[id(last)]
        value = self.graphs.leaf(last, scope)
        return converted(self.graphs.checked(value, self.function.ret_ty, last, scope), owned)

    def arguments(
        self, args: Sequence[object], admit: Callable[[Array], Array] | None, scope: Scope
    ) -> Scope:
        """Check each argument and put it in `scope`. Python's arrays pass through `admit`."""
        matcher = None
        for (key, form, param), value in zip(self.params, args):  # noqa: B905  (slow, and checked)
            if type(value) is np.ndarray and (value.shape, value.dtype) == form:
                scope[key] = admit(value) if admit else value
            else:
                matcher = matcher or Matcher(self.graphs.scalars, scope)
                value = matcher.match(value, param.ty, param.name, param)
                scope[key] = converted(value, admit) if admit else value
        if matcher:
            matcher.finish()
        return scope


class Graphs:
    """The Relax functions of a module. `members` is filled with all that a `GlobalVar` may name."""

    def __init__(self, externs: Mapping[str, Callable[..., Any]], compiles: bool) -> None:
        """With `compiles`, some operators run as kernels of the LLVM back end."""
        self.externs = externs
        self.members: dict[str, Callable[..., Any]] = {}
        self.scalars = Scalars()
        self.filling: dict[tuple[str, int], Any] = {}
        """By name and number of inputs, the kernels that check what they do with their outputs."""
        self.referenced: set[str] = set()
        self.updates_in_place = False
        self.planner = Planner(self.leaf, compiles and array_layout.is_known())
        self.plans: dict[int, Plan] = {}

    def prepare(self, functions: Mapping[str, Node], late_externs: bool) -> None:
        """Refuse what cannot run. With `late_externs`, a missing extern may be supplied later."""
        problems: list[Diagnostic] = []
        bodies = [f.body for f in functions.values() if isinstance(f, Function)]
        for body in bodies:  # The list grows as inner bodies are found.
            bindings = [binding for block in body.blocks for binding in block.bindings]
            own = {id(binding.var) for binding in bindings}
            self.planner.escaping.update(variables_in(body.body))
            for value in (*(binding.value for binding in bindings), body.body):
                for part in parts_of(value):
                    if isinstance(part, Var):
                        if id(part) not in own:
                            self.planner.escaping.add(id(part))
                    elif type(part) is Function or type(part) is SeqExpr:
                        bodies.append(part if isinstance(part, SeqExpr) else part.body)
                    else:
                        try:
                            self._check(part, functions, late_externs)
                        except DiagnosticError as problem:
                            problems += problem.diagnostics
        if problems:
            raise DiagnosticError(problems)

    def _check(self, part: Expr, functions: Mapping[str, Node], late_externs: bool) -> None:
        name = part.global_symbol if isinstance(part, ExternFunc) else None
        if isinstance(part, GlobalVar):
            self.referenced.add(part.name_hint)
            if part.name_hint not in functions:
                problem = error("undefined-name", f"there is no function `{part.name_hint}`", part)
                raise problem.help("build the whole module, not one function of it")
        elif isinstance(part, Call) and type(part.ty) is DTensorType:
            raise cannot_run("a distributed tensor", part)
        elif isinstance(part, Call) and isinstance(op := part.op, RelaxOp):
            self.updates_in_place |= op in (calls.CALL_TIR_INPLACE, calls.CALL_INPLACE_PACKED)
            if op.run is None and op not in MEANINGS:
                raise cannot_run(f"`R.{op.written}`", part)
            if type(part.ty) is TensorType and part.ty.dtype is not None:
                dtype_of(part.ty.dtype, part)
            name = part.args[0].value if op is calls.CALL_PY_FUNC else None  # type: ignore[attr-defined]
        elif isinstance(part, Call) and is_scalar_call(part):
            self.scalars.prepare(part)
        if name is not None:
            self.referenced.add(name)
            if not (name in self.externs or name in functions or name in LEGALIZED or late_externs):
                raise unknown_extern(name, self.externs, part)

    def extern(self, name: str, at: Place) -> Callable[..., Any]:
        function = self.externs.get(name) or self.members.get(name)
        if function is None:
            raise unknown_extern(name, self.externs, at)
        return function

    def enter(
        self, closure: Closure, args: Sequence[object], inputs: Inputs, depth: int
    ) -> Task[Any]:
        """A call of `closure`. At `depth` 0 it comes from Python."""
        function = closure.function
        if len(args) != len(closure.params):
            arrange(function.name, [param.name for param in function.params], args, {}, function)
        admit = None if depth else inputs.admit
        scope = closure.arguments(args, admit, closure.scope | {INPUTS: inputs})
        result = yield self._sequence(function.body, scope, depth)
        if depth and function.ret_ty is function.body.ty:
            return result
        return self.checked(result, function.ret_ty, function.body.body, scope)

    def checked(self, result: object, ty: Type, at: Place, scope: Scope) -> Any:
        matcher = Matcher(self.scalars, scope)
        result = matcher.match(result, ty, "the result", at)
        matcher.finish()
        return result

    def _sequence(self, body: SeqExpr, scope: Scope, depth: int) -> Task[Any]:
        if (plan := self.plans.get(id(body))) is None:
            plan = self.plans[id(body)] = self.planner.plan(body)
        scope |= plan.constants
        defined: list[int] = []
        for key, step, binding, dead in plan.steps:
            if step is not None:
                scope[key] = step(scope)
            else:
                source = binding.value
                if type(source) is If:
                    chosen = _truth(self.leaf(source.cond, scope), source)
                    branch = source.true_branch if chosen else source.false_branch
                    value = yield self._sequence(branch, scope, depth)
                elif type(source) is SeqExpr:
                    value = yield self._sequence(source, scope, depth)
                elif type(source) is Call and not is_scalar_call(source):
                    value = self._call(source, scope)
                    if type(value) is Invoke:
                        value = yield self._invoke(value, source, scope, depth)
                else:
                    value = self.leaf(source, scope)
                    if type(source) is Function:
                        value.scope[key] = value
                if type(binding) is MatchCast:
                    matcher = Matcher(self.scalars, scope)
                    name = getattr(source, "name", binding.var.name)
                    value = matcher.match(value, binding.ty, name, binding)
                    matcher.finish()
                    defined += matcher.defined
                scope[key] = value
                del value
            for key in dead:
                del scope[key]
        value = self.leaf(body.body, scope)
        for key in defined:
            del scope[key]
        return value

    def leaf(self, expr: Any, scope: Scope) -> Any:
        if isinstance(expr, Var):
            return lookup(expr, scope)
        kind = type(expr)
        if kind is Tuple:
            return tuple([self.leaf(field, scope) for field in expr.fields])
        if kind is Constant:
            return expr.value if isinstance(expr.value, PrimType) else expr.value.numpy()
        if kind is ShapeExpr:
            return self.scalars.shape(expr, scope)
        if kind is TupleGetItem:
            return self.leaf(expr.tuple_value, scope)[expr.index]
        if kind is GlobalVar:
            return self.members[expr.name_hint]
        if kind is ExternFunc:
            return self.extern(expr.global_symbol, expr)
        if kind is Function:
            return Closure(self, expr, dict(scope))
        return expr.value if kind is StringImm else self.scalars.value(expr, scope)

    def _legalized(self, callee: object) -> RelaxOp | None:
        """The operator that TVM has replaced by `callee`, unless the user supplies that name."""
        name = callee.global_symbol if type(callee) is ExternFunc else ""
        return None if name in self.externs or name in self.members else LEGALIZED.get(name)

    def _call(self, call: Call, scope: Scope) -> Any:
        op, args = call.op, call.args
        if op is calls.CALL_PURE_PACKED and (replaced := self._legalized(args[0])):
            op, args = replaced, args[1:]
        elif type(op) is ExternFunc:
            op = self._legalized(op) or op
        values = [self.leaf(arg, scope) for arg in args]
        if not isinstance(op, RelaxOp):
            return Invoke(self.leaf(op, scope), values)
        try:
            if op.run is None:
                return MEANINGS[op](self, call, values, scope)
            result = op.run(values, call.attrs, call.ty)
        except FAILURES as problem:
            if hasattr(problem, "span") or hasattr(problem, "__notes__"):
                raise
            raise at_call(problem, op, call) from problem
        if type(op.run) is NumPyMeaning:
            return detached(result, values)
        return result if type(result) is np.ndarray else converted(result, np.asarray)

    def _invoke(self, request: Invoke, call: Call, scope: Scope, depth: int) -> Task[Any]:
        callee, args = request.callee, list(request.args)
        while type(callee) is Partial:
            callee, args = callee.callee, [*args, *callee.last]
        if type(callee) is not Closure:
            result = self.call_out(callee, converted(args, contiguous), call)
            if type(call.ty) is TupleType and not call.ty.fields:
                return ()
        elif depth < DEEPEST_CALL:
            result = yield self.enter(callee, args, scope[INPUTS], depth + 1)
            if not isinstance(call.op, RelaxOp):
                return result
        else:
            raise located(RecursionError, f"calls nest more than {DEEPEST_CALL:,} deep", call)
        return self.checked(result, call.ty, call, dict(scope))

    def call_out(self, callee: Any, args: Sequence[Any], at: Call) -> Any:
        """Call a kernel or a Python function. What it raises also shows this call."""
        try:
            return callee(*args)
        except Exception as problem:
            problem.add_note(f"called from\n{excerpt(at)}")
            raise


def _truth(value: object, branch: If) -> bool:
    if isinstance(value, np.ndarray) and value.size != 1:
        message = f"a condition must have one element, but this one has shape {value.shape}"
        raise located(ValueError, message, branch)
    return bool(value)
