"""Sees to it that an update in place reaches the caller's own array, or is refused."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ...ir.expr import Call, Expr, Tuple, TupleGetItem
from ...ir.relax import calls
from ...ir.relax.nodes import Function, If, MatchCast, VarBinding
from ...ir.site import Place
from ...ir.traversal import reachable, walk
from ..arguments import Array
from ..errors import located
from .values import contiguous, owned

INPUTS = 0
"""The key of a call's `Inputs` in each of its scopes. No variable has this `id`."""
Member = tuple[int, ...]
"""The `id` of a variable, and then the indices that lead to a member if it is a tuple."""


class Inputs:
    """The arrays that Python passed to one call, which works on a copy of any that is strided."""

    __slots__ = ("_arrays", "_copies", "_originals")

    def __init__(self, weights: list[Array]) -> None:
        self._arrays = weights.copy()
        self._copies: list[tuple[Array, Array]] = []
        self._originals: dict[int, Array] = {}

    def admit(self, given: Array) -> Array:
        if type(given) is np.ndarray and given.flags.c_contiguous:
            self._arrays.append(given)
            return given
        for other, copy in self._copies:  # One view that is passed twice stays one tensor.
            if np.may_share_memory(given, other) and _is_same_view(given, other):
                return copy
        array = contiguous(given)
        if array is not given:
            array.flags.writeable &= given.flags.writeable
            self._copies.append((given, array))
        self._arrays.append(array)
        return array

    def updatable(self, array: object, at: Place) -> Array:
        """What an operator may write to in place of `array`. A constant is copied."""
        array = np.asarray(array)
        # A broadcast or a transpose is a new tensor, although NumPy makes it a view.
        is_frozen = array.flags.c_contiguous and not array.flags.writeable
        if is_frozen and any(np.may_share_memory(array, given) for given in self._arrays):
            message = (
                "this updates an argument in place, but it is read-only or is a bound weight;"
                " pass a writable array"
            )
            raise located(ValueError, message, at)
        if self._copies and self._has_stale_twin(array):
            message = (
                "this updates an argument in place that overlaps another, and one of them is"
                " strided; pass contiguous arrays, or arrays that do not overlap"
            )
            raise located(ValueError, message, at)
        return owned(array)

    def _has_stale_twin(self, array: Array) -> bool:
        """Whether a copy would keep a write to `array` from another argument that should see it."""
        sources = {id(copy): given for given, copy in self._copies}
        written = [x for x in self._arrays if np.may_share_memory(x, array)]
        return any(
            np.shares_memory(sources.get(id(x), x), sources.get(id(other), other))
            for x in written
            for other in self._arrays
            if other is not x and (id(x) in sources or id(other) in sources)
        )

    def write_back(self) -> None:
        for given, copy in self._copies:
            bits = f"V{copy.itemsize}"
            if given.flags.writeable:
                self._originals[id(copy)] = given
                if not np.array_equal(given.view(bits), copy.view(bits)):
                    given[...] = copy

    def result(self, array: object) -> Array:
        """What Python gets for `array`. An updated view comes back itself, to be passed again."""
        return self._originals[id(array)] if id(array) in self._originals else owned(array)


def _is_same_view(a: Array, b: Array) -> bool:
    return a.dtype == b.dtype and a.__array_interface__ == b.__array_interface__


def updated_operands(call: Call) -> Iterator[Expr]:
    """The operands that `call` writes to."""
    if call.op is calls.CALL_TIR_INPLACE:
        operands = call.args[1].fields if type(call.args[1]) is Tuple else ()
    else:
        operands = call.args[1:] if call.op is calls.CALL_INPLACE_PACKED else ()
    return (x for k, x in enumerate(operands) if k in call.attrs["inplace_indices"])


def updated_tensors(function: Function) -> set[Member]:
    """What the function itself hands to an operator to be written, under any name."""
    parts = {id(part): part for part in walk(function)}
    values = {id(x.var): x.value for x in parts.values() if isinstance(x, VarBinding | MatchCast)}

    def aliases(member: Member) -> Iterator[Member]:
        value, path = parts[member[0]], member[1:]
        if id(value) in values:
            yield id(values[id(value)]), *path
        elif type(value) is TupleGetItem:
            yield id(value.tuple_value), value.index, *path
        elif type(value) is Tuple and path:
            yield id(value.fields[path[0]]), *path[1:]
        elif type(value) is If:
            yield from ((id(side.body), *path) for side in (value.true_branch, value.false_branch))

    updated = [x for part in parts.values() if type(part) is Call for x in updated_operands(part)]
    roots: list[Member] = [(id(operand),) for operand in updated]
    return set(reachable(roots, aliases))
