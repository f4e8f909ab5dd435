"""Operators that only TVM knows, such as a user's own, in IR that is on its way to TVM."""

from __future__ import annotations

from typing import Any

import tvm

from ...ir.expr import Call
from ...ir.relax.op import RelaxOp
from .converters import Exporter, Importer, Steps, exports


class TheirOperator(RelaxOp):
    """The operator of one call, with the type that TVM gave that call. It is declared nowhere."""

    __slots__ = ("theirs",)

    def __init__(self, theirs: Any, ty: Any) -> None:
        self.theirs = theirs
        self.name = self.written = str(theirs.name)
        self.infer = lambda args, attrs: ty
        self.run = self.spell = None
        is_pure = theirs.has_attr("FPurity") and theirs.get_attr("FPurity")
        self.effect = "pure" if is_pure else "opaque"


def import_their_call(into: Importer, call: Any) -> Steps:
    is_typed = type(call.ty) is not tvm.ir.Type
    typed = call if is_typed else tvm.relax.BlockBuilder().normalize(call)
    args, ty, ty_args = yield call.args, typed.ty, call.ty_args
    return Call(TheirOperator(call.op, ty), args, ty, ty_args=ty_args)


@exports(TheirOperator)
def _export(out: Exporter, operator: TheirOperator) -> Any:
    return operator.theirs
