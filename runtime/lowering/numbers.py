"""The sanitizer's checks on arithmetic: results that are not finite, and integers that wrap."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from types import GeneratorType
from typing import Any

from ...ir.display.diagnostics import DiagnosticError, error
from ...ir.expr import Call
from ...ir.node import Node
from ...ir.numbers import scalar
from ...ir.tasks import Task
from ...ir.types import BOOL, PrimType
from ..core import builders
from ..core import nodes as core
from ..core.builders import all_of, binary, choose, constant, is_finite
from ..core.nodes import Expr
from ..sanitizer.options import NON_FINITE, OVERFLOW
from .arithmetic import by_lane
from .context import Context, Rule

_OPS = {
    kind: op
    for kind, op in builders.OPERATORS.items()
    if op in (*builders.RING_OPS, *builders.DIVISIONS)
}


def checked_rules(rules: Mapping[type, Rule], checks: frozenset[str]) -> Mapping[type, Rule]:
    if checks.isdisjoint((NON_FINITE, OVERFLOW)):
        return rules
    kinds = (*_OPS, scalar.Cast, Call)
    return {**rules, **{kind: partial(_checked, rules[kind]) for kind in kinds}}


def _operands(node: Any) -> Sequence[Any]:
    if type(node) is Call:
        divides = getattr(node.op, "name", "") == "tirx.cuda.fdividef"
        return node.args if divides or getattr(node.op, "meaning", None) else ()
    return (node.value,) if type(node) is scalar.Cast else (node.a, node.b)


def _checked(rule: Rule, context: Context, node: Any) -> Task[Any]:
    operands = _operands(node) if isinstance(node.ty, PrimType) else ()
    values = [context.keep_value(value) for value in (yield from context.operands(operands))]
    scope = context.scope()
    for operand, value in zip(operands, values, strict=True):
        context.bind(operand, value)  # So that the rule does not evaluate it again.
    result = rule(context, node)
    result = (yield result) if type(result) is GeneratorType else result
    context.leave(scope)
    if not operands:
        return result
    result = context.keep_value(result)
    if all(isinstance(value, Expr | tuple) for value in (result, *values)):
        by_lane(partial(check, context, node, _OPS.get(type(node))), [result, *values], node)
    return result


def check(context: Context, node: Node, op: str | None, made: Expr, *given: Expr) -> None:
    """Guard the result that the operator `op` has `made`, if the sanitizer was asked to."""
    if made.ty.is_float and NON_FINITE in context.watch.sanitize:
        holds = choose(all_of(*map(is_finite, given)), is_finite(made), builders.TRUE)
        fail = partial(_non_finite, node)
        context.guard(holds, "the result is finite", fail, (made, *given), node)
    elif made.ty.is_integer and OVERFLOW in context.watch.sanitize:
        fail = partial(_overflow, node)
        context.guard(_fits(op, made, given), "it fits", fail, (made, *given), node)


def _fits(op: str | None, made: Expr, given: Sequence[Expr]) -> Expr:
    """What a cast or a shift drops is taken to be meant."""
    if op in builders.RING_OPS:
        return core.apply(f"{op}_fits", BOOL, *given)
    if op in ("div", "floordiv") and made.ty.kind == "int":
        signs = [binary("lt", term, constant(0, made.ty)) for term in (made, *given)]
        return builders.negation(all_of(*signs))
    return builders.TRUE


def _listed(values: Sequence[Any]) -> str:
    return " and ".join(
        f"{value:.9g}" if isinstance(value, float) else str(value) for value in values
    )


def _non_finite(at: Any, made: float, *given: Any) -> DiagnosticError:
    return error(
        "non-finite", f"this gives {made} as {at.ty.element}, from {_listed(given)}", at=at
    )


def _overflow(at: Any, made: int, *given: int) -> DiagnosticError:
    message = f"this wraps around to {made} as {at.ty.element}, from {_listed(given)}"
    return error("overflow", message, at=at).help("cast the operands to a wider type first")
