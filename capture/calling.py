"""Matching arguments to parameters, by Python itself, so that its rules and its errors apply."""

from __future__ import annotations

import inspect
from types import CellType, CodeType, FunctionType

from .source import parameters


def signature(code: CodeType) -> str:
    """The parameters of `code` as a `def` lists them, with no defaults."""
    bare = FunctionType(code, {}, closure=tuple(CellType() for _ in code.co_freevars))
    return str(inspect.signature(bare))[1:-1]


def binder(code: CodeType) -> FunctionType:
    """A function with the parameters of `code`, and no defaults, that gives all their values."""
    names = "".join(f"{name}, " for name in parameters(code))
    bind: FunctionType = eval(f"lambda {signature(code)}: ({names})")
    bind.__qualname__ = code.co_qualname
    return bind
