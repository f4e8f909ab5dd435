"""The Python values that a constructor takes in place of a constant, a dtype or a type."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any

from .attributes import frozen
from .data import Attrs, Data
from .display.diagnostics import error
from .expr import OPS, Call, Expr, GlobalVar, Op, Range, StringImm, TupleGetItem, TupleType, Var
from .fields import CONVERTERS, HINTS, Target
from .foreign import adopt
from .listener import listener
from .node import Node
from .numbers import scalar
from .numbers.convert import as_prim, const, python_number
from .site import here, is_own_module, placed_at
from .types import HANDLE, PrimType, Type, prim_type

NUMBER_TYPES: dict[tuple[type, str], tuple[str | PrimType, ...]] = {}
"""By class and field: the dtype of a number given for it, or the fields whose dtype it takes."""


class _TypeTest(type):
    def __instancecheck__(cls, value: object) -> bool:
        is_outside = not is_own_module(type(value).__module__)
        return isinstance(value, Type) or (is_outside and isinstance(value, Node | Data))


SOME_TYPE: Any = _TypeTest("Type", (), {})
"""`Type`, and any node or data of an outside dialect, whose types need not derive from it."""


def numbers_like(cls: type, fields: str, *sources: str | PrimType) -> None:
    """A number for one of `fields` gets the dtype of the first of `sources` that has one."""
    NUMBER_TYPES.update({(cls, name): sources for name in fields.split()})


def constant_for(value: Any, ty: PrimType, subject: str) -> Expr:
    """The Python number `value` in the dtype `ty`, which must hold it."""
    if not ty.is_float and (isinstance(value, float) or (ty.kind == "bool" and value >> 1)):
        raise error("bad-argument", f"{subject} is {ty}, so it cannot be {value}").about(value)
    return const(value, ty)


def _dtype_of(value: object) -> PrimType | None:
    ty = value.ty if isinstance(value, Expr) else value
    ty = getattr(ty, "dtype", None) if isinstance(ty, Node) else ty  # The elements of an array.
    return ty if type(ty) is PrimType and ty.kind != "void" else None


def _expression(value: object, target: Target) -> Any:
    number = value if type(value) is bool else python_number(value)
    if number is None:
        adopted = adopt(value)
        return adopted if isinstance(adopted, Expr) else None
    keys = [(cls, target.name) for cls in target.owner.__mro__]
    sources = next((NUMBER_TYPES[key] for key in keys if key in NUMBER_TYPES), ())
    models = [target.values[each] if type(each) is str else each for each in sources]
    ty = next(filter(None, map(_dtype_of, [*models, target.old])), None)
    # The place of a variable is its definition, which says nothing about this use.
    has_own_place = isinstance(target.old, Node) and not isinstance(target.old, Var)
    with placed_at(target.old if has_own_place else here()):
        return as_prim(number) if ty is None else constant_for(number, ty, f"`{target.name}`")


def _dtype(value: object, target: Target) -> PrimType | None:
    is_numpy_class = isinstance(value, type) and value.__module__ == "numpy"
    names_dtype = isinstance(value, str) or hasattr(value, "dtype") or hasattr(value, "itemsize")
    return prim_type(value) if is_numpy_class or (names_dtype and not _is_value(value)) else None


def _is_value(value: object) -> bool:
    return isinstance(value, Node) or python_number(value) is not None


def as_type(value: Any, target: Target) -> Any:
    if getattr(value, "is_type_constructor", False):  # Such as `R.Tensor` with no arguments.
        value = value()
    if hasattr(type(value), "resolve"):  # An annotation that was evaluated outside any function.
        with placed_at(here()) as cursor:
            cursor.builder = listener()  # Without a builder, the call would be deferred again.
            return value.resolve()
    if isinstance(adopted := adopt(value), Type):
        return adopted
    name = getattr(value, "dtype", value)
    return HANDLE if isinstance(name, str) and name == "handle" else _dtype(value, target)


def _integer(value: object, target: Target) -> int | None:
    number = python_number(value)
    return number if isinstance(number, int) else None


def _float(value: object, target: Target) -> float | None:
    number = python_number(value)
    return None if number is None else float(number)


def _text(value: object, target: Target) -> str | None:
    return str(value.value) if isinstance(value, Enum) and isinstance(value, str) else None


CONVERTERS.update(
    {
        Expr: _expression,
        PrimType: _dtype,
        Type: as_type,
        SOME_TYPE: as_type,
        Op: lambda value, _: OPS.get(value) if isinstance(value, str) else None,
        int: _integer,
        float: _float,
        str: _text,
        StringImm: lambda value, _: StringImm(value) if isinstance(value, str) else None,
        Attrs: lambda value, _: frozen(value) if isinstance(value, Mapping) else None,
    }
)
HINTS.update({(cls, "ty"): SOME_TYPE for cls in (Var, Call, TupleGetItem)})
HINTS[GlobalVar, "ty"] = SOME_TYPE | None
HINTS[TupleType, "fields"] = tuple[SOME_TYPE, ...]

numbers_like(scalar.Binary, "a b", "a", "b", "ty")
numbers_like(scalar.Comparison, "a b", "a", "b")
numbers_like(scalar.Select, "true_value false_value", "ty")
numbers_like(scalar.Let, "value", "var")
numbers_like(scalar.Ramp, "base stride", "base", "stride")
numbers_like(Range, "min extent", "min", "extent")
