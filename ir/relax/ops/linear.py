"""Products of matrices and vectors."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ...data import Attrs
from ...display.diagnostics import error
from ...expr import Call, Expr
from ...types import PrimType
from ..op import Args, as_dtype, tensor_of
from ..types import UNKNOWN_RANK, TensorType, tensor_type
from .arguments import DType, Tensors, string
from .arrays import Array, computing, converted, moving, np, widened
from .binary import add
from .rules import (
    Dims,
    agree,
    agreed_device,
    broadcast,
    check_count,
    combined_dtype,
    common_dtype,
    described,
    extents,
    is_one,
    members,
    of_known_rank,
)
from .shaping import permute_dims

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


def _matmul_type(args: Args, attrs: Attrs) -> TensorType:
    a, b = tensor_of(args[0]), tensor_of(args[1])
    dtype = attrs["out_dtype"] or combined_dtype(a, b)
    vdevice = a.vdevice if a.vdevice is b.vdevice else agreed_device((a, b))
    if a.ndim < 0 or b.ndim < 0:
        return TensorType(None, dtype, UNKNOWN_RANK, vdevice)
    if a.ndim == 0 or b.ndim == 0:
        raise error("wrong-rank", "a tensor of rank 0 is no matrix").help("use `R.multiply`")
    left, right = extents(a), extents(b)
    if left is not None and right is not None:
        agree(left[-1], right[-2 if b.ndim > 1 else 0], "the inner extents")
        batch = broadcast(left[:-2], right[:-2]) if b.ndim > 2 else left[:-2]
        if batch is not None:
            columns = right[-1:] if b.ndim > 1 else ()
            return tensor_type(batch + left[-2:-1] + columns, dtype, vdevice)
    return TensorType(None, dtype, max(a.ndim, b.ndim, 2) - (a.ndim, b.ndim).count(1), vdevice)


def _matmul(a: Array, b: Array, out_dtype: PrimType | None) -> Array:
    return np.matmul(converted(a, out_dtype), converted(b, out_dtype))


_MATMUL = moving("matmul", _matmul_type, _matmul)


def matmul(x1: Expr, x2: Expr, out_dtype: DType | None = None) -> Call:
    """The matrix product, as in NumPy. It is accumulated in `out_dtype` if that is given."""
    return _MATMUL.call((x1, x2), {"out_dtype": as_dtype(out_dtype)})


def linear(
    data: Expr, weight: Expr, bias: Expr | None = None, out_dtype: DType | None = None
) -> Call:
    """`data` times the transpose of `weight`, plus `bias`."""
    result = matmul(data, permute_dims(weight), out_dtype)
    return result if bias is None else add(result, bias)


def _outer_type(args: Args, attrs: Attrs) -> TensorType:
    a, b = of_known_rank(tensor_of(args[0]), "x1", 1), of_known_rank(tensor_of(args[1]), "x2", 1)
    left, right = extents(a), extents(b)
    return described(left and right and left + right, 2, a.dtype, None)


_OUTER = computing("outer", _outer_type, lambda a, b: np.outer(a, b))


def outer(x1: Expr, x2: Expr) -> Call:
    """The matrix of the products of the elements of two vectors."""
    return _OUTER.call((x1, x2))


def _term(text: str) -> tuple[str, str | None, str]:
    """The labels before an ellipsis, the ellipsis if there is one, and the labels after it."""
    found = _TERM.fullmatch(text) if len(text) <= 256 else None
    if found is None:
        raise error("bad-argument", f'"{text[:60]}" is not made of letters and at most one "..."')
    return found[1], found[2], found[3]


def _labelled(terms: list[str], shapes: Sequence[Dims]) -> tuple[dict[str, Expr], Dims | None]:
    """The extent of each label, and those that the ellipsis stands for."""
    sizes: dict[str, Expr] = {}
    batch: Dims | None = ()
    for term, dims in zip(terms, shapes, strict=True):
        before, ellipsis, after = _term(term)
        labels = before + after
        if len(labels) > len(dims) or (not ellipsis and len(labels) < len(dims)):
            raise error("wrong-rank", f'"{term}" does not fit a tensor of rank {len(dims)}')
        end = len(dims) - len(after)
        batch = None if batch is None else broadcast(batch, dims[len(before) : end])
        for label, dim in zip(labels, dims[: len(before)] + dims[end:], strict=True):
            known = sizes.setdefault(label, dim)
            if is_one(known):
                sizes[label] = dim
            elif not is_one(dim):
                agree(known, dim, f'the extents labelled "{label}"')
    return sizes, batch


def _einsum_type(args: Args, attrs: Attrs) -> TensorType:
    types = members(args[0])
    dtype, vdevice = common_dtype(types), agreed_device(types)
    if dtype is None and any(ty.dtype is not None for ty in types):
        raise error("dtype-mismatch", "the dtypes must be all known, or all unknown")
    inputs, arrow, output = attrs["subscripts"].replace(" ", "").partition("->")
    terms = inputs.split(",")
    check_count(len(types), len(terms), "operand", "one for each term of the subscripts")
    if not arrow:
        once = [label for label, count in Counter(inputs).items() if count == 1 and label.isalpha()]
        output = "..." + "".join(sorted(once))
    before, ellipsis, after = _term(output)
    labels = before + after
    if len(set(labels)) < len(labels) or not set(labels) <= set(inputs):
        raise error("bad-argument", "each label of the result must occur once, and in an operand")
    shapes = [dims for dims in map(extents, types) if dims is not None]
    if len(shapes) < len(types):
        if min(ty.ndim for ty in types) < 0:
            return TensorType(None, dtype, UNKNOWN_RANK, vdevice)
        spare = max(ty.ndim - len(t.replace(".", "")) for ty, t in zip(types, terms, strict=True))
        return TensorType(None, dtype, len(labels) + (max(spare, 0) if ellipsis else 0), vdevice)
    sizes, batch = _labelled(terms, shapes)
    if batch is None:
        return TensorType(None, dtype, UNKNOWN_RANK, vdevice)
    dims = (*map(sizes.__getitem__, before), *(batch if ellipsis else ()))
    return tensor_type((*dims, *map(sizes.__getitem__, after)), dtype, vdevice)


def _einsum(operands: Sequence[Array], subscripts: str) -> Array:
    arrays = list(map(widened, operands))
    result = np.einsum(subscripts.replace(" ", ""), *arrays, optimize=len(arrays) > 1)
    return np.asarray(result, arrays[0].dtype)


_EINSUM = moving("einsum", _einsum_type, _einsum)


def einsum(operands: Tensors, subscripts: str) -> Call:
    """A sum of products, in Einstein's notation as NumPy reads it."""
    return _EINSUM.call((operands,), {"subscripts": string(subscripts, "subscripts")})
