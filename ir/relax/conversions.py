"""What the constructors of Relax take besides nodes, and what they refuse."""

from __future__ import annotations

from ..conversions import SOME_TYPE, numbers_like
from ..expr import Expr
from ..fields import CONVERTERS, HINTS, Target
from ..types import INT64
from .nodes import Constant, Function, If, MatchCast, SeqExpr
from .types import FuncType, ShapeExpr, ShapeType


def _sequence(value: object, target: Target) -> SeqExpr | None:
    return SeqExpr((), value, value.ty) if isinstance(value, Expr) else None


CONVERTERS[SeqExpr] = _sequence
HINTS.update({(cls, "ty"): SOME_TYPE for cls in (Constant, If, MatchCast, SeqExpr)})
HINTS[Function, "ret_ty"] = HINTS[FuncType, "ret"] = SOME_TYPE

numbers_like(ShapeExpr, "values", INT64)
numbers_like(ShapeType, "values", INT64)
