"""Old Relax calls are rewritten, and new ones are not."""

import pytest

HEADER = "from tvm.script import relax as R\nMODE = 'reflect'\nFILL = -1.0\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("R.call_tir(f, x, out_sinfo = t)", "R.call_tir(f, x, out_ty = t)"),
        ("R.call_pure_packed(f, sinfo_args=R.Object)", "R.call_pure_packed(f, ty_args=R.Any)"),
        ("R.match_cast(x, struct_info=t)", "R.match_cast(x, ty=t)"),
        ("R.gpu(0)", "R.cuda(0)"),
        ("R.emit_with_sinfo(o, a, sinfo_args=t)", "R.emit_with_ty(o, a, ty_args=t)"),
        ("R.func_ret_struct_info(t)", "R.func_ret_ty(t)"),
        ("R.Tensor((1,), 'void')", "R.Tensor((1,), None)"),
        ("R.nn.conv2d(x, w, out_dtype='void')", "R.nn.conv2d(x, w, out_dtype=None)"),
        ("R.matmul(x, w, out_dtype='')", "R.matmul(x, w, out_dtype=None)"),
        ("R.astype(x, 'e4m3_float8')", "R.astype(x, 'float8_e4m3fn')"),
        ("R.nn.pad(x, w, FILL)", "R.nn.pad(x, w, pad_value=FILL)"),
        ("R.nn.pad(x, w, v, MODE)", "R.nn.pad(x, w, pad_value=v, pad_mode=MODE)"),
        ("R.nn.pad(x, w, R.const(1, 'int8'))", "R.nn.pad(x, w, pad_value=1)"),
        ("R.nn.pad(x, R.const(0), pad_width=w)", "R.nn.pad(x, pad_value=0, pad_width=w)"),
        ("R.nn.pad(x, w, 'constant', R.const(2))", "R.nn.pad(x, w, 'constant', 2)"),
        ("R.layout_transform(x, m, None, [], [])", "R.layout_transform(x, m, None)"),
    ],
)
def test_an_old_call_is_rewritten(old, new, upgraded):
    assert upgraded(f"{HEADER}y = {old}\n") == f"{HEADER}y = {new}\n"


@pytest.mark.parametrize(
    "call",
    [
        "R.nn.pad(x, w, 'constant', 1.0)",
        "R.nn.pad(x, w, MODE)",
        "R.nn.pad(x, w, mode, pad_value=v)",
        "R.call_packed('void', R.str('void'), dtype='void')",
        "R.func_attr({'tir_var_upper_bound': {'n': 4}})",
        "mine(out_sinfo=1, dtype='void')",
    ],
)
def test_other_calls_stay(call, upgraded):
    assert upgraded(f"{HEADER}y = {call}\n") == f"{HEADER}y = {call}\n"


def test_struct_info_is_renamed_only_in_relax_functions(upgraded):
    text = HEADER + "@R.function(pure=False)\ndef f(x):\n    return g(x.{})\nother.struct_info\n"
    assert upgraded(text.format("struct_info")) == text.format("ty")


def test_struct_info_is_renamed_under_an_alias_of_the_decorator(upgraded):
    text = HEADER + "graph = R.function(pure=False)\n@graph\ndef f(x):\n    return g(x.{})\n"
    assert upgraded(text.format("struct_info")) == text.format("ty")
