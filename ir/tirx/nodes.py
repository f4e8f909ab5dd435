"""The nodes of tirx, the language of loops over buffers."""

from __future__ import annotations

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NoReturn

from ..attributes import HasAttributes
from ..data import NO_ATTRS, Attrs
from ..display.diagnostics import error
from ..expr import Expr, IntImm, Range, StringImm, Var
from ..node import Node, data, definition, ignored, node
from ..types import OpaqueType, Operators, PrimType, Type
from .specializing import specialize_kernel

DEFAULT_LAYOUT = "default"
"""Row-major. Outside `s_tir` functions a buffer has it unless it says `layout=None`."""
DEFAULT_ALIGNMENT = 64
DEVICE_ENTRY = "tirx.device_entry"
"""The key of the `AttrStmt` around code that runs on a device."""
REGION = OpaqueType("region")


@node("tirx.BufferType")
class BufferType(Node, Type):
    """Empty `strides` mean a compact array."""

    shape: tuple[Expr, ...]
    dtype: PrimType
    elem_offset: Expr
    strides: tuple[Expr, ...] = ()
    storage_scope: str = "global"
    layout: Any = None
    data_alignment: int = DEFAULT_ALIGNMENT
    offset_factor: int = 1
    allocated_addr: tuple[Expr, ...] = ()

    operators = Operators("a buffer")


def _unsupported(method: str) -> Any:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        problem = error("not-implemented", f"irloom does not support `{method}` on a buffer")
        raise problem.help("`view`, `sub[...]`, `permute` and `rearrange` make views")

    return refuse


@node("tirx.Buffer")
class Buffer(Var):
    """A variable of `BufferType`. A mutable scalar is a local buffer of one element."""

    exposed = (
        *("data", "elem_offset", "shape", "strides", "layout", "data_alignment", "offset_factor"),
        *("scope", "view", "local", "permute", "rearrange", "sub", "vload", "vstore"),
        *("access_ptr", "ptr_to", "offset_of", "elem_offset_of", "byte_offset", "byte_offset_of"),
        *("get_flattened_buffer", "tile", "chunk", "with_dtype", "with_allocated_addr"),
        "is_scalar",
    )

    def __setitem__(self, index: object, value: Any) -> None:
        problem = error("misplaced", "a plain Python function cannot store to a buffer")
        raise problem.help("decorate it with `@T.inline`")

    @property
    def shape(self) -> tuple[Expr, ...]:
        shape: tuple[Expr, ...] = self.ty.shape
        return shape

    @property
    def strides(self) -> tuple[Expr, ...]:
        strides: tuple[Expr, ...] = self.ty.strides
        return strides

    @property
    def elem_offset(self) -> Expr:
        offset: Expr = self.ty.elem_offset
        return offset

    @property
    def data(self) -> Expr:
        """A pointer to the buffer's storage."""
        pointer: Expr = BufferType.operators["data"](self)
        return pointer

    @property
    def layout(self) -> Any:
        """Where each element lies, in full even if the type holds a short form; or None."""
        return self._do("layout")

    data_alignment = property(attrgetter("ty.data_alignment"))
    offset_factor = property(attrgetter("ty.offset_factor"))

    def scope(self) -> str:
        """Where the buffer is stored, such as "global" or "shared"."""
        return str(self.ty.storage_scope)

    def is_scalar(self, alloc_or_decl: bool = True) -> bool:
        """Whether it is one plain element; at offset 0, unless `alloc_or_decl` is false."""
        ty = self.ty
        sizes = [*ty.shape, ty.elem_offset] if alloc_or_decl else ty.shape
        values = [size.value if isinstance(size, IntImm) else None for size in sizes]
        details = ty.strides, ty.allocated_addr, ty.layout, ty.data_alignment, ty.offset_factor
        is_plain = details == ((), (), DEFAULT_LAYOUT, DEFAULT_ALIGNMENT, 1)
        return is_plain and values == ([1, 0] if alloc_or_decl else [1])

    def _do(self, method: str, /, *args: object, **kwargs: object) -> Any:
        """The methods are in `views` and `addresses`, which need this module."""
        return BufferType.operators[method](self, *args, **kwargs)

    def view(self, *shape: object, layout: object = None) -> Any:
        """The same elements in another shape, where one size may be -1; or as another dtype."""
        return self._do("view", *shape, layout=layout)

    def local(self, *shape: object, layout: object = None) -> Any:
        """The storage as a flat buffer, or in the given shape."""
        return self._do("local", *shape, layout=layout)

    def get_flattened_buffer(self) -> Any:
        """The storage as a buffer of one dimension."""
        return self._do("flattened")

    def permute(self, *dims: int) -> Any:
        """A view with the dimensions in another order."""
        return self._do("permute", *dims)

    def rearrange(self, pattern: str | None = None, /, **sizes: object) -> Any:
        """A view that splits, reorders and merges dimensions, as in `"(a b) c -> b (a c)"`."""
        return self._do("rearrange", pattern, **sizes)

    @property
    def sub(self) -> Any:
        """Index this for a view of a part: `A.sub[2, 4:8]`. An integer drops its dimension."""
        return self._do("sub")

    def tile(self, *specs: object) -> Any:
        """Split dimensions into factors, then pick some: `A.tile(0, (-1, 4))[:, warp]`."""
        return self._do("tile", *specs)

    def chunk(self, spec: object) -> Any:
        """Cut dimensions into equal parts, then pick a region: `A.chunk((None, 2))[:, half]`."""
        return self._do("chunk", spec)

    def vload(self, begin: object, dtype: object = None) -> Any:
        """As many neighbouring elements as `dtype` has lanes."""
        return self._do("vload", begin, dtype)

    def vstore(self, begin: object, value: object) -> None:
        """Store the lanes of `value` in neighbouring elements."""
        self._do("vstore", begin, value)

    def access_ptr(
        self,
        access_mask: str | int,
        ptr_type: object = "handle",
        content_lanes: int = 1,
        offset: object = 0,
        extent: object = None,
    ) -> Any:
        """A pointer to read ("r"), write ("w") or both ("rw") `extent` elements."""
        return self._do("access_ptr", access_mask, ptr_type, content_lanes, offset, extent)

    def ptr_to(self, indices: object) -> Any:
        """The address of an element."""
        return self._do("ptr_to", indices)

    def offset_of(self, indices: object) -> Any:
        """A list of one item: the position of an element in the storage."""
        return self._do("offset_of", indices)

    def elem_offset_of(self, indices: object, inner: bool = True) -> Any:
        """An element's distance from the start of the buffer or, if not `inner`, its storage."""
        return self._do("elem_offset_of", indices, inner)

    def byte_offset_of(self, indices: object, inner: bool = True) -> Any:
        """`elem_offset_of` in bytes."""
        return self.elem_offset_of(indices, inner) * self.ty.dtype.bits // 8

    @property
    def byte_offset(self) -> Any:
        return self.elem_offset * self.ty.dtype.bits // 8

    with_dtype = _unsupported("with_dtype")
    with_allocated_addr = _unsupported("with_allocated_addr")


@node("tirx.TensorLoad")
class TensorLoad(Expr):
    source: Buffer
    indices: tuple[Expr, ...]
    ty: PrimType


@node("tirx.TensorRegion")
class TensorRegion(Expr):
    source: Buffer
    region: tuple[Range, ...]
    ty: OpaqueType = data(default=REGION)


@node("tirx.IterVar")
class IterVar(Node):
    """A block's axis or a thread. `iter_type` is spatial, reduce, scan, opaque or thread."""

    dom: Range | None
    var: Var = definition()
    iter_type: str
    thread_tag: str = ""


@node("tirx.CommReducer")
class CommReducer(Node):
    """A commutative way to combine `lhs` with `rhs`."""

    lhs: tuple[Var, ...] = definition()
    rhs: tuple[Var, ...] = definition()
    result: tuple[Expr, ...]
    identity_element: tuple[Expr, ...]


@node("tirx.IndexMap")
class IndexMap(Node):
    initial_indices: tuple[Var, ...] = definition()
    final_indices: tuple[Expr, ...]
    inverse_index_map: IndexMap | None = None


class Stmt(Node):
    """Base of the statements."""

    __slots__ = ()


@node("tirx.SeqStmt")
class SeqStmt(Stmt):
    """Two or more statements, none a `SeqStmt`. What one defines lasts to the end of them."""

    seq: tuple[Stmt, ...]


@node("tirx.BufferStore")
class BufferStore(Stmt):
    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr


@node("tirx.Evaluate")
class Evaluate(Stmt):
    """Evaluate `value` for its effect. An empty body is `Evaluate(0)`.

    `break` and `continue` are calls of `tirx.break_loop` and `tirx.continue_loop`.
    """

    value: Expr


@node("tirx.Bind")
class Bind(Stmt):
    """Give the immutable `var` its value."""

    value: Expr
    var: Var = definition()


@node("tirx.AllocBuffer")
class AllocBuffer(Stmt):
    buffer: Buffer = definition()
    annotations: Attrs = NO_ATTRS


@node("tirx.DeclBuffer")
class DeclBuffer(Stmt):
    """View the storage at the pointer `data` as `buffer`."""

    data: Expr
    buffer: Buffer = definition()


@node("tirx.For")
class For(Stmt):
    """Run `body` for `range(min, min + extent, step)`.

    `kind` is serial, parallel, vectorized, unroll or thread_binding.
    """

    min: Expr
    extent: Expr
    loop_var: Var = definition()
    body: Stmt
    kind: str = "serial"
    step: Expr | None = None
    thread_binding: IterVar | None = None
    annotations: Attrs = NO_ATTRS


@node("tirx.While")
class While(Stmt):
    """Run `body` for as long as `condition` is not zero."""

    condition: Expr
    body: Stmt


@node("tirx.IfThenElse")
class IfThenElse(Stmt):
    """`condition` may be any scalar; it is true unless it is zero."""

    condition: Expr
    then_case: Stmt
    else_case: Stmt | None = None


@node("tirx.AssertStmt")
class AssertStmt(Stmt):
    condition: Expr
    error_kind: StringImm
    message_parts: tuple[StringImm, ...]


@node("tirx.AttrStmt")
class AttrStmt(Stmt):
    """Says something about `node` within `body`. A launched thread has the key `thread_extent`."""

    node: Any
    attr_key: str
    value: Expr
    body: Stmt


@node("tirx.Return")
class Return(Stmt):
    value: Expr


@node("tirx.MatchBufferRegion")
class MatchBufferRegion(Node):
    """Within a block, `buffer` is a view of `source`."""

    source: TensorRegion
    buffer: Buffer = definition()


@node("tirx.SBlock")
class SBlock(Stmt):
    """A unit of scheduling. `init` runs before `body` when all reduce axes are at their start."""

    iter_vars: tuple[IterVar, ...]
    alloc_buffers: tuple[Buffer, ...] = definition()
    match_buffers: tuple[MatchBufferRegion, ...]
    reads: tuple[TensorRegion, ...]
    writes: tuple[TensorRegion, ...]
    annotations: Attrs
    init: Stmt | None
    body: Stmt
    name_hint: str = ignored()


@node("tirx.SBlockRealize")
class SBlockRealize(Stmt):
    """Run `block` with its axes set to `iter_values`, if `predicate` holds."""

    iter_values: tuple[Expr, ...]
    predicate: Expr
    block: SBlock


@node("tirx.PrimFunc")
class PrimFunc(Node, HasAttributes):
    """A kernel. `ret_type` is None if it returns nothing.

    `attrs` has "global_symbol" unless it is private, and "s_tir" if it may hold blocks.
    """

    params: tuple[Var, ...] = definition()
    ret_type: Any
    attrs: Attrs
    body: Stmt
    name: str = ignored(default="main")

    def with_body(self, new_body: Stmt) -> PrimFunc:
        return self.replace(body=new_body)

    def specialize(self, param_map: Mapping[Any, Any]) -> PrimFunc:
        """A copy with values for some parameters or dimensions. A key is one, or its name."""
        kernel: PrimFunc = specialize_kernel(self, param_map)
        return kernel
