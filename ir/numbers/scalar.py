"""Scalar and vector arithmetic nodes. Kernels compute with them, and shapes are made of them.

The constructors check and fold nothing; `arith` has the functions that do.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, ClassVar

from ..expr import Expr, FloatImm, IntImm, Op, Var
from ..node import definition, node
from ..types import PrimType
from . import ieee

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
    compute: ClassVar[Callable[[Any, Any], Any]]
    """The result for two Python numbers, before it is wrapped or rounded."""


class Comparison(Binary):
    """Base of the comparisons."""

    __slots__ = ()

    def __bool__(self) -> bool:
        if self.a is self.b and not self.a.ty.is_float:
            return self.symbol in ("==", "<=", ">=")
        if isinstance(self.a, IntImm | FloatImm) and isinstance(self.b, IntImm | FloatImm):
            return bool(type(self).compute(self.a.value, self.b.value))
        return Expr.__bool__(self)


def _variant(
    name: str, symbol: str, compute: Callable[..., Any], doc: str, base: type[Binary] = Binary
) -> type[Binary]:
    namespace: dict[str, Any] = {"__module__": __name__, "__annotations__": {}, "__doc__": doc}
    namespace.update(symbol=symbol, compute=staticmethod(compute))
    return node(f"prim.{name}")(type(name, (base,), namespace))


Add = _variant("Add", "+", operator.add, "Integers wrap around.")
Sub = _variant("Sub", "-", operator.sub, "Integers wrap around.")
Mul = _variant("Mul", "*", operator.mul, "Integers wrap around.")
Div = _variant("Div", "/", ieee.quotient, "Integers are rounded towards zero.")
Mod = _variant("Mod", "", ieee.remainder, "The remainder of `Div`, with the sign of `a`.")
FloorDiv = _variant("FloorDiv", "//", operator.floordiv, "Division rounded down.")
FloorMod = _variant("FloorMod", "%", operator.mod, "What `FloorDiv` leaves, with the sign of `b`.")
Min = _variant("Min", "", min, "The smaller operand.")
Max = _variant("Max", "", max, "The larger operand.")
And = _variant("And", "and", operator.and_, "`b` is evaluated only if `a` is true.")
Or = _variant("Or", "or", operator.or_, "`b` is evaluated only if `a` is false.")
BitwiseAnd = _variant("BitwiseAnd", "&", operator.and_, "On integers or booleans.")
BitwiseOr = _variant("BitwiseOr", "|", operator.or_, "On integers or booleans.")
BitwiseXor = _variant("BitwiseXor", "^", operator.xor, "On integers or booleans.")
LShift = _variant("LShift", "<<", operator.lshift, "Bits that leave the type are lost.")
RShift = _variant("RShift", ">>", operator.rshift, "Signed integers keep their sign.")
EQ = _variant("EQ", "==", operator.eq, "False if an operand is NaN.", Comparison)
NE = _variant("NE", "!=", operator.ne, "True if an operand is NaN.", Comparison)
LT = _variant("LT", "<", operator.lt, "False if an operand is NaN.", Comparison)
LE = _variant("LE", "<=", operator.le, "False if an operand is NaN.", Comparison)
GT = _variant("GT", ">", operator.gt, "False if an operand is NaN.", Comparison)
GE = _variant("GE", ">=", operator.ge, "False if an operand is NaN.", Comparison)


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
