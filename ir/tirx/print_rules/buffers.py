"""Print rules for buffers: their declarations, elements and regions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeGuard

from ...data import NO_ATTRS
from ...equality import structural_equal
from ...expr import IntImm
from ...numbers.scalar import Binary, Max, Min
from ...printer import Doc, Printer, call, code, expression, statement, unless
from ...printer.direct import Show, Text, direct, later, listed, standing_for
from ...printer.doc import ANY, ATOM
from ...printer.shared_rules import annotation, explicit
from ...traversal import walk
from ...types import FLOAT32, INT32, INT64, PrimType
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
from .scalars import binary, constructed, has_constructor, shape_text
from .uses import Uses, is_first_element, uses

_SCALARS = "the names of the buffers that are written as mutable scalars, by `id`"


class Parameter(NamedTuple):
    """The type of a buffer parameter, with what to write for its extents."""

    ty: BufferType
    shape: Sequence[object]
    implied_offset: bool


def index_type(ty: BufferType) -> PrimType:
    """The dtype of an `elem_offset` that is left out."""
    return ty.shape[0].ty if ty.shape else INT64


def has_default_offset(ty: BufferType) -> bool:
    offset = ty.elem_offset
    is_zero = isinstance(offset, IntImm) and not offset.value
    return is_zero and offset.ty is index_type(ty) and ty.offset_factor == 1


def _options(p: Printer, ty: BufferType, show: Show, implied_offset: bool = False) -> str:
    """The keywords, each after a comma, for the parts of `ty` that differ from the default."""
    text = f", strides={show(p, ty.strides)}" if ty.strides else ""
    if not (implied_offset or has_default_offset(ty)):
        text += f", elem_offset={show(p, ty.elem_offset)}"
    if ty.storage_scope != "global":
        text += f", scope={show(p, ty.storage_scope)}"
    if ty.data_alignment != DEFAULT_ALIGNMENT:
        text += f", align={ty.data_alignment}"
    if implied_offset or ty.offset_factor != 1:
        text += f", offset_factor={ty.offset_factor}"
    s_tir = p.context[Uses].s_tir if Uses in p.context else None
    if ty.layout is None:
        text += ", layout=None" if s_tir is False else ""
    elif ty.layout != DEFAULT_LAYOUT:
        text += f", layout={show(p, ty.layout)}"
    elif s_tir:  # There, "default" would mean none.
        text += f", layout=T.TileLayout(T.S[{show(p, ty.shape)}])"
    if ty.allocated_addr:
        address = explicit(ty.allocated_addr)  # TVM's `decl_buffer` takes one, and no list.
        text += f", allocated_addr={show(p, address[0] if len(address) == 1 else address)}"
    return text


@expression(BufferType)
@direct
def _buffer_type(p: Printer, ty: BufferType, show: Show) -> str:
    return f'T.Buffer({shape_text(p, ty.shape, show)}, "{ty.dtype.dtype}"{_options(p, ty, show)})'


@expression(Parameter)
@direct
def _parameter_type(p: Printer, given: Parameter, show: Show) -> str:
    ty, shape, implied_offset = given
    text = (
        f'{shape_text(p, shape, show)}, "{ty.dtype.dtype}"{_options(p, ty, show, implied_offset)}'
    )
    return standing_for(p, ty, f"T.Buffer({text})", show)


def declaration(p: Printer, given: tuple[Buffer, str, Any, dict[str, Any]], show: Show) -> str:
    """`buffer = function(source, shape, dtype, **keywords)`, where `source` may be left out."""
    buffer, function, source, keywords = given
    name, ty = show(p, buffer), buffer.ty
    text = f"{function}(" if source is None else f"{function}({show(p, source)}, "
    text += shape_text(p, ty.shape, show)
    if ty.dtype is not FLOAT32:
        text += f', "{ty.dtype.dtype}"'
    for key, value in keywords.items():
        text += f", {key}={show(p, value)}"
    return f"{name} = {standing_for(p, ty, f'{text}{_options(p, ty, show)})', show)}"


def declare(
    p: Printer,
    buffer: Buffer,
    function: str,
    keywords: dict[str, Any] = NO_ATTRS,
    source: object = None,
) -> None:
    """Name `buffer`, and write its `declaration`."""
    p.names.bind(buffer)
    p.write(declaration, (buffer, function, source, keywords))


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
    return (
        ty.storage_scope == "local"
        and len(ty.shape) == 1
        and is_constant(ty.shape[0], 1)
        and ty.shape[0].ty is INT32
        and (ty.layout, ty.data_alignment) == (DEFAULT_LAYOUT, DEFAULT_ALIGNMENT)
        and not (ty.strides or ty.allocated_addr or node.annotations)
        and has_default_offset(ty)
        and has_constructor(ty.dtype)
        # With `s_tir`, only a scalar has this layout without saying so.
        and (bool(uses(p).s_tir) or id(node.buffer) not in uses(p).arrays)
    )


def initialises(store: Stmt | None, scalar: Buffer) -> TypeGuard[BufferStore]:
    return (
        isinstance(store, BufferStore)
        and store.buffer is scalar
        and is_first_element(store.indices)
        and not any(node is scalar for node in walk(store.value))
    )


@expression(Min, Max)
@direct
def _extreme(p: Printer, node: Binary, show: Show) -> Text:
    """`T.min(x, x)` would fold, and to TVM each use of a scalar is the same load."""
    a, b = node.a, node.b
    source = a.source if type(a) is TensorLoad else None
    is_scalar = id(source) in p.context.get(_SCALARS, ())
    if a is b or (is_scalar and getattr(b, "source", None) is source):
        return constructed(node)
    return binary(p, node, show)


def declare_scalar(p: Printer, node: AllocBuffer, store: BufferStore | None = None) -> None:
    name = code("{}: {}", p.define(node.buffer), annotation(node.buffer.ty.dtype))
    p.scope().set(p.context.setdefault(_SCALARS, {}), id(node.buffer), p.name(node.buffer))
    p.alias(node.buffer, f"{p.name(node.buffer)}.source")  # The name alone means a load.
    if store is None:
        p.line("{}", name)
    else:
        p.line("{}", code("{} = {}", name.standing_for(node), store.value).standing_for(store))


@statement(AllocBuffer)
def _allocation(p: Printer, node: AllocBuffer) -> None:
    if is_scalar(p, node):
        declare_scalar(p, node)
    else:
        more = {"annotations": explicit(node.annotations)} if node.annotations else {}
        declare(p, node.buffer, "T.alloc_buffer", more)


@statement(DeclBuffer)
def _view(p: Printer, node: DeclBuffer) -> None:
    pointer = fixed_pointer(node.buffer.ty)
    is_implied = pointer is not None and structural_equal(pointer, node.data)
    declare(p, node.buffer, "T.decl_buffer", {} if is_implied else {"data": node.data})


@statement(MatchBufferRegion)
def _match(p: Printer, node: MatchBufferRegion) -> None:
    declare(p, node.buffer, "T.match_buffer", source=node.source)


def element(p: Printer, buffer: Buffer, indices: Sequence[Any], show: Show) -> str:
    if _SCALARS in p.context and id(buffer) in p.context[_SCALARS] and is_first_element(indices):
        return p.context[_SCALARS][id(buffer)]  # type: ignore[no-any-return]
    name = (show is not later and p.names.of.get(id(buffer))) or show(p, buffer, ATOM)
    if len(indices) == 1:
        return f"{name}[{show(p, indices[0])}]"
    return f"{name}[{listed(p, indices, show) or '()'}]"


@expression(TensorLoad)
@direct
def _load(p: Printer, node: TensorLoad, show: Show) -> str:
    return element(p, node.source, node.indices, show)


def _assignment(p: Printer, node: BufferStore, show: Show) -> str:
    return f"{element(p, node.buffer, node.indices, show)} = {show(p, node.value)}"


@statement(BufferStore)
def _store(p: Printer, node: BufferStore) -> None:
    p.write(_assignment, node)


def subscripts(region: TensorRegion) -> tuple[list[Any], bool]:
    """The indices and slices of a region, and whether parsing them gives exactly that region."""
    indices: list[Any] = []
    is_exact = True
    for part in region.region:
        start, extent = part.min, part.extent
        if isinstance(extent, IntImm) and extent.value == 1 and extent.ty is start.ty:
            indices.append(start)
        else:
            stop, reads_back = stop_of(start, extent)
            indices.append(Doc([(start, ANY), ":", (stop, ANY)], ATOM, part))
            is_exact &= reads_back
    return indices, is_exact


@expression(TensorRegion)
@direct
def _region(p: Printer, node: TensorRegion, show: Show) -> str:
    return element(p, node.source, subscripts(node)[0], show)
