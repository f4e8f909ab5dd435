"""What assignment means in a `prim_func`. A plain one makes or updates a mutable scalar."""

from __future__ import annotations

import operator
from itertools import chain
from typing import Any, TypeVar

from ...ir.display.diagnostics import NOTHING, error
from ...ir.expr import Expr, IntImm, NamedInt, Var, christen
from ...ir.node import Node
from ...ir.numbers.convert import python_number
from ...ir.tirx.buffers import store
from ...ir.tirx.nodes import Buffer, BufferType, PrimFunc, TensorLoad, TensorRegion
from ...ir.traversal import walk
from ...ir.types import PrimType
from ...parser import Binding, ParameterUse, resolved
from ..meta import MetaVar
from .builder import Frame
from .dtypes import LocalArray, as_type
from .memory import alloc_local, new_scalar, not_a_buffer
from .statements import bind_value, let
from .widths import Widths


def is_number(value: object) -> bool:
    if isinstance(value, Expr):
        return type(value.ty) is PrimType
    return python_number(value) is not None


def _as_cell(buffer: object) -> Buffer | None:
    """As in TVM, any buffer of one element can be a scalar."""
    if isinstance(buffer, Buffer) and len(buffer.shape) == 1:
        extent = buffer.shape[0]
        return buffer if isinstance(extent, IntImm) and extent.value == 1 else None
    return None


def is_scalar_load(value: object) -> bool:
    return type(value) is TensorLoad and _as_cell(value.source) is not None


class Variables(Widths):
    """The hooks for assignment."""

    def _cell_of(self, entry: Any) -> Buffer | None:
        """The scalar that assigning to a name updates. A value that was loaded is not one."""
        if type(entry) is Binding:
            return entry.target  # type: ignore[no-any-return]
        if type(entry) is TensorLoad:
            return _as_cell(entry.source) if id(entry) in self.substituted else None
        return _as_cell(entry)

    def bind(self, name: str, value: Any, previous: Any) -> Any:
        cell = None if previous is None else self._cell_of(previous)
        if cell is not None and is_number(value) and not self._is_new_scalar(value):
            # TVM prints a one-element parameter as a scalar throughout. That is ambiguous only if
            # the function also indexes it.
            is_parameter = cell is previous and any(cell is each for each in self.params)
            if is_parameter and name in self.indexed_names:
                message = f"in Python, this would leave the array `{name}` as it is"
                raise error("ambiguous-assignment", message).help(
                    f"to store to it, write `{name}[0] = ...`; otherwise use another name"
                )
            self.update(cell, value)
            return previous
        kind = type(value)
        if kind is Var or kind is NamedInt:
            is_new = not value.name or self.unbound.pop(id(value), None) is value
            if is_new or (value.name == name and value is not previous):
                return self._declared(name, value, previous)
        elif kind is MetaVar:
            self.substitute(chain(self.made_by_this_statement(), walk(value.value)))
            self.values_escape = True
            return value.value
        elif kind is Buffer:
            christen(value, name)
            return value
        elif self._is_new_scalar(value):
            christen(value.source, name)
            return self.scalar_binding(value.source)
        if is_number(value):
            return self.new_guess(name, value)
        return self._bind_other(name, value)

    def _is_new_scalar(self, value: object) -> bool:
        """Whether `value` comes straight from `T.local_scalar` or the like."""
        if type(value) is not TensorLoad or value.source.name or not self.statements:
            return False
        recent = self.statements[-16:]
        return self._cell_of(value) is not None and any(
            getattr(statement, "buffer", None) is value.source for statement in recent
        )

    def _declared(self, name: str, variable: Any, previous: object) -> Any:
        """`n = T.int32()` after a signature that quoted "n" means that dimension."""
        symbol = self.symbols.get(name)
        if symbol is not None and (
            previous is None or previous is symbol or type(previous) is TypeVar
        ):
            if symbol.ty is variable.ty:
                return symbol
            message = f"`{name}` is {symbol.ty} in the signature, but {variable.ty} here"
            raise error("dtype-mismatch", message).note("first used here", at=symbol)
        christen(variable, name)
        return variable

    def _bind_other(self, name: str, value: Any) -> Any:
        if isinstance(value, Frame):
            entered = self.open(value)
            if isinstance(entered, Var):
                christen(entered, name)
            return entered
        self.values_escape |= not isinstance(value, Node)
        if type(value) in (tuple, list):
            members = [self._member(f"{name}_{k}", item) for k, item in enumerate(value)]
            return value if all(map(operator.is_, members, value)) else type(value)(members)
        if isinstance(value, BufferType):
            return Buffer(name, value)
        if isinstance(value, Expr) and not isinstance(value, TensorRegion):
            return bind_value(self, value, None, name)
        if isinstance(value, PrimFunc):
            problem = self.unsupported("a nested `prim_func`")
            raise problem.help("use `@T.inline`, or put both functions in a module")
        return value

    def _member(self, name: str, item: object) -> Any:
        """Bind a list's item. As in TVM, a number gets a scalar, but the list keeps the item."""
        self.charge(5)
        bound = self.bind(name, item, None)
        return item if type(bound) is Binding else bound

    def bind_annotated(self, name: str, annotation: Any, value: object) -> Any:
        if annotation is let or type(annotation) is let:
            if value is NOTHING:
                raise error("bad-annotation", "a `T.let` variable needs its value")
            stated = as_type(resolved(annotation.annotation)) if type(annotation) is let else None
            return bind_value(self, value, stated, name)
        if isinstance(annotation, LocalArray):
            if value is not NOTHING:
                raise error("bad-annotation", "a local array cannot have a value").about(value)
            return self.bind(name, alloc_local(annotation.shape, annotation.dtype), None)
        ty = as_type(annotation)
        if type(ty) is not PrimType:
            problem = error("bad-annotation", "only a number can be a mutable variable")
            raise problem.about(annotation).help(f"write `{name}: T.let[...] = value`")
        cell = new_scalar(self, ty, name=name)
        if value is not NOTHING:
            self.emit(store(cell, 0, value))
        return self.scalar_binding(cell)

    def hold(self, value: object) -> Any:
        self.values_escape = True
        if is_number(value) and any(id(part) in self.substituted for part in walk(value)):
            return bind_value(self, value, None, "held")
        return value

    def argument(self, name: str, value: Any, use: ParameterUse) -> Any:
        """Arguments are values. As in TVM, a scalar that the body only assigns is updated."""
        cell = value.source if is_scalar_load(value) else None
        if cell is not None and use is ParameterUse.ONLY_ASSIGNED:
            return self.scalar_binding(cell)
        if cell is not None and use is ParameterUse.ONLY_UPDATED:
            message = f"`{name}` is passed by value, so the caller would not see it change"
            problem = error("lost-update", message).about(value)
            raise problem.help("return the new value and assign it, or pass a buffer")
        is_copied = use is ParameterUse.ASSIGNED_IN_BLOCK or (
            use is ParameterUse.ASSIGNED and self._cell_of(value) is not None
        )
        if is_copied and isinstance(value, Expr) and is_number(value):
            return self.new_guess(name, value)
        return value

    def store(self, target: object, index: object, value: object) -> None:
        if type(target) is not Buffer:
            raise not_a_buffer(target)
        self.statements.append(store(target, index, value))
