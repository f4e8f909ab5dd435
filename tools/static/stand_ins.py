"""Known values that take the place of opaque ones, so that the rest of an operation is checked."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ...ir.expr import Expr, Var
from ...ir.relax.types import ANY, TensorType
from ...ir.tirx.nodes import Buffer, BufferType
from ...ir.types import PrimType
from ...script import tirx
from ...script.tirx.builder import Frame
from .opaque import OPAQUE, holds_opaque, parts_of

UNKNOWN_NAME = "?"
_ANY_DTYPE = "float32"
_DECLARE = (tirx.Buffer, tirx.buffer, tirx.match_buffer, tirx.decl_buffer, tirx.tmem)
_ALLOCATE = (tirx.alloc_buffer, tirx.alloc_local, tirx.alloc_shared, tirx.sblock_alloc_buffer)
_MAKE_BUFFERS = frozenset(map(id, (*_DECLARE, *_ALLOCATE)))
_MAKE_AXES = frozenset(id(getattr(tirx.axis, name)) for name in tirx.axis.__all__)


def with_integers(value: Any, ty: PrimType) -> Any:
    """`value` with a fresh symbol for each opaque part, and without a dict's opaque entries."""
    if value is OPAQUE:
        return Var(UNKNOWN_NAME, ty)
    if type(value) in (tuple, list):
        return type(value)([with_integers(item, ty) for item in value])
    if type(value) is slice:
        return slice(*with_integers((value.start, value.stop, value.step), ty))
    if type(value) is dict:
        return {key: item for key, item in value.items() if not holds_opaque(item)}
    return value


def lacks_rank(value: object) -> bool:
    """Whether this is a Relax value or type about which too little is known to find fault."""
    ty = value.ty if isinstance(value, Expr) else value
    return ty is ANY or (type(ty) is TensorType and ty.ndim < 0)


@lru_cache(maxsize=1024)
def _signature(callee: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(tirx.buffer if callee is tirx.Buffer else callee)


class Rehearsal:
    """A call of one of irloom's functions, with a stand-in for each opaque argument.

    `given` has the original arguments by parameter, if they fit the signature.
    """

    def __init__(
        self, callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any], ty: PrimType
    ) -> None:
        self._callee = callee
        self._ty = ty
        self.given: dict[str, Any] = {}
        positional: list[inspect.Parameter] = []
        named: Mapping[str, inspect.Parameter] = {}
        try:
            signature = _signature(callee)
            named = signature.parameters
            positional = [each for each in named.values() if each.kind < each.VAR_POSITIONAL]
            self.given = dict(signature.bind(*args, **kwargs).arguments)
        except (TypeError, ValueError):
            pass  # The call itself decides: a wrapper may take more than its signature shows.
        self.args = [
            self._stand_in(positional[k] if k < len(positional) else None, value)
            for k, value in enumerate(args)
        ]
        self.kwargs = {
            name: self._stand_in(named.get(name), value, name) for name, value in kwargs.items()
        }

    def _stand_in(self, parameter: inspect.Parameter | None, value: object, name: str = "") -> Any:
        if value is OPAQUE:
            if parameter and parameter.default is not parameter.empty:
                return parameter.default
            if "dtype" in (parameter.name if parameter else name):
                return _ANY_DTYPE
        return with_integers(value, self._ty)

    def declares(self, result: object) -> bool:
        """Whether `result` is of the same kind and rank whatever the opaque arguments are."""
        if id(self._callee) in _MAKE_AXES:
            return all(self.given.get(name) is not OPAQUE for name in ("kinds", "bindings"))
        return isinstance(result, Frame) or (type(result) is TensorType and not lacks_rank(result))

    def buffer(self) -> tuple[Any, set[str]] | None:
        """The buffer or type that the call makes, if its rank is known, and what is guessed."""
        shape = self.given.get("shape")
        if id(self._callee) not in _MAKE_BUFFERS or shape is OPAQUE or shape is None:
            return None
        given = {**self.given, **self.given.get("options", {})}
        guessed = {name for name, value in given.items() if holds_opaque(value)}
        known = {name: given[name] for name in {"dtype", "scope"} & given.keys() - guessed}
        if self._callee not in (tirx.Buffer, tirx.buffer) and "scope" not in known:
            guessed.add("scope")
        ty: BufferType = tirx.buffer(with_integers(shape, self._ty), **known)
        return ty if self._callee in (tirx.Buffer, tirx.buffer) else Buffer("", ty), guessed


class GuessedBuffers:
    """The buffers that were made with stand-ins, and for which of their arguments."""

    def __init__(self) -> None:
        self._by_type: dict[int, tuple[BufferType, set[str]]] = {}

    def add(self, made: Any, guessed: set[str]) -> None:
        ty = made.ty if isinstance(made, Buffer) else made
        self._by_type[id(ty)] = ty, guessed

    def guesses(self, value: object) -> set[str] | None:
        """What is guessed of a buffer, its type, or one of its elements or regions."""
        buffer = getattr(value, "source", value) if hasattr(value, "node_fields") else None
        found = self._by_type.get(id(buffer.ty if isinstance(buffer, Buffer) else buffer))
        return found and found[1]

    def are_in(self, value: object) -> bool:
        return any(self.guesses(part) is not None for part in parts_of(value))
