"""The two ways of giving a result type to an intrinsic that cannot infer one."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

from ...ir.expr import Expr


def dtype_first(function: Callable[..., Expr]) -> Callable[..., Expr]:
    """Let the first parameter, `dtype`, also be given by keyword after the others."""

    @wraps(function)
    def reordered(*arguments: object, **keywords: object) -> Expr:
        if "dtype" in keywords:
            return function(keywords.pop("dtype"), *arguments, **keywords)
        return function(*arguments, **keywords)

    return reordered
