"""Expressions as interned terms: equal structure is one object, which knows its bounds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import inf
from typing import Any, TypeVar

from ..expr import Call, Expr, FloatImm, IntImm, Op, Var
from ..numbers import scalar
from ..numbers.convert import integer_range
from ..numbers.scalar import Add, Binary, Cast, FloorDiv, FloorMod, Max, Min, Mul, Select, Sub
from ..traversal import post_order
from ..types import INT32, INT64, PrimType

Bounds = tuple[Any, Any]
"""The least and the greatest value. Each is an integer or an infinity."""
UNBOUNDED: Bounds = (-inf, inf)
_Result = TypeVar("_Result")


class Term:
    """`op` is a node class. `node` is an expression of this structure, once there is one.

    `value` is set for an integer constant. Unless `op` is binary, `template` holds the rest.
    """

    __slots__ = ("args", "high", "low", "node", "op", "template", "ty", "value")

    def __init__(self, op: Any, args: tuple[Term, ...], ty: Any, bounds: Bounds) -> None:
        self.op = op
        self.args = args
        self.ty = ty
        self.low, self.high = bounds
        self.value: Any = None
        self.node: Any = None
        self.template: Any = None


def is_index(ty: object) -> bool:
    """Only these types are rearranged, on the assumption that they do not overflow."""
    return ty is INT32 or ty is INT64


def bottom_up(root: Term, done: dict[Term, _Result], visit: Callable[[Term], _Result]) -> _Result:
    """Fill `done` with `visit(term)` for every term under `root`, operands first."""
    if root not in done:
        for term in post_order(root, lambda term: [arg for arg in term.args if arg not in done]):
            done[term] = visit(term)
    return done[root]


class Terms:
    """A table of terms. `ranges` bounds variables, by `id`."""

    def __init__(self, ranges: Mapping[int, Bounds] | None = None) -> None:
        self.ranges = ranges or {}
        self.table: dict[Any, Term] = {}
        self.read: dict[int, Term] = {}
        self.roots: list[Expr] = []  # Held so that the ids in `read` stay their own.

    def constant(self, value: int, ty: PrimType) -> Term:
        term = self.table.get(key := (value, ty.dtype))
        if term is None:
            if value.bit_length() >= ty.bits:
                low, high = integer_range(ty)
                if not low <= value <= high:
                    raise OverflowError
            term = self.table[key] = Term(IntImm, (), ty, (value, value))
            term.value = value
        return term

    def binary(self, op: Any, a: Term, b: Term, ty: Any = None) -> Term:
        term = self.table.get(key := (op, a, b))
        if term is None:
            ty = ty or a.ty
            bounds = _binary_bounds(op, a, b) if is_index(ty) else _type_bounds(ty)
            term = self.table[key] = Term(op, (a, b), ty, bounds)
        return term

    def folded(self, op: Any, a: Term, b: Term) -> Term:
        """Like `binary`, after folding constants and neutral operands."""
        x, y = a.value, b.value
        if y is not None:
            if x is not None and (y or op not in (FloorDiv, FloorMod)):
                return self.constant(op.compute(x, y), a.ty)
            if (y == 0 and op in (Add, Sub)) or (y == 1 and op in (Mul, FloorDiv)):
                return a
        elif (x == 0 and op is Add) or (x == 1 and op is Mul):
            return b
        return self.binary(op, a, b)

    def cast(self, value: Term, ty: PrimType) -> Term:
        if value.ty is ty:
            return value
        if value.value is not None and ty.is_integer and ty.lanes == 1 and _fits(value, ty):
            return self.constant(value.value, ty)
        term = self.table.get(key := (Cast, value, ty.dtype))
        if term is None:
            bounds = (value.low, value.high) if _fits(value, ty) else _type_bounds(ty)
            term = self.table[key] = Term(Cast, (value,), ty, bounds)
        return term

    def like(self, term: Term, args: tuple[Term, ...]) -> Term:
        """`term` with other operands."""
        if args == term.args:
            return term
        if term.op is Cast:
            return self.cast(args[0], term.ty)
        if term.template is None:
            return self.binary(term.op, args[0], args[1], term.ty)
        return self.other(term.template, args)

    def other(self, template: Any, args: tuple[Term, ...]) -> Term:
        op, ty = type(template), template.ty
        key = (op, args, getattr(ty, "dtype", None), template.op if op is Call else None)
        term = self.table.get(key)
        if term is None:
            bounds = _type_bounds(ty)
            if is_choice(template):
                bounds = min(args[1].low, args[2].low), max(args[1].high, args[2].high)
            term = self.table[key] = Term(op, args, ty, bounds)
            term.template = template
        return term

    def of(self, root: Expr) -> Term:
        """The term for an expression."""
        read = self.read
        self.roots.append(root)
        stack: list[Any] = [root]
        while stack:
            item = stack[-1]
            if isinstance(item, Binary):
                a, b = read.get(id(item.a)), read.get(id(item.b))
                if a is None or b is None:
                    stack.append(item.a if a is None else item.b)
                    continue
                term = self.binary(type(item), a, b, item.ty)
            elif isinstance(item, IntImm):
                term = self.constant(item.value, item.ty)
                if type(item) is not IntImm:
                    read[id(stack.pop())] = term
                    continue
            elif operands := _operands(item):
                if missing := [operand for operand in operands if id(operand) not in read]:
                    stack += missing
                    continue
                args = tuple([read[id(operand)] for operand in operands])
                if type(item) is Cast:
                    read[id(stack.pop())] = term = self.cast(args[0], item.ty)
                    if term.op is Cast and term.node is None and term is not args[0]:
                        term.node = item
                    continue
                term = self.other(item, args)
            else:
                term = self.leaf(item)
            if term.node is None:
                term.node = item
            read[id(stack.pop())] = term
        return read[id(root)]

    def leaf(self, item: Any) -> Term:
        key: Any = id(item)
        if type(item) is FloatImm:
            key = (repr(item.value), item.ty.dtype)
        elif type(item) is Call and item.op is scalar.VSCALE:
            key = item.op.name
        term = self.table.get(key)
        if term is None:
            bounds = self.ranges.get(id(item)) or _type_bounds(item.ty)
            term = self.table[key] = Term(type(item), (), item.ty, bounds)
        return term


def expression(root: Term) -> Expr:
    """The expression for a term, made of the nodes that were read wherever they still fit."""
    for term in post_order(root, lambda term: term.args if term.node is None else ()):
        if term.node is not None:
            continue
        if term.value is not None:
            term.node = IntImm(term.value, term.ty)
        elif term.template is None:
            term.node = term.op(*[arg.node for arg in term.args], term.ty)
        else:
            term.node = _with_operands(term.template, [arg.node for arg in term.args])
    result: Expr = root.node
    return result


def is_choice(item: object) -> bool:
    return type(item) is Select or (type(item) is Call and item.op is scalar.IF_THEN_ELSE)


def _operand_fields(item: Any) -> list[str]:
    """Empty for what is compared by identity: variables, scopes and calls that may have effects."""
    if isinstance(item, Var) or type(item.ty) is not PrimType:
        return []
    if type(item) is Call:
        pure = isinstance(item.op, Op) and item.op.effect == "pure"
        return ["args"] if pure and not item.attrs else []
    fields = [field for field in item.node_fields if field.name != "ty"]
    if any(field.role != "child" for field in fields):
        return []
    return [field.name for field in fields]


def _operands(item: object) -> list[Any]:
    operands: list[Any] = []
    for name in _operand_fields(item):
        value = getattr(item, name)
        operands += value if type(value) is tuple else (value,)
    return operands if all(isinstance(operand, Expr) for operand in operands) else []


def _with_operands(template: Any, operands: list[Expr]) -> Any:
    rest = iter(operands)
    changes: dict[str, Any] = {}
    for name in _operand_fields(template):
        old = getattr(template, name)
        changes[name] = tuple([next(rest) for _ in old]) if type(old) is tuple else next(rest)
    return template.replace(**changes)


def _type_bounds(ty: Any) -> Bounds:
    if is_index(ty) or type(ty) is not PrimType or not (ty.is_integer or ty.kind == "bool"):
        return UNBOUNDED
    return integer_range(ty)


def _fits(value: Term, ty: PrimType) -> bool:
    if value.ty.is_float or not ty.is_integer:
        return False
    low, high = integer_range(ty)
    return (value.ty is INT32 and ty is INT64) or (low <= value.low and value.high <= high)


def _quotient(a: Any, b: Any) -> Any:
    """`a // b` for a positive `b`, where either may be infinite."""
    return a if abs(a) == inf else -(a < 0) if b == inf else a // b


def _binary_bounds(op: type[Binary], a: Term, b: Term) -> Bounds:
    if op is Add:
        low, high = a.low + b.low, a.high + b.high
    elif op is Sub:
        low, high = a.low - b.high, a.high - b.low
    elif op is Mul:
        corners = [x and y and x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        low, high = min(corners), max(corners)
    elif op is Min or op is Max:
        return op.compute(a.low, b.low), op.compute(a.high, b.high)
    elif b.low > 0 and (op is FloorDiv or (op is scalar.Div and a.low >= 0)):
        corners = [_quotient(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return min(corners), max(corners)
    elif b.low > 0 and (op is FloorMod or (op is scalar.Mod and a.low >= 0)):
        if a.low >= 0:
            return (a.low, a.high) if a.high < b.low else (0, min(a.high, b.high - 1))
        return 0, b.high - 1
    elif op is scalar.BitwiseAnd and max(a.low, b.low) >= 0:
        return 0, min(side.high for side in (a, b) if side.low >= 0)
    elif op is scalar.RShift and b.value is not None and 0 <= b.value < a.ty.bits:
        return _quotient(a.low, 1 << b.value), _quotient(a.high, 1 << b.value)
    else:
        return UNBOUNDED
    return (low if abs(low) < 1 << 63 else -inf), (high if abs(high) < 1 << 63 else inf)
