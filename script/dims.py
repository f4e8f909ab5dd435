"""`dims()`: symbolic dimensions, named after the variables that they are assigned to."""

from __future__ import annotations

import operator
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any, SupportsIndex

from ..ir.display.diagnostics import error, plural
from ..ir.expr import NamedInt, Var
from ..ir.site import current, is_own_module
from ..ir.types import PrimType, prim_type
from ..parser.driver import STARRED, Targets, assignment_targets

MAX_DIMS = 1024


def dims(
    count: int | None = None,
    *,
    sizes: Iterable[SupportsIndex | None] | None = None,
    dtype: object = "int64",
) -> Any:
    """Symbolic dimensions: `m, n = dims()` makes two, whose names are "m" and "n".

    `count` fixes their number. A dimension that has a size in `sizes` stands for that size.
    The result is a tuple, unless there is one dimension and it is not being unpacked.
    """
    ty = prim_type(dtype)
    if not ty.is_integer or ty.lanes != 1:
        raise error("bad-dims", f"a dimension must have an integer dtype, not {ty.dtype}")
    given = None if sizes is None else _checked_sizes(sizes, ty)
    if count is not None:
        count = _integer(count, "the number of dimensions", MAX_DIMS)
    if given is not None:
        if count not in (None, len(given)):
            message = f"asked for {plural(count or 0, 'dimension')}, but `sizes` has {len(given)}"
            raise error("bad-dims", message)
        count = len(given)
    names, unpacked = _names(sys._getframe(1), count)
    if policy := getattr(current(), "policy", None):
        policy.charge(len(names))
    made = tuple(
        Var(name, ty) if size is None else NamedInt(size, ty, name)
        for name, size in zip(names, given or [None] * len(names), strict=True)
    )
    return made[0] if len(made) == 1 and not unpacked else made


def _integer(value: object, what: str, largest: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise error("bad-dims", f"{what} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if not 0 <= number <= largest:
        raise error("bad-dims", f"{what} must be between 0 and {largest}")
    return number


def _checked_sizes(sizes: object, ty: PrimType) -> list[int | None]:
    if not isinstance(sizes, Iterable):
        message = f"`sizes` must be a list, not {type(sizes).__name__}"
        raise error("bad-dims", message).help("give a size or None for each: `sizes=[4, None]`")
    largest = 2 ** (ty.bits - (ty.kind == "int")) - 1
    checked: list[int | None] = []
    for size in sizes:
        if len(checked) == MAX_DIMS:
            raise error("bad-dims", f"`sizes` may have at most {MAX_DIMS} entries")
        checked.append(None if size is None else _integer(size, "a size", largest))
    return checked


def _targets(caller: FrameType) -> Targets:
    cursor = current()
    if cursor is not None and is_own_module(caller.f_globals.get("__name__")):
        return cursor.targets()
    return assignment_targets(caller)


def _names(caller: FrameType, count: int | None) -> tuple[list[str], bool]:
    """A name for each dimension, and whether the caller unpacks them."""
    try:
        targets = _targets(caller)
    except LookupError:
        targets = [STARRED]
        unpacked = False
    else:
        unpacked = isinstance(targets, list)
    if not isinstance(targets, list):
        targets = [targets] if count in (None, 1) else [STARRED]
    if STARRED in targets:
        if count is None:
            raise error("dims-count", "cannot tell how many dimensions to make here").help(
                "pass the count, as in `dims(2)`, or assign to names: `m, n = dims()`"
            )
        targets, star = targets.copy(), targets.index(STARRED)
        targets[star : star + 1] = [None] * (count - len(targets) + 1)
    if count not in (None, len(targets)):
        made = plural(count or 0, "dimension")
        raise error("dims-count", f"{made} cannot be assigned to {plural(len(targets), 'target')}")
    return [name or f"d{index}" for index, name in enumerate(targets)], unpacked
