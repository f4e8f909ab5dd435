"""Relax functions built by irloom, beside plain NumPy and beside TVM compiled for this CPU.

Everything runs on one thread, and times are CPU times. Each result is compared with the peer's.
"""

# ruff: noqa: E402  (the libraries read these variables as they load)
import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TVM_NUM_THREADS"):
    os.environ[variable] = "1"

import importlib.util
import math
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from timing import print_table

from irloom.runtime import build
from irloom.script import parse

Array = np.ndarray[Any, Any]
RANDOM = np.random.default_rng(0)
PAST = 63


def floats(*shape: int, scale: float = 1) -> Array:
    return (RANDOM.standard_normal(shape) * scale).astype("float32")


def function_text(arrays: dict[str, Array], *lines: str, **shapes: str) -> str:
    params = [f'{k}: R.Tensor({shapes.get(k, x.shape)}, "float32")' for k, x in arrays.items()]
    return f"@R.function\ndef main({', '.join(params)}):\n    " + "\n    ".join(lines)


def compare(name: str, ours: Callable[[], Any], peer: Callable[[], Any]) -> list[object]:
    expected = peer()
    expected = expected.numpy() if hasattr(expected, "numpy") else expected
    np.testing.assert_allclose(ours(), expected, rtol=1e-3, atol=1e-4)
    times = {"ours": math.inf, "peer": math.inf}
    for _ in range(5):
        for who, contender in (("ours", ours), ("peer", peer)):
            times[who] = min(times[who], *timeit.repeat(contender, "", time.thread_time, 8, 2))
    times = {who: seconds / 2 for who, seconds in times.items()}
    return [name, times["ours"] * 1e6, times["peer"] * 1e6, times["ours"] / times["peer"]]


def linear(inputs: int, outputs: int) -> list[object]:
    x, w, b = floats(1, inputs), floats(outputs, inputs, scale=0.05), floats(outputs)
    text = function_text({"x": x, "w": w, "b": b}, "return R.linear(x, w, b)")
    model = build(parse(text)).bind({"w": w, "b": b})
    return compare(f"`R.linear`, {inputs} to {outputs}", partial(model, x), lambda: x @ w.T + b)


def numpy_block(x: Array, keys: Array, values: Array, w: dict[str, Array]) -> Array:
    def norm(x: Array) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        deviation = np.sqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
        return centred / deviation * w["gamma"] + w["beta"]

    h = norm(x)
    q, k, v = ((h @ w[name].T).reshape(len(keys), 1, -1) for name in ("wq", "wk", "wv"))
    k, v = np.concatenate((keys, k), 1), np.concatenate((values, v), 1)
    scores = q @ k.transpose(0, 2, 1) * 0.125
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    x = x + (powers / powers.sum(-1, keepdims=True) @ v).reshape(1, -1) @ w["wo"].T
    h = norm(x) @ w["up"].T + w["up_bias"]
    h = 0.5 * h * (1 + np.tanh(0.7978845608 * (h + 0.044715 * h * h * h)))
    return x + h @ w["down"].T + w["down_bias"]


def block(width: int) -> list[object]:
    """One token through a GPT-2 block, with a cache whose length is symbolic."""
    heads = width // 64
    given = {"x": floats(1, width), "keys": floats(heads, PAST, 64)}
    given["values"] = floats(heads, PAST, 64)
    weights = {name: floats(width, width, scale=0.03) for name in ("wq", "wk", "wv", "wo")}
    weights |= {name: floats(width) for name in ("gamma", "beta", "down_bias")}
    weights |= {"up": floats(4 * width, width, scale=0.03), "up_bias": floats(4 * width)}
    weights["down"] = floats(width, 4 * width, scale=0.03)
    text = function_text(
        given | weights,
        "h = R.nn.layer_norm(x, gamma, beta, -1)",
        *(f"{name} = R.reshape(R.linear(h, w{name}), ({heads}, 1, 64))" for name in "qkv"),
        "k = R.permute_dims(R.concat((keys, k), 1), (0, 2, 1))",
        "mixed = R.matmul(R.nn.softmax(R.matmul(q, k) * 0.125), R.concat((values, v), 1))",
        f"x = x + R.linear(R.reshape(mixed, (1, {width})), wo)",
        "h = R.nn.gelu_tanh(R.linear(R.nn.layer_norm(x, gamma, beta, -1), up, up_bias))",
        "return x + R.linear(h, down, down_bias)",
        **dict.fromkeys(("keys", "values"), f'({heads}, "past", 64)'),
    )
    model = build(parse(text)).bind(weights, inputs=3)
    return compare(
        f"Transformer block, width {width}",
        partial(model, *given.values()),
        partial(numpy_block, *given.values(), weights),
    )


def beside_tvm(name: str, call: str, *shapes: tuple[int, ...]) -> list[object]:
    import llvmlite.binding
    import tvm

    arrays = dict(zip("xw", (floats(*shape) for shape in shapes), strict=False))
    text = function_text(arrays, f"return {call}")
    module = tvm.IRModule({"main": tvm.script.from_source(text)})
    target = tvm.target.Target({"kind": "llvm", "mcpu": llvmlite.binding.get_host_cpu_name()})
    machine = tvm.relax.VirtualMachine(tvm.compile(module, target), tvm.cpu())
    theirs = partial(machine["main"], *map(tvm.runtime.tensor, arrays.values()))
    return compare(f"{name}, {shapes[0]}", partial(build(parse(text)), *arrays.values()), theirs)


def depthwise(channels: int, side: int, stride: int) -> tuple[Any, ...]:
    call = f"R.nn.conv2d(x, w, {stride}, 1, groups={channels})"
    return f"Depthwise 3x3, stride {stride}", call, (1, channels, side, side), (channels, 1, 3, 3)


NHWC = 'R.nn.conv2d(x, w, 1, 1, groups=64, data_layout="NHWC", kernel_layout="HWIO")'
OPERATORS: list[tuple[Any, ...]] = [
    depthwise(32, 112, 1),
    depthwise(144, 56, 2),
    depthwise(384, 14, 1),
    ("Depthwise 3x3, NHWC", NHWC, (1, 56, 56, 64), (3, 3, 1, 64)),
    ("`gelu`", "R.nn.gelu(x)", (128, 3072)),
    ("Max pool 3x3, stride 2", "R.nn.max_pool2d(x, 3, 2, 1)", (1, 64, 112, 112)),
    ("Max pool 2x2, stride 2", "R.nn.max_pool2d(x, 2, 2)", (1, 64, 56, 56)),
    ("Average pool 3x3", "R.nn.avg_pool2d(x, 3, 1, 1)", (1, 64, 56, 56)),
    ("Average pool 2x2, stride 2", "R.nn.avg_pool2d(x, 2, 2)", (1, 64, 56, 56)),
    ("Global average pool", "R.nn.adaptive_avg_pool2d(x, 1)", (1, 2048, 7, 7)),
]


def main() -> None:
    rows = [linear(768, 768), linear(1024, 4096), block(128), block(256), block(768)]
    print_table(["At one token", "irloom (µs)", "NumPy (µs)", "÷ NumPy"], rows)
    if importlib.util.find_spec("tvm") and importlib.util.find_spec("llvmlite"):
        rows = [beside_tvm(*operator) for operator in OPERATORS]
        print_table(["Operator", "irloom (µs)", "TVM (µs)", "÷ TVM"], rows)


if __name__ == "__main__":
    main()
