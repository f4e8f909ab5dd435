"""The state of lowering one function, and the values that expressions are lowered to."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import GeneratorType
from typing import Any

from ...ir.display.diagnostics import error
from ...ir.node import Node
from ...ir.numbers.ieee import STRUCTS
from ...ir.site import Place
from ...ir.tasks import Task
from ...ir.tirx.nodes import CommReducer, SBlock
from ...ir.types import FLOAT32, PrimType, Type, prim_type
from ..core import builders
from ..core import nodes as core
from ..core.emitter import Emitter
from ..core.markers import Launch
from ..core.nodes import Block, Const, Expr, Local, Memory
from ..errors import cannot_run, failure
from ..placement import Plan
from ..threads import ThreadReductions
from .narrow import CARRIERS

LARGEST_TERM = 32
"""A larger expression is put in a local, which keeps core expressions shallow and unshared."""
BYTE = prim_type("uint8")
FLOAT16, BFLOAT16 = prim_type("float16"), prim_type("bfloat16")


@dataclass(slots=True, eq=False)
class Storage:
    """`count` real elements at `memory`. If it is written, so is each of its `lenders`."""

    memory: Memory
    count: Expr
    is_argument: bool = False
    written: bool = False
    lenders: list[Storage] = field(default_factory=list)
    within: Memory | None = None
    start: Expr = field(default_factory=lambda: builders.ZERO)
    """If this is the rest of another storage: that one's memory, and how many bytes come before."""
    scope: str = "global"
    unpacked: PrimType | None = None
    """Its dtype, if that has under 8 bits: each takes a byte here, while TVM packs them."""
    fragment: tuple[int, ...] = ()
    """The m, n and k of the `wmma` fragments that it holds."""

    @property
    def whole(self) -> Memory:
        return self.within or self.memory

    @property
    def byte_count(self) -> Expr:
        return builders.binary(
            "mul", self.count, builders.constant(item_size(self.memory.ty)), True
        )


@dataclass(slots=True)
class Pointer:
    """The address `offset` elements of `ty` into `storage`; null if there is no storage.

    `extent` and `writable` are what an access pointer promises.
    """

    storage: Storage | None
    offset: Expr
    ty: PrimType
    extent: Expr | None = None
    writable: bool = True


@dataclass(slots=True, eq=False)
class Tensor:
    """A buffer. Its element `[0, ..., 0]` is at `origin` in `memory`, unless it lives in `local`.

    If `limit` is set, the shape proves nothing, and offsets are checked to be below it. A view of
    `parent` has no layout of its own to check: its indices are added to `starts`. The lanes of a
    vector are one more axis, the last. All the numbers are int64s that never change.
    """

    name: str
    ty: PrimType
    shape: tuple[Expr, ...]
    strides: tuple[Expr, ...]
    origin: Expr
    memory: Memory
    data: Pointer
    limit: Expr | None = None
    local: Local | None = None
    parent: Tensor | None = None
    starts: tuple[Expr, ...] = ()
    compact: bool = True
    tiles: tuple[tuple[Expr, Expr], ...] = ()
    """Extents that split an element's row-major position into digits, each with its stride."""

    @property
    def whole(self) -> Memory:
        """The memory of the allocation or the argument that this is a view of."""
        return self.data.storage.whole if self.data.storage else self.memory

    def in_parent(self, indices: Sequence[Expr]) -> list[Expr]:
        """The same element's indices in `parent`, whose leading axes a view may lack."""
        padded = [builders.ZERO] * (len(self.starts) - len(indices)) + [*indices]
        return [builders.binary("add", *pair) for pair in zip(self.starts, padded, strict=True)]


@dataclass(slots=True)
class Watch:
    """What `watching` keeps while a function is lowered."""

    sanitize: frozenset[str] = frozenset()
    unwritten: dict[Memory, Place] = field(default_factory=dict)
    """The scratch that nothing has touched yet."""
    suspects: dict[Memory, Place] = field(default_factory=dict)
    """The scratch that was first touched by a read."""
    blocks: list[SBlock] = field(default_factory=list)
    homes: dict[Memory | int, int] = field(default_factory=dict)
    """How many `blocks` lie around the declaration of a memory, or of a buffer by its `id`."""
    atomic: set[Memory] = field(default_factory=set)
    """The memories to which an access is now atomic."""


Rule = Callable[["Context", Any], Any]
"""Lowers a node, given as a `Task` if it has parts to lower."""


def pointer_of(value: object, at: Place) -> Pointer:
    pointer = value.data if isinstance(value, Tensor) else value
    if not isinstance(pointer, Pointer):
        raise error("bad-operand", "expected a pointer here", at=at)
    return pointer


def lanes_of(value: object) -> tuple[Expr, ...]:
    return value if type(value) is tuple else (value,)


def vector_of(lanes: Sequence[Expr]) -> Expr | tuple[Expr, ...]:
    """One lane is a scalar."""
    return lanes[0] if len(lanes) == 1 else tuple(lanes)


def strictly(function: Callable[..., Any]) -> Rule:
    """The rule that gives `function` the context, the call and the values of all its operands."""

    def rule(context: Context, node: Any) -> Task[Any]:
        return function(context, node, *(yield from context.operands(node.args)))

    return rule


def item_size(ty: PrimType) -> int:
    return max(ty.bits // 8, 1) * abs(ty.lanes)


def element_type(ty: Type, at: Place) -> PrimType:
    """The type of each lane of a value or an array, if the core has it."""
    if not isinstance(ty, PrimType):
        raise cannot_run(ty.operators.kind + " used as a number", at)
    element = ty.element
    if element.dtype not in STRUCTS and element is not BFLOAT16 and element not in CARRIERS:
        raise cannot_run(f"the dtype {element}", at)
    return element


def carrier(ty: PrimType) -> PrimType:
    """The type in which values of `ty` are held and computed."""
    return FLOAT32 if ty is FLOAT16 or ty is BFLOAT16 else CARRIERS.get(ty, ty)


class Context(Emitter):
    """Emits the statements of one function.

    An expression is lowered to a core expression of its `carrier` type, a tuple of those for a
    vector, a `Pointer`, a `Tensor`, a string, or None if it has no value.
    """

    def __init__(self, rules: Mapping[type, Rule], linker: Any, checks: bool, at: Place) -> None:
        self.rules = rules
        self.linker = linker
        self.checks = checks
        self.at = at
        self.block: Block = []
        self.values: dict[int, Any] = {}
        """What each variable stands for, by `id`."""
        self.mutable: dict[Local, int] = {}
        """The locals that are assigned again, each with the number of loops around its start."""
        self.escaping: set[int] = set()
        """The `id` of each buffer whose address is taken."""
        self.plan = Plan()
        self.declared_shapes: dict[int, tuple[Expr, ...]] = {}
        """By `id`, the shape of each buffer whose allocation the plan has put off."""
        self.loops: list[bool] = []
        """For each loop whose body is being lowered, whether it must run in order."""
        self.results: tuple[PrimType, ...] = ()
        self.depth: Expr = builders.ZERO
        """How many calls between kernels are under way."""
        self.watch = Watch()
        self.launch: Launch | None = None
        """The launch whose body is being lowered."""
        self.dynamic_bytes = 0
        """How much "shared.dyn" memory that launch says it needs."""
        self.launches: list[Launch] = []
        self.implies_barriers = False
        self.reductions = ThreadReductions()
        self.reducer: CommReducer | None = None
        """The reducer of the nearest "reduce_scope"."""
        self.made: list[Any] = []
        """The nodes that rules have made, kept alive because they are looked up by `id`."""
        self.effects = 0
        self._shadowed: list[tuple[int, Any]] = []
        self._known: dict[int, Any] = {}

    def bind(self, variable: object, value: object) -> None:
        self._shadowed.append((id(variable), self.values.get(id(variable))))
        self.values[id(variable)] = value

    def scope(self) -> int:
        """A mark for `leave`, which undoes the bindings that were made after it."""
        return len(self._shadowed)

    def leave(self, scope: int) -> None:
        while len(self._shadowed) > scope:
            key, self.values[key] = self._shadowed.pop()

    def guard(
        self,
        condition: Expr,
        claim: str,
        fail: Callable[..., BaseException],
        values: Sequence[Expr] = (),
        at: Place | None = None,
    ) -> None:
        if not builders.is_constant(condition, True):
            place = self.at if at is None else at
            self.block.append(core.Guard(place, condition, tuple(values), fail, claim))

    def require(
        self, condition: Expr, claim: str, kind: type[Exception], at: Place, *values: Expr
    ) -> None:
        """A guard whose error says that `claim` is false, and shows `values`."""
        found = f", but found {' and '.join(['{}'] * len(values))}" if values else ""
        self.guard(
            condition, claim, failure(kind, at, "expected that {}" + found, claim), values, at
        )

    def keep(self, term: Expr, name: str = "") -> Expr:
        """The value that `term` has now, as an expression that is cheap and never changes."""
        simple = term.args[0] if type(term) is core.Apply and term.op == "cast" else term
        if type(simple) is Const or (type(simple) is Local and simple not in self.mutable):
            return term
        local = Local(name, term.ty)
        self.block.append(core.Assign(self.at, local, term))
        return local

    def keep_value(self, value: object, name: str = "") -> Any:
        if type(value) is tuple:
            return tuple([self.keep(lane, name) for lane in value])
        return self.keep(value, name) if isinstance(value, Expr) else value

    def small(self, term: Expr) -> Expr:
        return term if term.size <= LARGEST_TERM else self.keep(term)

    def checkable(self, term: Expr) -> Expr:
        """`term`, fit to be checked and then used: another thread could change what it loads."""
        return self.keep(term) if term.size > 12 or builders.reads_memory(term) else term

    def serialise(self, outermost: int = 0) -> None:
        """Make the enclosing loops, from that one inwards, run in order."""
        self.loops[outermost:] = [True] * (len(self.loops) - outermost)

    def changed_memory(self) -> None:
        self.effects += 1
        self._known.clear()

    def statement(self, node: Node) -> Task[None]:
        self.at = node
        self.forget()
        task = self._rule(node)(self, node)
        if task is not None:
            yield from task

    def forget(self) -> None:
        """Start on expressions that may read other values than those lowered so far."""
        self._known.clear()

    def body(self, node: Node) -> Task[Block]:
        """A statement, as a block of its own."""
        outer, at, scope = self.block, self.at, self.scope()
        self.block = block = Block()
        yield self.statement(node)
        self.block, self.at = outer, at
        self.leave(scope)
        return block

    def value(self, node: Node) -> Task[Any]:
        key = id(node)
        result = self.values.get(key) or self._known.get(key)
        if result is not None:
            return result
        rule, effects = self._rule(node), self.effects
        self.linker.budget.spend(node, self.at)
        result = rule(self, node)
        if type(result) is GeneratorType:
            result = yield result
        if type(result) is tuple:
            result = tuple(map(self.small, result))
        elif getattr(result, "size", 0) > LARGEST_TERM:
            result = self.keep(result)
        if effects == self.effects:
            self._known[key] = result
        return result

    def operands(self, nodes: Sequence[Any]) -> Task[list[Any]]:
        """The values of `nodes`, in order: a call among them does not change an earlier one."""
        values: list[Any] = []
        for node in nodes:
            position, effects = len(self.block), self.effects
            value = yield from self.value(node)
            if effects != self.effects:
                later = self.block[position:]
                del self.block[position:]
                values = [self.keep_value(earlier) for earlier in values]
                self.block += later
            values.append(value)
        return values

    def branch(self, node: Any) -> Task[tuple[Block, Any]]:
        """The statements and the value of an expression that may not be evaluated."""
        outer, known, effects = self.block, len(self._known), self.effects
        self.block = block = Block()
        value = yield from self.value(node)
        self.block = outer
        while len(self._known) > (known if effects == self.effects else 0):
            self._known.popitem()
        return block, value

    def integer(self, node: Node) -> Task[Expr]:
        """The value of a scalar, as an int64."""
        return builders.cast(self.scalar((yield from self.value(node)), node), builders.ZERO.ty)

    def extent(self, node: Node) -> Task[Expr]:
        """The value of an extent, a stride or an offset."""
        return self.keep(builders.widened(self.scalar((yield from self.value(node)), node)))

    def condition(self, node: Node) -> Task[Expr]:
        return builders.cast(self.scalar((yield from self.value(node)), node), builders.TRUE.ty)

    def scalar(self, value: object, node: Node) -> Expr:
        if not isinstance(value, Expr):
            raise error("bad-operand", "expected a scalar here", at=node)
        return value

    def _rule(self, node: Node) -> Rule:
        rule = self.rules.get(type(node))
        if rule is None:
            raise cannot_run(f"`{type(node).__name__}`", node)
        return rule
