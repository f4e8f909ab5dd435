"""What a node's field may hold, as its annotation says, and the conversion of what it is given."""

from __future__ import annotations

import sys
import types
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from .data import Attrs
from .display.diagnostics import DiagnosticError, error
from .python_values import frozen_array, is_array

REQUIRED: Any = object()


class Field(NamedTuple):
    """`role` is "child", "definition", "data" or "ignored"."""

    name: str
    role: str
    default: Any


class Allowed(NamedTuple):
    """An annotation, read: its classes, the annotation of a tuple's items, and any literals."""

    classes: tuple[type, ...]
    item: Any = Any
    literals: tuple[Any, ...] = ()


class Target(NamedTuple):
    """The field that a value is for.

    `values` has all the fields of the new node, and `old` is what the value replaces, if anything.
    """

    owner: Any
    name: str
    values: Mapping[str, Any]
    old: Any


Converter = Callable[[Any, Target], Any]
CONVERTERS: dict[type, Converter] = {}
"""By the class that a field wants: gives another value as one of that class, or else None."""
HINTS: dict[tuple[type, str], Any] = {}
"""By class and field: a narrower annotation than the `Any` that a type checker is shown."""


def allowed(hint: object) -> Allowed:
    """What cannot be checked allows `object`."""
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    classes: list[type] = []
    item, literals = Any, ()
    for option in typing.get_args(hint) if is_union else (hint,):
        cls, arguments = typing.get_origin(option) or option, typing.get_args(option)
        if cls is typing.Literal:
            literals += arguments
            continue
        if cls is Any or not isinstance(cls, type) or getattr(cls, "_is_protocol", False):
            return Allowed((object,))
        if cls is tuple:
            item = arguments[0] if arguments[1:] == (...,) and tuple not in classes else Any
        classes.append(cls)
    return Allowed(tuple(classes), item, literals)


def hint_of(cls: type, name: str) -> Any:
    """The annotation of one field. `typing.get_type_hints` would evaluate all, or none."""
    for base in cls.__mro__:
        if (base, name) in HINTS:
            return HINTS[base, name]
        if name in (annotations := vars(base).get("_annotations", ())):
            hint = annotations[name]
            if not isinstance(hint, str):
                return hint
            try:
                return eval(hint, vars(sys.modules[base.__module__]), {base.__name__: base})
            except Exception:  # It may name what only a type checker imports.
                break
    return Any


class FieldCheck:
    """Fits values to one field, and remembers the classes that need no second look."""

    def __init__(self, owner: type, field: Field) -> None:
        self.field = field
        self.allowed = allowed(hint_of(owner, field.name))
        self.passing: set[type] = set()
        self.passing_items: set[type] = set()
        """The classes of the items of a tuple."""

    def quick_test(self, prefix: str) -> tuple[str, dict[str, Any]]:
        """Python text that is true if the argument needs no `fit`, and the names that it uses."""
        name, (classes, _, literals) = self.field.name, self.allowed
        test = f"_type({name}) in {prefix}"
        if issubclass(tuple, classes):
            items = f"not {name} or {prefix}_items(_map(_type, {name}))"
            test += f" or _type({name}) is _tuple and ({items})"
        if literals:
            test += f" or _type({name}) is _str and {name} in {prefix}_literals"
        return f"({test})", {
            prefix: self.passing,
            f"{prefix}_items": self.passing_items.issuperset,
            f"{prefix}_literals": literals,
        }

    def fit(self, value: object, target: Target) -> Any:
        """`value` as the field holds it."""
        if value is None and self.field.default is None:
            self.passing.add(type(None))
            return value
        return self._fit(value, self.allowed, target, self.passing)

    def _fit(self, value: Any, wanted: Allowed, target: Target, passing: set[type]) -> Any:
        classes, kind = wanted.classes, type(value)
        is_walked = self.field.role in ("child", "definition")
        if kind in (tuple, list) and (tuple in classes or (is_walked and object in classes)):
            return self._fit_items(value, allowed(wanted.item), target, passing is self.passing)
        if kind is dict and is_walked and object in classes and set(map(type, value)) <= {str}:
            return Attrs(value)
        if self.field.role != "ignored" and is_array(value) and isinstance(value, classes):
            return frozen_array(value)
        if any(type(each) is kind and each == value for each in wanted.literals):
            return value
        stands_for_plain = isinstance(value, Enum) and set(classes) <= {int, str, type(None)}
        if _is_instance(value, classes) and not stands_for_plain:
            if kind is not tuple:
                passing.add(kind)
            return value
        for cls in classes:
            convert = CONVERTERS.get(cls)
            if convert is not None and (converted := convert(value, target)) is not None:
                return converted
        raise _refusal(value, wanted, target, is_item=passing is not self.passing)

    def _fit_items(self, items: Any, wanted: Allowed, target: Target, outermost: bool) -> Any:
        old = target.old if type(target.old) is tuple and target.old else (None,)
        passing = self.passing_items if outermost else set()
        return tuple(
            item
            if type(item) in passing
            else self._fit(item, wanted, target._replace(old=old[min(at, len(old) - 1)]), passing)
            for at, item in enumerate(items)
        )


def fit_all(
    checks: list[FieldCheck], owner: type, model: object, *given: object
) -> tuple[Any, ...]:
    """All the fields of a new node. `model` is its `at=`, which `replace` sets to the old node."""
    values = {check.field.name: value for check, value in zip(checks, given, strict=True)}
    is_copy = type(model) is owner
    # Numbers go last, since they take their dtypes from the other fields.
    for check in sorted(checks, key=lambda check: _is_number(values[check.field.name])):
        name = check.field.name
        if type(values[name]) not in check.passing:
            old = getattr(model, name) if is_copy else None
            try:
                values[name] = check.fit(values[name], Target(owner, name, values, old))
            except DiagnosticError as problem:
                problem.field = name
                raise
    return tuple(values.values())


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or type(value).__module__ == "numpy"


def _is_instance(value: object, classes: tuple[type, ...]) -> bool:
    """A class that a cell or a reload has defined again counts as the same class."""
    if isinstance(value, classes):
        return True
    names = {(cls.__module__, cls.__qualname__) for cls in classes}
    return any((cls.__module__, cls.__qualname__) in names for cls in type(value).__mro__)


def _refusal(value: object, wanted: Allowed, target: Target, is_item: bool) -> DiagnosticError:
    names = ["None" if cls is type(None) else cls.__name__ for cls in wanted.classes]
    options = " or ".join([*names, *map(repr, wanted.literals)])
    kind = type(value).__name__
    found = f"{'an' if kind[0].lower() in 'aeiou' else 'a'} {kind}"
    if isinstance(value, type):
        found = f"the class `{value.__name__}`"
    elif value is None or isinstance(value, bool | float) or (wanted.literals and kind == "str"):
        found = f"`{value!r:.60}`"
    subject = f"{'an item of ' if is_item else ''}`{target.name}`"
    problem = error("bad-argument", f"{subject} takes {options}, not {found}").about(value)
    fields = ", ".join(field.name for field in target.owner.node_fields)
    return problem.help(f"the fields are `{target.owner.__name__}({fields})`")
