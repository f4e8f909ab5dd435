"""Finds the weights of a checkpoint that belong to a Relax function's parameters."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ...ir.display.diagnostics import Diagnostic, DiagnosticError, error
from ...ir.expr import TupleType, Var, describe
from ...ir.relax.nodes import Function
from ...ir.relax.ops.arrays import is_float
from ...ir.relax.types import TensorType
from ...ir.types import Type
from ..arguments import Array, as_array
from .in_place import Member, updated_tensors
from .interpreter import Closure
from .values import Matcher, Scalars, Scope, contiguous, converted, dtype_of, exact_form

_DEEPEST = 100
_MOST_REPEATS = 100_000
"""Entries of shared containers that are followed again. Sharing may not multiply the work."""
_CONTAINERS = (Mapping, list, tuple)


def _flattened(weights: Mapping[Any, Any], prefix: str) -> dict[str, dict[str, Any]]:
    """By the parameter name that each entry answers to, its dotted path and its value."""
    prefix += "." if prefix[-1:].isalnum() else ""
    found: dict[str, dict[str, Any]] = {}
    stack: list[tuple[tuple[str, ...], Any]] = [((), weights)]
    seen: set[int] = set()
    repeats = 0
    while stack:
        path, value = stack.pop()
        dotted = ".".join(path)
        if dotted.startswith(prefix):
            found.setdefault(re.sub(r"\W", "_", dotted.removeprefix(prefix)), {})[dotted] = value
        is_wanted = dotted.startswith(prefix) or prefix.startswith(dotted)
        if is_wanted and isinstance(value, _CONTAINERS) and len(path) < _DEEPEST:
            repeats += len(value) * (id(value) in seen)
            if id(value) in seen and repeats > _MOST_REPEATS:
                continue
            seen.add(id(value))
            members = value.items() if isinstance(value, Mapping) else enumerate(value)
            stack += [((*path, str(key)), member) for key, member in members]
    return found


def _cast(array: Array, dtype: np.dtype[Any], key: str) -> Array:
    """Floats may be rounded. No other change of a value is allowed."""
    if array.dtype == dtype or not (is_float(array) or array.dtype.kind in "biu"):
        return array
    import ml_dtypes

    with np.errstate(all="ignore"):
        result = array.astype(dtype, order="C")
        if is_float(array) and is_float(result) and array.itemsize < dtype.itemsize >= 4:
            return result
        before, after = array.astype(np.float64), result.astype(np.float64)
        if is_float(array) and is_float(result):
            # Some narrow types saturate, or have no infinity.
            largest = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
            fits = (np.abs(before) <= largest) & np.isfinite(after)
            is_kept = fits | (before == after) | (np.isnan(before) & np.isnan(after))
        else:
            is_kept = (before == after) & (result.astype(array.dtype) == array)
    if not is_kept.all():
        raise ValueError(f"`{key}` holds {array[~is_kept][0]}, which {dtype} cannot hold")
    return result


class _Selection:
    """Takes checked weights from a checkpoint, and collects what is wrong with them."""

    def __init__(
        self, function: Function, weights: Mapping[Any, Any], prefix: str, cast: bool
    ) -> None:
        self.cast, self.updated = cast, updated_tensors(function)
        self.function = function
        self.weights = weights
        self.table = _flattened(weights, prefix)
        self.problems: list[Diagnostic] = []
        self.scalars, self.scope = Scalars(), Scope()

    def offers(self, name: str) -> dict[str, Any]:
        name = name.replace(".", "_")
        # "0.weight" is no identifier, so an underscore may come first.
        return self.table.get(name) or self.table.get(name.removeprefix("_")) or {}

    def has(self, name: str, ty: Type) -> bool:
        fields = enumerate(ty.fields if type(ty) is TupleType else ())
        return bool(self.offers(name)) or any(self.has(f"{name}.{k}", x) for k, x in fields)

    def take(self, name: str, ty: Type, param: Var, member: Member) -> Any:
        """The value of a parameter, or of a member such as "params.0". None after a problem."""
        offer = self.offers(name)
        if len(offer) > 1:
            message = f"`{name}` could be any of {', '.join(map(repr, sorted(offer)))}"
            self.problems += error("ambiguous-weight", message, at=param).diagnostics
            return None
        if not self.has(name, ty):
            self.problems += self._missing(name, param).diagnostics
            return None
        key, value = next(iter(offer.items()), (name, {}))
        if type(ty) is TupleType and (
            isinstance(value, Mapping)
            or (isinstance(value, list | tuple) and len(value) == len(ty.fields))
        ):
            fields = enumerate(ty.fields)
            return tuple([self.take(f"{name}.{k}", x, param, (*member, k)) for k, x in fields])
        # The caller would never see updates to a converted copy.
        cast = self.cast and member not in self.updated
        matcher = Matcher(self.scalars, self.scope)
        try:
            if (
                cast
                and type(ty) is TensorType
                and ty.dtype
                and type(value) not in (bool, int, float)
            ):
                value = _cast(as_array(value, key, param), dtype_of(ty.dtype, param), key)
            value = matcher.match(value, ty, key, param)
            matcher.finish(partial=True)
        except (TypeError, ValueError, OverflowError) as problem:
            report = error("bad-weight", str(problem).partition("\n")[0], at=param)
            if not cast and "must hold" in str(problem) and getattr(ty, "dtype", None):
                report.help("`cast=True` converts any weight that is not updated in place")
            self.problems += report.diagnostics
            return None
        return value

    def _missing(self, name: str, param: Var) -> DiagnosticError:
        problem = error("missing-weight", f"there is no weight for `{name}`", at=param)
        if prefix := self._likely_prefix(name):
            return problem.help(f"pass `prefix={prefix!r}`")
        problem.help("if it is an input, pass `inputs=`, the number of leading inputs")
        return problem.suggest(name, self._unused)

    @cached_property
    def _unused(self) -> set[str]:
        arrays = {key for key, paths in self.table.items() if any(map(_is_array, paths.values()))}
        return arrays - {param.name for param in self.function.params}

    @cached_property
    def _every_path(self) -> list[tuple[str, str]]:
        table = _flattened(self.weights, "")
        return [(key, path) for key, paths in table.items() for path in paths]

    def _likely_prefix(self, name: str) -> str | None:
        """The one prefix under which the checkpoint has `name`."""
        ending = "_" + name.replace(".", "_")
        paths = [path for key, path in self._every_path if key.endswith(ending)]
        return paths[0][: -len(name)] if len(paths) == 1 else None


def select_weights(
    function: Function, weights: Mapping[Any, Any], inputs: int | None, prefix: str, cast: bool
) -> dict[int, Any]:
    """The checked value of each parameter that `weights` has, by position.

    All but the first `inputs` parameters need one. If that number is not given, the function's
    "num_input" attribute says it, or else it is 1.
    """
    if not isinstance(weights, Mapping):
        raise TypeError(f"weights are a mapping from names to arrays, not {describe(weights)}")
    if not isinstance(prefix, str):
        raise TypeError(f"`prefix` must be a string, not {describe(prefix)}")
    if inputs is None:
        inputs = int(function.attrs.get("num_input", 1))
    selection = _Selection(function, weights, prefix, cast)
    chosen: dict[int, Any] = {}
    for position, param in enumerate(function.params):
        if position >= inputs or selection.has(param.name, param.ty):
            value = selection.take(param.name, param.ty, param, (id(param),))
            chosen[position] = value
            if value is not None:
                selection.scope[id(param)] = value
    if selection.problems:
        raise DiagnosticError(selection.problems)
    return chosen


def with_weights(whole: Closure, weights: Mapping[int, Any]) -> Closure:
    """The function of the other parameters, given what `select_weights` returned."""
    closure = Closure(whole.graphs, whole.function, dict(whole.scope))
    closure.params = [entry for k, entry in enumerate(whole.params) if k not in weights]
    updated = updated_tensors(whole.function)

    def frozen(array: object) -> Any:
        view = contiguous(array).view()
        view.flags.writeable = False
        closure.weights.append(view)
        return view

    def protected(value: object, member: Member) -> Any:
        if type(value) is tuple:
            return tuple([protected(item, (*member, k)) for k, item in enumerate(value)])
        return value if member in updated else converted(value, frozen)

    written = {member[0] for member in updated}
    for position, weight in weights.items():
        key, _, param = entry = whole.params[position]
        value = protected(weight, (key,))
        if key not in written and _is_exact(param.ty):
            closure.scope[key] = value
        else:  # It has dimensions to share with the inputs, or it may need writing back.
            closure.params.append(entry)
            closure.last_args += (value,)
    return closure


def _is_exact(ty: Type) -> bool:
    return all(map(_is_exact, ty.fields)) if type(ty) is TupleType else bool(exact_form(ty))


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray)
