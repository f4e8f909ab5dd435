"""Parsing a class into a module: all its functions are declared, and then defined."""

from __future__ import annotations

import ast
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from ..ir.data import Attrs
from ..ir.display.diagnostics import error
from ..ir.expr import Expr, GlobalVar, describe
from ..ir.foreign import adopt, in_session
from ..ir.module import IRModule
from ..ir.node import Node
from ..ir.site import Mark, TextOrigin, current
from ..ir.traversal import walk
from ..ir.types import Type
from .borrowed import call_site, misdirected, refusal
from .closure import Closure, Inline
from .evaluator import Evaluator, bound_names, raise_failures
from .function import Declared, FunctionParse
from .namespace import Namespace, missing_name
from .policy import TRUSTED
from .scope import POISON, Binding, Poisoned, Scope
from .source import locate

_SETTINGS = "__irloom_settings__"


class ClassBody:
    """What a class statement made, whether Python ran it or the parser did."""

    __slots__ = ("bases", "evaluator", "members", "settings", "tree")

    def __init__(
        self,
        tree: ast.ClassDef,
        evaluator: Evaluator,
        members: Mapping[str, Any],
        bases: Sequence[Any],
        settings: Sequence[tuple[str, Mapping[str, Any]]],
    ) -> None:
        self.tree = tree
        self.evaluator = evaluator
        self.members = members
        self.bases = bases
        self.settings = settings

    @classmethod
    def of(cls, given: object) -> ClassBody:
        if isinstance(given, ClassBody):
            return given
        if not isinstance(given, type):
            raise error("bad-definition", f"expected a class, found {describe(given)}")
        found = locate(given)
        assert isinstance(found.tree, ast.ClassDef)
        evaluator = Evaluator(
            found.tree, TextOrigin(found.source), Scope(None, found.visible.names), TRUSTED
        )
        members: dict[str, Any] = {}
        settings: list[Any] = []
        for base in reversed(given.__mro__):
            if base is given or not base.__module__.startswith(("builtins", "irloom.", "typing")):
                members |= {k: v for k, v in vars(base).items() if not _is_bookkeeping(k, v)}
                settings += vars(base).get(_SETTINGS, ())
        return cls(found.tree, evaluator, members, given.__bases__, settings)


def _is_bookkeeping(name: str, value: object) -> bool:
    return name.startswith("__") and not isinstance(value, Declared | Node)


def add_setting(field: str, values: Mapping[str, Any], what: str) -> None:
    """Add to the `attrs` or `global_infos` of the class whose body called our caller."""
    class_settings(what, 3).append((field, values))


def class_settings(what: str, depth: int = 2) -> list[tuple[str, Mapping[str, Any]]]:
    """What has been set so far in the class whose body is `depth` calls up."""
    frame = sys._getframe(depth)
    cursor = current()
    if "__qualname__" in frame.f_locals and frame.f_locals is not frame.f_globals:
        settings: list[Any] = frame.f_locals.setdefault(_SETTINGS, [])
        return settings
    if isinstance(cursor, Evaluator) and cursor.class_settings is not None:
        return cursor.class_settings
    raise error("misplaced", f"{what} belongs directly in the body of a module's class")


class ModuleReference(Namespace):
    """What the class's name means in its functions."""

    __slots__ = ("_module",)

    def __init__(self, module: ModuleScope) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        module = self._module
        if name in module.functions:
            reference = GlobalVar(name, module.type_of(name))
            module.references.append(reference)
            return reference
        if name not in module.constants:
            raise missing_name(module.name, name, module.functions)
        value = module.constants[name]
        return value.read() if type(value) is Binding else value


class ModuleScope:
    """The module being parsed, as the dialects of its functions see it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.functions: dict[str, FunctionParse | Node] = {}
        self.constants: dict[str, Any] = {}
        self.attrs: dict[str, Any] = {}
        self.global_infos: dict[str, Any] = {}
        self.reference = ModuleReference(self)
        self.references: list[GlobalVar] = []
        self.borrowed: list[tuple[Node, Mark]] = []
        """Finished functions that the module takes in, each with the place where it does."""

    def type_of(self, name: str) -> Any:
        """The type that the function was declared with."""
        member = self.functions[name]
        return (
            member.signature if isinstance(member, FunctionParse) else getattr(member, "ty", None)
        )

    def declaration(self, name: str) -> Any:
        """The function's dialect, which has its signature, or its node if it came ready-made."""
        member = self.functions[name]
        if not isinstance(member, FunctionParse):
            return member
        if member.broken_signature:
            raise Poisoned
        return member.dialect

    def definition(self, name: str) -> Any:
        """The function's node, parsed now if need be; None while its own body is being parsed."""
        member = self.functions[name]
        if not isinstance(member, FunctionParse):
            return member
        member.define()
        if member.evaluator.failures:
            raise Poisoned
        return member.result


def is_function(value: object) -> bool:
    if isinstance(value, Expr):
        return getattr(value, "is_function", False)
    return isinstance(value, Node) and not isinstance(value, Type | IRModule)


def _place_of(body: ClassBody, name: str) -> Mark:
    binding = (part for part in body.tree.body if name in bound_names(part))
    definitions = (node for node in ast.walk(body.tree) if getattr(node, "name", None) == name)
    place: ast.AST = next(binding, body.tree)
    place = place if isinstance(place, ast.Assign) else next(definitions, place)
    return Mark(place, body.evaluator.origin)


def _not_declared(body: ClassBody, name: str) -> Exception:
    place = _place_of(body, name)
    if getattr(place._syntax, "name", None) == name and place._syntax.decorator_list:
        problem = error("bad-definition", f"the decorator of `{name}` is not irloom's", place)
        return problem.help("import `T` and `R` from the same package as `I`")
    problem = error("bad-definition", f"`{name}` has no decorator", place)
    return problem.help("use `@T.prim_func`, `@R.function` or `@I.pyfunc`")


def _declared(member: Any) -> Any:
    """A member as a `Declared`, if it is or can give one."""
    function: Any = member.__func__ if type(member) is staticmethod else member
    return function.declared() if hasattr(type(function), "declared") else function


def _collect(body: ClassBody, module: ModuleScope) -> None:
    evaluator = body.evaluator
    for field, values in body.settings:
        settings = getattr(module, field)
        for key in values.keys() & settings.keys():
            evaluator.report(error("duplicate", f"the module sets {key!r} twice"))
        settings.update(values)
    for name, member in body.members.items():
        value = _declared(adopt(member))
        if isinstance(value, Declared):
            module.functions[name] = FunctionParse(value, name, module)
        elif is_function(value):
            module.functions[name] = value
            module.borrowed.append((value, _place_of(body, name)))
        elif isinstance(value, FunctionType | Closure):
            evaluator.report(_not_declared(body, name))
            module.constants[name] = POISON
        elif isinstance(value, Inline) or not name.startswith("__"):
            module.constants[name] = value


def _with_own_symbols(functions: dict[str, Any]) -> dict[str, Any]:
    """Functions from one factory have one default symbol. Each takes its member's name instead."""
    symbols = {name: getattr(f, "attrs", {}).get("global_symbol") for name, f in functions.items()}
    counts = Counter(symbol for symbol in symbols.values() if isinstance(symbol, str))
    result = dict(functions)
    for name, function in functions.items():
        symbol = symbols[name]
        if symbol == getattr(function, "name", name) != name and counts[symbol] > 1:
            attrs = Attrs({**function.attrs, "global_symbol": name})
            result[name] = function.replace(attrs=attrs, name=name)
    return result


def _check_borrowed(body: ClassBody, module: ModuleScope, functions: dict[str, Any]) -> None:
    given = {name for name, member in module.functions.items() if isinstance(member, Node)}
    around = [value for scope in body.evaluator.scope.chain() for value in scope.names.values()]
    own = set(map(call_site, module.references))
    for function, place in module.borrowed:
        calls = (each for each in walk(function) if type(each) is GlobalVar)
        callees = {each.name_hint: each for each in calls if call_site(each) not in own}
        for name in misdirected(function, callees, functions, given, around):
            body.evaluator.report(refusal(callees[name], place))


@in_session
def parse_module(body: ClassBody, check_well_formed: bool = True) -> IRModule:
    evaluator = body.evaluator
    module = ModuleScope(body.tree.name)
    evaluator.syntax = body.tree
    evaluator.attempt(lambda: _collect(body, module))
    parses = [member for member in module.functions.values() if isinstance(member, FunctionParse)]
    evaluators = [evaluator, *(parse.evaluator for parse in parses)]
    steps = [FunctionParse.declare, FunctionParse.define]
    stopped = evaluator.stopped
    for step in [*steps, FunctionParse.verify] if check_well_formed else steps:
        for parse in parses:
            if not stopped:
                step(parse)
                stopped = parse.evaluator.stopped
    functions = {
        name: member.result if isinstance(member, FunctionParse) else member
        for name, member in module.functions.items()
    }
    if module.borrowed:
        evaluator.attempt(lambda: _check_borrowed(body, module, functions))
    for parse in parses:
        parse.release()
    module.functions.clear()
    module.constants.clear()
    raise_failures(evaluators)
    return IRModule(
        Attrs(_with_own_symbols(functions)),
        Attrs(module.attrs),
        Attrs(module.global_infos),
        module.name,
        at=Mark(body.tree, evaluator.origin),
    )
