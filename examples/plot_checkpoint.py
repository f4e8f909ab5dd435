"""
Running a PyTorch checkpoint
============================

Read an MLP's weights without PyTorch, bind them to a Relax function by name, and run it.
"""

from pathlib import Path

import numpy as np

from irloom.runtime import build, load_checkpoint
from irloom.script import DiagnosticError
from irloom.script import relax as R

# %%
# ``mlp.pt`` lies beside this example. It is the ``state_dict()`` of two untrained ``nn.Linear``
# layers, as ``torch.save`` wrote it.

folder = Path(globals().get("__file__", "plot_checkpoint.py")).parent
weights = load_checkpoint(folder / "mlp.pt")
for key, array in weights.items():
    print(f"{key:<10} {array.dtype} {array.shape}")

# %%
# The parameter ``fc1_weight`` takes the entry ``"fc1.weight"``, and so on.


@R.function
def mlp(
    x: R.Tensor(("batch", 8), "float32"),
    fc1_weight: R.Tensor((16, 8), "float32"),
    fc1_bias: R.Tensor((16,), "float32"),
    fc2_weight: R.Tensor((3, 16), "float32"),
    fc2_bias: R.Tensor((3,), "float32"),
):
    hidden = R.nn.relu(R.linear(x, fc1_weight, fc1_bias))
    return R.linear(hidden, fc2_weight, fc2_bias)


built = build(mlp)
model = built["main"].bind(weights)

x = np.random.default_rng(0).normal(size=(4, 8)).astype("float32")
hidden = np.maximum(x @ weights["fc1.weight"].T + weights["fc1.bias"], 0)
expected = hidden @ weights["fc2.weight"].T + weights["fc2.bias"]
np.testing.assert_allclose(model(x), expected, rtol=1e-5, atol=1e-6)
print(model(x))

# %%
# A weight that is missing or misshapen is reported at its parameter.

try:
    built["main"].bind({**weights, "fc2.weight": weights["fc2.weight"].T})
except DiagnosticError as error:
    print(error)
