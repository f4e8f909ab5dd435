"""`R.nn`: the layers of neural networks."""

from ...ir.relax.ops.activation import (
    dropout,
    gelu,
    gelu_tanh,
    leakyrelu,
    log_softmax,
    prelu,
    relu,
    relu6,
    selu,
    silu,
    softmax,
    softplus,
)
from ...ir.relax.ops.attention import attention, attention_bias, attention_var_len
from ...ir.relax.ops.convolution import (
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
)
from ...ir.relax.ops.join import pad
from ...ir.relax.ops.loss import cross_entropy_with_logits, nll_loss
from ...ir.relax.ops.normalization import (
    batch_norm,
    group_norm,
    instance_norm,
    layer_norm,
    rms_norm,
)
from ...ir.relax.ops.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from ...ir.relax.ops.shaping import batch_flatten, pixel_shuffle

# fmt: off
__all__ = [
    "adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "attention",
    "attention_bias", "attention_var_len", "avg_pool1d", "avg_pool2d", "avg_pool3d",
    "batch_flatten", "batch_norm", "conv1d", "conv1d_transpose", "conv2d", "conv2d_transpose",
    "conv3d", "conv3d_transpose", "cross_entropy_with_logits", "dropout", "gelu", "gelu_tanh",
    "group_norm", "instance_norm", "layer_norm", "leakyrelu", "log_softmax", "max_pool1d",
    "max_pool2d", "max_pool3d", "nll_loss", "pad", "pixel_shuffle", "prelu", "relu", "relu6",
    "rms_norm", "selu", "silu", "softmax", "softplus",
]
# fmt: on
