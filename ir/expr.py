"""The expressions that every dialect shares: variables, constants, calls and tuples."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from .archive.pickling import registered
from .data import NO_ATTRS, Attrs, Data
from .display.diagnostics import DiagnosticError, error
from .listener import RUNNING_HELPERS, listener
from .node import Node, data, ignored, node
from .registry import claim
from .site import is_own_module
from .types import STRING, Operators, PrimType, Type

OPS: dict[str, Op] = {}


class Op(Data, tag="ir.Op"):
    """A named operator, declared once. A dialect subclasses it to add its rules."""

    __slots__ = ("_module", "name")
    exposed = ("name",)
    effect = "pure"
    """Or "reads" (memory), "opaque" (anything, so a call runs exactly once) or "control"."""

    def __init__(self, name: str) -> None:
        self.name = name
        frame = sys._getframe(1)
        while frame.f_code.co_name != "<module>" and frame.f_back is not None:
            frame = frame.f_back
        self._module = frame.f_globals.get("__name__", __name__)  # Unpickling imports it.
        claim("operator", name, self._module)
        OPS[name] = self

    def parts(self) -> tuple[Any, ...]:
        return (self.name,)

    @classmethod
    def from_parts(cls, *parts: Any) -> Op:
        return OPS[parts[0]]

    def __reduce__(self) -> tuple[Any, ...]:
        return _operator, (self.name, self._module)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


def _operator(name: str, module: str) -> Any:
    return registered(OPS, name, module)


def operators_of(value: Any, other: Any = None) -> Operators:
    """The operators of `value`'s type.

    If `value` is a scalar and `other` has a type of an outside dialect, that type's operators win.
    """
    ty = value.ty
    if type(ty) is PrimType and isinstance(other, Expr) and type(other.ty) is not PrimType:
        ty = ty if is_own_module(type(other.ty).__module__) else other.ty
    return ty.operators if hasattr(ty, "operators") else Type.operators


def _apply(symbol: str, owner: object, *operands: object) -> Any:
    told = listener()
    if told.takes_operators and not is_own_module(sys._getframe(2).f_globals.get("__name__")):
        result = told.on_operator(symbol, *operands)
        if result is not NotImplemented:
            return result
    return operators_of(owner, operands[-1] if symbol != "[]" else None)[symbol](*operands)


def _forward(symbol: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: _apply(symbol, self, self, other)


def _reflected(symbol: str) -> Callable[[Any, Any], Any]:
    return lambda self, other: _apply(symbol, self, other, self)


def _unary(symbol: str) -> Callable[[Any], Any]:
    return lambda self: _apply(symbol, self, self)


def _equality(symbol: str) -> Callable[[Any, Any], Any]:
    """`==` builds IR where that has a meaning. Elsewhere it is identity, as for any object."""

    def compare(self: Any, other: object) -> Any:
        if not (isinstance(other, Expr) or hasattr(other, "__float__")):
            return NotImplemented
        if symbol in operators_of(self, other):
            return _apply(symbol, self, self, other)
        try:
            return listener().on_operator(symbol, self, other) if _is_asked() else NotImplemented
        except DiagnosticError:
            if isinstance(other, Expr):  # The language may be looking for one of its own values.
                return NotImplemented
            raise

    return compare


def _is_asked() -> bool:
    caller = sys._getframe(2).f_globals.get("__name__")
    return listener().takes_operators and not is_own_module(caller)


class Expr(Node):
    """A run-time value of type `ty`. Python's operators build what `ty.operators` says."""

    __slots__ = ()
    exposed: ClassVar[tuple[str, ...]] = ("astype", "dtype", "equal", "ty")
    __array_ufunc__ = None  # So that a NumPy scalar on the left defers to the reflected operator.
    if TYPE_CHECKING:
        ty: Any

    @property
    def dtype(self) -> Any:
        """The name of the value's dtype, or of its elements'."""
        dtype = self.ty.dtype
        return None if dtype is None else str(dtype)

    def astype(self, dtype: object) -> Any:
        """The value converted to another dtype."""
        return self.ty.operators["astype"](self, dtype)

    def equal(self, other: object) -> Any:
        """`self == other`."""
        return self.ty.operators["=="](self, other)

    __add__, __radd__ = _forward("+"), _reflected("+")
    __sub__, __rsub__ = _forward("-"), _reflected("-")
    __mul__, __rmul__ = _forward("*"), _reflected("*")
    __matmul__, __rmatmul__ = _forward("@"), _reflected("@")
    __truediv__, __rtruediv__ = _forward("/"), _reflected("/")
    __floordiv__, __rfloordiv__ = _forward("//"), _reflected("//")
    __mod__, __rmod__ = _forward("%"), _reflected("%")
    __pow__, __rpow__ = _forward("**"), _reflected("**")
    __lshift__, __rlshift__ = _forward("<<"), _reflected("<<")
    __rshift__, __rrshift__ = _forward(">>"), _reflected(">>")
    __and__, __rand__ = _forward("&"), _reflected("&")
    __or__, __ror__ = _forward("|"), _reflected("|")
    __xor__, __rxor__ = _forward("^"), _reflected("^")
    __lt__, __le__, __gt__, __ge__ = _forward("<"), _forward("<="), _forward(">"), _forward(">=")
    __eq__, __ne__ = _equality("=="), _equality("!=")
    __neg__, __pos__ = _unary("neg"), _unary("pos")
    __invert__, __abs__ = _unary("~"), _unary("abs")
    __getitem__ = _forward("[]")

    def __hash__(self) -> int:
        if RUNNING_HELPERS:
            listener().on_hashed(self)
        return id(self) >> 4

    def __iter__(self) -> Iterator[Any]:
        """The members, where the type fixes their number and has an "unpack" rule."""
        rule = self.ty.operators.get("unpack")
        if rule is None:
            raise error("run-time-value", f"{describe(self)} cannot be iterated over").about(self)
        members: list[Expr] = rule(self)
        return iter(members)

    def __divmod__(self, other: object) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: object) -> tuple[Any, Any]:
        return other // self, other % self

    def __round__(self, ndigits: int | None = None) -> Any:
        raise _needed_now(self, "a number").help("use `T.round` or `T.nearbyint`")

    def __bool__(self) -> bool:
        raise _needed_now(self, "a truth value").help(
            "only parsed code can branch on it: use `@T.inline` for a helper, or `T.if_then_else`"
        )

    def __float__(self) -> float:
        raise _needed_now(self, "a number").help("use the `T.` function of that name, or a cast")

    def __index__(self) -> int:
        raise _needed_now(self, "an integer")


def _needed_now(value: Expr, what: str) -> Any:
    message = f"Python needs {what} now, but {describe(value)} is known only at run time"
    return error("run-time-value", message).about(value)


def describe(value: object) -> str:
    """A few words for a value, to use in a message."""
    if isinstance(value, Var) and value.name:
        return f"`{value.name}`"
    if isinstance(value, Expr):
        if isinstance(value.ty, PrimType):
            return f"this {value.ty} value"
        return str(value.ty.operators.kind)
    if value is None or isinstance(value, bool | float):
        return f"`{value}`"
    name = type(value).__name__.lstrip("_")
    if type(value).__module__.startswith("tvm."):  # TVM's classes have the same names as ours.
        return f"TVM's own {name}"
    return f"{'an' if name[:1].lower() in 'aeiou' else 'a'} {name}"


class Twinned(Expr):
    """A node that TVM knows by identity. `twin` is TVM's object for it, once it has one."""

    __slots__ = ("twin",)


@node("ir.Var")
class Var(Twinned):
    """A variable, compared by identity. The span is its definition's; the name is only a hint."""

    name: str = ignored()
    ty: Any


def christen(variable: Var, name: str) -> None:
    """Name a variable after its first binding: `n = T.int32()` is made before `n` is read."""
    if not variable.name:
        object.__setattr__(variable, "name", name)


@node("ir.GlobalVar")
class GlobalVar(Twinned):
    """A reference to the function of this name in the enclosing module."""

    name_hint: str
    ty: Any = ignored()


@node("ir.IntImm")
class IntImm(Expr):
    """An integer or boolean constant."""

    value: int
    ty: PrimType

    def __post_init__(self) -> None:
        ty, value = self.ty, self.value
        width = (~value if value < 0 else value).bit_length() + (ty.kind == "int")
        if ty.is_float or (
            ty.is_integer and (width > ty.bits or (value < 0 and ty.kind == "uint"))
        ):
            raise error("out-of-range", f"this integer constant cannot have the type {ty}")

    def __bool__(self) -> bool:
        return self.value != 0

    def __float__(self) -> float:
        return float(self.value)

    def __index__(self) -> int:
        return self.value

    def __hash__(self) -> int:
        return hash(self.value)


@node("ir.NamedInt")
class NamedInt(IntImm):
    """A dimension with a known size. Wherever IR is built from it, it becomes an `IntImm`."""

    name: str = ignored()


@node("ir.FloatImm")
class FloatImm(Expr):
    """A floating-point constant. `value` is not rounded to the precision of `ty`."""

    value: float
    ty: PrimType

    def __post_init__(self) -> None:
        if not self.ty.is_float:
            raise error("out-of-range", f"a float constant cannot have the type {self.ty}")

    def __bool__(self) -> bool:
        return self.value != 0

    def __float__(self) -> float:
        return self.value

    def __hash__(self) -> int:
        return hash(self.value)


@node("ir.StringImm")
class StringImm(Expr):
    value: str
    ty: Any = data(default=STRING)


@node("ir.Call")
class Call(Expr):
    """An operator, or a function, applied to `args`."""

    op: Op | Expr
    args: tuple[Expr, ...]
    ty: Any
    attrs: Attrs = NO_ATTRS
    ty_args: tuple[Any, ...] = ()


@node("ir.TupleType")
class TupleType(Node, Type):
    fields: tuple[Any, ...]

    operators = Operators("a tuple")


@node("ir.Tuple")
class Tuple(Expr):
    fields: tuple[Expr, ...]
    ty: TupleType


@node("ir.TupleGetItem")
class TupleGetItem(Expr):
    tuple_value: Expr
    index: int
    ty: Any


@node("ir.Range")
class Range(Node):
    """The `extent` integers from `min` on."""

    min: Expr
    extent: Expr


def make_tuple(fields: tuple[Expr, ...]) -> Tuple:
    return Tuple(fields, TupleType(tuple([field.ty for field in fields])))


def tuple_member(value: Expr, index: object) -> TupleGetItem:
    fields = value.ty.fields
    if not isinstance(index, int | IntImm) or not -len(fields) <= int(index) < len(fields):
        message = f"a tuple of {len(fields)} needs a constant index below {len(fields)}"
        raise error("bad-index", message).about(index)
    position = int(index) % len(fields)
    return TupleGetItem(value, position, fields[position])


TupleType.operators["[]"] = tuple_member
TupleType.operators["unpack"] = lambda value: [
    tuple_member(value, index) for index in range(len(value.ty.fields))
]
