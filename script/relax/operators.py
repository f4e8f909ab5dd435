"""The tensor operators at the top level of `R`."""

from collections.abc import Callable
from typing import Any

from ...ir.expr import Call, Expr
from ...ir.relax.ops import index_maps
from ...ir.relax.ops.binary import (
    add,
    atan2,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    divide,
    equal,
    ewise_fma,
    floor_divide,
    floor_mod,
    greater,
    greater_equal,
    left_shift,
    less,
    less_equal,
    log_add_exp,
    logical_and,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    mod,
    multiply,
    not_equal,
    power,
    right_shift,
    subtract,
    where,
)
from ...ir.relax.ops.create import (
    arange,
    eye,
    eye_like,
    full,
    full_like,
    hamming_window,
    one_hot,
    ones,
    ones_like,
    size,
    tril,
    triu,
    zeros,
    zeros_like,
)
from ...ir.relax.ops.gather import gather_elements, gather_nd, index_tensor, take
from ...ir.relax.ops.join import concat, meshgrid, repeat, split, stack, tile
from ...ir.relax.ops.linear import einsum, linear, matmul, outer
from ...ir.relax.ops.quantization import dequantize, quantize
from ...ir.relax.ops.reduce import (
    argmax,
    argmin,
    collapse_sum_like,
    collapse_sum_to,
    cumprod,
    cumsum,
    max,
    mean,
    median,
    min,
    prod,
    std,
    sum,
    variance,
)
from ...ir.relax.ops.scatter import index_put, scatter_elements, scatter_nd
from ...ir.relax.ops.search import (
    argsort,
    bucketize,
    multinomial_from_uniform,
    nonzero,
    sort,
    topk,
    unique,
)
from ...ir.relax.ops.shaping import (
    broadcast_to,
    expand_dims,
    flatten,
    flip,
    permute_dims,
    reshape,
    reverse_sequence,
    squeeze,
)
from ...ir.relax.ops.slices import dynamic_strided_slice, slice_scatter, strided_slice
from ...ir.relax.ops.unary import (
    abs,
    acos,
    acosh,
    asin,
    asinh,
    astype,
    atan,
    atanh,
    bitwise_not,
    ceil,
    clip,
    cos,
    cosh,
    erf,
    exp,
    floor,
    isfinite,
    isinf,
    isnan,
    log,
    logical_not,
    negative,
    round,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
    trunc,
    wrap_param,
)
from ...ir.tirx.nodes import IndexMap
from ..tirx import descriptions

# fmt: off
__all__ = [
    "abs", "acos", "acosh", "add", "arange", "argmax", "argmin", "argsort", "asin", "asinh",
    "astype", "atan", "atan2", "atanh", "bitwise_and", "bitwise_not", "bitwise_or", "bitwise_xor",
    "broadcast_to", "bucketize", "ceil", "clip", "collapse_sum_like", "collapse_sum_to", "concat",
    "cos", "cosh", "cumprod", "cumsum", "dequantize", "divide", "dynamic_strided_slice", "einsum",
    "equal", "erf", "ewise_fma", "exp", "expand_dims", "eye", "eye_like", "flatten", "flip",
    "floor", "floor_divide", "floor_mod", "full", "full_like", "gather_elements", "gather_nd",
    "greater", "greater_equal", "hamming_window", "index_put", "index_tensor", "isfinite", "isinf",
    "isnan", "layout_transform", "left_shift", "less", "less_equal", "linear", "log", "log_add_exp",
    "logical_and", "logical_not", "logical_or", "logical_xor", "matmul", "max", "maximum", "mean",
    "median", "meshgrid", "min", "minimum", "mod", "multinomial_from_uniform", "multiply",
    "negative", "nonzero", "not_equal", "one_hot", "ones", "ones_like", "outer", "permute_dims",
    "power", "prod", "quantize", "repeat", "reshape", "reverse_sequence", "right_shift", "round",
    "rsqrt", "scatter_elements", "scatter_nd", "sigmoid", "sign", "sin", "sinh", "size",
    "slice_scatter", "sort", "split", "sqrt", "square", "squeeze", "stack", "std", "strided_slice",
    "subtract", "sum", "take", "tan", "tanh", "tile", "topk", "tril", "triu", "trunc", "unique",
    "variance", "where", "wrap_param", "zeros", "zeros_like",
]
# fmt: on


def layout_transform(
    x: Expr, index_map: IndexMap | Callable[..., Any], pad_value: float | Expr | None = None
) -> Call:
    """Move each element to where `index_map` sends it. The gaps hold `pad_value`."""
    mapping = descriptions.index_map(index_map) if callable(index_map) else index_map
    return index_maps.layout_transform(x, mapping, pad_value)
