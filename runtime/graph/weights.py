"""Finds the weights of a checkpoint that belong to a Relax function's parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...ir.display.diagnostics import Diagnostic, DiagnosticError, error
from ...ir.expr import describe
from ...ir.relax.nodes import Function
from .in_place import updated_parameters
from .values import Matcher, Scalars, Scope, contiguous, converted

_DEEPEST = 100


def _flattened(weights: Mapping[Any, Any]) -> dict[str, dict[str, Any]]:
    """By the parameter name that each entry answers to, its dotted path and its value."""
    found: dict[str, dict[str, Any]] = {}
    stack: list[tuple[tuple[str, ...], Any]] = [((), weights)]
    seen: set[tuple[int, int]] = set()
    while stack:
        path, value = stack.pop()
        dotted = ".".join(path)
        found.setdefault(re.sub(r"\W", "_", dotted), {})[dotted] = value
        if isinstance(value, Mapping | list) and len(path) < _DEEPEST:
            members = list(value.items() if isinstance(value, Mapping) else enumerate(value))
            if (id(value), len(path)) in seen:  # A shared container may not multiply the work.
                members = [(key, x) for key, x in members if not isinstance(x, Mapping | list)]
            seen.add((id(value), len(path)))
            stack += [((*path, str(key)), member) for key, member in members]
    return found


def _frozen(array: Any) -> Any:
    view = contiguous(array).view()
    view.flags.writeable = False
    return view


def select_weights(
    function: Function, weights: Mapping[Any, Any], inputs: int | None
) -> dict[int, Any]:
    """The checked value of each parameter that `weights` has, by position.

    All but the first `inputs` parameters need one. If that number is not given, the function's
    "num_input" attribute says it, or else it is 1.
    """
    if not isinstance(weights, Mapping):
        raise TypeError(f"weights are a mapping from names to arrays, not {describe(weights)}")
    table, params = _flattened(weights), function.params
    # "0.weight" is no identifier, so an underscore may come first.
    offers = [table.get(p.name) or table.get(p.name.removeprefix("_")) or {} for p in params]
    if inputs is None:
        inputs = int(function.attrs.get("num_input", 1))
    problems: list[Diagnostic] = []
    chosen: dict[int, Any] = {}
    scalars, scope, updated = Scalars(), Scope(), updated_parameters(function)
    for position, (param, offer) in enumerate(zip(params, offers, strict=True)):
        if len(offer) > 1:
            message = f"`{param.name}` could be any of {', '.join(map(repr, sorted(offer)))}"
            problems += error("ambiguous-weight", message, at=param).diagnostics
        elif offer:
            ((key, value),) = offer.items()
            matcher = Matcher(scalars, scope)
            try:
                value = matcher.match(value, param.ty, key, param)
                matcher.finish(partial=True)
            except (TypeError, ValueError, OverflowError) as problem:
                message = str(problem).partition("\n")[0]
                problems += error("bad-weight", message, at=param).diagnostics
            else:
                value = value if position in updated else converted(value, _frozen)
                chosen[position] = scope[id(param)] = value
        elif position >= inputs:
            missing = error("missing-weight", f"there is no weight for `{param.name}`", at=param)
            missing.help("if it is an input, pass `inputs=`, the number of leading inputs")
            arrays = [key for key, paths in table.items() if any(map(_is_array, paths.values()))]
            unused = set(arrays) - {other.name for other in params}
            problems += missing.suggest(param.name, unused).diagnostics
    if problems:
        raise DiagnosticError(problems)
    return chosen


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray)
