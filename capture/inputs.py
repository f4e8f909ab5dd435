"""Takes the caller's values into a capture, with a guard on each thing that is learnt of them."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ..ir.expr import Var
from ..ir.site import here
from ..ir.types import INT64
from ..parser.capturing import carry_out_import
from ..runtime.core import nodes as core
from ..runtime.core.nodes import LARGEST_EXTENT, Expr, Local, Memory
from . import guards
from .arrays.functions import is_known
from .conversions import only
from .expressions import cast, constant, known
from .guards import MISSING, Guard, Inlinable
from .values import (
    COMPLEX_PARTS,
    STORED,
    TYPES,
    Array,
    Callee,
    Complex,
    Opaque,
    Source,
    compact_strides,
    described,
    fits,
    is_constant,
    number,
    refusal,
    row_major,
)

MOST_RESIZES = 2
MOST_CHANGES = 32
"""A global number that has caused this many recompilations is passed as an argument instead."""
_LONGEST_TUPLE = 64


@dataclass(slots=True)
class History:
    """What earlier captures saw. `declared` has the shapes of `signature=`, by name."""

    declared: Mapping[str, Sequence[Any]]
    shapes: dict[Hashable, list[int | None]] = field(default_factory=dict)
    resizes: int = 0
    changes: Counter[Hashable] = field(default_factory=Counter)

    def copy(self) -> History:
        return replace(self, shapes={key: [*shape] for key, shape in self.shapes.items()})

    def pattern(self, source: Source, shape: tuple[int, ...]) -> list[int | None]:
        """The extents to compile in: None for one that has changed, and after two resizes."""
        seen = self.shapes.setdefault((source.key, len(shape)), [*shape])
        seen[:] = [
            n if n == m and self.resizes < MOST_RESIZES else None
            for n, m in zip(seen, shape, strict=True)
        ]
        return seen


class Inputs:
    """The kernel takes the call's arguments, followed by the values of `extras`."""

    def __init__(self, args: Sequence[Any], history: History) -> None:
        self.args, self._history, self._count = args, history, len(args)
        self.guards: dict[Hashable, Guard] = {}
        self.params: list[core.ScalarParam | core.ArrayParam] = []
        self.positions: list[int] = []
        self.passed: set[Hashable] = set()
        self.kinds: dict[int, type] = {}
        self.numbers: dict[Expr, int] = {}
        """The position that each number is passed at."""
        self.extras: list[Source] = []
        self._taken: dict[Hashable, Any] = {}
        self._dimensions: dict[Hashable, tuple[Local, Source]] = {}
        self._extents: dict[Expr, Source] = {}
        self.is_closed: Callable[[], bool] = lambda: False
        """Whether capture has failed already, so that what is read now did not cause that."""
        self.changeable_reads = 0
        """How often a value has been read that other code could set while native code runs."""

    def release(self) -> None:
        """Let go of the caller's objects now, not when the collector finds the capture's cycles."""
        self.args, self.is_closed = (), bool
        for value in self._taken.values():
            if isinstance(value, Opaque):
                value.sample = None
            elif isinstance(value, Callee):
                del value.function

    def require(self, guard: Guard) -> None:
        if not self.is_closed():
            self.guards.setdefault((guard.source.key, guard.aspect), guard)

    def fixed(self, source: Source) -> Any:
        """The source's value, which is guarded to stay the same."""
        value = source.fetch(self.args)
        self.require(guards.same_value(source, value))
        return value

    def position(self, source: Source) -> int:
        if source.position is not None:
            return source.position
        if all(extra.key != source.key for extra in self.extras):
            self.extras.append(source)
        return self._count + [extra.key for extra in self.extras].index(source.key)

    def take(self, source: Source, varies: bool = False) -> Any:
        """What stands for the source's value. A number is a constant unless it `varies`."""
        if source.key not in self._taken:
            varies |= not source.static or self._history.changes[source.key] >= MOST_CHANGES
            self._taken[source.key] = self._take(source, source.fetch(self.args), varies)
        value = self._taken[source.key]
        is_code = isinstance(value, Callee | ModuleType) or callable(value) or value is MISSING
        self.changeable_reads += source.position is None and not is_code
        return value

    def _take(self, source: Source, value: Any, varies: bool) -> Any:
        kind = type(value)
        changing = varies and (kind in TYPES or kind in COMPLEX_PARTS or kind is tuple)
        if value is MISSING or (is_constant(value) and not changing) or is_known(value):
            return self.fixed(source)
        is_function = kind is FunctionType or issubclass(kind, Inlinable)
        if is_function and source.static:
            return self._callee(source, guards.fixed(source.name, self.fixed(source)))
        self.require(guards.same_form(source, value))
        if is_function:  # It may be made anew for each call, so only its parts are guarded.
            return self._callee(source, source)
        if kind is MethodType:
            callee = self.take(guards.field(source.name, source, "__func__"))
            bound = self.take(guards.field(f"{source.name}.__self__", source, "__self__"))
            if isinstance(callee, Callee):
                return Callee(source, callee.owner, callee.function, (*callee.bound, bound))
        if guards.has_top_bit(value):
            signed = only(self.take(guards.derived(source.name, source, _lowered, 1 << 64), True))
            return number(kind, cast(signed, TYPES[kind]))
        if fits(value):
            variable = Local(source.name, TYPES[kind])
            self._pass(source, core.ScalarParam(source.name, here(), variable))
            self.kinds[self.positions[-1]] = kind
            self.numbers[variable] = self.positions[-1]
            return number(kind, variable)
        if kind in COMPLEX_PARTS:
            parts = (
                guards.field(f"{source.name}.{part}", source, part) for part in ("real", "imag")
            )
            return Complex(*(only(self.take(part, varies)) for part in parts), kind)
        if kind is tuple and len(value) <= _LONGEST_TUPLE:
            return tuple(
                self.take(guards.derived(f"{source.name}[{k}]", source, guards.item, k), varies)
                for k in range(len(value))
            )
        if kind is np.ndarray and _is_plain(value):
            return self._array(source, value)
        return Opaque(source, value)

    def _callee(self, source: Source, owner: Source) -> Callee:
        while isinstance(function := owner.fetch(self.args), Inlinable):
            inner = function.__wrapped__
            if owner.static:
                owner = guards.fixed(source.name, inner)
            else:
                owner = guards.field(source.name, owner, "__wrapped__")
        return Callee(source, owner, function)

    def _pass(self, source: Source, param: core.ScalarParam | core.ArrayParam) -> None:
        self.params.append(param)
        self.passed.add(source.key)
        self.positions.append(self.position(source))

    def _array(self, source: Source, value: Any) -> Array:
        name, rank = source.name, value.ndim
        declared = self._history.declared.get(name, ())
        declared = declared if len(declared) == rank else [0] * rank
        shape: list[Expr] = []
        for axis, size in enumerate(self._history.pattern(source, value.shape)):
            if type(declared[axis]) is Var:
                shape.append(self._dimension(declared[axis], source, axis))
            elif size is None or declared[axis] is None:
                shape.append(Local(f"{name}_{axis}", INT64))
            else:
                shape.append(constant(size))
        pattern = [extent.name if type(extent) is Local else known(extent) for extent in shape]
        if rank:
            self.require(guards.same_shape(source, value, pattern))
        for axis, extent in enumerate(shape):
            self._extents[extent] = guards.derived(f"{name}.shape[{axis}]", source, _extent, axis)
        kind, extents, order = value.dtype.type, tuple(shape), row_major(rank)
        memory = Memory(name, STORED[kind])
        param = core.ArrayParam(name, here(), memory, extents, dtype=np.dtype(kind))  # type: ignore[arg-type]
        self._pass(source, param)
        origin, strides = constant(0), compact_strides(extents, order)
        if not value.flags.c_contiguous:
            origin, order = Local(f"{name}_origin", INT64), guards.axis_order(value) or order
            strides = steps = tuple(Local(f"{name}_stride{axis}", INT64) for axis in range(rank))
            param.strided = core.Strided(steps, origin, Local("size", INT64))
        array = Array(memory, kind, extents, strides, origin, order, source)
        array.serial = -len(self.params)
        return array

    def _dimension(self, declared: Var, array: Source, axis: int) -> Local:
        """Extents that are declared with one dimension share a variable while they are equal."""
        extent = guards.derived(f"{array.name}.shape[{axis}]", array, _extent, axis)
        fresh = Local(declared.name or "n", INT64)
        variable, first = self._dimensions.setdefault(id(declared), (fresh, extent))
        if variable is fresh or first.fetch(self.args) != extent.fetch(self.args):
            return fresh
        guard = guards.relation(extent, first, operator.eq, "==", self.args)
        guard.aspect = "extent"
        self.require(guard)
        return variable

    def overlap(self, left: Source, right: Source) -> bool:
        """Whether two of the caller's arrays may share memory, which is guarded to stay so."""
        guard = guards.relation(left, right, _overlap, "overlaps", self.args)
        guard.aspect = "overlap"
        if not guard.expected:
            self.require(guard)
        return bool(guard.expected)

    def is_one(self, extent: Expr) -> bool:
        """Whether this is an extent of the caller's that is 1, which is guarded to stay so."""
        source = self._extents.get(extent)
        return source is not None and source.fetch(self.args) == 1 and bool(self.fixed(source))

    def attribute(self, owner: object, name: str) -> Any:
        if name.startswith("__") and not name.endswith("__"):
            raise refusal(f"the private name `{name}`")
        if type(owner) is ModuleType:
            value = self.take(guards.entry(f"{owner.__name__}.{name}", vars(owner), name))
        elif isinstance(owner, Opaque) or type(owner) is type:
            holder = (
                owner.source if isinstance(owner, Opaque) else guards.fixed(owner.__name__, owner)
            )
            source = guards.derived(f"{holder.name}.{name}", holder, guards.plain_attribute, name)
            value = self.take(source, varies=isinstance(owner, Opaque))
        elif isinstance(owner, np.dtype | np.iinfo | np.finfo) and name[0] != "_":
            value = getattr(owner, name)
            value = (
                value if (is_constant(value) and not callable(value)) or name == "type" else MISSING
            )
        else:
            value = MISSING
        if value is MISSING:
            raise refusal(f"`.{name}` of {described(owner)}")
        return value


def _lowered(value: Any, amount: int) -> int:
    return int(value) - amount


def _overlap(left: object, right: object) -> bool:
    return type(left) is type(right) is np.ndarray and np.may_share_memory(left, right)


def _extent(array: np.ndarray[Any, Any], axis: int) -> int:
    return int(array.shape[axis])


def _is_plain(array: Any) -> bool:
    sizes = (*array.shape, *map(abs, array.strides), array.size, 0)
    usable = array.dtype.type in STORED and array.dtype.isnative and max(sizes) <= LARGEST_EXTENT
    return usable and guards.layout(array) != "packed"


class OuterNames:
    """The names that a function takes from its closure, its module and the builtins."""

    def __init__(self, inputs: Inputs, owner: Source) -> None:
        self._inputs, self._owner = inputs, owner

    def get(self, name: str, default: object) -> Any:
        inputs, owner = self._inputs, self._owner
        function = owner.fetch(inputs.args)
        free = function.__code__.co_freevars
        if name.startswith("__") and not name.endswith("__"):
            raise refusal(f"the private name `{name}`")
        if name in free:
            if owner.static:
                cell = guards.fixed(name, function.__closure__[free.index(name)])
            else:
                closure = guards.field(name, owner, "__closure__")
                cell = guards.derived(name, closure, guards.item, free.index(name))
            value = inputs.take(guards.field(name, cell, "cell_contents"))
        else:
            if not owner.static:
                inputs.fixed(guards.field(f"{owner.name}.__globals__", owner, "__globals__"))
            if type(function.__globals__) is not dict or name not in function.__code__.co_names:
                raise refusal(f"`{name}`, which its host looks up in a way of its own,")
            carry_out_import(function.__globals__, name)
            value = inputs.take(guards.entry(name, function.__globals__, name))
            if value is MISSING:
                value = inputs.take(guards.entry(name, function.__builtins__, name))
        if value is MISSING:
            raise refusal(f"`{name}`, which is not defined,")
        return value
