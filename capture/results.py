"""Turns what native code leaves with back into the objects that the plain function would have.

It leaves by a `Return`, or by a guard that fails. Each such exit has a template: Python text with a
`{}` field for each value that it passes.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType, SimpleNamespace
from typing import Any

import numpy as np

from ..ir.site import Place, here
from ..ir.types import BOOL, INT64, PrimType
from ..runtime.core import nodes as core
from ..runtime.core.nodes import Expr
from .expressions import constant, known, op, pick
from .inputs import Inputs
from .resuming import Standpoint
from .values import (
    COMPLEX_PARTS,
    PYTHON_KINDS,
    TAGS,
    TYPES,
    Array,
    Callee,
    Complex,
    Items,
    Number,
    Opaque,
    Unset,
    described,
    is_constant,
    refusal,
    size_of,
)


class HandOver(Exception):
    """Native code has stopped at a guard. `args` are the exit's number and its values."""


@dataclass(frozen=True)
class Maker:
    """Makes an array whose axes lie in memory in this order."""

    order: tuple[int, ...]

    def __call__(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        strides, stride = [0] * len(shape), dtype.itemsize
        for axis in reversed(self.order):
            strides[axis], stride = stride, stride * max(shape[axis], 1)
        return np.ndarray(shape, dtype, strides=strides)


@dataclass(frozen=True)
class Stop:
    """A guard's `fail`. It copies the new arrays, whose memory ends with the native code.

    `arrays` has the place of each among the values, where its extents follow it.
    """

    number: int
    arrays: tuple[tuple[int, type, tuple[int, ...]], ...]

    def __call__(self, *given: Any) -> HandOver:
        values, copies = list(given), {}
        for place, kind, order in self.arrays:
            flat, shape = values[place].view(kind), given[place + 1 : place + 1 + len(order)]
            if not flat.size and 0 not in shape:
                continue  # The name stands for something else just now.
            key = flat.ctypes.data
            if key not in copies:
                copies[key] = copy = Maker(order)(shape, flat.dtype)
                copy.ravel("K")[:] = flat
            copy = copies[key]
            values[place] = copy if copy.shape == shape else copy.reshape(shape)
        return HandOver(self.number, values)


def view_of(base: Any, kind: type, offset: int, shape: Any, strides: Any) -> Any:
    """`offset` and `strides` count bytes, from the first element of `base`."""
    if 0 in shape:
        return np.empty(shape, kind)
    if base.flags.forc:
        return np.ndarray(shape, kind, base, offset, strides)
    address, is_read_only = base.__array_interface__["data"]
    interface: dict[str, Any] = {
        "data": (address + offset, is_read_only),
        "typestr": np.dtype(kind).str,
    }
    interface |= {"shape": shape, "strides": strides, "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface, base=base))


@dataclass(eq=False)
class Exit:
    """A guard's exit. With no `standpoints`, its template gives the result itself."""

    template: str
    count: int
    standpoints: Sequence[Standpoint]
    constants: dict[str, Any]

    @cached_property
    def rebuild(self) -> Callable[[Sequence[Any], Sequence[Any]], Any]:
        """A function of the values that were passed and of the call's arguments."""
        text = self.template.format(*(f"r[{k}]" for k in range(self.count)))
        return eval(f"lambda r, a: {text}", self.constants)  # type: ignore[no-any-return]


class _NeedsCopy(Exception):
    """A `Return` cannot give this array, because NumPy could not have allocated it."""


class Exits:
    def __init__(self, inputs: Inputs) -> None:
        self.stops: list[Exit] = []
        self.gives_views = False
        self._returns: dict[core.Stmt, str] = {}
        self._inputs = inputs
        self._constants: dict[str, Any] = {"view_of": view_of}
        self._names: dict[int, str] = {}

    def returning(self, value: object, wrapper: str = "{}") -> core.Stmt:
        """A statement that ends the call with `value`, put into the template `wrapper`."""
        try:
            template = _Template(self, copies=False)
            text = wrapper.replace("{}", template.text(value))
        except _NeedsCopy:
            values, fail = self.stopping(value, (), wrapper)
            return core.Guard(here(), constant(False, BOOL), values, fail, "the function goes on")
        statement = core.Return(here(), tuple(template.values))
        self._returns[statement] = text
        self.gives_views |= "view_of" in text
        return statement

    def stopping(
        self, value: object, standpoints: Sequence[Standpoint], wrapper: str = "{}"
    ) -> tuple[tuple[Any, ...], Stop]:
        """The `values` and the `fail` of a guard that passes `value`."""
        template = _Template(self, copies=True)
        text = wrapper.replace("{}", template.text(value))
        self.stops.append(Exit(text, len(template.values), standpoints, self._constants))
        return tuple(template.values), Stop(len(self.stops) - 1, tuple(template.arrays))

    def constant(self, value: object) -> str:
        name = self._names.setdefault(id(value), f"c{len(self._names)}")
        self._constants[name] = value
        return name

    def argument(self, value: Array | Opaque | Callee, in_sequence: bool) -> str:
        assert value.source is not None
        position = self._inputs.position(value.source)
        return f"a[{position}]" if in_sequence else f"a{position}"

    def given(self, kind: type, part: Expr) -> str | None:
        """The text of the argument that a number is, if it is one."""
        position = self._inputs.numbers.get(part, -1)
        return f"a[{position}]" if self._inputs.kinds.get(position) is kind else None

    def plan(self, body: core.Block, at: Place) -> tuple[PrimType, ...]:
        """Give every `Return` the same results, and say of what types.

        With several, the first result says which it is. Each passes every array that NumPy has
        allocated, so that Python frees those that it does not use.
        """
        statements = list(core.statements(body))
        returns = [statement for statement in statements if type(statement) is core.Return]
        owners = [s.owner for s in statements if type(s) is core.Allocate and s.owner]
        results: list[Expr] = [constant(0)] * (len(returns) > 1)
        places: dict[Any, int] = {owner.handle: len(results) + k for k, owner in enumerate(owners)}
        results += [owner.handle for owner in owners]
        body[:0] = [core.Assign(at, owner.handle, core.Const(0, core.OBJECT)) for owner in owners]
        slots: dict[core.Return, list[int]] = {statement: [] for statement in returns}
        for statement in returns:
            used: dict[PrimType, int] = defaultdict(int)
            for value in statement.values:
                used[value.ty] += 1
                key = value if value.ty is core.OBJECT else (value.ty, used[value.ty])
                if places.setdefault(key, len(results)) == len(results):
                    results.append(constant(0, value.ty))
                slots[statement].append(places[key])
        words = [f"r[{slot}]" for slot in range(len(results))] if len(results) > 1 else ["r"]
        self._texts = [self._returns[s].format(*(words[k] for k in slots[s])) for s in returns]
        self._tag, self._has_results = words[0], bool(results)
        for number, statement in enumerate(returns):
            values = [constant(number), *results[1:]] if len(returns) > 1 else [*results]
            for slot, value in zip(slots[statement], statement.values, strict=True):
                values[slot] = value
            statement.values = tuple(values)
        self._returns.clear()
        return tuple(result.ty for result in results)

    def finisher(self, count: int) -> Callable[..., Any] | None:
        """A function of the kernel's results and `count` arguments, unless none is needed."""
        *others, last = self._texts or ["None"]
        if not others and last.strip("()") == ("r" if self._has_results else "None"):
            return None
        lines = [f"def finish(r, {''.join(f'a{k}, ' for k in range(count))}):"]
        lines += [f"    if {self._tag} == {k}: return {text}" for k, text in enumerate(others)]
        namespace = dict(self._constants)
        exec("\n".join([*lines, f"    return {last}"]), namespace)
        finish: Callable[..., Any] = namespace.pop("finish")
        return finish


class _Template:
    """With `copies`, a new array is passed as its memory. Otherwise NumPy allocates it."""

    def __init__(self, exits: Exits, copies: bool) -> None:
        self._exits, self._copies = exits, copies
        self.values: list[Any] = []
        self.arrays: list[tuple[int, type, tuple[int, ...]]] = []
        self._fields: dict[Any, str] = {}

    def _passed(self, expr: Expr) -> str:
        if known(expr) is not None and expr.ty is INT64:
            return f"({known(expr)})"
        if expr not in self._fields:
            self._fields[expr] = f"{{{len(self.values)}}}"
            self.values.append(expr)
        return self._fields[expr]

    def text(self, value: object) -> str:
        exits = self._exits
        if type(value) is tuple:
            return f"({''.join(f'{self.text(item)}, ' for item in value)})"
        if isinstance(value, Items):
            return f"{exits.constant(value.maker)}{self.text(value.arguments)}"
        if isinstance(value, Complex):
            parts = f"{self._passed(value.real)}, {self._passed(value.imag)}"
            return f"{exits.constant(value.kind)}({parts})"
        if isinstance(value, Number):
            return self._number(value)
        if isinstance(value, Array) and value.source is None:
            return self._view(value, value.base) if value.base else self._whole(value)
        if isinstance(value, Array | Opaque | Callee):
            return exits.argument(value, self._copies)
        if not is_constant(value):
            raise refusal(f"giving back {described(value)}")
        return "None" if value is None else exits.constant(value)

    def _number(self, value: Number) -> str:
        text = ""
        for kind, part in value.parts.items():
            if kind in (NoneType, Unset):
                case = "None" if kind is NoneType else self._exits.constant(Unset)
            elif self._copies and (given := self._exits.given(kind, part)):
                case = given  # The very object, by which `in` finds a NaN.
            elif kind in PYTHON_KINDS:
                case = self._passed(part)
            elif self._copies:
                case = f"{self._exits.constant(kind)}({self._passed(part)})"
            else:  # An operator makes a NumPy scalar in half the time that its class takes.
                unit, symbol = (kind(1), "*") if TYPES[kind].is_float else (kind(0), "|")
                case = f"{self._exits.constant(unit)} {symbol} {self._passed(part)}"
            if text:
                case += f" if {self._passed(value.tag_expr())} == {TAGS[kind]} else {text}"
            text = case
        return f"({text})"

    def _view(self, view: Array, base: Array) -> str:
        start = f"{self._passed(view.origin)} * {view.itemsize}"
        offset = f"{start} - {self._passed(base.origin)} * {base.itemsize}"
        shape = "".join(f"{self._passed(extent)}, " for extent in view.shape)
        strides = "".join(f"{self._passed(step)} * {view.itemsize}, " for step in view.strides)
        kind = self._exits.constant(view.kind)
        return f"view_of({self.text(base)}, {kind}, {offset}, ({shape}), ({strides}))"

    def _whole(self, array: Array) -> str:
        if array.which is None:
            return self._copy(array, constant(True, BOOL)) if self._copies else self._handle(array)
        if array.is_anonymous and not self._copies:
            raise _NeedsCopy
        named = [x for x in array.choices if x.source or not self._copies]
        cases = [f"{self.text(x)} if {self._passed(array.which)} == {x.serial}" for x in named]
        last = self._exits.constant(Unset)
        if len(named) < len(array.choices) or array.is_anonymous:
            copy = self._copy(array, op("lt", 0, array.which))
            cases.append(f"{copy} if {self._passed(array.which)}")
        return f"({' else '.join([*cases, last])})"

    def _copy(self, array: Array, is_new: Expr) -> str:
        if array.memory not in self._fields:
            self._fields[array.memory] = f"{{{len(self.values)}}}"
            self.arrays.append((len(self.values), array.kind, array.order))
            count = op("mul", size_of(array.shape), 1 + (array.kind in COMPLEX_PARTS))
            self.values += core.Slice(array.memory, pick(is_new, count, 0)), *array.shape
        return self._fields[array.memory]

    def _handle(self, array: Array) -> str:
        allocation = array.allocation
        if allocation is None or array.is_repeated:
            raise _NeedsCopy
        if allocation.owner is None:
            make = np.zeros if allocation.zeroed else np.empty
            allocation.owner = core.Owner(
                make if array.contiguous else Maker(array.order),
                array.shape,
                np.dtype(array.kind),
                core.Local("array", core.OBJECT),
            )
        return self._passed(allocation.owner.handle)
