"""Where paths meet. A value that differs between them moves to slots, which each path fills.

Nothing else is ever assigned twice, so a value that has been read stays good.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ..ir.expr import Expr, Var
from ..ir.jit.nodes import Assign
from ..ir.traversal import walk
from ..ir.types import FLOAT64, INT64, PrimType
from .expressions import constant, known, pick, same
from .values import (
    TAGS,
    TYPES,
    Array,
    Complex,
    Number,
    Unset,
    as_complex,
    as_number,
    compact_strides,
    is_numeric,
)


class Clash:
    """Stands for values that no slot can hold together. That matters only if the name is read."""


class _Fixed(NamedTuple):
    identity: int


class _Arrays(NamedTuple):
    """Whole C-contiguous arrays of one dtype and rank. An extent that they differ in is None."""

    ty: Any
    roots: frozenset[Array]
    extents: tuple[Any, ...]


def outline(value: Any) -> Any:
    """What slots must hold: a set of kinds, a list of outlines, or one of the classes above."""
    if is_numeric(value):
        return frozenset(as_number(value).parts)
    if type(value) is tuple:
        return [outline(item) for item in value]
    if type(value) in (Complex, complex):
        return Complex
    if isinstance(value, Array) and value.contiguous and value.base is None:
        extents = (_Fixed(id(n)) if known(n) is None else known(n) for n in value.shape)
        return _Arrays(value.memory.ty, frozenset(value.roots()), tuple(extents))
    return Clash if value is Clash else _Fixed(id(value))


def widen(a: Any, b: Any) -> Any:
    if type(a) is frozenset and type(b) is frozenset:
        return a | b
    if type(a) is list and type(b) is list and len(a) == len(b):
        items = list(map(widen, a, b))
        return Clash if Clash in items else items
    if type(a) is type(b) is _Arrays and a.ty == b.ty and len(a.extents) == len(b.extents):
        extents = (n if n == m else None for n, m in zip(a.extents, b.extents, strict=True))
        return _Arrays(a.ty, a.roots | b.roots, tuple(extents))
    return a if a == b else Clash


def outliving(shape: Any, newest: int) -> Any:
    """An array that is made inside a loop, and so is newer than `newest`, ends with its turn."""
    if type(shape) is list:
        return Clash if any(outliving(part, newest) is Clash for part in shape) else shape
    is_new = type(shape) is _Arrays and any(root.serial > newest for root in shape.roots)
    return Clash if is_new else shape


def _array_slots(shape: _Arrays, name: str, sample: Array) -> Array:
    extents = tuple(
        Var(f"{name}_{axis}", INT64) if shape.extents[axis] is None else extent
        for axis, extent in enumerate(sample.shape)
    )
    array = Array(Var(name, shape.ty), extents, compact_strides(extents), constant(0))
    array.choices = tuple(sorted(shape.roots, key=lambda root: root.serial))
    array.which = Var(f"{name}_which", INT64)
    return array


def slots(shape: Any, name: str, sample: Any) -> Any:
    """A value of this outline that lives in new variables. `sample` has its fixed parts."""
    if type(shape) is list:
        return tuple(slots(part, name, item) for part, item in zip(shape, sample, strict=True))
    if type(shape) is _Arrays and len(shape.roots) > 1:
        return _array_slots(shape, name, sample)
    if shape is Complex:
        return Complex(Var(f"{name}_real", FLOAT64), Var(f"{name}_imag", FLOAT64))
    if type(shape) is not frozenset:
        return Clash if shape is Clash else sample
    kinds = sorted(shape, key=TAGS.__getitem__)
    if len(kinds) == 1 and kinds[0] not in TYPES:
        return Unset if kinds[0] is Unset else None
    variables = {TYPES[kind]: Var(name, TYPES[kind]) for kind in kinds if kind in TYPES}
    parts = {kind: variables[TYPES[kind]] if kind in TYPES else None for kind in kinds}
    return Number(parts, Var(f"{name}_kind", INT64) if len(kinds) > 1 else None)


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
    elif isinstance(slot, Array):
        yield slot.memory, value.memory
        yield slot.which, constant(value.serial) if value.which is None else value.which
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
    first, then, changed = [], [], set[int]()
    for variable, value in moves:
        if changed and any(id(part) in changed for part in walk(value)):
            first.append(Assign(value, kept := Var(variable.name, variable.ty)))
            value = kept
        then.append(Assign(value, variable))
        changed.add(id(variable))
    return first + then


def selection(condition: Expr, then: Any, otherwise: Any) -> Number:
    """`then if condition else otherwise` for two numbers, as expressions."""
    a, b = as_number(then), as_number(otherwise)
    kinds = sorted(a.parts.keys() | b.parts.keys(), key=TAGS.__getitem__)
    stored: dict[PrimType | None, Expr | None] = {None: None}
    for ty in dict.fromkeys(TYPES[kind] for kind in kinds if kind in TYPES):
        x, y = _stored(a, ty), _stored(b, ty)
        stored[ty] = y if x is None else x if y is None else pick(condition, x, y)
    tag = pick(condition, a.tag_expr(), b.tag_expr()) if len(kinds) > 1 else None
    return Number({kind: stored[TYPES.get(kind)] for kind in kinds}, tag)
