"""Names, attributes, operators, calls and displays. Python values and IR values mix freely."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.expr import FloatImm, IntImm, StringImm, describe
from ..ir.foreign import NATIVE
from ..ir.node import Node
from ..ir.site import is_own_module
from .evaluator import Evaluator, rule
from .identity import as_key, check_members
from .namespace import PUBLIC, public_member
from .reporting import attribute_error, blaming, call_error, narrow, paired
from .scope import UNBOUND, Binding

BINARY_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.MatMult: "@",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
}
_UNARY_SYMBOLS: dict[type, str] = {
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "~",
    ast.Not: "not",
}
CONVERSIONS = {ord("r"): repr, ord("s"): str, ord("a"): ascii}
_CONSTANTS = IntImm, FloatImm, StringImm
_NO_KEYWORDS: Mapping[str, Any] = {}
_Name, _Constant, _Starred = ast.Name, ast.Constant, ast.Starred
_Attribute, _BinOp = ast.Attribute, ast.BinOp


@rule(ast.Constant)
def _constant(evaluator: Evaluator, syntax: ast.Constant) -> Any:
    return syntax.value


@rule(ast.Name)
def _name(evaluator: Evaluator, syntax: ast.Name) -> Any:
    value = evaluator.names.get(syntax.id, UNBOUND)
    return evaluator.read(syntax, value) if type(value) is Binding else value


def evaluate_all(evaluator: Evaluator, nodes: list[Any]) -> list[Any]:
    """The values of arguments or members. Names and constants, half of all syntax, skip a call."""
    values = []
    for syntax in nodes:
        kind = type(syntax)
        if kind is _Name:
            value = evaluator.names.get(syntax.id, UNBOUND)
            values.append(evaluator.read(syntax, value) if type(value) is Binding else value)
        elif kind is _Constant:
            values.append(syntax.value)
        elif kind is _Starred:
            members = evaluator.evaluate(syntax.value)
            evaluator.syntax = syntax
            values += evaluator.policy.iterate(members)
        else:
            values.append(evaluator.rules[kind](evaluator, syntax))
    return values


@rule(ast.Tuple)
def _tuple(evaluator: Evaluator, syntax: ast.Tuple) -> Any:
    return tuple(evaluate_all(evaluator, syntax.elts))


@rule(ast.List)
def _list(evaluator: Evaluator, syntax: ast.List) -> Any:
    return evaluate_all(evaluator, syntax.elts)


@rule(ast.Set)
def _set(evaluator: Evaluator, syntax: ast.Set) -> Any:
    members = evaluate_all(evaluator, syntax.elts)
    evaluator.syntax = syntax
    evaluator.policy.keyed(len(members))
    check_members(members)
    return set(evaluator.policy.sized(members))


@rule(ast.Dict)
def _dict(evaluator: Evaluator, syntax: ast.Dict) -> Any:
    result: dict[Any, Any] = {}
    for key_syntax, value_syntax in zip(syntax.keys, syntax.values, strict=True):
        key = key_syntax and evaluator.rules[type(key_syntax)](evaluator, key_syntax)
        value = evaluator.rules[type(value_syntax)](evaluator, value_syntax)
        evaluator.syntax = key_syntax or value_syntax
        if key_syntax is None:
            result |= {**evaluator.policy.sized(value)}
            evaluator.policy.keyed(len(result))
        elif type(key) is str:
            result[key] = value
        else:
            result[evaluator.policy.sized(key)] = value
            if len(result) % 100 == 0:
                evaluator.policy.keyed(len(result))
            check_members((key, None), are_keys=True)
    return result


@rule(ast.Slice)
def _slice(evaluator: Evaluator, syntax: ast.Slice) -> Any:
    lower, upper, step = syntax.lower, syntax.upper, syntax.step
    evaluate = evaluator.evaluate
    return slice(lower and evaluate(lower), upper and evaluate(upper), step and evaluate(step))


@rule(ast.JoinedStr)
def _f_string(evaluator: Evaluator, syntax: ast.JoinedStr) -> Any:
    parts = evaluate_all(evaluator, syntax.values)
    evaluator.syntax = syntax
    return evaluator.policy.sized("".join(parts))


@rule(ast.FormattedValue)
def _formatted(evaluator: Evaluator, syntax: ast.FormattedValue) -> Any:
    value = evaluator.evaluate(syntax.value)
    spec = evaluator.evaluate(syntax.format_spec) if syntax.format_spec else ""
    evaluator.syntax = syntax
    if isinstance(value, Node):  # A constant is written as its number; anything else is refused.
        value = value.value if isinstance(value, _CONSTANTS) else value.__index__()  # type: ignore[attr-defined]
    return evaluator.policy.format(value, CONVERSIONS.get(syntax.conversion), spec)


@rule(ast.Attribute)
def _attribute(evaluator: Evaluator, syntax: ast.Attribute) -> Any:
    inner = syntax.value
    if type(inner) is _Name:
        owner = evaluator.names.get(inner.id, UNBOUND)
        if type(owner) is Binding:
            owner = evaluator.read(inner, owner)
    else:
        owner = evaluator.rules[type(inner)](evaluator, inner)
    members = PUBLIC.get(id(owner))
    member = members.get(syntax.attr, UNBOUND) if members else UNBOUND
    return attribute_of(evaluator, owner, syntax) if member is UNBOUND else member


def attribute_of(evaluator: Evaluator, owner: Any, syntax: ast.Attribute) -> Any:
    evaluator.syntax = syntax
    ours = type(owner) is ModuleType and is_own_module(owner.__name__)
    try:
        if ours and syntax.attr in getattr(owner, "__all__", ()):
            return public_member(owner, syntax.attr)
        if evaluator.crossing:
            member = evaluator.crossing.attribute(evaluator.dialect, owner, syntax.attr)
        else:
            member = evaluator.dialect.attribute(owner, syntax.attr)
        is_global = isinstance(owner, (ModuleType, type))
        return evaluator.watched(syntax.attr, member) if is_global else member
    except AttributeError as failure:
        raise attribute_error(failure, owner, syntax, evaluator.origin) from None
    except DiagnosticError as problem:
        narrow(problem, evaluator.origin, [(syntax.value, owner)])
        raise


def operate(
    evaluator: Evaluator,
    syntax: ast.AST,
    symbol: str,
    left: object,
    right: object,
    left_syntax: ast.AST,
    right_syntax: ast.AST,
) -> Any:
    """Apply a binary operator: the dialect's if an operand is a run-time value, else Python's."""
    evaluator.syntax = syntax
    try:
        if evaluator.crossing and not (isinstance(left, Node) and type(right) in NATIVE):
            return evaluator.crossing.operator(
                evaluator.dialect, evaluator.policy, symbol, left, right
            )
        if isinstance(left, Node) or isinstance(right, Node):
            return evaluator.dialect.operator(symbol, left, right)
        if symbol == "[]" and type(right) is not str:
            right = as_key(left, right)
        return evaluator.policy.operator(symbol, left, right)
    except DiagnosticError as problem:
        narrow(problem, evaluator.origin, [(right_syntax, right), (left_syntax, left)])
        raise


@rule(ast.BinOp)
def _binary(evaluator: Evaluator, syntax: ast.BinOp) -> Any:
    rules = evaluator.rules
    chain = []  # A long sum leans left, and must not take a stack frame for each term.
    left = syntax.left
    while type(left) is _BinOp:
        chain.append(syntax)
        syntax, left = left, left.left
    value = rules[type(left)](evaluator, left)
    while True:
        right = syntax.right
        other = rules[type(right)](evaluator, right)
        value = operate(
            evaluator, syntax, BINARY_SYMBOLS[type(syntax.op)], value, other, left, right
        )
        if not chain:
            return value
        left, syntax = syntax, chain.pop()


@rule(ast.UnaryOp)
def _unary(evaluator: Evaluator, syntax: ast.UnaryOp) -> Any:
    operand = evaluator.evaluate(syntax.operand)
    symbol = _UNARY_SYMBOLS[type(syntax.op)]
    if symbol == "neg" and type(operand) in (int, float):
        return -operand
    evaluator.syntax = syntax
    if isinstance(operand, Node):
        with blaming(evaluator.origin, [(syntax.operand, operand)]):
            return evaluator.dialect.operator(symbol, operand)
    return evaluator.policy.operator(symbol, operand)


@rule(ast.Subscript)
def _subscript(evaluator: Evaluator, syntax: ast.Subscript) -> Any:
    inner, index_syntax = syntax.value, syntax.slice
    owner = evaluator.rules[type(inner)](evaluator, inner)
    index = evaluator.rules[type(index_syntax)](evaluator, index_syntax)
    return operate(evaluator, syntax, "[]", owner, index, inner, index_syntax)


@rule(ast.Call)
def call_with(evaluator: Evaluator, syntax: ast.Call, callee: object = UNBOUND) -> Any:
    """Make the call, of `callee` if that is given in place of what the text names."""
    if callee is UNBOUND:
        function: Any = syntax.func
        # A shortcut for calls such as `T.exp(x)`.
        if type(function) is _Attribute and type(owner := function.value) is _Name:
            members = evaluator.direct and PUBLIC.get(id(evaluator.names.get(owner.id)))
            callee = members.get(function.attr, UNBOUND) if members else UNBOUND
        if callee is UNBOUND:
            callee = evaluator.rules[type(function)](evaluator, function)
    written: Any = syntax.args
    if len(written) == 1 and type(written[0]) is _Constant:
        args = [written[0].value]
    else:
        args = evaluate_all(evaluator, written)
    kwargs = _keywords(evaluator, named) if (named := syntax.keywords) else _NO_KEYWORDS
    evaluator.syntax = syntax
    if evaluator.policy.holds_large_values:
        evaluator.policy.passed(callee, args, kwargs)
    direct, crossing = evaluator.direct.get(id(callee)), evaluator.crossing
    try:
        if crossing and (direct is None or crossing.must_see(args, kwargs)):
            return crossing.call(evaluator.dialect, callee, args, kwargs)
        if direct is None:
            return evaluator.dialect.call(callee, args, kwargs)
        if kwargs:
            return direct(*args, **kwargs)
        # A call with `*` is slower, and one argument is the common case.
        return direct(args[0]) if len(args) == 1 else direct(*args)
    except DiagnosticError as problem:
        narrow(problem, evaluator.origin, _operands(syntax, args, kwargs), in_order=True)
        raise
    except TypeError:
        evaluator.syntax = syntax
        if mismatch := call_error(callee, args, kwargs, syntax, evaluator.origin):
            raise mismatch from None
        raise


def _operands(syntax: ast.Call, args: list[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    return paired(syntax.args, args) + [(k.value, kwargs[k.arg]) for k in syntax.keywords if k.arg]


def _keywords(evaluator: Evaluator, keywords: list[ast.keyword]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for keyword in keywords:
        source: Any = keyword.value
        kind = type(source)
        value = source.value if kind is _Constant else evaluator.rules[kind](evaluator, source)
        if (given := keyword.arg) and given not in result:
            result[given] = value
            continue
        evaluator.syntax = keyword
        if given is None and not isinstance(value, Mapping):
            raise error("bad-call", f"`**` needs a dict, not {describe(value)}")
        for name in [given] if given else evaluator.policy.iterate(value):
            if name in result:
                raise error("bad-call", f"the keyword `{name}` is given twice")
            result[name] = value[name]
    return result
