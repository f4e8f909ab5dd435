"""The operators of Relax that call, allocate or have effects, and so have no NumPy meaning."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...ir.expr import OPS, Call, Tuple, TupleType
from ...ir.relax import calls, memory, ops, structural  # noqa: F401  (`ops` fills `OPS`)
from ...ir.site import Place
from ...ir.types import PrimType
from ..errors import located
from .in_place import INPUTS
from .values import Scalars, Scope, contiguous, converted, dtype_of


class Graphs(Protocol):
    """What these operators need from the interpreter."""

    scalars: Scalars
    filling: dict[tuple[str, int], Any]

    def extern(self, name: str, at: Place) -> Callable[..., Any]: ...

    def call_out(self, callee: Callable[..., Any], args: Sequence[Any], at: Call) -> Any: ...


Meaning = Callable[[Graphs, Call, list[Any], Scope], Any]


class Invoke(NamedTuple):
    """What a meaning returns to have `callee` called, without deepening Python's stack."""

    callee: Any
    args: Sequence[object]


@dataclass(eq=False)
class Partial:
    """A closure: `callee`, with its last arguments fixed."""

    callee: Any
    last: tuple[object, ...]

    def __call__(self, *args: Any) -> Any:
        return self.callee(*args, *self.last)


def _zeros(shape: tuple[int, ...], dtype: PrimType, at: Call) -> Any:
    return np.zeros(shape, dtype_of(dtype, at))


def _with_outputs(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> Any:
    callee, inputs = values[0], list(converted(values[1], contiguous))
    types = calls.output_types(call)
    outputs, fresh = [], []
    for ty, index in zip(
        types, call.attrs.get("inplace_indices") or [-1] * len(types), strict=True
    ):
        if index < 0:
            fresh.append(_zeros(graphs.scalars.shape(ty.shape, scope), ty.dtype, call))
        else:
            inputs[index] = scope[INPUTS].updatable(values[1][index], call)
        outputs.append(fresh[-1] if index < 0 else inputs[index])
    callee = graphs.filling.get((getattr(call.args[0], "name_hint", ""), len(inputs)), callee)
    graphs.call_out(callee, [*inputs, *fresh], call)
    return tuple(outputs) if type(call.ty_args[0]) is TupleType else outputs[0]


def _call_python(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> Invoke:
    """A lone tuple that is written in the call lists the arguments, as it does in `call_tir`."""
    written: Any = getattr(call.args[1], "fields", ())
    is_listed = len(written) == 1 and type(written[0]) is Tuple
    return Invoke(graphs.extern(values[0], call), values[1][0] if is_listed else values[1])


def _in_place(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> Invoke:
    reused, updatable = call.attrs["inplace_indices"], scope[INPUTS].updatable
    args = [updatable(x, call) if k in reused else x for k, x in enumerate(values[1:])]
    return Invoke(values[0], args)


def _formatted(template: str, values: list[Any]) -> str:
    """Only `{}` is special: `str.format` would let an untrusted template read attributes."""
    pieces, shown = template.split("{}"), [str(value) for value in values]
    if len(pieces) != len(values) + 1:
        return " ".join([template, *shown] if template else shown)
    return "".join(piece + text for piece, text in zip(pieces, [*shown, ""], strict=True))


def _print(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> tuple[()]:
    print(_formatted(values[0], values[1:]))
    return ()


def _assert(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> tuple[()]:
    if not values[0]:
        message = _formatted(values[1], values[2:]) or "assertion failed"
        raise located(AssertionError, message, call)
    return ()


def _tensor_in(
    storage: object, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], at: Call
) -> Any:
    raw = contiguous(storage).reshape(-1).view(np.uint8)
    end = offset + math.prod(shape) * dtype.itemsize
    if not 0 <= offset <= end <= raw.size or min(shape, default=0) < 0:
        message = f"bytes {offset} to {end} are not within a storage of {raw.size} bytes"
        raise located(IndexError, message, at)
    return raw[offset:end].view(dtype).reshape(shape)


def _place_tensor(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> Any:
    storage, offset, shape, dtype = values[:4]
    return _tensor_in(storage, offset, shape, dtype_of(dtype, call), call)


def _view(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> Any:
    data, shape, dtype, offset = values
    shape = data.shape if type(call.args[1].ty) is TupleType else shape
    element = dtype_of(dtype, call) if isinstance(dtype, PrimType) else data.dtype
    return _tensor_in(data, offset or 0, shape, element, call)


def _nothing(graphs: Graphs, call: Call, values: list[Any], scope: Scope) -> tuple[()]:
    return ()


MEANINGS: dict[Any, Meaning] = {
    **dict.fromkeys(
        (calls.CALL_TIR, calls.CALL_TIR_INPLACE, calls.CALL_TIR_WITH_GRAD, calls.CALL_DPS_PACKED),
        _with_outputs,
    ),
    **dict.fromkeys(
        (calls.INVOKE_CLOSURE, calls.INVOKE_PURE_CLOSURE),
        lambda graphs, call, values, scope: Invoke(*values),
    ),
    **dict.fromkeys((memory.KILL_STORAGE, memory.KILL_TENSOR, memory.KILL_OBJECT), _nothing),
    **dict.fromkeys((memory.MEMORY_ALLOC_TENSOR, memory.VM_ALLOC_TENSOR), _place_tensor),
    calls.CALL_PY_FUNC: _call_python,
    calls.CALL_PURE_PACKED: lambda graphs, call, values, scope: Invoke(values[0], values[1:]),
    calls.CALL_INPLACE_PACKED: _in_place,
    calls.MAKE_CLOSURE: lambda graphs, call, values, scope: Partial(*values),
    structural.PRINT: _print,
    structural.ASSERT_OP: _assert,
    memory.ALLOC_TENSOR: lambda graphs, call, values, scope: _zeros(values[0], values[1], call),
    memory.MEMORY_ALLOC_STORAGE: lambda graphs, call, values, scope: np.zeros(values[0], np.uint8),
    memory.VM_ALLOC_STORAGE: lambda graphs, call, values, scope: _zeros(values[0], values[2], call),
    memory.VIEW: _view,
    memory.CALL_TIR_DYN: lambda graphs, call, values, scope: Invoke(
        values[0], (*values[1][:-1], *values[1][-1])
    ),
}

LEGALIZED: dict[str, Any] = {
    f"relax.run.{name}": OPS[f"relax.{name}"]
    for name in ("assert_op", "print", "unique", "nonzero", "shape_to_tensor")
} | {"vm.builtin.tensor_to_shape": structural.TENSOR_TO_SHAPE}
"""By name, the external functions that TVM's passes call in place of these operators."""
