"""Operators give views where they can, and no program can tell."""

import tracemalloc

import numpy as np
import pytest

V = 'R.Tensor((4,), "float32")'
MODULE = f"""
@I.ir_module
class M:
    @T.prim_func(private=True)
    def double(X: T.Buffer((4,))):
        for i in range(4):
            X[i] *= 2

    @T.prim_func(private=True)
    def move(X: T.Buffer((4,)), Y: T.Buffer((4,))):
        for i in range(4):
            Y[i] = X[i]
            X[i] = 0

    @R.function(private=True)
    def doubled(x: {V}) -> {V}:
        return R.call_tir_inplace(M.double, (x,), 0, {V})

    @R.function(pure=False)
    def main(x: {V}):
        BODY
"""
VIEWS = [
    "R.reshape(x, (4,))",
    "R.strided_slice(x, [0], [0], [4])",
    "R.split(R.flatten(x), [4])[0]",
    "R.match_cast(R.squeeze(R.expand_dims(x, 0)), R.Tensor((4,), 'float32'))",
    "R.grad.no_grad(R.nn.dropout(x)[0])",
    "R.nn.relu(x)",
]
WRITES = [
    f"w = R.call_tir_inplace(M.double, (TARGET,), 0, {V})",
    f"w = R.call_tir(M.move, (TARGET,), {V})",
    "w = M.doubled(TARGET)",
    'R.call_packed("clear", TARGET, ty_args=R.Tuple())',
]


@pytest.fixture
def main(make):
    def made(*lines):
        text = MODULE.replace("BODY", "\n        ".join(lines))
        return make(text, externs={"clear": lambda array: array.fill(0)})["main"]

    return made


@pytest.mark.parametrize(("write", "view"), list(zip(WRITES * 2, VIEWS, strict=False)))
def test_a_write_to_a_tensor_does_not_reach_what_was_made_of_it(main, write, view):
    x = np.ones(4, "float32")
    result = main(f"v = {view}", write.replace("TARGET", "x"), "return v + v")(x)
    assert result.tolist() == [2] * 4 and x[0] != 1


@pytest.mark.parametrize(("write", "view"), list(zip(WRITES[::-1] * 2, VIEWS, strict=False)))
def test_a_write_to_a_view_does_not_reach_its_source(main, write, view):
    x = np.ones(4, "float32")
    assert main(f"v = {view}", write.replace("TARGET", "v"), "return v")(x)[0] != 1
    assert x.tolist() == [1] * 4


@pytest.mark.parametrize("view", VIEWS)
def test_results_share_no_memory(main, view):
    x = np.ones(4, "float32")
    first, (second,) = main(f"x = {view}", f"return (x, ({view},))")(x)
    assert not any(np.shares_memory(*pair) for pair in [(x, first), (x, second), (first, second)])


def test_a_local_function_keeps_what_a_view_held(main):
    x = np.ones(4, "float32")
    later = main(f"v = {VIEWS[0]}", "@R.function", "def f():", "    return v + v", "return f")(x)
    x[:] = 0
    assert later().tolist() == [2] * 4


def test_weights_are_not_copied_to_be_sliced_reshaped_or_transposed(make):
    model = make("""
@R.function
def main(ids: R.Tensor(("n",), "int64"), table: R.Tensor((2, 512, 256), "float32")):
    tied = R.reshape(R.split(table, 2)[0], (512, 256))
    return R.linear(R.take(tied, ids, 0), R.strided_slice(tied, [0], [0], [500]))
""")
    table = np.arange(2 * 512 * 256, dtype="float32").reshape(2, 512, 256) % 7
    bound, ids = model.bind({"table": table}), np.array([3])
    bound(ids)
    tracemalloc.start()
    result = bound(ids)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (result == table[0, ids] @ table[0, :500].T).all()
    assert peak < table.nbytes / 20
