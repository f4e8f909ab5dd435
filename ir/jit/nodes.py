"""The form in which `f.ir()` shows and stores the core code of a jit function.

Nothing is compiled from these nodes. Archives hold them, so their tags and fields must stay.
"""

from __future__ import annotations

from typing import Any

from ..expr import Expr, Var
from ..node import Node, definition, ignored, node
from ..types import PrimType


@node("jit.Apply")
class Apply(Expr):
    """A machine operator, which cannot fail. An `exact` one is known not to wrap.

    `size` counts the nodes of the expression as a tree.
    """

    op: str
    args: tuple[Expr, ...]
    ty: PrimType
    exact: bool = False
    size: int = ignored(default=1)


@node("jit.Load")
class Load(Expr):
    """The element that is `offset` elements past the lowest address of `array`."""

    array: Var
    offset: Expr
    ty: PrimType


@node("jit.Ask")
class Ask(Expr):
    """A call of the routine that `question` names."""

    question: str
    args: tuple[Expr, ...]
    ty: PrimType


class Stmt(Node):
    __slots__ = ()


@node("jit.Assign")
class Assign(Stmt):
    """A load or a question is always the whole of `value`."""

    value: Expr
    target: Var = definition()


@node("jit.Store")
class Store(Stmt):
    array: Var
    offset: Expr
    value: Expr


@node("jit.Check")
class Check(Stmt):
    """Unless `condition` holds, which `message` puts in words, Python takes over with `values`.

    Only an older archive has an `error`: the builtin one that is raised instead.
    """

    condition: Expr
    error: str
    message: str
    values: tuple[Expr, ...] = ()


@node("jit.Allocate")
class Allocate(Stmt):
    """New memory."""

    shape: tuple[Expr, ...]
    zeroed: bool
    array: Var = definition()


@node("jit.If")
class If(Stmt):
    condition: Expr
    then: tuple[Stmt, ...]
    otherwise: tuple[Stmt, ...]


@node("jit.For")
class For(Stmt):
    start: Expr
    stop: Expr
    loop_var: Var = definition()
    body: tuple[Stmt, ...]


@node("jit.Repeat")
class Repeat(Stmt):
    """Run `body` until it breaks or returns."""

    body: tuple[Stmt, ...]


@node("jit.Jump")
class Jump(Stmt):
    """`keyword` is "break" or "continue"."""

    keyword: str


@node("jit.Return")
class Return(Stmt):
    """Leave with numbers and new arrays. `exit` tells this `return` from the others."""

    exit: int
    values: tuple[Expr, ...]


@node("jit.ArrayParam")
class ArrayParam(Node):
    """`layout` is empty for a C-contiguous array.

    Otherwise it holds the offset of the first element and then the strides, in elements.
    """

    array: Var = definition()
    shape: tuple[Expr, ...] = definition()
    layout: tuple[Var, ...] = definition()


@node("jit.Function")
class Function(Node):
    """`params` holds a `Var` for each number that is read, and an `ArrayParam` for each array."""

    name: str = ignored()
    params: tuple[Any, ...] = definition()
    body: tuple[Stmt, ...]
