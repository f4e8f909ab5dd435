"""`T.int32` and its kin: annotations, constants, casts and new variables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from ...ir.display.diagnostics import error
from ...ir.expr import IntImm, Var, describe
from ...ir.numbers.arith import to_type
from ...ir.numbers.convert import const
from ...ir.tirx.ops import TENSOR_MAP
from ...ir.types import HANDLE, NARROW_FLOATS, VOID, PointerType, PrimType, Type, prim_type
from ..meta import as_text
from .builder import new_variable

__all__ = [
    "Ptr", "TensorMap", "bf16", "bfloat16", "bool", "boolean", "buffer_var", "f16", "f32", "f64",
    "float16", "float32", "float64", "handle", "i8", "i16", "i32", "i64", "int8", "int16", "int32",
    "int64", "ptr", "u8", "u16", "u32", "u64", "uint8", "uint16", "uint32", "uint64", "var", "void",
]  # fmt: skip

_VECTOR_LANES = ("2", "4", "8", "16", "32", "64")


class LocalArray:
    """The annotation `T.float32[3]`."""

    __slots__ = ("dtype", "shape")

    def __init__(self, dtype: PrimType, shape: Any) -> None:
        self.dtype = dtype
        self.shape = shape


class Scalar:
    """Calling a subclass gives a constant, a cast or, with no argument, a new variable."""

    ty: ClassVar[PrimType]
    dtype: ClassVar[str]
    when_parsing: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        cls.dtype = cls.__name__
        cls.ty = ty = prim_type(cls.dtype)
        largest = (1 << ty.bits - 1) - 1 if ty.is_integer and ty.lanes == 1 else -1

        def when_parsing(expr: object = None) -> Any:
            """The commonest call of all, without the cost of calling a class."""
            if type(expr) is int and 0 <= expr <= largest:
                return IntImm.unchecked(expr, ty)
            return const(expr, ty) if type(expr) is float else cls(expr)

        cls.when_parsing = when_parsing

    def __new__(cls, expr: object = None) -> Any:
        if expr is None:
            return Var.unchecked("", cls.ty)
        if isinstance(expr, str):
            try:
                return const(float(expr), cls.ty)
            except ValueError:
                problem = error("bad-operand", f"{expr[:40]!r} is not a number").about(expr)
                raise problem.help('the special values are "inf", "-inf" and "nan"') from None
        return to_type(expr, cls.ty)

    def __class_getitem__(cls, shape: object) -> Any:
        return LocalArray(cls.ty, shape)


# fmt: off
if TYPE_CHECKING:
    from .dtype_names import (
        bfloat16,
        bool,
        float16,
        float32,
        float64,
        int8,
        int16,
        int32,
        int64,
        uint8,
        uint16,
        uint32,
        uint64,
        void,
    )
else:
    class bool(Scalar): ...
    class void(Scalar): ...
    class int8(Scalar): ...
    class int16(Scalar): ...
    class int32(Scalar): ...
    class int64(Scalar): ...
    class uint8(Scalar): ...
    class uint16(Scalar): ...
    class uint32(Scalar): ...
    class uint64(Scalar): ...
    class bfloat16(Scalar): ...
    class float16(Scalar): ...
    class float32(Scalar): ...
    class float64(Scalar): ...
# fmt: on


boolean = bool
i8, i16, i32, i64 = int8, int16, int32, int64
u8, u16, u32, u64 = uint8, uint16, uint32, uint64
bf16, f16, f32, f64 = bfloat16, float16, float32, float64

_made: dict[str, type[Scalar]] = {}


def rare_dtype(name: str) -> type[Scalar] | None:
    """The constructor of a vector type or a narrow float, made when it is first asked for."""
    element, _, lanes = name.rpartition("x")
    if lanes not in _VECTOR_LANES:
        element = name
    usual = getattr(globals().get(element), "dtype", None) == element not in ("void", "handle")
    if not usual and element not in NARROW_FLOATS:
        return None
    return _made.get(name) or _made.setdefault(name, type(name, (Scalar,), {}))


def _pointer(dtype: object = None, storage_scope: str = "global") -> Any:
    """A pointer: untyped as the annotation `T.handle`, typed as `T.handle("float32")`."""
    if dtype in ("TensorMap", "tensormap", "CUtensorMap", "cuTensorMap"):
        return TensorMap()
    element = VOID if dtype is None else prim_type(dtype)
    return Var("", PointerType(element, as_text(storage_scope, "a scope")))


if TYPE_CHECKING:
    handle = _pointer
else:

    class handle:
        __doc__ = _pointer.__doc__
        dtype = "handle"

        def __new__(cls, dtype=None, storage_scope="global"):
            return _pointer(dtype, storage_scope)

        def __class_getitem__(cls, arguments):
            return cls(*arguments) if isinstance(arguments, tuple) else cls(arguments)


Ptr = ptr = buffer_var = handle


def TensorMap() -> Var:
    """A pointer to a CUDA tensor map."""
    return Var("", PointerType(TENSOR_MAP))


def var(dtype: object, name: str = "") -> Var:
    """A new variable. `T.int32()` is the usual spelling."""
    is_handle = isinstance(dtype, str) and dtype == "handle"
    return new_variable(as_text(name, "a name"), HANDLE if is_handle else prim_type(dtype))


def as_type(annotation: object) -> Any:
    """The type that an annotation stands for."""
    if isinstance(annotation, Type):
        return annotation
    if isinstance(annotation, Var) or (
        isinstance(annotation, type) and issubclass(annotation, Scalar)
    ):
        return annotation.ty
    if annotation is handle or annotation is TensorMap:
        return annotation().ty
    builtin = getattr(annotation, "__wrapped__", annotation)
    advice = {"int": "`T.int32`", "float": "`T.float32`", "bool": "`T.bool`"}.get(
        getattr(builtin, "__name__", ""), '`T.Buffer(shape, "float32")`, `T.int32` or `T.handle`'
    )
    found = f"`{builtin.__name__}`" if isinstance(builtin, type) else describe(annotation)
    problem = error("bad-annotation", f"{found} is not a type of tirx").about(annotation)
    raise problem.help(f"use {advice}")
