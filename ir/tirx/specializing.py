"""`PrimFunc.specialize`: giving values to the parameters and the dimensions of a kernel."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..display.diagnostics import error
from ..expr import Expr, Var, describe
from ..foreign import adopt
from ..numbers.convert import as_prim
from ..specializing import chosen, fix, number_for, substituted
from ..traversal import rewrite, walk
from ..types import PrimType


def specialize_kernel(kernel: Any, param_map: Mapping[Any, Any]) -> Any:
    """A buffer or a shape that is given for a buffer fixes the variables in its type."""
    values: dict[int, Expr] = {}
    pairs: list[tuple[Expr, Expr]] = []
    signature = [part for part in walk(kernel.params) if isinstance(part, Var)]
    for key, value in param_map.items():
        variable, value = chosen(key, signature, "parameter or dimension"), adopt(value)
        if type(variable.ty) is PrimType:
            pairs.append((variable, number_for(variable, value)))
        else:
            pairs += _sizes(variable, value)
    for wanted, given in sorted(pairs, key=lambda pair: not isinstance(pair[0], Var)):
        known = rewrite(wanted, lambda node: values.get(id(node)))
        fix(values, wanted if isinstance(wanted, Var) else known, given)
    return substituted(kernel, values)


def _sizes(buffer: Var, value: object) -> list[tuple[Expr, Expr]]:
    """Each size of the parameter, with that of the buffer or the shape that is given for it."""
    ours = buffer.ty
    theirs: Any = getattr(value, "ty", None)
    if isinstance(value, tuple | list) and hasattr(ours, "strides"):
        theirs = ours.replace(shape=tuple(map(as_prim, value)))
    if not hasattr(ours, "strides") or type(theirs) is not type(ours):
        raise error("bad-specialization", f"`{buffer.name}` cannot be {describe(value)}")
    wanted, given = ((*ty.shape, *ty.strides, ty.elem_offset) for ty in (ours, theirs))
    if (len(ours.shape), len(wanted), ours.dtype) != (len(theirs.shape), len(given), theirs.dtype):
        message = f"this buffer has another rank, dtype or number of strides than `{buffer.name}`"
        raise error("bad-specialization", message).note("declared here", at=buffer)
    return [(a, b) for a, b in zip(wanted, given, strict=True) if a is not b]
