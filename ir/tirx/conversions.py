"""What the constructors of tirx take besides nodes, and what they refuse."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from ..conversions import SOME_TYPE, as_type, numbers_like
from ..expr import Expr, IntImm
from ..fields import CONVERTERS, HINTS, Target
from ..node import Node
from ..site import is_own_module
from ..types import INT32, Type
from .nodes import (
    Bind,
    Buffer,
    BufferStore,
    BufferType,
    Evaluate,
    For,
    IterVar,
    PrimFunc,
    SeqStmt,
    Stmt,
)


def sequence(statements: Iterable[Stmt]) -> Stmt:
    """Any number of statements as one, with no `SeqStmt` directly inside another."""
    flat = [
        part for each in statements for part in (each.seq if type(each) is SeqStmt else (each,))
    ]
    if len(flat) > 1:
        return SeqStmt(tuple(flat))
    return flat[0] if flat else Evaluate(IntImm(0, INT32))


def does_nothing(statement: Stmt) -> bool:
    return type(statement) is Evaluate and type(statement.value) is IntImm


def _statement(value: Any, target: Target) -> Stmt | None:
    if isinstance(value, tuple | list):
        return sequence(value) if all(map(is_statement, value)) else None
    return value if is_statement(value) else None


def is_statement(value: object) -> bool:
    """A language that extends tirx need not derive its statements from `Stmt`."""
    is_outside = isinstance(value, Node) and not is_own_module(type(value).__module__)
    return isinstance(value, Stmt) or (is_outside and not isinstance(value, Expr | Type))


def _buffer_type(value: object, target: Target) -> BufferType | None:
    ty = as_type(value, target)
    return ty if isinstance(ty, BufferType) else None


CONVERTERS.update({Stmt: _statement, BufferType: _buffer_type})
HINTS[Buffer, "ty"] = BufferType
HINTS[For, "kind"] = Literal["serial", "parallel", "vectorized", "unroll", "thread_binding"]
HINTS[IterVar, "iter_type"] = Literal["spatial", "reduce", "scan", "opaque", "thread"]
HINTS[PrimFunc, "ret_type"] = SOME_TYPE | None

numbers_like(For, "min extent step", "loop_var")
numbers_like(BufferStore, "value", "buffer")
numbers_like(Bind, "value", "var")
