"""The ways in: each parses with irloom, and gives TVM's object."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Hashable, Mapping
from functools import partial, wraps
from types import FunctionType
from typing import Any, TypeVar

from ...ir.display import diagnostics
from ...ir.site import TextOrigin
from ...parser import Dialect, locate
from ...parser.driver import (
    VERIFYING,
    ClassBody,
    Closure,
    Declared,
    Policy,
    Scope,
    parse_module,
    parse_text,
    parse_tree,
    read_source,
)
from .. import entry, tirx
from ..environment import PREDEFINED
from ..pymodule import BasePyModule, pyfunc
from ..relax.dialect import RelaxDialect
from ..tirx.decorators import Specializable
from ..tirx.dialect import Tirx
from . import native
from .errors import DiagnosticError, for_tvm
from .fallback import parsed
from .gaps import Part
from .native import tvm
from .pymodule import ModuleFactory

_Function = TypeVar("_Function", bound=Callable[..., Any])


def way_in(token: str | None = None) -> Callable[[_Function], _Function]:
    """Give errors TVM's class, and let a decorator take its options before its definition.

    TVM's parser, when it is handed a text, knows each decorator in it by such a token.
    """

    def mark(function: Any) -> Any:
        @wraps(function)
        def enter(*args: Any, **options: Any) -> Any:
            if token and (not args or args[0] is None):
                waiting = partial(_with_definition, enter, args[1:], options)
                vars(waiting)["dispatch_token"] = token
                return waiting
            try:
                return function(*args, **options)
            except diagnostics.DiagnosticError as found:
                problem = found if isinstance(found, DiagnosticError) else for_tvm(found)
            raise problem.with_traceback(None)  # Our frames say nothing about the program.

        vars(enter)["dispatch_token"] = token
        return enter

    return mark


def _with_definition(decorator: Any, args: Any, options: Any, definition: Any) -> Any:
    return decorator(definition, *args, **options)


def _part(closure: Closure) -> Part:
    """Python has evaluated the annotations that are not strings."""
    tree, known = closure.tree, closure.annotations
    written = {each.arg: each.annotation for each in ast.walk(tree.args) if type(each) is ast.arg}
    written["return"] = getattr(tree, "returns", None)
    evaluated = [
        syntax
        for name, syntax in written.items()
        if syntax and type(known.get(name, "")) is not str
    ]
    return Part(tree, closure.origin, closure.signature_scope, evaluated)


def _outer_names(closure: Closure) -> dict[str, Any]:
    """For TVM's parser. It would itself miss the names that only annotations use."""
    return {**native.inspect_function_capture(closure.function), **closure.signature_scope.names}


def _function(declared: Declared) -> Any:
    closure, constants = declared.closure, declared.constants

    def by_tvm() -> Any:
        absent = {name: None for name, value in constants.items() if value is None}
        names, checks = _outer_names(closure), declared.options["check_well_formed"]
        return native.parse(closure.function, {**names, **constants}, checks, absent_params=absent)

    function = parsed(closure.name, lambda: [_part(closure)], declared.parse, by_tvm)
    function.__name__ = closure.name
    return function


class Member(Declared):
    """A function in a class body. Outside a module, it is TVM's function once it is read."""

    __slots__ = ()

    @way_in()
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if self._parsed is None:
            self._parsed = _function(self)
        return self._parsed

    def __getattr__(self, name: str) -> Any:
        return getattr(self.closure.function if name[0] == "_" else self.__get__(None), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """TVM's own `ir_module` takes the outer names from the members that are functions."""
        return FunctionType


def _decorate(dialect: type[Dialect], function: object, **options: object) -> Any:
    if not callable(function):
        raise TypeError(f"expected a function, found {type(function).__name__}")
    closure = Closure.of(function)
    if closure.in_class:
        return Member(dialect, closure, options)
    return _function(Declared(dialect, closure, options))


@way_in("tirx")
def prim_func(
    func: object = None,
    private: bool = False,
    check_well_formed: bool = True,
    s_tir: bool = False,
    persistent: bool = False,
) -> Any:
    """Parse a function into a `tvm.tirx.PrimFunc`."""
    options = {"private": private, "s_tir": s_tir, "persistent": persistent}
    return _decorate(Tirx, func, check_well_formed=check_well_formed, **options)


@way_in("relax")
def function(
    f: object = None, pure: bool = True, private: bool = False, check_well_formed: bool = True
) -> Any:
    """Parse a function into a `tvm.relax.Function`."""
    return _decorate(
        RelaxDialect, f, pure=pure, private=private, check_well_formed=check_well_formed
    )


class _Specializable(Specializable):
    specialize = way_in()(Specializable.specialize)

    def _parse(self, declared: Declared, inputs: Hashable) -> Any:
        return _function(declared)

    def _first_like(self, function: Any, constants: Hashable) -> Any:
        first = self._by_structure.setdefault(
            (constants, native.structural_hash(function)), function
        )
        return first if native.structural_equal(first, function) else function


@way_in("tirx")
def jit(
    func: object = None,
    private: bool = False,
    check_well_formed: bool = True,
    is_stir: bool = False,
    persistent: bool = False,
) -> Any:
    """Put off parsing until `.specialize()` gives the `T.constexpr` parameters their values."""
    options = {"private": private, "s_tir": is_stir, "persistent": persistent}
    return _Specializable(func, check_well_formed=check_well_formed, **options)


@way_in("ir")
def ir_module(mod: Any = None, check_well_formed: bool = True, s_tir: bool = False) -> Any:
    """Parse a class into a `tvm.IRModule`."""
    if not isinstance(mod, type):
        raise TypeError(f"expected a class, found {type(mod).__name__}")
    body = ClassBody.of(mod)
    python = {name: f for name, f in vars(mod).items() if _is_pyfunc(f)}
    body.members = {**body.members, **{name: pyfunc(f) for name, f in python.items()}}
    is_runnable = not {tvm.relax.BasePyModule, BasePyModule}.isdisjoint(mod.__bases__)
    if is_runnable:
        body.settings = [*body.settings, ("attrs", {"base_py_module": True})]
        own = vars(mod)  # What the base class has is no part of the module.
        body.members = {name: member for name, member in body.members.items() if name in own}
    closures = [each.closure for each in body.members.values() if isinstance(each, Declared)]

    def class_names() -> dict[str, Any]:
        names = dict(locate(mod).names)
        for closure in closures:
            names |= _outer_names(closure)
        return names

    def parts() -> list[Part]:
        statements = [each for each in body.tree.body if not isinstance(each, ast.FunctionDef)]
        scope = Scope(None, locate(mod).names)
        rest = Part(ast.Module(statements, []), body.evaluator.origin, scope, statements)
        return [*map(_part, closures), rest]

    module = parsed(
        mod.__name__,
        parts,
        partial(parse_module, body, check_well_formed),
        lambda: native.parse(mod, class_names(), check_well_formed),
    )
    module.__name__ = mod.__name__
    return ModuleFactory(module, python, mod) if is_runnable else module


def _is_pyfunc(member: object) -> bool:
    return type(member) is FunctionType and getattr(member, "dispatch_token", None) == "pyfunc"


def rewriter(rewriter_mod: object) -> Any:
    """A rewriter of Relax, from a class or a module with a `pattern` and a `replacement`."""
    module = ir_module(rewriter_mod) if isinstance(rewriter_mod, type) else rewriter_mod
    return tvm.relax.dpl.PatternMatchingRewriter.from_module(module)


@way_in()
def parse(
    program: object,
    extra_vars: Mapping[str, Any] | None = None,
    check_well_formed: bool = True,
    s_tir: bool = False,
    absent_params: Mapping[str, None] | None = None,
) -> Any:
    """TVM's object for a text, a function or a class. As in TVM, a text can run any Python."""
    given = dict(extra_vars or {})
    if not isinstance(program, str | os.PathLike):
        if isinstance(program, type):
            return ir_module(program, check_well_formed)
        closure = Closure.of(program).adapted(given, True)
        return parsed(
            closure.name,
            lambda: [_part(closure)],
            partial(entry.parse, program, given, check_well_formed=check_well_formed),
            partial(native.parse, program, extra_vars, check_well_formed, s_tir, absent_params),
        )
    source = read_source(program, None)
    scope = Scope(Scope(None, PREDEFINED), {**_TEXT_NAMES, **given})

    def by_irloom() -> Any:
        verifying = VERIFYING.set(check_well_formed)
        try:
            return parse_text(source, scope, Policy())
        finally:
            VERIFYING.reset(verifying)

    return parsed(
        source.name,
        lambda: [Part(parse_tree(source), TextOrigin(source), scope)],
        by_irloom,
        partial(native.parse, source.text, extra_vars, check_well_formed),
    )


from_source = parse
_TEXT_NAMES = {"tvm": tvm, "tir": tirx, "Axis": tvm.tirx.layout.Axis}
