"""Softmax, normalisation and means over the last axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ....ir.expr import Call
from .writer import ZERO, Buffer, Recipe, Term, Writer, product, shapes_of

_LANES = 16
"""The back end never reorders a sum, so one is written as this many partial sums."""


def _reduced(
    writer: Writer, op: str, start: float, length: Term, element: Callable[[Term], Term]
) -> Term:
    """`element` is called in a loop, for each position in a row, and may store."""
    total = writer.let(writer.zero.like(start))
    blocks = length.binary("div", _LANES)
    if blocks.constant != 0:
        parts = writer.scratch([ZERO + _LANES])
        with writer.loops([_LANES], "vectorized") as (lane,):
            parts[lane] = start
        with writer.loops([blocks]) as (block,), writer.loops([_LANES], "vectorized") as (lane,):
            parts[lane] = parts[lane].binary(op, element(block * _LANES + lane))
        values = [parts[lane] for lane in range(_LANES)]
        while half := len(values) // 2:
            values = [a.binary(op, b) for a, b in zip(values[:half], values[half:], strict=True)]
        writer.update(total, values[0])
    with writer.loops([length - blocks * _LANES]) as (rest,):
        writer.update(total, total.binary(op, element(blocks * _LANES + rest)))
    return total


def _mean(writer: Writer, length: Term, element: Callable[[Term], Term]) -> Term:
    return writer.let(_reduced(writer, "add", 0, length, element) / length.cast(writer.dtype))


def _square(x: Term) -> Term:
    return x * x


def write_mean(writer: Writer, x: Buffer, result: Buffer, first: int) -> None:
    """The mean over the axes from `first` on."""
    length = product(x.shape[first:])
    with writer.loops([product(x.shape[:first])]) as (row,):
        result[row] = _mean(writer, length, lambda k: x[row * length + k])


def _write_softmax(writer: Writer, x: Buffer, result: Buffer) -> None:
    length = x.shape[-1]
    with writer.loops([product(x.shape[:-1])]) as (row,):
        start = row * length
        # A NaN may be lost here, but reaches the whole row through the sum.
        peak = _reduced(writer, "max", -math.inf, length, lambda k: x[start + k])

        def power(k: Term) -> Term:
            result[start + k] = value = writer.let((x[start + k] - peak).apply("exp"))
            return value

        total = _reduced(writer, "add", 0, length, power)
        with writer.loops([length]) as (k,):
            result[start + k] = result[start + k] / total


def _write_norm(writer: Writer, x: Buffer, gamma: Buffer, *parts: Any) -> None:
    """Only a layer norm has `beta`, and only it subtracts the mean."""
    *beta, result, epsilon, scale, center = parts
    length = product(gamma.shape)
    with writer.loops([product(x.shape[: -len(gamma.shape)])]) as (row,):
        start = row * length
        mean = _mean(writer, length, lambda k: x[start + k]) if beta else writer.zero
        variance = _mean(writer, length, lambda k: _square(x[start + k] - mean))
        deviation = writer.let((variance + epsilon).apply("sqrt"))
        with writer.loops([length]) as (k,):
            value = (x[start + k] - mean) / deviation
            value = value * gamma[k] if scale else value
            result[start + k] = value + beta[0][k] if center else value


def _are_last(axes: Sequence[int], rank: int) -> bool:
    wanted = range(rank - len(axes), rank)
    return 0 < len(axes) <= rank and [axis % rank for axis in axes] == list(wanted)


def softmax_recipe(call: Call) -> Recipe | None:
    shapes = shapes_of(call.args, call)
    if not shapes or shapes[0] != shapes[1] or not _are_last([call.attrs["axis"]], len(shapes[0])):
        return None
    return Recipe(_write_softmax, call.ty.dtype, shapes, ())


def norm_recipe(call: Call) -> Recipe | None:
    shapes, attrs = shapes_of(call.args, call), call.attrs
    if not shapes or not _are_last(attrs["axes"], len(shapes[0])):
        return None
    data, *parameters, result = shapes
    if result != data or any(shape != data[-len(attrs["axes"]) :] for shape in parameters):
        return None
    details = attrs["epsilon"], attrs.get("scale", True), attrs.get("center", False)
    return Recipe(_write_norm, call.ty.dtype, shapes, details)
