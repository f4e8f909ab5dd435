"""
Decoding with a transformer
===========================

A small transformer generates one token at a time, with a cache of keys and values that grows at
each step. Its weights come from a safetensors file, and every step is checked against NumPy.
"""

import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

import irloom
from irloom.runtime import build, load_checkpoint
from irloom.script import relax as R

VOCABULARY, LONGEST, LAYERS, HEADS, FEATURES = 96, 32, 2, 4, 16
WIDTH = HEADS * FEATURES
LAYER = [
    (WIDTH,),
    (3 * WIDTH, WIDTH),
    (WIDTH, WIDTH),
    (WIDTH,),
    (4 * WIDTH, WIDTH),
    (WIDTH, 4 * WIDTH),
]

# %%
# The weights are random, so the tokens mean nothing. They are stored as published models often
# are: in float16, under a prefix.

shapes = {"embedding": (VOCABULARY, WIDTH), "positions": (LONGEST, WIDTH), "norm": (WIDTH,)}
shapes |= {f"layers.{i}.{k}": shape for i in range(LAYERS) for k, shape in enumerate(LAYER)}
random = np.random.default_rng(0)
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "model.safetensors")
    made = {f"model.{name}": random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    save_file({name: array.astype("float16") for name, array in made.items()}, path)
    weights = load_checkpoint(path)

# %%
# ``past``, the length of the cache, is symbolic, so one build serves every step. The loop over the
# layers is plain Python, which runs while the function is parsed. The embedding is used twice,
# once transposed, and is never copied.

past = irloom.dims()


def block(x, keys, values, layer):
    norm1, qkv, out, norm2, up, down = (layer[k] for k in range(len(LAYER)))
    projected = R.linear(R.nn.rms_norm(x, norm1), qkv)
    parts = R.emit(R.split(R.reshape(projected, (1, 1, 3 * HEADS, FEATURES)), 3, axis=2))
    keys = R.emit(R.concat((keys, parts[1]), axis=1))
    values = R.emit(R.concat((values, parts[2]), axis=1))
    mixed = R.nn.attention(parts[0], keys, values)
    x = R.emit(x + R.linear(R.reshape(mixed, (1, WIDTH)), out))
    return x + R.linear(R.nn.silu(R.linear(R.nn.rms_norm(x, norm2), up)), down), keys, values


def blocks(x, cache, layers):
    grown = []
    for i in range(LAYERS):
        x, keys, values = block(R.emit(x), cache[2 * i], cache[2 * i + 1], layers[i])
        grown += keys, values
    return x, tuple(grown)


@R.function
def decode(
    token: R.Tensor((1,), "int64"),
    cache: R.Tuple([R.Tensor((1, past, HEADS, FEATURES), "float32")] * (2 * LAYERS)),
    embedding: R.Tensor((VOCABULARY, WIDTH), "float32"),
    positions: R.Tensor((LONGEST, WIDTH), "float32"),
    layers: R.Tuple([R.Tuple([R.Tensor(shape, "float32") for shape in LAYER])] * LAYERS),
    norm: R.Tensor((WIDTH,), "float32"),
):
    start = R.take(embedding, token, axis=0) + R.take(positions, past, axis=0)
    x, grown = blocks(start, cache, layers)
    return R.linear(R.nn.rms_norm(x, norm), embedding), grown


# %%
# ``bind`` drops the prefix, converts to float32, and fills the nested tuple ``layers`` from
# ``layers.0.0``, ``layers.0.1`` and so on.

model = build(decode).bind(weights, inputs=2, prefix="model", cast=True)

# %%
# The reference has no cache. It runs the whole sequence under a causal mask, in float64.


def reference(tokens):
    w = {name.removeprefix("model."): array.astype("float64") for name, array in weights.items()}

    def normal(x, scale):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale

    x = w["embedding"][tokens] + w["positions"][: len(tokens)]
    for i in range(LAYERS):
        norm1, qkv, out, norm2, up, down = (w[f"layers.{i}.{k}"] for k in range(len(LAYER)))
        q, k, v = (normal(x, norm1) @ qkv.T).reshape(-1, 3, HEADS, FEATURES).transpose(1, 2, 0, 3)
        powers = np.tril(np.exp(q @ k.transpose(0, 2, 1) / np.sqrt(FEATURES)))
        mixed = powers / powers.sum(-1, keepdims=True) @ v
        x = x + mixed.transpose(1, 0, 2).reshape(-1, WIDTH) @ out.T
        hidden = normal(x, norm2) @ up.T
        x = x + hidden / (1 + np.exp(-hidden)) @ down.T
    return normal(x[-1:], w["norm"]) @ w["embedding"].T


tokens = [7]
cache = (np.zeros((1, 0, HEADS, FEATURES), "float32"),) * (2 * LAYERS)
for _ in range(20):
    logits, cache = model(np.array(tokens[-1:]), cache)
    np.testing.assert_allclose(logits, reference(tokens), atol=1e-4)
    tokens.append(int(logits.argmax()))

print("tokens:", *tokens)
print("each array of the cache has shape", cache[0].shape)
