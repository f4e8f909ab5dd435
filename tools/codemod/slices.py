"""A slice of a buffer was a vector load wherever a value was needed. Now it is only a region."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Sequence

import libcst as cst

from ...ir.traversal import reachable
from . import syntax
from .context import Context
from .facts import Facts, Kind
from .kinds import has_step

_TAKE_REGIONS = frozenset({"reads", "writes", "match_buffer", "realize", "attr", "meta_var"})


def note_loads(facts: Facts, node: cst.CSTNode) -> None:
    """Record the slices that this expression or statement of a script uses as values."""

    def alternatives(value: cst.BaseExpression) -> list[cst.BaseExpression]:
        value = facts.follow(value)
        if isinstance(value, cst.List | cst.Tuple):
            return [item.value for item in value.elements]
        return [value.body, value.orelse] if isinstance(value, cst.IfExp) else []

    for value in map(facts.follow, reachable(_values(facts, node), alternatives)):
        if isinstance(value, cst.Subscript) and _slices_buffer(facts, value, _is_store(node)):
            facts.vector_loads.add(value)
            facts.kinds[value] = Kind.SCALAR


def _is_store(node: cst.CSTNode) -> bool:
    target = node.targets[0] if isinstance(node, cst.Assign) else node
    if not isinstance(target, cst.AssignTarget | cst.AugAssign):
        return False
    return isinstance(target.target, cst.Subscript)


def _values(facts: Facts, node: cst.CSTNode) -> Sequence[cst.BaseExpression]:
    match node:
        case cst.BinaryOperation() | cst.BooleanOperation():
            return node.left, node.right
        case cst.Comparison():
            return node.left, *(item.comparator for item in node.comparisons)
        case cst.UnaryOperation():
            return (node.expression,)
        case cst.Index():
            return (node.value,)
        case cst.AugAssign():
            return node.target, node.value
        case cst.Assign() if _is_store(node):
            return (node.value,)
        case cst.Assign() | cst.Arg() | cst.Element() | cst.Expr() if isinstance(
            node.value, cst.Subscript
        ):
            return (node.value,) if has_step(node.value) else ()  # No region has a step.
        case cst.AnnAssign() | cst.Return() if node.value:
            return (node.value,)
        case cst.Call():
            dialect, _, name = facts.callee(node).partition(".")
            if dialect == "tir" and name not in _TAKE_REGIONS:
                return [item.value for item in node.args]
    return ()


def _slices_buffer(facts: Facts, node: cst.Subscript, is_stored: bool) -> bool:
    if not any(isinstance(item.slice, cst.Slice) for item in node.slice):
        return False
    kind = facts.kinds.get(node.value)
    # What is unknown may be a Python list, but that is neither stored nor given two indices.
    return kind is Kind.BUFFER or (kind is Kind.UNKNOWN and (is_stored or len(node.slice) > 1))


def as_load(context: Context, old: cst.Subscript, new: cst.Subscript) -> cst.Subscript:
    """`A[i : i + 4]` as `A[T.Ramp(i, 1, 4)]`."""
    elements = []
    for item in new.slice:
        if not isinstance(item.slice, cst.Slice):
            elements.append(item)
        elif index := _ramp(context, item.slice):
            elements.append(item.with_changes(slice=cst.Index(index)))
        else:
            context.report(old, "a slice is no longer a value: index with `T.Ramp`")
            return new
    return new.with_changes(slice=elements)


def _ramp(context: Context, part: cst.Slice) -> cst.BaseExpression | None:
    start, step = part.lower or cst.Integer("0"), part.step or cst.Integer("1")
    lanes = part.upper and _lanes(start, part.upper, step)
    if isinstance(lanes, cst.Integer) and lanes.evaluated_value == 1:
        return start
    return syntax.call(context.spell("Ramp"), start, step, lanes) if lanes else None


def _lanes(
    start: cst.BaseExpression, stop: cst.BaseExpression, step: cst.BaseExpression
) -> cst.BaseExpression | None:
    first, length, stride = _terms(start), _terms(stop), _constant(_terms(step))
    length.subtract(first)
    if (count := _constant(length)) is not None:
        return cst.Integer(str(-(-count // stride))) if stride and count * stride > 0 else None
    if stride != 1:
        return None
    if _constant(first) == 0:
        return stop
    match stop:
        case cst.BinaryOperation(operator=cst.Add()) if _terms(stop.left) == first:
            return stop.right
    return None


def _terms(node: cst.BaseExpression) -> Counter[str]:
    """An index as a sum: the factor of each term, by its text. The constant's text is empty."""
    terms: Counter[str] = Counter()
    pending = [(ast.parse(f"({syntax.code(node)})", mode="eval").body, 1)]
    while pending:
        item, factor = pending.pop()
        if (number := _integer(item)) is not None:
            terms[""] += factor * number
        elif isinstance(item, ast.BinOp) and isinstance(item.op, ast.Add | ast.Sub):
            sign = 1 if isinstance(item.op, ast.Add) else -1
            pending += [(item.left, factor), (item.right, factor * sign)]
        elif scaled := _scaled(item):
            pending.append((scaled[0], factor * scaled[1]))
        else:
            terms[ast.unparse(item)] += factor
    return terms


def _scaled(node: ast.expr) -> tuple[ast.expr, int] | None:
    match node:
        case ast.UnaryOp(op=ast.USub()):
            return node.operand, -1
        case ast.BinOp(op=ast.Mult()):
            for term, other in ((node.left, node.right), (node.right, node.left)):
                if number := _integer(other):
                    return term, number
    return None


def _integer(node: ast.expr) -> int | None:
    """The value of `4` or of `T.int64(4)`."""
    match node:
        case ast.Call(func=ast.Attribute(attr="int32" | "int64"), args=[inner]):
            node = inner
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _constant(terms: Counter[str]) -> int | None:
    return None if any(factor for text, factor in terms.items() if text) else terms[""]
