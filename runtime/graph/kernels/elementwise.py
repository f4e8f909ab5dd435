"""One loop for a chain of element-wise operators. Each is rounded as it would be alone."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from ....ir.expr import Call, Expr, FloatImm, IntImm, Var
from ....ir.relax.nodes import Constant
from ....ir.relax.op import RelaxOp
from ....ir.relax.types import TensorType
from .writer import Recipe, Term, Writer, is_float_tensor, offset, product, shapes_of


def _logistic(x: Term) -> Term:
    return 1 / ((x * -1).apply("exp") + 1)


def _gelu_tanh(x: Term) -> Term:
    inner = x * math.sqrt(2 / math.pi) * (x * 0.044715 * x + 1)
    return x * 0.5 * (inner.apply("tanh") + 1)


def _math(name: str) -> Callable[[Term], Term]:
    return lambda x: x.apply(name)


_ONE_PASS: dict[str, Callable[..., Term]] = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "maximum": lambda a, b: a.extreme("max", b),
    "minimum": lambda a, b: a.extreme("min", b),
    "negative": lambda x: x * -1,
    "square": lambda x: x * x,
    "abs": _math("fabs"),
    "round": _math("nearbyint"),
    **{name: _math(name) for name in ("sqrt", "exp", "log", "tanh", "floor", "ceil", "trunc")},
}
"""NumPy has a function for each, so one that stands alone is not worth compiling."""
_RULES: dict[str, Callable[..., Term]] = {
    **_ONE_PASS,
    "erf": _math("erf"),
    "rsqrt": lambda x: 1 / x.apply("sqrt"),
    "sigmoid": _logistic,
    "clip": lambda x, low, high: x.extreme("min", high).extreme("max", low),
    "nn.relu": lambda x: x.extreme("max", 0),
    "nn.leakyrelu": lambda x, alpha: (x > 0).choose(x, x * alpha),
    "nn.silu": lambda x: x * _logistic(x),
    "nn.gelu": lambda x: x * 0.5 * ((x * math.sqrt(0.5)).apply("erf") + 1),
    "nn.gelu_tanh": _gelu_tanh,
}


class _Link(NamedTuple):
    """An operand is an index among the kernel's operands and then the earlier links' results,
    or else a number in `float.hex` form, which tells 0.0 from -0.0."""

    rule: str
    operands: tuple[int | str, ...]
    attrs: tuple[tuple[str, Any], ...]


def _number(operand: Any, dtype: object) -> str | None:
    if type(operand) in (FloatImm, IntImm):
        return float(operand.value).hex()
    is_tensor = type(operand) is Constant and is_float_tensor(operand.ty, dtype)
    return float(operand.value.numpy()).hex() if is_tensor and operand.ty.ndim == 0 else None


def _rule(call: Any) -> str:
    name: str = call.op.name.removeprefix("relax.")
    return name


def is_fusible(call: Expr) -> bool:
    if type(call) is not Call or not isinstance(call.op, RelaxOp) or _rule(call) not in _RULES:
        return False
    dtype = call.ty.dtype if type(call.ty) is TensorType else None
    return is_float_tensor(call.ty, dtype) and all(
        is_float_tensor(x.ty, dtype) or _number(x, dtype) is not None for x in call.args
    )


def chain_recipe(chain: Sequence[tuple[Var, Call]]) -> tuple[Recipe, list[Expr]] | None:
    """The kernel for the last of these bindings, and its operands, if it is worth having."""
    last: Any = chain[-1][1]
    if len(chain) == 1 and _rule(last) in _ONE_PASS:
        return None
    dtype, inner = last.ty.dtype, [id(variable) for variable, _ in chain]
    args = [x for _, call in chain for x in call.args]
    operands = {id(x): x for x in args if id(x) not in inner and _number(x, dtype) is None}
    shapes = shapes_of(list(operands.values()), last)
    assert shapes is not None
    for shape in shapes:
        pairs = zip(shape[::-1], shapes[-1][::-1], strict=False)
        if len(shape) > len(shapes[-1]) or any(own not in (1, whole) for own, whole in pairs):
            return None
    keys = [*operands, *inner]
    links = [
        _Link(
            _rule(call),
            tuple([_number(x, dtype) or keys.index(id(x)) for x in call.args]),
            tuple(call.attrs.items()),
        )
        for _, call in chain
    ]
    return Recipe(_write_chain, dtype, shapes, (tuple(links),)), list(operands.values())


def _write_chain(writer: Writer, *parts: Any) -> None:
    *operands, result, links = parts

    def is_read_along(axis: int) -> list[bool]:
        return [len(x.shape) >= -axis and x.shape[axis].constant != 1 for x in operands]

    # Neighbouring axes on which the same operands broadcast make one loop.
    axes = [axis for axis in range(-len(result.shape), 0) if result.shape[axis].constant != 1]
    runs = [(read, [result.shape[k] for k in run]) for read, run in groupby(axes, is_read_along)]
    counts = [product(run) for _, run in runs]
    with writer.loops(counts) as indices:
        values = []
        for position, operand in enumerate(operands):
            own = [k for k, (read, _) in enumerate(runs) if read[position]]
            values.append(operand[offset([indices[k] for k in own], [counts[k] for k in own])])
        for link in links:
            args = [
                values[x] if type(x) is int else writer.zero.like(float.fromhex(x))
                for x in link.operands
            ]
            values.append(writer.let(_RULES[link.rule](*args, **dict(link.attrs))))
        result[offset(indices, counts)] = values[-1]
