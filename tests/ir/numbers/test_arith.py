"""Operators promote and fold as TVM's do, except where that would lose a NaN."""

import operator
from itertools import product

import pytest

from irloom.ir import FloatImm, Var
from irloom.ir.display.diagnostics import DiagnosticError
from irloom.ir.numbers import arith
from irloom.ir.numbers.convert import const
from irloom.ir.types import FLOAT32, INT32, prim_type
from irloom.script import parse

INTEGERS = ["int8", "int32", "int64", "uint8", "uint32"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]


def operands(dtypes, numbers, variable, constant):
    variables = [variable(dtype, dtype) for dtype in dtypes]
    return [*variables, *(constant(v, dtype) for dtype in dtypes for v in (1, 3)), *numbers]


def shape_of(expr):
    expr = expr.asobject() if hasattr(expr, "asobject") else expr
    kind = type(expr).__name__
    if kind.endswith("Imm"):
        return expr.value, str(expr.ty.dtype)
    parts = [shape_of(getattr(expr, name)) for name in ("a", "b", "value") if hasattr(expr, name)]
    return kind, str(expr.ty.dtype), parts


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "lt", "eq", "floordiv", "mod", "and_", "xor", "lshift", "rshift"]
)
def test_operators_build_what_tvm_builds(tvm, name):
    any_type = name in ("add", "sub", "mul", "lt", "eq")
    dtypes, numbers = (INTEGERS + FLOATS, [1, 2, 2.5]) if any_type else (INTEGERS, [1, 2])
    theirs = operands(dtypes, numbers, tvm.tirx.Var, tvm.tirx.const)
    ours = operands(
        dtypes, numbers, lambda n, t: Var(n, prim_type(t)), lambda v, t: const(v, prim_type(t))
    )
    apply, compared = getattr(operator, name), 0
    for (a, x), (b, y) in product(zip(theirs, ours, strict=True), repeat=2):
        if a is x and b is y:
            continue
        try:
            expected = apply(a, b)
        except (ValueError, tvm.error.InternalError):
            continue
        assert shape_of(apply(x, y)) == shape_of(expected)
        compared += 1
    assert compared > 200


@pytest.mark.parametrize(
    "test",
    ["h == 1.5", "h < 1.5", "1.5 < h", "u != 1", "u > 1", "1 > u", "T.int32(1) == 1", "n == True"],
)
def test_parsed_comparisons_type_their_literals_as_tvm_does(tvm, test):
    text = f"@T.prim_func\ndef f(h: T.float16, u: T.uint8, n: T.int32):\n    T.evaluate({test})\n"
    tvm.ir.assert_structural_equal(*map(tvm.script.from_source, (parse(text).script(), text)))


def test_a_product_with_zero_is_kept_where_it_could_be_nan():
    x, k = Var("x", FLOAT32), Var("k", INT32)
    assert type(x * 0.0).__name__ == "Mul"
    assert type(0.0 / x).__name__ == "Div"
    assert isinstance(k * 0.0, FloatImm)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_integers_cannot_be_divided_with_a_slash(dtype):
    with pytest.raises(DiagnosticError, match="ambiguous"):
        Var("k", prim_type(dtype)) / 2


@pytest.mark.parametrize(
    ("build", "code"),
    [
        (lambda k: k // 0, "division-by-zero"),
        (lambda k: k << 32, "out-of-range"),
        (lambda k: k.astype("float32") % 2, "bad-operand"),
        (lambda k: k.astype("flot32"), "unknown-dtype"),
        (lambda k: arith.add(k, "one"), "bad-operand"),
    ],
)
def test_bad_operands_are_refused_at_the_callers_line(build, code):
    with pytest.raises(DiagnosticError) as caught:
        build(Var("k", INT32))
    (found,) = caught.value.diagnostics
    assert (found.code, found.span.source_name.name) == (code, __file__)
