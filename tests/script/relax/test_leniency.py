"""Mistakes that TVM reads in silence parse here too, with a warning."""

import pytest

from irloom.script import DiagnosticWarning, parse

DEVICES = """
@I.ir_module
class Module:
    I.module_global_infos({{"vdevice": [I.vdevice("llvm")]}})
    @T.prim_func(s_tir=True)
    def fill(A: T.Buffer((4,), "float32"), b: T.handle):
        n = T.int64()
        B = T.match_buffer(b, (n, 2))
        B[0, 0] = A[0]
    @R.function
    def main(x: R.Tensor((4,), "float32"), u: R.Tensor((4,))):
        {}
        return x
"""


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('y: R.Tensor((5,), "float32", "llvm") = R.add(x, x)', "type-mismatch"),
        ('y: R.Tensor((5,), "float32") = R.add(u, u)', "type-mismatch"),
        ('y: R.Tensor((4,), "float32", "cuda") = R.add(x, x)', "bad-device"),
        ('y = R.call_tir(Module.fill, (x,), R.Tensor((4, 3), "float32"))', "type-mismatch"),
        ("y = R.match_cast(x, R.Tensor(ndim=2))", "type-mismatch"),
        ("y = R.match_cast(R.tuple(x, x), R.Tuple(R.Tensor, R.Tensor((5,))))", "type-mismatch"),
        ('y = R.grad.nll_loss_backward(x, x, u, reduction="median")', "bad-argument"),
    ],
)
def test_what_tvm_overlooks_is_a_warning_at_its_line(line, code, tvm):
    text = DEVICES.format(line)
    tvm.script.from_source(text)
    with pytest.warns(DiagnosticWarning) as caught:
        parse(text)
    found = [warning.message.diagnostics[0] for warning in caught]
    assert [(each.code, each.span.line) for each in found] == [(code, 12)]
