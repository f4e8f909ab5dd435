"""Sees to it that an update in place reaches the caller's own array, or is refused."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...ir.expr import Call, Tuple
from ...ir.relax import calls
from ...ir.relax.nodes import Function
from ...ir.site import Place
from ...ir.traversal import walk
from ..arguments import Array
from ..errors import located
from .values import contiguous, owned

INPUTS = 0
"""The key of a call's `Inputs` in each of its scopes. No variable has this `id`."""


class Inputs:
    """The arrays that Python passed to one call, which works on a copy of any that is strided."""

    __slots__ = ("_arrays", "_copies", "_originals")

    def __init__(self, weights: list[Array]) -> None:
        self._arrays = weights.copy()
        self._copies: list[tuple[Array, Array]] = []
        self._originals: dict[int, Array] = {}

    def admit(self, given: Any) -> Array:
        if type(given) is np.ndarray and given.flags.c_contiguous:
            self._arrays.append(given)
            return given
        array: Array = contiguous(given)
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
        result: Array = owned(array)
        return result

    def write_back(self) -> None:
        for given, copy in self._copies:
            bits = f"V{copy.itemsize}"
            if given.flags.writeable:
                self._originals[id(copy)] = given
                if not np.array_equal(given.view(bits), copy.view(bits)):
                    given[...] = copy

    def result(self, array: object) -> Any:
        """What Python gets for `array`. An updated view comes back itself, to be passed again."""
        if id(array) in self._originals:
            return self._originals[id(array)]
        return array if type(array) is np.ndarray and array.flags.carray else owned(array)


def updated_operands(call: Call) -> Iterator[Any]:
    """The operands that `call` writes to."""
    if call.op is calls.CALL_TIR_INPLACE:
        operands = call.args[1].fields if type(call.args[1]) is Tuple else ()
    else:
        operands = call.args[1:] if call.op is calls.CALL_INPLACE_PACKED else ()
    return (x for k, x in enumerate(operands) if k in call.attrs["inplace_indices"])


def updated_parameters(function: Function) -> set[int]:
    """The positions of those that the function itself hands to an operator to be written."""
    found = {id(x) for part in walk(function) if type(part) is Call for x in updated_operands(part)}
    return {position for position, param in enumerate(function.params) if id(param) in found}
