"""Print, then parse, for IR that no parser folded and whose names no parser checked."""

import keyword

from hypothesis import given, settings
from hypothesis import strategies as st

from irloom.ir import Call, FloatImm, IntImm, IRModule, StringImm, Var
from irloom.ir.data import Attrs
from irloom.ir.expr import OPS
from irloom.ir.numbers import scalar
from irloom.ir.tirx import nodes, ops
from irloom.ir.types import BOOL, FLOAT32, FLOAT64, INT32, INT64, prim_type

INTEGERS = [INT32, INT64, prim_type("uint8")]
TYPES = [*INTEGERS, FLOAT32, FLOAT64, BOOL]
NAMES = st.one_of(
    st.sampled_from(
        ["", "_", "i", "i", "i_1", "T", "I", "range", "Module", "float", "1st", "ﬁ", "fi"]
    ),
    st.sampled_from(keyword.kwlist),
    st.text(max_size=3),
)
ARITHMETIC = [scalar.Add, scalar.Sub, scalar.Mul, scalar.Div, scalar.Min, scalar.Max]
BITWISE = [scalar.BitwiseAnd, scalar.BitwiseOr, scalar.BitwiseXor, scalar.LShift, scalar.RShift]
ON_INTEGERS = [*ARITHMETIC, *BITWISE, scalar.Mod, scalar.FloorDiv, scalar.FloorMod]
COMPARISONS = [scalar.EQ, scalar.NE, scalar.LT, scalar.LE, scalar.GT, scalar.GE]


def constant(draw, ty):
    if ty.is_float:
        edges = st.sampled_from([0.0, -0.0, 1.0, float("nan"), float("-inf"), 0.1])
        return FloatImm(draw(edges | st.floats(width=ty.bits)), ty)
    low = -(1 << ty.bits - 1) if ty.kind == "int" else 0
    high = 1 if ty is BOOL else low + (1 << ty.bits) - 1
    return IntImm(draw(st.sampled_from([0, 1, low, high]) | st.integers(low, high)), ty)


def value(draw, ty, scope, depth=3):
    def pick(options):
        return draw(st.sampled_from(options))

    def operand(of=ty):
        return value(draw, of, scope, depth - 1)

    form = pick(["constant", "name", *(["binary"] * 3 + ["unary", "cast", "choice"]) * bool(depth)])
    known = [variable for variable in scope if variable.dtype == ty.dtype]
    if form == "name" and known:
        chosen = pick(known)
        is_scalar = isinstance(chosen, nodes.Buffer)
        return nodes.TensorLoad(chosen, (IntImm(0, INT32),), ty) if is_scalar else chosen
    if form == "binary" and ty is BOOL:
        cls = pick([scalar.And, scalar.Or, *COMPARISONS])
        of = pick(TYPES) if cls in COMPARISONS else BOOL
        return cls(operand(of), operand(of), BOOL)
    if form == "binary":
        return pick(ARITHMETIC if ty.is_float else ON_INTEGERS)(operand(), operand(), ty)
    if form == "unary" and ty.is_float:
        return pick([OPS[f"tirx.{name}"] for name in ("exp", "floor", "fabs")])(operand())
    if form == "unary":
        return (scalar.Not if ty is BOOL else scalar.BitwiseNot)(operand(), ty)
    if form == "cast":
        return scalar.Cast(operand(pick(TYPES)), ty)
    if form == "choice":
        parts = operand(BOOL), operand(), operand()
        return pick([scalar.Select(*parts, ty), Call(scalar.IF_THEN_ELSE, parts, ty)])
    return constant(draw, ty)


def body(draw, scope, depth=2):
    scope, statements = list(scope), []
    for _ in range(draw(st.integers(1, 3))):
        form = draw(st.sampled_from(["bind", "scalar", "text", *["loop", "if"] * bool(depth)]))
        ty = draw(st.sampled_from(TYPES))
        if form == "bind":
            statements.append(nodes.Bind(value(draw, ty, scope), Var(draw(NAMES), ty)))
            scope.append(statements[-1].var)
        elif form == "scalar":
            zero, one = IntImm(0, INT32), IntImm(1, INT32)
            cell = nodes.Buffer(
                draw(NAMES), nodes.BufferType((one,), ty, zero, (), "local", "default")
            )
            scope.append(cell)
            statements += (
                nodes.AllocBuffer(cell),
                nodes.BufferStore(cell, (zero,), value(draw, ty, scope)),
            )
        elif form == "text":
            statements.append(nodes.Evaluate(ops.CALL_EXTERN(StringImm(draw(st.text())), ty=ty)))
        elif form == "loop":
            counter = Var(draw(NAMES), INT32)
            start, extent = IntImm(draw(st.integers(0, 1)), INT32), value(draw, INT32, scope, 1)
            statements.append(
                nodes.For(start, extent, counter, body(draw, [*scope, counter], depth - 1))
            )
        else:
            branches = [body(draw, scope, depth - 1) for _ in range(draw(st.integers(1, 2)))]
            statements.append(nodes.IfThenElse(value(draw, BOOL, scope), *branches))
    return statements[0] if len(statements) == 1 else nodes.SeqStmt(tuple(statements))


@st.composite
def modules(draw):
    params = tuple(Var(draw(NAMES), ty) for ty in TYPES)
    note = draw(st.text() | st.floats() | st.integers(-(2**63), 2**63 - 1) | st.booleans())
    attrs = Attrs({"global_symbol": draw(NAMES), f"key {draw(st.text())}": note})
    return IRModule(Attrs(main=nodes.PrimFunc(params, None, attrs, body(draw, params))))


@settings(max_examples=120)
@given(modules())
def test_any_program_parses_back_from_its_print(round_trip, module):
    round_trip(module)
