"""What assignment means in a `prim_func`. A plain one makes or updates a mutable scalar."""

from __future__ import annotations

import operator
from functools import partial
from typing import Any, TypeVar

from ...ir.display.diagnostics import NOTHING, error, warning
from ...ir.expr import Expr, FloatImm, IntImm, NamedInt, Var, christen
from ...ir.numbers.convert import as_prim, python_number
from ...ir.tirx.buffers import store
from ...ir.tirx.nodes import Buffer, BufferType, PrimFunc, TensorLoad, TensorRegion
from ...ir.traversal import walk
from ...ir.types import PrimType
from ...parser import Binding
from ...parser.deferred import resolved
from ..meta import MetaVar
from .builder import Builder, Frame
from .dtypes import LocalArray, as_type
from .memory import alloc_local, new_scalar, not_a_buffer, read_scalar
from .statements import bind_value, let


def is_number(value: Any) -> bool:
    if isinstance(value, Expr):
        return type(value.ty) is PrimType
    return python_number(value) is not None


def _cell_of(entry: Any) -> Buffer | None:
    """The scalar that assigning to a name updates. As in TVM, any buffer of one element is one."""
    if type(entry) is Binding:
        entry = entry.target
    elif type(entry) is TensorLoad:
        entry = entry.source
    if isinstance(entry, Buffer) and len(entry.shape) == 1:
        extent = entry.shape[0]
        return entry if isinstance(extent, IntImm) and extent.value == 1 else None
    return None


def _reads_memory(value: Any) -> bool:
    return any(type(part) is TensorLoad for part in walk(value))


def _variable(cell: Buffer) -> Binding:
    return Binding(partial(read_scalar, cell), cell)


class Variables(Builder):
    """The hooks for assignment."""

    def start(self) -> None:
        super().start()
        self._guessed: set[int] = set()
        """The scalars that took their type from their first value."""

    def bind(self, name: str, value: Any, previous: Any) -> Any:
        cell = None if previous is None else _cell_of(previous)
        if cell is not None and is_number(value) and not self._is_new_scalar(value):
            self._update(cell, value)
            return previous
        kind = type(value)
        if kind is Var or kind is NamedInt:
            is_new = not value.name or self.unbound.pop(id(value), None) is value
            if is_new or (value.name == name and value is not previous):
                return self._declared(name, value, previous)
        elif kind is MetaVar:
            return value.value
        elif kind is Buffer:
            christen(value, name)
            return value
        elif self._is_new_scalar(value):
            christen(value.source, name)
            return _variable(value.source)
        if is_number(value):
            return self._new_variable(name, value)
        return self._bind_other(name, value)

    def _is_new_scalar(self, value: Any) -> bool:
        """Whether `value` comes straight from `T.local_scalar` or the like."""
        if type(value) is not TensorLoad or value.source.name or not self.statements:
            return False
        recent = self.statements[-16:]
        return _cell_of(value) is not None and any(
            getattr(statement, "buffer", None) is value.source for statement in recent
        )

    def _declared(self, name: str, variable: Any, previous: Any) -> Any:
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

    def _new_variable(self, name: str, value: Any) -> Binding:
        initial = as_prim(value)
        if initial.ty.kind == "void":
            raise error("bad-operand", "this call returns nothing to assign").about(value)
        cell = new_scalar(self, initial.ty, name=name)
        self.emit(store(cell, 0, initial))
        self._guessed.add(id(cell))
        return _variable(cell)

    def _update(self, cell: Buffer, value: Any) -> None:
        kept = cell.ty.dtype
        if not kept.is_float and id(cell) in self._guessed:
            given = as_prim(value).ty
            if given.is_float or (kept.kind == "bool" and given.is_integer):
                message = f"`{cell.name}` is {kept}, so this {given} value is cut down to that"
                caution = warning("lossy-update", message).note("it took its type here", at=cell)
                caution.help(f"declare it: `{cell.name}: T.{given} = ...`").issue()
        self.emit(store(cell, 0, value))

    def _bind_other(self, name: str, value: Any) -> Any:
        if isinstance(value, Frame):
            entered = self.open(value)
            if isinstance(entered, Var):
                christen(entered, name)
            return entered
        if type(value) in (tuple, list):
            members = [self._member(f"{name}_{k}", item) for k, item in enumerate(value)]
            return value if all(map(operator.is_, members, value)) else type(value)(members)
        if isinstance(value, dict | tuple):
            return self.snapshot(value)
        if isinstance(value, BufferType):
            return Buffer(name, value)
        if isinstance(value, Expr) and not isinstance(value, TensorRegion):
            return bind_value(self, value, None, name)
        if isinstance(value, PrimFunc):
            problem = self.unsupported("a nested `prim_func`")
            raise problem.help("use `@T.inline`, or put both functions in a module")
        return value

    def _member(self, name: str, item: Any) -> Any:
        """TVM gives each number in a list a scalar, and then uses the expression in its place.

        An expression that reads memory might have changed by then, so that one uses its scalar.
        """
        self._parser.policy.charge(5)
        bound = self.bind(name, item, None)
        if type(bound) is not Binding:
            return bound
        return bound.read() if _reads_memory(item) else item

    def bind_annotated(self, name: str, annotation: Any, value: Any) -> Any:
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
        return _variable(cell)

    def hold(self, value: Any) -> Any:
        if is_number(value) and not isinstance(value, Var | IntImm | FloatImm):
            return bind_value(self, value, None, "held")
        return value

    def snapshot(self, value: Any) -> Any:
        """A Python container, or a member of one, with what it reads from memory read now."""
        if not _reads_memory(value):
            return value
        if type(value) is dict:
            return {key: self.snapshot(item) for key, item in value.items()}
        if type(value) in (tuple, list):
            return type(value)(map(self.snapshot, value))
        if hasattr(value, "_make"):  # A named tuple.
            return value._make(map(self.snapshot, value))
        return self.hold(value)

    def store(self, target: Any, index: Any, value: Any) -> None:
        if type(target) is not Buffer:
            raise not_a_buffer(target)
        self.statements.append(store(target, index, value))
