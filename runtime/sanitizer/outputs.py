"""Finds the kernels to which Relax hands fresh outputs, which hold nothing until written."""

from __future__ import annotations

from typing import NamedTuple

from ...ir.expr import Call, GlobalVar
from ...ir.relax.nodes import Function
from ...ir.tirx.nodes import PrimFunc
from ...ir.traversal import walk

_CALLS = ("relax.call_tir", "relax.call_tir_inplace", "relax.call_tir_with_grad")


class Filling(NamedTuple):
    """A kernel whose buffers after the first `inputs` parameters are fresh.

    It has an entry of its own, since a direct call of the kernel may pass data there.
    """

    kernel: str
    inputs: int

    @property
    def entry(self) -> str:
        return f"{self.kernel}.after{self.inputs}"


def fillings(source: object) -> list[Filling]:
    functions = getattr(source, "functions", {})
    found: dict[Filling, None] = {}
    for node in walk([each for each in functions.values() if isinstance(each, Function)]):
        if type(node) is Call and getattr(node.op, "name", "") in _CALLS:
            callee, inputs = node.args[0], getattr(node.args[1].ty, "fields", None)
            name = callee.name_hint if isinstance(callee, GlobalVar) else None
            if name and inputs is not None and isinstance(functions.get(name), PrimFunc):
                found[Filling(name, len(inputs))] = None
    return list(found)
