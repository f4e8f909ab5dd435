"""The types of Relax. Tuples and scalars have the core's `TupleType` and `PrimType`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..data import Data
from ..expr import Expr, FloatImm, IntImm, TupleType, Var
from ..node import Node, data, definition, node
from ..numbers.scalar import Binary, Cast
from ..types import Operators, PrimType, StringType, Type

UNKNOWN_RANK = -1
FROM_TY_ARGS = "tvm.relax.type.infer_by_ty_args"
"""The `derive_func` of a callee whose result has the types that the call gives."""
AS_VIEW = "tvm.relax.type.infer_view_ty"
"""The `derive_func` of a callee that takes and gives what `R.memory.view` does."""


class AnyType(Data, Type, tag="relax.AnyType"):
    """Nothing is known about the value. `ANY` is the one instance."""

    __slots__ = ()
    operators = Operators("a value of type `R.Any`")

    @classmethod
    def from_parts(cls, *parts: object) -> AnyType:
        return ANY


ANY = AnyType()


@node("relax.ShapeType")
class ShapeType(Node, Type):
    """`values` is None if the extents are unknown, and `ndim` is -1 if their number is too."""

    values: tuple[Expr, ...] | None = None
    ndim: int = UNKNOWN_RANK

    operators = Operators("a shape")


@node("relax.ShapeExpr")
class ShapeExpr(Expr):
    """A shape, given by its int64 extents."""

    values: tuple[Expr, ...]

    @property
    def ty(self) -> ShapeType:
        return ShapeType(self.values, len(self.values), at=self)

    def __len__(self) -> int:
        return len(self.values)

    def __bool__(self) -> bool:
        return True


@node("relax.TensorType")
class TensorType(Node, Type):
    """`shape` is a `ShapeExpr` or a variable of `ShapeType`. What is unknown is None, or -1."""

    shape: Expr | None = None
    dtype: PrimType | None = data(default=None)
    ndim: int = UNKNOWN_RANK
    vdevice: Any = data(default=None)

    operators = Operators("a tensor")

    @property
    def dims(self) -> tuple[Expr, ...] | None:
        """The extents, if they are known."""
        shape = self.shape
        if type(shape) is ShapeExpr:
            return shape.values
        return None if shape is None else shape.ty.values


@node("relax.FuncType")
class FuncType(Node, Type):
    """`params` is None for a callee that takes anything; `derive_func` then types its result."""

    params: tuple[Any, ...] | None = definition()
    ret: Any
    purity: bool = True
    derive_func: str | None = data(default=None)

    operators = Operators("a function")


@node("relax.DTensorType")
class DTensorType(Node, Type):
    """A tensor spread over a `DeviceMesh`. `placement` is written like "S[0], R"."""

    tensor_ty: TensorType
    device_mesh: Any = data()
    placement: str

    operators = Operators("a distributed tensor")


def is_void(ty: Any) -> bool:
    return type(ty) is TupleType and not ty.fields


def tensor_type(dims: Iterable[Expr], dtype: PrimType | None, vdevice: object = None) -> TensorType:
    """The type of a tensor with these int64 extents."""
    values = tuple(dims)
    return TensorType.unchecked(ShapeExpr(values), dtype, len(values), vdevice)


def type_text(ty: Any, depth: int = 6) -> str:
    """A type as a script would write it, shortened for a message."""
    if depth == 0:
        return "..."
    if isinstance(ty, TensorType):
        shape = ty.shape
        parts = [] if shape is None else [dims_text(getattr(shape, "values", shape))]
        if ty.dtype is not None:
            parts.append(f'"{ty.dtype}"' if parts else f'dtype="{ty.dtype}"')
        if shape is None and ty.ndim >= 0:
            parts.append(f"ndim={ty.ndim}")
        if ty.vdevice is not None:
            parts.append(f'vdevice="{ty.vdevice.target.kind}:{ty.vdevice.vdevice_id}"')
        return f"R.Tensor({', '.join(parts)})" if parts else "R.Tensor"
    if isinstance(ty, DTensorType):
        return f'R.D{type_text(ty.tensor_ty)[2:].rstrip(")")}, placement="{ty.placement}")'
    if isinstance(ty, ShapeType):
        if ty.values is not None:
            return f"R.Shape({dims_text(ty.values)})"
        return f"R.Shape(ndim={ty.ndim})" if ty.ndim >= 0 else "R.Shape"
    if isinstance(ty, TupleType):
        return f"R.Tuple({_listed([type_text(field, depth - 1) for field in ty.fields[:9]])})"
    if isinstance(ty, FuncType):
        if ty.params is None:
            return "R.Callable"
        params = _listed([type_text(param, depth - 1) for param in ty.params[:9]])
        return f"R.Callable([{params}], {type_text(ty.ret, depth - 1)}, {ty.purity})"
    if isinstance(ty, PrimType):
        return f'R.Prim("{ty}")'
    return "R.Any" if ty is ANY else "str" if isinstance(ty, StringType) else ty.operators.kind


def _listed(parts: list[str]) -> str:
    return ", ".join([*parts[:8], "..."] if len(parts) > 8 else parts)


def dims_text(dims: Any) -> str:
    """Extents as a tuple, or the name of the variable that holds them, for a message."""
    if isinstance(dims, Expr):
        return dim_text(dims)
    return f"({', '.join(map(dim_text, dims))}{',' if len(dims) == 1 else ''})"


def dim_text(dim: object, depth: int = 0) -> str:
    """One extent, for a message."""
    if isinstance(dim, IntImm | FloatImm):
        return str(dim.value)
    if isinstance(dim, Var):
        return dim.name or "_"
    if isinstance(dim, Cast):
        return dim_text(dim.value, depth + 1)
    if not isinstance(dim, Binary) or depth > 5:
        return "..." if isinstance(dim, Expr) else str(dim)
    a, b = dim_text(dim.a, depth + 1), dim_text(dim.b, depth + 1)
    if not dim.symbol:
        return f"{type(dim).__name__.lower()}({a}, {b})"
    return f"({a} {dim.symbol} {b})" if depth else f"{a} {dim.symbol} {b}"
