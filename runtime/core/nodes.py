"""The small language that kernels are lowered to, and that every back end runs.

Vectors, blocks, shapes and pointers are gone. What is left is scalars, flat memory, structured
control flow and guards. Expressions have no effects, cannot fail once the guards before them have
passed, and are small enough to recurse on. Statements nest to any depth: use `ir.tasks` on them.

A back end is a function `compile_program(program) -> {entry name: callable}`. The callable takes
the user's arguments and returns None, one Python number or a tuple of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, TypeAlias

from ...ir.site import Place
from ...ir.types import PrimType

LARGEST_EXTENT = 1 << 48
"""No extent, stride or size of an argument or an allocation is larger, so offsets cannot wrap."""

INTEGER_OPS = ("floordiv", "floormod", "and", "or", "xor", "shl", "shr", "popcount", "clz")
"""`and`, `or` and `xor` are bitwise, and also take bools. A shift count is in `range(bits)`."""
ARITHMETIC_OPS = ("add", "sub", "mul", "div", "mod", "min", "max")
"""Integers wrap, `MIN / -1` included. Their `div` and `mod` truncate, and no divisor is zero.
`min` is `a if a < b else b`, and `max` is `a if a > b else b`. A float `mod` is C's `fmod`."""
COMPARISONS = ("eq", "ne", "lt", "le")
"""As in IEEE 754, only `ne` holds for a NaN."""
OVERFLOW_TESTS = ("add_fits", "sub_fits", "mul_fits")
"""Whether the exact result lies in the operands' integer type."""
OTHER_OPS = ("not", "if", "select", "cast", "bitcast")
"""`not` takes a bool. `if(c, a, b)` evaluates only the operand chosen; `select` may evaluate both.
`cast` wraps integers, gives `x != 0` for bool and rounds to the nearest float. From a float to an
integer it truncates and saturates, and gives 0 for a NaN. `bitcast` is between an integer and a
float of one width. Each of `ieee.C_FUNCTIONS` is an operator on float32 or float64.
Only the LLVM back end takes NumPy's float functions, as "numpy.exp" and so on."""


@dataclass(slots=True, eq=False)
class Const:
    """`value` is already rounded or wrapped to `ty`.

    The types are bool, int8 to uint64, float32 and float64. float16 and bfloat16 are only loaded,
    stored, held in locals, bitcast, and cast to and from float32 and float64.
    """

    value: Any
    ty: PrimType
    size = 1


@dataclass(slots=True, eq=False)
class Local:
    """A scalar variable of one function, assigned before it is read. The name is only a hint."""

    name: str
    ty: PrimType
    size = 1


@dataclass(slots=True, eq=False)
class Memory:
    """A pointer to elements of `ty`, perhaps unaligned. A bool is a byte, true unless zero."""

    name: str
    ty: PrimType


@dataclass(slots=True, eq=False)
class Load:
    """`index` is an int64 that counts elements. `size` counts an expression's nodes, as a tree."""

    memory: Memory
    index: Expr
    ty: PrimType
    size: int


@dataclass(slots=True, eq=False)
class Apply:
    """One of the operators above. Operands that are combined have one type.

    `exact` is a proved fact that a back end may use: `add`, `sub`, `mul` or an integer `cast` does
    not wrap or saturate, or a division or remainder has `a >= 0` and `b > 0`.
    """

    op: str
    args: tuple[Expr, ...]
    ty: PrimType
    size: int
    exact: bool = False


Expr: TypeAlias = Const | Local | Load | Apply


def apply(op: str, ty: PrimType, *args: Expr, exact: bool = False) -> Apply:
    size = 1
    for arg in args:
        size += arg.size
    return Apply(op, args, ty, size, exact)


def load(memory: Memory, index: Expr) -> Load:
    return Load(memory, index, memory.ty, index.size + 1)


@dataclass(slots=True, eq=False)
class Stmt:
    """`at` is the user's text that the statement comes from."""

    at: Place


Block: TypeAlias = list[Stmt]


@dataclass(slots=True, eq=False)
class Assign(Stmt):
    target: Local
    value: Expr


@dataclass(slots=True, eq=False)
class Store(Stmt):
    memory: Memory
    index: Expr
    value: Expr


@dataclass(slots=True, eq=False)
class Guard(Stmt):
    """Unless `condition` holds, stop and raise `fail(*values)`, given them as Python numbers.

    `values` are evaluated only then, and only the LLVM back end takes a `Slice` among them. `claim`
    says in words what is checked, and `reason` why the optimiser left it.
    """

    condition: Expr
    values: tuple[Expr | Slice, ...]
    fail: Callable[..., BaseException]
    claim: str
    reason: str = ""


OBJECT = PrimType("object", "object", 64, 1, None)
"""A reference to a Python object, or 0 for None. It is only assigned and returned."""


@dataclass(slots=True, eq=False)
class Owner:
    """Has `make(shape, dtype)`, such as `np.zeros`, do an allocation, so that it can be returned.

    It is in no loop, and lasts until the entry returns, whose every `Return` must give `handle`.
    Only the LLVM back end takes one.
    """

    make: Callable[..., Any]
    shape: tuple[Expr, ...]
    dtype: Any
    handle: Local


@dataclass(slots=True, eq=False)
class Allocate(Stmt):
    """Point `memory` at `count` elements, an int64 in `range(LARGEST_EXTENT + 1)`.

    They last to the end of the enclosing block, however it is left, and are all zero unless
    `zeroed` is off. The back end chooses stack or heap, and raises `fail(count)` if it has no room.
    """

    memory: Memory
    count: Expr
    fail: Callable[..., BaseException]
    zeroed: bool = True
    owner: Owner | None = None
    pool: Pool | None = None
    spared: tuple[Memory, ...] = ()
    """The pointers still in use. The `pool` may reuse any buffer that none of them points into."""


@dataclass(slots=True, eq=False)
class Pool(Stmt):
    """Room for `size` buffers at a time, which are reused, and freed when the function ends.

    `lifetimes.plan_lifetimes` adds it, and only the LLVM back end takes it.
    """

    memory: Memory
    size: int


@dataclass(slots=True, eq=False)
class View(Stmt):
    """Point `memory` at `offset` bytes past `base`, whose type may differ. It may be set again."""

    memory: Memory
    base: Memory
    offset: Expr


@dataclass(slots=True, eq=False)
class Loop(Stmt):
    """`for var in range(start, stop)`, all int64. The body never assigns `var`.

    `kind` is serial, parallel, vectorized or unroll, and serial is always a right way to run it. No
    `Break` or `Return` leaves a parallel loop, and a local that its body assigns is private to one
    iteration.
    """

    var: Local
    start: Expr
    stop: Expr
    body: Block
    kind: str = "serial"
    turn_work: Expr | None = field(default=None, kw_only=True)
    """If set, the loop runs in strips, and a `Poll` after each counts this much for each turn."""


@dataclass(slots=True, eq=False)
class While(Stmt):
    """Repeat `body` until it breaks or returns. `turn_work` is as in `Loop`."""

    body: Block
    turn_work: Expr | None = field(default=None, kw_only=True)


@dataclass(slots=True, eq=False)
class Poll(Stmt):
    """Count `work` operators, an int64. Once enough add up, raise if the call is to be stopped.

    `polling.with_polls` adds these last of all, and only the LLVM back end takes them.
    """

    work: Expr


@dataclass(slots=True, eq=False)
class If(Stmt):
    condition: Expr
    then: Block
    otherwise: Block
    likely: bool = field(default=False, kw_only=True)
    """A hint that `condition` nearly always holds."""


@dataclass(slots=True, eq=False)
class Versioned(If):
    """An `If` on hoisted guards: `then` is a loop without them, `otherwise` the checked loop.

    The second is seldom run. The two may share locals, memories and statements.
    """

    hoisted: tuple[Guard, ...] = ()


@dataclass(slots=True, eq=False)
class Break(Stmt):
    pass


@dataclass(slots=True, eq=False)
class Continue(Stmt):
    pass


@dataclass(slots=True, eq=False)
class Return(Stmt):
    values: tuple[Expr, ...] = ()


@dataclass(slots=True, eq=False)
class Call(Stmt):
    """Call the program's function of this name, passing on its error if it fails."""

    targets: tuple[Local, ...]
    function: str
    args: tuple[Expr | Memory, ...]


@dataclass(slots=True, eq=False)
class Slice:
    """The first `count` elements of `memory`, which Python sees as a 1-D NumPy array."""

    memory: Memory
    count: Expr


@dataclass(slots=True, eq=False)
class CallPython(Stmt):
    """Call `function` with numbers and arrays, passing on what it raises.

    It keeps none of the arrays, and returns a Python number that fits `target`, if there is one.
    """

    target: Local | None
    function: Callable[..., Any]
    args: tuple[Expr | Slice, ...]


@dataclass(slots=True, eq=False)
class CallC(Stmt):
    """Call the C function at `address`, which needs no GIL and cannot fail. `name` is a hint.

    A tuple is passed as a pointer to its items, each 64 bits wide. `work` is as in `Poll`. Only the
    LLVM back end takes this.
    """

    target: Local | None
    name: str
    address: int
    args: tuple[Expr | Memory | tuple[Expr | Memory, ...], ...]
    work: Expr | None = None


@dataclass(slots=True, eq=False)
class LastPoll(Stmt):
    """Set `target`, an int64, to a mark that starts at 0 and changes when a poll has run Python."""

    target: Local


@dataclass(slots=True, eq=False)
class Function:
    """With `results`, no path runs off the end of `body`.

    Under `noalias`, a memory parameter that is written overlaps no other.
    """

    name: str
    at: Place
    params: tuple[Local | Memory, ...]
    results: tuple[PrimType, ...]
    body: Block
    noalias: bool = False


@dataclass(slots=True, eq=False)
class ScalarParam:
    """A number that fits `local`. An int will do for a float, but not the other way round."""

    name: str
    at: Place
    local: Local

    @property
    def names(self) -> list[Local | Memory]:
        return [self.local]


@dataclass(slots=True, eq=False)
class Strided:
    """Int64 locals that receive the layout of an array that need not be compact, in elements.

    The memory starts at the array's lowest address and has `size` elements. The array's first
    element is at `origin`, which is 0 unless a stride is negative.
    """

    strides: tuple[Local, ...]
    origin: Local
    size: Local


@dataclass(slots=True, eq=False)
class ArrayParam:
    """An array of `memory.ty`: C-contiguous unless `strided`, and writable if `written`.

    An extent must equal a `Const`. An int64 `Local` takes its value where it first appears among
    an entry's arrays, and must be equal elsewhere. With no `shape`, it is a bare pointer:
    any rank will do, as will any dtype if `untyped`, and `size` receives the number of bytes.
    """

    name: str
    at: Place
    memory: Memory
    shape: tuple[Const | Local, ...] | None
    written: bool = False
    strided: Strided | None = None
    size: Local | None = None
    untyped: bool = False
    dtype: Any = None
    """If set, the array is aligned and of this NumPy dtype, in whose elements its layout counts.
    Only a `Variant` takes that, for complex numbers among others."""

    @property
    def names(self) -> list[Local | Memory]:
        """What receives the array and its layout."""
        layout = self.strided
        rest = (*layout.strides, layout.origin, layout.size) if layout else (self.size,)
        return [self.memory, *(x for x in (*(self.shape or ()), *rest) if type(x) is Local)]


@dataclass(slots=True, eq=False)
class Entry:
    """How Python's arguments become those of `function`, each of which `params` mentions.

    Under `function.noalias` the bytes of a written array must overlap no other array's. Whatever
    else a call must satisfy is a guard in the body. `arguments.binder(entry)` makes these checks
    in Python, so a native entry may hand it any call that it does not like or understand.
    """

    name: str
    params: tuple[ScalarParam | ArrayParam, ...]
    function: Function

    def rivals(self) -> list[tuple[ArrayParam, ArrayParam]]:
        """Each pair of arrays whose overlap would matter. The first of a pair is written."""
        pairs = combinations([param for param in self.params if type(param) is ArrayParam], 2)
        return [(a, b) if a.written else (b, a) for a, b in pairs if a.written or b.written]


def received(params: Iterable[ScalarParam | ArrayParam]) -> tuple[Local | Memory, ...]:
    """The parameters of the function of an entry that has `params`."""
    return tuple(dict.fromkeys(name for param in params for name in param.names))


@dataclass(slots=True, eq=False)
class Program:
    """A whole program. `functions` has each entry's function and every function that they call."""

    functions: dict[str, Function] = field(default_factory=dict)
    entries: dict[str, Entry] = field(default_factory=dict)


def blocks_of(statement: Stmt) -> Sequence[Block]:
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,) if isinstance(statement, (Loop, While)) else ()


def usual_blocks(statement: Stmt) -> Sequence[Block]:
    """Like `blocks_of`, without the checked copy of a loop whose guards were hoisted."""
    return (statement.then,) if type(statement) is Versioned else blocks_of(statement)


def targets(statement: Stmt) -> Sequence[Local]:
    """The locals that the statement itself assigns."""
    if isinstance(statement, (Assign, CallPython, CallC, LastPoll)):
        return () if statement.target is None else (statement.target,)
    if isinstance(statement, Call):
        return statement.targets
    return (statement.var,) if isinstance(statement, Loop) else ()


def statements(
    block: Block, inner_blocks: Callable[[Stmt], Sequence[Block]] = blocks_of
) -> Iterator[Stmt]:
    """Every statement in `block` and in the `inner_blocks` of each, in the order written."""
    stack = block[::-1]
    while stack:
        statement = stack.pop()
        yield statement
        for inner in inner_blocks(statement)[::-1]:
            stack += inner[::-1]


def blocks(body: Block) -> list[Block]:
    """`body` and every block in it. A pass may change each in place as it goes through them."""
    return [body, *(block for statement in statements(body) for block in blocks_of(statement))]
