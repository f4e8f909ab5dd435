"""What names mean while a body is parsed. They are scoped by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NoReturn, final

from ..ir.display.diagnostics import error
from ..ir.site import Place, current, here, span_of


class Poisoned(Exception):
    """Drops a statement that depends on an error that is already reported."""


@final
class Binding:
    """A name that calls `read()` each time it is used, at the place of that use.

    `target` is set for a variable that assignment updates, and says what to update.
    """

    __slots__ = ("read", "target")

    def __init__(self, read: Callable[[], Any], target: Any = None) -> None:
        self.read = read
        self.target = target


def _read_poison() -> Any:
    policy = getattr(current(), "policy", None)
    if policy is None:
        raise Poisoned
    return policy.poisoned()


UNBOUND = Binding(_read_poison)
POISON = Binding(_read_poison)


def _read_ended(block: Place, shadowing: bool) -> NoReturn:
    name = span_of(here()).text
    if shadowing:
        problem = error("out-of-scope", f"`{name}` was bound again in a block that has ended")
        problem.help("give the inner one a name of its own")
    else:
        problem = error("out-of-scope", f"`{name}` belongs to a block that has ended")
        problem.help(f"to carry a value out, assign to `{name}` before the block")
    raise problem.note("the block is here", at=block)


class Scope:
    """The names of one function, class, comprehension or file.

    `depths` holds the block depth of each name that is bound here. Other entries of `names` are
    cached from outer scopes, or stand for names whose block has ended.
    """

    __slots__ = ("_undo", "caches", "depths", "function", "lost", "names", "parent", "shared")

    def __init__(
        self,
        parent: Scope | None,
        names: Any = None,
        lost: frozenset[str] = frozenset(),
        caches: bool = False,
    ) -> None:
        self.parent = parent
        self.names: dict[str, Any] = {} if names is None else names
        self.lost = lost
        self.caches = caches
        self.function: Any = None
        """The syntax of the inner function whose locals these are, if Python's rules apply."""
        self.shared: tuple[str, ...] = ()
        """The names that are declared `nonlocal`."""
        self.depths: dict[str, int] = {}
        self._undo: list[dict[str, tuple[Any, int | None]]] = []

    @property
    def depth(self) -> int:
        return len(self._undo)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def find(self, name: str) -> Any:
        scope: Scope | None = self
        while scope is not None:
            value = scope.names.get(name, UNBOUND)
            if value is not UNBOUND:
                return value
            scope = scope.parent
        return UNBOUND

    def has_lost(self, name: str) -> bool:
        scope: Scope | None = self
        while scope is not None and name not in scope.lost:
            scope = scope.parent
        return scope is not None

    def bind(self, name: str, value: Any) -> None:
        undo = self._undo
        if undo and name not in undo[-1]:
            undo[-1][name] = self.names.get(name, UNBOUND), self.depths.get(name)
        self.names[name] = value
        self.depths[name] = len(undo)

    def bind_throughout(self, name: str, value: Any) -> None:
        """Bind a name for the rest of the function, whichever block is open."""
        self.names[name] = value
        self.depths[name] = 0

    def forget_outer_names(self) -> None:
        for name in self.names.keys() - self.depths.keys():
            del self.names[name]

    def enter(self) -> None:
        self._undo.append({})

    def leave(self) -> Mapping[str, Any]:
        """End the innermost block, and give the names that it bound."""
        bound = {}
        names = self.names
        for name, (value, depth) in self._undo.pop().items():
            bound[name] = names[name]
            names[name] = value
            if depth is None:
                self.depths.pop(name, None)
            else:
                self.depths[name] = depth
        return bound

    def retire(self, bound: Mapping[str, Any], block: Place) -> None:
        """Refuse further reads of an ended block's names, which in Python would outlive it."""
        ended = Binding(partial(_read_ended, block, False))
        for name, value in bound.items():
            if name not in self.depths:
                self.names[name] = POISON if value is POISON else ended
            else:
                hidden = Binding(partial(_read_ended, block, True))
                self.bind(name, POISON if value is POISON else hidden)
