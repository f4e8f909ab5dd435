"""What a name stands for during capture: a constant, a tuple, or one of the classes here.

A number's kind is its Python class, such as `int` or `np.float32`.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.expr import Expr, Var
from ..ir.node import Node
from ..ir.types import BOOL, FLOAT64, INT64, PrimType, prim_type
from ..parser.closure import Closure
from .expressions import constant, op

if TYPE_CHECKING:
    from .guards import Source


class Unset:
    """The kind of a variable that has no value yet. The class also stands for that state."""


NUMPY_KINDS: dict[PrimType, type] = {
    prim_type(name): np.dtype(name).type
    for name in (
        *("bool", "float32", "float64"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
}
PYTHON_KINDS: dict[type, PrimType] = {bool: BOOL, int: INT64, float: FLOAT64}
TYPES: dict[type, PrimType] = PYTHON_KINDS | {kind: ty for ty, kind in NUMPY_KINDS.items()}
_KINDS: list[type] = [Unset, NoneType, *TYPES]
TAGS = {kind: tag for tag, kind in enumerate(_KINDS)}
_IMMUTABLE = frozenset((
    *(NoneType, complex, str, bytes, type, type(...), ModuleType),
    *(np.ufunc, type(np.zeros_like), np.iinfo, np.finfo, *TYPES),
))  # fmt: skip


_NUMBER_CLASSES = {id(getattr(numbers, name)) for name in numbers.__all__}


class Scalar(NamedTuple):
    """A number of one kind."""

    kind: type
    expr: Expr


_Node: Any = object if TYPE_CHECKING else Node  # Type checkers take every node to be frozen.


class Value(_Node):  # type: ignore[misc]
    """Something that only a call knows. Being a node is what makes the parser ask the dialect."""

    __slots__ = ()
    __setattr__, __delattr__ = object.__setattr__, object.__delattr__
    __repr__ = __str__ = object.__repr__

    def __iter__(self) -> Iterator[Any]:
        """The parser unpacks only what has this, but leaves the work to the policy."""
        raise refusal(f"a comprehension over {described(self)}")

    def __index__(self) -> int:
        raise refusal(f"formatting {described(self)}")


@dataclass(slots=True, eq=False, repr=False)
class Number(Value):
    """A number of one of several kinds, or None. `tag` says which, unless there is only one.

    `parts` has the value for each kind. `Unset` and `NoneType` have none.
    """

    parts: dict[type, Any]
    tag: Expr | None = None

    def tag_expr(self) -> Expr:
        return constant(TAGS[next(iter(self.parts))]) if self.tag is None else self.tag

    def is_a(self, kinds: Sequence[type]) -> Expr:
        """Whether the kind is one of these."""
        chosen = [kind for kind in self.parts if kind in kinds]
        test = constant(len(chosen) == len(self.parts), BOOL)
        for kind in chosen if len(chosen) < len(self.parts) else ():
            test = op("or", test, op("eq", self.tag_expr(), constant(TAGS[kind])))
        return test


@dataclass(slots=True, eq=False, repr=False)
class Complex(Value):
    """A Python complex. Each part is a variable or a constant."""

    real: Expr
    imag: Expr


@dataclass(slots=True, eq=False, repr=False)
class Array(Value):
    """Offsets count elements of `memory`. `source` is where the caller has it, unless it is new.

    `base` is set for a view, such as a row. Where a name may stand for any of several `choices`,
    `which` is the `serial` of the one that it is. New arrays count up, and the caller's down.
    """

    memory: Var
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    origin: Expr
    contiguous: bool = True
    source: Source | None = None
    base: Array | None = None
    serial: int = 0
    choices: tuple[Array, ...] = ()
    which: Expr | None = None

    def roots(self) -> tuple[Array, ...]:
        """The whole arrays that this may be, or be a part of."""
        whole = self.base or self
        return whole.choices or (whole,)

    @property
    def kind(self) -> type:
        return NUMPY_KINDS[self.memory.ty.element_type]


@dataclass(slots=True, eq=False, repr=False)
class Opaque(Value):
    """Any other object of the caller's, of which only the class is guarded."""

    source: Source
    sample: Any


@dataclass(slots=True, eq=False, repr=False)
class Callee(Value):
    """A Python function to inline. `owner` finds it again for guards on its code and its names."""

    source: Source
    owner: Source
    function: FunctionType
    bound: tuple[Any, ...] = ()


@dataclass(slots=True, eq=False, repr=False)
class Method(Value):
    """A method that capture implements."""

    call: Callable[..., Any]


@dataclass(slots=True, eq=False, repr=False)
class Items(Value):
    """What a `for` goes through: `item(k)` for each `k` from `start` up to `stop`."""

    start: Expr
    stop: Expr
    item: Callable[[Expr], Any]
    reversible: bool = True


@dataclass(slots=True, eq=False, repr=False)
class Message(Value):
    """The text `template.format(*values)`, for an error."""

    template: str
    values: tuple[Number, ...] = ()


@dataclass(slots=True, eq=False, repr=False)
class Raised(Value):
    """A builtin exception."""

    name: str
    message: Message


def refusal(what: str) -> DiagnosticError:
    return error("not-captured", f"{what} cannot be captured")


def fits(value: object) -> bool:
    """Whether `value` is a number that a machine word holds."""
    return type(value) in TYPES and (type(value) is not int or -(1 << 63) <= value < 1 << 63)


def is_constant(value: object) -> bool:
    """Whether using `value` has no effects and gives the same every time."""
    if type(value) is tuple:
        return all(map(is_constant, value))
    if type(value) is BuiltinFunctionType:  # A bound method would keep its object alive.
        return isinstance(value.__self__, ModuleType | type | None)
    return (
        type(value) in _IMMUTABLE
        or id(value) in _NUMBER_CLASSES
        or issubclass(type(value), np.dtype)
    )


def is_holdable(value: object) -> bool:
    """Whether a name may stand for `value`. A list or an iterator could change behind it."""
    if type(value) is tuple:
        return all(map(is_holdable, value))
    return isinstance(value, Number | Complex | Array | Opaque | Callee) or is_constant(value)


def is_numeric(value: object) -> bool:
    return isinstance(value, Number) or value is None or value is Unset or fits(value)


def number(kind: type, expr: Expr) -> Number:
    return Number({kind: expr})


def as_number(value: Any) -> Number:
    if isinstance(value, Number):
        return value
    if value is None or value is Unset:
        return Number({value or NoneType: None})
    if not fits(value):
        raise refusal(f"arithmetic on {described(value)}")
    return number(type(value), constant(value, TYPES[type(value)]))


def compact_strides(shape: tuple[Expr, ...]) -> tuple[Expr, ...]:
    strides = [constant(1)] * bool(shape)
    for extent in shape[:0:-1]:
        strides.insert(0, op("mul", extent, strides[0], exact=True))
    return tuple(strides)


def as_complex(value: Complex | complex) -> Complex:
    if isinstance(value, Complex):
        return value
    return Complex(constant(value.real, FLOAT64), constant(value.imag, FLOAT64))


def kind_name(kind: type) -> str:
    return f"np.{kind.__name__}" if issubclass(kind, np.generic) else kind.__name__


def described(value: object) -> str:
    if isinstance(value, Number):
        return " or ".join(f"`{kind_name(kind)}`" for kind in value.parts)
    if isinstance(value, Array):
        return "a whole array"
    if isinstance(value, Complex):
        return "a complex number"
    if isinstance(value, Items):
        return "an iterator"
    if isinstance(value, Callee | Method):
        return "a function"
    if isinstance(value, Closure):
        return "a `lambda` that is made here"
    if isinstance(value, Message | Raised):
        return "an error or its message, outside `raise`,"
    sample = value.sample if isinstance(value, Opaque) else value
    if type(sample) is np.ndarray:
        if not sample.dtype.isnative:
            return "an array in the other byte order"
        if sample.dtype.type not in TYPES:
            return f"an array of `{kind_name(sample.dtype.type)}`"
        return f"an array of dtype {sample.dtype} and strides {sample.strides}"
    if type(sample) is int and not fits(sample):
        return "an int of more than 64 bits"
    name = kind_name(type(sample))
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} `{name}`"
