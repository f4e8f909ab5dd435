"""`R.grad`: gradients of operators, and marks for differentiation."""

from ...ir.relax.ops.gather import take_backward
from ...ir.relax.ops.loss import nll_loss_backward
from ...ir.relax.ops.pooling import avg_pool2d_backward, max_pool2d_backward
from ...ir.relax.structural import end_checkpoint, no_grad, start_checkpoint

# fmt: off
__all__ = [
    "avg_pool2d_backward", "end_checkpoint", "max_pool2d_backward", "nll_loss_backward", "no_grad",
    "start_checkpoint", "take_backward",
]
# fmt: on
