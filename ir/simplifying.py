"""Simplifying the integer arithmetic in IR of any dialect, with the ranges of its variables.

The algebra assumes that nothing overflows or divides by zero. That is granted for an index. Any
other value wraps around, so it is rearranged only where its bounds show that it cannot.
"""

from __future__ import annotations

from math import inf
from typing import Any

from .algebra.simplify import Analyzer
from .algebra.terms import UNBOUNDED, Bounds, Terms, is_index
from .expr import Call, Expr, IntImm, Range, Var
from .node import Node
from .numbers import scalar
from .numbers.convert import integer_range
from .pass_rules import folds, indexes, ranges
from .traversal import post_order, require_node, transform, walk
from .types import BOOL

_DIVISIONS = (scalar.Div, scalar.Mod, scalar.FloorDiv, scalar.FloorMod)
_SIGNS = {"<": (-inf, -1), "<=": (-inf, 0), ">": (1, inf), ">=": (0, inf), "==": (0, 0)}
"""The values of `a - b` for which a comparison holds."""


def simplify(root: Any) -> Any:
    """`root` with its integer arithmetic simplified, and with the branches that ranges decide gone.

    An expression that is given alone counts as an index.
    """
    require_node("simplify", root)
    simplifier = _Simplifier()
    for node in walk(root):
        if (rule := ranges.of(node)) is not None:
            for variable, least, greatest in rule(node):
                simplifier.confine(variable, least, greatest)
    return simplifier.value(transform(root, simplifier.node, {}), is_index=True)


class _Simplifier:
    def __init__(self) -> None:
        self.ranges: dict[int, Bounds] = {}
        self.arithmetic: dict[int, tuple[Any, bool]] = {}
        """By `id`: a node, and whether it is made of integer variables and constants alone."""
        self.results: dict[tuple[int, bool], Any] = {}

    def confine(self, variable: Var, least: Expr, greatest: Expr) -> None:
        low, high = self.bounds(least)[0], self.bounds(greatest)[1]
        # A pass may have copied a loop and kept its variable, and an empty range proves anything.
        is_unsure = id(variable) in self.ranges or low > high
        if is_unsure and id(variable) in self.ranges:
            # Other ranges may have been derived from this variable's.
            self.ranges = dict.fromkeys(self.ranges, UNBOUNDED)
        self.ranges[id(variable)] = UNBOUNDED if is_unsure else (low, high)

    def bounds(self, value: Expr) -> Bounds:
        if not (self.is_arithmetic(value) and self.is_exact(value, is_index=True)):
            return UNBOUNDED
        return Analyzer(self.ranges).bounds(value)

    def is_arithmetic(self, root: Any) -> bool:
        """Loads and calls are left alone: dropping one could drop an error or an effect."""
        known = self.arithmetic
        if not isinstance(root, Expr):
            return False
        for item in post_order(root, _operands, known):
            operands = _operands(item)
            is_plain = bool(operands) or isinstance(item, Var | IntImm)
            fits = is_plain and is_index(item.ty) and all(known[id(each)][1] for each in operands)
            known[id(item)] = item, fits
        return known[id(root)][1]

    def is_exact(self, value: Expr, is_index: bool) -> bool:
        """Whether no step of `value` overflows or divides by zero."""
        terms = Terms(self.ranges)
        try:
            terms.of(value)
        except OverflowError:
            return False
        for term in terms.table.values():
            if not term.args:
                continue
            least, greatest = integer_range(term.ty)
            ends = [end for end in (term.low, term.high) if not is_index or abs(end) != inf]
            if not all(least <= end <= greatest for end in ends):
                return False
            divisor = term.args[-1]
            may_be_zero = divisor.value == 0 if is_index else divisor.low <= 0 <= divisor.high
            if term.op in _DIVISIONS and may_be_zero:
                return False
        return True

    def value(self, value: Any, is_index: bool) -> Any:
        if type(value) is tuple:
            items = [self.value(item, is_index) for item in value]
            return value if all(a is b for a, b in zip(items, value, strict=True)) else tuple(items)
        if not self.is_arithmetic(value) or not _operands(value):
            return value
        if (key := (id(value), is_index)) not in self.results:
            self.results[key] = value
            if self.is_exact(value, is_index):
                # An analyzer shares equal parts, so reusing one would mix up their spans.
                result = Analyzer(self.ranges).simplify(value)
                self.results[key] = result if self.is_exact(result, is_index) else value
        return self.results[key]

    def node(self, old: object, node: Any) -> Any:
        """Arithmetic is simplified as a whole, by the node that uses it."""
        if self.is_arithmetic(node):
            return None
        index_fields = rule(node) if (rule := indexes.of(node)) else ()
        changes = {}
        for name, role, _ in node.node_fields:
            if role == "child":
                before = getattr(node, name)
                if (after := self.value(before, name in index_fields)) is not before:
                    changes[name] = after
        node = node.replace(**changes) if changes else node
        if isinstance(node, scalar.Comparison):
            return self.comparison(node)
        folded = fold(node) if (fold := folds.of(node)) else None
        return node if folded is None else folded

    def comparison(self, node: scalar.Comparison) -> Expr:
        sides = node.a, node.b
        if not all(self.is_arithmetic(side) and self.is_exact(side, False) for side in sides):
            return node
        low, high = Analyzer(self.ranges).bounds(scalar.Sub(node.a, node.b, node.a.ty))
        least, greatest = _SIGNS.get(node.symbol, (0, 0))
        if (holds := least <= low and high <= greatest) or high < least or greatest < low:
            return IntImm(int(holds != (node.symbol == "!=")), BOOL)
        return node


def _operands(item: object) -> tuple[Any, ...]:
    if isinstance(item, scalar.Binary):
        return item.a, item.b
    return (item.value,) if type(item) is scalar.Cast else ()


@indexes(Range)
def _range(node: Range) -> tuple[str, ...]:
    return "min", "extent"


@folds(scalar.And, scalar.Or)
def _logical(node: scalar.Binary) -> Node | None:
    """A constant on the right cannot decide the whole, since the left is still evaluated."""
    neutral = type(node) is scalar.And
    if type(node.a) is IntImm:
        return node.b if bool(node.a.value) is neutral else node.a
    return node.a if type(node.b) is IntImm and bool(node.b.value) is neutral else None


@folds(scalar.Not)
def _not(node: scalar.Not) -> Node | None:
    return IntImm(int(not node.a.value), node.ty) if type(node.a) is IntImm else None


@folds(scalar.Select)
def _select(node: scalar.Select) -> Node | None:
    if type(node.condition) is not IntImm:
        return None
    return node.true_value if node.condition.value else node.false_value


@folds(Call)
def _choice(node: Call) -> Node | None:
    if node.op is not scalar.IF_THEN_ELSE or type(condition := node.args[0]) is not IntImm:
        return None
    return node.args[1 if condition.value else 2]
