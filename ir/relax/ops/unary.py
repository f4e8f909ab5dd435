"""Element-wise operators of one tensor."""

from __future__ import annotations

import math
from functools import cache
from typing import Protocol

from ...data import Attrs
from ...expr import Call, Expr
from ...numbers.numpy_dtypes import numpy_dtype
from ...types import BOOL
from ..op import Args, TypeRule, tensor_of
from ..types import TensorType
from .arguments import DType, Scalar, required_dtype, scalar
from .arrays import Array, Reference, computing, is_float, np
from .rules import float_type, same_type, with_dtype

_ERF_STEPS = 128
"""Points per unit in the table of erf."""
_ERF_END = 6
"""From here on, erf is 1 in float64."""


class Unary(Protocol):
    def __call__(self, x: Expr) -> Call: ...


def _unary(name: str, doc: str, rule: TypeRule, meaning: Reference | None = None) -> Unary:
    """Without a `meaning`, it is NumPy's function of the same name."""
    op = computing(name, rule, meaning or (lambda x: getattr(np, name)(x)))

    def function(x: Expr) -> Call:
        return op.call((x,))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _test_type(args: Args, attrs: Attrs) -> TensorType:
    return with_dtype(tensor_of(args[0]), BOOL)


def _rounding(name: str) -> Reference:
    return lambda x: getattr(np, name)(x) if is_float(x) else x


@cache
def _erf_series() -> list[Array]:
    """Taylor coefficients at each point. The derivatives are Hermite polynomials times a bell."""
    points = np.arange(_ERF_END * _ERF_STEPS + 1) / _ERF_STEPS
    bell = 2 / math.sqrt(math.pi) * np.exp(-points * points)
    series = [np.array([math.erf(point) for point in points])]
    previous, hermite = 0.0, 1.0
    for order in range(7):
        series.append(bell * hermite / math.factorial(order + 1))
        previous, hermite = hermite, -2 * (points * hermite + order * previous)
    return series


def error_function(x: Array) -> Array:
    """erf, to the precision of `x`, from a short series about the nearest point of a table."""
    size = np.minimum(np.abs(x), _ERF_END).astype(np.float64)
    nearest = np.rint(np.nan_to_num(size) * _ERF_STEPS).astype(np.intp)
    offset = size - nearest / _ERF_STEPS
    total = 0.0
    for coefficients in reversed(_erf_series()[: 8 if x.itemsize == 8 else 4]):
        total = total * offset + coefficients[nearest]
    return np.copysign(total, x)


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


abs = _unary("abs", "The absolute value.", same_type)
acos = _unary("acos", "The inverse cosine.", float_type)
acosh = _unary("acosh", "The inverse hyperbolic cosine.", float_type)
asin = _unary("asin", "The inverse sine.", float_type)
asinh = _unary("asinh", "The inverse hyperbolic sine.", float_type)
atan = _unary("atan", "The inverse tangent.", float_type)
atanh = _unary("atanh", "The inverse hyperbolic tangent.", float_type)
bitwise_not = _unary("bitwise_not", "`~x`.", same_type)
ceil = _unary("ceil", "Round up.", same_type, _rounding("ceil"))
cos = _unary("cos", "The cosine.", float_type)
cosh = _unary("cosh", "The hyperbolic cosine.", float_type)
erf = _unary("erf", "The error function.", float_type, error_function)
exp = _unary("exp", "The exponential.", float_type)
floor = _unary("floor", "Round down.", same_type, _rounding("floor"))
isfinite = _unary("isfinite", "Whether an element is neither infinite nor NaN.", _test_type)
isinf = _unary("isinf", "Whether an element is infinite.", _test_type)
isnan = _unary("isnan", "Whether an element is NaN.", _test_type)
log = _unary("log", "The natural logarithm.", float_type)
logical_not = _unary("logical_not", "Whether an element is false.", same_type)
negative = _unary("negative", "`-x`. Integers wrap around.", same_type)
round = _unary("round", "Round to the nearest integer, ties to even.", same_type, _rounding("rint"))
rsqrt = _unary("rsqrt", "`1 / sqrt(x)`.", float_type, lambda x: 1 / np.sqrt(x))
sigmoid = _unary("sigmoid", "`1 / (1 + exp(-x))`.", float_type, logistic)
sign = _unary("sign", "-1, 0 or 1, by the sign of an element.", same_type)
sin = _unary("sin", "The sine.", float_type)
sinh = _unary("sinh", "The hyperbolic sine.", float_type)
sqrt = _unary("sqrt", "The square root.", float_type)
square = _unary("square", "`x * x`.", same_type)
tan = _unary("tan", "The tangent.", float_type)
tanh = _unary("tanh", "The hyperbolic tangent.", float_type)
trunc = _unary("trunc", "Round towards zero.", same_type, _rounding("trunc"))


def _clip(x: Array, low: float, high: float) -> Array:
    return np.clip(np.clip(x, None, high), low, None)


_CLIP = computing("clip", same_type, _clip)


def clip(x: Expr, min: Scalar, max: Scalar) -> Call:
    """Limit each element to the range from `min` to `max`."""
    return _CLIP.call((x, scalar(min, "min"), scalar(max, "max")))


def _astype_type(args: Args, attrs: Attrs) -> TensorType:
    return with_dtype(tensor_of(args[0]), attrs["dtype"])


def _astype(x: Array, dtype: DType) -> Array:
    return x.astype(numpy_dtype(dtype))


_ASTYPE = computing("astype", _astype_type, _astype)
_WRAP_PARAM = computing("wrap_param", _astype_type, _astype)


def astype(x: Expr, dtype: DType) -> Call:
    """Convert each element. Floats become integers by rounding towards zero."""
    return _ASTYPE.call((x,), {"dtype": required_dtype(dtype)})


def wrap_param(data: Expr, dtype: DType = "float32") -> Call:
    """Convert a model's parameter to `dtype`."""
    return _WRAP_PARAM.call((data,), {"dtype": required_dtype(dtype)})
