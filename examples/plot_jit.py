"""
Ordinary functions, run natively
================================

``irloom.jit`` gives what the plain function would. See it recompile when a global changes, run
around a statement that it cannot capture, and explain both.
"""

import warnings

import numpy as np

import irloom

DECAY = 0.5


def blend(old, new):
    return DECAY * old + (1 - DECAY) * new


@irloom.jit
def smooth(values):
    out = np.empty(len(values), values.dtype)
    level = 0
    for i in range(len(values)):
        level = blend(level, values[i])
        out[i] = level
    return out


values = np.array([8, 0, 0, 8], np.float32)
print(smooth(values))

# %%
# A changed global is never stale: the next call compiles again.

DECAY = 0.75
print(smooth(values))
assert np.array_equal(smooth(values), smooth.__wrapped__(values))
print(smooth.explain())

# %%
# ``print`` cannot be captured. It runs in Python, between two loops that run natively, and a
# warning points at it once.


@irloom.jit
def normalize(values):
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    print("dividing by", total)
    for i in range(len(values)):
        values[i] /= total
    return values


with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print(normalize(values))
print(caught[0].message)
print(normalize.explain())

# %%
# Arithmetic on whole arrays is fused into one loop. Where native code cannot go on, as when an
# ``int`` passes 64 bits, Python takes over at that statement.


@irloom.jit
def compound(balances, years):
    factor = 1
    for _ in range(years):
        balances[1:] = 0.5 * (balances[1:] + balances[:-1])
        factor *= 1000
    return factor, balances.sum()


print(compound(np.arange(4.0), 3), compound(np.arange(4.0), 9))
print(compound.explain())

# %%
# The IR spells out each check that Python would make. The compiler drops those that it can prove.


@irloom.jit
def ratio(values, i, n):
    return values[i] * (1.0 / n)


print(ratio.ir(np.ones(4), 0, 2))
