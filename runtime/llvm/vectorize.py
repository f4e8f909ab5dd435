"""Writes a short `T.vectorized` loop as vector instructions, if that cannot change its result.

Other loops are left to LLVM. It cannot be ordered to vectorise one: it would then reorder sums of
floats, and print to stderr when it failed.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from ..core import nodes as core
from ..core.names import names_read
from ..core.nodes import Apply, Block, Const, Expr, Load, Local, Memory
from . import operators
from .analysis import trip_count
from .expressions import Expressions
from .text import Value

_MOST_LANES = 64
_DEEPEST_IF = 8


def write_vectorized(loop: core.Loop, scalars: Expressions) -> bool:
    """Write the loop and return True, or write nothing and return False."""
    lanes = trip_count(loop)
    if lanes is None or not 1 < lanes <= _MOST_LANES or loop.var in scalars.variables:
        return False
    vectors, latest = _Vectors(loop, lanes, scalars), dict[Local, Local]()
    body = _renamed(loop.body, latest, scalars)
    if any(name in latest for part in core.statements(body) for name in names_read(part)):
        return False  # It reads what an earlier iteration assigned.
    if not (vectors.accepts(body) and vectors.lanes_are_independent()):
        return False
    scalars.set(loop.var, scalars.value(loop.start))
    vectors.write(body)
    for variable, value in latest.items():
        last = f"extractelement {vectors.vector(value)}, i64 {lanes - 1}"
        scalars.set(variable, scalars.function.let(operators.element_of(value.ty), last))
    for name in vectors.strides:
        scalars.values.pop(name, None)
    return True


def _renamed(block: Block, latest: dict[Local, Local], scalars: Expressions) -> Block:
    """`block` with a new name for each value that it assigns to a variable, outside its `If`s."""

    def rename(node: Expr) -> Expr:
        if isinstance(node, Apply):
            return replace(node, args=tuple(map(rename, node.args)))
        if isinstance(node, Load):
            return replace(node, index=rename(node.index))
        return latest.get(node, node) if isinstance(node, Local) else node

    result: Block = []
    for statement in block:
        if isinstance(statement, core.Store):
            index, value = rename(statement.index), rename(statement.value)
            statement = replace(statement, index=index, value=value)
        elif isinstance(statement, core.Assign):
            value, target = rename(statement.value), statement.target
            if target in scalars.variables:
                latest[target] = Local(target.name, target.ty)
            statement = replace(statement, target=latest.get(target, target), value=value)
        result.append(statement)
    return result


class _Vectors:
    """A value's stride is what it grows by from lane to lane, or None if that is not constant.

    A value with a stride is computed as a scalar, for the first lane.
    """

    def __init__(self, loop: core.Loop, lanes: int, scalars: Expressions) -> None:
        self.lanes, self.scalars = lanes, scalars
        self.strides: dict[Local, int | None] = {loop.var: 1}
        self._known: dict[Expr, int | None] = {}
        self._shapes: dict[Hashable, int] = {}
        self._definitions: dict[Local, int] = {}
        self._accesses: dict[int, set[tuple[Memory, int]]] = {}
        self._written: set[int] = set()
        self._vectors: dict[Local, Value] = {}

    def accepts(self, block: Block, depth: int = 0) -> bool:
        return all(self._accepts_statement(statement, depth) for statement in block)

    def lanes_are_independent(self) -> bool:
        """Whether each lane touches only its own element of whatever is written."""
        return all(len(self._accesses[group]) == 1 for group in self._written)

    def _accepts_statement(self, statement: core.Stmt, depth: int) -> bool:
        match statement:
            case core.Assign(target=target, value=value):
                if target in self.scalars.variables or target in self.strides:
                    return False
                self.strides[target] = self._stride(value)
                self._definitions[target] = self._shape(value)
                return self._accepts(value)
            case core.Store(memory=memory, index=index, value=value):
                self._written.add(self.scalars.groups[memory])
                accessible = self._accepts(core.load(memory, index))
                return accessible and self._stride(index) == 1 and self._accepts(value)
            case core.If(condition=condition) if depth < _DEEPEST_IF:
                uniform = self._stride(condition) == 0 and self._accepts(condition)
                return uniform and self.accepts(statement.then + statement.otherwise, depth + 1)
        return False

    def _accepts(self, node: Expr) -> bool:
        if isinstance(node, Load):
            accesses = self._accesses.setdefault(self.scalars.groups[node.memory], set())
            accesses.add((node.memory, self._shape(node.index)))
            return self._accepts(node.index)
        if not isinstance(node, Apply):
            return True
        if self._stride(node) is None:
            if not operators.works_on_vectors(node, self.scalars.libm):
                return False
            if node.op == "if" and node.args[1].size + node.args[2].size > 2:
                return False
        return all(map(self._accepts, node.args))

    def _shape(self, node: Expr) -> int:
        """A number that is the same for expressions that are written the same."""
        key: Hashable = node
        if isinstance(node, Apply):
            key = node.op, node.ty, *map(self._shape, node.args)
        elif isinstance(node, Load):
            key = node.memory, self._shape(node.index)
        elif isinstance(node, Const):
            key = node.ty, repr(node.value)
        elif node in self._definitions:
            return self._definitions[node]
        return self._shapes.setdefault(key, len(self._shapes))

    def _stride(self, node: Expr) -> int | None:
        if isinstance(node, Const):
            return 0
        if isinstance(node, Local):
            return self.strides.get(node, 0)
        if node not in self._known:
            operands = (node.index,) if isinstance(node, Load) else node.args
            strides = [self._stride(operand) for operand in operands]
            known = [stride for stride in strides if stride is not None]
            self._known[node] = _combined(node, known) if known == strides else None
        return self._known[node]

    def write(self, block: Block) -> None:
        scalars, function = self.scalars, self.scalars.function
        for statement in block:
            match statement:
                case core.Assign(target=target, value=value) if self.strides[target] is None:
                    self._vectors[target] = self.vector(value)
                case core.Assign(target=target, value=value):
                    scalars.set(target, scalars.value(value))
                case core.Store(memory=memory, index=index, value=value):
                    scalars.store(memory, scalars.value(index), self.vector(value))
                case core.If(condition=condition):
                    otherwise, after = function.label(), function.label()
                    function.require(scalars.value(condition), otherwise)
                    self.write(statement.then)
                    function.jump(after, otherwise)
                    self.write(statement.otherwise)
                    function.enter(after)

    def vector(self, node: Expr) -> Value:
        scalars, lanes = self.scalars, self.lanes
        if (stride := self._stride(node)) is not None:
            first = scalars.value(node).broadcast(lanes)
            if stride == 0:
                return first
            mask = (1 << node.ty.bits) - 1
            steps = ", ".join(f"{first.element} {lane * stride & mask}" for lane in range(lanes))
            return first + Value(scalars.function, first.element, f"<{steps}>", lanes)
        if isinstance(node, Apply):
            return operators.apply(node, [self.vector(arg) for arg in node.args], scalars.libm)
        if isinstance(node, Load):
            dense = self._stride(node.index) == 1
            index = scalars.value(node.index) if dense else self.vector(node.index)
            return scalars.load(node.memory, index, lanes)
        assert isinstance(node, Local)
        return self._vectors[node]


def _combined(node: Apply | Load, strides: list[int]) -> int | None:
    if not any(strides):
        return 0
    if isinstance(node, Load) or not node.ty.is_integer:
        return None
    if node.op == "cast":
        # Narrowing keeps the stride only if it does not wrap; widening always does, then.
        widens = node.ty.bits > node.args[0].ty.bits and node.ty.kind == node.args[0].ty.kind
        return strides[0] if node.exact or (widens and node.args[0].ty.bits < 64) else None
    if not (node.exact or node.ty == "int64"):
        return None
    if node.op in ("add", "sub"):
        return strides[0] + strides[1] if node.op == "add" else strides[0] - strides[1]
    if node.op == "mul":
        for factor, stride in zip(node.args, strides[::-1], strict=True):
            if isinstance(factor, Const):
                return int(factor.value) * stride
    return None
