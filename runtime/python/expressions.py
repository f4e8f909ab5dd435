"""Core expressions as Python syntax. Values are plain ints, floats and bools."""

from __future__ import annotations

import ast
import struct
from typing import Any

from ...ir.numbers import ieee
from ...ir.numbers.convert import holds, integer_range
from ...ir.types import BOOL, FLOAT32, FLOAT64, PrimType
from ..core import builders, scalars
from ..core import nodes as core
from ..core.nodes import Apply, Const, Expr, Load, Local, Memory
from . import storage

LOAD, STORE = ast.Load(), ast.Store()
_OPERATORS: dict[str, ast.operator] = {
    "add": ast.Add(),
    "sub": ast.Sub(),
    "mul": ast.Mult(),
    "floordiv": ast.FloorDiv(),
    "floormod": ast.Mod(),
    "div": ast.FloorDiv(),
    "mod": ast.Mod(),
    "and": ast.BitAnd(),
    "or": ast.BitOr(),
    "xor": ast.BitXor(),
    "shl": ast.LShift(),
    "shr": ast.RShift(),
}
_COMPARISONS: dict[str, ast.cmpop] = {
    "eq": ast.Eq(),
    "ne": ast.NotEq(),
    "lt": ast.Lt(),
    "le": ast.LtE(),
}
_NEVER_ROUNDS = {"min", "max", "if", "select", "mod", "bitcast", "nextafter", "copysign", "fabs"}
_NEVER_ROUNDS |= {"floor", "ceil", "trunc", "nearbyint"}


_NATIVE_FLOAT32 = struct.Struct("f")
_PACK, _UNPACK = _NATIVE_FLOAT32.pack, _NATIVE_FLOAT32.unpack


def _overflow_is_quiet() -> bool:
    """Whether this Python lets a value that is too large for a native float become infinite."""
    try:
        memoryview(bytearray(_PACK(1e300))).cast("f")[0] = 1e300
    except (OverflowError, ValueError):
        return False
    return True


_QUIET_OVERFLOW = _overflow_is_quiet()


class Terms:
    """Writes expressions at the position `at`. `globals` holds the objects that they refer to."""

    at: dict[str, Any]

    def __init__(self) -> None:
        self.globals: dict[str, Any] = {"__name__": "<kernel>"}
        self._known: dict[int, str] = {}
        self._scratch = 0

    def name_of(self, variable: Local | Memory) -> str:
        raise NotImplementedError

    def read(self, name: str) -> ast.expr:
        return ast.Name(name, LOAD, **self.at)

    def literal(self, value: Any) -> ast.expr:
        return ast.Constant(value, **self.at)

    def known(self, value: object) -> ast.expr:
        name = self._known.setdefault(id(value), f"__{len(self._known)}")
        self.globals[name] = value
        return self.read(name)

    def call(self, function: object, *args: ast.expr) -> ast.expr:
        return ast.Call(self.known(function), list(args), [], **self.at)

    def item(self, container: ast.expr, key: ast.expr) -> ast.expr:
        return ast.Subscript(container, key, LOAD, **self.at)

    def infix(self, op: str, a: ast.expr, b: ast.expr | int) -> ast.expr:
        right = self.literal(b) if isinstance(b, int) else b
        return ast.BinOp(a, _OPERATORS[op], right, **self.at)

    def compare(self, op: ast.cmpop, a: ast.expr, b: ast.expr) -> ast.expr:
        return ast.Compare(a, [op], [b], **self.at)

    def twice(self, value: ast.expr) -> tuple[ast.expr, ast.expr]:
        """Syntax that evaluates `value`, and syntax that gives it again afterwards."""
        if isinstance(value, ast.Name | ast.Constant):
            return value, value
        self._scratch += 1
        name = f"__t{self._scratch % 256}"  # No expression is large enough to need more at once.
        return ast.NamedExpr(ast.Name(name, STORE, **self.at), value, **self.at), self.read(name)

    def term(self, term: Expr) -> ast.expr:
        if type(term) is Local:
            return ast.Name(self.name_of(term), LOAD, **self.at)
        if type(term) is Const:
            return ast.Constant(term.value, **self.at)
        if type(term) is Load:
            value = self.item(self.read(self.name_of(term.memory)), self.term(term.index))
            if term.ty is BOOL:
                return self.compare(ast.NotEq(), value, self.literal(0))
            is_half = term.ty.is_float and term.ty.bits == 16
            return self.item(self.known(storage.decoded(term.ty)), value) if is_half else value
        assert type(term) is Apply
        value = self.unbounded(term)
        if term.ty.is_float:
            return self.rounded(value, term.ty) if _may_round(term) else value
        return self.wrapped(value, term.ty) if _may_wrap(term) else value

    def stored(self, term: Expr) -> ast.expr:
        """What to put in a memoryview, which does its own rounding to float32."""
        if not term.ty.is_float or (term.ty is FLOAT32 and not _QUIET_OVERFLOW):
            return self.term(term)
        value = self.unbounded(term) if type(term) is Apply else self.term(term)
        if term.ty.bits > 16:
            return value
        return self.call(_float16_bits if term.ty == "float16" else scalars.bfloat16_bits, value)

    def rounded(self, value: ast.expr, ty: PrimType) -> ast.expr:
        if ty is not FLOAT32 or not _QUIET_OVERFLOW:
            return self.call(scalars.ROUNDERS[ty.dtype], value)
        return self.item(self.call(_UNPACK, self.call(_PACK, value)), self.literal(0))

    def wrapped(self, value: ast.expr, ty: PrimType) -> ast.expr:
        low, high = integer_range(ty)
        if low == 0:
            return self.infix("and", value, high)
        # Small ints are quicker than the large ones that masking makes, so test first.
        first, again = self.twice(value)
        bound = min(high, (1 << 30) - 1)
        small = ast.Compare(
            self.literal(-bound), [ast.LtE(), ast.LtE()], [first, self.literal(bound)], **self.at
        )
        masked = self.infix("and", self.infix("sub", again, low), high - low)
        return ast.IfExp(small, again, self.infix("add", masked, low), **self.at)

    def unbounded(self, term: Apply) -> ast.expr:
        """The result before it is wrapped or rounded."""
        op, ty = term.op, term.args[0].ty
        if op in builders.RING_OPS and not ty.is_float and not term.exact:
            return self.infix(op, *map(self.congruent, term.args))
        args = [self.term(arg) for arg in term.args]
        if op in _COMPARISONS:
            return self.compare(_COMPARISONS[op], *args)
        if op in ("if", "select"):
            return self.conditional(term, *args)
        if op == "not":
            return ast.UnaryOp(ast.Not(), args[0], **self.at)
        if op == "cast":
            return self.cast(args[0], ty, term.ty)
        if op == "bitcast":
            return self.call(
                scalars.bitcast, args[0], *map(self.literal, (ty.dtype, term.ty.dtype))
            )
        if op in ("min", "max"):
            (a, first), (b, second) = map(self.twice, args)
            return ast.IfExp(
                self.compare(ast.Lt() if op == "min" else ast.Gt(), a, b), first, second, **self.at
            )
        if op in core.OVERFLOW_TESTS:
            low, high = map(self.literal, integer_range(ty))
            return ast.Compare(
                low, [ast.LtE(), ast.LtE()], [self.infix(op[:3], *args), high], **self.at
            )
        return self.real(term, args) if ty.is_float else self.integer(term, args)

    def congruent(self, term: Expr) -> ast.expr:
        """An operand of wrapping arithmetic, which need not be wrapped itself."""
        return (
            self.unbounded(term)
            if type(term) is Apply and term.op in builders.RING_OPS
            else self.term(term)
        )

    def conditional(
        self, term: Apply, test: ast.expr, then: ast.expr, otherwise: ast.expr
    ) -> ast.expr:
        if term.ty is BOOL and builders.is_constant(term.args[2], False):
            return ast.BoolOp(ast.And(), [test, then], **self.at)
        if term.ty is BOOL and builders.is_constant(term.args[1], True):
            return ast.BoolOp(ast.Or(), [test, otherwise], **self.at)
        return ast.IfExp(test, then, otherwise, **self.at)

    def cast(self, value: ast.expr, source: PrimType, ty: PrimType) -> ast.expr:
        if ty is BOOL:
            return self.compare(ast.NotEq(), value, self.literal(0))
        if ty.is_float:
            if source.is_float:
                return value
            twice = source.bits == 64 and ty is FLOAT32
            return self.call(scalars.integer_to_float32 if twice else float, value)
        if source.is_float:
            return self.call(scalars.saturate, value, *map(self.literal, integer_range(ty)))
        return self.infix("add", value, 0) if source is BOOL else value

    def real(self, term: Apply, args: list[ast.expr]) -> ast.expr:
        op = term.op
        if op in builders.RING_OPS:
            return self.infix(op, *args)
        if op == "div":
            divisor = term.args[1]
            if type(divisor) is Const and divisor.value:
                return ast.BinOp(args[0], ast.Div(), args[1], **self.at)
            return self.call(ieee.float_quotient, *args)
        if op == "fma" and term.ty is FLOAT32:
            return self.call(scalars.fma_for_float32, *args)
        if op == "nextafter" and term.ty is FLOAT32:
            return self.call(scalars.next_float32, *args)
        return self.call(ieee.C_FUNCTIONS["fmod" if op == "mod" else op], *args)

    def integer(self, term: Apply, args: list[ast.expr]) -> ast.expr:
        op, ty = term.op, term.ty
        if op in ("div", "mod") and ty.kind == "int" and not term.exact:
            return self.call(ieee.quotient if op == "div" else ieee.remainder, *args)
        if op in ("popcount", "clz"):
            bits = self.infix("and", args[0], (1 << ty.bits) - 1)
            if op == "popcount":
                return self.call(int.bit_count, bits)
            return self.infix("sub", self.literal(ty.bits), self.call(int.bit_length, bits))
        return self.infix(op, *args)


def _may_round(term: Apply) -> bool:
    if term.ty is FLOAT64 or term.op in _NEVER_ROUNDS:
        return False
    return term.op != "cast" or term.ty.bits <= term.args[0].ty.bits


def _may_wrap(term: Apply) -> bool:
    if term.exact or term.ty is BOOL:
        return False
    first, last = term.args[0], term.args[-1]
    if term.op == "cast":
        return not first.ty.is_float and not holds(term.ty, first.ty)
    if term.op in ("div", "floordiv"):
        return term.ty.kind == "int" and (type(last) is not Const or last.value == -1)
    return term.op in ("add", "sub", "mul", "shl")


def _float16_bits(value: float) -> int:
    return scalars.bitcast(ieee.to_float16(value), "float16", "uint16")  # type: ignore[no-any-return]
