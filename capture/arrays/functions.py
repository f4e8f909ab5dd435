"""The functions of NumPy, and the attributes of an array, that capture knows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..builder import Builder
from ..conversions import index
from ..expressions import op
from ..library import RULES, Rule
from ..values import Array, Method, Shaped, as_int, described, is_complex, refusal, size_of
from . import making, products, reductions, selection, ufuncs, views
from .formulas import assign, copied
from .routines import ask_numpy


def _reshape(b: Builder, a: Shaped, *shape: object) -> Array:
    if not shape:
        raise TypeError
    return views.reshaped(b, b.solid(a), shape[0] if len(shape) == 1 else shape)


def _ravel(b: Builder, a: Shaped) -> Array:
    if not (array := b.solid(a)).contiguous:
        raise refusal("`ravel` of an array that is not known to be C-contiguous")
    return views.reshaped(b, array, -1)


def _transpose(b: Builder, a: Shaped, *axes: object) -> Array:
    return views.transposed(b.solid(a), axes[0] if len(axes) == 1 else axes or None)


def _fill(b: Builder, a: Shaped, value: object, /) -> None:
    assign(b, b.solid(a), selection.stored(b, a.kind, value, fills=True))


def _as_it_is(b: Builder, a: Shaped, dtype: object = None) -> Shaped:
    stays = dtype is None or views.kind_of_dtype(dtype) is a.kind
    return a if stays else making.astype(b, a, dtype)


def _contiguous(b: Builder, a: Shaped) -> Array:
    if not (array := b.solid(a)).contiguous or not array.shape:
        raise refusal("`np.ascontiguousarray` of an array that is not known to be C-contiguous")
    return array  # type: ignore[no-any-return]


def _alike(function: Callable[..., Any], *options: str) -> Rule:
    """NumPy works out `function`, whose result has the shape of its argument."""

    def rule(b: Builder, a: Shaped, *args: object, **keywords: object) -> Any:
        keywords |= dict(zip(options, args, strict=False))
        if len(args) > len(options) or keywords.keys() - {*options}:
            raise TypeError
        is_flat = function in (np.cumsum, np.cumprod) and keywords.get("axis") is None
        return ask_numpy(b, function, [a], keywords, [size_of(a.shape)] if is_flat else a.shape)

    return rule


def _solve(b: Builder, a: Shaped, values: Shaped, /) -> Any:
    if len(a.shape) != 2 or not isinstance(values, Shaped):
        raise TypeError
    return ask_numpy(b, np.linalg.solve, [a, values], {}, values.shape)


def _covariance(b: Builder, m: Shaped) -> Any:
    if len(m.shape) != 2:
        raise TypeError
    for extent in m.shape:
        b.check(op("lt", 1, extent), "each extent is more than 1")
    return ask_numpy(b, np.cov, [m], {}, [m.shape[0]] * 2)


def _histogram(b: Builder, a: Shaped, bins: object = 10) -> Any:
    if a.kind is np.bool_:
        raise TypeError
    count = b.let(index(b, bins, "an extent"))
    return ask_numpy(b, np.histogram, [a, bins], {}, [count], [op("add", count, 1)])


def _linspace(
    b: Builder, start: object, stop: object, num: object = 50, endpoint: object = True
) -> Any:
    return ask_numpy(b, np.linspace, [start, stop, num, endpoint], {}, views.extents_of(b, num))


_SHARED: dict[str, Rule] = {
    "sum": reductions.total,
    "prod": reductions.product,
    "mean": reductions.mean,
    **{name: partial(reductions.extreme, name) for name in ("min", "max")},
    **{f"arg{name}": partial(reductions.position, name) for name in ("min", "max")},
    **{name: partial(reductions.statistic, getattr(np, name)) for name in ("std", "var")},
    **{name: _alike(getattr(np, name), "axis") for name in ("cumsum", "cumprod")},
    "any": partial(reductions.truths, "or"),
    "all": partial(reductions.truths, "and"),
    "dot": products.dot,
    "clip": ufuncs.clip,
    "ravel": _ravel,
    "swapaxes": lambda b, a, first, second, /: views.swapped(b.solid(a), first, second),
}
"""Each is both a method, and a function of NumPy's whose first argument is the array."""
_METHODS: dict[str, Rule] = {
    **_SHARED,
    "copy": lambda b, a: copied(b, a),
    "astype": making.astype,
    "reshape": _reshape,
    "transpose": _transpose,
    "flatten": lambda b, a: views.reshaped(b, copied(b, a), -1),
    "fill": _fill,
}
_OF_AN_ARRAY: dict[Any, Rule] = {
    **{getattr(np, name): rule for name, rule in _SHARED.items()},
    np.amin: _SHARED["min"],
    np.amax: _SHARED["max"],
    np.count_nonzero: reductions.count_nonzero,
    np.median: partial(reductions.statistic, np.median),
    np.linalg.norm: lambda b, x, axis=None: reductions.statistic(np.linalg.norm, b, x, axis),
    np.reshape: lambda b, a, shape, /: _reshape(b, a, shape),
    np.transpose: lambda b, a, axes=None: _transpose(b, a, axes),
    np.expand_dims: making.expanded,
    np.flip: lambda b, m, axis=None: views.flipped(b, b.solid(m), axis),
    np.real: lambda b, a: views.part_of(b.solid(a), "real"),
    np.imag: lambda b, a: views.part_of(b.solid(a), "imag"),
    np.copy: lambda b, a: making.astype(b, a, a.kind),
    np.array: lambda b, a, dtype=None: making.astype(b, a, a.kind if dtype is None else dtype),
    np.asarray: _as_it_is,
    np.ascontiguousarray: _contiguous,
    np.empty_like: partial(making.like, None),
    np.zeros_like: partial(making.like, 0),
    np.ones_like: partial(making.like, 1),
    np.full_like: making.full_like,
    np.triu: partial(making.triangle, "ge"),
    np.tril: partial(making.triangle, "le"),
    np.matmul: products.matmul,
    np.outer: products.outer,
    np.sort: _alike(np.sort, "axis"),
    np.roll: _alike(np.roll, "shift", "axis"),
    np.linalg.inv: _alike(np.linalg.inv),
    np.linalg.cholesky: _alike(np.linalg.cholesky),
    np.linalg.solve: _solve,
    np.cov: _covariance,
    np.histogram: _histogram,
    abs: lambda b, a, /: ufuncs.call(b, np.absolute, a),
}
_OTHERS: dict[Any, Rule] = {
    np.empty: lambda b, shape, dtype=None: making.new(None, b, shape, dtype),
    np.zeros: lambda b, shape, dtype=None: making.new(0, b, shape, dtype),
    np.ones: lambda b, shape, dtype=None: making.new(1, b, shape, dtype),
    np.full: making.full,
    np.eye: making.eye,
    np.identity: lambda b, n, dtype=None: making.eye(b, n, dtype=dtype),
    np.arange: making.arange,
    np.linspace: _linspace,
    np.where: ufuncs.where,
    np.concatenate: making.concatenate,
    np.stack: making.stack,
    np.hstack: making.hstack,
    np.vstack: partial(making.stack_matrices, 0),
    np.column_stack: partial(making.stack_matrices, 1),
}
_FUNCTIONS = {id(function) for function in (*_OF_AN_ARRAY, *_OTHERS)}


def is_known(function: object) -> bool:
    """Whether capture has a rule for it, here or among those for numbers."""
    return id(function) in _FUNCTIONS or id(function) in RULES


def rule(b: Builder, callee: Any, args: Sequence[Any]) -> Rule | None:
    """The rule for this call, or None for a call on plain numbers or of an unknown function."""
    has_array = any(isinstance(arg, Shaped) for arg in args)
    if ufuncs.is_numpys(callee):
        if has_array or any(map(is_complex, args)) or id(callee) not in RULES:
            return partial(ufuncs.call, b, callee)
    elif id(callee) in _FUNCTIONS:
        if callee in _OTHERS:
            return partial(_OTHERS[callee], b)
        if args and isinstance(args[0], Shaped):
            return partial(_OF_AN_ARRAY[callee], b)
        if id(callee) not in RULES:
            raise refusal(f"`np.{callee.__name__}` of {described(args[0] if args else None)}")
    return None


def attribute(b: Builder, owner: Shaped, name: str) -> Any:
    if name in _METHODS:
        return Method(partial(_METHODS[name], b, owner))
    array = b.solid(owner)
    match name:
        case "shape":
            return tuple(map(as_int, array.shape))
        case "ndim":
            return len(array.shape)
        case "size":
            return as_int(size_of(array.shape))
        case "dtype":
            return np.dtype(array.kind)
        case "itemsize":
            return array.itemsize
        case "T":
            return views.transposed(array)
        case "real" | "imag":
            return views.part_of(array, name)
    raise refusal(f"`.{name}` of an array")
