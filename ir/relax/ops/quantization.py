"""Converting between floats and their quantized form."""

from __future__ import annotations

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr
from ...numbers.convert import LARGEST_FLOAT, integer_range
from ...types import PrimType
from ..op import Args, TypeRule, tensor_of
from ..types import TensorType
from .arguments import DType, integer, required_dtype
from .arrays import Array, along, computing, np
from .rules import agree, axis_of, is_one, of_known_rank, of_rank_at_least, with_dtype

_FLOATS = ("float16", "float32")
_SMALL_INTEGERS = ("int8", "uint8", "int16", "uint16")
_SMALL_FLOATS = ("float8_e4m3fn", "float8_e5m2")
_ZERO_POINTS = (*_SMALL_INTEGERS, "int32", "uint32", "float16")


def _check_dtype(dtype: PrimType | None, name: str, allowed: tuple[str, ...]) -> None:
    if dtype is not None and dtype.dtype not in allowed:
        raise error("dtype-mismatch", f"`{name}` must be one of {', '.join(allowed)}, not {dtype}")


def _rule(inputs: tuple[str, ...], outputs: tuple[str, ...]) -> TypeRule:
    def infer(args: Args, attrs: Attrs) -> TensorType:
        data, scale, zero_point = types = list(map(tensor_of, args))
        _check_dtype(attrs["out_dtype"], "out_dtype", outputs)
        if any(ty.dtype is None for ty in types):
            return with_dtype(data, None)
        _check_dtype(data.dtype, "data", inputs)
        _check_dtype(scale.dtype, "scale", _FLOATS)
        _check_dtype(zero_point.dtype, "zero_point", _ZERO_POINTS)
        # TVM takes the last axis of a scalar, too.
        axis = axis_of(attrs["axis"], max(of_known_rank(data, "data").ndim, 1))
        for name, ty in (("scale", scale), ("zero_point", zero_point)):
            if ty.dims and not all(map(is_one, ty.dims)) and data.dims is not None:
                of_rank_at_least(data, "data", 1)
                what = f"the extents of the axis and of `{name}`"
                agree(data.dims[axis], ty.dims[0], what, surely=True)
        return with_dtype(data, attrs["out_dtype"])

    return infer


def _per_channel(parameter: Array, x: Array, axis: int) -> Array:
    if parameter.size == 1:
        return parameter.reshape(())
    return np.broadcast_to(along(parameter, axis, x.ndim), x.shape)


def _quantize(x: Array, scale: Array, zero_point: Array, out_dtype: PrimType, axis: int) -> Array:
    scaled = x / _per_channel(scale, x, axis)
    offset = _per_channel(zero_point, x, axis).astype(np.float32)
    if out_dtype.is_float:
        largest = LARGEST_FLOAT[out_dtype.dtype]
        return np.clip(scaled + offset, -largest, largest)
    return np.clip(np.rint(scaled) + offset, *integer_range(out_dtype))


def _dequantize(x: Array, scale: Array, zero_point: Array, out_dtype: PrimType, axis: int) -> Array:
    exact = np.float32 if "f" in (x.dtype.kind, zero_point.dtype.kind) else np.int32
    steps = x.astype(exact) - _per_channel(zero_point, x, axis).astype(exact)
    largest = LARGEST_FLOAT[out_dtype.dtype]
    return np.clip(steps.astype(np.float32) * _per_channel(scale, x, axis), -largest, largest)


_QUANTIZE = computing("quantize", _rule(_FLOATS, _SMALL_INTEGERS + _SMALL_FLOATS), _quantize)
_DEQUANTIZE = computing(
    "dequantize", _rule((*_SMALL_INTEGERS, "int32", *_SMALL_FLOATS, *_FLOATS), _FLOATS), _dequantize
)


def _attrs(axis: int, out_dtype: DType) -> dict[str, object]:
    return {"out_dtype": required_dtype(out_dtype, "out_dtype"), "axis": integer(axis, "axis")}


def quantize(
    data: Expr, scale: Expr, zero_point: Expr, axis: int = -1, out_dtype: DType = "int8"
) -> Call:
    """`round(data / scale) + zero_point`, saturated. Parameters are scalars or run along `axis`."""
    return _QUANTIZE.call((data, scale, zero_point), _attrs(axis, out_dtype))


def dequantize(
    data: Expr, scale: Expr, zero_point: Expr, axis: int = -1, out_dtype: DType = "float32"
) -> Call:
    """`(data - zero_point) * scale`. The parameters are scalars or run along `axis`."""
    return _DEQUANTIZE.call((data, scale, zero_point), _attrs(axis, out_dtype))
