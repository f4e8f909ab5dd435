"""The nodes of Relax, the language of graphs over tensors.

A parsed function is in normal form: the operands of a call, the members of a tuple and the
result of a `SeqExpr` are variables, constants, shapes, scalars or tuples of those.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY
from typing import Any

from ..attributes import HasAttributes
from ..data import NO_ATTRS, Attrs
from ..expr import Expr, Var
from ..node import Node, data, definition, ignored, node
from .types import ANY, FROM_TY_ARGS, FuncType

FUNCTION_METHODS: dict[str, Callable[..., Function]] = {}
"""They are in `binding`, which needs this module."""


@node("relax.DataflowVar")
class DataflowVar(Var):
    """A variable that lasts only to the end of its dataflow block."""


@node("relax.Constant")
class Constant(Expr):
    """`value` is a `TensorData`; or, for `R.dtype(...)`, a `PrimType`, and then `ty` is `ANY`."""

    value: Any = data()
    ty: Any


@node("relax.ExternFunc")
class ExternFunc(Expr, HasAttributes):
    """A function that is looked up by name when the program runs.

    Without a `stated_ty` it takes anything, may have effects, and gives what each call says.
    """

    global_symbol: str
    _: KW_ONLY
    stated_ty: FuncType | None = None
    attrs: Attrs = NO_ATTRS

    is_function = True
    exposed = (*Expr.exposed, "with_attr")

    @property
    def ty(self) -> FuncType:
        return self.stated_ty or FuncType(None, ANY, False, FROM_TY_ARGS, at=self)

    @property
    def is_plain(self) -> bool:
        """Whether its name says all that there is to say."""
        return self.stated_ty is None and not self.attrs


def typed_extern(global_symbol: str, ty: FuncType | None, attrs: Attrs = NO_ATTRS) -> ExternFunc:
    """The type that an external function has anyway is left unstated, so both are equal."""
    is_usual = ty is not None and ty.derive_func == FROM_TY_ARGS and not ty.purity
    return ExternFunc(global_symbol, stated_ty=None if is_usual else ty, attrs=attrs)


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
    """Pure bindings without control flow. Each plain `Var` in it is an output."""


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
class Function(Expr, HasAttributes):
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
        return FuncType.unchecked(params, self.ret_ty, self.is_pure, None, at=self)

    def __bool__(self) -> bool:
        return True

    def bind_params(self, binding_map: Mapping[Any, Any]) -> Function:
        """A copy with values, such as arrays, for some parameters. A key is one, or its name."""
        return FUNCTION_METHODS["bind_params"](self, binding_map)

    def bind_symbolic_vars(self, binding_map: Mapping[Any, Any]) -> Function:
        """A copy with values for some symbolic dimensions. A key is one, or its name."""
        return FUNCTION_METHODS["bind_symbolic_vars"](self, binding_map)
