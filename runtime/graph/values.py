"""Relax values at run time, and checking them against their types.

A tensor is a NumPy array, a shape or a tuple is a tuple, and a scalar is a Python number.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ...ir.data import NO_ATTRS
from ...ir.display.diagnostics import DiagnosticError
from ...ir.expr import Expr, IntImm, TupleType, Var, describe
from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.relax.types import FuncType, ShapeExpr, ShapeType, TensorType, dim_text, type_text
from ...ir.site import Place
from ...ir.tirx.nodes import PrimFunc, Return
from ...ir.traversal import walk
from ...ir.types import PrimType, StringType, Type
from .. import python
from ..arguments import Array, as_array, as_scalar
from ..errors import cannot_run, located
from ..lowering import lower

Scope: TypeAlias = dict[int, Any]
"""The value of each variable and dimension, by `id`."""
Form: TypeAlias = tuple[tuple[int, ...], np.dtype[Any]]


class Scalars:
    """Computes scalar expressions as kernels do, by making each into a small one."""

    def __init__(self) -> None:
        self._compiled: dict[int, tuple[Expr, list[Var], Callable[..., Any]]] = {}

    def prepare(self, expr: Expr) -> tuple[Expr, list[Var], Callable[..., Any]]:
        if id(expr) not in self._compiled:
            nodes = list(walk(expr))
            bound = {id(getattr(node, "var", None)) for node in nodes}
            inputs = [node for node in nodes if isinstance(node, Var) and id(node) not in bound]
            kernel = PrimFunc(tuple(inputs), expr.ty, NO_ATTRS, Return(expr, at=expr), at=expr)
            function = python.compile_function(lower(kernel).functions[kernel.name], {})
            self._compiled[id(expr)] = expr, inputs, function
        return self._compiled[id(expr)]

    def value(self, expr: Expr, scope: Scope) -> Any:
        if type(expr) is IntImm:
            return bool(expr.value) if expr.ty.kind == "bool" else expr.value
        if isinstance(expr, Var):
            return lookup(expr, scope)
        _, inputs, function = self.prepare(expr)
        return function(*[lookup(variable, scope) for variable in inputs])

    def shape(self, shape: Any, scope: Scope) -> tuple[int, ...]:
        if type(shape) is not ShapeExpr:
            return lookup(shape, scope)  # type: ignore[no-any-return]
        return tuple([self.value(extent, scope) for extent in shape.values])


def lookup(variable: Var, scope: Scope) -> Any:
    try:
        return scope[id(variable)]
    except KeyError:
        message = f"`{variable.name}` has no value: no argument or `match_cast` gives it one"
        raise located(NameError, message, variable) from None


class Matcher:
    """Checks values against types. A dimension that has no value yet takes the one it meets."""

    def __init__(self, scalars: Scalars, scope: Scope) -> None:
        self.scalars = scalars
        self.scope = scope
        self.defined: list[int] = []
        self._waiting: list[tuple[Expr, int, tuple[int, ...], str, Place]] = []

    def match(self, value: Any, ty: Any, name: str, at: Place) -> Any:
        """`value` in its usual form. Call `finish` once all the values have been seen."""
        if type(ty) is TensorType:
            return self._tensor(value, ty, name, at)
        if type(ty) is PrimType:
            return as_scalar(value, ty, name, at)
        if type(ty) is ShapeType:
            try:
                shape = tuple([operator.index(extent) for extent in value])
            except TypeError:
                raise _wrong_kind(value, ty, name, at) from None
            if any(extent >> 63 not in (0, -1) for extent in shape):
                raise located(OverflowError, f"`{name}` has an extent that is not an int64", at)
            self._extents(shape, ty.values, ty.ndim, name, at)
            return shape
        if type(ty) is TupleType:
            if value is None and not ty.fields:
                return ()
            if not isinstance(value, tuple | list) or len(value) != len(ty.fields):
                raise _wrong_kind(value, ty, name, at)
            members = enumerate(zip(value, ty.fields, strict=True))
            return tuple([self.match(x, field, f"{name}[{k}]", at) for k, (x, field) in members])
        wrong_string = type(ty) is StringType and not isinstance(value, str)
        if wrong_string or (type(ty) is FuncType and not callable(value)):
            raise _wrong_kind(value, ty, name, at)
        return value

    def _tensor(self, value: object, ty: TensorType, name: str, at: Place) -> Any:
        if type(value) in (bool, int, float) and ty.ndim == 0 and ty.dtype is not None:
            value = np.array(as_scalar(value, ty.dtype, name, at), numpy_dtype(ty.dtype))
        array = value if type(value) is np.ndarray else as_array(value, name, at)
        if _is_foreign(array.dtype) if ty.dtype is None else array.dtype != dtype_of(ty.dtype, at):
            message = f"`{name}` must hold {ty.dtype or 'numbers'}, not {array.dtype}"
            raise located(TypeError, message, at)
        shape: Any = ty.shape
        if isinstance(shape, Var):
            self._waiting.append((shape, -1, array.shape, name, at))
        self._extents(array.shape, getattr(shape, "values", None), ty.ndim, name, at)
        return array

    def _extents(self, shape: tuple[int, ...], dims: Any, rank: int, name: str, at: Place) -> None:
        if rank >= 0 and len(shape) != rank:
            raise located(ValueError, f"`{name}` must have rank {rank}, but has shape {shape}", at)
        for axis, dim in enumerate(dims or ()):
            if isinstance(dim, Var) and id(dim) not in self.scope:
                self.scope[id(dim)] = shape[axis]
                self.defined.append(id(dim))
            elif type(dim) is not IntImm or dim.value != shape[axis]:
                self._waiting.append((dim, axis, shape, name, at))

    def finish(self, partial: bool = False) -> None:
        """Make the checks that may read dimensions which later values define.

        If only some values have been seen, `partial` skips the checks that cannot be made yet.
        """
        for dim, axis, shape, name, at in self._waiting:
            if partial and any(isinstance(x, Var) and id(x) not in self.scope for x in walk(dim)):
                continue
            wanted = self.scalars.value(dim, self.scope)
            if wanted != (shape if axis < 0 else shape[axis]):
                shown = wanted if type(dim) is IntImm else f"`{dim_text(dim)}`, which is {wanted}"
                part = "it must be" if axis < 0 else f"axis {axis} must have extent"
                raise located(ValueError, f"`{name}` has shape {shape}, but {part} {shown}", at)


def _is_foreign(dtype: np.dtype[Any]) -> bool:
    """Whether it holds objects, text, times or records."""
    return dtype.kind in "OSUTMm" or dtype.names is not None


def _wrong_kind(value: object, ty: Type, name: str, at: Place) -> TypeError:
    found = describe(value)
    if isinstance(value, tuple | list):
        found += " that holds a non-integer" if type(ty) is ShapeType else f" of {len(value)}"
    return located(TypeError, f"`{name}` must be {type_text(ty)}, not {found}", at)


def dtype_of(ty: PrimType, at: Place) -> np.dtype[Any]:
    try:
        return numpy_dtype(ty)
    except DiagnosticError:
        raise cannot_run(f"a tensor of {ty}", at) from None


def exact_form(ty: Type) -> Form | None:
    """The shape and the dtype of every tensor of type `ty`, if it leaves neither open."""
    if type(ty) is not TensorType or ty.dtype is None or type(ty.shape) is not ShapeExpr:
        return None
    shape = tuple([dim.value for dim in ty.shape.values if type(dim) is IntImm])
    try:
        return (shape, numpy_dtype(ty.dtype)) if len(shape) == ty.ndim else None
    except TypeError:  # A `Matcher` reports that NumPy has no such dtype.
        return None


def converted(value: object, change: Callable[[Any], Any]) -> Any:
    """`value` with `change` applied to each tensor in it."""
    if isinstance(value, np.ndarray | np.generic):
        return change(value)
    if type(value) is tuple or type(value) is list:
        return tuple([converted(member, change) for member in value])
    return value


contiguous: Callable[[object], Array] = partial(np.asarray, order="C")


def owned(array: object) -> Array:
    """An array that may be handed out or written to. Constants and weights are read-only."""
    usable = isinstance(array, np.ndarray) and array.flags.writeable and array.flags.c_contiguous
    return array if usable else np.array(array, order="C")  # type: ignore[return-value]
