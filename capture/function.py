"""The decorator, and the object that it gives."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from types import CodeType, FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from ..ir.display.diagnostics import plural
from ..ir.expr import Var, describe
from ..ir.jit.nodes import Function
from ..parser import Deferred, SourceUnavailableError
from ..parser.capturing import KNOWN, Written, written
from ..runtime.direct import Direct
from .guards import Inlinable
from .report import Stats
from .serving import Engine
from .source import parameters

_P = ParamSpec("_P")
_R = TypeVar("_R")
Signature = Sequence[Any] | Mapping[str, Any]
_Forwarder: Any = object if TYPE_CHECKING else Direct
"""The base that passes a call on to native code with no Python frame between."""


class JitFunction(Inlinable, _Forwarder, Generic[_P, _R]):  # type: ignore[misc]
    """Gives what `__wrapped__` would, and runs natively what it can."""

    def __new__(cls, function: FunctionType, options: Mapping[str, Any]) -> Any:
        return super().__new__(cls, function)

    def __init__(self, function: FunctionType, options: Mapping[str, Any]) -> None:
        update_wrapper(self, function)
        self._options, self._entries = options, list[Any]()
        declared = _declared(function.__code__, options["signature"])
        strict, limit = options["strict"], options["max_variants"]
        self._engine = Engine(function, declared, strict, limit, self._connect)
        self._connect(self._engine.call)
        with suppress(SourceUnavailableError):  # Some hosts keep a text only while it runs.
            written(function)

    def _connect(self, entry: Callable[..., Any]) -> None:
        self._entries.append(entry)  # One that is replaced may still be running.
        super().__setstate__((entry, (), None, vars(self)))

    if TYPE_CHECKING:

        def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R: ...

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    @property
    def stats(self) -> Stats:
        """The counts so far of `calls`, `compiles`, `breaks` and `fallbacks`."""
        return self._engine.stats()

    def _in_python(self) -> FunctionType:
        return self._engine.in_python()

    def explain(self) -> str:
        """Each variant with its guards, its cause and what it inlined, and each break."""
        return self._engine.explain()

    def ir(self, /, *args: _P.args, **kwargs: _P.kwargs) -> Function:
        """The IR for these arguments. Nothing runs, and a break is a `DiagnosticError`."""
        return self._engine.ir(args, kwargs)

    def __repr__(self) -> str:
        return f"<jit function {self.__qualname__}>"

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self

    @cached_property
    def _portable(self) -> FunctionType:
        """A twin of the plain function for pickle to find: this object has taken its name."""
        plain: Any = self.__wrapped__
        twin = FunctionType(
            plain.__code__, plain.__globals__, None, plain.__defaults__, plain.__closure__
        )
        twin.__kwdefaults__, twin.__module__ = plain.__kwdefaults__, self.__module__
        twin.__doc__, twin.__qualname__ = self.__doc__, f"{self.__qualname__}._portable"
        return twin

    def __reduce__(self) -> Any:
        """By name if it can be imported. Otherwise it is up to the pickler, as for any function."""
        named = _find(self.__module__, self.__qualname__) is self
        if named and self.__module__ != "__main__":
            return self.__qualname__
        code = self.__wrapped__.__code__
        plain = self._portable if named else self.__wrapped__
        return _restore, (plain, dict(self._options), KNOWN.get(code), _fingerprint(code))


def _find(module: str, qualified_name: str) -> Any:
    with suppress(AttributeError):
        return operator.attrgetter(qualified_name)(sys.modules.get(module))


def _fingerprint(code: CodeType) -> Any:
    constants = [_fingerprint(c) if type(c) is CodeType else repr(c) for c in code.co_consts]
    return code.co_code, code.co_names, code.co_varnames, code.co_freevars, constants


def _restore(
    plain: FunctionType, options: Mapping[str, Any], text: Written | None, mark: object
) -> Any:
    name = plain.__qualname__.removesuffix("._portable")
    existing = _find(plain.__module__, name)
    if isinstance(existing, JitFunction) and vars(existing).get("_portable") is plain:
        return existing
    if (
        text is not None
        and KNOWN.get(plain.__code__) is None
        and _fingerprint(plain.__code__) == mark
    ):
        KNOWN.put(plain.__code__, text)  # This process may have no source.
    restored: Any = JitFunction(plain, options)
    restored.__qualname__ = plain.__code__.co_qualname
    return restored


def _declared(code: CodeType, signature: Signature | None) -> dict[str, Sequence[Any]]:
    names = parameters(code)
    if signature is None:
        return {}
    if isinstance(signature, tuple | list):
        if len(signature) > len(names):
            counts = f"{len(signature)} shapes for {plural(len(names), 'parameter')}"
            raise TypeError(f"the signature of `{code.co_qualname}` has {counts}")
        signature = dict(zip(names, signature, strict=False))
    if not isinstance(signature, Mapping):
        raise TypeError(
            f"`signature` must be a list or a dict of shapes, not {describe(signature)}"
        )
    for name in signature.keys() - set(names):
        raise TypeError(
            f"the signature names `{name}`, which is no parameter of `{code.co_qualname}`"
        )
    return {name: _shape(name, entry) for name, entry in signature.items()}


def _shape(name: str, entry: Any) -> Sequence[Any]:
    if isinstance(entry, Deferred):  # `T.Buffer(shape, ...)` or its like.
        entry = entry.args[0] if entry.args else entry.kwargs.get("shape")
    if entry is None or isinstance(entry, type):
        return ()
    extents = entry if isinstance(entry, tuple | list) else [entry]
    for extent in extents:
        if not (extent is None or isinstance(extent, Var) or hasattr(extent, "__index__")):
            message = f"the shape of `{name}` must hold ints and `dims()`, not {describe(extent)}"
            raise TypeError(message)
    return extents


@overload
def jit(function: Callable[_P, _R], /, **options: Any) -> JitFunction[_P, _R]: ...
@overload
def jit(
    *, signature: Signature | None = None, strict: bool = False, max_variants: int = 8
) -> Callable[[Callable[_P, _R]], JitFunction[_P, _R]]: ...
def jit(  # type: ignore[misc]
    function: Any = None,
    /,
    *,
    signature: Signature | None = None,
    strict: bool = False,
    max_variants: int = 8,
) -> Any:
    """Run an ordinary function natively, with the result that the plain function would give.

    `signature` has a shape or None for each parameter, in a list or by name; extents made by
    `dims()` are symbolic from the first call. With `strict`, running in Python is an error.
    """
    if type(max_variants) is not int or max_variants < 1:
        raise ValueError(f"`max_variants` must be a positive int, not {max_variants!r}")
    options: dict[str, Any] = {
        "signature": signature,
        "strict": strict,
        "max_variants": max_variants,
    }
    if function is None:
        return partial(jit, **options)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(jit(function.__func__, **options))
    if isinstance(function, MethodType):
        return MethodType(jit(function.__func__, **options), function.__self__)
    if isinstance(function, JitFunction):
        function = function.__wrapped__
    if not isinstance(function, FunctionType):
        raise TypeError(f"`jit` takes a Python function, not {describe(function)}")
    return JitFunction(function, options)
