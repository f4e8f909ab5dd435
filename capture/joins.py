"""Where paths meet. A value that differs between them moves to slots, which each path fills.

Nothing else is ever assigned twice, so a value that has been read stays good.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ..ir.site import here
from ..ir.types import INT64, PrimType
from ..runtime.core import builders
from ..runtime.core import nodes as core
from ..runtime.core.names import names_in
from ..runtime.core.nodes import Expr, Local, Memory
from .expressions import constant, known, pick, same
from .values import (
    COMPLEX_PARTS,
    STORED,
    TAGS,
    TYPES,
    Array,
    Complex,
    Number,
    Unset,
    as_complex,
    as_number,
    compact_strides,
    is_complex,
    is_numeric,
    row_major,
)


class Clash:
    """Stands for values that no slot can hold together. That matters only if the name is read."""


class _Fixed(NamedTuple):
    identity: int


class _Complex(NamedTuple):
    kind: type


class _Arrays(NamedTuple):
    """Whole dense arrays of one dtype and order. An extent that they differ in is None."""

    kind: type
    order: tuple[int, ...]
    roots: frozenset[Array]
    extents: tuple[Any, ...]
    is_anonymous: bool
    may_be_unset: bool


_UNSET = frozenset([Unset])


def outline(value: object) -> Any:
    """The storage that `value` needs at a join: a set of kinds, a list of outlines, or a class."""
    if is_numeric(value):
        return frozenset(as_number(value).parts)
    if type(value) is tuple:
        return [outline(item) for item in value]
    if is_complex(value):
        return _Complex(as_complex(value).kind)
    if isinstance(value, Array) and value.is_dense:
        extents = tuple(n if known(n) is None else known(n) for n in value.shape)
        order = row_major(len(extents)) if value.contiguous else value.order
        if value.base is None:
            flags = value.is_anonymous, value.may_be_unset
            return _Arrays(value.kind, order, frozenset(value.roots()), extents, *flags)
        if _reshapes_new_array(value):
            return _Arrays(value.kind, order, frozenset(), extents, True, False)
    return Clash if value is Clash else _Fixed(id(value))


def _reshapes_new_array(view: Array) -> bool:
    whole = view.whole
    if whole.allocation is None or whole.kind is not view.kind or known(view.origin) != 0:
        return False
    return view.contiguous and whole.contiguous and view.covers_base


def widen(a: object, b: object) -> Any:
    if type(a) is frozenset and type(b) is frozenset:
        return a | b
    if type(a) is list and type(b) is list and len(a) == len(b):
        items = list(map(widen, a, b))
        return Clash if Clash in items else items
    for arrays, other in ((a, b), (b, a)):
        if type(arrays) is _Arrays and other == _UNSET:
            return arrays._replace(may_be_unset=True)
    if type(a) is type(b) is _Arrays and a[:2] == b[:2]:
        extents = tuple(n if n == m else None for n, m in zip(a.extents, b.extents, strict=True))
        flags = a.is_anonymous or b.is_anonymous, a.may_be_unset or b.may_be_unset
        return _Arrays(a.kind, a.order, a.roots | b.roots, extents, *flags)
    return a if a == b else Clash


def outliving(shape: object, newest: int) -> Any:
    """The arrays that are newer than `newest` are made in a loop, so there are any number."""
    if type(shape) is list:
        return [outliving(part, newest) for part in shape]
    if type(shape) is _Arrays and (made := {x for x in shape.roots if x.serial > newest}):
        return shape._replace(roots=shape.roots - made, is_anonymous=True)
    return shape


def _array_slots(shape: _Arrays, name: str) -> Array:
    extents = tuple(
        Local(f"{name}_{axis}", INT64) if n is None else constant(n) if type(n) is int else n
        for axis, n in enumerate(shape.extents)
    )
    memory, strides = Memory(name, STORED[shape.kind]), compact_strides(extents, shape.order)
    array = Array(memory, shape.kind, extents, strides, constant(0), shape.order)
    array.choices = tuple(sorted(shape.roots, key=lambda root: root.serial))
    array.which = Local(f"{name}_which", INT64)
    array.is_anonymous, array.may_be_unset = shape.is_anonymous, shape.may_be_unset
    return array


def slots(shape: Any, name: str, sample: Any) -> Any:
    """A value of this outline that lives in new variables. `sample` has its fixed parts."""
    if type(shape) is list:
        return tuple(slots(part, name, item) for part, item in zip(shape, sample, strict=True))
    if type(shape) is _Arrays and (
        len(shape.roots) > 1 or shape.is_anonymous or shape.may_be_unset
    ):
        return _array_slots(shape, name)
    if type(shape) is _Complex:
        ty = COMPLEX_PARTS[shape.kind]
        return Complex(Local(f"{name}_real", ty), Local(f"{name}_imag", ty), shape.kind)
    if type(shape) is not frozenset:
        return Clash if shape is Clash else sample
    kinds = sorted(shape, key=TAGS.__getitem__)
    if len(kinds) == 1 and kinds[0] not in TYPES:
        return Unset if kinds[0] is Unset else None
    variables = {TYPES[kind]: Local(name, TYPES[kind]) for kind in kinds if kind in TYPES}
    parts = {kind: variables[TYPES[kind]] if kind in TYPES else None for kind in kinds}
    return Number(parts, Local(f"{name}_kind", INT64) if len(kinds) > 1 else None)


def meet(values: Sequence[Any], name: str) -> Any:
    """What a name stands for where paths on which it had these values meet."""
    if all(value is values[0] for value in values):
        return values[0]
    return slots(reduce(widen, map(outline, values)), name, values[0])


def _stored(value: Number, ty: PrimType) -> Expr | None:
    found = None
    for kind, part in value.parts.items():
        if TYPES.get(kind) is ty:
            found = part if found is None else pick(value.is_a([kind]), part, found)
    return found


def _moves(slot: Any, value: Any) -> Iterator[tuple[Any, Expr]]:
    if slot is value:
        return
    if type(slot) is tuple:
        for pair in zip(slot, value, strict=True):
            yield from _moves(*pair)
    elif isinstance(slot, Array) and value is Unset:
        yield slot.which, constant(0)
    elif isinstance(slot, Array):
        yield slot.memory, value.memory
        yield slot.which, value.which or constant(value.whole.serial)
        yield from (pair for pair in zip(slot.shape, value.shape, strict=True) if not same(*pair))
    elif isinstance(slot, Complex):
        yield slot.real, as_complex(value).real
        yield slot.imag, as_complex(value).imag
    elif isinstance(slot, Number):
        given = as_number(value)
        if slot.tag is not None:
            yield slot.tag, given.tag_expr()
        for variable in {id(part): part for part in slot.parts.values()}.values():
            if variable is not None and (stored := _stored(given, variable.ty)) is not variable:
                yield variable, constant(0, variable.ty) if stored is None else stored


def copies(pairs: Sequence[tuple[Any, Any]]) -> list[Any]:
    """Statements that put each value in its slots, as if all at once."""
    moves = [move for pair in pairs for move in _moves(*pair) if move[0] is not move[1]]
    first, then, changed = [], [], set[Any]()
    for variable, value in moves:
        if not changed.isdisjoint(names_in([value])):
            first.append(_move(kept := type(variable)(variable.name, variable.ty), value))
            value = kept
        then.append(_move(variable, value))
        changed.add(variable)
    return first + then


def _move(variable: Any, value: Any) -> core.Stmt:
    if isinstance(variable, Memory):
        return core.View(here(), variable, value, builders.ZERO)
    return core.Assign(here(), variable, value)


def selection(condition: Expr, then: object, otherwise: object) -> Number:
    """`then if condition else otherwise` for two numbers, as expressions."""
    a, b = as_number(then), as_number(otherwise)
    kinds = sorted(a.parts.keys() | b.parts.keys(), key=TAGS.__getitem__)
    stored: dict[PrimType | None, Expr | None] = {None: None}
    for ty in dict.fromkeys(TYPES[kind] for kind in kinds if kind in TYPES):
        x, y = _stored(a, ty), _stored(b, ty)
        stored[ty] = y if x is None else x if y is None else pick(condition, x, y)
    tag = pick(condition, a.tag_expr(), b.tag_expr()) if len(kinds) > 1 else None
    return Number({kind: stored[TYPES.get(kind)] for kind in kinds}, tag)
