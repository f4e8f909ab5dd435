"""Element-wise operators of two or three operands, which broadcast."""

from __future__ import annotations

from typing import Any, Protocol

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr
from ...types import BOOL, PrimType
from ..calls import narrow_operand
from ..op import Args, tensor_of
from ..types import TensorType, dims_text, tensor_type
from .arrays import Array, Reference, computing, divides_floats, moving, np, quotient, require_shape
from .rules import (
    agreed_device,
    broadcast,
    broadcast_all,
    broadcast_rank,
    combined_dtype,
    common_device,
    common_dtype,
    described,
    extents,
    same_dims,
)


class Binary(Protocol):
    def __call__(self, x1: Expr, x2: Expr) -> Call: ...


def _as_tensor(operand: Expr) -> TensorType:
    ty = operand.ty
    return tensor_type((), ty) if type(ty) is PrimType else tensor_of(operand)


def _arithmetic_type(args: Args, attrs: Attrs, compares: bool = False) -> Any:
    a, b = args[0].ty, args[1].ty
    if type(a) is not TensorType or type(b) is not TensorType:
        if type(a) is PrimType and type(b) is PrimType:
            return BOOL if compares else combined_dtype(*map(_as_tensor, args))
        a, b = map(_as_tensor, args)
    dtype = BOOL if compares else combined_dtype(a, b)
    vdevice = a.vdevice if a.vdevice is b.vdevice else common_device(a, b)
    left, right = a.dims, b.dims
    if left is None or right is None:
        shape = a.shape if a.shape is b.shape else None
        return TensorType(shape, dtype, broadcast_rank((a, b)), vdevice)
    dims = broadcast(left, right)
    like = a if dims is left else b
    if (
        dims is not None
        and dims is extents(like)
        and like.dtype is dtype
        and like.vdevice is vdevice
    ):
        return like
    return described(dims, max(a.ndim, b.ndim), dtype, vdevice)


def _comparison_type(args: Args, attrs: Attrs) -> Any:
    return _arithmetic_type(args, attrs, compares=True)


def _binary(
    name: str, doc: str, meaning: Reference | None = None, compares: bool = False
) -> Binary:
    """Without a `meaning`, it is NumPy's function of the same name."""
    rule = _comparison_type if compares else _arithmetic_type
    op = computing(name, rule, meaning or (lambda a, b: getattr(np, name)(a, b)))

    def function(x1: Expr, x2: Expr) -> Call:
        if isinstance(x1, Expr) and isinstance(x2, Expr):
            return op.call((x1, x2))
        return op.call((narrow_operand(x1), narrow_operand(x2)))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def _floor_divide(a: Array, b: Array) -> Array:
    return np.floor(np.divide(a, b)) if divides_floats(a, b) else np.floor_divide(a, b)


def _floor_mod(a: Array, b: Array) -> Array:
    return a - _floor_divide(a, b) * b


def _mod(a: Array, b: Array) -> Array:
    divides_floats(a, b)
    return np.fmod(a, b)


def _power(a: Array, b: Array) -> Array:
    if np.result_type(a, b).kind != "i":
        return np.power(a, b)
    # A negative power is rounded towards zero, which leaves something only of 1 and -1.
    return np.power(a, np.abs(b)) * ((np.asarray(b) >= 0) | (np.abs(a) == 1))


add = _binary("add", "`x1 + x2`. Integers wrap around.")
subtract = _binary("subtract", "`x1 - x2`. Integers wrap around.")
multiply = _binary("multiply", "`x1 * x2`. Integers wrap around.")
divide = _binary("divide", "`x1 / x2`. Integers are rounded towards zero.", quotient)
floor_divide = _binary("floor_divide", "`x1 / x2`, rounded down.", _floor_divide)
mod = _binary("mod", "The remainder of a division, with the sign of `x1`.", _mod)
floor_mod = _binary("floor_mod", "The remainder of a division, with the sign of `x2`.", _floor_mod)
power = _binary("power", "`x1` to the power `x2`.", _power)
atan2 = _binary("atan2", "The angle of the point `(x2, x1)`.")
log_add_exp = _binary("log_add_exp", "`log(exp(x1) + exp(x2))`.", lambda a, b: np.logaddexp(a, b))
maximum = _binary("maximum", "The larger of each pair of elements.")
minimum = _binary("minimum", "The smaller of each pair of elements.")
logical_and = _binary("logical_and", "Whether both elements are true.")
logical_or = _binary("logical_or", "Whether either element is true.")
logical_xor = _binary("logical_xor", "Whether exactly one of two elements is true.")
bitwise_and = _binary("bitwise_and", "`x1 & x2`.")
bitwise_or = _binary("bitwise_or", "`x1 | x2`.")
bitwise_xor = _binary("bitwise_xor", "`x1 ^ x2`.")
left_shift = _binary("left_shift", "`x1 << x2`.")
right_shift = _binary("right_shift", "`x1 >> x2`. Signed integers keep their sign.")
equal = _binary("equal", "`x1 == x2`, element by element.", compares=True)
not_equal = _binary("not_equal", "`x1 != x2`, element by element.", compares=True)
less = _binary("less", "`x1 < x2`, element by element.", compares=True)
less_equal = _binary("less_equal", "`x1 <= x2`, element by element.", compares=True)
greater = _binary("greater", "`x1 > x2`, element by element.", compares=True)
greater_equal = _binary("greater_equal", "`x1 >= x2`, element by element.", compares=True)


def _shared_shape(types: list[TensorType]) -> Expr | None:
    shape = types[0].shape
    return shape if all(ty.shape is shape for ty in types) else None


def _where_type(args: Args, attrs: Attrs) -> TensorType:
    condition, *choices = types = list(map(tensor_of, args))
    if condition.dtype is not None and condition.dtype is not BOOL:
        message = f"the condition must hold booleans, not {condition.dtype}"
        raise error("dtype-mismatch", message).about(args[0])
    dtype, vdevice, ndim = combined_dtype(*choices), agreed_device(types), broadcast_rank(types)
    dims = broadcast_all(map(extents, (*choices, condition)))
    if dims is None:
        return TensorType(_shared_shape(types), dtype, ndim, vdevice)
    return tensor_type(dims, dtype, vdevice)


_WHERE = moving("where", _where_type, lambda condition, a, b: np.where(condition, a, b))


def where(condition: Expr, x1: Expr, x2: Expr) -> Call:
    """`x1` where `condition` holds, and `x2` elsewhere. All three broadcast."""
    return _WHERE.call((condition, x1, x2))


def _fma_type(args: Args, attrs: Attrs) -> TensorType:
    types = list(map(tensor_of, args))
    dtype, vdevice = common_dtype(types), agreed_device(types)
    ranks = {ty.ndim for ty in types if ty.ndim >= 0}
    if len(ranks) > 1:
        raise error("wrong-rank", f"the operands must have one rank, not {sorted(ranks)}")
    shapes = [dims for dims in map(extents, types) if dims is not None]
    if len(shapes) < len(types):
        return TensorType(_shared_shape(types), dtype, max(ranks, default=-1), vdevice)
    if not all(same_dims(shapes[0], dims) for dims in shapes):
        shown = ", ".join(map(dims_text, shapes))
        raise error("shape-mismatch", f"the operands must have one shape, not {shown}")
    return tensor_type(shapes[0], dtype, vdevice)


def _fma(a: Array, b: Array, c: Array) -> Array:
    require_shape(b, a.shape, "x2")
    require_shape(c, a.shape, "x3")
    return a * b + c


_FMA = computing("ewise_fma", _fma_type, _fma)


def ewise_fma(x1: Expr, x2: Expr, x3: Expr) -> Call:
    """`x1 * x2 + x3`, for three tensors of one shape."""
    return _FMA.call((x1, x2, x3))
