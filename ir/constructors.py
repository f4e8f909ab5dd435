"""The constructors of a node class, which are compiled when they are first used."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from .fields import REQUIRED, FieldCheck, fit_all
from .site import Cursor, current, is_own_module, placed_at, python_caller, unpack

# A node is filled in as a mutable twin of its class and then frozen. Plain stores to slots are ten
# times as fast as going around a refusing `__setattr__`.
_THAWED = {"__slots__": (), "__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
_CONSTRUCTOR = """\
def __new__({parameters}):
    {check}
    _self = _allocate(_Draft)
    {stores}
    _cursor = _current()
    if at is None and _cursor is not None:
        _self._syntax = _cursor.syntax
        _self._origin = _cursor.origin
    else:
        _self._syntax, _self._origin = _python_caller() if at is None else _unpack(at)
    _self.__class__ = _cls
    {finish}
    return _self
"""


class _OnFirstUse:
    """A class attribute that replaces itself with `make(cls)`."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self.make = make

    def __set_name__(self, cls: type, name: str) -> None:
        self.cls, self.name = cls, name

    def __get__(self, instance: object, owner: object = None) -> Any:
        made = self.make(self.cls)
        # irloom's own classes are pickled by name, and a plain function is the fastest to call.
        held = made
        if not is_own_module(self.cls.__module__):
            held = _Made(made)
            held.lazy = self
        setattr(self.cls, self.name, held)
        return made


class _Made(staticmethod):  # type: ignore[type-arg]
    """cloudpickle copies a class of `__main__`. The copy makes its constructors anew."""

    lazy: _OnFirstUse

    def __reduce__(self) -> tuple[Any, ...]:
        return _OnFirstUse, (self.lazy.make,), vars(self.lazy)


def constructors() -> dict[str, _OnFirstUse]:
    """What to add to the namespace of a node class."""
    return {
        "_draft": _OnFirstUse(_draft),
        "__new__": _OnFirstUse(partial(_constructor, checked=True)),
        "unchecked": _OnFirstUse(partial(_constructor, checked=False)),
    }


def _draft(cls: type) -> type:
    return type(cls.__name__, (cls,), _THAWED)


def _current_cursor() -> Cursor | None:
    """cloudpickle can send a class whose constructor calls this, but not a `ContextVar`."""
    return current()


def _constructor(cls: Any, checked: bool) -> Any:
    fields = cls.node_fields
    scope = {
        "__name__": __name__,
        "_cls": cls,
        "_Draft": cls._draft,
        "_allocate": object.__new__,
        "_current": current if is_own_module(cls.__module__) else _current_cursor,
        "_python_caller": python_caller,
        "_unpack": unpack,
        "_defaults": {field.name: field.default for field in fields},
    }
    parameters = [
        name if default is REQUIRED else f"{name}=_defaults[{name!r}]"
        for name, _, default in fields
    ]
    first = cls._positional if checked else len(fields)
    parameters[first:first] = ["at=None", "*"] if first < len(fields) else ["at=None"]
    text = _CONSTRUCTOR.format(
        parameters=", ".join(["_cls", *parameters] if checked else parameters),
        check=_check(cls, scope) if checked and fields else "",
        stores="; ".join(f"_self.{field.name} = {field.name}" for field in fields),
        finish="_self.__post_init__()" if checked and hasattr(cls, "__post_init__") else "",
    )
    exec(text, scope)
    constructor: Any = scope["__new__"]
    constructor.__qualname__ = cls.__qualname__
    return constructor


def _check(cls: Any, scope: dict[str, Any]) -> str:
    """The line that converts or refuses the arguments, unless all are of classes seen to fit."""
    checks = [FieldCheck(cls, field) for field in cls.node_fields]
    tests = []
    for position, check in enumerate(checks):
        test, names = check.quick_test(f"_passing{position}")
        tests.append(test)
        scope.update(names)

    def fit(at: Any, *values: object) -> tuple[Any, ...]:
        if at is None:
            return fit_all(checks, cls, at, *values)
        with placed_at(at):
            return fit_all(checks, cls, at, *values)

    scope.update(_fit=fit, _type=type, _tuple=tuple, _str=str, _map=map)
    arguments = "".join(f"{field.name}, " for field in cls.node_fields)
    return f"if not ({' and '.join(tests)}): {arguments} = _fit(at, {arguments})"
