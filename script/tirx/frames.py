"""`if` and `while` as `with` blocks, which plain Python helpers can open too."""

from __future__ import annotations

from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Expr
from ...ir.tirx import nodes
from ...ir.tirx.conversions import does_nothing
from ...ir.tirx.nodes import Stmt
from ...ir.traversal import walk
from .builder import Builder, Frame
from .statements import as_condition


class While(Frame):
    """`with T.While(condition):` is `while condition:`."""

    __slots__ = ("_condition",)
    spelling = "`T.While`"
    runs_once = False

    def __init__(self, condition: Any) -> None:
        self._condition: Expr = as_condition(condition)

    def wrap(self, builder: Builder, body: Stmt) -> Stmt:
        builder.substitute(walk(self._condition))
        return nodes.While(self._condition, body)


class If(Frame):
    """Holds a `with T.Then():`, and perhaps a `with T.Else():`."""

    __slots__ = ("_condition",)
    spelling = "`T.If`"

    def __init__(self, condition: Any) -> None:
        self._condition: Expr = as_condition(condition)

    def enter(self, builder: Builder) -> tuple[Any, ...]:
        builder.branches[builder.nesting + 1] = []
        return ()

    def wrap(self, builder: Builder, body: Stmt) -> Stmt:
        branches = builder.branches.pop(builder.nesting + 1)
        if not does_nothing(body):
            raise error("misplaced", "this must be inside `T.Then` or `T.Else`", at=body)
        if not branches:
            raise error("misplaced", "`T.If` needs a `with T.Then():` inside it")
        return nodes.IfThenElse(self._condition, *branches)


class _Branch(Frame):
    __slots__ = ()
    position = 0
    runs_once = may_repeat = False

    def enter(self, builder: Builder) -> tuple[Any, ...]:
        branches = builder.branches.get(builder.nesting)
        if branches is None or len(branches) != self.position:
            advice = "directly inside `T.If`, write one `T.Then` and at most one `T.Else`"
            raise error("misplaced", f"{self.spelling} cannot be here").help(advice)
        return ()

    def wrap(self, builder: Builder, body: Stmt) -> None:
        builder.branches[builder.nesting].append(body)


class Then(_Branch):
    """What runs if the condition of the enclosing `T.If` holds."""

    __slots__ = ()
    spelling = "`T.Then`"


class Else(_Branch):
    """The branch that runs when the condition of `T.If` is false."""

    __slots__ = ()
    spelling = "`T.Else`"
    position = 1
