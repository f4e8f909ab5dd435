"""Python objects that are called as fast as the machine code behind them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any


class Direct(partial[Any]):
    """A callable that is a `partial` so that no Python code runs in a call."""

    _callee: Any = vars(partial)["func"]

    @property
    def func(self) -> Callable[..., Any]:
        """Dask and others take a `partial` apart, and must not find machine code in it."""
        return _Whole(self)


class _Whole:
    def __init__(self, direct: Direct) -> None:
        self._direct = direct
        self.__name__ = getattr(direct, "__name__", "built")

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self._direct(*args, **kwargs)
