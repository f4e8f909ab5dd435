"""`R.Tensor` and the other types, as scripts write them."""

from __future__ import annotations

import typing
from collections.abc import Sequence

from ...ir import target
from ...ir.display.diagnostics import error, warning
from ...ir.expr import Expr, IntImm, TupleType, Var, describe
from ...ir.relax.distributed import DeviceMesh, checked_placement
from ...ir.relax.op import as_dim, as_dtype, as_shape, as_type
from ...ir.relax.types import (
    ANY,
    UNKNOWN_RANK,
    AnyType,
    DTensorType,
    FuncType,
    ShapeExpr,
    ShapeType,
    TensorType,
)
from ...ir.target import VDevice
from ...ir.types import HANDLE, INT64, prim_type
from ...parser import Deferred, deferred, watch_importers
from .dialect import RelaxDialect

_Value = typing.Any
_F = typing.TypeVar("_F")


def _usable_bare(function: _F) -> _F:
    """Let `R.Tensor` alone mean `R.Tensor()`."""
    function.is_type_constructor = True  # type: ignore[attr-defined]
    return function


def dimensions(values: Sequence[_Value]) -> tuple[Expr, ...]:
    """Extents from integers, expressions, `TypeVar`s and strings such as "n * 2"."""
    dims: list[Expr] = []
    for value in values:
        if type(value) is int and 0 <= value <= 0x7FFFFFFF:
            dims.append(IntImm.unchecked(value, INT64))
        elif type(value) is Var and value.ty is INT64:
            dims.append(value)
        elif isinstance(value, Expr):
            dims.append(as_dim(value))
        else:
            dims.append(as_dim(RelaxDialect.active("this dimension").dimension(value)))
    return tuple(dims)


def _rank(ndim: _Value, known: int = UNKNOWN_RANK) -> int:
    if type(ndim) is not int or not UNKNOWN_RANK <= ndim < 1 << 16:
        raise error("bad-annotation", "`ndim` must be a rank, or -1 if it is unknown").about(ndim)
    if UNKNOWN_RANK not in (ndim, known) and ndim != known:
        raise error("wrong-rank", f"the shape has rank {known}, but `ndim` is {ndim}").about(ndim)
    return max(ndim, known)


def _global_infos(key: str) -> Sequence[_Value]:
    module = RelaxDialect.active("this name").enclosing_module
    return module.global_infos.get(key, ()) if module else ()


def find_vdevice(name: _Value) -> VDevice:
    """The module's virtual device called "llvm", "cuda:1" or "vdevice:2"."""
    if isinstance(name, VDevice):
        return name
    if not isinstance(name, str):
        message = f"expected a virtual device or its name, found {describe(name)}"
        raise error("bad-device", message).about(name)
    return target.find_vdevice({"vdevice": _global_infos("vdevice")}, name)


def _stated_vdevice(name: _Value) -> VDevice | None:
    """As in TVM, a type drops a kind of device that is not among those of its module."""
    if isinstance(name, str) and (listed := _global_infos("vdevice")):
        kinds = {item.target.kind for item in listed if isinstance(item, VDevice)}
        if (kind := name.partition(":")[0]) not in (*kinds, "vdevice"):
            message = f"the module has no virtual device `{kind[:60]}`, so this type has none"
            warning("bad-device", message).about(name).suggest(kind, kinds).issue()
            return None
    return find_vdevice(name)


def find_mesh(name: _Value) -> DeviceMesh:
    """The module's device mesh called, for example, "mesh[0]"."""
    if isinstance(name, DeviceMesh):
        return name
    key, _, index = str(name).removesuffix("]").partition("[")
    found = _global_infos(key)[int(index[:9]) :][:1] if index.isdecimal() else ()
    if not found or not isinstance(found[0], DeviceMesh):
        problem = error("bad-device", "the module has no such device mesh").about(name)
        raise problem.help('list it in `I.module_global_infos({"mesh": [R.device_mesh(...)]})`')
    return found[0]


@_usable_bare
@deferred
def Tensor(
    shape: _Value = None, dtype: _Value = None, vdevice: _Value = None, ndim: int = -1
) -> _Value:
    """A tensor. Whatever is left out is unknown. `R.Tensor("float32")` gives only the dtype."""
    if isinstance(shape, (tuple, list)):
        shape, rank = ShapeExpr.unchecked(dimensions(shape)), len(shape)
    elif shape is None or (isinstance(shape, str) and dtype is None):
        shape, dtype, rank = None, dtype if shape is None else shape, UNKNOWN_RANK
    else:
        rank = as_shape(shape).ty.ndim
    return TensorType.unchecked(
        shape,
        prim_type(dtype) if type(dtype) is str and dtype else as_dtype(dtype or None),
        rank if ndim == -1 else _rank(ndim, rank),
        None if vdevice is None else _stated_vdevice(vdevice),
    )


@deferred
def DTensor(
    shape: _Value = None,
    dtype: _Value = None,
    device_mesh: _Value = None,
    placement: str = "",
    ndim: int = -1,
) -> _Value:
    """A tensor that is spread over a mesh of devices."""
    mesh = find_mesh(device_mesh)
    return DTensorType(Tensor(shape, dtype, ndim=ndim), mesh, checked_placement(placement, mesh))


@_usable_bare
@deferred
def Shape(values: _Value = None, ndim: int = -1) -> _Value:
    """A shape, with its extents or only their number."""
    if values is None:
        return ShapeType(None, _rank(ndim))
    if not isinstance(values, tuple | list | ShapeExpr):
        problem = error("bad-shape", f"expected a list of extents, found {describe(values)}")
        raise problem.about(values).help("write `R.Shape([n, 4])` or `R.Shape(ndim=2)`")
    return ShapeType(dimensions(list(values)), _rank(ndim, len(values)))


@_usable_bare
@deferred
def Tuple(*fields: _Value) -> _Value:
    """A tuple whose members have these types."""
    if len(fields) == 1 and isinstance(fields[0], tuple | list):
        fields = tuple(fields[0])
    return RelaxDialect.active("`R.Tuple`").blocks.measured(TupleType(tuple(map(as_type, fields))))


@_usable_bare
@deferred
def Callable(
    params: _Value = None,
    ret: _Value = None,
    purity: bool | None = None,
    derive_func: str | None = None,
) -> _Value:
    """A function. Without `params` it takes anything, and is impure unless it says otherwise."""
    if params is None:
        if derive_func is not None and (ret is not None or not isinstance(derive_func, str)):
            message = "`derive_func` is the name of a rule, and stands in place of `ret`"
            raise error("bad-annotation", message).about(derive_func)
        return FuncType(None, ANY if ret is None else as_type(ret), bool(purity), derive_func)
    types = tuple(map(as_type, params if isinstance(params, tuple | list) else [params]))
    function = FuncType(types, as_type(ret), purity is None or bool(purity))
    return RelaxDialect.active("`R.Callable`").blocks.measured(function)


@_usable_bare
def Any() -> _Value:
    """A value about which nothing is known."""
    return ANY


def Prim(dtype: _Value = None, **removed: _Value) -> _Value:
    """A scalar of this dtype."""
    if removed:
        problem = error("old-spelling", "`R.Prim` takes only a dtype in TVM 0.27")
        raise problem.help('for a symbolic value, write `n: R.Prim("int64")` and use `n` itself')
    return HANDLE if isinstance(dtype, str) and dtype == "handle" else prim_type(dtype)


def is_relax_type(annotation: object) -> bool:
    """Whether it is one of Relax's types, a function above that makes one, or a waiting call."""
    if isinstance(annotation, AnyType | DTensorType | FuncType | ShapeType | TensorType):
        return True
    called = annotation.function if isinstance(annotation, Deferred) else annotation
    makers = Tensor, DTensor, Shape, Tuple, Callable, Any, Prim
    return any(
        called is maker or called is getattr(maker, "__wrapped__", maker) for maker in makers
    )


watch_importers("irloom.script.relax")
