"""A Triton-like language of tiles, built on irloom's public names alone. It runs through tirx."""

from contextlib import ExitStack
from functools import cache

import numpy as np

from irloom import ir, parser
from irloom.ir import Expr, Node, Var, node
from irloom.parser import NOTHING, definition, error, ignored
from irloom.runtime import build
from irloom.script import tirx as T


@node("tl.Tile")
class Tile(Node, parser.Type):
    """If it has an `array`, its elements are offsets into the parameter of that name."""

    shape: tuple[int, ...]
    dtype: str
    array: str = ""


@node("tl.Op")
class Op(Expr):
    name: str
    args: tuple
    ty: object


@node("tl.Kernel")
class Kernel(Node):
    params: tuple = definition()
    body: tuple
    name: str = ignored()

    def lower(self):
        return Lowering(ir.KernelBuilder(self.name)).function(self)


def shape_of(*values):
    return np.broadcast_shapes(*(getattr(getattr(v, "ty", v), "shape", ()) for v in values))


def apply(name, *args):
    """An element-wise operator. tirx's rule for scalars checks it, and gives its dtype."""
    pointer = next((a.ty for a in args if getattr(getattr(a, "ty", None), "array", "")), None)
    if pointer and name not in ("+", "-"):
        raise error("bad-operand", f"`{name}` cannot take a pointer")
    samples = [Var("x", scalar_type(a.ty)) if isinstance(a, Expr) else a for a in args]
    dtype = pointer.dtype if pointer else scalar(name, *samples).dtype
    return Op(name, args, Tile(shape_of(*args), dtype, pointer.array if pointer else ""))


def view(tile, shape, *axes):
    return Op("view", (tile, *axes), tile.ty.replace(shape=shape))


def scalar_type(ty):
    return "int32" if getattr(ty, "array", "") else ty.dtype


def scalar(name, *args):
    return getattr(T, name)(*args) if name in ("exp", "max") else T.int32.ty.operators[name](*args)


class Tiles(parser.SSA):
    language = "a tile kernel"
    function = Kernel

    def operator(self, symbol, left, right=NOTHING):
        operands = (left,) if right is NOTHING else (left, right)
        if not any(isinstance(getattr(each, "ty", None), Tile) for each in operands):
            return super().operator(symbol, left, right)
        if symbol != "[]":
            return apply(symbol, *operands)
        if right == (slice(None), None):
            return view(left, (*left.ty.shape, 1), 0)
        if right == (None, slice(None)):
            return view(left, (1, *left.ty.shape), 1)
        raise error("bad-index", "a tile takes only `[:, None]` and `[None, :]`").about(right)

    def parameter(self, name, annotation):
        is_array = isinstance(annotation, Tile)
        return super().parameter(name, annotation.replace(array=name) if is_array else annotation)


class jit(parser.Template):
    """`kernel[grid](...)` runs it. Inside another kernel, it is a helper."""

    dialect = Tiles

    def type_of(self, value):
        is_array = isinstance(value, np.ndarray)
        return Tile((), str(value.dtype)) if is_array else super().type_of(value)

    def __getitem__(self, grid):
        def launch(*args, **kwargs):
            given = self.arguments(*args, **kwargs)
            flat = [a.reshape(-1, copy=False) if isinstance(a, np.ndarray) else a for a in given]
            built(self.specialize(*args, **kwargs))(*flat, *(*grid, 1)[:2])

        return launch


def now(name, args, ty):
    """What touches memory, or has a loop of its own, is computed where it is written."""
    return Tiles.active(f"`tl.{name}`").let(Op(name, args, ty), name)


def load(pointer, mask=True, other=0.0):
    return now("load", (pointer, mask, other), Tile(shape_of(pointer, mask), pointer.ty.dtype))


def store(pointer, value, mask=True):
    now("store", (pointer, mask, value), Tile(shape_of(pointer, mask, value), pointer.ty.dtype))


def dot(a, b):
    if len(a.ty.shape) != 2 or a.ty.shape[1:] != b.ty.shape[:-1]:
        raise error("bad-shape", f"cannot multiply {a.ty.shape} by {b.ty.shape}").about(b)
    (m, k), n = a.ty.shape, b.ty.shape[1]
    return fold("+", 0, apply("*", view(a, (m, 1, k), 0, 2), view(b, (1, n, k), 2, 1)))


def fold(combine, first, x):
    """Combine the elements along the last axis."""
    return now("fold", (x, combine, first), Tile(x.ty.shape[:-1], x.ty.dtype))


built = cache(build)
tl = parser.register_language(
    "tl", kernel=Tiles, jit=jit, constexpr=parser.constexpr, load=load, store=store, dot=dot,
    program_id=lambda axis: now("program_id", (axis,), T.int32.ty),
    arange=lambda size: Op("arange", (), Tile((size,), "int32")),
    zeros=lambda shape, dtype: Op("pos", (T.cast(0, dtype),), Tile(shape, dtype)),
    exp=lambda x: apply("exp", x),
    sum=lambda x: fold("+", 0, x),
    max=lambda x: fold("max", T.min_value(x.ty.dtype), x),
)  # fmt: skip


class Lowering(ir.SSALowering):
    """Each variable becomes a buffer, and each assignment a nest of loops over its elements."""

    def function(self, kernel):
        k, self.arrays = self.builder, {}
        for p in kernel.params:
            if isinstance(p.ty, Tile):
                self.arrays[p.name] = k.buffer(p.name, (Var("size", "int32"),), p.ty.dtype)
            self.homes[p] = 0 if isinstance(p.ty, Tile) else k.scalar(p.name, p.ty)
        rows, columns = k.scalar("rows", "int32"), k.scalar("columns", "int32")
        with k.loop("row", rows) as self.row, k.loop("column", columns) as self.column:
            self.run(kernel.body)
        return k.finish()

    def allocate(self, variable):
        return self.builder.allocate(variable.name, shape_of(variable), scalar_type(variable.ty))

    def element(self, value, at):
        shape = shape_of(value)
        at = [i if n > 1 else 0 for i, n in zip(at[len(at) - len(shape) :], shape, strict=True)]
        if isinstance(value, Var) and isinstance(self.homes[value], ir.Buffer):
            return self.homes[value][at]
        if not isinstance(value, Op):
            return self.value(value) if isinstance(value, Expr) else value
        if value.name == "view":
            return self.element(value.args[0], [at[axis] for axis in value.args[1:]])
        if value.name in ("arange", "program_id"):
            return at[0] if value.name == "arange" else (self.row, self.column)[value.args[0]]
        return scalar(value.name, *(self.element(each, at) for each in value.args))

    def assign(self, variable, value):
        k, home, name = self.builder, self.homes[variable], isinstance(value, Op) and value.name
        with ExitStack() as nest:
            at = [nest.enter_context(k.loop("i", size)) for size in shape_of(variable)]
            if name in ("load", "store"):
                offset, mask, given = (self.element(each, at) for each in value.args)
                array = self.arrays[value.args[0].ty.array]
                k.store(home, at, given)
                nest.enter_context(k.if_(mask))
                k.store(*((home, at, array[offset]) if name == "load" else (array, offset, given)))
            elif name == "fold":
                tile, combine, first = value.args
                k.store(home, at, first)
                j = nest.enter_context(k.loop("j", tile.ty.shape[-1]))
                k.store(home, at, scalar(combine, home[at], self.element(tile, [*at, j])))
            else:
                k.store(home, at, self.element(value, at))
