"""Print rules for buffers: their declarations, elements and regions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...equality import structural_equal
from ...expr import Expr, IntImm, Range
from ...numbers.scalar import Max, Min
from ...printer import Doc, Printer, call, code, expression, statement, unless
from ...printer.direct import Show, direct, listed
from ...printer.doc import ANY, ATOM
from ...printer.literals import in_parentheses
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
from .ranges import stop_of
from .scalars import binary, constants_text, has_constructor
from .uses import is_first_element, uses

_SCALARS = "the buffers that are written as mutable scalars, by `id`"


def index_type(ty: BufferType) -> Any:
    """The dtype of an `elem_offset` that is left out."""
    return ty.shape[0].ty if ty.shape else INT64


def has_default_offset(ty: BufferType) -> bool:
    offset = ty.elem_offset
    return (
        isinstance(offset, IntImm)
        and not offset.value
        and offset.ty is index_type(ty)
        and ty.offset_factor == 1
    )


def buffer_call(
    p: Printer,
    function: str,
    ty: BufferType,
    *before: object,
    size: Callable[[Expr], Any] | None = None,
    implied_offset: bool = False,
    **more: object,
) -> Doc:
    """A call that declares a buffer of this type. `size` spells each extent."""
    s_tir = uses(p).s_tir
    dtype = (ty.dtype,) if ty.dtype is not FLOAT32 or function == "T.Buffer" else ()
    shape = ty.shape if size is None else tuple(map(size, ty.shape))
    if implied_offset or not _is_usual(ty, s_tir):
        more |= _options(ty, s_tir, implied_offset)
    if more or before:
        return call(function, *before, shape, *dtype, **more).standing_for(ty)
    ending = f', "{ty.dtype.dtype}")' if dtype else ")"
    if not p.tracks and (sizes := constants_text(shape)) is not None:
        return Doc([f"{function}({in_parentheses(sizes, len(shape))}{ending}"], ATOM, ty)
    return Doc([f"{function}(", (shape, ANY), ending], ATOM, ty)


def _has_usual_layout(ty: BufferType, s_tir: bool | None) -> bool:
    return bool(ty.layout is None if s_tir else ty.layout == DEFAULT_LAYOUT)


def _is_usual(ty: BufferType, s_tir: bool | None) -> bool:
    """Whether `_options` would leave all out."""
    return (
        not (ty.strides or ty.allocated_addr)
        and ty.storage_scope == "global"
        and ty.data_alignment == DEFAULT_ALIGNMENT
        and _has_usual_layout(ty, s_tir)
        and has_default_offset(ty)
    )


def _options(ty: BufferType, s_tir: bool | None, implied_offset: bool) -> dict[str, Any]:
    keywords = {"strides": unless(ty.strides, ())}
    if not (implied_offset or has_default_offset(ty)):
        keywords["elem_offset"] = ty.elem_offset
    keywords["scope"] = unless(ty.storage_scope, "global")
    keywords["align"] = unless(ty.data_alignment, DEFAULT_ALIGNMENT)
    keywords["offset_factor"] = unless(ty.offset_factor, None if implied_offset else 1)
    if s_tir and ty.layout == DEFAULT_LAYOUT:  # There, "default" would mean none.
        keywords["layout"] = code("T.TileLayout(T.S[{}])", ty.shape)
    elif not _has_usual_layout(ty, s_tir) and (s_tir is not None or ty.layout is not None):
        keywords["layout"] = ty.layout
    address = explicit(ty.allocated_addr)  # TVM's `decl_buffer` takes one, and no list.
    keywords["allocated_addr"] = address[0] if len(address) == 1 else unless(address or (), ())
    return keywords


def _declaration(p: Printer, sides: tuple[Doc, Doc], show: Show) -> str:
    return f"{show(p, sides[0])} = {show(p, sides[1])}"


def declare(p: Printer, buffer: Buffer, function: str, *before: Any, **more: Any) -> None:
    p.write(_declaration, (p.define(buffer), buffer_call(p, function, buffer.ty, *before, **more)))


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
    if id(source) in p.context[_SCALARS] and getattr(node.b, "source", None) is source:
        return call(f"T.{type(node).__name__}", node.a, node.b)
    return binary(p, node)


def declare_scalar(p: Printer, node: AllocBuffer, store: BufferStore | None = None) -> None:
    name = code("{}: {}", p.define(node.buffer), annotation(node.buffer.ty.dtype))
    p.scope().set(p.context.setdefault(_SCALARS, {}), id(node.buffer), True)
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
        more = {"annotations": explicit(node.annotations)} if node.annotations else {}
        declare(p, node.buffer, "T.alloc_buffer", **more)


@statement(DeclBuffer)
def _view(p: Printer, node: DeclBuffer) -> None:
    pointer = fixed_pointer(node.buffer.ty)
    is_implied = type(pointer) is type(node.data) and structural_equal(pointer, node.data)
    declare(p, node.buffer, "T.decl_buffer", **({} if is_implied else {"data": node.data}))


@statement(MatchBufferRegion)
def _match(p: Printer, node: MatchBufferRegion) -> None:
    declare(p, node.buffer, "T.match_buffer", node.source)


@expression(Buffer)
@direct
def _buffer(p: Printer, node: Buffer, show: Show) -> str:
    """A scalar's name means its value, which is a load from the buffer."""
    name = p.name(node)
    return f"{name}.source" if id(node) in p.context.get(_SCALARS, ()) else name


def _element(p: Printer, buffer: Buffer, indices: Sequence[Any], show: Show) -> str:
    name = p.names.of.get(id(buffer)) or p.name(buffer)
    is_scalar = _SCALARS in p.context and id(buffer) in p.context[_SCALARS]
    if is_scalar and is_first_element(indices):
        return name
    if is_scalar or p.tracks:
        name = show(p, buffer, ATOM)
    if len(indices) == 1:
        return f"{name}[{show(p, indices[0])}]"
    return f"{name}[{listed(p, indices, show) or '()'}]"


@expression(TensorLoad)
@direct
def _load(p: Printer, node: TensorLoad, show: Show) -> str:
    return _element(p, node.source, node.indices, show)


def _assignment(p: Printer, node: BufferStore, show: Show) -> str:
    return f"{_element(p, node.buffer, node.indices, show)} = {show(p, node.value)}"


@statement(BufferStore)
def _store(p: Printer, node: BufferStore) -> None:
    p.write(_assignment, node)


def _is_point(part: Range) -> bool:
    extent = part.extent
    return isinstance(extent, IntImm) and extent.value == 1 and extent.ty is part.min.ty


def _stop(p: Printer, part: Range) -> tuple[Expr, bool]:
    """`stop_of` may simplify, which is slow, and a block's regions need it twice."""
    key = Range, id(part.min), id(part.extent)
    if key not in p.context:
        p.note(
            key, (part, stop_of(part.min, part.extent))
        )  # It holds `part`, so that the ids last.
    return p.context[key][1]  # type: ignore[no-any-return]


def read_back(p: Printer, regions: Sequence[TensorRegion]) -> bool:
    for region in regions:
        for part in region.region:
            if not (_is_point(part) or _stop(p, part)[1]):
                return False
    return True


def _slice(p: Printer, part: Range) -> Doc:
    return code("{}:{}", part.min, _stop(p, part)[0]).standing_for(part)


@expression(TensorRegion)
@direct
def _region(p: Printer, node: TensorRegion, show: Show) -> str:
    indices = []
    for part in node.region:
        indices.append(part.min if _is_point(part) else _slice(p, part))
    return _element(p, node.source, indices, show)
