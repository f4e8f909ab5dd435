"""Calls from a kernel to another kernel, or to a function that the user supplies."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...ir.display.diagnostics import error, plural
from ...ir.expr import Call, StringImm
from ...ir.numbers.convert import wrap
from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.tasks import Task
from ...ir.tirx.nodes import BufferType, Evaluate, PrimFunc
from ...ir.types import INT64, VOID, PointerType, PrimType
from ..arguments import as_scalar
from ..core import builders
from ..core import nodes as core
from ..core.builders import ONE, binary, cast, constant
from ..core.nodes import Expr, Local, Memory
from ..errors import cannot_run, failure, located, unknown_extern
from . import buffers, watching
from .arithmetic import convert
from .context import Context, Pointer, Tensor, carrier, element_type

DEEPEST_CALL = 200
"""Calls between kernels nest no deeper, so that a runaway recursion cannot overflow the stack."""


def call_named(context: Context, node: Call) -> Task[Any]:
    name, *args = node.args
    if not isinstance(name, StringImm):
        raise cannot_run("a call of a function whose name is not a constant", node)
    function = context.linker.externs.get(name.value)
    if function is not None:
        return _call_python(context, node, name.value, function, args)
    if name.value in context.linker.kernels:
        return call_kernel(context, node, name.value, args)
    raise unknown_extern(name.value, context.linker.externs, node)


def call_kernel(context: Context, node: Call, name: str, args: Sequence[Any]) -> Task[Any]:
    callee: PrimFunc | None = context.linker.kernels.get(name)
    if callee is None:
        raise error("undefined-name", f"there is no kernel called `{name}` to call", at=node).help(
            "build the whole module, not one function of it"
        )
    if len(args) != len(callee.params):
        wanted = plural(len(callee.params), "argument")
        raise error("bad-call", f"`{name}` takes {wanted}, not {len(args)}", at=node)
    values = yield from context.operands(args)
    fail = failure(RecursionError, node, f"kernels call each other over {DEEPEST_CALL} deep")
    shallow = binary("lt", context.depth, constant(DEEPEST_CALL))
    context.guard(shallow, "calls are not nested too deeply", fail, at=node)
    passed: list[Expr | Memory] = [binary("add", context.depth, ONE, True)]
    forms, lent = [], []
    for param, value, arg in zip(callee.params, values, args, strict=True):
        if not isinstance(param.ty, BufferType | PointerType):
            passed.append(convert(context.scalar(value, arg), element_type(param.ty, arg)))
            forms.append("scalar")
            continue
        layout: tuple[Expr, ...] = ()
        form = "pointer"
        if isinstance(value, Tensor):
            if isinstance(param.ty, BufferType):
                if value.ty is not param.ty.dtype or len(value.shape) != len(param.ty.shape):
                    message = f"`{value.name}` differs in dtype or rank from `{param.name}`"
                    raise error("type-mismatch", message, at=node).note("declared here", at=param)
                form = "compact" if value.compact else "strided"
                layout = value.shape if value.compact else value.shape + value.strides
            value = _first_element(value, node)
        if not isinstance(value, Pointer):
            raise error("bad-operand", f"`{param.name}` takes a buffer or a pointer", at=node)
        storage = buffers.rest_of(context, value, node)
        if storage.unpacked:
            raise cannot_run(f"passing a buffer of {storage.unpacked} to a kernel", node)
        watching.lent(context, storage.whole)
        passed += [storage.memory, storage.count, *layout]
        forms.append(form)
        lent.append(storage)
    function, results = context.linker.callee(name, tuple(forms), lent)
    targets = tuple(Local("", carrier(ty)) for ty in results)
    context.emit(core.Call(node, targets, function, tuple(passed)))
    context.changed_memory()
    if not isinstance(node.ty, PrimType) or node.ty is VOID:
        return None
    return convert(targets[0] if targets else builders.ZERO, element_type(node.ty, node))


def _first_element(tensor: Tensor, at: Call) -> Pointer:
    if tensor.tiles:
        raise cannot_run("a call that is passed a tiled buffer", at)
    return Pointer(tensor.data.storage, tensor.origin, tensor.ty.element)


_Unpack = Callable[[Any, list[Any]], Any]
"""Takes one argument from an iterator of what the core passes, noting copies to be put back."""


def _call_python(
    context: Context, node: Call, name: str, function: Callable[..., Any], args: Sequence[Any]
) -> Task[Any]:
    passed: list[Expr | core.Slice] = []
    unpackers: list[_Unpack] = []
    for arg, value in zip(args, (yield from context.operands(args)), strict=True):
        if isinstance(value, Expr):
            passed.append(value)
            unpackers.append(lambda values, copies: next(values))
        elif isinstance(value, str):
            unpackers.append(lambda values, copies, text=value: text)  # type: ignore[misc]
        elif isinstance(value, Pointer | Tensor):
            unpackers.append(pass_array(context, value, passed, node))
        else:
            raise cannot_run("this argument of an extern call", arg)
    ignored = isinstance(context.at, Evaluate) and context.at.value is node
    returns = isinstance(node.ty, PrimType) and node.ty is not VOID and not ignored
    if (returns and node.ty.lanes != 1) or (isinstance(node.ty, PointerType) and not ignored):
        raise cannot_run("an extern call that returns a vector or a pointer", node)
    ty = element_type(node.ty, node) if returns else None

    def invoke(*values: object) -> Any:
        copies: list[Any] = []
        stream = iter(values)
        result = function(*[unpack(stream, copies) for unpack in unpackers])
        for original, copy in copies:
            original[...] = copy
        if ty is None:
            return None
        if ty.is_integer and isinstance(result, int):
            result = wrap(result, ty)
        return as_scalar(result, ty, f"{name}(...)", node)

    target = None if ty is None else Local(name, carrier(ty))
    context.serialise()
    context.emit(core.CallPython(node, target, invoke, tuple(passed)))
    context.changed_memory()
    return target


def pass_array(
    context: Context,
    value: Pointer | Tensor,
    passed: list[Expr | core.Slice],
    at: Call,
    only_reads: bool = False,
) -> _Unpack:
    """A pointer arrives as a flat array that runs to the end of its storage; a buffer, shaped."""
    pointer = _first_element(value, at) if isinstance(value, Tensor) else value
    pointer = replace(pointer, writable=False) if only_reads else pointer
    if pointer.storage is None:
        return lambda values, copies: None
    storage = buffers.rest_of(context, pointer, at)
    storage.written = pointer.writable
    if pointer.writable:
        watching.lent(context, storage.whole)
    start = Pointer(storage, builders.ZERO, pointer.ty)
    _, typed = buffers.retyped(context, start, pointer.ty, at)
    count = typed.count
    if pointer.extent is not None:
        count = binary("max", binary("min", count, cast(pointer.extent, INT64)), builders.ZERO)
    passed.append(core.Slice(typed.memory, count))
    tensor = value if isinstance(value, Tensor) else None
    if tensor is not None:
        passed += tensor.shape + tensor.strides

    def unpack(values: Iterator[Any], copies: list[Any]) -> Any:
        array = next(values).view(numpy_dtype(pointer.ty))
        # Scratch is freed when its block ends, and the function may keep what it is given.
        if not storage.is_argument:
            original, array = array, array.copy()
            copies += [(original, array)] * pointer.writable
        if not pointer.writable:
            array.flags.writeable = False
        if tensor is None:
            return array
        shape, strides = ([next(values) for _ in tensor.shape] for _ in range(2))
        if (lanes := abs(tensor.ty.lanes)) > 1:
            shape, strides = [*shape, lanes], [*(stride * lanes for stride in strides), 1]
        steps = [stride * array.itemsize for stride in strides]
        try:
            return np.ndarray(shape, array.dtype, array.view("uint8"), 0, steps)
        except (TypeError, ValueError):
            message = f"`{tensor.name}`, of shape {tuple(shape)}, reaches outside its storage"
            raise located(IndexError, message, at) from None

    return unpack
