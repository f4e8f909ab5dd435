"""The symbolic range of an index while the loops around it run."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..algebra.simplify import Analyzer, provably_equal, simplify
from ..algebra.terms import is_index
from ..expr import Call, Expr, FloatImm, IntImm, Var
from ..numbers import arith, scalar
from ..numbers.convert import cast
from ..numbers.scalar import Add, Binary, Div, FloorDiv, FloorMod, Max, Min, Mod, Mul, Select, Sub
from ..retyping import BUILDERS
from ..traversal import post_order, walk
from ..types import BOOL
from .nodes import TensorLoad
from .ops import LIKELY


class Interval(NamedTuple):
    """`low` to `high`, inclusive; None is unbounded. `exact` is set if no loop moves the value."""

    low: Any
    high: Any
    exact: Any = None

    @property
    def is_point(self) -> bool:
        return self.low is self.high and self.low is not None

    @property
    def is_bounded(self) -> bool:
        return self.low is not None and self.high is not None


ANYTHING = Interval(None, None)
_BUILD = {cls: rule for cls, rule in BUILDERS.items() if not issubclass(cls, scalar.Comparison)}
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def union(a: Interval, b: Interval) -> Interval:
    return Interval(_both(arith.minimum, a.low, b.low), _both(arith.maximum, a.high, b.high))


def _both(function: Any, a: Any, b: Any) -> Any:
    return None if a is None or b is None else function(a, b)


def _either(function: Any, a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else function(a, b)


class Loops:
    """The ranges of the loops around an access, and the values of other variables, by `id`."""

    __slots__ = ("known", "ranges", "seen", "values")

    def __init__(self, ranges: dict[int, Interval], values: dict[int, Expr]) -> None:
        self.ranges = ranges
        self.values = values
        self.known: dict[int, tuple[Expr, Interval]] = {}
        self.seen: set[int] = set()

    def with_loop(self, var: Var, start: Expr, extent: Expr) -> Loops:
        low, high, _ = self.spanning(start, extent)
        return Loops({**self.ranges, id(var): Interval(low, high)}, self.values)

    def spanning(self, start: Expr, extent: Expr) -> Interval:
        first = self.interval(start)
        if type(extent) is IntImm and extent.value == 1:
            return first
        last = arith.subtract(arith.add(start, extent), 1)
        return Interval(first.low, self.interval(last).high)

    def interval(self, root: Expr) -> Interval:
        known = self.known
        for item in post_order(root, self._operands, known):
            operands = self._operands(item)
            parts = [known[id(operand)][1] for operand in operands]
            known[id(item)] = item, self._combined(item, operands, parts)
        return known[id(root)][1]

    def _operands(self, item: object) -> tuple[Expr, ...]:
        if isinstance(item, Var):
            value = self.values.get(id(item))
            return () if value is None else (value,)
        if type(item) is TensorLoad:
            return item.indices
        if type(item) is Call:
            return item.args
        return tuple([getattr(item, name) for name in _operand_names(item)])

    def _combined(self, item: Any, operands: tuple[Expr, ...], parts: list[Interval]) -> Interval:
        kind = type(item)
        if isinstance(item, Var):
            return parts[0] if parts else self.ranges.get(id(item)) or Interval(item, item, item)
        if kind is scalar.Cast and item.ty is item.value.ty:
            return parts[0]
        exact = _rebuilt(item, operands, [part.exact for part in parts])
        if kind is Select:
            low, high, _ = union(parts[2], parts[1])
        elif kind is scalar.Broadcast:
            low, high, _ = parts[0]
        elif kind is scalar.Ramp:
            steps = arith.subtract(item.lanes, 1)
            reach = _scaled(Mul, Interval(IntImm(0, steps.ty), steps), parts[1])
            low, high, _ = _arithmetic(Add, parts[0], reach)
        elif kind is not IntImm and kind is not TensorLoad and not _is_understood(item):
            low = high = None
        elif exact is not None and (kind is TensorLoad or all(part.is_point for part in parts)):
            low = high = exact
        elif kind is scalar.Cast and parts[0].is_point:
            low = high = cast(parts[0].low, item.ty.element)
        elif kind is scalar.Cast:
            low, high = (_both(cast, end, item.ty.element) for end in parts[0][:2])
        else:
            low, high, _ = _arithmetic(kind, *parts) if kind in _BUILD else ANYTHING
        return Interval(low, high, exact)

    def assuming(self, condition: Expr, holds: bool) -> Loops:
        """Narrowed by a condition that only compares loops of constant range with constants."""
        if not self.ranges:
            return self
        ranges = self.ranges.copy()
        for symbol, a, b in _comparisons(condition, holds):
            limit = _limit(symbol, a, b)
            if limit is None or (old := ranges.get(id(limit[0]))) is None:
                return self
            if type(old.low) is not IntImm or type(old.high) is not IntImm:
                return self
            var, least, most = limit
            least, most = _either(max, old.low.value, least), _either(min, old.high.value, most)
            if least > most:
                return self
            low = IntImm(least, var.ty)
            ranges[id(var)] = Interval(low, low if least == most else IntImm(most, var.ty))
        same = all(ranges[key] is old for key, old in self.ranges.items())
        return self if same else Loops(ranges, self.values)


def _operand_names(item: Any) -> list[str]:
    if isinstance(item, Binary):
        return ["a", "b"]
    names = [name for name, role, _ in item.node_fields if role == "child"]
    return [name for name in names if isinstance(getattr(item, name), Expr)]


def _is_understood(item: Any) -> bool:
    return type(item) in _BUILD or type(item) in (scalar.Cast, FloatImm) or item.ty is BOOL


def _rebuilt(item: Any, old: tuple[Expr, ...], new: list[Any]) -> Any:
    if any(operand is None for operand in new) or type(item) in (scalar.Let, scalar.Shuffle):
        return None
    if all(a is b for a, b in zip(old, new, strict=True)):
        return item
    if type(item) is TensorLoad or type(item) is Call:
        return item.replace(**{"args" if type(item) is Call else "indices": tuple(new)})
    return item.replace(**dict(zip(_operand_names(item), new, strict=True)))


def _arithmetic(kind: Any, a: Interval, b: Interval) -> Interval:
    build = _BUILD[kind]
    if kind in (Div, Mod, FloorDiv, FloorMod) and not (b.is_point and _is_divisor(b.low)):
        return ANYTHING
    if a.is_point and b.is_point:
        point = build(a.low, b.low)
        return Interval(point, point)
    if kind is Add:
        return Interval(_both(build, a.low, b.low), _both(build, a.high, b.high))
    if kind is Sub:
        return Interval(_both(build, a.low, b.high), _both(build, a.high, b.low))
    if kind is Min:
        return Interval(_both(build, a.low, b.low), _either(build, a.high, b.high))
    if kind is Max:
        return Interval(_either(build, a.low, b.low), _both(build, a.high, b.high))
    if kind is Mod or kind is FloorMod:
        return _remainder(kind, a, b.low)
    return _scaled(kind, b, a) if kind is Mul and a.is_point else _scaled(kind, a, b)


def _is_divisor(value: Expr) -> bool:
    return value.value != 0 if type(value) is IntImm else bool(value.ty.is_integer)


def _bounds(value: Expr) -> tuple[Any, Any]:
    return (value.value, value.value) if type(value) is IntImm else Analyzer().bounds(value)


def _scaled(kind: Any, a: Interval, b: Interval) -> Interval:
    if not b.is_point:
        return ANYTHING
    least, most = _bounds(b.low)
    if least == most == 0:
        return Interval(b.low, b.low)
    first, last = (_both(_BUILD[kind], end, b.low) for end in a[:2])
    if least >= 0 or most <= 0:
        return Interval(first, last) if least >= 0 else Interval(last, first)
    if not a.is_bounded:
        return ANYTHING
    rising = arith.greater_equal(b.low, 0)
    return Interval(Select(rising, first, last, last.ty), Select(rising, last, first, last.ty))


def _remainder(kind: object, a: Interval, divisor: Expr) -> Interval:
    zero = IntImm(0, divisor.ty)
    if _bounds(divisor)[0] < 0:
        positive = arith.greater_equal(divisor, 0)
        size = Select(positive, divisor, arith.subtract(zero, divisor), divisor.ty)
        most = arith.subtract(size, 1)
        return Interval(arith.negate(most), most)
    if kind is FloorMod and type(divisor) is IntImm and a.is_bounded:
        quotient = arith.floordiv(a.low, divisor)
        if provably_equal(quotient, arith.floordiv(a.high, divisor)):
            whole = arith.multiply(divisor, quotient)
            return Interval(arith.subtract(a.low, whole), arith.subtract(a.high, whole))
    return Interval(zero, arith.subtract(divisor, 1))


def _comparisons(condition: Expr, holds: bool) -> list[tuple[str, Expr, Expr]]:
    """The comparisons of plain integers that must all be true."""
    found = []
    seen = set()
    stack: list[tuple[Any, bool]] = [(condition, holds)]
    while stack:
        item, holds = stack.pop()
        if (id(item), holds) in seen:
            continue
        seen.add((id(item), holds))
        if type(item) is scalar.Not:
            stack.append((item.a, not holds))
        elif type(item) is Call and item.op is LIKELY:
            stack.append((item.args[0], holds))
        elif type(item) is (scalar.And if holds else scalar.Or):
            stack += (item.b, holds), (item.a, holds)
        elif isinstance(item, scalar.Comparison) and _is_plain(item):
            found.append((item.symbol if holds else _OPPOSITES[item.symbol], item.a, item.b))
    return found


def _is_plain(comparison: Binary) -> bool:
    loads = any(type(part) in (TensorLoad, Call) for part in walk(comparison))
    return is_index(comparison.a.ty) and not loads


def _limit(symbol: str, a: Expr, b: Expr) -> tuple[Var, Any, Any] | None:
    """The variable that a comparison confines, with its least and greatest value."""
    analyzer = Analyzer()
    coefficients, constant = analyzer.linear(simplify(arith.subtract(a, b)))
    if len(coefficients) != 1 or symbol == "!=":
        return None
    ((atom, scale),) = coefficients.items()
    # The least and the greatest value of `scale * atom`.
    low = {">": 1 - constant, ">=": -constant, "==": -constant}.get(symbol)
    high = {"<": -1 - constant, "<=": -constant, "==": -constant}.get(symbol)
    if scale < 0:
        scale, low, high = -scale, high and -high, low and -low
    low, high = low and -(-low // scale), high and high // scale
    subject: Any = analyzer.expression(atom)
    if type(subject) is FloorDiv and type(subject.b) is IntImm and (step := subject.b.value) > 0:
        subject, low, high = subject.a, low and low * step, _both(_last_of, high, step)
    return (subject, low, high) if isinstance(subject, Var) else None


def _last_of(quotient: int, step: int) -> int:
    return quotient * step + step - 1
