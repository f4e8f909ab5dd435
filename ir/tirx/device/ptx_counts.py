"""How many registers an operand such as `b32*v` stands for, given an instruction's modifiers."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import partial

_INPUT_BITS = {"f16": 16, "bf16": 16, "tf32": 32, "e4m3": 8, "e5m2": 8}
_INPUT_BITS |= {"u8": 8, "s8": 8, "u4": 4, "s4": 4, "b1": 1, "f64": 64}


def _numbers(pattern: str, text: str) -> list[int]:
    """The numbers in the first modifiers that fit `pattern`, or just 1 if none does."""
    found = re.search(rf"(?<!\S){pattern}(?!\S)", text)
    return [1] if found is None else list(map(int, found.groups()))


def _repeats(text: str) -> int:
    return _numbers(r"[vx](\d+)", text)[0]


def _matrix(text: str, which: str) -> int:
    """The registers of each thread for "a", "b" or the sums "c". A whole warp shares a matrix."""
    bits = min(_INPUT_BITS[name] for name in text.split() if name in _INPUT_BITS)
    rows, depth = _numbers(r"m(\d+)n8k(\d+)", text)
    threads = 8 if (rows, bits) == (8, 16) else 32  # Such a warp computes four products at once.
    if which == "c":
        return rows * 8 // threads
    return (rows if which == "a" else 8) * depth * bits // max(bits, 32) // threads


def _sparse(text: str, bits_of: Callable[[int, int, int, int], float]) -> int:
    element, index, kept, of = _numbers(r"b(\d+) b(\d) sp::(\d):(\d+)", text)
    return math.ceil(_repeats(text) * bits_of(element, index, kept, of) / 32)


COUNTS: dict[str, Callable[[str], int]] = {
    "": lambda text: 1,
    "2": lambda text: 2,
    "4": lambda text: 4,
    # As `.v4` or `.x4` says, and twice that.
    "v": _repeats,
    "w": lambda text: 2 * _repeats(text),
    # The matrices of `mma`, its sums packed in halves, and what `ldmatrix` loads.
    **{which: partial(_matrix, which=which) for which in "abc"},
    "p": lambda text: _matrix(text, "c") // 2,
    "m": lambda text: _repeats(text) * (2 if "m16n16" in text else 1),
    # The sums of `wgmma`, of 32 bits or packed in halves.
    "n": lambda text: _numbers(r"m64n(\d+)k\d+", text)[0] // 2,
    "h": lambda text: _numbers(r"m64n(\d+)k\d+", text)[0] // 4,
    # The coordinates of a tensor copy. Gathering or scattering takes a column and four rows.
    "d": lambda text: 5 if "tile::" in text else _numbers(r"(\d)d", text)[0],
    # What `tcgen05.ld` loads, and the mask of the lanes that `tcgen05.mma` leaves alone.
    "t": lambda text: _repeats(text) * max(_numbers(r"16x(\d+)b", text)[0] // 64, 1),
    "g": lambda text: 4 * _numbers(r"cta_group::(\d)", text)[0],
    # The indices that compressing makes; the dense, index and kept registers of decompressing.
    "i": lambda text: _sparse(text, lambda element, index, kept, of: 32 * index / element),
    "D": lambda text: _sparse(text, lambda element, index, kept, of: of * element),
    "I": lambda text: _sparse(text, lambda element, index, kept, of: kept * index),
    "K": lambda text: _sparse(text, lambda element, index, kept, of: kept * element),
}
"""By the letter after the star. Each takes the modifiers, with spaces between them."""
