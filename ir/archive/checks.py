"""What a stored value must satisfy, so that code which is handed it can rely on its declaration.

Most of it follows from annotations. Whether a program makes sense is for the verifiers to say.
"""

from __future__ import annotations

import typing
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

from ..data import Attrs, Data
from ..display.diagnostics import DiagnosticError
from ..fields import allowed, hint_of
from ..module import IRModule
from ..node import REQUIRED, Node
from ..target import Target, make_target
from .container import ArchiveError, shown
from .invariants import INVARIANTS, invariant
from .table import NodeReader, node_reader

_DEEPEST = 100
_MOST_ITEMS = 1 << 22
"""The limit for one value that is not a node, counting shared data at each use."""
_CONTAINERS = (tuple, Attrs)


@invariant(IRModule, "a member is not a node, or an entry of `global_infos` is not a list")
def _has_sound_members(module: IRModule) -> bool:
    are_nodes = all(isinstance(member, Node) for member in module.functions.values())
    return are_nodes and all(type(listed) is tuple for listed in module.global_infos.values())


@invariant(Target, "its options are not those of a target")
def _has_known_options(target: Target) -> bool:
    return bool(make_target(target.config).kind)


class _Field(NamedTuple):
    """What a field's annotation allows."""

    name: str
    classes: tuple[type, ...]
    items: tuple[type, ...] | None
    """The classes of a tuple's items, if none of them can be a container."""
    literals: tuple[Any, ...]


def _options(hint: object) -> tuple[tuple[type, ...], Any]:
    """The classes that a stored value may have, and the annotation of a tuple's items."""
    classes, item, _ = allowed(hint)
    also = {float: int, list: tuple}
    return (*classes, *(also[cls] for cls in classes if cls in also)), item


def _field(name: str, hint: object) -> _Field:
    classes, item = _options(hint)
    items = _options(item)[0]
    is_flat = not any(issubclass(container, items) for container in _CONTAINERS)
    return _Field(name, classes, items if is_flat else None, allowed(hint).literals)


def _hints(owner: object) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner)
    except (NameError, TypeError, AttributeError):  # They may name what only a checker imports.
        return {}


@lru_cache(maxsize=1024)
def checked_reader(cls: Any, stored: tuple[str, ...]) -> NodeReader:
    """Reads nodes whose rows hold the fields `stored`, which another release may have written."""
    defaults = {name: default for name, _, default in cls.node_fields}
    for position, name in enumerate(stored):
        if name not in defaults or name in stored[:position]:
            raise ArchiveError(
                f"it gives {cls.tag} the unknown field {shown(name)}: it may be from a newer "
                "version of that dialect"
            )
    for name, default in defaults.items():
        if default is REQUIRED and name not in stored:
            raise ArchiveError(f"it lacks the field {name!r} of {cls.tag}")

    fields = [_field(name, hint_of(cls, name)) for name in stored]
    read, invariants = node_reader(cls, stored), INVARIANTS[cls]

    def checked(node: Node) -> Node:
        for name, classes, items, literals in fields:
            value = getattr(node, name)
            fits = isinstance(value, classes) or (type(value) in (str, int) and value in literals)
            if type(value) in _CONTAINERS and value:
                if items is not None and type(value) is tuple:
                    fits = fits and all(map(isinstance, value, repeat(items)))
                else:
                    _check_depth(value)
            if not fits:
                raise ArchiveError(f"the field {name!r} of {cls.tag} holds {_found(value)}")
        for problem, holds in invariants:
            if not holds(node):
                raise ArchiveError(f"a {cls.tag} is malformed: {problem}")
        return node

    return lambda operands, places, origin: map(checked, read(operands, places, origin))


def _found(value: object) -> str:
    if type(value) is tuple:
        return (
            f"a tuple of {', '.join(sorted({type(item).__name__ for item in value})) or 'nothing'}"
        )
    return f"a value of the wrong type, {type(value).__name__}"


def _check_depth(container: Any) -> None:
    level = [container]
    for _ in range(_DEEPEST):
        level = [
            item
            for outer in level
            for item in (outer if type(outer) is tuple else outer.values())
            if type(item) in _CONTAINERS
        ]
        if not level:
            return
    raise _too_large()


def _too_large() -> ArchiveError:
    return ArchiveError(
        f"a value is nested more than {_DEEPEST} deep, or expands to over {_MOST_ITEMS:,} items"
    )


def measure(value: Any, sizes: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The depth and the size of a value, given those of the `Data` in it. A node counts as one."""
    depth = size = 0
    pending = [(value, 1)]
    while pending:
        item, level = pending.pop()
        below, count = sizes.get(id(item), (0, 1))
        depth, size = max(depth, level + below), size + count
        if depth > _DEEPEST or size + len(pending) > _MOST_ITEMS:
            raise _too_large()
        if type(item) in _CONTAINERS:
            pending += [
                (part, level + 1) for part in (item if type(item) is tuple else item.values())
            ]
    return depth, size


@lru_cache(maxsize=1024)
def _part_options(cls: Any) -> list[tuple[tuple[type, ...], tuple[type, ...]]]:
    """For each part, the classes of it and of its items, if the parts go straight to `__init__`."""
    code = getattr(cls.__init__, "__code__", None)
    if code is None or cls.from_parts.__func__ is not vars(Data)["from_parts"].__func__:
        return []
    hints = _hints(cls.__init__)
    options = [_options(hints.get(name, Any)) for name in code.co_varnames[1 : code.co_argcount]]
    return [(classes, _options(item)[0]) for classes, item in options]


def make_data(cls: Any, parts: tuple[Any, ...], sizes: dict[int, tuple[int, int]]) -> Any:
    """The value with these parts. `sizes` records its measure."""
    is_plain = len(parts) == 1 and type(parts[0]) is str
    size = (1, 1) if is_plain else measure(parts, sizes)
    for part, (classes, items) in zip(parts, _part_options(cls), strict=False):
        fits = type(part) is not tuple or all(isinstance(item, items) for item in part)
        if not (fits and isinstance(part, classes)):
            raise ArchiveError(f"a part of a {cls.tag} holds {_found(part)}")
    try:
        value = cls.from_parts(*parts)
        broken = [problem for problem, holds in INVARIANTS[cls] if not holds(value)]
    except Exception as failure:  # Any dialect's code, given anything.
        cause = failure.diagnostics[0].message if isinstance(failure, DiagnosticError) else failure
        raise ArchiveError(f"a {cls.tag} is malformed: {str(cause)[:200]!r}") from None
    if broken:
        raise ArchiveError(f"a {cls.tag} is malformed: {broken[0]}")
    sizes[id(value)] = size
    return value
