"""The parts that type rules share. A rule gives what TVM infers: no less, and no more."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from ...algebra.simplify import Analyzer, provably_different, provably_equal, simplify
from ...data import Attrs
from ...display.diagnostics import error, plural, warning
from ...expr import Expr, IntImm, TupleType, Var
from ...numbers.arith import multiply
from ...site import current
from ...traversal import walk
from ...types import BOOL, INT64, PrimType
from ..op import Args, as_dim, tensor_of
from ..types import (
    UNKNOWN_RANK,
    ShapeExpr,
    TensorType,
    dim_text,
    dims_text,
    tensor_type,
    type_text,
)

Dims = tuple[Expr, ...]


def extents(ty: TensorType) -> Dims | None:
    """The extents written in a type. Like TVM's, most rules do not look into a shape variable."""
    shape = ty.shape
    return shape.values if type(shape) is ShapeExpr else None


def with_dims(ty: TensorType, dims: Iterable[Expr]) -> TensorType:
    return tensor_type(dims, ty.dtype, ty.vdevice)


def with_rank(ty: TensorType, ndim: int = UNKNOWN_RANK) -> TensorType:
    return TensorType(None, ty.dtype, ndim, ty.vdevice)


def with_dtype(ty: TensorType, dtype: PrimType | None) -> TensorType:
    return ty if ty.dtype is dtype else TensorType(ty.shape, dtype, ty.ndim, ty.vdevice)


def with_shape(shape: Expr, dtype: PrimType | None, vdevice: object = None) -> TensorType:
    """The type of a tensor whose shape is an operand."""
    ndim = len(shape.values) if type(shape) is ShapeExpr else shape.ty.ndim
    return TensorType(shape, dtype, ndim, vdevice)


def described(dims: Iterable[Any] | None, ndim: int, dtype: Any, vdevice: Any) -> TensorType:
    """A type with these extents if they are known, and otherwise of this rank."""
    if dims is None:
        return TensorType(None, dtype, ndim, vdevice)
    return tensor_type(dims, dtype, vdevice)


def same_type(args: Args, attrs: Attrs) -> TensorType:
    return tensor_of(args[0])


def float_type(args: Args, attrs: Attrs) -> TensorType:
    return floating(args[0])


def floating(operand: Expr) -> TensorType:
    ty = tensor_of(operand)
    if ty.dtype is not None and (not ty.dtype.is_float or ty.dtype.bits < 16):
        message = f"expected floats of 16 bits or more, found {ty.dtype}"
        problem = error("dtype-mismatch", message).about(operand)
        raise problem.help('convert it with `R.astype(x, "float32")`')
    return ty


def integral(ty: TensorType, name: str, signed: bool = False) -> TensorType:
    if ty.dtype is not None and not (ty.dtype.kind == "int" if signed else ty.dtype.is_integer):
        wanted = "signed integers" if signed else "integers"
        raise error("dtype-mismatch", f"`{name}` must hold {wanted}, not {ty.dtype}")
    return ty


def of_rank(ty: TensorType, name: str, rank: int) -> TensorType:
    """`ty`, unless its rank is known and is another."""
    if ty.ndim >= 0 and ty.ndim != rank:
        raise error("wrong-rank", f"`{name}` must have rank {rank}, not {ty.ndim}")
    return ty


def of_rank_at_least(ty: TensorType, name: str, least: int) -> TensorType:
    if 0 <= ty.ndim < least:
        raise error("wrong-rank", f"`{name}` must have rank {least} or more, not {ty.ndim}")
    return ty


def of_known_rank(ty: TensorType, name: str, rank: int | None = None) -> TensorType:
    """`ty`, whose rank must be known, and be `rank` if that is given."""
    if ty.ndim < 0:
        problem = error("wrong-rank", f"the rank of `{name}` must be known")
        raise problem.help("give it one with `R.match_cast`")
    return ty if rank is None else of_rank(ty, name, rank)


def members(operand: Expr) -> tuple[TensorType, ...]:
    """The types in an operand that must be a tuple of one or more tensors."""
    ty = operand.ty
    if type(ty) is TupleType and ty.fields and all(type(f) is TensorType for f in ty.fields):
        return ty.fields
    message = f"expected a tuple of one or more tensors, found {type_text(ty)}"
    raise error("not-a-tensor", message).about(operand)


def axis_of(axis: int, ndim: int) -> int:
    """`axis` counted from the front. It stays as it is if the rank is unknown."""
    if 0 <= axis < ndim or ndim < 0:
        return axis
    if -ndim <= axis < 0:
        return axis + ndim
    raise error("bad-axis", f"a tensor of rank {ndim} has no axis {axis}").about(axis)


def doubt_axis(axis: int, ndim: int) -> None:
    """Like `axis_of`, where TVM lets any axis pass: a wrong one is refused only when it is run."""
    if ndim >= 0 and not -ndim <= axis < ndim:
        warning("bad-axis", f"a tensor of rank {ndim} has no axis {axis}").issue()


def axes_of(axes: Sequence[int], ndim: int) -> list[int]:
    result = [axis_of(axis, ndim) for axis in axes]
    if len(result) > 1 and len(set(result)) < len(result):
        raise error("bad-axis", f"the axes {list(axes[:16])} name one axis twice")
    return result


def common_dtype(types: Iterable[Any]) -> PrimType | None:
    """The dtype that all the operands must share, or None if any operand's is unknown."""
    found: PrimType | None = None
    known = True
    for ty in types:
        dtype = ty if type(ty) is PrimType else ty.dtype
        if dtype is None:
            known = False
        elif found is None:
            found = dtype
        elif dtype is not found:
            problem = error("dtype-mismatch", f"the dtypes {found} and {dtype} differ")
            raise problem.help("convert one with `R.astype`, or give a constant its dtype")
    return found if known else None


def combined_dtype(a: TensorType, b: TensorType) -> PrimType | None:
    """The dtype of arithmetic on two. As in TVM, booleans mix with any, and the first decides."""
    if a.dtype is b.dtype or (BOOL in (a.dtype, b.dtype) and b.dtype is not None):
        return a.dtype
    return common_dtype((a, b))


def common_device(a: TensorType, b: TensorType) -> Any:
    """The device of two operands, which must agree if both have one."""
    first, second = a.vdevice, b.vdevice
    if first is None or second is None or first == second:
        return first or second
    if any(getattr(device, "memory_scope", "global") != "global" for device in (first, second)):
        return first
    problem = error("device-mismatch", "the operands are on different devices")
    raise problem.help("move one with `R.to_vdevice`")


def agreed_device(types: Iterable[TensorType]) -> Any:
    """The one device that these operands name, or None if they name none or several."""
    found = None
    for ty in types:
        if ty.vdevice is not None:
            if found is not None and found != ty.vdevice:
                return None
            found = ty.vdevice
    return found


def plain(dim: object) -> Any:
    """A constant extent as a Python integer, so that one formula serves it and symbolic ones."""
    return dim.value if type(dim) is IntImm else dim


def extent(value: object, nonnegative: Iterable[Any] = ()) -> Expr:
    """The result of such a formula, simplified. The variables in `nonnegative` are sizes."""
    if type(value) is not int:
        value = plain(_simplified(as_dim(value), tuple(nonnegative)))
    if type(value) is int and value < 0:
        raise error("shape-mismatch", f"the result would have an extent of {value}")
    return as_dim(value)


def _simplified(value: Expr, nonnegative: tuple[Any, ...]) -> Expr:
    if not nonnegative:
        return simplify(value)
    # The dimensions of the function that is being parsed are sizes too.
    sizes = getattr(getattr(current(), "builder", None), "dims", {})
    own = {id(part) for part in walk(nonnegative)}
    variables = [id(part) for part in walk(value) if isinstance(part, Var)]
    ranges = {key: (0, inf) for key in variables if key in sizes or key in own}
    return Analyzer(ranges).simplify(value)


def product(dims: Iterable[Expr]) -> Expr:
    """The product from left to right. Leading constants are folded; nothing is simplified."""
    total: Any = 1
    for dim in dims:
        if type(total) is int and type(dim) is IntImm:
            total *= dim.value
            if abs(total) >> 63:
                raise error("out-of-range", "the number of elements does not fit in int64")
        else:
            total = multiply(total, dim)
    return IntImm(total, INT64) if type(total) is int else as_dim(total)


def is_one(dim: Expr) -> bool:
    return type(dim) is IntImm and dim.value == 1


def same(a: object, b: object) -> bool:
    """Whether two extents are surely equal."""
    if type(a) is IntImm and type(b) is IntImm:
        return a.value == b.value
    return provably_equal(a, b)


def same_dims(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return a is b or (len(a) == len(b) and all(map(same, a, b)))


def agree(a: object, b: object, what: str, surely: bool = False) -> bool:
    """Whether two extents are surely equal. A sure difference, or with `surely` any, is refused."""
    if a is b or same(a, b):
        return True
    if surely or provably_different(a, b):
        message = f"{what} must be equal, but are {dim_text(a)} and {dim_text(b)}"
        raise error("shape-mismatch", message)
    return False


def agree_dims(
    a: Sequence[Any] | None, b: Sequence[Any] | None, what: str, surely: bool = False
) -> bool:
    """`agree` for whole shapes, which may be unknown. With `surely`, a doubt is refused too."""
    if a is None or b is None:
        return False
    if same_dims(a, b):
        return True
    if surely or len(a) != len(b) or any(map(provably_different, a, b)):
        message = f"{what} must be equal, but are {dims_text(a)} and {dims_text(b)}"
        raise error("shape-mismatch", message)
    return False


def broadcast(a: Dims, b: Dims) -> Dims | None:
    """The broadcast of two shapes, or None if unsure. `a` or `b` itself is returned if it fits."""
    if a is b:
        return a
    long, short = (a, b) if len(a) >= len(b) else (b, a)
    changed = None
    for axis in range(-1, -len(short) - 1, -1):
        kept, other = long[axis], short[axis]
        if kept is other:
            continue
        if type(other) is IntImm:
            if other.value == 1 or (type(kept) is IntImm and kept.value == other.value):
                continue
        elif provably_equal(kept, other) and long is a:
            continue
        if is_one(kept) or same(kept, other):
            changed = changed or list(long)
            changed[axis] = other
        elif type(kept) is IntImm and type(other) is IntImm:
            message = f"the shapes {dims_text(a)} and {dims_text(b)} cannot be broadcast together"
            raise error("shape-mismatch", message)
        else:
            return None
    return long if changed is None else tuple(changed)


def broadcast_all(shapes: Iterable[Dims | None]) -> Dims | None:
    result: Dims | None = ()
    for dims in shapes:
        if dims is None or result is None:
            return None
        result = broadcast(result, dims)
    return result


def broadcast_rank(types: Sequence[TensorType]) -> int:
    ranks = [ty.ndim for ty in types]
    return UNKNOWN_RANK if UNKNOWN_RANK in ranks else max(ranks)


def replaced(dims: Dims, axis: int, *new: Expr) -> Dims:
    """`dims` with `new` in place of the one at `axis`, which is not negative."""
    return (*dims[:axis], *new, *dims[axis + 1 :])


def check_count(count: int, wanted: int, noun: str, reason: str) -> None:
    if count != wanted:
        message = f"expected {plural(wanted, noun)}, {reason}, but found {count}"
        raise error("wrong-rank", message)
