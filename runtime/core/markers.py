"""Statements that exist only between lowering and the passes of `threads` and `sanitizer`.

No back end sees one. A `memory` in them is that of a whole allocation or argument, never a view.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from . import builders
from . import nodes as core
from .builders import ONE, ZERO, binary
from .nodes import Block, Expr, Local, Memory, Stmt

WARP, WARPGROUP = 32, 128
MOST_THREADS = 1 << 14
"""In one block, virtual ones included."""


@dataclass(slots=True, frozen=True)
class Axis:
    """One dimension of a launch, such as "threadIdx.x". Both numbers are int64s."""

    tag: str
    index: Local
    extent: Expr


class Sharing(NamedTuple):
    """A block has `copies` of some memory, and the running thread uses number `owner`."""

    copies: Expr
    owner: Expr


BLOCK_WIDE = Sharing(ONE, ZERO)


@dataclass(slots=True, eq=False, kw_only=True)
class Launch(core.Loop):
    """A loop over blocks, whose `body` is what each thread of a block runs.

    `head` and `tail` run once for each block. Axes are listed from the slowest to the fastest, and
    `rank` numbers the `count` threads in that order.
    """

    blocks: tuple[Axis, ...]
    threads: tuple[Axis, ...]
    rank: Local
    count: Expr
    head: Block
    tail: Block = field(default_factory=list)
    outer: set[Local] = field(default_factory=set)
    """Locals that the threads may assign, but of which there is only one."""
    shared: dict[Memory, Sharing] = field(default_factory=dict)
    """What `body` allocates for more than one thread."""
    synchronised: set[Memory] = field(default_factory=set)
    """The memories whose barriers are implied."""

    def among(self, tags: Iterable[str]) -> Sharing:
        """One copy for each group of threads that differ only along these axes."""
        others = [axis for axis in self.threads if axis.tag not in set(tags)]
        return Sharing(builders.product(axis.extent for axis in others), position(others))

    def groups_of(self, width: Expr) -> Sharing:
        """One copy for each run of `width` threads, such as a warp."""
        copies = binary("floordiv", binary("add", self.count, binary("sub", width, ONE)), width)
        return Sharing(copies, binary("floordiv", self.rank, width))


def position(axes: Iterable[Axis]) -> Expr:
    result: Expr = ZERO
    for axis in axes:
        result = binary("add", binary("mul", result, axis.extent, True), axis.index, True)
    return result


@dataclass(slots=True, eq=False)
class Barrier(Stmt):
    """Each run of `width` threads gets here before any goes on; with no `width`, the whole block.

    All of them must reach a "stated" one. An "exchange" only passes values between threads, and
    makes no promise about memory. `once` runs when the threads have met.
    """

    kind: Literal["stated", "implied", "exchange"]
    width: int | None = None
    once: Block = field(default_factory=list)

    @property
    def orders_the_block(self) -> bool:
        return self.width is None and self.kind != "exchange"


@dataclass(slots=True, eq=False)
class Birth(Stmt):
    """`memory` begins here, with `count` elements.

    An "output" is an argument that the kernel must fill, with this `shape`. "reused" scratch is
    allocated once here, but for each turn of a parallel loop by TVM.
    """

    memory: Memory
    count: Expr
    role: Literal["argument", "output", "scratch", "reused"]
    shape: tuple[Expr, ...] = ()


@dataclass(slots=True, eq=False)
class Access(Stmt):
    """One scalar is about to be read or, if there is a `value`, written.

    It is number `offset` of those of `size` bytes that begin `start` bytes into `memory`, and holds
    `current`. The user wrote it as `name[indices]`, in `statement`. A read `updates` if that
    statement goes on to write the same element.
    """

    memory: Memory
    start: Expr
    offset: Expr
    size: int
    current: Expr
    value: Expr | None
    name: str
    indices: tuple[Expr, ...]
    statement: object
    atomic: bool
    updates: bool


@dataclass(slots=True, eq=False)
class Loan(Stmt):
    """Another function gets a pointer into `memory`, and may write any of it."""

    memory: Memory


def strip(body: Block) -> None:
    """Remove what only describes the program."""
    for block in core.blocks(body):
        block[:] = [s for s in block if not isinstance(s, Birth | Access | Loan)]
