"""The value of whatever only running the file would give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from ...ir.traversal import pre_order
from ...parser.driver import Poisoned
from ...script.meta import MetaVar


def _undecided(*operands: object) -> NoReturn:
    raise Poisoned


class Opaque:
    """Python cannot test, count, compare or show it: whatever tries is dropped, like poison."""

    __slots__ = ()
    __bool__ = __len__ = __iter__ = __index__ = __float__ = __hash__ = _undecided
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __str__ = __format__ = _undecided


OPAQUE: Any = Opaque()


def parts_of(value: object) -> Iterator[Any]:
    """`value`, and what it holds in Python's containers at any depth."""
    return pre_order(value, _members)


def _members(item: object) -> Sequence[object]:
    if isinstance(item, tuple | list | set | frozenset | dict):
        return list(item.values() if isinstance(item, dict) else item)
    if type(item) is slice:
        return item.start, item.stop, item.step
    return (item.value,) if type(item) is MetaVar else ()


def holds_opaque(value: object) -> bool:
    return any(part is OPAQUE for part in parts_of(value))
