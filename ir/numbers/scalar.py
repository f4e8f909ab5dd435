"""Scalar and vector arithmetic nodes. Kernels compute with them, and shapes are made of them.

The constructors check and fold nothing; `arith` has the functions that do.
"""

from __future__ import annotations

import operator
from typing import ClassVar

from ..expr import Expr, FloatImm, IntImm, Op, Var
from ..node import definition, node
from ..types import PrimType

IF_THEN_ELSE = Op("prim.if_then_else")
"""Like `Select`, but evaluates only the operand that is chosen."""
VSCALE = Op("prim.vscale")


@node("prim.Binary")
class Binary(Expr):
    """Base of the operators on two values of one type."""

    a: Expr
    b: Expr
    ty: PrimType

    symbol: ClassVar[str] = ""
    """The Python operator that builds it, if one does."""


class Comparison(Binary):
    """Base of the comparisons."""

    __slots__ = ()

    def __bool__(self) -> bool:
        if self.a is self.b and not self.a.ty.is_float:
            return self.symbol in ("==", "<=", ">=")
        if isinstance(self.a, IntImm | FloatImm) and isinstance(self.b, IntImm | FloatImm):
            return bool(getattr(operator, type(self).__name__.lower())(self.a.value, self.b.value))
        return Expr.__bool__(self)


def _variant(name: str, symbol: str, doc: str, base: type[Binary] = Binary) -> type[Binary]:
    namespace = {"__module__": __name__, "__annotations__": {}, "__doc__": doc, "symbol": symbol}
    return node(f"prim.{name}")(type(name, (base,), namespace))


Add = _variant("Add", "+", "Integers wrap around.")
Sub = _variant("Sub", "-", "Integers wrap around.")
Mul = _variant("Mul", "*", "Integers wrap around.")
Div = _variant("Div", "/", "Integers are rounded towards zero.")
Mod = _variant("Mod", "", "The remainder of `Div`, with the sign of `a`.")
FloorDiv = _variant("FloorDiv", "//", "Division rounded down.")
FloorMod = _variant("FloorMod", "%", "The remainder of `FloorDiv`, with the sign of `b`.")
Min = _variant("Min", "", "The smaller operand.")
Max = _variant("Max", "", "The larger operand.")
And = _variant("And", "and", "`b` is evaluated only if `a` is true.")
Or = _variant("Or", "or", "`b` is evaluated only if `a` is false.")
BitwiseAnd = _variant("BitwiseAnd", "&", "On integers or booleans.")
BitwiseOr = _variant("BitwiseOr", "|", "On integers or booleans.")
BitwiseXor = _variant("BitwiseXor", "^", "On integers or booleans.")
LShift = _variant("LShift", "<<", "Bits that leave the type are lost.")
RShift = _variant("RShift", ">>", "Signed integers keep their sign.")
EQ = _variant("EQ", "==", "False if an operand is NaN.", Comparison)
NE = _variant("NE", "!=", "True if an operand is NaN.", Comparison)
LT = _variant("LT", "<", "False if an operand is NaN.", Comparison)
LE = _variant("LE", "<=", "False if an operand is NaN.", Comparison)
GT = _variant("GT", ">", "False if an operand is NaN.", Comparison)
GE = _variant("GE", ">=", "False if an operand is NaN.", Comparison)


@node("prim.Not")
class Not(Expr):
    a: Expr
    ty: PrimType


@node("prim.BitwiseNot")
class BitwiseNot(Expr):
    a: Expr
    ty: PrimType


@node("prim.Cast")
class Cast(Expr):
    value: Expr
    ty: PrimType


@node("prim.Select")
class Select(Expr):
    """Chooses between two values, both of which may be evaluated."""

    condition: Expr
    true_value: Expr
    false_value: Expr
    ty: PrimType


@node("prim.Let")
class Let(Expr):
    value: Expr
    var: Var = definition()
    body: Expr
    ty: PrimType


@node("prim.Ramp")
class Ramp(Expr):
    """The vector `base, base + stride, ...`."""

    base: Expr
    stride: Expr
    lanes: Expr
    ty: PrimType


@node("prim.Broadcast")
class Broadcast(Expr):
    value: Expr
    lanes: Expr
    ty: PrimType


@node("prim.Shuffle")
class Shuffle(Expr):
    """Picks lanes from the concatenation of `vectors`."""

    vectors: tuple[Expr, ...]
    indices: tuple[Expr, ...]
    ty: PrimType
