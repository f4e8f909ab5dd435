"""What a dialect is given in place of a block's statements, and of syntax that it asks to see."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..ir.expr import Var


class Body(ABC):
    """Parses its statements when called, and gives the names that they bound.

    Errors in them are recorded and recovered from, so the call returns even then.
    """

    __slots__ = ("runs_once",)
    runs_once: bool
    """Set it if the program always runs the body exactly once. It may then change a list."""

    @abstractmethod
    def __call__(self, *values: object) -> Mapping[str, Any]:
        """`values` are for the targets of the `for` or the `with`."""

    @property
    @abstractmethod
    def assigned(self) -> Sequence[str]:
        """The names that the statements assign, in the order of the text. Nothing is parsed."""

    @abstractmethod
    def carry(self, names: Mapping[str, Any]) -> None:
        """Give names the values that each turn of this loop starts with, and let it assign them."""

    @abstractmethod
    def variables(self, types: Sequence[Any]) -> list[Var]:
        """New variables for a loop to bind, named after its targets and placed at them."""

    @abstractmethod
    def unroll(self, items: Iterable[Any]) -> None:
        """Parse a loop's body once for each item, as if it were written out in the outer block."""


class Syntax(ABC):
    """A statement or an expression of a kind that the dialect `intercepts`."""

    __slots__ = ("tree",)
    tree: Any
    """Python's `ast` node. It is shared, so copy it to change it."""

    @abstractmethod
    def evaluate(self, expression: ast.expr) -> Any:
        """The value of a part."""

    @abstractmethod
    def assign(self, target: ast.expr, value: object) -> None:
        """Do what `target = value` does."""

    @abstractmethod
    def body(self, statements: Sequence[ast.stmt], target: ast.expr | None = None) -> Body:
        """A block of statements. Its names end with it, but for those that the hook returns."""

    @abstractmethod
    def default(self, tree: ast.AST | None = None) -> Any:
        """Do what the parser would have done with this syntax, or with `tree`."""
