"""Writes the core's expressions, and keeps track of what its names stand for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..core.names import Name
from ..core.nodes import Apply, Const, Expr, Load, Memory
from . import operators
from .text import Function, Value


def element_of_name(name: Name) -> str:
    return "ptr" if isinstance(name, Memory) else operators.element_of(name.ty)


class Expressions:
    """`groups` says which memories may alias. With `tagged`, every access tells LLVM so."""

    def __init__(
        self,
        function: Function,
        mutable: Iterable[Name],
        groups: Mapping[Memory, int],
        tagged: bool,
        libm: bool,
    ) -> None:
        self.function, self.groups, self.libm = function, groups, libm
        self.values: dict[Name, Value] = {}
        """The names in scope that do not change."""
        self.variables = {name: function.variable(element_of_name(name)) for name in mutable}
        self._tagged = tagged

    def set(self, name: Name, value: Value) -> None:
        if name in self.variables:
            self.variables[name].set(value)
        else:
            self.values[name] = value

    def value(self, node: Expr | Memory) -> Value:
        if isinstance(node, Apply):
            if node.op == "if" and node.args[1].size + node.args[2].size > 2:
                return self._choose(*node.args)
            return operators.apply(node, [self.value(arg) for arg in node.args], self.libm)
        if isinstance(node, Const):
            return operators.constant(self.function, node)
        if isinstance(node, Load):
            return self.load(node.memory, self.value(node.index))
        return self.variables[node].get() if node in self.variables else self.values[node]

    def word(self, node: Expr | Memory) -> Value:
        """The value as Python reads it from a frame."""
        value = self.value(node)
        return value if isinstance(node, Memory) else operators.to_word(value, node.ty)

    def load(self, memory: Memory, index: Value, lanes: int = 1) -> Value:
        """`lanes` elements that start at `index`, or one for each lane of `index`."""
        element = operators.stored_element_of(memory.ty)
        pointer = self.value(memory).at(index, element, "inbounds ")
        if index.lanes == 1:
            value = pointer.load(element, lanes, self._access(memory))
        else:
            value = self.function.constant(element, 0, lanes)
            for lane in range(lanes):
                address = self.function.let("ptr", f"extractelement {pointer}, i64 {lane}")
                item = address.load(element, 1, self._access(memory))
                value = self.function.let(
                    element, f"insertelement {value}, {item}, i64 {lane}", lanes
                )
        return value.compare("ne", 0) if memory.ty.kind == "bool" else value

    def store(self, memory: Memory, index: Value, value: Value) -> None:
        element = operators.stored_element_of(memory.ty)
        pointer = self.value(memory).at(index, element, "inbounds ")
        pointer.store(value.convert("zext", element), self._access(memory))

    def _access(self, memory: Memory) -> str:
        """Each group poses as a type of its own, which LLVM takes to mean that they never alias."""
        if not self._tagged:
            return ", align 1"
        metadata = self.function.module.metadata
        group = metadata(f'!"group{self.groups[memory]}"', metadata('!"memory"'), "i64 0")
        return f", align 1, !tbaa {metadata(group, group, 'i64 0')}"

    def _choose(self, condition: Expr, *choices: Expr) -> Value:
        function, sources = self.function, []
        otherwise, after = function.label(), function.label()
        function.require(self.value(condition), otherwise)
        for choice, following in zip(choices, (otherwise, after), strict=True):
            value = self.value(choice)
            sources.append(f"[{value.name}, %{function.block}]")
            function.jump(after, following)
        return function.let(value.element, f"phi {value.type} {', '.join(sources)}")
