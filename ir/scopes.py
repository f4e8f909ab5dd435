"""Which variables are defined at each point of a walk. Every verifier keeps them this way."""

from __future__ import annotations

from collections.abc import Collection, Iterable


class Scopes:
    """Variables are listed by `id`. `len(trail)` marks where a scope starts."""

    __slots__ = ("checked", "ever", "relied_on", "trail", "visible")

    def __init__(self) -> None:
        self.visible: set[int] = set()
        self.trail: list[int] = []
        """The variables of the open scopes, in order of definition."""
        self.ever: set[int] = set()
        """Those that have been defined, and so cannot be again."""
        self.checked: set[int] = set()
        """Expressions that need no second look while the variables `relied_on` stay visible."""
        self.relied_on: set[int] = set()

    def show(self, keys: Iterable[int]) -> None:
        """Make variables visible to the end of the open scope, unless they already are."""
        for key in keys:
            if key not in self.visible:
                self.visible.add(key)
                self.trail.append(key)

    def define(self, key: int) -> bool:
        """Make a variable visible, and say whether this is its first definition."""
        is_first = key not in self.ever
        self.ever.add(key)
        if key not in self.visible:
            self.visible.add(key)
            self.trail.append(key)
        return is_first

    def leave(self, start: int) -> None:
        """End the scopes that were opened since `start`."""
        self.hide(self.trail[start:])
        del self.trail[start:]

    def hide(self, keys: Collection[int]) -> None:
        self.visible.difference_update(keys)
        if self.relied_on and not self.relied_on.isdisjoint(keys):
            self.relied_on.clear()
            self.checked.clear()
