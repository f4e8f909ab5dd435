"""Scalar, vector and pointer types, which are data, and the operators that a type supports."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from .data import Data
from .display.diagnostics import error


class Operators(dict[str, Callable[..., Any]]):
    """What Python's operators build for values of one kind of type.

    The keys are the binary operators as written, "[]", and "neg", "pos", "~" and "abs". A rule
    takes the operands in the order written, and either may be a Python value. The rule "number",
    if there is one, gives the error for a value that is used as a number.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.advice: dict[str, str] = {}
        """What to write in place of an operator that has no rule."""

    def __missing__(self, symbol: str) -> NoReturn:
        action = {"[]": "indexing", "neg": "`-`", "pos": "`+`"}.get(symbol, f"`{symbol}`")
        problem = error("bad-operand", f"{self.kind} does not support {action}")
        raise problem.help(self.advice.get(symbol))


class Type:
    """Base of all types. One that holds expressions is also a `Node`; any other is `Data`."""

    __slots__ = ()
    operators: ClassVar[Operators] = Operators("this value")


class PrimType(Data, Type, tag="ir.PrimType"):
    """A scalar or vector dtype. Get one from `prim_type`; there is one object for each.

    `kind` is "int", "uint", "bool", "float" or "void". A scalable vector has `-lanes * vscale`
    lanes.
    """

    __slots__ = ("bits", "dtype", "element", "is_float", "is_integer", "kind", "lanes")
    operators = Operators("a number")
    exposed = ("bits", "dtype", "lanes")

    def __init__(self, dtype: str, kind: str, bits: int, lanes: int, element: PrimType | None):
        self.dtype = dtype
        self.kind = kind
        self.bits = bits
        self.lanes = lanes
        self.element = element or self
        self.is_float = kind == "float"
        self.is_integer = kind in ("int", "uint")

    def with_lanes(self, lanes: int) -> PrimType:
        if lanes == self.lanes:
            return self
        suffix = "" if lanes == 1 else f"x{lanes}" if lanes > 0 else f"xvscalex{-lanes}"
        return prim_type(self.element.dtype + suffix)

    def parts(self) -> tuple[Any, ...]:
        return (self.dtype,)

    @classmethod
    def from_parts(cls, *parts: object) -> PrimType:
        return prim_type(*parts)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, str) and other == self.dtype)

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __str__(self) -> str:
        return self.dtype

    __repr__ = __str__


NARROW_FLOATS = (
    *("float8_e3m4", "float8_e4m3", "float8_e4m3b11fnuz", "float8_e4m3fn", "float8_e4m3fnuz"),
    *("float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"),
    *("float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"),
)
"""In the order of DLPack's codes for them."""
_SCALARS = {
    "bool": ("bool", 8),
    "void": ("void", 0),
    "bfloat16": ("float", 16),
    **{f"float{bits}": ("float", bits) for bits in (16, 32, 64)},
    **{f"{kind}{bits}": (kind, bits) for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{name: ("float", int(name[5])) for name in NARROW_FLOATS},
}
_TYPES = {name: PrimType(name, kind, bits, 1, None) for name, (kind, bits) in _SCALARS.items()}
_TYPES |= {"": _TYPES["void"], "int": _TYPES["int32"], "float": _TYPES["float32"]}
RENAMED_DTYPES = {"e4m3_float8": "float8_e4m3fn", "e5m2_float8": "float8_e5m2"}
_MOST_LANES = 32767


def prim_type(dtype: object) -> PrimType:
    """The type named by a string, or by anything with such a `.dtype`, such as `T.float32`."""
    if type(dtype) is str:
        return _TYPES.get(dtype) or _new_type(dtype)
    if isinstance(dtype, PrimType):
        return dtype
    if type(dtype).__module__.startswith("numpy") or getattr(dtype, "__module__", "") == "numpy":
        return prim_type(str(getattr(dtype, "__name__", getattr(dtype, "dtype", dtype))))
    name = dtype if isinstance(dtype, str) else getattr(dtype, "dtype", None)
    if isinstance(name, str | PrimType):
        return prim_type(str(name))
    message = f'expected a dtype such as "float32", found {type(dtype).__name__}'
    raise error("unknown-dtype", message).about(dtype)


def _new_type(dtype: str) -> PrimType:
    if (odd := re.fullmatch(r"(u?int)([1-9]\d{0,2})", dtype)) and int(odd[2]) <= 128:
        return _TYPES.setdefault(dtype, PrimType(dtype, odd[1], int(odd[2]), 1, None))
    vector = re.fullmatch(r"(\w+?)(xvscale)?x([1-9]\d{0,4})", dtype)
    if vector and "x" not in vector[1] and int(vector[3]) <= _MOST_LANES:
        element = _TYPES.get(vector[1]) or _new_type(vector[1])
        lanes = -int(vector[3]) if vector[2] else int(vector[3])
        if lanes == 1:
            return element
        name = element.dtype + dtype[len(vector[1]) :]
        return _TYPES.setdefault(name, PrimType(name, element.kind, element.bits, lanes, element))
    problem = error("unknown-dtype", f"`{dtype[:60]}` is not a dtype").about(dtype)
    if dtype in RENAMED_DTYPES:
        problem.replacement = RENAMED_DTYPES[dtype]
        raise problem.help(f"it is now called `{RENAMED_DTYPES[dtype]}`")
    raise problem.suggest(dtype, _SCALARS)


BOOL = prim_type("bool")
VOID = prim_type("void")
INT32 = prim_type("int32")
INT64 = prim_type("int64")
FLOAT32 = prim_type("float32")
FLOAT64 = prim_type("float64")


class PointerType(Data, Type, tag="ir.PointerType"):
    """An address. An untyped handle points to `void`."""

    __slots__ = ("element_type", "storage_scope")
    operators = Operators("a pointer")
    exposed = (*__slots__, "dtype")
    dtype = "handle"

    def __init__(self, element_type: Type = VOID, storage_scope: str = "global") -> None:
        self.element_type = element_type
        self.storage_scope = storage_scope


class StringType(Data, Type, tag="ir.StringType"):
    __slots__ = ()
    operators = Operators("a string")


class OpaqueType(Data, Type, tag="ir.OpaqueType"):
    """The type of something that is not a value in its own right, such as a region."""

    __slots__ = ("name",)
    operators_by_name: ClassVar[dict[str, Operators]] = {}

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def operators(self) -> Operators:  # type: ignore[override]
        return self.operators_by_name.get(self.name) or Operators(f"a {self.name}")


HANDLE = PointerType()
STRING = StringType()
