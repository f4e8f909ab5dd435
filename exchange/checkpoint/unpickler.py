"""A pickle reader that builds plain data and calls only the functions that it is given.

`pickle.Unpickler` can restrict globals, but it allocates whatever a length or a memo index
declares, sets any attribute on `BUILD`, and overflows the C stack hashing a deep tuple.
"""

from __future__ import annotations

import pickle
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from .limits import NAMESPACES, Budget, CheckpointError, quoted

_MAX_INTEGER_BYTES = 255
_MAX_KEY_ITEMS = 64
_MAX_SAME_HASH = 64
_MAX_NAME = 1000
_KEY_TYPES = (str, int, float, complex, bytes, type(None))
# What wrong arguments make a function raise, and a broken stack an opcode.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error)


class Bytes(Protocol):
    """Bytes in memory or in a file."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> bytes: ...


@dataclass(frozen=True, repr=False)
class Global:
    """An allowed name, with what calling it does, if it can be called."""

    name: str
    function: Callable[..., Any] | None = None

    def __repr__(self) -> str:
        return f"the class or function {quoted(self.name)}"


@dataclass(eq=False, repr=False)
class Unfinished:
    """An object that is made from the state that follows it."""

    finish: Callable[[Any], Any]
    slots: list[int] = field(default_factory=list)  # Where the memo holds it.

    def __repr__(self) -> str:
        return "an object with no state, or one in a cycle"


class Keys:
    """Admits only keys that are quick to hash and to tell apart."""

    def __init__(self, budget: Budget, scalars: tuple[type, ...] = ()) -> None:
        self.budget = budget
        self.types = _KEY_TYPES + scalars
        self.by_hash: dict[int, set[object]] = {}

    def checked(self, key: object) -> Any:
        if type(key) is str and len(key) < _MAX_NAME:
            return key
        parts = [key]
        for part in parts:
            if isinstance(part, tuple | frozenset):
                if len(parts) + len(part) > _MAX_KEY_ITEMS:
                    raise CheckpointError(f"a key has more than {_MAX_KEY_ITEMS} items")
                parts += part
            elif isinstance(part, str | bytes):
                self.budget.spend(len(part), "a key")
            elif not isinstance(part, self.types):
                raise CheckpointError(f"{quoted(part)} cannot be a key")
        alike = self.by_hash.setdefault(hash(key), set())
        alike.add(key)
        if len(alike) > _MAX_SAME_HASH:
            raise CheckpointError(f"more than {_MAX_SAME_HASH} keys have the same hash")
        return key

    def each(self, keys: Iterable[Any]) -> Iterable[Any]:
        return map(self.checked, keys)


class Unpickler:
    """Reads one pickle at `position`, and leaves `position` after it.

    With `skim`, nothing is called or filled in: the pickle is read for its persistent ids.
    """

    def __init__(
        self,
        data: Bytes,
        position: int,
        keys: Keys,
        resolve: Callable[[str], object],
        persistent: Callable[[Any], object],
        skim: bool = False,
    ) -> None:
        self.data, self.position, self.skim = data, position, skim
        self.keys, self.resolve, self.persistent = keys, resolve, persistent
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def load(self) -> Any:
        data, size, stop = self.data, len(self.data), pickle.STOP
        start = self.position
        try:
            while (start := self.position) < size:
                opcode = data[start : start + 1]
                self.position = start + 1
                if opcode == stop:
                    if len(self.stack) != 1 or self.marks:
                        raise CheckpointError("the pickle is corrupt: it stops too early")
                    return self.stack[0]
                if (action := _ACTIONS.get(opcode)) is None:
                    raise CheckpointError(f"the pickle has the unsupported opcode 0x{opcode.hex()}")
                action(self)
            raise CheckpointError("the pickle is truncated")
        except CheckpointError as error:
            cause = str(error)
        except _MALFORMED as error:
            cause = f"the pickle is corrupt: {type(error).__name__}: {str(error)[:200]}"
        raise CheckpointError(f"{cause} ({self._entry()}at byte {start} of the pickle)")

    def _entry(self) -> str:
        """The key of the entry being built, which lies below the outermost pending call."""
        for below, item in zip(self.stack, self.stack[1:], strict=False):
            if isinstance(item, Global):
                return f"in {quoted(below)}, " if isinstance(below, str) else ""
        return ""

    def take(self, size: int) -> bytes:
        start, end = self.position, self.position + size
        if end > len(self.data):
            raise CheckpointError(
                f"the pickle is truncated: it declares {size:,} bytes, and "
                f"{len(self.data) - start:,} are left"
            )
        self.position = end
        return self.data[start:end]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def counted(self, size: int) -> bytes:
        return self.take(self.number(size))

    def line(self) -> str:
        end = self.data[self.position : self.position + _MAX_NAME].find(b"\n")
        if end < 0:
            raise CheckpointError("the pickle is truncated, or a name in it has no end")
        return self.take(end + 1)[:-1].decode()

    def since_mark(self) -> list[Any]:
        mark = self.marks.pop()
        items = self.stack[mark:]
        del self.stack[mark:]
        return items

    def last(self, count: int) -> list[Any]:
        if len(self.stack) - count < (self.marks[-1] if self.marks else 0):
            raise CheckpointError("the pickle is corrupt: an operand is missing")
        items = self.stack[-count:]
        del self.stack[-count:]
        return items

    def protocol(self) -> None:
        if (version := self.number(1)) > 5:
            raise CheckpointError(f"pickle protocol {version} is newer than those known, 2 to 5")

    def integer(self, size: int) -> int:
        digits = self.counted(size)
        if len(digits) > _MAX_INTEGER_BYTES:
            raise CheckpointError(f"an integer is longer than {_MAX_INTEGER_BYTES} bytes")
        return int.from_bytes(digits, "little", signed=True)

    def put(self, slot: int) -> None:
        value = self.memo[slot] = self.stack[-1]
        if type(value) is Unfinished:
            value.slots.append(slot)

    def get(self, slot: int) -> Any:
        if slot not in self.memo:
            raise CheckpointError(f"the pickle is corrupt: memo index {slot} is out of range")
        return self.memo[slot]

    def find(self, module: object, name: object) -> object:
        if not (isinstance(module, str) and isinstance(name, str)):
            raise CheckpointError("the pickle is corrupt: a global's name is not text")
        return self.resolve(f"{module[:_MAX_NAME]}.{name[:_MAX_NAME]}")

    def call(self) -> None:
        function, arguments = self.stack[-2:]
        if not (isinstance(function, Global) and function.function):
            name = function.name if isinstance(function, Global) else function
            raise CheckpointError(f"the pickle calls {quoted(name)}, which is not allowed")
        if type(arguments) is not tuple:  # As TorchScript writes the member of an enum.
            arguments = (arguments,)
        self.stack[-2:] = [None if self.skim else function.function(*arguments)]

    def build(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if type(target) is Unfinished:
            value = self.stack[-1] = target.finish(state)
            for slot in target.slots:
                self.memo[slot] = value
            target.slots.clear()
        elif type(target) in NAMESPACES:
            if type(state) is not dict or any(type(name) is not str for name in state):
                raise CheckpointError("a namespace's attributes are not a dict of names")
            self.keys.budget.spend(64 * len(state), "a namespace")
            # Special names would change how Python treats the object, as `__deepcopy__` does.
            vars(target).update(item for item in state.items() if not item[0].startswith("__"))
        elif not self.skim and type(target) is not dict:  # A state dict's `_metadata` is dropped.
            raise CheckpointError(f"the pickle sets the state of {quoted(target)}")

    def fill(self, kind: type, items: list[Any]) -> None:
        target = self.stack[-1]
        if self.skim:
            return
        if type(target) is not kind:
            raise CheckpointError(f"the pickle is corrupt: {quoted(target)} is no {kind.__name__}")
        if isinstance(target, list):
            target.extend(items)
        elif isinstance(target, set):
            target.update(self.keys.each(items))
        elif isinstance(target, dict):
            target.update(zip(self.keys.each(items[::2]), items[1::2], strict=True))


_Action = Callable[[Unpickler], object]


def _push(make: _Action) -> _Action:
    return lambda reader: reader.stack.append(make(reader))


def _text(size: int, errors: str = "surrogatepass") -> _Action:
    return _push(lambda reader: reader.counted(size).decode("utf-8", errors))


_ACTIONS: dict[bytes, _Action] = {
    pickle.PROTO: Unpickler.protocol,
    pickle.FRAME: lambda r: r.take(8),
    pickle.MARK: lambda r: r.marks.append(len(r.stack)),
    pickle.POP: lambda r: r.last(1),
    pickle.POP_MARK: Unpickler.since_mark,
    pickle.BINPUT: lambda r: r.put(r.number(1)),
    pickle.LONG_BINPUT: lambda r: r.put(r.number(4)),
    pickle.MEMOIZE: lambda r: r.put(len(r.memo)),
    pickle.BINGET: _push(lambda r: r.get(r.number(1))),
    pickle.LONG_BINGET: _push(lambda r: r.get(r.number(4))),
    pickle.NONE: _push(lambda r: None),
    pickle.NEWTRUE: _push(lambda r: True),
    pickle.NEWFALSE: _push(lambda r: False),
    pickle.BININT: _push(lambda r: int.from_bytes(r.take(4), "little", signed=True)),
    pickle.BININT1: _push(lambda r: r.number(1)),
    pickle.BININT2: _push(lambda r: r.number(2)),
    pickle.INT: _push(lambda r: int(r.line())),  # Python 2, for an int of 64 bits.
    pickle.LONG1: _push(lambda r: r.integer(1)),
    pickle.LONG4: _push(lambda r: r.integer(4)),
    pickle.BINFLOAT: _push(lambda r: struct.unpack(">d", r.take(8))[0]),
    pickle.SHORT_BINUNICODE: _text(1),
    pickle.BINUNICODE: _text(4),
    pickle.BINUNICODE8: _text(8),
    # Python 2 wrote text and an array's data alike; the escapes keep the latter recoverable.
    pickle.SHORT_BINSTRING: _text(1, "surrogateescape"),
    pickle.BINSTRING: _text(4, "surrogateescape"),
    pickle.SHORT_BINBYTES: _push(lambda r: r.counted(1)),
    pickle.BINBYTES: _push(lambda r: r.counted(4)),
    pickle.BINBYTES8: _push(lambda r: r.counted(8)),
    pickle.BYTEARRAY8: _push(lambda r: bytearray(r.counted(8))),
    pickle.EMPTY_TUPLE: _push(lambda r: ()),
    pickle.TUPLE1: _push(lambda r: tuple(r.last(1))),
    pickle.TUPLE2: _push(lambda r: tuple(r.last(2))),
    pickle.TUPLE3: _push(lambda r: tuple(r.last(3))),
    pickle.TUPLE: _push(lambda r: tuple(r.since_mark())),
    pickle.EMPTY_LIST: _push(lambda r: []),
    pickle.APPEND: lambda r: r.fill(list, r.last(1)),
    pickle.APPENDS: lambda r: r.fill(list, r.since_mark()),
    pickle.EMPTY_DICT: _push(lambda r: {}),
    pickle.SETITEM: lambda r: r.fill(dict, r.last(2)),
    pickle.SETITEMS: lambda r: r.fill(dict, r.since_mark()),
    pickle.EMPTY_SET: _push(lambda r: set()),
    pickle.ADDITEMS: lambda r: r.fill(set, r.since_mark()),
    pickle.FROZENSET: _push(lambda r: frozenset(r.keys.each(r.since_mark()))),
    pickle.GLOBAL: _push(lambda r: r.find(r.line(), r.line())),
    pickle.STACK_GLOBAL: _push(lambda r: r.find(*r.last(2))),
    pickle.REDUCE: Unpickler.call,
    pickle.NEWOBJ: Unpickler.call,
    pickle.BUILD: Unpickler.build,
    pickle.BINPERSID: _push(lambda r: r.persistent(*r.last(1))),
}
