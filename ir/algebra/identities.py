"""Identities that the normal form of sums does not see: factors, extremes and comparisons."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from functools import cache, partial, reduce
from itertools import product
from math import gcd
from typing import Any

from ..numbers.scalar import (
    EQ,
    GE,
    GT,
    LE,
    LT,
    NE,
    Add,
    And,
    FloorDiv,
    FloorMod,
    Max,
    Min,
    Mul,
    Not,
    Or,
    Sub,
)
from ..types import BOOL
from .sums import Sums
from .terms import Term, bottom_up, is_choice, is_index

# `w` to `z` match any term; `c`, `d` and `e` constants; `v` anything but a constant; and `p` a
# variable term that is not negative. `|` is `+` and `&` is `*`, with the operands in either order.
# A line with `ext` holds for both `min` and `max`, `opp` being the other.
_IDENTITIES = """
ext(x, y - z) + z -> ext(x + z, y)
ext(x - z, y) + z -> ext(x, y + z)
ext(x, y) + opp(x, y) -> x + y
ext(x, y) + opp(y, x) -> x + y
ext(x, y + c) + d -> ext(x + d, y) if c == -d
ext(x, c) + d -> ext(x + d, 0) if c == -d
ext(c, x) + d -> ext(0, x + d) if c == -d
ext(x + c, y) + d -> ext(x, y + d) if c == -d
(v & y) + (v & z) -> (y + z) * v
x * c + ext(y, z) * c -> (x + ext(y, z)) * c
(x & y) | x -> (y + 1) * x
(x // y & y) | x % y -> x
max(x, w) + ext(y, z) -> max(x, w) + ext(y, z)
v + ext(y, z) -> ext(y, z) + v
x // 2 + x % 2 -> (x + 1) // 2
x // 2 * c + x % 2 * c -> (x + 1) // 2 * c
x % c + y -> y + x % c

ext(x, y) - x -> ext(0, y - x)
ext(x, y) - y -> ext(x - y, 0)
x - ext(x, y) -> opp(0, x - y)
y - ext(x, y) -> opp(y - x, 0)
(x & y) - x -> (y - 1) * x
x - (x & y) -> (1 - y) * x
(x & y) - (x & z) -> (y - z) * x
ext(x | y, z) - x -> ext(y, z - x)
ext(z, x | y) - x -> ext(z - x, y)
x - ext(x | y, z) -> opp(0 - y, x - z)
x - ext(z, x | y) -> opp(x - z, 0 - y)
ext(x, y) - ext(y, x) -> 0
x - (x // y & y) -> x % y
(x // y & y) - x -> 0 - x % y
x * c - x // d * e -> x % d * c if d > 0 and e == c * d
(x + c) // d - x // d -> (x % d + c) // d if d > 0
v + c - y -> v - y + c
0 - x * c -> x * (0 - c)

min(x, y) & max(x, y) -> x * y

x // x -> 1
(x & y) // y -> x
((v & p) | z) // p -> v + z // p
(x | p) // p -> x // p + 1
((x | p) + z) // p -> (x + z) // p + 1
x % x -> 0
0 // x -> 0
0 % x -> 0
x * c % d -> x * (c % d) % d if 0 < d < c
(x & y) % y -> 0
((x & p) | z) % p -> z % p
(x % 2 + c) // 2 -> x % 2 + c // 2 if c % 2
(x // c + d) // e -> (x + c * d) // (c * e) if c > 0 and e > 0
(x * c + d) // e -> (x + d // c) // (e // c) if c > 0 and e > 0 and e % c == 0 and d % e < c
ext(x * c, y) // d -> ext(x * (c // d), y // d) if d > 0 and c % d == 0
ext(y, x * c) // d -> ext(y // d, x * (c // d)) if d > 0 and c % d == 0

min((x + c) // d * d, x) -> x if d > 0 and c + 1 == d
min(x, (x + c) // d * d) -> x if d > 0 and c + 1 == d
max((x + c) // d * d, x) -> (x + c) // d * d if d > 0 and c + 1 == d
max(x, (x + c) // d * d) -> (x + c) // d * d if d > 0 and c + 1 == d
ext(opp(x, y), ext(x, y)) -> ext(x, y)
ext(ext(x, y), opp(x, y)) -> ext(x, y)
ext(opp(x, y), x) -> x
ext(opp(y, x), x) -> x
ext(x, opp(x, y)) -> x
ext(x, opp(y, x)) -> x
ext(ext(x, y), x) -> ext(x, y)
ext(ext(x, y), y) -> ext(x, y)
ext(x, ext(x, y)) -> ext(x, y)
ext(y, ext(x, y)) -> ext(x, y)
ext(ext(ext(x, y), z), y) -> ext(ext(x, y), z)
ext(opp(x, y), opp(x, z)) -> opp(ext(y, z), x)
ext(opp(y, x), opp(z, x)) -> opp(ext(y, z), x)
ext(ext(x, y), ext(x, z)) -> ext(ext(y, z), x)
ext(ext(y, x), ext(z, x)) -> ext(ext(y, z), x)
ext(y | x, z | x) -> ext(y, z) + x
ext(y - x, z - x) -> ext(y, z) - x
ext(x - y, x - z) -> x - opp(y, z)
ext(ext(x, c), d) -> ext(x, ext(c, d))
ext(x // c, y // c) -> ext(x, y) // c if c > 0
ext(x * c, y * c) -> ext(x, y) * c if c > 0
ext(x * c, y * c) -> opp(x, y) * c if c < 0
ext(x * c, d) -> ext(x, d // c) * c if c > 0 and d % c == 0
ext(x * c, d) -> opp(x, d // c) * c if c < 0 and d % c == 0
ext(ext(x, c), y) -> ext(ext(x, y), c)
ext(c - x, d) -> c - opp(x, c - d) if d != 0
"""
_CLASSES = {
    ast.Add: Add,
    ast.Sub: Sub,
    ast.Mult: Mul,
    ast.FloorDiv: FloorDiv,
    ast.Mod: FloorMod,
    ast.BitOr: Add,
    ast.BitAnd: Mul,
    "min": Min,
    "max": Max,
}
_CONSTANT_NAMES = "cde"
_DEEPEST = 4
Pattern = Any
"""A name, an integer, or `(class, pattern, pattern)`."""
Rule = tuple[Pattern, Pattern, Callable[..., bool] | None]


def _patterns(syntax: Any) -> Iterator[Pattern]:
    if isinstance(syntax, ast.Name | ast.Constant):
        yield syntax.id if isinstance(syntax, ast.Name) else syntax.value
        return
    called = isinstance(syntax, ast.Call)
    key = syntax.func.id if called else type(syntax.op)
    left, right = syntax.args if called else (syntax.left, syntax.right)
    for a, b in product(_patterns(left), _patterns(right)):
        yield _CLASSES[key], a, b
        if key in (ast.BitOr, ast.BitAnd):
            yield _CLASSES[key], b, a


@cache
def rules() -> dict[type, list[Rule]]:
    table: dict[type, list[Rule]] = {}
    for line in filter(None, _IDENTITIES.split("\n")):
        pairs = (("min", "max"), ("max", "min"))
        for text in dict.fromkeys(line.replace("ext", a).replace("opp", b) for a, b in pairs):
            identity, _, condition = text.partition(" if ")
            old, new = (ast.parse(side, mode="eval").body for side in identity.split(" -> "))
            test = eval(f"lambda c, d, e: {condition}") if condition else None
            for pattern in _patterns(old):
                table.setdefault(pattern[0], []).append((pattern, next(_patterns(new)), test))
    return table


def _matches(pattern: Pattern, term: Term, found: dict[str, Term]) -> bool:
    if type(pattern) is tuple:
        return (
            term.op is pattern[0]
            and _matches(pattern[1], term.args[0], found)
            and _matches(pattern[2], term.args[1], found)
        )
    if type(pattern) is int:
        return bool(term.value == pattern)
    if pattern in (_CONSTANT_NAMES if term.value is None else "vp"):
        return False
    if pattern == "p" and term.low < 0:
        return False
    return found.setdefault(pattern, term) is term


class Identities:
    """Applies the identities once to each term, from the leaves up."""

    def __init__(self, sums: Sums) -> None:
        self.sums = sums
        self.terms = sums.terms
        self.done: dict[Term, Term] = {}

    def applied(self, term: Term) -> Term:
        return bottom_up(term, self.done, self.visit)

    def visit(self, term: Term) -> Term:
        if not term.args:
            return term
        term = self.terms.like(term, tuple([self.done[arg] for arg in term.args]))
        if is_choice(term.template):
            test, then, otherwise = term.args
            if test.value is not None or then is otherwise:
                return then if test.value else otherwise
        if term.ty is BOOL:
            return self.logical(term)
        return self.improved(term, 0) if is_index(term.ty) else term

    def improved(self, term: Term, depth: int) -> Term:
        op = term.op
        if depth > _DEEPEST or op not in (Add, Sub, Mul, FloorDiv, FloorMod, Min, Max):
            return term
        a, b = term.args
        if op is Sub and b.value is not None:  # So that no identity needs both signs.
            op, b = Add, self.terms.constant(-b.value, b.ty)
            term = self.terms.binary(op, a, b)
        if op is Min or op is Max:
            low, high = self.gap(a, b)
            if high <= 0 or low >= 0:
                return a if (high <= 0) == (op is Min) else b
        elif op in (FloorDiv, FloorMod) and b.value is None:
            above, below = self.cancelled(a, b)
            if op is FloorMod and below.value == 1:
                return self.terms.constant(0, term.ty)
            if op is FloorDiv and below is not b:
                return self.terms.folded(op, above, below)
        for pattern, result, test in rules()[op]:
            left, right = pattern[1:]
            if (type(left) is tuple and left[0] is not a.op) or (
                type(right) is tuple and right[0] is not b.op
            ):
                continue
            found: dict[str, Term] = {}
            if _matches(left, a, found) and _matches(right, b, found):
                values = (found[name].value if name in found else 0 for name in _CONSTANT_NAMES)
                if test is None or test(*values):
                    return self.built(result, found, term.ty, depth + 1, outermost=True)
        return term

    def built(
        self, pattern: Pattern, found: dict[str, Term], ty: Any, depth: int, outermost: bool = False
    ) -> Term:
        if type(pattern) is not tuple:
            return found[pattern] if type(pattern) is str else self.terms.constant(pattern, ty)
        a, b = (self.built(part, found, ty, depth) for part in pattern[1:])
        term = self.terms.folded(pattern[0], a, b)
        return term if outermost and term.op is Add else self.improved(term, depth)

    def gap(self, a: Term, b: Term) -> tuple[Any, Any]:
        """The bounds of `a - b`."""
        difference = self.sums.of(a).plus(self.sums.of(b), -1)
        if not difference.digits:
            return difference.constant, difference.constant
        return a.low - b.high, a.high - b.low

    def cancelled(self, a: Term, b: Term) -> tuple[Term, Term]:
        """The fraction `a / b` without the factors that are common to both."""
        (above, scale), (below, divisor) = _factors(a), _factors(b)
        common, count = gcd(scale, divisor), len(below)
        for factor in below.copy():
            if factor in above:
                above.remove(factor)
                below.remove(factor)
        if not common or (common == 1 and len(below) == count):
            return a, b
        top, bottom = (
            reduce(partial(self.terms.folded, Mul), [*factors, self.terms.constant(k, a.ty)])
            for factors, k in ((above, scale // common), (below, divisor // common))
        )
        return top, bottom

    def logical(self, term: Term) -> Term:
        op, terms = term.op, self.terms
        if op is Not:
            inner = term.args[0]
            if inner.value is not None:
                return terms.constant(1 - inner.value, BOOL)
            if inner.op in _NEGATIONS and is_index(inner.args[0].ty):
                return self.logical(
                    terms.binary(_NEGATIONS[inner.op], inner.args[0], inner.args[1], BOOL)
                )
        elif op is And or op is Or:
            for known, other in (term.args, term.args[::-1]):
                if known.value is not None:
                    return other if bool(known.value) == (op is And) else known
        elif op in _NEGATIONS and is_index(term.args[0].ty):
            a, b = term.args
            if op is GT or op is GE:
                op, a, b = LT if op is GT else LE, b, a
            low, high = self.gap(a, b)
            always = {LT: high < 0, LE: high <= 0, EQ: low == high == 0, NE: low > 0 or high < 0}
            never = {LT: low >= 0, LE: low > 0, EQ: always[NE], NE: always[EQ]}
            if always[op] or never[op]:
                return terms.constant(int(always[op]), BOOL)
            return terms.binary(op, a, b, BOOL)
        return term


_NEGATIONS = {LT: GE, LE: GT, GT: LE, GE: LT, EQ: NE, NE: EQ}


def _factors(term: Term) -> tuple[list[Term], int]:
    """The factors of a product in normal form, and its constant."""
    factors, scale = [], 1
    while term.op is Mul:
        term, last = term.args
        if last.value is None:
            factors.append(last)
        else:
            scale *= last.value
    if term.value is not None:
        return factors[::-1], scale * term.value
    return [term, *reversed(factors)], scale
