"""Wrong Relax programs are refused once, at the text that is wrong."""

import pytest

from irloom.script import DiagnosticError, DiagnosticWarning, parse

WRONG = [
    ("y: R.Tensor((3, 5)) = R.exp(k)", "type-mismatch", "y: R.Tensor((3, 5)) = R.exp(k)"),
    ("y: R.Shape = x", "type-mismatch", "y: R.Shape = x"),
    ("y: R.Tensor", "unsupported", "y: R.Tensor"),
    ("y: 3 = x", "bad-annotation", "3"),
    ('y: R.Tensor((2,), "flaot32") = x', "unknown-dtype", '"flaot32"'),
    ("y: R.Tensor((2.5,)) = x", "not-an-integer", "2.5"),
    ("y: R.Tensor((2,), ndim=3) = x", "wrong-rank", "3"),
    ('y: R.Tensor((2,), "int8", "cuda") = x', "bad-device", '"cuda"'),
    ("y = R.match_cast(x, R.Shape)", "type-mismatch", "R.match_cast(x, R.Shape)"),
    ("R.exp(x)", "unused-value", "R.exp(x)"),
    ("y = R.shape_of(a)", "not-a-tensor", "a"),
    ("y = t[2]", "bad-index", "2"),
    ("y = a(x)", "bad-call", "a(x)"),
    ("j = T.int64() ; y = R.shape([j])", "undefined-variable", "y = R.shape([j])"),
    ("n = T.int32()", "dtype-mismatch", "n = T.int32()"),
    ("rows = 2 ; y = R.shape([rows])", "bad-shape", "rows"),
    ("y = R.const([[1], [2, 3]])", "bad-constant", "[[1], [2, 3]]"),
    ("y = R.const(2**40)", "out-of-range", "2**40"),
    ('y = R.call_dps_packed("f", x, R.Tensor(ndim=1))', "bad-output", "R.Tensor(ndim=1)"),
    ('y = R.call_tir("f", x, R.Tensor((1,)))', "bad-argument", '"f"'),
    ('y = R.call_dps_packed("f", x, out_sinfo=R.Tensor((1,)))', "old-spelling", "out_sinfo"),
    ('y = R.call_packed("f", sinfo_args=R.Any)', "old-spelling", "R.Any"),
    ('y = R.call_packed("f", ty_args=R.Prim("int64")) + 1', "not-a-name", None),
    ("y = R.call_packed(x)", "bad-argument", "x"),
    ("y = R.device_mesh(0.5, [0])", "bad-argument", "0.5"),
    ("y = I.pyfunc(3)", "bad-definition", "I.pyfunc(3)"),
    ("y = R.gpu()", "old-spelling", "R.gpu"),
    ("y = R.emit_with_type(x)", "not-implemented", "R.emit_with_type"),
    ("R.assert_op(x)", "bad-condition", "x"),
    ("y = R.memory.view(k, [7])", "out-of-range", "R.memory.view(k, [7])"),
    ('R.func_attr({"a": 1}) ; R.func_attr({"a": 2})', "duplicate", '"a"'),
    ("return x ; y = x", "misplaced", "y = x"),
    ("for i in x: pass", "bad-loop", "x"),
    ("if c: y = x", "bad-branch", "if c: y = x"),
    ("if c: y = x ; else: z = x", "bad-branch", "z = x"),
    ("if t: y = x ; else: y = x", "bad-condition", None),
    ("if c: x = -x; y = x ; else: y = x ; return x", "out-of-scope", "x"),
    ("R.output(x)", "misplaced", "R.output(x)"),
    ("with R.dataflow(): R.output(x)", "bad-output", "x"),
    ("with R.dataflow(): y = -x; R.output(y); z = y", "misplaced", "z = y"),
    ("with R.dataflow(): R.print(x)", "impure", "R.print(x)"),
    ("with R.dataflow(): x = -x ; return x", "dataflow-escape", "x"),
    ("with R.dataflow(): y = -x; held = [y] ; z = held[0]", "dataflow-escape", "z = held[0]"),
    ("with R.dataflow(): ;   if c: y = x ;   else: y = x", "misplaced", None),
    (
        "with R.dataflow(): ;   y = -x ;   @R.function ;   def g(): return y",
        "dataflow-escape",
        None,
    ),
    ("@R.function ; def g(v: R.Tensor((3,))): return v ; y = g(k)", "type-mismatch", "k"),
    ("@R.function ; def g(v: R.Tensor((3,))): return v ; y = g(u)", "type-mismatch", "u"),
    ("@R.function ; def g(v: R.Any): return v ; y = g()", "bad-call", "g()"),
    ("@R.function ; def g(v): return v", "missing-annotation", "v"),
    ("@R.function ; def g(): y = x", "missing-return", None),
    ("@T.prim_func ; def g(): T.evaluate(0)", "misplaced", None),
    (" ; ".join(["t = (t, t)"] * 40), "limit-exceeded", "t = (t, t)"),
    ("t = I.meta_var(R.tuple(t, t)) ; " * 40 + "return t", "limit-exceeded", None),
    ("y: R.Tensor = [x, x]", "type-mismatch", "y: R.Tensor = [x, x]"),
    ("y: R.Tensor((None, 4)) = x", "bad-shape", "None"),
    ('y = R.emit_with_ty("relax.sum", x)', "bad-call", None),
    (" ; ".join(["t = (t,)"] * 2000), "limit-exceeded", "t = (t,)"),
]


@pytest.mark.parametrize(("body", "code", "text"), WRONG, ids=[row[0][:60] for row in WRONG])
def test_a_mistake_is_reported_once_where_it_is(body, code, text, function, refusal):
    found = refusal(function(body))
    assert found.code == code
    assert text in (None, found.span.text)


def test_a_mismatch_shows_each_operand_with_its_type_and_definition(function, refusal):
    found = refusal(function("y = R.exp(x) ; z = R.matmul(y, k) ; w = R.exp(z)"))
    assert [(note.message, note.span.text) for note in found.notes] == [
        ('`y` is R.Tensor((n, 4), "float32"), defined here', "y = R.exp(x)"),
        ('`k` is R.Tensor((2, 3), "float32"), defined here', 'k: R.Tensor((2, 3), "float32")'),
    ]


def test_a_dataflow_variable_used_later_says_to_add_it_to_the_outputs(function, refusal):
    found = refusal(function("with R.dataflow(): y = -x; z = -y; R.output(z) ; return z + y"))
    assert (found.span.text, found.notes[0].span.text) == ("y", "y = -x")
    assert found.help == "add `y` to the block's `R.output(...)`"


@pytest.mark.parametrize("call", ["R.print(x)", 'y = R.call_packed("f")'])
def test_an_effect_needs_an_impure_function_or_a_promise(call, function, refusal):
    assert "pure=False" in refusal(function(call, "@R.function")).help
    forced = function(f'R.func_attr({{"relax.force_pure": True}}) ; {call}', "@R.function")
    assert parse(forced).is_pure
    assert parse(function(call, "@R.function(check_well_formed=False)")).is_pure


def test_a_result_that_contradicts_its_annotation_is_a_warning():
    with pytest.warns(DiagnosticWarning, match=r"declared to give R.Tensor\(\(3,\)\)"):
        parsed = parse("@R.function\ndef f(x: R.Tensor((2,))) -> R.Tensor((3,)):\n    return x")
    assert parsed.ret_ty.shape[0].value == 3


MODULE = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def twice(a: T.handle, b: T.handle):
        m = T.int64()
        A = T.match_buffer(a, (m,))
        B = T.match_buffer(b, (m * 2,))
        B[0] = A[0]

    @R.function
    def main(x: R.Tensor((2,), "float32"), y: R.Tensor(("n",), "float32"), u: R.Tensor):
        z = {}
        return z
"""


@pytest.mark.parametrize(
    ("call", "says"),
    [
        ('R.call_tir(Module.twice, x, R.Tensor((5,), "float32"))', 'writes R.Tensor((4,), "float'),
        ('R.call_tir(Module.twice, y, R.Tensor((n,), "float32"))', "writes R.Tensor((n * 2,)"),
        ('R.call_tir(Module.twice, x, R.Tensor((4,), "int8"))', "output 1 is said to be"),
        ('R.call_tir(Module.twice, u, R.Tensor((4,), "float32"))', "argument 1 of `twice`"),
        ('R.call_tir(Module.twice, (x, x), R.Tensor((4,), "float32"))', "2 inputs and 1 output"),
        ("Module.twice(x, y)", "may have effects"),
    ],
)
def test_a_call_of_a_kernel_is_checked_against_it(call, says, refusal):
    found = refusal(MODULE.format(call))
    assert says in found.message
    assert found.span.text == call


@pytest.mark.parametrize(
    "arguments", ["R.shape([n + 1])", "R.shape([2, n]), 'int8', 1", "relative_byte_offset=2"]
)
def test_a_view_that_leaves_its_tensor_for_every_size_is_refused(arguments):
    head = '@R.function\ndef f(x: R.Tensor(("n",), "int16")):\n    n = T.int64()\n'
    parse(f"{head}    return R.memory.view(x, R.shape([n - 1]), relative_byte_offset=2)")
    with pytest.raises(DiagnosticError, match="does not lie within"):
        parse(f"{head}    return R.memory.view(x, {arguments})")


def test_an_in_place_output_must_fit_unless_checks_are_off():
    text = (
        '@R.function\ndef f(x: R.Tensor((2,), "int8")):\n'
        '    return R.call_inplace_packed("g", x, inplace_indices=0, ty_args=R.Tensor((3,)))\n'
    )
    with pytest.raises(DiagnosticError, match="cannot reuse"):
        parse(text)
    assert parse(text, check_well_formed=False).ret_ty.shape[0].value == 3
