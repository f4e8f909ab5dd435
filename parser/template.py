"""Definitions that are parsed when they are called, once for each set of constants and types."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from ..ir.display.diagnostics import DiagnosticError, Note, error
from ..ir.equality import structural_equal
from ..ir.expr import Expr, GlobalVar, describe
from ..ir.hashing import structural_hash
from ..ir.numbers.convert import as_prim, python_number
from ..ir.site import Mark, here, span_of
from ..ir.span import Span
from ..ir.types import FLOAT64, Type, prim_type
from . import limits
from .cache_keys import CHANGEABLE, SameStructure, key_of
from .closure import Closure, Inline
from .decorating import check_options
from .dialect import Dialect
from .free_names import free_in_body, parameters_of
from .function import Declared, FunctionParse

if TYPE_CHECKING:  # As a class, it would constrain what it annotates.
    constexpr: Any
    """Annotates a parameter of a template whose value is fixed while parsing."""
else:

    class constexpr:
        """Annotates a parameter of a template whose value is fixed while parsing."""


_BEING_PARSED: ContextVar[tuple[tuple[Template, Hashable, list[FunctionParse]], ...]] = ContextVar(
    "irloom_templates", default=()
)


class Template:
    """A decorator that keeps a function and its scope. A subclass names the `dialect`."""

    dialect: ClassVar[type[Dialect]]
    exposed = ("specialize",)

    def __new__(cls, /, *function: object, **options: object) -> Any:
        """`@decorator(option=...)` gives the decorator with those options."""
        return partial(cls, **options) if options and not function else super().__new__(cls)

    def __init__(self, function: object, /, **options: Any) -> None:
        closure = self.closure = Closure.of(function, runs_later=True)
        check_options(self.dialect, options)
        self.options = options
        self.__wrapped__ = closure.function
        self.annotation_heads = {
            each.arg: closure.annotation_head(each) for each in parameters_of(closure.tree)
        }
        self._outer_names = sorted(free_in_body(closure.tree))
        self._by_inputs: dict[Hashable, Any] = {}
        self._by_structure: dict[Hashable, Any] = {}

    @property
    def name(self) -> str:
        return self.closure.name

    @property
    def span(self) -> Span:
        return self.closure.origin.span(self.closure.tree)

    def is_constant(self, name: str, value: object) -> bool:
        """Whether an argument is fixed while parsing, and so is no parameter of the result."""
        return value is None or self.annotation_heads[name] is constexpr

    def type_of(self, value: object) -> Any:
        """What the dialect's `parameter` hook gets as the annotation for this argument."""
        if isinstance(value, Type):
            return value
        if isinstance(value, Expr):
            return value.ty
        if (number := python_number(value)) is not None:
            if hasattr(value, "dtype"):
                return prim_type(value.dtype)
            return FLOAT64 if isinstance(number, float) else as_prim(value).ty
        raise self.refusal(f"`{self.name}` cannot take {describe(value)}").about(value)

    def refusal(self, message: str) -> DiagnosticError:
        place = Mark(self.closure.tree, self.closure.origin)
        return error("bad-specialization", message).note("declared here", at=place)

    def bound(self, /, *args: object, **kwargs: object) -> Mapping[str, Any]:
        """The arguments by name. A parameter without one keeps its annotation."""
        try:
            bound = self.closure.__signature__.bind_partial(*args, **kwargs)
        except TypeError as mismatch:
            raise self.refusal(f"bad call of `{self.name}`: {mismatch}") from None
        bound.apply_defaults()
        return bound.arguments

    def arguments(self, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Of the arguments of a call, those that the specialized function takes, in its order."""
        given = self.bound(*args, **kwargs)
        starred = getattr(self.closure.tree.args.vararg, "arg", None)
        listed = [n for n in given if n != starred and not self._is_fixed(n, given[n])]
        rest = given[starred] if starred and not self._is_fixed(starred, ()) else ()
        return [*(given[name] for name in listed), *rest]

    def _is_fixed(self, name: str, value: Any) -> bool:
        return self.is_constant(name, value) or name == getattr(
            self.closure.tree.args.kwarg, "arg", 0
        )

    def declared(self, /, *args: Any, **kwargs: Any) -> Declared:
        given = self.bound(*args, **kwargs)
        for name, head in self.annotation_heads.items():
            if head is constexpr and name not in given:
                problem = self.refusal(f"a value for `{name}` is missing")
                raise problem.help(f"call `{self.name}.specialize({name}=...)`")
        constants = {name: value for name, value in given.items() if self._is_fixed(name, value)}
        starred = getattr(self.closure.tree.args.vararg, "arg", None)
        types = {
            name: tuple(map(self.type_of, value)) if name == starred else self.type_of(value)
            for name, value in given.items()
            if name not in constants
        }
        return Declared(self.dialect, self.closure, self.options, constants, types)

    def specialize(self, /, *args: object, **kwargs: object) -> Any:
        """The function's node for these arguments.

        A function that asks for itself while it is being parsed gets a `GlobalVar` of its name,
        whose type is what the dialect's `declare` gave.
        """
        declared = self.declared(*args, **kwargs)
        inputs, outer = _inputs(declared), key_of(self)
        constants = inputs[0]
        if (itself := self._being_parsed(inputs)) is not None:
            return itself
        if (function := self._by_inputs.get((inputs, outer))) is None:
            function = self._first_like(self._parse(declared, inputs), constants)
            if constants is not CHANGEABLE and outer is not CHANGEABLE:
                self._by_inputs[inputs, outer] = function
        return function

    def recursion(self, /, *args: object, **kwargs: object) -> GlobalVar | None:
        """The function's `GlobalVar`, if it is being parsed for such arguments now."""
        if not any(template is self for template, _, _ in _BEING_PARSED.get()):
            return None
        return self._being_parsed(_inputs(self.declared(*args, **kwargs)))

    def _being_parsed(self, inputs: tuple[Hashable, Hashable]) -> GlobalVar | None:
        for template, others, (parse,) in _BEING_PARSED.get():
            if template is self and inputs[0] is not CHANGEABLE and others == inputs:
                return GlobalVar(self.name, parse.signature)
        return None

    def inline(self, /, *args: object, **kwargs: object) -> Any:
        """Parse the body as part of the function that is being parsed, and give what it returns."""
        return Inline(self.closure)(*args, **kwargs)

    def outer_values(self) -> tuple[Any, ...]:
        """What the names that the body takes from outside hold now."""
        return tuple(map(self.closure.scope.find, self._outer_names))

    def _parse(self, declared: Declared, inputs: Hashable) -> Any:
        around, call = _BEING_PARSED.get(), span_of(here())
        if len(around) >= limits.EXPANSION_DEPTH:
            message = f"`{self.name}` is specialized more than {limits.EXPANSION_DEPTH} deep"
            raise error("too-deep", message).help("recursion must end on a constant")
        started: list[FunctionParse] = []
        token = _BEING_PARSED.set((*around, (self, inputs, started)))
        try:
            return declared.parse(started.append)
        except DiagnosticError as problem:
            for diagnostic in problem.diagnostics:
                if not any(str(note.span) == str(call) for note in diagnostic.notes):
                    diagnostic.notes.append(Note(f"`{self.name}` is called from here", call))
            raise problem.with_traceback(None) from None
        finally:
            _BEING_PARSED.reset(token)

    def _first_like(self, function: Any, constants: Hashable) -> Any:
        """Reuse an earlier, equal function, so that callers' caches keyed by identity still hit."""
        first = self._by_structure.setdefault((constants, structural_hash(function)), function)
        return first if first is function or structural_equal(first, function) else function

    def __getstate__(self) -> dict[str, Any]:
        heads = {name: head is constexpr and head for name, head in self.annotation_heads.items()}
        dropped: dict[str, Any] = {"_by_inputs": {}, "_by_structure": {}, "__wrapped__": None}
        return vars(self) | dropped | {"annotation_heads": heads}

    def __repr__(self) -> str:
        return f"<template {self.name} at {self.span}>"


def _inputs(declared: Declared) -> tuple[Hashable, Hashable]:
    constants = key_of(tuple(sorted(declared.constants.items())))
    return constants, SameStructure(tuple(declared.types.items()))
