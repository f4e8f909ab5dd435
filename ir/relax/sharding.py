"""Tensor operators on distributed tensors: an axis that reaches the result stays sharded."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..algebra.simplify import provably_equal
from ..data import Attrs
from ..display.diagnostics import error
from ..expr import IntImm, Var
from .types import DTensorType, TensorType

_Axes = dict[int, int]
"""For the axes of an operand that reach the result, the result's axes."""
_AxisRule = Callable[[int, Sequence[Any], Sequence[Any], Attrs], _Axes]
"""From the operand's position, all the operands' extents, the result's, and the attributes."""


def _aligned(dims: Sequence[Any], result: Sequence[Any]) -> _Axes:
    shift = len(result) - len(dims)
    return {k: k + shift for k, dim in enumerate(dims) if provably_equal(dim, result[k + shift])}


def _elementwise(which: int, shapes: Sequence[Any], result: Sequence[Any], attrs: Attrs) -> _Axes:
    return _aligned(shapes[which], result)


def _matmul(which: int, shapes: Sequence[Any], result: Sequence[Any], attrs: Attrs) -> _Axes:
    dims = shapes[which]
    batch = max(*map(len, shapes), 2) - 2
    axes = _aligned(dims[:-2], result[:batch])
    shared = max(*map(len, shapes)) - min(map(len, shapes))  # As in TVM, both must have the axis.
    axes = {axis: new for axis, new in axes.items() if new >= shared}
    if len(dims) > 1:
        axes[len(dims) - 2 + which] = len(result) - 1 if which else batch
    return axes


def _permutation(which: int, shapes: Sequence[Any], result: Sequence[Any], attrs: Attrs) -> _Axes:
    order = attrs["axes"] or range(len(result))[::-1]
    return {axis % len(result): position for position, axis in enumerate(order)}


def _reduction(which: int, shapes: Sequence[Any], result: Sequence[Any], attrs: Attrs) -> _Axes:
    rank = len(shapes[0])
    gone = range(rank) if attrs["axis"] is None else [axis % rank for axis in attrs["axis"]]
    kept = [axis for axis in range(rank) if axis not in gone]
    return {axis: axis if attrs["keepdims"] else k for k, axis in enumerate(kept)}


def _softmax(which: int, shapes: Sequence[Any], result: Sequence[Any], attrs: Attrs) -> _Axes:
    return {axis: axis for axis in range(len(result)) if axis != attrs["axis"] % len(result)}


def _reshape(which: int, shapes: Sequence[Any], result: Sequence[Any], attrs: Attrs) -> _Axes:
    """Axes correspond where they start equally many elements. As in TVM, no first axis does."""
    old, axes = shapes[0], {}
    if any(type(dim) is not IntImm for dim in (*old, *result)):
        return {}
    i, j, before, after = len(old), len(result), 1, 1
    while i and j:
        if before == after and i < len(old) and j < len(result):
            axes[i] = j
        step_old, step_new = before <= after, after <= before
        i, j = i - step_old, j - step_new
        before *= old[i].value if step_old else 1
        after *= result[j].value if step_new else 1
    return axes


_ELEMENTWISE = """
abs acos acosh add asin asinh atan atanh bitwise_and bitwise_not bitwise_or bitwise_xor ceil cos
cosh divide equal erf exp floor floor_divide floor_mod greater greater_equal isfinite isinf isnan
left_shift less less_equal log logical_and logical_not logical_or logical_xor maximum minimum mod
multiply negative nn.gelu nn.gelu_tanh nn.relu nn.silu not_equal power right_shift round rsqrt
sigmoid sign sin sinh sqrt square subtract tan tanh
"""
_RULES: dict[str, _AxisRule] = {
    **dict.fromkeys(_ELEMENTWISE.split(), _elementwise),
    **dict.fromkeys(("max", "mean", "min", "prod", "std", "sum", "variance"), _reduction),
    "matmul": _matmul,
    "nn.softmax": _softmax,
    "permute_dims": _permutation,
    "reshape": _reshape,
}


def is_sharded_call(name: str, args: Sequence[Any]) -> bool:
    """Whether the operator `name` takes distributed tensors, and is given one."""
    return name in _RULES and any(type(arg.ty) is DTensorType for arg in args)


def sharded_type(
    name: str, infer: Callable[[Any, Attrs], TensorType], args: Sequence[Any], attrs: Attrs
) -> DTensorType:
    """The type of such a call. `infer` is the operator's rule for whole tensors."""
    spread = [arg.ty for arg in args if type(arg.ty) is DTensorType]
    mesh = spread[0].device_mesh
    if len(spread) < len(args) - (name == "reshape"):
        raise error("bad-operand", "either every operand is distributed, or none is")
    if any(ty.device_mesh != mesh for ty in spread):
        raise error("bad-device", "the operands are on different device meshes")
    whole = [Var("", ty.tensor_ty) for ty in spread]
    result = infer((*whole, *args[len(whole) :]), attrs)
    shapes = [ty.tensor_ty.dims for ty in spread]
    if result.dims is None or any(dims is None for dims in shapes):
        raise error("bad-shape", "the extents of distributed tensors must be known")
    placement = ["R"] * len(mesh.shape)
    for which, ty in enumerate(spread):
        axes = _RULES[name](which, shapes, result.dims, attrs)
        for position, part in enumerate(ty.placement.split(", ")):
            if part != "R" and (axis := axes.get(int(part[2:-1][:9]))) is not None:
                placement[position] = f"S[{axis}]"
    return DTensorType(result, mesh, ", ".join(placement))
