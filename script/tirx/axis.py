"""`T.axis`: a block's own variables, and the values that they take from the loops around it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...ir.algebra.simplify import extent_between
from ...ir.display.diagnostics import error, plural
from ...ir.expr import Expr, IntImm, Range, Var, describe
from ...ir.numbers.arith import subtract
from ...ir.numbers.convert import as_integer, cast
from ...ir.tirx.nodes import IterVar
from ...ir.types import INT32, INT64, prim_type
from ...parser import missing_name
from ..meta import as_text
from .blocks import Block, innermost_block
from .builder import active

__all__ = ["R", "S", "opaque", "reduce", "remap", "scan", "spatial"]

_KINDS = {"S": "spatial", "R": "reduce"}


def _domain(dom: object) -> tuple[Expr, Expr]:
    if isinstance(dom, (tuple, list)):
        if len(dom) != 2:
            message = "a domain is an extent, or a pair `(start, stop)`"
            raise error("bad-argument", message).about(dom)
        start, stop = (as_integer(bound, "an axis's bound") for bound in dom)
        extent = extent_between(start, stop)
        return start, extent if isinstance(extent, IntImm) else subtract(stop, start)
    if isinstance(dom, Range):
        return dom.min, dom.extent
    extent = as_integer(dom, "an axis's extent")
    return IntImm.unchecked(0, extent.ty), extent


def _add(block: Block, kind: str, start: Expr, extent: Expr, binding: Expr, dtype: object) -> Var:
    ty = extent.ty
    if not (dtype == "int32" and start.ty is ty and (ty is INT32 or ty is INT64)):
        ty = max(ty, start.ty, prim_type(dtype), key=lambda each: each.bits)
        if not ty.is_integer or ty.lanes != 1:
            raise error("not-an-integer", f"an axis cannot count in {ty}").about(dtype)
        extent = cast(extent, ty)
    variable = Var.unchecked("", ty)
    block.axes.append(IterVar.unchecked(Range.unchecked(start, extent), variable, kind))
    block.bindings.append(binding)
    return variable


def _axis(kind: str, dom: object, binding: object, dtype: object) -> Var:
    block = innermost_block("`T.axis`")
    return _add(block, kind, *_domain(dom), as_integer(binding, "an axis's value"), dtype)


def spatial(dom: object, binding: object, dtype: object = "int32") -> Var:
    """An axis whose values are independent. `dom` is an extent, or a pair `(start, stop)`."""
    return _axis("spatial", dom, binding, dtype)


def reduce(dom: object, binding: object, dtype: object = "int32") -> Var:
    """An axis whose values are combined, in any order."""
    return _axis("reduce", dom, binding, dtype)


def scan(dom: object, binding: object, dtype: object = "int32") -> Var:
    """An axis whose values depend on the ones before."""
    return _axis("scan", dom, binding, dtype)


def opaque(dom: object, binding: object, dtype: object = "int32") -> Var:
    """An axis about which nothing is promised."""
    return _axis("opaque", dom, binding, dtype)


S = spatial
R = reduce


def remap(kinds: str, bindings: object, dtype: object = "int32") -> Any:
    """An axis for each loop variable, over that loop's range: "S" is spatial and "R" reduce.

    As in TVM, the axes take the loops' types whatever `dtype` says.
    """
    block = innermost_block("`T.axis`")
    domains = active("`T.axis`").loop_domains
    if not isinstance(bindings, (list, tuple)):
        message = f"expected a list of loop variables, found {describe(bindings)}"
        raise error("bad-argument", message).about(bindings)
    if len(as_text(kinds, "the kinds")) != len(bindings):
        counts = f"{plural(len(kinds), 'kind')} for {plural(len(bindings), 'loop variable')}"
        raise error("bad-argument", f"`T.axis.remap` has {counts}").about(kinds)
    variables = []
    for kind, binding in zip(kinds, bindings):  # noqa: B905
        if kind not in _KINDS:
            problem = error("bad-argument", f"{kind!r} is not a kind of axis").about(kinds)
            raise problem.help('use "S" for spatial and "R" for reduce')
        if id(binding) not in domains:
            message = f"{describe(binding)} is not the variable of an enclosing loop that counts up"
            problem = error("bad-argument", message).about(binding)
            raise problem.help("bind any other value with `T.axis.spatial(extent, value)`")
        start, extent = domains[id(binding)]
        variables.append(_add(block, _KINDS[kind], start, extent, binding, "int32"))
    return variables[0] if len(variables) == 1 else variables


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        raise missing_name("T.axis", name, __all__)
