"""Immutable values that nodes hold but that have no place of their own."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn, Self

from .foreign import lend
from .registry import claim

DATA_CLASSES: dict[str, type[Data]] = {}


class Data:
    """A value that equality, hashing, pickling and the archive know through `parts`.

    Declare one as `class Target(Data, tag="ir.Target")`. Its parts are None, bools, numbers,
    strings, bytes, other `Data`, and tuples or `Attrs` of those; by default, its slots.
    """

    __slots__: tuple[str, ...] = ()
    tag: ClassVar[str]
    exposed: ClassVar[tuple[str, ...]] = ()
    """The attributes that untrusted text may read."""

    def __init_subclass__(cls, tag: str | None = None) -> None:
        if tag is not None:
            claim("tag", tag, cls.__module__, cls.__qualname__)
            cls.tag = tag
            DATA_CLASSES[tag] = cls

    def parts(self) -> tuple[Any, ...]:
        return tuple(getattr(self, name) for name in self.__slots__)

    @classmethod
    def from_parts(cls, *parts: object) -> Self:
        return cls(*parts)

    def __eq__(self, other: object) -> bool:
        return self is other or (type(other) is type(self) and self.parts() == other.parts())

    def __hash__(self) -> int:
        return hash((self.tag, self.parts()))

    def __tvm_ffi_object__(self) -> Any:
        """TVM's functions ask for this to convert an argument."""
        return lend(self, "tvm")

    def __reduce__(self) -> tuple[Any, ...]:
        return DATA_CLASSES[self.tag].from_parts, self.parts()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.parts()))})"


class Attrs(dict[str, Any]):
    """A read-only dict from names to nodes or data. `attrs.axis` is `attrs["axis"]`."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("IR is immutable; build a changed copy with `replace` or `rewrite`")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Attrs, (dict(self),)


NO_ATTRS = Attrs()
