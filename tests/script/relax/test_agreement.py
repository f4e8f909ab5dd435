"""Valid programs mean what they mean in TVM. The print states every inferred type."""

from pathlib import Path

import pytest

FOLDER = Path(__file__).with_name("programs")
BODIES = (FOLDER / "bodies.txt").read_text().splitlines()
PROGRAMS = sorted(FOLDER.glob("*.tvmscript"))


@pytest.mark.parametrize("body", BODIES)
def test_statements_mean_what_they_do_in_tvm(body, function, agrees_with_tvm):
    agrees_with_tvm(function(body))


def test_a_return_inside_a_dataflow_block_takes_its_operands_out(agrees_with_tvm):
    agrees_with_tvm(
        "@R.function\ndef f(x: R.Tensor):\n  with R.dataflow():\n    y = -x\n    return R.abs(y)"
    )


@pytest.mark.parametrize(
    "signature",
    [
        '(x: R.Tensor((2,), "float32")) -> R.Tensor(ndim=1)',
        '(x: R.Tensor) -> R.Tensor((3,), "float32")',
        '(x: R.Tensor(("n * 2", "T.max(n, 3)")), y: R.Shape(["n"])) -> R.Tensor(("n + n", 3))',
        '(x: R.Tensor(("n + 1",)), y: R.Tuple(R.Tensor(("n",)), R.Prim("bool"), R.Tuple))',
        '(n: R.Prim("int64"), x: R.Tensor(("n",)))',
        "(n: T.int64, x: R.Tensor((n, n + 1)))",
        '(x: R.Tensor("int8"), y: R.Tensor(R.shape([2])), z: R.Tensor([T.int64(2**40)]))',
        '(x: R.Callable((R.Tensor(("n",)),), R.Tensor(("n",))), y: R.Callable(R.Tensor, R.Any))',
        "(x: R.Callable, y: R.Callable(ret=R.Tensor, purity=True), z: R.Callable([], R.Any))",
        "(x: R.Object, y: R.Shape, z: R.Shape([]), w: R.Tensor(()))",
        '(x: R.Tensor(("_", "T", "x_1")))',
    ],
)
def test_signatures_mean_what_they_do_in_tvm(signature, agrees_with_tvm):
    agrees_with_tvm(f"@R.function(private=True)\ndef f{signature}:\n    return x")


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_modules_mean_what_they_do_in_tvm(path, agrees_with_tvm):
    agrees_with_tvm(path.read_text())
