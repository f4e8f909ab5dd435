"""How types relate: whether one fits another, their join, and what is left when a scope ends."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

from ..algebra.simplify import is_alike, provably_equal, simplify
from ..equality import structural_equal
from ..expr import Expr, IntImm, TupleType, Var
from ..traversal import pre_order, replaced, walk
from .types import (
    ANY,
    UNKNOWN_RANK,
    DTensorType,
    FuncType,
    ShapeExpr,
    ShapeType,
    TensorType,
)

Dims = Mapping[int, Expr]
"""What symbolic dimensions stand for, by their `id`."""


class Fit(IntEnum):
    """How well a value's type fits a wanted type, from worst to best."""

    NEVER = 0
    VAGUE = 1  # Its kind, dtype, rank or device is not known.
    UNPROVEN = 2  # The extents may or may not be equal at run time.
    ALWAYS = 3


def fit(wanted: Any, given: Any, solved: dict[int, Expr] | None = None) -> Fit:
    """How `given` fits `wanted`. With `solved`, the dimensions of `wanted` are unknowns to find."""
    if wanted is ANY or (wanted is given and solved is None):
        return Fit.ALWAYS
    kind = type(wanted)
    if kind is not type(given):
        return Fit.VAGUE if given is ANY else Fit.NEVER
    if kind is TensorType:
        return _fit_tensor(wanted, given, solved)
    if kind is ShapeType:
        if wanted.ndim not in (UNKNOWN_RANK, given.ndim):
            return Fit.VAGUE if given.ndim == UNKNOWN_RANK else Fit.NEVER
        if wanted.values is None:
            return Fit.ALWAYS
        if given.values is None:
            return Fit.UNPROVEN
        return _fit_dims(wanted.values, given.values, solved)
    if kind is TupleType:
        return _fit_all(wanted.fields, given.fields, solved)
    if kind is FuncType:
        return _fit_function(wanted, given)
    if kind is DTensorType:
        if (wanted.device_mesh, wanted.placement) != (given.device_mesh, given.placement):
            return Fit.VAGUE
        return _fit_tensor(wanted.tensor_ty, given.tensor_ty, solved)
    return Fit.ALWAYS if wanted == given else Fit.NEVER


def _fit_all(wanted: Sequence[Any], given: Sequence[Any], solved: dict[int, Expr] | None) -> Fit:
    if len(wanted) != len(given):
        return Fit.NEVER
    return min([fit(a, b, solved) for a, b in zip(wanted, given, strict=True)], default=Fit.ALWAYS)


def _fit_tensor(wanted: TensorType, given: TensorType, solved: dict[int, Expr] | None) -> Fit:
    result = Fit.ALWAYS
    if wanted.dtype is not given.dtype and wanted.dtype is not None:
        if given.dtype is not None:
            return Fit.NEVER
        result = Fit.VAGUE
    if wanted.ndim != given.ndim and wanted.ndim != UNKNOWN_RANK:
        return Fit.VAGUE if given.ndim == UNKNOWN_RANK else Fit.NEVER
    if wanted.vdevice is not None and wanted.vdevice != given.vdevice:
        if given.vdevice is not None:
            return Fit.NEVER
        result = Fit.VAGUE
    a, b = wanted.shape, given.shape
    if a is None:
        return result
    if type(a) is ShapeExpr and type(b) is ShapeExpr:
        return min(result, _fit_dims(a.values, b.values, solved))
    return result if a is b else min(result, Fit.UNPROVEN)


def is_overlooked(wanted: object, given: object) -> bool:
    """Whether TVM accepts a misfit: it looks no further than an unknown dtype or device."""
    if type(wanted) is type(given) is TupleType and len(wanted.fields) == len(given.fields):
        pairs = zip(wanted.fields, given.fields, strict=True)
        return all(fit(a, b) is not Fit.NEVER or is_overlooked(a, b) for a, b in pairs)
    if type(wanted) is not TensorType or type(given) is not TensorType:
        return False
    if wanted.dtype is not None and wanted.dtype is not given.dtype:
        return given.dtype is None
    return wanted.ndim == given.ndim and wanted.vdevice is not None and given.vdevice is None


def _fit_dims(wanted: Sequence[Any], given: Sequence[Any], solved: dict[int, Expr] | None) -> Fit:
    result = Fit.ALWAYS
    for a, b in zip(wanted, given, strict=True):
        if solved is not None and isinstance(a, Var):
            a = solved.setdefault(id(a), b)
        if type(a) is IntImm and type(b) is IntImm:
            if a.value != b.value:
                return Fit.NEVER
        elif not provably_equal(a, b):
            result = Fit.UNPROVEN
    return result


def _fit_function(wanted: FuncType, given: FuncType) -> Fit:
    if wanted.purity and not given.purity:
        return Fit.NEVER
    if wanted.derive_func is not None:
        return Fit.ALWAYS if wanted.derive_func == given.derive_func else Fit.UNPROVEN
    if wanted.params is None:
        return fit(wanted.ret, given.ret)
    if given.params is None:
        return Fit.UNPROVEN
    solved: dict[int, Expr] = {}
    takes = _fit_all(given.params, wanted.params, solved)
    if takes is not Fit.NEVER:
        # As in TVM, the more precise parameters count as the better type.
        alike = takes is Fit.ALWAYS and _fit_all(wanted.params, given.params, {}) is Fit.ALWAYS
        finer = _fit_all(wanted.params, given.params, None) is Fit.ALWAYS
        takes = Fit.ALWAYS if alike or finer else Fit.UNPROVEN
    return min(takes, fit(wanted.ret, replaced(TupleType((given.ret,)), solved).fields[0]))


def same_type(a: object, b: object) -> bool:
    """Whether two types are written alike."""
    if a is b:
        return True
    if type(a) is TensorType and type(b) is TensorType:
        if a.dtype is not b.dtype or a.ndim != b.ndim or a.vdevice != b.vdevice:
            return False
        x, y = a.shape, b.shape
        if type(x) is ShapeExpr and type(y) is ShapeExpr and all(map(is_alike, x.values, y.values)):
            return True
    elif type(a) is TupleType and type(b) is TupleType:
        return len(a.fields) == len(b.fields) and all(map(same_type, a.fields, b.fields))
    return structural_equal(a, b)


def join(a: Any, b: Any) -> Any:
    """The most precise type that values of both types have."""
    kind = type(a)
    if a is b or kind is not type(b):
        return a if a is b else ANY
    if kind is TupleType:
        if len(a.fields) != len(b.fields):
            return ANY
        return TupleType(tuple(map(join, a.fields, b.fields)))
    if fit(a, b) is Fit.ALWAYS:
        return a
    if kind is ShapeType:
        return ShapeType(None, a.ndim if a.ndim == b.ndim else UNKNOWN_RANK)
    if kind is TensorType:
        shaped = b.shape is not None and fit(TensorType(a.shape, None, a.ndim), b) is Fit.ALWAYS
        return TensorType(
            a.shape if shaped else None,
            a.dtype if a.dtype is b.dtype else None,
            a.ndim if a.ndim == b.ndim else UNKNOWN_RANK,
            a.vdevice if a.vdevice == b.vdevice else None,
        )
    if kind is FuncType:
        pure = a.purity and b.purity
        alike = None not in (a.params, b.params) and structural_equal(a.params, b.params)
        return FuncType(a.params if alike else None, join(a.ret, b.ret), pure)
    return ANY


def dims_of(ty: Any) -> Sequence[Expr]:
    """Every extent, and every shape variable, in a type. A function's own are left out."""
    kind = type(ty)
    if kind is TensorType:
        shape = ty.shape
        return shape.values if type(shape) is ShapeExpr else () if shape is None else (shape,)
    if kind is TupleType:
        members = pre_order(ty, lambda part: part.fields if type(part) is TupleType else ())
        return [dim for part in members if type(part) is not TupleType for dim in dims_of(part)]
    if kind is ShapeType:
        return ty.values or ()
    return dims_of(ty.tensor_ty) if kind is DTensorType else ()


def defined_dims(*types: object) -> dict[int, Expr]:
    """The dimensions that a match against these types defines: each bare variable in a shape."""
    defined: dict[int, Expr] = {}
    for ty in types:
        for dim in dims_of(ty):
            if type(dim) is not IntImm and isinstance(dim, Var) and type(dim.ty) is not ShapeType:
                defined[id(dim)] = dim
    return defined


def variables_in(dim: Expr) -> list[Var]:
    """The variables that a scalar expression reads."""
    return [item for item in walk(dim) if isinstance(item, Var)]


def restrict(ty: Any, known: Dims) -> Any:
    """`ty` in terms of the `known` dimensions. A shape that needs any other is forgotten."""
    kind = type(ty)
    if kind is TensorType:
        shape = ty.shape
        if shape is None:
            return ty
        dims = _restricted_dims(shape.values, known) if type(shape) is ShapeExpr else None
        if dims is None:
            return TensorType(None, ty.dtype, ty.ndim, ty.vdevice)
        return (
            ty
            if dims is shape.values
            else TensorType(ShapeExpr(dims), ty.dtype, ty.ndim, ty.vdevice)
        )
    if kind is TupleType:
        fields = tuple([restrict(field, known) for field in ty.fields])
        return (
            ty if all(a is b for a, b in zip(fields, ty.fields, strict=True)) else TupleType(fields)
        )
    if kind is ShapeType and ty.values is not None:
        dims = _restricted_dims(ty.values, known)
        return ty if dims is ty.values else ShapeType(dims, ty.ndim)
    if kind is DTensorType:
        return DTensorType(restrict(ty.tensor_ty, known), ty.device_mesh, ty.placement)
    return ty


def _restricted_dims(dims: tuple[Expr, ...], known: Dims) -> tuple[Expr, ...] | None:
    result = dims
    for axis, dim in enumerate(dims):
        if type(dim) is IntImm:
            continue
        new = known.get(id(dim))
        if new is None:
            used = variables_in(dim)
            if any(id(variable) not in known for variable in used):
                return None
            changes = {id(v): known[id(v)] for v in used if known[id(v)] is not v}
            new = replaced(dim, changes) if changes else dim
        if new is not dim:
            result = (*result[:axis], simplify(new), *result[axis + 1 :])
    return result
