"""Parsing a class into a module: all its functions are declared, and then defined."""

from __future__ import annotations

import ast
from collections import Counter
from types import FunctionType
from typing import Any

from ..ir.data import Attrs
from ..ir.display.diagnostics import error
from ..ir.expr import Expr, GlobalVar
from ..ir.foreign import adopt, in_session
from ..ir.module import IRModule
from ..ir.node import Node
from ..ir.site import Mark
from ..ir.traversal import walk
from ..ir.types import Type
from .base import raise_failures
from .borrowed import call_site, misdirected, refusal
from .class_body import ClassBody
from .closure import Closure, Inline
from .free_names import bound_names
from .function import Declared, FunctionParse
from .module_scope import ModuleScope
from .scope import POISON

_STEPS = FunctionParse.declare, FunctionParse.define, FunctionParse.verify


def is_function(value: object) -> bool:
    if isinstance(value, Expr):
        return getattr(value, "is_function", False)
    return isinstance(value, Node) and not isinstance(value, (Type, IRModule))


def _first_binders(body: ClassBody) -> dict[str, ast.stmt]:
    return {name: part for part in body.tree.body[::-1] for name in bound_names(part)}


def _place_of(body: ClassBody, name: str, binders: dict[str, ast.stmt]) -> Mark:
    definitions = (node for node in ast.walk(body.tree) if getattr(node, "name", None) == name)
    place: ast.AST = binders.get(name, body.tree)
    place = place if isinstance(place, ast.Assign) else next(definitions, place)
    return Mark(place, body.evaluator.origin)


def _not_declared(body: ClassBody, name: str) -> Exception:
    place = _place_of(body, name, _first_binders(body))
    if getattr(place._syntax, "name", None) == name and place._syntax.decorator_list:
        problem = error("bad-definition", f"the decorator of `{name}` is not irloom's", place)
        return problem.help("import `T` and `R` from the same package as `I`")
    problem = error("bad-definition", f"`{name}` has no decorator", place)
    return problem.help("use `@T.prim_func`, `@R.function` or `@I.pyfunc`")


def _declared(member: object) -> Any:
    """A member as a `Declared`, if it is or can give one."""
    function: Any = member.__func__ if type(member) is staticmethod else member
    return function.declared() if hasattr(type(function), "declared") else function


def _collect(body: ClassBody, module: ModuleScope, parses: dict[str, FunctionParse]) -> None:
    evaluator = body.evaluator
    for field, values in body.settings:
        settings = getattr(module, field)
        for key in values.keys() & settings.keys():
            evaluator.report(error("duplicate", f"the module sets {key!r} twice"))
        settings.update(values)
    binders: dict[str, ast.stmt] = {}
    for name, member in body.members.items():
        value = member if type(member) is Declared else _declared(adopt(member))
        if isinstance(value, Declared):
            module.functions[name] = parses[name] = FunctionParse(value, name, module)
        elif is_function(value):
            module.functions[name] = value
            binders = binders or _first_binders(body)
            module.borrowed.append((value, _place_of(body, name, binders)))
        elif isinstance(value, FunctionType | Closure):
            evaluator.report(_not_declared(body, name))
            module.constants[name] = POISON
        elif isinstance(value, Inline) or not name.startswith("__"):
            module.constants[name] = value


def _with_own_symbols(functions: dict[str, Any]) -> dict[str, Any]:
    """Rename functions that share a default symbol, as those from one factory do, by member."""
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
    module = ModuleScope(body.tree.name, check_well_formed)
    evaluator.syntax = body.tree
    parses: dict[str, FunctionParse] = {}
    evaluator.attempt(_collect, body, module, parses)
    stopped = evaluator.stopped
    for step in _STEPS if check_well_formed else _STEPS[:-1]:
        for parse in parses.values():
            if not stopped:
                step(parse)
                stopped = parse.evaluator.stopped
    functions: dict[str, Any] = module.functions.copy()
    failures = 0
    for name, parse in parses.items():
        functions[name] = parse.result
        failures += parse.evaluator.failures
        parse.release()
    if module.borrowed:
        evaluator.attempt(_check_borrowed, body, module, functions)
    module.functions.clear()
    module.constants.clear()
    if failures or evaluator.failures:
        raise_failures([evaluator, *(parse.evaluator for parse in parses.values())])
    return IRModule.unchecked(
        Attrs(_with_own_symbols(functions) if module.borrowed else functions),
        Attrs(module.attrs),
        Attrs(module.global_infos),
        module.name,
        at=Mark(body.tree, evaluator.origin),
    )
