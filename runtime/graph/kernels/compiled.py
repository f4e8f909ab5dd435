"""Chooses the kernel for an operator, or a chain of them, and compiles it."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from ....ir.expr import Call, Expr, Var
from ....ir.site import Place
from .elementwise import chain_recipe, is_fusible
from .rows import norm_recipe, softmax_recipe
from .windows import depthwise_recipe, pool_recipe
from .writer import Recipe, entry_of

_RECIPES: dict[str, Callable[[Call], Recipe | None]] = {
    "relax.nn.softmax": softmax_recipe,
    "relax.nn.layer_norm": norm_recipe,
    "relax.nn.rms_norm": norm_recipe,
    **{f"relax.nn.conv{rank}d": depthwise_recipe for rank in (1, 2, 3)},
    **{
        f"relax.nn.{kind}_pool{rank}d": pool_recipe
        for kind in ("max", "avg", "adaptive_avg")
        for rank in (1, 2, 3)
    },
}


def recipe_for(chain: Sequence[tuple[Var, Call]]) -> tuple[Recipe, Sequence[Expr]] | None:
    """The kernel that gives the last of these bindings, and its operands, if there is one."""
    last: Any = chain[-1][1]
    if is_fusible(last):
        return chain_recipe(chain)
    recipe = _RECIPES[last.op.name](last) if last.op.name in _RECIPES else None
    return recipe and (recipe, last.args)


def compile_recipe(recipe: Recipe, at: Place) -> Callable[..., bool]:
    """A function of the operands and the result. It gives False if they do not fit the recipe."""
    llvm = importlib.import_module("...llvm", __package__)  # It needs llvmlite.
    variant = llvm.Kernel(entry_of(recipe, at), {}).variant()
    function: Callable[..., bool] = llvm.Dispatcher(lambda *arrays: False, [variant]).function
    return function
