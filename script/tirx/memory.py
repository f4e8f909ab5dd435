"""Declaring, matching and allocating buffers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from ...ir.algebra.simplify import provably_different
from ...ir.data import NO_ATTRS, Attrs
from ...ir.display.diagnostics import error
from ...ir.expr import Expr, IntImm, Var, describe
from ...ir.listener import Listener, listener
from ...ir.numbers import arith
from ...ir.numbers.convert import as_integer, as_prim, python_number
from ...ir.tirx import nodes
from ...ir.tirx.buffers import as_region, make_buffer_type, store, too_few_indices
from ...ir.tirx.layout import PARTITIONED_SCOPES, Layout, as_held, spelled_out
from ...ir.tirx.nodes import DEFAULT_LAYOUT, BufferType, TensorLoad, TensorRegion
from ...ir.tirx.views import fixed_pointer
from ...ir.types import INT32, PointerType, PrimType, prim_type
from ...parser import deferred
from ..meta import as_attrs, as_text
from .blocks import innermost_block
from .builder import Builder, active

__all__ = [
    "Buffer", "alloc_buffer", "alloc_local", "alloc_scalar", "alloc_shared", "buffer",
    "buffer_store", "decl_buffer", "decl_scalar", "local_scalar", "match_buffer",
    "sblock_alloc_buffer", "shared_scalar", "smem", "tmem",
]  # fmt: skip

_MOST_DIMENSIONS = 64


def _extent(builder: Builder, given: object) -> Expr:
    value = given if type(given) is int else builder.dimension(given)
    extent = as_integer(value, "an extent")
    if type(extent) is IntImm and extent.value < 0:
        raise error("bad-argument", f"an extent cannot be {extent.value}").about(given)
    return extent


def _shape(builder: Builder, shape: object) -> tuple[Expr, ...]:
    if not isinstance(shape, (tuple, list)):
        return (_extent(builder, shape),)
    if len(shape) > _MOST_DIMENSIONS:
        raise error("too-large", f"a buffer has at most {_MOST_DIMENSIONS} dimensions").about(shape)
    extents = []
    for given in shape:
        if type(given) is int and 0 <= given <= 0x7FFFFFFF:
            given = IntImm.unchecked(given, INT32)
        elif type(given) is not IntImm or given.value < 0:
            given = _extent(builder, given)
        extents.append(given)
    return tuple(extents)


def _strides(builder: Builder, strides: object, ty: PrimType) -> tuple[Expr, ...]:
    if not isinstance(strides, (tuple, list)):
        raise error("bad-argument", f"strides are a list, not {describe(strides)}").about(strides)
    # TVM prints unrelated strides under one quoted name, so each is a variable of its own.
    return tuple(
        Var(stride, ty)
        if isinstance(stride, str) and stride.isidentifier()
        else as_integer(builder.dimension(stride), "a stride")
        for stride in strides
    )


def constant_count(value: object, role: str) -> int:
    number = value.value if isinstance(value, IntImm) else python_number(value)
    if not isinstance(number, int):
        raise error("not-an-integer", f"`{role}` must be a constant integer").about(value)
    return number


def _layout(builder: Builder, layout: object, scope: str, shape: tuple[Expr, ...]) -> Any:
    if layout is None:
        return layout
    if isinstance(layout, str) and layout == "default":
        return None if builder.s_tir or scope in PARTITIONED_SCOPES else DEFAULT_LAYOUT
    if isinstance(layout, str) and scope in PARTITIONED_SCOPES:
        layout = spelled_out(layout, shape, scope)
    if isinstance(layout, Layout):
        return as_held(layout, shape, scope)
    raise error("bad-argument", f"{describe(layout)} is not a layout").about(layout)


def buffer_type(
    builder: Builder,
    shape: object,
    dtype: object,
    strides: object = None,
    elem_offset: object = None,
    byte_offset: object = None,
    scope: Any = "global",
    align: object = 0,
    offset_factor: object = 0,
    layout: Any = "default",
    allocated_addr: object = None,
    stride_type: PrimType = INT32,
) -> BufferType:
    """The type for the arguments that all the ways to make a buffer share."""
    extents, element = _shape(builder, shape), prim_type(dtype)
    if byte_offset is not None:
        if elem_offset is not None:
            raise error("bad-argument", "give `elem_offset` or `byte_offset`, not both")
        elem_offset = arith.floordiv(as_integer(byte_offset, "an offset") * 8, element.bits)
    if elem_offset is not None:
        elem_offset = as_integer(builder.dimension(elem_offset), "an offset")
    if allocated_addr is not None and not isinstance(allocated_addr, (tuple, list)):
        allocated_addr = [allocated_addr]
    return make_buffer_type(
        extents,
        element,
        () if strides is None else _strides(builder, strides, stride_type),
        elem_offset,
        scope if type(scope) is str else as_text(scope, "a scope"),
        align if type(align) is int else constant_count(align, "align"),
        offset_factor
        if type(offset_factor) is int
        else constant_count(offset_factor, "offset_factor"),
        _layout(builder, layout, scope, extents),
        tuple(as_integer(each, "an address") for each in allocated_addr) if allocated_addr else (),
    )


def _refuse_data(data: object, what: str) -> None:
    """TVM takes the argument and drops it, which would leave an alias as separate memory."""
    if data is not None:
        problem = error("old-spelling", f"{what} ignores `data` in TVM 0.27").about(data)
        raise problem.help("view existing memory with `T.decl_buffer(shape, dtype, data=pointer)`")


class _NoFunction:
    """Stands in for the builder when a node's constructor is given `T.Buffer(...)`."""

    s_tir = False

    @staticmethod
    def dimension(value: object) -> Any:
        return active("a quoted dimension") if isinstance(value, str) else value


@deferred
def buffer(
    shape: object,
    dtype: object = "float32",
    data: object = None,
    strides: object = None,
    elem_offset: object = None,
    byte_offset: object = None,
    scope: str = "global",
    align: int = 0,
    offset_factor: int = 0,
    layout: object = "default",
    allocated_addr: object = None,
) -> Any:
    """The type of a buffer parameter. A quoted extent such as "n" declares an int32 dimension."""
    _refuse_data(data, "`T.Buffer`")
    rest = strides, elem_offset, byte_offset, scope, align, offset_factor, layout, allocated_addr
    builder: Any = listener()
    if not isinstance(builder, Builder):
        builder = _NoFunction if type(builder) is Listener else active("`T.Buffer`")
    return buffer_type(builder, shape, dtype, *rest)


if TYPE_CHECKING:  # As a class, it would constrain what it annotates.
    Buffer = buffer
else:

    class Buffer:
        """`T.Buffer(shape, dtype)` annotates a buffer parameter. See `buffer` for the arguments."""

        __wrapped__ = buffer
        when_parsing = buffer.when_parsing

        def __new__(cls, *args: object, **kwargs: object) -> Any:
            return buffer(*args, **kwargs)

        def __class_getitem__(cls, key: object) -> Any:
            """The older `T.Buffer[shape, dtype]`."""
            has_dtype = isinstance(key, tuple) and len(key) >= 2 and isinstance(key[1], str)
            return buffer(*key) if has_dtype else buffer(key)


def match_buffer(
    param: object,
    shape: object = None,
    dtype: object = "float32",
    data: object = None,
    strides: object = None,
    elem_offset: object = None,
    scope: str = "global",
    align: int = -1,
    offset_factor: int = 0,
    layout: object = "default",
) -> nodes.Buffer:
    """Give a `T.handle` parameter its buffer or, in a block, name a region of another buffer."""
    builder = active("`T.match_buffer`")
    source = as_region(param) if isinstance(param, TensorLoad | TensorRegion) else None
    if shape is None:
        if source is None:
            raise error("bad-call", "`T.match_buffer` needs a shape for a parameter")
        shape, dtype = [part.extent for part in source.region], source.source.ty.dtype
    if data is not None and data is not param:
        _refuse_data(data, "`T.match_buffer`")
    extents = _shape(builder, shape)
    rest = strides, elem_offset, None, scope, align, offset_factor, layout, None
    ty = buffer_type(builder, extents, dtype, *rest, extents[0].ty if extents else INT32)
    matched = nodes.Buffer("", ty)
    if source is None:
        _match_parameter(builder, param, matched)
    else:
        _check_match(source, ty)
        block = innermost_block("`T.match_buffer` of a region")
        block.matches.append(nodes.MatchBufferRegion(source, matched))
    return matched


def _match_parameter(builder: Builder, param: Any, matched: nodes.Buffer) -> None:
    if id(param) in builder.matched_handles:
        problem = error("duplicate", f"{describe(param)} already has a buffer").about(param)
        raise problem.note("matched here", at=builder.matched_handles[id(param)][1])
    position = next((k for k, known in enumerate(builder.params) if known is param), None)
    if position is None or not isinstance(param.ty, PointerType | BufferType):
        message = f"{describe(param)} is not a `T.handle` parameter of this function"
        raise error("bad-argument", message).about(param)
    builder.params[position] = matched
    builder.matched_handles[id(param)] = param, matched


def _check_match(source: TensorRegion, ty: BufferType) -> None:
    parent = source.source
    if parent.ty.dtype is not ty.dtype or parent.ty.storage_scope != ty.storage_scope:
        found, wanted = (f"{t.dtype} in {t.storage_scope} memory" for t in (parent.ty, ty))
        problem = error("dtype-mismatch", f"the region holds {found}, but is matched as {wanted}")
        raise problem.note("declared here", at=parent)
    if len(ty.shape) > len(source.region):
        message = (
            f"a region of rank {len(source.region)} cannot match a buffer of rank {len(ty.shape)}"
        )
        raise error("wrong-rank", message)
    padded = [*[None] * (len(source.region) - len(ty.shape)), *ty.shape]
    for part, extent in zip(source.region, padded, strict=True):
        if provably_different(part.extent, 1 if extent is None else extent):
            message = (
                f"the region has an extent of {part.extent} where the buffer has {extent or 1}"
            )
            raise error("shape-mismatch", message)


def alloc_buffer(
    shape: object,
    dtype: object = "float32",
    data: object = None,
    strides: object = None,
    elem_offset: object = None,
    byte_offset: object = None,
    scope: str = "global",
    align: int = -1,
    offset_factor: int = 0,
    layout: object = "default",
    allocated_addr: object = None,
    annotations: dict[str, Any] | None = None,
) -> nodes.Buffer:
    """Allocate a buffer that lasts to the end of the enclosing block of statements."""
    builder = active("`T.alloc_buffer`")
    _refuse_data(data, "`T.alloc_buffer`")
    rest = strides, elem_offset, byte_offset, scope, align, offset_factor, layout, allocated_addr
    allocated = nodes.Buffer.unchecked("", buffer_type(builder, shape, dtype, *rest))
    attrs = NO_ATTRS
    if annotations:
        items = as_attrs(annotations).items()
        attrs = Attrs({k: as_prim(v) if isinstance(v, int | float) else v for k, v in items})
    builder.emit(nodes.AllocBuffer(allocated, attrs))
    return allocated


class _Allocation(TypedDict, total=False):
    """The keywords of `alloc_buffer`."""

    data: Any
    strides: Any
    elem_offset: Any
    byte_offset: Any
    scope: str
    align: int
    offset_factor: int
    layout: Any
    allocated_addr: Any
    annotations: dict[str, Any] | None


def alloc_local(
    shape: Any, dtype: Any = "float32", *args: Any, **options: Unpack[_Allocation]
) -> nodes.Buffer:
    """`alloc_buffer` in the "local" scope."""
    options.setdefault("scope", "local")
    return alloc_buffer(shape, dtype, *args, **options)


def alloc_shared(
    shape: Any, dtype: Any = "float32", *args: Any, **options: Unpack[_Allocation]
) -> nodes.Buffer:
    """`alloc_buffer` in the "shared" scope."""
    options.setdefault("scope", "shared")
    return alloc_buffer(shape, dtype, *args, **options)


smem = alloc_shared


def tmem(
    shape: Any, dtype: Any = "float32", *args: Any, **options: Unpack[_Allocation]
) -> nodes.Buffer:
    """`alloc_buffer` in tensor memory."""
    options.setdefault("scope", "tmem")
    return alloc_buffer(shape, dtype, *args, **options)


def sblock_alloc_buffer(
    shape: object,
    dtype: object = "float32",
    data: object = None,
    strides: object = None,
    elem_offset: object = None,
    scope: str = "global",
    align: int = -1,
    offset_factor: int = 0,
    layout: object = "default",
    allocated_addr: object = None,
) -> nodes.Buffer:
    """Allocate a buffer that the enclosing `T.sblock`, or else the function, owns."""
    builder = active("`T.sblock_alloc_buffer`")
    if not builder.s_tir:
        problem = error("misplaced", "`T.sblock_alloc_buffer` needs `@T.prim_func(s_tir=True)`")
        raise problem.help("without blocks, use `T.alloc_buffer`")
    _refuse_data(data, "`T.sblock_alloc_buffer`")
    rest = strides, elem_offset, None, scope, align, offset_factor, layout, allocated_addr
    allocated = nodes.Buffer.unchecked("", buffer_type(builder, shape, dtype, *rest))
    owner = builder.blocks[-1].allocations if builder.blocks else builder.root_allocations
    owner.append(allocated)
    return allocated


def decl_buffer(
    shape: object,
    dtype: object = "float32",
    data: object = None,
    strides: object = None,
    elem_offset: object = None,
    byte_offset: object = None,
    scope: str = "global",
    align: int = 0,
    offset_factor: int = 0,
    layout: object = "default",
    allocated_addr: object = None,
) -> nodes.Buffer:
    """View the memory at `data` as a buffer in that pointer's scope. Without `data`, allocate."""
    builder = active("`T.decl_buffer`")
    rest = strides, elem_offset, byte_offset, scope, align, offset_factor, layout, allocated_addr
    return _declare(builder, buffer_type(builder, shape, dtype, *rest), data)


def _declare(builder: Builder, ty: BufferType, data: object) -> nodes.Buffer:
    data = fixed_pointer(ty) if data is None else data
    if data is None:
        declared = nodes.Buffer("", ty)
        builder.emit(nodes.AllocBuffer(declared))
    elif isinstance(data, Expr) and isinstance(data.ty, PointerType):
        if ty.storage_scope != data.ty.storage_scope:
            ty = ty.replace(storage_scope=data.ty.storage_scope)
        declared = nodes.Buffer("", ty)
        builder.emit(nodes.DeclBuffer(data, declared))
    else:
        problem = error("bad-argument", f"`data` must be a pointer, not {describe(data)}")
        raise problem.about(data).help("the pointer of a buffer `A` is `A.data`")
    return declared


def new_scalar(
    builder: Builder, ty: PrimType, scope: str = "local", name: str = ""
) -> nodes.Buffer:
    """Allocate the one-element buffer that holds a mutable scalar."""
    cell = BufferType((IntImm(1, INT32),), ty, IntImm(0, INT32), (), scope, DEFAULT_LAYOUT)
    allocated = nodes.Buffer(name, cell)
    builder.emit(nodes.AllocBuffer(allocated))
    return allocated


def read_scalar(cell: nodes.Buffer) -> TensorLoad:
    return TensorLoad(cell, (IntImm(0, INT32),), cell.ty.dtype)


def _standing_for(builder: Builder, cell: nodes.Buffer) -> TensorLoad:
    load = read_scalar(cell)
    builder.substitute([load])
    return load


def alloc_scalar(dtype: object = "float32", scope: str = "global") -> Any:
    """A mutable scalar, which assignment updates."""
    builder = active("a scalar")
    return _standing_for(builder, new_scalar(builder, prim_type(dtype), as_text(scope, "a scope")))


def local_scalar(dtype: object = "float32") -> Any:
    """A mutable scalar in the "local" scope, as plain assignment makes."""
    return alloc_scalar(dtype, "local")


def shared_scalar(dtype: object = "float32") -> Any:
    """A mutable scalar in the "shared" scope."""
    return alloc_scalar(dtype, "shared")


def decl_scalar(
    dtype: object, data: object, scope: str, elem_offset: object = None, byte_offset: object = None
) -> Any:
    """View the memory at `data` as a mutable scalar."""
    builder = active("`T.decl_scalar`")
    ty = buffer_type(builder, (1,), dtype, None, elem_offset, byte_offset, scope)
    return _standing_for(builder, _declare(builder, ty.replace(layout=DEFAULT_LAYOUT), data))


def buffer_store(buffer: object, value: object, indices: object) -> None:
    """`buffer[indices] = value`, for plain Python helpers."""
    if not isinstance(buffer, nodes.Buffer):
        raise not_a_buffer(buffer)
    active("`T.buffer_store`").emit(store(buffer, indices, value))


def not_a_buffer(target: object) -> Exception:
    if isinstance(target, TensorRegion) and (mistake := too_few_indices(target)):
        return mistake
    problem = error("bad-operand", f"{describe(target)} is not a buffer, so it cannot be stored to")
    if isinstance(target, Var) and isinstance(target.ty, PointerType):
        problem.help(f"give it a shape first: `A = T.match_buffer({target.name}, shape, dtype)`")
    return problem.about(target)
