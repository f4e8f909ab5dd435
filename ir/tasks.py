"""Recursion without Python's stack, for programs that nest to any depth."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")
Task: TypeAlias = Generator[Any, Any, _T]


def run(task: Task[_T]) -> _T:
    """The result of `task`. In a task, `result = yield subtask` stands for a call."""
    stack: list[Task[Any]] = [task]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as stop:
            stack.pop()
            result = stop.value
    return result  # type: ignore[no-any-return]
