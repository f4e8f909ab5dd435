"""The methods of a buffer give what TVM's give, and refuse a view that would be wrong."""

import pytest

from irloom.ir import assert_structural_equal
from irloom.ir.tirx import layout, steps
from irloom.script import DiagnosticError, parse

HEADER = """@T.prim_func
def f(A: T.Buffer((4, 6)), S: T.Buffer((4, 6), strides=(8, 1)), n: T.int32):
    """
VIEWS = [
    "view(2, 12)",
    "view(-1, 3)",
    'view("uint32")',
    'view("uint8")',
    'view("float64")',
    "local(2, 12)",
    "permute(1, 0)",
    "view(2, 12).permute(1, 0)",
    "sub[n]",
    "sub[1:3]",
    "sub[:, 1]",
    "sub[1, 2:4]",
    "sub[::2]",
    'rearrange("a b -> b a")',
    'rearrange("(p a) b -> p (a b)", p=2)',
]
VALUES = [
    'A.access_ptr("r")',
    'S.access_ptr("rw", offset=n)',
    "A.access_ptr(2, content_lanes=2, extent=3)",
    "A.ptr_to([1, n])",
    'A.vload([1, 2], "float32x2")',
    "S.offset_of([n + 1, 2])[0]",
    "A.byte_offset_of([n, 2])",
    'n.astype("float32")',
]


@pytest.mark.parametrize(
    "line",
    [
        *(f"V = A.{view}" for view in VIEWS),
        *(f"T.evaluate({value})" for value in VALUES),
        "A.vstore([1, 2], T.broadcast(T.float32(1), 2))",
    ],
)
def test_methods_mean_what_they_mean_in_tvm(tvm, line):
    function = parse(HEADER + line)
    assert_structural_equal(parse(function.script()), function)
    tvm.ir.assert_structural_equal(*map(tvm.script.from_source, (function.script(), HEADER + line)))


@pytest.mark.parametrize("s_tir", ["", "(s_tir=True)"])
@pytest.mark.parametrize(
    ("view", "positions"),
    [
        ("sub[:, 1]", [1, 7, 13, 19]),
        ("sub[1::2, 4:]", [10, 11, 22, 23]),
        ("sub[:2, :2].permute(1, 0)", [0, 6, 1, 7]),
        ("view(3, 8).sub[2, 5:]", [21, 22, 23]),
    ],
)
def test_a_view_reaches_the_elements_that_numpy_would(view, positions, s_tir):
    text = HEADER.replace("prim_func", "prim_func" + s_tir) + f"V = A.{view}"
    body = parse(text).body
    ty = getattr(body, "seq", [body])[-1].buffer.ty
    shard, zero = layout.spelled_out(ty.layout, ty.shape).shard, ty.elem_offset * 0
    count = int(steps.product(ty.shape))
    assert [int(ty.elem_offset + steps.offset(shard, zero + k)) for k in range(count)] == positions


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("A.view(-1, 5)", "cannot be split"),
        ("A.view(-1, -1)", "negative"),
        ("S.view(24)", "has strides"),
        ('A.view(8, 3).sub[0].view("float64")', "whole number"),
        ("A.sub[2:5]", "not inside"),
        ("A.sub[-1]", "not inside"),
        ("A.sub[0, 0, 0]", "only 2 dimensions"),
        ("A.permute(0, 0)", "once"),
        ('A.rearrange("a b -> a")', "once on each side"),
        ('A.rearrange("(p a) b -> p a b")', "all but one"),
        ('A.access_ptr("x")', '"rw"'),
        ('A.vload([0, 0], "int32x2")', "holds float32"),
        ('A.with_dtype("int32")', "does not support `with_dtype`"),
    ],
)
def test_a_bad_call_is_refused_on_its_line(line, words):
    with pytest.raises(DiagnosticError) as caught:
        parse(HEADER + f"V = {line}")
    (found,) = caught.value.diagnostics
    assert words in found.message
    assert found.span.line == 3
