"""Values that describe a program and go in its attributes: targets, ranges, maps and reducers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...ir import expr
from ...ir.display.diagnostics import error
from ...ir.expr import IntImm, Var, describe
from ...ir.numbers.arith import subtract
from ...ir.numbers.convert import as_integer, as_prim
from ...ir.target import Target, make_target
from ...ir.tirx.nodes import CommReducer, IndexMap, IterVar
from ...ir.types import prim_type
from ..meta import as_text

__all__ = ["Range", "comm_reducer", "index_map", "iter_var", "target"]

_ITER_TYPES = {
    "DataPar": "spatial",
    "ThreadIndex": "thread",
    "CommReduce": "reduce",
    "Ordered": "scan",
    "Opaque": "opaque",
}


def target(target_config: object, host: object = None) -> Target:
    """A machine to compile for: a kind such as "llvm", or a dict with a "kind"."""
    return make_target(target_config, host)


class Range:
    """`Range(begin, end)` is the integers from `begin` up to `end`, and `Range(n)` starts at 0."""

    exposed = ("from_min_extent",)

    def __new__(cls, begin: object, end: object = None) -> Any:
        first = as_integer(begin, "a bound")
        if end is None:
            return expr.Range(IntImm(0, first.ty), first)
        last = as_integer(end, "a bound")
        from_zero = isinstance(first, IntImm) and first.value == 0
        return expr.Range(first, last if from_zero else subtract(last, first))

    @staticmethod
    def from_min_extent(min_value: object, extent: object) -> expr.Range:
        return expr.Range(as_integer(min_value, "a bound"), as_integer(extent, "an extent"))


def iter_var(v: object, dom: object, iter_type: str, thread_tag: str) -> IterVar:
    """An axis as a value. `iter_type` is TVM's name for its kind, such as "ThreadIndex"."""
    if as_text(iter_type, "the kind") not in _ITER_TYPES:
        problem = error("bad-argument", f"`{iter_type}` is not a kind of axis").about(iter_type)
        raise problem.suggest(iter_type, _ITER_TYPES)
    if isinstance(dom, tuple | list):
        dom = Range(*dom)
    if dom is not None and not isinstance(dom, expr.Range):
        raise error("bad-argument", f"expected a range or None, found {describe(dom)}").about(dom)
    if isinstance(v, str):
        v = Var(v, prim_type("int32") if dom is None else dom.extent.ty)
    if type(v) is not Var:
        raise error("bad-argument", f"expected a variable, found {describe(v)}").about(v)
    return IterVar(dom, v, _ITER_TYPES[iter_type], as_text(thread_tag, "a thread's tag"))


def _parameter_names(function: Any) -> list[str]:
    import inspect

    if not callable(function):
        message = f"expected a function, found {describe(function)}"
        raise error("bad-argument", message).about(function)
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind not in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters):
        raise error("bad-argument", "this function must name each parameter").about(function)
    return [parameter.name for parameter in parameters]


def _results(value: object) -> tuple[Any, ...]:
    return tuple(map(as_prim, value if isinstance(value, tuple | list) else [value]))


def comm_reducer(combiner: Callable[..., Any], identity: object) -> CommReducer:
    """A reduction: `combiner` takes the left values and then the right ones."""
    starts, names = _results(identity), _parameter_names(combiner)
    count = len(starts)
    if len(names) != 2 * count:
        message = f"the combiner must take {2 * count} parameters, two for each identity"
        raise error("bad-argument", message).about(combiner)
    variables = tuple(Var(name, start.ty) for name, start in zip(names, starts * 2, strict=True))
    results = _results(combiner(*variables))
    if len(results) != count:
        message = "the combiner must give a value for each identity"
        raise error("bad-argument", message).about(combiner)
    return CommReducer(variables[:count], variables[count:], results, starts)


def index_map(
    mapping: Callable[..., Any],
    *,
    inverse_index_map: Callable[..., Any] | None = None,
    index_dtype: object = "int64",
) -> IndexMap:
    """A function from old indices to new ones, such as `lambda i, j: (j, i)`."""
    ty = prim_type(index_dtype)
    variables = tuple(Var(name, ty) for name in _parameter_names(mapping))
    inverse = None if inverse_index_map is None else index_map(inverse_index_map, index_dtype=ty)
    return IndexMap(variables, _results(mapping(*variables)), inverse)
