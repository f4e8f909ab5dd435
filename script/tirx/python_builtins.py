"""What Python's builtins mean for run-time values. On Python values they stay as they are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from ...ir.expr import Expr, FloatImm, IntImm
from ...ir.listener import listener
from ...ir.numbers import arith, scalar
from ...ir.numbers.convert import as_prim, cast
from ...ir.tirx.math import nearbyint
from ...ir.tirx.nodes import Buffer
from ...ir.types import BOOL, FLOAT64, INT64
from ...parser import versions_of
from .messages import print_values

Builtin = Callable[..., Any]


def _is_run_time(value: object) -> bool:
    return isinstance(value, Expr) and not isinstance(value, IntImm | FloatImm)


def _extreme(combine: arith.Rule, builtin: Builtin, *args: Any, **kwargs: object) -> Any:
    items = list(args[0]) if len(args) == 1 else args
    if kwargs or not any(isinstance(item, Expr) for item in items):
        return builtin(items, **kwargs)

    def pick(first: object, second: object) -> Expr:
        a, b = as_prim(first), as_prim(second)
        # Given a NaN, Python keeps its first operand and the node its second.
        return combine(b, a) if a.ty.is_float or b.ty.is_float else combine(a, b)

    return reduce(pick, items)


def _quantifier(node: type[scalar.Binary], builtin: Builtin, values: Any) -> Any:
    items = list(values)
    if not any(map(_is_run_time, items)):
        return builtin(items)
    if isinstance(values, Iterator):  # Python would stop at the first item that decides.
        listener().on_conditional(items[1:])
    joined = reduce(lambda a, b: node(a, b, BOOL), map(arith.truth, items))
    if len(items) > 1:
        listener().on_computed(joined)
    return joined


def _length(builtin: Builtin, value: object) -> Any:
    if isinstance(value, Buffer) and value.shape:
        extent = value.shape[0]
        return extent.value if isinstance(extent, IntImm) else extent
    return builtin(value)


def _integer(value: Expr) -> Expr:
    """Python's integers do not wrap, which is why people write `int(A[i])`."""
    return value if value.ty.is_integer and value.ty.bits >= 64 else cast(value, INT64)


def _conversion(
    convert: Callable[[Expr], Any], builtin: Builtin, *args: object, **kwargs: object
) -> Any:
    if len(args) == 1 and not kwargs and _is_run_time(args[0]):
        return convert(as_prim(args[0]))
    return builtin(*args, **kwargs)


_RULES: dict[str, Builtin] = {
    "all": partial(_quantifier, scalar.And),
    "any": partial(_quantifier, scalar.Or),
    "bool": partial(_conversion, arith.truth),
    "float": partial(_conversion, lambda x: cast(x, FLOAT64)),
    "int": partial(_conversion, _integer),
    "len": _length,
    "max": partial(_extreme, arith.maximum),
    "min": partial(_extreme, arith.minimum),
    "print": print_values,
    "round": partial(_conversion, lambda x: _integer(nearbyint(x) if x.ty.is_float else x)),
}
FOR_RUN_TIME_VALUES = {
    id(builtin): partial(rule, builtin)
    for name, rule in _RULES.items()
    for builtin in versions_of(name)
}
"""Each builtin's replacement, by the `id` of the builtin or of its bounded version for text."""
