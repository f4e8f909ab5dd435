"""The print rule for functions.

Python evaluates a signature before irloom sees it, so each name in one is a `TypeVar`, which is
an int64, or is quoted. A function that cannot be written that way uses `T.match_buffer`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from ...expr import Expr, IntImm, Var
from ...node import Node
from ...printer import Doc, Printer, call, code, statement, unless
from ...printer.shared_rules import explicit, function_name
from ...traversal import walk
from ...types import HANDLE, INT32, INT64, PrimType
from ..nodes import Buffer, BufferType, For, PrimFunc, SBlock, SBlockRealize, Stmt
from .blocks import allocations
from .buffers import Parameter, declaration, index_type
from .ranges import is_constant
from .scalars import named_dtype
from .uses import Uses, statements_in, uses


def _annotation(ty: Any) -> Any:
    written = named_dtype(ty)
    return call("T.Var", "", ty) if isinstance(written, PrimType) else written


def _free_variable(p: Printer, variable: Var) -> Any:
    """What a variable that no statement defines is set to."""
    if (thread := uses(p).threads.get(id(variable))) is not None:
        return call("T.env_thread", thread.thread_tag, dtype=unless(variable.ty, INT32))
    written = _annotation(variable.ty)
    is_name = variable.ty == HANDLE or (isinstance(written, Doc) and len(written.parts) == 1)
    return call(written) if is_name else written


class _Signature:
    """The variables in the types of the buffer parameters, and whether annotations suffice."""

    def __init__(self, params: tuple[Var, ...]) -> None:
        self.params = set(map(id, params))
        self.implied_offsets: dict[int, Var] = {}
        """By the `id` of the buffer. `offset_factor` alone makes these variables."""
        sizes: list[Expr] = []
        offsets: list[Buffer] = []
        layouts: list[Any] = []
        for param in params:
            if isinstance(param, Buffer):
                ty = param.ty
                for size in ty.shape + ty.strides:
                    if not isinstance(size, IntImm):
                        sizes.append(size)
                if not isinstance(ty.elem_offset, IntImm):
                    offsets.append(param)
                if isinstance(ty.layout, Node) or ty.allocated_addr:
                    layouts += ty.layout, ty.allocated_addr
        self.is_plain = not offsets and all(map(self.is_type_var, sizes))
        """Whether each type can be printed as it is anywhere else."""
        if self.is_plain and not layouts:
            self.sizes: dict[int, Any] = {id(size): size for size in sizes}
            self.fits = True
            return
        self.sizes = {id(node): node for node in walk(sizes) if isinstance(node, Var)}
        strides = [each for one in params if isinstance(one, Buffer) for each in one.ty.strides]
        users = Counter([id(buffer.elem_offset) for buffer in offsets]) if offsets else {}
        self.fits = (
            all(self._fits_offset(buffer, users[id(buffer.elem_offset)] > 1) for buffer in offsets)
            and all(size.ty is INT64 or size.ty is INT32 for size in self.sizes.values())
            # A quoted stride would be read as a new variable.
            and all(isinstance(stride, IntImm) or self.is_type_var(stride) for stride in strides)
            and not any(isinstance(node, Var) for node in walk(layouts))
        )

    def _fits_offset(self, buffer: Buffer, shared: bool) -> bool:
        offset = buffer.elem_offset
        if not isinstance(offset, Var) or id(offset) in self.params:
            return isinstance(offset, IntImm)
        if not shared and id(offset) not in self.sizes and offset.ty is index_type(buffer.ty):
            self.implied_offsets[id(buffer)] = offset
            return True
        self.sizes[id(offset)] = offset
        return offset.ty is INT64

    def is_type_var(self, size: Expr) -> bool:
        return isinstance(size, Var) and size.ty is INT64 and id(size) not in self.params


def _annotated(p: Printer, params: tuple[Var, ...], signature: _Signature) -> list[Any]:
    def size(extent: Expr) -> Expr | Doc:
        if isinstance(extent, IntImm) or signature.is_type_var(extent):
            return extent
        return code("{}", p.text(extent)).standing_for(extent)

    for variable in signature.sizes.values():
        p.dimension(variable, type_var=signature.is_type_var(variable))
    written = []
    for param in params:
        ty = param.ty
        if id(param) not in signature.sizes:
            p.names.bind(param)
        if not isinstance(ty, BufferType):
            ty = _annotation(ty)
        elif not signature.is_plain:
            if (offset := signature.implied_offsets.get(id(param))) is not None:
                p.alias(offset, f"{p.name(param)}.elem_offset")
            ty = Parameter(ty, list(map(size, ty.shape)), offset is not None)
        written.append((param, ty))
    return written


def _holds_a_block(body: Stmt) -> bool:
    while isinstance(body, For):
        body = body.body
    return isinstance(body, SBlockRealize) or any(
        isinstance(node, SBlockRealize | SBlock) for node in statements_in(body)
    )


def _implied_root(body: Stmt) -> SBlock | None:
    """The block around the whole body, if the parser would put the same one there."""
    if not isinstance(body, SBlockRealize) or not is_constant(body.predicate, 1):
        return None
    root, inner = body.block, body.block.body
    if root.iter_vars or root.reads or root.writes or root.match_buffers or root.annotations:
        return None
    if root.init is not None or root.name_hint != "root":
        return None
    would_be_root = isinstance(inner, SBlockRealize) and not inner.block.iter_vars
    return root if root.alloc_buffers or (not would_be_root and _holds_a_block(inner)) else None


def _options(name: str, attrs: dict[str, Any]) -> str:
    """The decorator. What it implies is taken out of `attrs`."""
    options = ["private=True"] * ("global_symbol" not in attrs)
    if attrs.get("s_tir") is True:
        del attrs["s_tir"]
        options.append("s_tir=True")
    if isinstance(symbol := attrs.get("global_symbol"), str) and symbol == name:
        del attrs["global_symbol"]
    return f"T.prim_func({', '.join(options)})" if options else "T.prim_func"


@statement(PrimFunc)
def _function(p: Printer, node: PrimFunc) -> Iterator[Stmt]:
    name, attrs, signature = function_name(p, node), dict(node.attrs), _Signature(node.params)
    decorator = _options(name, attrs)
    returns = None if node.ret_type is None else _annotation(node.ret_type)
    with p.scope():
        p.note(Uses, Uses(node, s_tir=node.attrs.get("s_tir") is True))
        handles: list[tuple[Buffer, Doc]] = []
        if signature.fits:
            params = _annotated(p, node.params, signature)
        else:
            params = []
            for param in node.params:
                target, ty = p.define(param), param.ty
                if isinstance(param, Buffer):
                    target, ty = p.fresh(f"{param.name}_handle"), HANDLE
                    handles.append((param, target))
                params.append((target, _annotation(ty)))
        with p.function(decorator, name, params, returns):
            for size in signature.sizes.values() if signature.fits else ():
                if size.ty is INT32 and id(size) not in signature.params:
                    p.line("{} = T.int32()", size)
            p.declarations(lambda variable: _free_variable(p, variable))
            for buffer, handle in handles:
                p.write(declaration, (buffer, "T.match_buffer", handle, {}))
            if attrs:
                p.line("T.func_attr({})", explicit(attrs))
            if (root := _implied_root(node.body)) is not None:
                p.also_shows(node.body, root)
                allocations(p, root)
            yield node.body if root is None else root.body
