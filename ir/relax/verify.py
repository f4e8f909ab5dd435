"""Checking a Relax function: scopes, normal form, purity, and calls of kernels."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Any

from ..display.diagnostics import Diagnostic, DiagnosticError, error
from ..expr import Call, Expr, GlobalVar, IntImm, Tuple, TupleGetItem, Var, describe
from ..pass_rules import Lookup
from ..scopes import Scopes
from ..site import placed_at
from ..tasks import run
from ..tirx.nodes import PrimFunc
from ..traversal import children, pre_order
from ..types import PrimType
from .calls import CALL_TIR, CALL_TIR_INPLACE, CALL_TIR_WITH_GRAD, callee_name
from .kernels import check_kernel_call, is_pure_kernel
from .nodes import DataflowBlock, DataflowVar, Function, If, MatchCast, SeqExpr
from .op import RelaxOp
from .relations import defined_dims, dims_of
from .types import FuncType, ShapeExpr, TensorType

_KERNEL_CALLS = frozenset({id(CALL_TIR), id(CALL_TIR_INPLACE), id(CALL_TIR_WITH_GRAD)})
_Steps = Generator[Any, Any, None]


def is_computed(value: Expr) -> bool:
    """Whether `value` needs a binding of its own to be an operand."""
    if type(value) is Call:
        return isinstance(value.op, (RelaxOp, Expr))
    return type(value) in (TupleGetItem, If, Function, SeqExpr)


def verify(function: Function, lookup: Lookup = lambda name: None) -> list[Diagnostic]:
    """What is ill-formed in `function`, with at most one error for each binding."""
    with placed_at(function) as cursor:
        verifier = _Verifier(lookup, cursor)
        run(verifier.function(function))
    return verifier.found


class _Verifier:
    def __init__(self, lookup: Lookup, cursor: placed_at) -> None:
        self.lookup = lookup
        self.cursor = cursor
        self.found: list[Diagnostic] = []
        self.scopes = Scopes()
        self.scope = self.scopes.visible
        self.local: set[int] = set()
        """The dataflow variables of the open block, which a function in it cannot capture."""
        self.in_dataflow = False
        self.pure: Function | None = None
        """The function being checked, if it must have no effects."""

    def function(self, function: Function) -> _Steps:
        outer = self.pure, self.in_dataflow, self.local
        size = len(self.scopes.trail)
        forced = bool(function.attrs.get("relax.force_pure"))
        if forced and not function.is_pure:
            message = '"relax.force_pure" contradicts `pure=False`'
            self.found += error("impure", message, at=function).diagnostics
        self.pure = function if function.is_pure and not forced else None
        self.leave_dataflow()
        self.scopes.show(defined_dims(*[param.ty for param in function.params]))
        self.scopes.show(map(id, function.params))
        for param in function.params:
            self.attempt(self.type, param.ty, param)
        self.attempt(self.type, function.ret_ty, function)
        yield self.sequence(function.body)
        self.scopes.leave(size)
        self.pure, self.in_dataflow, self.local = outer

    def leave_dataflow(self) -> None:
        self.scopes.hide(self.local)
        self.in_dataflow, self.local = False, set()

    def attempt(self, check: Callable[[Any], None], subject: object, place: Any) -> None:
        self.cursor.move(place)
        try:
            check(subject)
        except DiagnosticError as problem:
            self.found += problem.diagnostics

    def sequence(self, sequence: SeqExpr) -> _Steps:
        scopes, cursor = self.scopes, self.cursor
        size = len(scopes.trail)
        for block in sequence.blocks:
            self.in_dataflow = type(block) is DataflowBlock
            for binding in block.bindings:
                value, key = binding.value, id(binding.var)
                if type(value) is Function:
                    if type(binding.var) is not DataflowVar:  # It may call itself.
                        scopes.show((key,))
                    yield self.function(value)
                elif type(value) is If:
                    self.attempt(self.operand, value.cond, value)
                    yield self.sequence(value.true_branch)
                    yield self.sequence(value.false_branch)
                cursor.syntax, cursor.origin = binding._syntax, binding._origin
                try:
                    self.binding(binding)
                except DiagnosticError as problem:
                    self.found += problem.diagnostics
                if type(binding.var) is DataflowVar:
                    self.local.add(key)
                    scopes.ever.add(key)
                else:
                    scopes.define(key)
            self.leave_dataflow()
        self.attempt(self.operand, sequence.body, sequence)
        self.scopes.leave(size)

    def binding(self, binding: Any) -> None:
        value, variable = binding.value, binding.var
        if id(variable) in self.scopes.ever:
            raise error("redefined-variable", f"{describe(variable)} is defined twice")
        kind = type(value)
        if type(binding) is MatchCast:
            self.scopes.show(defined_dims(binding.ty))
        if kind is Call and (type(value.op) is RelaxOp or is_computed(value)):
            self.call(value)
        elif kind is TupleGetItem:
            self.operand(value.tuple_value)
        elif kind is not If and kind is not Function:
            self.operand(value)
        self.type(variable.ty)

    def call(self, call: Call) -> None:
        scope, op = self.scope, call.op
        for arg in call.args:
            if (key := id(arg)) not in self.local and key not in scope:
                self.operand(arg)
        if call.ty_args:
            for ty in call.ty_args:
                self.type(ty)
            if id(op) in _KERNEL_CALLS:
                self.cursor.move(call)
                check_kernel_call(call)
        if isinstance(op, Expr):
            self.operand(op)
            if (self.in_dataflow or self.pure) and not self.is_pure(op):
                raise self.impure(call, callee_name(op))
        elif isinstance(op, RelaxOp) and op.effect != "pure" and (self.in_dataflow or self.pure):
            raise self.impure(call, f"`R.{op.written}`")

    def is_pure(self, callee: Expr) -> bool:
        if type(callee) is GlobalVar and type(kernel := self.lookup(callee.name_hint)) is PrimFunc:
            return is_pure_kernel(kernel)
        return type(callee.ty) is FuncType and callee.ty.purity

    def impure(self, call: Call, name: str) -> DiagnosticError:
        if self.in_dataflow:
            message = f"{name} may have effects, which a dataflow block does not allow"
            advice = "move the call out of the block"
        else:
            message = f"{name} may have effects, but this function is declared pure"
            advice = "write `@R.function(pure=False)`"
        if hasattr(call.op, "global_symbol"):
            advice += ", or use `R.call_pure_packed` if it has none"
        return error("impure", message, at=call).help(advice)

    def type(self, ty: Any) -> None:
        scope = self.scope
        plain = type(ty) is TensorType and type(ty.shape) is ShapeExpr
        for dim in ty.shape.values if plain else dims_of(ty):
            if type(dim) is not IntImm and id(dim) not in scope:
                self.operand(dim)

    def operand(self, value: Any) -> None:
        kind = type(value)
        if kind is Tuple or kind is ShapeExpr:
            for part in value.fields if kind is Tuple else value.values:
                key = id(part)
                if type(part) is not IntImm and key not in self.local and key not in self.scope:
                    self.operand(part)
        elif kind is GlobalVar:
            if self.lookup(value.name_hint) is None:
                raise error(
                    "undefined-name", f"`{value.name_hint}` is not in this module", at=value
                )
        elif isinstance(value, Var) or is_computed(value):
            self.atom(value)
        elif type(value.ty) is PrimType:
            self.scalar(value)

    def scalar(self, value: Expr) -> None:
        """An extent may contain that of the binding before it, which is not walked again."""
        checked = self.scopes.checked
        parts = list(
            pre_order(value, lambda part: () if id(part) in checked else [*children(part)])
        )
        for part in parts:
            self.atom(part)
        checked.update(map(id, parts))
        self.scopes.relied_on.update(id(part) for part in parts if isinstance(part, Var))

    def atom(self, value: Any) -> None:
        if is_computed(value):
            problem = error(
                "not-a-name", "this must be assigned to a name before it is used here", at=value
            )
            raise problem
        if not isinstance(value, Var) or id(value) in self.scope or id(value) in self.local:
            return
        self.scopes.show((id(value),))  # One report is enough.
        if type(value) is DataflowVar:
            raise escaped(value)
        if id(value) in self.scopes.ever or type(value.ty) is not PrimType:
            message = f"{describe(value)} is not in scope here"
            raise error("out-of-scope", message).note("it is defined here", at=value)
        problem = error("undefined-variable", f"nothing gives {describe(value)} a value")
        raise problem.note("it is declared here", at=value).help(
            "it must stand alone as a dimension in a parameter's type or in an `R.match_cast`"
        )


def escaped(variable: Var) -> DiagnosticError:
    """The error for a use of a dataflow variable where it does not exist."""
    problem = error("dataflow-escape", f"{describe(variable)} is local to its dataflow block")
    problem.note("it is defined here", at=variable)
    return problem.help(f"add {describe(variable)} to the block's `R.output(...)`")
