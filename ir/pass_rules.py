"""The tables through which a dialect takes part in `simplify`, `normalize` and `verify`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from .registry import claim

_Rule = TypeVar("_Rule", bound=Callable[..., Any])
Lookup = Callable[[str], Any]
"""Gives the function of the enclosing module that has this name, or None."""


class Rules:
    """By node class. `@table(For, While)` adds a rule, which also serves their subclasses."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._rules: dict[type, Callable[..., Any]] = {}

    def __call__(self, *classes: type) -> Callable[[_Rule], _Rule]:
        def add(rule: _Rule) -> _Rule:
            for cls in classes:
                claim(f"rule in `{self._name}` for", cls, rule.__module__, rule.__qualname__)
                self._rules[cls] = rule
            return rule

        return add

    def of(self, node: object) -> Callable[..., Any] | None:
        for cls in type(node).__mro__:
            if cls in self._rules:
                return self._rules[cls]
        return None


verifies = Rules("verifies")
"""`rule(function, lookup)` gives the errors in a whole function."""
normalizes = Rules("normalizes")
"""`rule(function, lookup)` gives a whole function in normal form, where `retypes` cannot."""
retypes = Rules("retypes")
"""`rule(node)` gives the node with the type that its operands imply, or None if it has that."""
folds = Rules("folds")
"""`rule(node)` gives something simpler for a node whose operands are simplified, or None."""
ranges = Rules("ranges")
"""`rule(node)` gives `(variable, least, greatest)` for each integer variable that it defines."""
indexes = Rules("indexes")
"""`rule(node)` names the fields that hold indices or sizes, which are taken not to overflow."""
