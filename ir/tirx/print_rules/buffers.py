"""Print rules for buffers: their declarations, elements and regions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...equality import structural_equal
from ...expr import Expr, IntImm, Range
from ...numbers.scalar import Max, Min
from ...printer import Doc, Printer, call, code, expression, statement, subscript, unless
from ...printer.shared_rules import annotation, explicit
from ...traversal import walk
from ...types import FLOAT32, INT32, INT64
from ..layout import ComposeLayout, TileLayout
from ..nodes import (
    DEFAULT_ALIGNMENT,
    DEFAULT_LAYOUT,
    AllocBuffer,
    Buffer,
    BufferStore,
    BufferType,
    DeclBuffer,
    MatchBufferRegion,
    Stmt,
    TensorLoad,
    TensorRegion,
)
from ..steps import Iter
from ..views import fixed_pointer
from .ranges import is_constant, stop_of
from .scalars import binary, has_constructor
from .uses import is_first_element, uses

_SCALAR = "mutable scalar"


def index_type(ty: BufferType) -> Any:
    """The dtype of an `elem_offset` that is left out."""
    return ty.shape[0].ty if ty.shape else INT64


def has_default_offset(ty: BufferType) -> bool:
    offset = ty.elem_offset
    return is_constant(offset, 0) and offset.ty is index_type(ty) and ty.offset_factor == 1


def buffer_call(
    p: Printer,
    function: str,
    ty: BufferType,
    *before: Any,
    size: Callable[[Expr], Any] = lambda extent: extent,
    implied_offset: bool = False,
    **more: Any,
) -> Doc:
    """A call that declares a buffer of this type. `size` spells each extent."""
    s_tir = uses(p).s_tir
    usual_layout = ty.layout is None if s_tir else ty.layout == DEFAULT_LAYOUT
    keywords = {"strides": unless(ty.strides, ())}
    if not (implied_offset or has_default_offset(ty)):
        keywords["elem_offset"] = ty.elem_offset
    keywords["scope"] = unless(ty.storage_scope, "global")
    keywords["align"] = unless(ty.data_alignment, DEFAULT_ALIGNMENT)
    keywords["offset_factor"] = unless(ty.offset_factor, None if implied_offset else 1)
    if s_tir and ty.layout == DEFAULT_LAYOUT:  # There, "default" would mean none.
        keywords["layout"] = code("T.TileLayout(T.S[{}])", ty.shape)
    elif not usual_layout and (s_tir is not None or ty.layout is not None):
        keywords["layout"] = ty.layout
    address = explicit(ty.allocated_addr)  # TVM's `decl_buffer` takes one, and no list.
    keywords["allocated_addr"] = address[0] if len(address) == 1 else unless(address or (), ())
    dtype = (ty.dtype,) if ty.dtype is not FLOAT32 or function == "T.Buffer" else ()
    shape = tuple(map(size, ty.shape))
    return call(function, *before, shape, *dtype, **more, **keywords).standing_for(ty)


def declare(p: Printer, buffer: Buffer, function: str, *before: Any, **more: Any) -> None:
    p.line("{} = {}", p.define(buffer), buffer_call(p, function, buffer.ty, *before, **more))


@expression(BufferType)
def _buffer_type(p: Printer, ty: BufferType) -> Doc:
    return buffer_call(p, "T.Buffer", ty)


@expression(ComposeLayout)
def _swizzled_layout(p: Printer, layout: ComposeLayout) -> Doc:
    bits = layout.per_element, layout.swizzle_len, layout.atom_len
    inner = unless(layout.swizzle_inner, True)
    return call("T.ComposeLayout", *bits, layout.tile_layout, swizzle_inner=inner)


@expression(TileLayout)
def _tile_layout(p: Printer, layout: TileLayout) -> Doc:
    if layout.is_plain and layout.extents:
        return code("T.TileLayout(T.S[{}:{}])", layout.extents, layout.strides)
    # Unlike `4 @ laneid`, this form needs no import for the axes.
    more = {"replica": unless(layout.replica, ()), "offset": unless(layout.offset, {})}
    return call("T.TileLayout.from_iters", layout.shard, **more)


@expression(Iter)
def _step(p: Printer, step: Iter) -> Doc:
    return call("T.Iter", step.extent, step.stride, step.axis.name)


def is_scalar(p: Printer, node: AllocBuffer) -> bool:
    """Whether to print an allocation as `name: T.int32`."""
    ty = node.buffer.ty
    extent = ty.shape[0] if len(ty.shape) == 1 else None
    return (
        isinstance(extent, IntImm)
        and (extent.value, extent.ty, ty.storage_scope) == (1, INT32, "local")
        and (ty.layout, ty.data_alignment) == (DEFAULT_LAYOUT, DEFAULT_ALIGNMENT)
        and not (ty.strides or ty.allocated_addr or node.annotations)
        and has_default_offset(ty)
        and has_constructor(ty.dtype)
        # With `s_tir`, only a scalar has this layout without saying so.
        and (bool(uses(p).s_tir) or id(node.buffer) not in uses(p).arrays)
    )


def initialises(store: Stmt, scalar: Buffer) -> bool:
    return (
        isinstance(store, BufferStore)
        and store.buffer is scalar
        and is_first_element(store.indices)
        and not any(node is scalar for node in walk(store.value))
    )


def _extreme(p: Printer, node: Any) -> Doc:
    """To TVM each use of a scalar is the same load, so `T.min(x, x)` would fold."""
    source = node.a.source if isinstance(node.a, TensorLoad) else None
    if (_SCALAR, id(source)) in p.context and getattr(node.b, "source", None) is source:
        return call(f"T.{type(node).__name__}", node.a, node.b)
    return binary(p, node)


def declare_scalar(p: Printer, node: AllocBuffer, store: BufferStore | None = None) -> None:
    name = code("{}: {}", p.define(node.buffer), annotation(node.buffer.ty.dtype))
    p.note((_SCALAR, id(node.buffer)), True)
    p.override(Min, _extreme)
    p.override(Max, _extreme)
    if store is None:
        p.line("{}", name)
    else:
        p.line("{}", code("{} = {}", name.standing_for(node), store.value).standing_for(store))


@statement(AllocBuffer)
def _allocation(p: Printer, node: AllocBuffer) -> None:
    if is_scalar(p, node):
        declare_scalar(p, node)
    else:
        annotations = unless(explicit(node.annotations), {})
        declare(p, node.buffer, "T.alloc_buffer", annotations=annotations)


@statement(DeclBuffer)
def _view(p: Printer, node: DeclBuffer) -> None:
    is_implied = structural_equal(fixed_pointer(node.buffer.ty), node.data)
    declare(p, node.buffer, "T.decl_buffer", **({} if is_implied else {"data": node.data}))


@statement(MatchBufferRegion)
def _match(p: Printer, node: MatchBufferRegion) -> None:
    declare(p, node.buffer, "T.match_buffer", node.source)


@expression(Buffer)
def _buffer(p: Printer, node: Buffer) -> Doc:
    """A scalar's name means its value, which is a load from the buffer."""
    name = p.name(node)
    return code(f"{name}.source" if (_SCALAR, id(node)) in p.context else name)


def _element(p: Printer, buffer: Buffer, indices: tuple[Expr, ...]) -> Doc:
    if (_SCALAR, id(buffer)) in p.context and is_first_element(indices):
        return code(p.name(buffer))
    return subscript(buffer, indices)


@expression(TensorLoad)
def _load(p: Printer, node: TensorLoad) -> Doc:
    return _element(p, node.source, node.indices)


@statement(BufferStore)
def _store(p: Printer, node: BufferStore) -> None:
    p.line("{} = {}", _element(p, node.buffer, node.indices), node.value)


def _is_point(part: Range) -> bool:
    return is_constant(part.extent, 1) and part.extent.ty is part.min.ty


def reads_back(region: TensorRegion) -> bool:
    return all(_is_point(part) or stop_of(part.min, part.extent)[1] for part in region.region)


def _slice(part: Range) -> Any:
    if _is_point(part):
        return part.min
    return code("{}:{}", part.min, stop_of(part.min, part.extent)[0]).standing_for(part)


@expression(TensorRegion)
def _region(p: Printer, node: TensorRegion) -> Doc:
    return _element(p, node.source, tuple(map(_slice, node.region)))
