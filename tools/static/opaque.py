"""The value of whatever only running the file would give."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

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
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        yield item
        if isinstance(item, tuple | list | set | frozenset | dict) and id(item) not in seen:
            seen.add(id(item))
            pending += item.values() if isinstance(item, dict) else item
        elif type(item) is slice:
            pending += item.start, item.stop, item.step
        elif type(item) is MetaVar:
            pending.append(item.value)


def holds_opaque(value: object) -> bool:
    return any(part is OPAQUE for part in parts_of(value))
