"""What a stored value must satisfy, so that code which is handed it can rely on its declaration.

Most of it follows from annotations. Whether a program makes sense is for the verifiers to say.
"""

from __future__ import annotations

import math
import types
import typing
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NoReturn

from ..data import Attrs, Data
from ..display.diagnostics import DiagnosticError
from ..expr import Expr
from ..node import REQUIRED, Node
from ..target import make_target
from ..types import Type
from .container import ArchiveError, shown
from .table import NodeReader, node_reader

_DEEPEST = 100
_MOST_ITEMS = 1 << 22
"""In one value that is not a node, counting shared data at each use."""
_CONTAINERS = (tuple, Attrs)
_Check = Callable[[Any], bool]


def _fills_its_shape(tensor: Any) -> bool:
    if len(tensor.shape) > 64 or not all(0 <= extent < 1 << 63 for extent in tensor.shape):
        return False
    element: int = -(-tensor.dtype.bits // 8) * tensor.dtype.lanes
    count: int = math.prod(tensor.shape)
    return element > 0 and len(tensor.raw) == element * count


def _has_tag(value: Any, tag: str) -> bool:
    return getattr(value, "tag", None) == tag


_LOOP_KINDS = ("serial", "parallel", "vectorized", "unroll", "thread_binding")
_INVARIANTS: dict[str, tuple[str, _Check]] = {
    "ir.IRModule": (
        "a member is not a node, or an entry of `global_infos` is not a list",
        lambda module: (
            all(isinstance(member, Node) for member in module.functions.values())
            and all(type(listed) is tuple for listed in module.global_infos.values())
        ),
    ),
    "ir.Target": (
        "its options are not those of a target",
        lambda target: bool(make_target(target.config).kind),
    ),
    "ir.TupleType": (
        "a field is not a type",
        lambda ty: all(isinstance(field, Type) for field in ty.fields),
    ),
    "tirx.Buffer": ("its type is not a buffer's", lambda var: _has_tag(var.ty, "tirx.BufferType")),
    "tirx.For": (
        "its kind is unknown, or lacks a thread",
        lambda loop: loop.kind in _LOOP_KINDS[: 4 if loop.thread_binding is None else 5],
    ),
    "tirx.IterVar": (
        "its `iter_type` is unknown",
        lambda axis: axis.iter_type in ("spatial", "reduce", "scan", "opaque", "thread"),
    ),
    "tirx.SBlockRealize": (
        "it does not have one value for each axis",
        lambda realize: len(realize.iter_values) == len(realize.block.iter_vars),
    ),
    "relax.Constant": (
        "its value is not a tensor or a dtype",
        lambda constant: isinstance(constant.value, Data),
    ),
    "relax.TensorData": ("the size of its array does not match its shape", _fills_its_shape),
}
"""By tag: what is wrong if the check fails, and the check."""


class _Subclasses(dict[type, bool]):
    """Remembers which types derive from `bases`, since looking up is quicker than `isinstance`."""

    def __init__(self, bases: tuple[type, ...]) -> None:
        self.bases = bases

    def __missing__(self, cls: type) -> bool:
        return self.setdefault(cls, issubclass(cls, self.bases))


def _options(hint: Any) -> tuple[tuple[type, ...], Any]:
    """The classes that an annotation allows, and the annotation of a tuple's items, if any."""
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    classes: list[type] = []
    item = None
    for option in typing.get_args(hint) if is_union else (hint,):
        cls, arguments = typing.get_origin(option) or option, typing.get_args(option)
        if cls is Any or not isinstance(cls, type) or getattr(cls, "_is_protocol", False):
            return (object,), None
        if cls is tuple and arguments[1:] == (...,):
            item = None if tuple in classes else arguments[0]
        classes += {float: (float, int), list: (tuple,)}.get(cls, (cls,))
    return tuple(classes), item


def _conditions(position: int, hint: Any, names: dict[str, Any]) -> list[str]:
    """Expressions that are true if `field<position>` does not fit `hint`. They use `names`."""
    field = f"field{position}"
    classes, item = _options(hint)
    conditions = []
    if object not in classes:
        names[f"classes{position}"] = classes[0] if len(classes) == 1 else classes
        conditions.append(f"not isinstance({field}, classes{position})")
    items = (object,) if item is None else _options(item)[0]
    if not any(issubclass(container, items) for container in _CONTAINERS):
        names[f"is_item{position}"] = _Subclasses(items).__getitem__
        test = f"not all(map(is_item{position}, map(type, {field})))"
        conditions.append(f"(type({field}) is tuple and {field} and {test})")
    elif any(issubclass(container, classes) for container in _CONTAINERS):
        conditions.append(f"(type({field}) in containers and {field} and is_deep({field}))")
    return conditions


def _hints(owner: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(owner)
    except (NameError, TypeError, AttributeError):  # They may name what only a checker imports.
        return {}


def _field_hints(cls: Any) -> dict[str, Any]:
    hints = _hints(cls)
    for name, role, _ in cls.node_fields:
        is_type = (name == "ty" and issubclass(cls, Expr)) or name in ("ret_ty", "ret")
        if is_type and hints.get(name) is Any and cls.__module__.startswith("irloom."):
            hints[name] = Type | None if role == "ignored" else Type
    return hints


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

    def refuse(position: int, value: Any) -> NoReturn:
        raise ArchiveError(f"the field {stored[position]!r} of {cls.tag} holds {_found(value)}")

    names: dict[str, Any] = {"refuse": refuse, "containers": _CONTAINERS, "is_deep": _is_deep}
    hints = _field_hints(cls)
    checks = []
    for position, name in enumerate(stored):
        if conditions := _conditions(position, hints.get(name, Any), names):
            checks.append(f"if {' or '.join(conditions)}: refuse({position}, field{position})")
    if cls.tag in _INVARIANTS:
        names |= {"holds": _INVARIANTS[cls.tag][1], "broken": _broken}
        checks.append("if not holds(node): raise broken(node)")
    return node_reader(cls, stored, checks, **names)


def _found(value: Any) -> str:
    if type(value) is tuple:
        return (
            f"a tuple of {', '.join(sorted({type(item).__name__ for item in value})) or 'nothing'}"
        )
    return f"a value of the wrong type, {type(value).__name__}"


def _broken(value: Any) -> ArchiveError:
    return ArchiveError(f"a {value.tag} is malformed: {_INVARIANTS[value.tag][0]}")


def _is_deep(container: Any) -> bool:
    """Raises if so. It is a function that gives False so as to fit among the conditions."""
    level = [container]
    for _ in range(_DEEPEST):
        level = [
            item
            for outer in level
            for item in (outer if type(outer) is tuple else outer.values())
            if type(item) in _CONTAINERS
        ]
        if not level:
            return False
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
    return [(classes, _options(item or Any)[0]) for classes, item in options]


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
        is_sound = cls.tag not in _INVARIANTS or _INVARIANTS[cls.tag][1](value)
    except Exception as failure:  # Any dialect's code, given anything.
        cause = failure.diagnostics[0].message if isinstance(failure, DiagnosticError) else failure
        raise ArchiveError(f"a {cls.tag} is malformed: {str(cause)[:200]!r}") from None
    if not is_sound:
        raise _broken(value)
    sizes[id(value)] = size
    return value
