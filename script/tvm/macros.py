"""`T.inline`, `T.macro` and `R.macro`, which either parser can expand."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from ...ir.foreign import adopt
from ...parser import Inline
from . import native
from .decorators import way_in
from .effects import is_parsing


class Macro(Inline):
    """`decorator` is TVM's, and is applied only if TVM's parser calls the function."""

    def __init__(self, function: Any, decorator: Callable[[Any], Any], hygienic: bool) -> None:
        if not callable(function):  # As in TVM.
            raise ValueError(f"this decorator takes a function, not {type(function).__name__}")
        super().__init__(function, hygienic)
        self._for_tvm = partial(decorator, function)

    @cached_property
    def _theirs(self) -> Any:
        return self._for_tvm()

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if not is_parsing() and native.open_builder() is not None:
            return self._theirs(*args, **kwargs)
        named = {name: adopt(value) for name, value in kwargs.items()}
        return super().__call__(*adopt(args), **named)


@way_in("tir.inline")
def inline(func: object = None) -> Any:
    """Parse the body at each call, with the arguments substituted."""
    return Macro(func, native.tirx_entry.inline, True)


@way_in("tir.macro")
def kernel_macro(func: object = None, *, hygienic: bool = True) -> Any:
    """Like `inline`. If it is not `hygienic`, its free names are looked up where it is called."""
    return Macro(func, native.tirx_entry.macro(hygienic=hygienic), hygienic)


@way_in("relax.macro")
def relax_macro(func: object = None, *, hygienic: bool = True) -> Any:
    """A function whose body is parsed at each call, and whose `return` gives the call's value."""
    return Macro(func, native.relax_entry.macro(hygienic=hygienic), hygienic)
