"""The decorators of tirx: `prim_func`, `inline`, `macro` and `jit`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar, overload

from ...ir.tirx.nodes import PrimFunc
from ...parser import Inline, Template, constexpr, decorate, watch_importers
from .dialect import OptionalParameter, Tirx

__all__ = ["Optional", "constexpr", "inline", "jit", "macro", "prim_func"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
Optional = OptionalParameter


@overload
def prim_func(func: Callable[..., Any], /) -> PrimFunc: ...
@overload
def prim_func(
    func: None = None,
    private: bool = False,
    check_well_formed: bool = True,
    s_tir: bool = False,
    persistent: bool = False,
) -> Callable[[Callable[..., Any]], PrimFunc]: ...
def prim_func(
    func: object = None,
    private: bool = False,
    check_well_formed: bool = True,
    s_tir: bool = False,
    persistent: bool = False,
) -> Any:
    """Parse a function into a kernel. `s_tir` allows blocks; a `private` one has no symbol."""
    return decorate(
        Tirx,
        func,
        private=private,
        check_well_formed=check_well_formed,
        s_tir=s_tir,
        persistent=persistent,
    )


@overload
def macro(func: _Function, /) -> _Function: ...
@overload
def macro(*, hygienic: bool = True) -> Callable[[_Function], _Function]: ...
def macro(func: object = None, /, *, hygienic: bool = True) -> Any:
    """Like `inline`. If it is not `hygienic`, its free names are looked up where it is called."""
    return partial(Inline, hygienic=hygienic) if func is None else Inline(func, hygienic)


@overload
def inline(func: _Function, /) -> _Function: ...
@overload
def inline() -> Callable[[_Function], _Function]: ...
def inline(func: object = None, /) -> Any:
    """Parse the body at each call, with the arguments substituted. It may return a value."""
    return Inline if func is None else Inline(func)


class Specializable(Template):
    """A `@T.jit` function, which becomes a kernel once its `T.constexpr` parameters have values."""

    dialect = Tirx

    def __init__(self, function: object, /, **options: object) -> None:
        super().__init__(function, specialized=True, **options)
        heads = self.annotation_heads.items()
        self._constants = [name for name, head in heads if head is constexpr]
        self._optional = [
            name for name, head in heads if head is Optional or type(head) is Optional
        ]
        for name in self._optional:
            if self.closure.defaults.get(name, 0) is None:
                del self.closure.defaults[name]

    @property
    def is_plain_kernel(self) -> bool:
        """As in TVM, a function in a text is one if it has nothing to fix."""
        is_text = self.__wrapped__ is None and not self.closure.in_class
        return is_text and not (self._constants or self._optional)

    def bound(self, /, *args: object, **values: object) -> Mapping[str, Any]:
        """Only constants are given, by name. An optional parameter fixed to None is dropped."""
        if args:
            raise self.refusal("`specialize` takes its values by name")
        for name, value in values.items():
            if name not in self._constants + self._optional:
                message = (
                    f"unexpected `{name}`: it is not a `T.constexpr` or `T.Optional` parameter"
                )
                raise self.refusal(message).suggest(name, self._constants + self._optional)
            if name in self._optional and value is not None:
                raise self.refusal(f"the `T.Optional` parameter `{name}` can be fixed only to None")
        defaults = self.closure.defaults
        return {name: defaults[name] for name in self._constants if name in defaults} | values


@overload
def jit(func: Callable[..., Any], /) -> Specializable: ...
@overload
def jit(
    func: None = None,
    private: bool = False,
    check_well_formed: bool = True,
    is_stir: bool = False,
    persistent: bool = False,
) -> Callable[[Callable[..., Any]], Specializable]: ...
def jit(
    func: object = None,
    private: bool = False,
    check_well_formed: bool = True,
    is_stir: bool = False,
    persistent: bool = False,
) -> Any:
    """Put off parsing until `.specialize()` gives the `T.constexpr` parameters their values."""
    options = {"private": private, "check_well_formed": check_well_formed, "persistent": persistent}
    if func is None:
        return partial(jit, is_stir=is_stir, **options)
    generic = Specializable(func, s_tir=is_stir, **options)
    return generic.specialize() if generic.is_plain_kernel else generic


watch_importers("irloom.script.tirx")
