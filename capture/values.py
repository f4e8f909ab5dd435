"""What a name stands for during capture: a constant, a tuple, or one of the classes here.

A number's kind is its Python class, such as `int` or `np.float32`.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from types import BuiltinFunctionType, FunctionType, ModuleType, NoneType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.node import Node
from ..ir.types import BOOL, FLOAT64, INT64, PrimType, prim_type
from ..parser.capturing import Closure
from ..runtime.core.nodes import Allocate, Expr, Memory
from .expressions import constant, known, op, same, some


class Source(NamedTuple):
    """`fetch(arguments)` finds the value again, or gives `MISSING`.

    A `static` one does not depend on the arguments. `pin(variant, value)`, if there is one, adds a
    native test that it still holds that very object.
    """

    name: str
    key: Hashable
    fetch: Callable[[Sequence[Any]], Any]
    static: bool = False
    pin: Callable[[Any, Any], Any] | None = None
    position: int | None = None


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
COMPLEX_PARTS: dict[type, PrimType] = {
    complex: FLOAT64,
    np.complex128: FLOAT64,
    np.complex64: TYPES[np.float32],
}
STORED: dict[type, PrimType] = {
    kind: ty for kind, ty in (TYPES | COMPLEX_PARTS).items() if issubclass(kind, np.generic)
}
"""The kinds that an array may hold, each with the type of its memory."""
_KINDS: list[type] = [Unset, NoneType, *TYPES]
TAGS = {kind: tag for tag, kind in enumerate(_KINDS)}
_IMMUTABLE = frozenset((
    *(NoneType, *COMPLEX_PARTS, str, bytes, type, type(...), ModuleType),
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
        if len(chosen) == len(self.parts):
            return constant(True, BOOL)
        return some(*(op("eq", self.tag_expr(), TAGS[kind]) for kind in chosen))


@dataclass(slots=True, eq=False, repr=False)
class Complex(Value):
    """A complex number. Each part is a variable or a constant."""

    real: Expr
    imag: Expr
    kind: type = complex


@dataclass(slots=True, eq=False, repr=False)
class Array(Value):
    """`strides` and `origin` count elements. `order` has the axes from the longest stride down.

    `source` is where the caller has it, and `allocation` makes a new one. `base` is set for a view.
    Where a name may stand for any of several arrays, `which` is the `serial` of the one that it is,
    or 0 if it is unset. New arrays count up, and the caller's down. It is then one of `choices`, or
    any new array if it `is_anonymous`.
    """

    memory: Memory
    kind: type
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    origin: Expr
    order: tuple[int, ...]
    source: Source | None = None
    allocation: Allocate | None = None
    base: Array | None = None
    serial: int = 0
    choices: tuple[Array, ...] = ()
    which: Expr | None = None
    is_anonymous: bool = False
    may_be_unset: bool = False
    covers_base: bool = False
    """Whether it is a view of all of `base`, in another shape."""
    is_repeated: bool = False
    """Whether it is made in a loop."""

    @property
    def whole(self) -> Array:
        return self.base or self

    def roots(self) -> tuple[Array, ...]:
        """The whole arrays that this is known to be, or to be a part of, one of."""
        return (self.whole,) if self.whole.which is None else self.whole.choices

    @property
    def itemsize(self) -> int:
        return int(np.dtype(self.kind).itemsize)

    @property
    def is_dense(self) -> bool:
        """Whether the elements are known to follow one another in memory, with no gaps."""
        steps = zip(self.shape, self.strides, compact_strides(self.shape, self.order), strict=True)
        return all(known(extent) == 1 or same(a, b) for extent, a, b in steps)

    @property
    def contiguous(self) -> bool:
        return is_row_major(self) and self.is_dense


@dataclass(slots=True, eq=False, repr=False)
class Formula(Value):
    """An array that is not computed yet, so that the operation that uses it can be fused with it.

    An element is `rule(*elements of the operands)`. `size` counts the operations, and `signals` is
    set if one of them may meet a floating-point error. `result` is set once it is computed.
    """

    kind: type
    shape: tuple[Expr, ...]
    order: tuple[int, ...]
    rule: Callable[..., Any]
    operands: tuple[Any, ...]
    size: int
    signals: bool
    compares: bool
    """Whether it compares floats, for which a processor may flag an error that NumPy ignores."""
    result: Array | None = None


Shaped: TypeAlias = Array | Formula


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
    """What a `for` goes through: `item(k)` for each `k` from `start` up to `stop`.

    In Python it is `maker(*arguments)`.
    """

    start: Expr
    stop: Expr
    item: Callable[[Expr], Any]
    maker: Callable[..., Any]
    arguments: tuple[Any, ...]
    reversible: bool = True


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


def as_number(value: object) -> Number:
    if isinstance(value, Number):
        return value
    if value is None or value is Unset:
        return Number({value or NoneType: None})
    if not fits(value):
        raise refusal(f"arithmetic on {described(value)}")
    return number(type(value), constant(value, TYPES[type(value)]))


def size_of(shape: Sequence[Expr]) -> Expr:
    return reduce(partial(op, "mul", exact=True), shape, constant(1))


def compact_strides(shape: Sequence[Expr], order: Sequence[int]) -> tuple[Expr, ...]:
    strides, stride = {}, constant(1)
    for axis in reversed(order):
        strides[axis], stride = stride, op("mul", shape[axis], stride, exact=True)
    return tuple(strides[axis] for axis in range(len(shape)))


def row_major(rank: int) -> tuple[int, ...]:
    return tuple(range(rank))


def is_row_major(array: Shaped) -> bool:
    axes = [axis for axis in array.order if known(array.shape[axis]) != 1]
    return axes == sorted(axes)


def is_complex(value: object) -> bool:
    return type(value) is Complex or type(value) in COMPLEX_PARTS


def as_complex(value: Any) -> Complex:
    if isinstance(value, Complex):
        return value
    ty = COMPLEX_PARTS[type(value)]
    return Complex(constant(value.real, ty), constant(value.imag, ty), type(value))


def as_int(expr: Expr) -> Any:
    return number(int, expr) if known(expr) is None else known(expr)


def kind_name(kind: type) -> str:
    return f"np.{kind.__name__}" if issubclass(kind, np.generic) else kind.__name__


def described(value: object) -> str:
    if isinstance(value, Number):
        return " or ".join(f"`{kind_name(kind)}`" for kind in value.parts)
    if isinstance(value, Shaped):
        return "an array"
    if isinstance(value, Complex):
        return "a complex number"
    if isinstance(value, Items):
        return "an iterator"
    if isinstance(value, Callee | Method):
        return "a function"
    if isinstance(value, Closure):
        return "a `lambda` that is made here"
    sample = value.sample if isinstance(value, Opaque) else value
    if type(sample) is np.ndarray:
        if not sample.dtype.isnative:
            return "an array in the other byte order"
        if sample.dtype.type not in STORED:
            return f"an array of `{kind_name(sample.dtype.type)}`"
        if not sample.flags.aligned:
            return "an array that is not aligned"
        return f"an array of dtype {sample.dtype} and strides {sample.strides}"
    if type(sample) is int and not fits(sample):
        return "an int of more than 64 bits"
    name = kind_name(type(sample))
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} `{name}`"
