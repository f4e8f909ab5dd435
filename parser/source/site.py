"""The definition site: the running code of a function or class, and the frames around it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

from ...ir.site import is_own_module
from .bytecode import OPTIMIZED, family, last_line
from .identity import once_per_object

_MAX_WRAPPERS = 100


class Site:
    """Where a piece of running code was defined. It holds frames, so nothing may keep it.

    `frames` are the running frames whose code contains `code`, innermost first.
    """

    __slots__ = ("code", "frames", "function", "globals")

    def __init__(
        self, code: CodeType, namespace: dict[str, Any], function: FunctionType | None = None
    ) -> None:
        self.code = code
        self.globals = namespace
        self.function = function
        self.frames: list[FrameType] = []
        filename, address = code.co_filename, id(code)
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if frame.f_globals is namespace:
                outer = frame.f_code
                if outer.co_filename == filename and address in _nested(outer):
                    self.frames.append(frame)
                    if outer.co_name == "<module>":
                        break
            frame = frame.f_back

    @property
    def root(self) -> CodeType:
        """The outermost running code that is known to contain the definition."""
        return self.frames[-1].f_code if self.frames else self.code

    @property
    def is_loading(self) -> bool:
        """Whether the top level of the unit that holds the definition is still running."""
        return self.root.co_name == "<module>"


@once_per_object
def _nested(code: CodeType) -> frozenset[int]:
    return frozenset(map(id, family(code)[1:]))


def calling_frames() -> Iterator[FrameType]:
    """The frames of this thread outside source recovery, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if frame.f_globals.get("__package__") != __package__:
            yield frame
        frame = frame.f_back


def users_frame() -> FrameType | None:
    """The innermost frame that is not irloom's."""
    return next(
        (f for f in calling_frames() if not is_own_module(f.f_globals.get("__name__"))), None
    )


def layers(item: object) -> list[object]:
    """The item, and in turn what is behind methods, properties and wrappers with `__wrapped__`."""
    found = [item]
    if type(item) is FunctionType and "__wrapped__" not in item.__dict__:
        return found
    while len(found) < _MAX_WRAPPERS and not issubclass(kind := type(item), type):
        if kind is MethodType or kind is property:
            item = getattr(item, "__func__" if kind is MethodType else "fget")
        else:
            try:
                # Not `getattr`: a class may hold proxies and mocks, which answer to any name.
                item = object.__getattribute__(item, "__wrapped__")
            except AttributeError:
                break
        found.append(item)
    return found


def unwrap(item: object) -> object:
    return layers(item)[-1]


def being_defined(item: object) -> Site | None:
    """The site of that layer of the item whose `def` is having its decorators applied."""
    for each in layers(item):
        if type(each) is FunctionType:
            code = each.__code__
            site = Site(code, each.__globals__, each)
            if site.frames and code.co_firstlineno <= site.frames[0].f_lineno <= last_line(code):
                return site
    return None


def defined_in_class_body(function: object) -> bool:
    """Whether the caller is running from the class body that defines this function."""
    for each in layers(function):
        if type(each) is FunctionType:
            owner = each.__code__.co_qualname.rpartition(".")[0]
            if owner and not owner.endswith(">"):
                frames = Site(each.__code__, each.__globals__).frames
                if frames and frames[0].f_code.co_qualname == owner:
                    return True
    return False


def methods_of(cls: type) -> list[FunctionType]:
    """The functions that a class body of this name defined, not those borrowed from elsewhere."""
    return [
        each
        for name, member in vars(cls).copy().items()
        for each in layers(member)
        if type(each) is FunctionType
        and each.__code__.co_qualname == f"{cls.__qualname__}.{name}"
        and name != "__annotate__"
    ]


def class_sites(cls: type) -> tuple[list[Site], bool]:
    """The class bodies in running code that may have made `cls`, and whether one surely has."""
    line = vars(cls).get("__firstlineno__")
    found: dict[int, tuple[CodeType, dict[str, Any]]] = {}
    for frame in calling_frames():
        if frame.f_globals.get("__name__", "builtins") != cls.__module__:
            continue
        bodies = _class_bodies(frame.f_code).get(cls.__qualname__, [])
        current = frame.f_lineno if bodies else 0
        for body, first, last in bodies:
            if line in (None, first):
                if first <= current <= last:  # It is being decorated.
                    return [Site(body, frame.f_globals)], True
                found[id(body)] = body, frame.f_globals
    return [Site(*each) for each in found.values()], False


@once_per_object
def _class_bodies(code: CodeType) -> dict[str, list[tuple[CodeType, int, int]]]:
    """By qualified name, the class bodies nested in the code, with their first and last lines."""
    bodies: dict[str, list[tuple[CodeType, int, int]]] = {}
    for body in family(code)[1:]:
        if not body.co_flags & OPTIMIZED:
            entry = body, body.co_firstlineno, last_line(body)
            bodies.setdefault(body.co_qualname, []).append(entry)
    return bodies
