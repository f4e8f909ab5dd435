"""What Python's operators build for tensors. As in TVM, `==` and `!=` build nothing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...display.diagnostics import error
from ...expr import Call, Expr
from ...numbers.convert import python_number
from ..constants import const
from ..types import TensorType
from . import binary, linear, unary


def _like(value: object, tensor: Any) -> Any:
    """A Python number as a constant with the dtype of the other operand."""
    number = None if isinstance(value, Expr) else python_number(value)
    if number is None:
        return value
    dtype = tensor.ty.dtype
    if dtype is None or (isinstance(number, float) and not dtype.is_float):
        message = f"this number cannot take the tensor's dtype, which is {dtype or 'unknown'}"
        problem = error("dtype-mismatch", message).about(value)
        raise problem.help("convert the tensor with `R.astype`")
    return const(number, dtype)


def _infix(function: Callable[[Expr, Expr], Call]) -> Callable[[Any, Any], Call]:
    return lambda left, right: function(_like(left, right), _like(right, left))


def _true_divide(left: Expr, right: Expr) -> Call:
    quotient = binary.divide(left, right)
    dtype = getattr(quotient.ty, "dtype", None)
    if dtype is not None and not dtype.is_float:
        raise error("integer-division", "`/` is ambiguous for tensors of integers").help(
            "use `//` to round down, `R.divide` to round towards zero, or `R.astype` for a float"
        )
    return quotient


def _remainder(left: Expr, right: Expr) -> Call:
    """TVM builds `R.mod`, which is Python's `%` only where no operand can be negative."""
    dtype = getattr(left.ty, "dtype", None)
    is_unsigned = dtype is not None and dtype.kind in ("uint", "bool")
    return (binary.mod if is_unsigned else binary.floor_mod)(left, right)


_INFIX: dict[str, Callable[[Expr, Expr], Call]] = {
    "+": binary.add,
    "-": binary.subtract,
    "*": binary.multiply,
    "/": _true_divide,
    "//": binary.floor_divide,
    "%": _remainder,
    "**": binary.power,
    "@": linear.matmul,
    "&": binary.bitwise_and,
    "|": binary.bitwise_or,
    "^": binary.bitwise_xor,
    "<<": binary.left_shift,
    ">>": binary.right_shift,
    "<": binary.less,
    "<=": binary.less_equal,
    ">": binary.greater,
    ">=": binary.greater_equal,
}
TensorType.operators.update({symbol: _infix(function) for symbol, function in _INFIX.items()})
TensorType.operators.update(
    {
        "neg": unary.negative,
        "pos": lambda tensor: tensor,
        "abs": unary.abs,
        "~": unary.bitwise_not,
        "astype": unary.astype,
    }
)
TensorType.operators.advice = {
    "==": "use `R.equal` to compare elements",
    "!=": "use `R.not_equal` to compare elements",
}
