"""`T.cuda`, `T.metal` and the like: functions made from the rows of `ir.tirx.device.calls`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from enum import Enum
from functools import cache
from inspect import Parameter, Signature
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.expr import Expr
from ...ir.numbers.convert import const
from ...ir.tirx.buffers import load
from ...ir.tirx.device import calls
from ...ir.tirx.device.calls import CHOICES, ROWS
from ...ir.tirx.nodes import Buffer
from ...ir.tirx.ops import value_type
from ...ir.types import VOID
from ...parser import Namespace, missing_name
from ..meta import as_text
from .dtype_first import dtype_first

Function = Callable[..., Expr]
_PEER_BIT = 1 << 24
"""Tells the two blocks of a pair apart in an address of shared memory."""


def _signature(parameters: str) -> Signature:
    found: list[Parameter] = []
    kind: Any = Parameter.POSITIONAL_OR_KEYWORD
    for word in parameters.split():
        name, _, default = word.partition("=")
        if name.startswith("*"):
            found += [Parameter(name[1:], Parameter.VAR_POSITIONAL)] if name[1:] else []
            kind = Parameter.KEYWORD_ONLY
        else:
            value = ast.literal_eval(default) if default else Parameter.empty
            found.append(Parameter(name, kind, default=value))
    return Signature(found)


def _operand(name: str, value: object) -> Any:
    if name in CHOICES and as_text(value, f"`{name}`") not in CHOICES[name]:
        message = f"`{name}` must be one of {', '.join(map(repr, CHOICES[name]))}"
        raise error("bad-argument", message).about(value)
    if name == "var" and isinstance(value, Buffer):
        return load(value, 0)
    return value.value if isinstance(value, Enum) else value


@cache
def _function(path: str) -> Function:
    op, parameters = ROWS[path]
    states_type = op.result is None
    signature = _signature("dtype " * states_type + parameters)

    def intrinsic(*args: object, **kwargs: object) -> Expr:
        if not states_type:
            kwargs.pop("dtype", None)  # Older scripts state the type of every call.
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as failure:
            problem = error("bad-call", f"`T.{path}`: {failure}")
            raise problem.help(f"its parameters are {signature}") from None
        bound.apply_defaults()
        ty = value_type(bound.arguments.pop("dtype")) if states_type else None
        operands: list[Any] = []
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind is Parameter.VAR_POSITIONAL:
                operands += value
            elif value is not None or parameter.default is not None:
                operands.append(_operand(name, value))
        return op(*operands, ty=ty)

    function: Any = dtype_first(intrinsic) if states_type else intrinsic
    function.__name__ = function.__qualname__ = path.rpartition(".")[2]
    function.__signature__, function.__doc__ = signature, f"A call of `{op.name}`."
    return function  # type: ignore[no-any-return]


def _reductions(kind: str) -> dict[str, Function]:
    def across_warp(value: object, width: object = 32) -> Expr:
        return _function("cuda.warp_reduce")(value, kind, width)

    def across_block(value: object, num_warps: object, scratch: object) -> Expr:
        return _function("cuda.cta_reduce")(value, kind, num_warps, scratch)

    return {f"cuda.warp_{kind}": across_warp, f"cuda.cta_{kind}": across_block}


def func_call(
    func_name: object,
    *args: object,
    source_code: object,
    return_type: object = "void",
    lazy_args: object = (),
) -> Expr:
    """Call a function that `source_code` defines in CUDA C++."""
    if lazy_args:
        raise error("not-implemented", "irloom does not support `lazy_args`").about(lazy_args)
    return calls.FUNC_CALL(func_name, *args, source_code, ty=value_type(return_type))


def ldg(addr: object, dtype: object, *, dst: object = None, vec: object = "") -> Expr:
    """Load through the read-only cache: one value, or a vector into the pointers `dst`."""
    name = str(value_type(dtype).dtype)
    if dst is None and not vec:
        return calls.LDG(addr, name)
    if not isinstance(dst, tuple | list) or len(dst) not in (2, 4) or vec != f"v{len(dst)}":
        message = 'a vector load needs `vec="v2"` or `vec="v4"`, and as many pointers in `dst`'
        raise error("bad-argument", message)
    return calls.LDG(*dst, addr, name, vec, len(dst), ty=VOID)


def wait_until(
    dst: object,
    ptr: object,
    predicate: object,
    scope: Any = "gpu",
    space: object = "global",
    ptx_type: object = None,
    backoff_ns: object = None,
) -> Expr:
    """Load `dst` from `ptr` until `predicate`, a condition or a function of `dst`, holds."""
    if as_text(space, "`space`") != "global":
        raise error("bad-argument", '`space` must be "global"').about(space)
    test = predicate(dst) if callable(predicate) else predicate
    pause = 0 if backoff_ns is None else backoff_ns
    return calls.WAIT_UNTIL(dst, ptr, test, scope, space, ptx_type or "", pause)


def leader_address(ptr: object) -> Expr:
    """The same address in the shared memory of the first block of the pair."""
    address: Expr = calls.TO_SHARED(ptr) & const(0xFFFFFFFF ^ _PEER_BIT, calls.UINT32)
    return address


@dtype_first
def cp_async_raw(dtype: object, *args: object) -> Expr:
    """An asynchronous copy, as TVM's passes write it."""
    return calls.CP_ASYNC_RAW(*args, ty=value_type(dtype))


def ldmatrix(*args: object, dtype: object = "int8") -> Expr:
    """Load matrices from shared memory. The type of the elements may come first."""
    if len(args) == len(calls.LDMATRIX.signature) + 1:
        dtype, args = args[0], args[1:]
    return calls.LDMATRIX(*args, ty=value_type(dtype))


def mma(*args: object, operator: object = None, dtype: object = None) -> Expr:
    """Multiply fragments and accumulate. A type may come first, and is ignored."""
    if len(args) > 13 and dtype is None and not as_text(args[0], "a shape").startswith("m"):
        args = args[1:]
    if len(args) == 14 and operator is None:
        args, operator = args[:-1], args[-1]
    if len(args) != 13:
        raise error("bad-call", f"`T.ptx_legacy.mma` takes 13 operands, not {len(args)}")
    return calls.MMA(*args, *([] if operator is None else [operator]))


_OTHERS: dict[str, Function] = {
    **_reductions("sum"),
    **_reductions("max"),
    **_reductions("min"),
    "cuda.func_call": func_call,
    "cuda.ldg": ldg,
    "cuda.wait_until": wait_until,
    "cuda.sm100_2sm_leader_smem_addr": leader_address,
    "s_tir.cp_async_raw": cp_async_raw,
    "ptx_legacy.ldmatrix": ldmatrix,
    "ptx_legacy.mma": mma,
}


@cache
def _members(path: str) -> list[str]:
    below = (
        name.removeprefix(f"{path}.") for name in (*ROWS, *_OTHERS) if name.startswith(f"{path}.")
    )
    return sorted({name.partition(".")[0] for name in below})


class Vendor(Namespace):
    """A group of intrinsics. `dir` lists them."""

    __slots__ = ("_path",)

    def __init__(self, path: str) -> None:
        self._path = path

    def __dir__(self) -> list[str]:
        return _members(self._path)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in _members(self._path):
            raise missing_name(f"T.{self._path}", name, _members(self._path))
        path = f"{self._path}.{name}"
        return Vendor(path) if _members(path) else _OTHERS.get(path) or _function(path)

    def __call__(self, *args: object, **kwargs: object) -> Expr:
        """A few groups are functions too, such as `T.nvshmem.getmem_nbi`."""
        if self._path not in ROWS:
            problem = error("bad-call", f"`T.{self._path}` is a group of functions")
            raise problem.help(f"call one of them, such as `T.{self._path}.{dir(self)[0]}`")
        return _function(self._path)(*args, **kwargs)


cuda, nvshmem, ptx_legacy = Vendor("cuda"), Vendor("nvshmem"), Vendor("ptx_legacy")
metal, webgpu, nki, s_tir = Vendor("metal"), Vendor("webgpu"), Vendor("nki"), Vendor("s_tir")
