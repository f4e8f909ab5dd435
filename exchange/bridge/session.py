"""TVM's values as they enter a definition, and nodes as they go to TVM's functions."""

from __future__ import annotations

from itertools import islice
from typing import Any

import tvm
import tvm_ffi

from ...ir import expr
from ...ir.data import NO_ATTRS
from ...ir.foreign import Twin, adopt, has_session
from ...ir.module import IRModule
from ...ir.node import Node
from ...ir.relax.calls import apply_function
from ...ir.relax.op import RelaxOp
from ...ir.relax.types import ANY
from ...ir.types import prim_type
from .converters import Exporter, Importer, Rule, Steps, cannot_import
from .operators import import_their_call
from .shared import mended

_ALWAYS = (tvm.ir.Expr, tvm.ir.Type, tvm.tirx.Stmt)
_NEVER = (tvm.te.Tensor, tvm.te.TensorSlice, tvm.ir.IRModule, tvm_ffi.Tensor)
"""Classes that are never converted, since irloom's functions accept them directly."""


class Session:
    """Converts both ways. A value that crosses and comes back is the original object."""

    def __init__(self) -> None:
        self._importer = _Adopter()
        self._exporter = Exporter(lending=True)

    def keep_unknown_operators(self) -> None:
        """From now on, adopt calls that mean nothing to irloom: the result is only for TVM."""
        self._importer.keeps_unknown_operators = True

    def adopt(self, value: object, fully: bool) -> Any:
        if isinstance(value, _NEVER):
            return value
        if isinstance(value, _ALWAYS):
            return self._imported(value)
        if isinstance(value, tvm_ffi.ObjectConvertible):  # Such as `a == b`, which TVM puts off.
            return self.adopt(value.asobject(), fully)
        if not fully:
            return value
        if isinstance(value, str):
            return str.__str__(value)[:]
        if isinstance(value, tvm_ffi.Array | tvm_ffi.Shape):
            return adopt(tuple(value), fully)
        if isinstance(value, tvm_ffi.Map | tvm.ir.DictAttrs):
            return {adopt(key, fully): adopt(item, fully) for key, item in value.items()}
        if isinstance(value, tvm_ffi.Object) and not callable(value):
            return self._imported(value)
        if type(value) in Importer.rules:  # A plain Python object, such as `4 @ laneid` gives.
            return self._importer.run([value])[0]
        return value

    def _imported(self, value: Any) -> Any:
        if type(value) is tvm.tirx.IntImm:  # Most of what a signature holds.
            return expr.IntImm.unchecked(value.value, prim_type(str(value.ty.dtype)))
        done = self._importer.done
        before = len(done)
        result = self._importer.run(value)
        for theirs, ours in islice(reversed(done.values()), len(done) - before):
            if isinstance(ours, Node):
                self._exporter.done[id(ours)] = ours, theirs
                _pair(ours, theirs, firm=True)
        return result

    def lend(self, value: object) -> Any:
        if isinstance(value, IRModule):  # Its functions get variables of their own.
            return Exporter().run(value)
        done = self._exporter.done
        before = len(done)
        result = self._exporter.run(value)
        for ours, theirs in islice(reversed(done.values()), len(done) - before):
            if isinstance(ours, Node) and isinstance(theirs, tvm_ffi.Object):
                self._importer.done[theirs.__chandle__()] = theirs, ours
                _pair(ours, theirs, firm=has_session())
        return result


def _pair(ours: object, theirs: object, firm: bool) -> None:
    if isinstance(ours, expr.Twinned) and (firm or not hasattr(ours, "twin")):
        object.__setattr__(ours, "twin", Twin(theirs, type(ours), firm))


class _Adopter(Importer):
    """TVM's Relax functions make calls with no type, which irloom's rules then give."""

    keeps_unknown_operators = False

    def _rule_for(self, value: Any) -> Rule:
        if self.keeps_unknown_operators and _has_unknown_operator(value):
            return import_their_call
        if type(value) in _UNTYPED and type(value.ty) is tvm.ir.Type:
            return _UNTYPED[type(value)]
        return super()._rule_for(value)


def _has_unknown_operator(value: Any) -> bool:
    """Attributes would need a class of irloom's to go back in."""
    if type(value) is not tvm.ir.Call or value.attrs is not None:
        return False
    return isinstance(value.op, tvm.ir.Op) and value.op.name not in expr.OPS


def _typed_call(into: Importer, call: Any) -> Steps:
    op, args, ty_args, attrs = yield call.op, call.args, call.ty_args, call.attrs
    ours = mended(expr.Call(op, args, ANY, attrs or NO_ATTRS, ty_args))
    if isinstance(op, RelaxOp):
        return op.retype(ours, ours.args)
    if not isinstance(op, expr.Expr):
        raise cannot_import(f"call of `{op.name}` without a type")
    return ours.replace(ty=apply_function(op, op.ty, args, ty_args))


def _typed_tuple(into: Importer, members: Any) -> Steps:
    return expr.make_tuple((yield members.fields))


def _typed_member(into: Importer, member: Any) -> Steps:
    return expr.tuple_member((yield member.tuple_value), member.index)


_UNTYPED: dict[type, Rule] = {
    tvm.ir.Call: _typed_call,
    tvm.ir.Tuple: _typed_tuple,
    tvm.ir.TupleGetItem: _typed_member,
}
