"""The simplifier keeps values, and writes its results as TVM does."""

import operator
from contextlib import suppress
from functools import reduce
from itertools import chain, product
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from irloom.ir import IntImm, Var, structural_equal
from irloom.ir.algebra.identities import rules
from irloom.ir.algebra.simplify import (
    Analyzer,
    extent_between,
    provably_different,
    provably_equal,
    simplify,
)
from irloom.ir.expr import OPS, Call
from irloom.ir.numbers import arith
from irloom.ir.numbers.convert import as_prim, cast
from irloom.ir.tirx.ops import Intrinsic
from irloom.ir.types import INT32, INT64, prim_type

n, m, i = (Var(name, INT32) for name in "nmi")
OURS = {"n": n, "m": m, "i": i, "min": arith.minimum, "max": arith.maximum}
OURS["wide"] = lambda value: cast(value, INT64)
MEANINGS = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Min": min,
    "Max": max,
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
}


def shape_of(expr):
    """A tree that is the same for irloom's nodes and for TVM's."""
    kind = type(expr).__name__
    if kind in MEANINGS:
        return kind, shape_of(expr.a), shape_of(expr.b)
    if kind == "Cast":
        return kind, shape_of(expr.value)
    return expr.name if kind == "Var" else expr.value


def value_of(tree, values):
    if not isinstance(tree, tuple):
        return values.get(tree, tree)
    operands = [value_of(part, values) for part in tree[1:]]
    return MEANINGS.get(tree[0], int)(*operands)


AS_WRITTEN = """9*n; n+-1; 1+n; -n; 0-n; m-n+1; 2*n+3*m; n+m*4; (n+1)*4; 2*n*m; n*(m+1); n+n*m
n*m+n*i; (i+1)*n-i*n; (n+4)//4; (n+7)//4; (n+2-2-1)//2+1; (n*8+m)//4; (n*8+m)%4; (n*2+1)//4
n//2//3; n//4*4+n%4; n-n//4*4; n//2%4; n*4*m//n; (n*m*4)//(m*2); n*m%m; min(n,m)-n
min(i*4+4,n)-i*4; min(n+1,n); min(n+1,m+1); min(n*2,8); max(n%4,0); max(n-min(5,n),0)
i+min(n,m); wide(n+1); wide(n*4+4)-wide(n*4); (n-1)%4; i-n*2-m*3+1; (n*3+m*2)//2; n*(m*i)
(n//4-1)//2+1; (n*4+7)//8; (n*4+3)%8; (n*2+6)//8; (n*4+4)//8; m*n*2//(i*n*4); m+3-n*m"""


@pytest.mark.parametrize("text", AS_WRITTEN.replace("\n", "; ").split("; "))
def test_results_are_written_as_tvm_writes_them(tvm, text):
    theirs = {name: tvm.tirx.Var(name, "int32") for name in "nmi"}
    theirs.update(min=tvm.tirx.min, max=tvm.tirx.max, wide=lambda value: value.astype("int64"))
    expected = tvm.sym.Analyzer().simplify(eval(text, theirs))
    assert shape_of(simplify(eval(text, dict(OURS)))) == shape_of(expected)


def joined(parts):
    rules = [arith.add, arith.subtract, arith.multiply, arith.minimum, arith.maximum]
    divisors = st.sampled_from([2, 3, 4, 8, -2, n, m])
    return st.builds(lambda f, a, b: f(a, b), st.sampled_from(rules), parts, parts) | st.builds(
        lambda f, a, b: f(a, b), st.sampled_from([arith.floordiv, arith.floormod]), parts, divisors
    )


EXPRESSIONS = st.recursive(
    st.sampled_from([n, n, m, i]) | st.integers(-4, 8).map(as_prim), joined, max_leaves=8
)


@settings(max_examples=400)
@given(EXPRESSIONS)
def test_values_never_change_and_stay_within_their_bounds(expr):
    before, after = shape_of(expr), shape_of(simplify(expr))
    low, high = Analyzer({id(i): (0, 5)}).bounds(expr)
    for values in product([-7, -1, 2, 9], [-3, 1, 4], [0, 5]):
        named = dict(zip("nmi", values, strict=True))
        assert low <= value_of(before, named) == value_of(after, named) <= high


def test_what_is_already_simple_keeps_its_nodes():
    expr = n * 4 + m
    assert simplify(expr) is expr


def test_narrow_integers_are_not_rearranged_because_they_wrap():
    byte = Var("byte", prim_type("uint8"))
    two = IntImm(2, byte.ty)
    expr = byte * two // two
    assert simplify(expr) is expr


def test_a_constant_that_would_overflow_is_left_alone():
    expr = n * 2**20 * 2**20 // 3
    assert simplify(expr) is expr


def test_an_extent_is_the_simplified_difference():
    assert int(extent_between(i * 4, i * 4 + 4)) == 4
    assert int(extent_between(2, 10)) == 8
    assert structural_equal(extent_between(1, n), n - 1)


def test_products_are_multiplied_out_to_prove_equality():
    assert provably_equal((n + 1) * (m + 1), m * n + n + m + 1)
    assert provably_equal(cast(n * m, INT64), cast(m, INT64) * cast(n, INT64))
    assert provably_different(n * m, m * n + 1)
    assert not provably_equal(n, m)
    assert not provably_different(n, m)


def test_linear_forms_share_their_atoms():
    analyzer = Analyzer()
    first, second = analyzer.linear(n * m * 2 + 3), analyzer.linear(1 - n * m)
    (atom,) = first.coefficients
    assert (first, second) == (({atom: 2}, 3), ({atom: -1}, 1))
    assert structural_equal(analyzer.expression(atom), n * m)


def test_long_and_heavily_shared_expressions_are_handled():
    assert structural_equal(simplify(reduce(operator.add, [n] * 5000)), n * 5000)
    shared = n
    for _ in range(200):
        shared = arith.minimum(shared * m, shared // m + i)
    assert provably_different(shared + 1, shared)
    nested = n
    for _ in range(2000):
        nested = (nested + m) // 3
    assert provably_equal(nested + i, i + nested)


def evaluated(pattern, values):
    if not isinstance(pattern, tuple):
        return values.get(pattern, pattern)
    return MEANINGS[pattern[0].__name__](*(evaluated(part, values) for part in pattern[1:]))


def test_every_identity_holds_for_numbers():
    random = Random(0)
    for old, new, condition in chain.from_iterable(rules().values()):
        tried = 0
        while tried < 40:
            values = {name: random.randint(-20, 20) for name in "pvwxyz"}
            values |= {name: random.randint(-4, 8) for name in "cde"}
            if condition is None or condition(*(values[name] for name in "cde")):
                with suppress(ZeroDivisionError):
                    assert evaluated(old, values) == evaluated(new, values), (old, values)
                    tried += 1


def test_two_calls_are_known_to_be_equal_only_if_their_operator_is_pure():
    x = Var("x", INT32)
    for op in [op for op in OPS.values() if isinstance(op, Intrinsic)]:
        first, second = (Call.unchecked(op, (x,), INT32) for _ in range(2))
        assert provably_equal(first, second) == (op.effect == "pure"), op
