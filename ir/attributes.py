"""The attributes of functions and modules, and TVM's methods for changing them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from .data import Attrs, Data
from .display.diagnostics import error
from .expr import describe
from .foreign import adopt
from .node import Node
from .numbers.convert import python_number
from .types import PrimType


def frozen(value: object) -> Any:
    """`value` in the immutable form that an attribute has."""
    value = adopt(value, fully=True)
    if isinstance(value, PrimType):  # In text, a dtype attribute is written as its name.
        return value.dtype
    if value is None or type(value) in (bool, int, float, str) or isinstance(value, Node | Data):
        return value
    if isinstance(value, tuple | list):
        return tuple(map(frozen, value))
    if isinstance(value, Mapping) and all(type(key) is str for key in value):
        return Attrs({key: frozen(item) for key, item in value.items()})
    if (number := python_number(value)) is not None:
        return number
    raise error("bad-argument", f"{describe(value)} cannot be an attribute").about(value)


class HasAttributes:
    """For a node with the field `attrs`. Each method gives a changed copy."""

    __slots__ = ()
    if TYPE_CHECKING:

        @property
        def attrs(self) -> Attrs: ...
        def replace(self, **changes: object) -> Self: ...

    def get_attr(self, attr_key: str) -> Any:
        """The attribute's value, or None."""
        return self.attrs.get(attr_key)

    def with_attr(self, attr_key: str | Mapping[str, Any], attr_value: object = None) -> Self:
        """A copy with one more attribute, or with those of a dict."""
        return self.with_attrs({attr_key: attr_value} if isinstance(attr_key, str) else attr_key)

    def with_attrs(self, attr_map: Mapping[str, Any]) -> Self:
        added = frozen(attr_map)
        if not isinstance(added, Attrs):
            raise error("bad-argument", f"expected a dict, found {describe(attr_map)}")
        return self.replace(attrs=Attrs({**self.attrs, **added}))

    def without_attr(self, attr_key: str) -> Self:
        kept = {key: value for key, value in self.attrs.items() if key != attr_key}
        return self.replace(attrs=Attrs(kept))
