"""The decorators of tirx: `prim_func`, `inline`, `macro` and `jit`."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from types import ModuleType
from typing import Any, TypeVar, overload

from ...ir import structural_equal, structural_hash
from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.site import Mark, is_own_module
from ...ir.tirx.nodes import PrimFunc
from ...parser import Inline, decorate
from ...parser.closure import Closure
from ...parser.free_names import free_in_body
from ...parser.function import Declared
from ...parser.scope import UNBOUND
from ...parser.source import carry_definitions, note_importers
from .dialect import OptionalParameter, Tirx, constexpr

__all__ = ["Optional", "constexpr", "inline", "jit", "macro", "prim_func"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
Optional = OptionalParameter
_CHANGEABLE = object()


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
    func: Any = None,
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
def macro(func: Any = None, /, *, hygienic: bool = True) -> Any:
    """Like `inline`. If it is not `hygienic`, its free names are looked up where it is called."""
    return partial(Inline, hygienic=hygienic) if func is None else Inline(func, hygienic)


@overload
def inline(func: _Function, /) -> _Function: ...
@overload
def inline() -> Callable[[_Function], _Function]: ...
def inline(func: Any = None, /) -> Any:
    """Parse the body at each call, with the arguments substituted. It may return a value."""
    return Inline if func is None else Inline(func)


def _key(value: Any) -> Any:
    """Tells apart values that Python calls equal but that build different IR, such as 1 and 1.0.

    Anything that can change, or can read what changes, is `_CHANGEABLE`.
    """
    kind = type(value)
    if kind in (int, bool, str, bytes, type(None)):
        return kind, value
    if kind is float:
        return kind, repr(value)
    if kind is tuple:
        keys = tuple(map(_key, value))
        return _CHANGEABLE if _CHANGEABLE in keys else keys
    is_language = kind is ModuleType and is_own_module(value.__name__)
    return id(value) if is_language or value is UNBOUND else _CHANGEABLE


class Specializable:
    """A `@T.jit` function, which becomes a kernel once its `T.constexpr` parameters have values."""

    exposed = ("specialize",)

    def __init__(self, function: object, options: dict[str, Any]) -> None:
        closure = self._closure = Closure.of(function, runs_later=True)
        self._options = options | {"specialized": True}
        self._by_inputs: dict[Hashable, PrimFunc] = {}
        self._by_structure: dict[Hashable, PrimFunc] = {}
        self._outer_names = sorted(free_in_body(closure.tree))
        self.__wrapped__ = closure.function
        self._constants: list[str] = []
        self._optional: list[str] = []
        arguments = closure.tree.args
        for argument in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
            marker = closure.annotation_head(argument)
            if marker is constexpr:
                self._constants.append(argument.arg)
            elif marker is OptionalParameter or isinstance(marker, OptionalParameter):
                self._optional.append(argument.arg)
                if closure.defaults.get(argument.arg, 0) is None:
                    del closure.defaults[argument.arg]

    @property
    def is_generic(self) -> bool:
        return bool(self._constants or self._optional)

    def declared(self, **values: Any) -> Declared:
        for name, value in values.items():
            if name not in self._constants + self._optional:
                message = f"`{name}` is not a `T.constexpr` or `T.Optional` parameter"
                raise self._refusal(message).suggest(name, self._constants + self._optional)
            if name in self._optional and value is not None:
                raise self._refusal(
                    f"the `T.Optional` parameter `{name}` can be fixed only to None"
                )
        defaults = self._closure.defaults
        values = {name: defaults[name] for name in self._constants if name in defaults} | values
        if missing := [name for name in self._constants if name not in values]:
            raise self._refusal(f"`{missing[0]}` needs a value").help(
                f"call `{self._closure.name}.specialize({missing[0]}=...)`"
            )
        return Declared(Tirx, self._closure, self._options, values)

    def _refusal(self, message: str) -> DiagnosticError:
        place = Mark(self._closure.tree, self._closure.origin)
        return error("bad-specialization", message).note("declared here", at=place)

    def specialize(self, **values: Any) -> PrimFunc:
        """The kernel for these constants. An optional parameter fixed to None is dropped."""
        declared = self.declared(**values)
        outer = tuple(map(self._closure.scope.find, self._outer_names))
        constants = tuple(sorted(declared.constants.items()))
        key = _key((constants, outer))
        if (function := self._by_inputs.get(key)) is None:
            function = self._first_like(self._parse(declared), _key(constants))
            if key is not _CHANGEABLE:
                self._by_inputs[key] = function
        return function

    def _first_like(self, function: PrimFunc, constants: Hashable) -> PrimFunc:
        """Equal kernels are one object, so that what callers cache by it is found again."""
        first = self._by_structure.setdefault((constants, structural_hash(function)), function)
        return first if first is function or structural_equal(first, function) else function

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_by_inputs": {}, "_by_structure": {}, "__wrapped__": None}

    def _parse(self, declared: Declared) -> PrimFunc:
        try:
            function: PrimFunc = declared.parse()
        except DiagnosticError as problem:
            raise problem.with_traceback(None) from None
        return function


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
    func: Any = None,
    private: bool = False,
    check_well_formed: bool = True,
    is_stir: bool = False,
    persistent: bool = False,
) -> Any:
    """Put off parsing until `.specialize()` gives the `T.constexpr` parameters their values."""
    options = {"private": private, "check_well_formed": check_well_formed, "persistent": persistent}
    if func is None:
        return partial(jit, is_stir=is_stir, **options)
    generic = Specializable(func, options | {"s_tir": is_stir})
    if isinstance(func, Closure) and not func.in_class and not generic.is_generic:
        return generic.specialize()  # As in TVM, text with nothing to fix is a plain kernel.
    return generic


note_importers("irloom.script.tirx")
carry_definitions("irloom.script.tirx")
