"""The nodes of Relax, the language of graphs over tensors.

A parsed function is in normal form: the operands of a call, the members of a tuple and the
result of a `SeqExpr` are variables, constants, shapes, scalars or tuples of those.
"""

from __future__ import annotations

from typing import Any

from ..data import NO_ATTRS, Attrs
from ..expr import Expr, Var
from ..node import Node, data, definition, ignored, node
from .types import ANY, FROM_TY_ARGS, FuncType


@node("relax.DataflowVar")
class DataflowVar(Var):
    """A variable that lasts only to the end of its dataflow block."""


@node("relax.Constant")
class Constant(Expr):
    """`value` is a `TensorData`; or, for `R.dtype(...)`, a `PrimType`, and then `ty` is `ANY`."""

    value: Any = data()
    ty: Any


@node("relax.ExternFunc")
class ExternFunc(Expr):
    """A function that is looked up by name when the program runs."""

    global_symbol: str

    is_function = True

    @property
    def ty(self) -> FuncType:
        return FuncType(None, ANY, False, FROM_TY_ARGS, at=self)


@node("relax.VarBinding")
class VarBinding(Node):
    """`var` comes first because a local function may call itself."""

    var: Var = definition()
    value: Expr


@node("relax.MatchCast")
class MatchCast(Node):
    """Check at run time that `value` has the type `ty`, and define the new dimensions in it."""

    var: Var = definition()
    value: Expr
    ty: Any


@node("relax.BindingBlock")
class BindingBlock(Node):
    bindings: tuple[VarBinding | MatchCast, ...]


@node("relax.DataflowBlock")
class DataflowBlock(BindingBlock):
    """Pure bindings without control flow. Its plain `Var`s are its outputs."""


@node("relax.SeqExpr")
class SeqExpr(Expr):
    """Run `blocks`, then give `body`. `ty` mentions no variable that the blocks define."""

    blocks: tuple[BindingBlock, ...]
    body: Expr
    ty: Any


@node("relax.If")
class If(Expr):
    """`cond` is a boolean scalar or a tensor of rank 0."""

    cond: Expr
    true_branch: SeqExpr
    false_branch: SeqExpr
    ty: Any


@node("relax.Function")
class Function(Expr):
    """`attrs` has "global_symbol" unless the function is private or local."""

    params: tuple[Var, ...] = definition()
    body: SeqExpr
    ret_ty: Any
    is_pure: bool = True
    attrs: Attrs = NO_ATTRS
    name: str = ignored(default="main")

    is_function = True

    @property
    def ty(self) -> FuncType:
        params = tuple([param.ty for param in self.params])
        return FuncType(params, self.ret_ty, self.is_pure, at=self)

    def __bool__(self) -> bool:
        return True
