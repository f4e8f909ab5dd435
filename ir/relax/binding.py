"""`bind_params` and `bind_symbolic_vars`, the methods that fix a part of a function's signature."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..display.diagnostics import error
from ..expr import Expr
from ..foreign import adopt
from ..specializing import chosen, fix, number_for, substituted
from ..traversal import walk
from ..types import PrimType
from .constants import const
from .nodes import FUNCTION_METHODS, Function, MatchCast
from .op import as_expr
from .relations import Fit, defined_dims, fit
from .types import type_text


def bind_params(function: Function, binding_map: Mapping[Any, Any]) -> Any:
    values: dict[int, Expr] = {}
    for key, given in binding_map.items():
        param = chosen(key, function.params, "parameter")
        if id(param) in values and type(param.ty) is not PrimType:
            raise error("bad-specialization", f"`{param.name}` is given twice")
        if type(param.ty) is PrimType:
            fix(values, param, number_for(param, adopt(given)))
            continue
        is_array = hasattr(given, "__dlpack__") or hasattr(given, "__array__")
        value = const(given) if is_array else as_expr(given)
        if fit(param.ty, value.ty, values) < Fit.UNPROVEN:
            message = f"`{param.name}` is {type_text(param.ty)}, but is given {type_text(value.ty)}"
            raise error("bad-specialization", message).note("declared here", at=param)
        values[id(param)] = value
    return substituted(function, values)


def bind_symbolic_vars(function: Function, binding_map: Mapping[Any, Any]) -> Any:
    casts = [part.ty for part in walk(function) if type(part) is MatchCast]
    dims = defined_dims(*[param.ty for param in function.params], *casts)
    values: dict[int, Expr] = {}
    for key, given in binding_map.items():
        dim = chosen(key, dims.values(), "symbolic dimension")
        fix(values, dim, number_for(dim, adopt(given)))
    return substituted(function, values)


FUNCTION_METHODS.update(bind_params=bind_params, bind_symbolic_vars=bind_symbolic_vars)
