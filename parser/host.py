"""Plain Python, run while parsing: the top level of a text, class bodies and helper functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..ir.node import Node
from .body import Body
from .dialect import Dialect


class Host(Dialect):
    """Each construct has Python's own meaning, within the policy."""

    language = "Python code that is part of a script"
    scopes_blocks = False
    reads_annotations = False

    def identical(self, left: object, right: object) -> Any:
        return super().identical(left, right) if self._parser.builder else left is right

    def capture(self, name: str, value: object) -> Any:
        return value

    def store(self, target: Any, index: Any, value: Any) -> None:
        if not isinstance(target, Node):
            self._parser.policy.permit("changing a container")
        target[index] = value

    def discard(self, value: object) -> None:
        """As in Python, the value is dropped."""

    def call(self, callee: Any, args: Any, kwargs: Any) -> Any:
        builder = self._parser.builder
        return builder.call(callee, args, kwargs) if builder else callee(*args, **kwargs)

    def if_(self, branches: Iterable[tuple[Any, Body]]) -> None:
        for condition, body in branches:
            if condition is None or condition:
                body()
                return

    def while_(self, condition: Callable[[], Any], body: Body) -> None:
        body.unroll(iter(lambda: bool(condition()), False))

    def logical(self, keyword: str, left: object, right: Callable[[], Any]) -> Any:
        builder = self._parser.builder
        if builder:  # So that a lambda means what its text would mean in the function.
            return builder.logical(keyword, left, right)
        return (left and right()) if keyword == "and" else (left or right())

    def choose(
        self, condition: object, then: Callable[[], Any], otherwise: Callable[[], Any]
    ) -> Any:
        builder = self._parser.builder
        if builder:
            return builder.choose(condition, then, otherwise)
        return then() if condition else otherwise()
