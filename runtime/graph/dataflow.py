"""What the bindings of one body allow: views in place of copies, and fused chains.

A view is safe while nothing can write to memory, and while only operators and kernels read it.
Any other result is copied where it is made, so a program cannot tell that there are views.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from enum import Enum, auto
from typing import Any

from ...ir.expr import Call, Expr, Op, Tuple, TupleGetItem, Var
from ...ir.relax.nodes import If
from ...ir.relax.op import RelaxOp
from ...ir.relax.ops.rules import same_dims
from ...ir.traversal import pre_order

_LONGEST_CHAIN = 32


class Role(Enum):
    """What a binding does with its operands."""

    READS = auto()
    PASSES_ON = auto()
    """The binding's value may hold the operands as they are, as a tuple does."""
    ANYTHING = auto()
    """The binding may keep its operands, and write to any tensor."""


def is_scalar_call(call: Call) -> bool:
    return isinstance(call.op, Op) and not isinstance(call.op, RelaxOp)


def parts_of(value: Expr) -> Iterator[Expr]:
    """A binding's value and its operands, down to scalars, bodies and functions."""
    return pre_order(value, _operands)


def _operands(part: Expr) -> Sequence[Any]:
    if type(part) is Call and not is_scalar_call(part):
        return part.args if isinstance(part.op, Op) else (part.op, *part.args)
    if type(part) is If:
        return part.cond, part.true_branch, part.false_branch
    if type(part) is TupleGetItem:
        return (part.tuple_value,)
    return part.fields if type(part) is Tuple else ()


def variables_in(value: Expr) -> list[int]:
    return [id(part) for part in parts_of(value) if isinstance(part, Var)]


class Dataflow:
    """Bindings are known by position. `escaping` holds the `id` of each variable that is read
    other than by them: as a body's result, in a branch or in a local function."""

    def __init__(
        self, bindings: Sequence[Any], roles: Sequence[Role], escaping: Container[int]
    ) -> None:
        self.bindings, self.roles, self.escaping = bindings, roles, escaping
        readers = defaultdict(list)
        for position, binding in enumerate(bindings):
            for key in variables_in(binding.value):
                readers[key].append(position)
        self._readers = [readers[id(binding.var)] for binding in bindings]
        self._writes_before = [0]
        for role in roles:
            self._writes_before.append(self._writes_before[-1] + (role is Role.ANYTHING))

    def _is_undisturbed(self, position: int) -> bool:
        """Whether nothing can be written from this binding up to the end of its last reader."""
        last = max(self._readers[position], default=position)
        is_quiet = self._writes_before[position + 1] == self._writes_before[last + 1]
        return is_quiet and id(self.bindings[position].var) not in self.escaping

    def views(self) -> set[int]:
        """The bindings whose values may share memory with their operands."""
        found: set[int] = set()
        for position in reversed(range(len(self.bindings))):
            readers = self._readers[position]
            if self._is_undisturbed(position) and all(
                self.roles[reader] is Role.READS or reader in found for reader in readers
            ):
                found.add(position)
        return found

    def chains(self, fusible: Callable[[Any], bool]) -> list[list[int]]:
        """The bindings in groups, in an order to run them in. Only a group's last is read outside
        it, and all have its shape, so that no element is computed twice."""
        groups: dict[int, list[int]] = {}
        last_of: dict[int, int] = {}
        for position in reversed(range(len(self.bindings))):
            binding, last = self.bindings[position], position
            if fusible(binding):
                lasts = {last_of.get(reader, -1) for reader in self._readers[position]}
                if len(lasts) == 1 and self._can_join(position, groups.get(min(lasts))):
                    last = min(lasts)
                last_of[position] = last
            groups.setdefault(last, []).append(position)
        return [group[::-1] for group in reversed(groups.values())]

    def _can_join(self, position: int, group: list[int] | None) -> bool:
        if group is None or len(group) == _LONGEST_CHAIN or not self._is_undisturbed(position):
            return False
        own, whole = (self.bindings[k].value.ty for k in (position, group[0]))
        return own.dtype is whole.dtype and same_dims(own.dims, whole.dims)
