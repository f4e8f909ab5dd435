"""Moving each element of a tensor to where an index map sends it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr, IntImm, Var
from ...numbers.arith import to_type
from ...numbers.scalar import Add, Cast, Div, FloorDiv, FloorMod, Mod, Mul, Sub
from ...tirx.nodes import IndexMap
from ...traversal import children, post_order
from ..op import Args, as_dim, as_expr, tensor_of
from ..types import TensorType
from .arguments import Scalar, bad_argument, scalar
from .arrays import Array, moving, np
from .rules import extent, of_rank, plain, same, with_dims, with_rank

Table = Mapping[type, Callable[[Any, Any], Any]]
Interval = tuple[Any, Any]
"""The first value, and how many follow from there on."""


def _scaled(a: Interval, b: Interval) -> Interval:
    (start, count), factor = (a, b[0]) if same(b[1], 1) else (b, _fixed(a))
    first = start + count - 1 if type(factor) is int and factor < 0 else start
    return first * factor, (count - 1) * (abs(factor) if type(factor) is int else factor) + 1


def _fixed(interval: Interval) -> Any:
    if not same(interval[1], 1):
        raise error("bad-argument", "an index map cannot multiply or divide an index by an index")
    return interval[0]


def _divided(a: Interval, b: Interval) -> Interval:
    """The last block is padded to its full size."""
    divisor, end = _fixed(b), a[0] + a[1]
    return a[0] // divisor, (end - end % -divisor) // divisor - a[0] // divisor


_ON_INTERVALS: Table = {
    Add: lambda a, b: (a[0] + b[0], a[1] + b[1] - 1),
    Sub: lambda a, b: (a[0] - b[0] - b[1] + 1, a[1] + b[1] - 1),
    Mul: _scaled,
    **dict.fromkeys((FloorDiv, Div), _divided),
    **dict.fromkeys((FloorMod, Mod), lambda a, b: (0, _fixed(b))),
}
_ON_ARRAYS: Table = {
    Add: operator.add,
    Sub: operator.sub,
    Mul: operator.mul,
    **dict.fromkeys((FloorDiv, Div), operator.floordiv),
    **dict.fromkeys((FloorMod, Mod), operator.mod),
}


def _mapped(
    index_map: IndexMap, indices: Sequence[Any], table: Table, constant: Callable[[Any], Any]
) -> list[Any]:
    """The new indices for these old ones, in the arithmetic of `table`."""
    values = dict(zip(map(id, index_map.initial_indices), indices, strict=True))
    for index in index_map.final_indices:
        for item in post_order(index, children, values):
            operands = [values[id(part)] for part in children(item)]
            if isinstance(item, IntImm | Var):
                values[id(item)] = constant(item)
            elif type(item) is Cast or type(item) in table:
                values[id(item)] = (
                    operands[0] if type(item) is Cast else table[type(item)](*operands)
                )
            else:
                raise error("bad-argument", "an index map can use only `+`, `-`, `*`, `//` and `%`")
    return [values[id(index)] for index in index_map.final_indices]


def _new_extents(index_map: IndexMap, sizes: Sequence[Any]) -> list[Expr]:
    old = [(0, size) for size in sizes]
    new = _mapped(index_map, old, _ON_INTERVALS, lambda fixed: (plain(as_dim(fixed)), 1))
    if not all(same(start, 0) for start, _ in new):
        raise error("bad-argument", "each index that an index map gives must start at 0")
    return [extent(count) for _, count in new]


def _transform_type(args: Args, attrs: Attrs) -> TensorType:
    ty, index_map, padding = tensor_of(args[0]), attrs["index_map"], attrs["pad_value"]
    of_rank(ty, "x", len(index_map.initial_indices))
    if padding is not None and padding.ty is not ty.dtype:
        raise error("dtype-mismatch", f"`pad_value` is {padding.ty}, unlike the tensor's elements")
    if ty.dims is None:
        return with_rank(ty, len(index_map.final_indices))
    return with_dims(ty, _new_extents(index_map, list(map(plain, ty.dims))))


def _transform(x: Array, index_map: IndexMap, pad_value: Any) -> Array:
    shape = list(map(operator.index, _new_extents(index_map, x.shape)))
    result = np.full(shape, 0 if pad_value is None else pad_value.value, x.dtype)
    places = _mapped(index_map, np.indices(x.shape, sparse=True), _ON_ARRAYS, operator.index)
    result[tuple(np.broadcast_to(place, x.shape) for place in places)] = x
    return result


_TRANSFORM = moving("layout_transform", _transform_type, _transform)


def layout_transform(x: Expr, index_map: IndexMap, pad_value: Scalar | None = None) -> Call:
    """Move each element to where `index_map` sends it. The gaps hold `pad_value`."""
    if not isinstance(index_map, IndexMap):
        raise bad_argument("index_map", "a function such as `lambda i, j: (j, i)`", index_map)
    dtype = ty.dtype if type(ty := as_expr(x).ty) is TensorType else None
    if type(pad_value) in (int, float) and dtype and (dtype.is_float or type(pad_value) is int):
        pad_value = to_type(pad_value, dtype)
    padding = None if pad_value is None else scalar(pad_value, "pad_value")
    return _TRANSFORM.call((x,), {"index_map": index_map, "pad_value": padding})
